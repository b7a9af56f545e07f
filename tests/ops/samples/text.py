import uuid

import numpy as np

from tests.ops.samples import Case, Scenario, samples
from tests.support.text import (
    PIECES,
    fast_normalizer_model,
    fast_sentencepiece_models,
    fast_wordpiece_model,
    sentencepiece_model,
    sentences,
)

FORMS = ("NFC", "NFD", "nfkc", "NFKD")
BERT_DELIMITERS = r"[!-/]|[:-@]|[\[-`]|[{-~]|[\p{P}]|[\x{4E00}-\x{9FFF}]|[\x{20000}-\x{2A6DF}]"
SPLITS = [
    (rf"\s+|{BERT_DELIMITERS}", BERT_DELIMITERS),
    (rf"\[unused\d+\]|\s+|{BERT_DELIMITERS}", rf"\[unused\d+\]|{BERT_DELIMITERS}"),
    (r"'s|'t| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+\n", r"[^\n]+"),
    (r"(\s|\pM)", ""),
    (r".$|[[:upper:]]\w*", r"\pL"),
    (r"^.|\bc(?:at)+|(?i:hello)", r"c.*"),
    (r"(", ""),
]


def splits_of(counts, dtype=np.int64):
    return np.cumsum([0, *counts]).astype(dtype)


@samples("CaseFoldUTF8")
def _(draw):
    yield Case(sentences(draw.random).reshape(3, 4))


@samples("NormalizeUTF8")
def _(draw):
    for form in (*FORMS, "NF"):
        yield Case(sentences(draw.random), normalization_form=form)


@samples("NormalizeUTF8WithOffsetsMap", "FindSourceOffsets")
def _(draw):
    for form in (*FORMS, "NF"):

        def trace_back(ops, texts=sentences(draw.random), form=form):  # noqa: B008
            normalized, maps = ops.NormalizeUTF8WithOffsetsMap(input=texts, normalization_form=form)
            counts = [len(text) + 2 for text in normalized.numpy()]
            offsets = np.concatenate([np.arange(count) for count in counts])
            given = {"input_offsets_values": offsets, "input_offsets_splits": splits_of(counts)}
            return normalized, ops.FindSourceOffsets(offsets_map=maps, **given)

        yield Scenario(trace_back)


@samples("RegexSplitWithOffsets")
def _(draw):
    for delimiter, kept in SPLITS:
        yield Case(sentences(draw.random), f"({delimiter})".encode(), kept.encode())
    yield Case((b"a b",), b" ", b"")


def space_config(spaces):
    return np.array(np.packbits(np.bincount(list(map(ord, spaces))) > 0, bitorder="little").tobytes(), object)


@samples("TFText>WhitespaceTokenizeWithOffsetsV2")
def _(draw):
    yield Case(sentences(draw.random), space_config("\t\n \xa0\u3000"))
    yield Case(sentences(draw.random), space_config(",\U0001f600"))


@samples("UnicodeScript")
def _(draw):
    yield Case(draw.ints(None, low=0, high=0x3000))
    yield Case(draw.awkward((9,), np.int32))


@samples("WhitespaceTokenizeWithOffsets", "UnicodeScriptTokenizeWithOffsets")
def _(draw):
    for keeps in (False, True):
        rows = [[*map(ord, text.decode(errors="replace")), *[-5] * draw.bool()] for text in sentences(draw.random)]
        points, splits = (
            np.int32([point for row in rows for point in row]),
            splits_of(map(len, rows), draw.pick(np.int32, np.int64)),
        )
        yield Case(points, splits, **({"keep_whitespace": keeps} if "Script" in draw.op else {}))


@samples("SplitMergeTokenizeWithOffsets")
def _(draw):
    texts = sentences(draw.random, broken=False)
    splits = splits_of((len(text.decode()) for text in texts), np.int32)
    for forces in (False, True):
        yield Case(texts, draw.ints((splits[-1],), low=0, high=1), splits, force_split_at_break_character=forces)
    yield Case((b"abc",), (0, 1), (0, 2))


@samples("TokenizerFromLogits")
def _(draw):
    texts = sentences(draw.random, 4, broken=False)
    for forces in (False, True):
        yield Case(texts, draw.floats((4, max(map(len, texts)), 2)), forces, smooth=False)
    yield Case((b"abc",), draw.floats((1, 2, 2)), True)


@samples("WordpieceTokenizeWithOffsets")
def _(draw):
    for kind in ("HashTableV2", "MutableHashTableV2", "HashTableV2"):
        words = np.array([word for text in sentences(draw.random) for word in text.split(b" ")], object)
        attrs = {
            "suffix_indicator": draw.pick("##", "##", ""),
            "max_bytes_per_word": draw.pick(7, 100),
            "max_chars_per_token": draw.pick(0, 0, 3),
            "use_unknown_token": draw.bool(),
            "unknown_token": "[UNK]",
            "split_unknown_characters": draw.bool(),
            "output_row_partition_type": draw.pick("row_lengths", "row_splits"),
        }

        def split(ops, kind=kind, words=words, attrs=attrs):
            table = getattr(ops, kind)(key_dtype="string", value_dtype="int64", shared_name=uuid.uuid4().hex)
            ops.LookupTableImportV2(table_handle=table, keys=PIECES, values=np.arange(len(PIECES)) - 2)
            return ops.WordpieceTokenizeWithOffsets(input_values=words, vocab_lookup_table=table, **attrs)

        yield Scenario(split)


