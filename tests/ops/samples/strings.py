import ml_dtypes
import numpy as np

from tests.ops.samples import Case, samples

PIECES = [*(c.encode() for c in "aB ß,İΣσǅ€😀\t\n\0"), b"\xff", b"\xe2\x82", b"\x80", b"\xed\xa0\x80", b"\xc0\xaf"]
VALID = PIECES[:-5]


def texts(draw, shape=None, pieces=PIECES, least=0):
    shape = draw.shape() if shape is None else shape
    items = [b"".join(draw.random.choices(pieces, k=draw.int(least, 7))) for _ in range(int(np.prod(shape)))]
    return np.array(items, object).reshape(shape)


def strings(*items):
    return np.array(items, object)


@samples("StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong")
def _(draw):
    key = {"key": [draw.int(-(2**63), 2**63 - 1), 5]} if draw.op.endswith("Strong") else {}
    yield Case(texts(draw), num_buckets=draw.int(1, 100), **key)
    yield Case(draw.strings((20,), bytes(range(256)), longest=150), num_buckets=2**63 - 1, **key)
    if key:
        yield Case(b"a", num_buckets=3, key=[1])


@samples("Fingerprint")
def _(draw):
    for dtype in (object, np.float32):
        for shape in ((3,), (2, 1), draw.shape(rank=3, least=1), ()):
            yield Case(draw.array(shape, dtype), b"farmhash64")
    yield Case((1, 2), b"md5")


@samples("StringToNumber")
def _(draw):
    odd = [
        *b"12 +7 -0 007 1_0 1.5 .5 5. 1e3 1E-2 1e 1e400 1e39 1e-50".split(),
        *b"inf -Infinity nan 0x1F -0x1.8p1 0x 1,5 - --1 1f".split(),
        *b"2147483647 2147483648 -2147483648 4294967295 9223372036854775808 18446744073709551616 -1".split(),
        *(b"", b" 3 ", b"\t3\r\n", b"1 2", b"3\0", b"\xef\xbb\xbf1", b"0." + b"1" * 40),
    ]
    out_type = draw.pick("float32", "float64", "int32", "int64", "uint32", "uint64")
    for text in odd:
        yield Case(np.array(text, object), out_type=out_type)
    yield Case(draw.ints(low=0, high=10**6).astype("S").astype(object), out_type=out_type)
    halfway = strings(b"16777217", b"16777217.0000000001", b"16777218.9999999999", b"-16777217.0000000001")
    yield Case(halfway, canonical=lambda outputs: [outputs[0].view(np.int32)])


@samples("AsString")
def _(draw):
    for dtype in (np.float32, np.float64, np.float16, ml_dtypes.bfloat16, np.complex64, np.int8, np.int64, np.uint64):
        layout = {"width": draw.pick(-1, 0, 3, 12), "fill": draw.pick("", " ", "+", "-", "0", "#")}
        notation = {"precision": draw.pick(-1, 0, 3), draw.pick("scientific", "shortest"): draw.bool()}
        yield Case(draw.array(None, dtype))
        yield Case(draw.awkward((12,), dtype), **layout, **({} if np.dtype(dtype).kind in "iu" else notation))
    yield Case(draw.bools(), width=9)
    yield Case(draw.strings(), width=draw.pick(-1, 5), fill=draw.pick("", "-", "0"), precision=draw.pick(-1, 2))
    yield Case(1, precision=2)
    yield Case(1.0, scientific=True, shortest=True)
    yield Case(1.0, fill="x")


@samples("StringFormat")
def _(draw):
    for dtype in (np.float32, np.float64, np.float16, np.int8, np.uint64, bool):
        yield Case([draw.array(None, dtype)], summarize=draw.pick(-1, 0, 1, 2, 3))
    yield Case([draw.awkward((9,)), texts(draw), b"it's"], template="a {} b {}{}", placeholder="{}", summarize=-1)
    yield Case([1, 2])


@samples("StringJoin")
def _(draw):
    shape = draw.shape()
    yield Case([texts(draw, draw.pick(shape, ())) for _ in range(draw.int(1, 4))], separator=draw.pick(b"", b"\xff,"))
    yield Case([b"a\0", b"b"])
    yield Case([texts(draw, (1,)), texts(draw, (2,))])


@samples("ReduceJoin")
def _(draw):
    shape = draw.shape(rank=3)
    axes = [axis - draw.pick(0, 3) for axis in draw.random.sample(range(3), draw.int(0, 3))]
    yield Case(texts(draw, shape), tuple(axes), keep_dims=draw.bool(), separator=draw.pick("", "--"))
    yield Case(texts(draw, (2, 3)), (0, 1), separator="|")
    yield Case(texts(draw, (2,)), -1)
    yield Case(texts(draw, (2, 2)), (0, 0))
    yield Case(texts(draw, (2,)), 1)


@samples("UnsortedSegmentJoin")
def _(draw):
    outer = draw.shape(rank=draw.int(1, 2), least=1)
    data = texts(draw, outer + draw.shape(rank=draw.int(0, 1), least=1))
    yield Case(data, draw.ints(outer, np.int64, 0, 3), 5, separator=":")
    yield Case(texts(draw, (2,)), (0, draw.pick(-1, 2)), 2)