@samples("FastBertNormalize")
def _(draw):
    for gets_offsets in (False, True):
        yield Case(sentences(draw.random), fast_normalizer_model(True), get_offsets=gets_offsets)


@samples("FastWordpieceTokenizeWithOffsets")
def _(draw):
    texts = sentences(draw.random)
    yield Case(texts, fast_wordpiece_model())
    words = np.array([b"##", b"###", *(word for text in texts for word in text.split(b" "))], object)
    yield Case(words, fast_wordpiece_model(is_split=True))


@samples("TFText>FastWordpieceDetokenize")
def _(draw):
    ids, splits = draw.ints((9,), low=0, high=len(PIECES) - 1), np.int64([0, 0, 4, 9])
    yield Case(ids, splits, fast_wordpiece_model())
    yield Case(ids, splits, fast_wordpiece_model(is_split=True, detokenizes=False))


@samples("TFText>RoundRobinTrim", "TFText>RoundRobinGenerateMasks")
def _(draw):
    for dtype in (np.int32, object, np.int64):
        counts, kind = draw.ints((draw.int(1, 4), 6), low=0, high=7), draw.pick(np.int32, np.int64)
        values = [draw.array((row.sum(),), dtype) for row in counts]
        yield Case(draw.int(0, 14), values, [splits_of(row, kind) for row in counts])


@samples("TFText>NgramsStringJoin")
def _(draw):
    attrs = {"width": draw.int(1, 3), "axis": -1, "string_separator": draw.pick(" ", "")}
    yield Case(draw.strings((9,)), [np.int64([0, 1, 3]), np.int64([0, 1, 5, 9])], **attrs)
    yield Case(draw.strings((2, 4)), [], **attrs)


@samples("TFText>ByteSplitWithOffsets")
def _(draw):
    yield Case(sentences(draw.random, 3))


@samples("TFText>ByteSplitByOffsets")
def _(draw):
    for end in (draw.int(2, 5), 6):
        yield Case((b"hello", b"", b"you"), (0, 2, 1), (2, end, 3), np.int64([0, 2, 2, 3]))


def on_sentencepiece(draw, use):
    """Applies `use(ops, **inputs)` with a handle and the options that most of the ops take."""
    for kind in ("unigram", "bpe"):
        options = {name: draw.bool() for name in ("add_bos", "add_eos", "reverse")}

        def run(ops, kind=kind, options=options):
            handle = ops.SentencepieceOp(model=sentencepiece_model(kind), shared_name=f"sample_{kind}")
            return use(ops, sp_handle=handle, **options)

        yield Scenario(run)


@samples("SentencepieceTokenizeOp", "SentencepieceTokenizeWithOffsetsOp")
def _(draw):
    texts = sentences(draw.random)
    for out_type in ("int32", "string"):
        given = {"input": texts, "alpha": 1.0, "out_type": out_type, "Tsplits": draw.pick("int32", "int64")}
        for more in ({"nbest_size": draw.pick(0, [1] * len(texts))}, {"nbest_size": 1, "return_nbest": True}):
            yield from on_sentencepiece(draw, lambda ops, a=given | more, **b: getattr(ops, draw.op)(**a, **b))


@samples("SentencepieceDetokenizeOp")
def _(draw):
    splits = np.int64([0, 0, 3, 9])
    pieces = np.array(draw.random.choices(["\u2581".encode(), "\u2581the".encode(), b"s", b"<s>", b"xyz"], k=9), object)
    for values in (draw.ints((9,), low=0, high=40), pieces, np.full(9, 999, np.int32)):

        def join(ops, values=values, **given):
            return ops.SentencepieceDetokenizeOp(input_values=ops.Identity(input=values), input_splits=splits, **given)

        yield from on_sentencepiece(draw, join)


@samples("SentencepieceOp", "SentencepieceVocabSizeOp", "SentencepieceIdToStringOp", "SentencepieceStringToIdOp")
def _(draw):
    ids = draw.ints((2, 3), low=0, high=40)

    def look_up(ops, sp_handle, **options):
        pieces = ops.SentencepieceIdToStringOp(sp_handle=sp_handle, input=ids)
        found = [ops.SentencepieceStringToIdOp(sp_handle=sp_handle, input=x) for x in (pieces, b"\xffnone")]
        return pieces, found, ops.SentencepieceVocabSizeOp(sp_handle=sp_handle)

    yield from on_sentencepiece(draw, look_up)
    yield Scenario(lambda ops: ops.SentencepieceVocabSizeOp(sp_handle=ops.SentencepieceOp(model=b"")))


@samples("TFText>FastSentencepieceTokenize")
def _(draw):
    yield Case(fast_sentencepiece_models()[0], sentences(draw.random), 0, 0.0, draw.bool(), draw.bool(), draw.bool())
    spaced = np.array([b"", b" ", b" a \t\r\nb\n", b"\xff\xfe a\0", "\ufb01 \u3000\u2460".encode()], object)
    yield Case(fast_sentencepiece_models()[0], spaced, 0, 0.0, True, draw.bool(), draw.bool())


@samples("TFText>FastSentencepieceDetokenize")
def _(draw):
    yield Case(fast_sentencepiece_models()[1], draw.ints((9,), low=0, high=40), np.int32([0, 0, 3, 9]))