@samples("StringNGrams")
def _(draw):
    for _ in range(8):
        splits = np.cumsum([0, *draw.shape(rank=3)]).astype(draw.pick(np.int32, np.int64))
        yield Case(
            texts(draw, (splits[-1],)),
            draw.pick(splits, splits, splits, splits, splits + 1),
            separator=draw.pick("", " "),
            ngram_widths=[draw.pick(1, 2, 3, 6) for _ in range(draw.int(1, 2))],
            left_pad="<",
            right_pad=">",
            pad_width=draw.pick(-1, 0, 1, 2),
            preserve_short_sequences=draw.bool(),
        )


@samples("StringSplit")
def _(draw):
    for delimiter in (b"", b" ", b", "):
        yield Case(draw.strings(draw.shape(rank=1)), delimiter, skip_empty=draw.bool())
    yield Case(strings(b"", b",a,,b,"), b",", skip_empty=False)
    yield Case(b"a b", b" ")


@samples("StringSplitV2")
def _(draw):
    for separator in (b"", b" ", b"aa"):
        for maxsplit in (-1, 0, 1, 2):
            yield Case(draw.strings((draw.pick(0, 1, 12, 12),), b"aab  \t\v\x1c"), separator, maxsplit=maxsplit)
    yield Case(b"a b", b" ")


@samples("Substr")
def _(draw):
    for unit in ("BYTE", "UTF8_CHAR"):
        shape = draw.shape(rank=2, least=1)
        each = draw.pick((), shape, shape[1:])
        yield Case(texts(draw, shape, VALID, least=4), draw.ints(each, low=-4, high=3), draw.ints(each), unit=unit)
        for start in (-3, -2, 0, 2, 3):
            yield Case(strings(b"ab"), start, draw.pick(-1, 0, 1, 5), unit=unit)
        yield Case(strings(b""), 0, 1, unit=unit)
    yield Case(b"abc", (0, 1), 1)


@samples("StringLength")
def _(draw):
    for unit in ("BYTE", "UTF8_CHAR"):
        yield Case(texts(draw), unit=unit)


@samples("StringStrip")
def _(draw):
    yield Case(draw.strings((30,), b"a \t\n\v\f\r\x1c\xa0\0"))


@samples("StringLower", "StringUpper")
def _(draw):
    for encoding in ("", "utf-8", "latin-1"):
        yield Case(texts(draw, (2, 15)), encoding=encoding)


PATTERNS = [
    rb"a*",
    rb"",
    rb"(a)|(B)",
    rb"\b",
    rb"^.",
    rb"$",
    rb"[[:punct:]]",
    rb"[\s,-a\]]+",
    rb"[^a]",
    rb"[\W]",
    rb"[a]|[B]",
    rb"[[:^alpha:]]",
    rb"a ",
    rb"[+-[:alpha:]]",
    rb"\s+",
    rb"""[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']""",
    rb"\p{L}+",
    rb"(?i)b.*?",
    rb"(",
    rb"(?=a)",
]


@samples("RegexReplace", "StaticRegexReplace")
def _(draw):
    for pattern in PATTERNS:
        rewrite, everywhere = draw.pick(b"", b"-", rb"<\0>", rb"\2\\\1", rb"x\qy"), draw.pick(True, True, False)
        if draw.op == "RegexReplace":
            yield Case(texts(draw, (6,)), pattern, rewrite, replace_global=everywhere)
        else:
            yield Case(texts(draw, (2, 3)), pattern=pattern, rewrite=rewrite, replace_global=everywhere)


@samples("RegexFullMatch", "StaticRegexFullMatch")
def _(draw):
    for pattern in (*PATTERNS, rb".*", rb".{2}"):
        data = texts(draw, (2, 5))
        yield Case(data, pattern) if draw.op == "RegexFullMatch" else Case(data, pattern=pattern)


@samples("UnicodeDecode", "UnicodeDecodeWithOffsets", "UnicodeTranscode")
def _(draw):
    for encoding in ("UTF-8", "utf8", "UTF-16-BE", "UTF-16LE", "UTF-32-BE", "US-ASCII", "ISO-8859-1"):
        pieces = PIECES
        if "16" in encoding or "32" in encoding:
            pieces = [c.encode(encoding, "surrogatepass") for c in "a\t€😀\ufeff\ud800\udc00"]
        data = texts(draw, draw.shape(rank=2, least=1), pieces)
        more = {"Tsplits": draw.pick("int32", "int64")}
        if draw.op == "UnicodeTranscode":
            more = {"output_encoding": draw.pick("UTF-8", "UTF-16-BE", "UTF-32-BE")}
        yield Case(
            data,
            input_encoding=encoding,
            errors=draw.pick("strict", "replace", "replace", "ignore", "ignore"),
            replacement_char=draw.pick(65533, 63),
            replace_control_characters=draw.bool(),
            **more,
        )
    yield Case(strings(b"a\t"), input_encoding="UTF-8", errors="strict", replace_control_characters=True, **more)


@samples("UnicodeEncode")
def _(draw):
    for errors in ("strict", "replace", "ignore"):
        for odd in (0x1F600, -1, 0xD800, 0xFFFE, 0xFDD0, 0x110000):
            encoding = draw.pick("UTF-8", "UTF-16-BE", "UTF-32-BE")
            yield Case((97, 0, odd, 0x20AC), (0, 0, 3, 4), errors=errors, output_encoding=encoding, replacement_char=63)
    yield Case((97,), (0, 2), output_encoding="UTF-8")
