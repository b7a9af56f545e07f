import gzip
import zlib

import numpy as np

from tensorlet import proto
from tensorlet.proto import base
from tests.ops.samples import Case, Scenario, samples
from tests.ops.samples.strings import strings

KINDS = {"float32": "float_list", "int64": "int64_list", "string": "bytes_list"}
TYPES = list(KINDS)
NOTHING = np.array([], object)


def values(draw, shape, dtype):
    return draw.array(shape, object if dtype == "string" else dtype)


def feature(draw, dtype, count):
    return proto.Feature(**{KINDS[dtype]: {"value": values(draw, (count,), dtype).tolist()}})


def features(draw):
    """For each dtype: any number of values, two values or none, and always two."""
    found = {}
    for dtype in TYPES:
        if draw.int(0, 3):
            found[f"any {dtype}"] = draw.pick(feature(draw, dtype, draw.pick(0, 2, 4)), proto.Feature())
            found[f"optional {dtype}"] = draw.pick(*[feature(draw, dtype, 2)] * 2, proto.Feature())
        found[f"two {dtype}"] = feature(draw, dtype, 2)
    return proto.Features(feature=found)


def example(draw):
    """Sometimes two records in a row, of which the later wins."""
    later = {"two int64": feature(draw, "int64", 2), "any string": feature(draw, "string", 2)}
    parts = [features(draw), proto.Features(feature=later)][: draw.pick(1, 1, 2)]
    return b"".join(proto.Example(features=part).SerializeToString() for part in parts)


def keys(*names):
    return strings(*(name.encode() for name in names))


def scalars(names):
    return [names[index, ...] for index in range(len(names))]


def parse_case(draw, records, sparse, dense):
    """`sparse` has keys and dtypes; `dense` has keys, shapes and defaults."""
    sparse_keys, dense_keys = keys(*(key for key, _ in sparse)), keys(*(key for key, _, _ in dense))
    types, defaults = [dtype for _, dtype in sparse], [default for _, _, default in dense]
    attrs = {"sparse_types": types, "dense_shapes": [shape for _, shape, _ in dense], "smooth": False}
    if draw.op == "ParseExample":
        return Case(records, NOTHING, scalars(sparse_keys), scalars(dense_keys), defaults, **attrs)
    attrs["num_sparse"] = len(sparse)
    if draw.op == "ParseSingleExample":
        return Case(records, defaults, sparse_keys=sparse_keys.tolist(), dense_keys=dense_keys.tolist(), **attrs)
    ragged = [dtype for dtype in TYPES if f"any {dtype}".encode() not in {*sparse_keys, *dense_keys}][:1]
    splits = {"ragged_value_types": ragged, "ragged_split_types": [draw.pick("int32", "int64") for _ in ragged]}
    ragged_keys = keys(*(f"any {dtype}" for dtype in ragged))
    return Case(records, NOTHING, sparse_keys, dense_keys, ragged_keys, defaults, **attrs, **splits)


def batch_shape(draw):
    if "Single" in draw.op or (draw.op.endswith("V2") and draw.bool()):
        return ()
    return (draw.pick(0, 1, 3, 5),)


def batch(draw, make):
    shape = batch_shape(draw)
    return np.array([make(draw) for _ in range(shape[0] if shape else 1)], object).reshape(shape)


@samples("ParseExample", "ParseExampleV2", "ParseSingleExample")
def _(draw):
    for _ in range(3):
        a, b, c = draw.random.sample(TYPES, 3)
        dense = [
            (f"any {b}", draw.pick([None], [None, 2]), values(draw, (), b)),
            (f"optional {c}", [1, 2], values(draw, (1, 2), c)),
            (f"two {a}", [2], values(draw, (0,), a)),
        ]
        yield parse_case(draw, batch(draw, example), [(f"any {a}", a), (f"two {b}", b)], dense)
    records, required = batch(draw, example), np.zeros(0, np.int64)
    yield parse_case(draw, records, [("two int64", "float32")], [])
    yield parse_case(draw, records, [], [("absent", [], required)])
    yield parse_case(draw, records, [], [("two int64", [3], required)])
    yield parse_case(draw, records, [], [("two int64", [None, 3], np.int64(0))])
    yield parse_case(draw, records, [], [("two int64", [2], np.zeros(3, np.int64))])
    unpacked = b"\n\x0d\n\x0b\n\x01k\x12\x06\x1a\x04\x08\x01\x08\x02"
    for data in (b"", b"not an example", unpacked[:-1], unpacked, unpacked.replace(b"k", b"\xff")):
        yield parse_case(draw, batch(draw, lambda _, data=data: data), [("k", "int64")], [])


def sequence_example(draw):
    lists = {}
    for dtype in TYPES:
        if draw.int(0, 3):
            lists[f"any {dtype}"] = {"feature": [feature(draw, dtype, count) for count in draw.shape()]}
            lists[f"two {dtype}"] = {"feature": [feature(draw, dtype, 2) for _ in draw.shape()]}
    context = features(draw)
    for key in [key for key, value in context.feature.items() if not value.WhichOneof("kind")]:
        del context.feature[key]
    return proto.SequenceExample(context=context, feature_lists={"feature_list": lists}).SerializeToString()


@samples("ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample")
def _(draw):
    for optional, step in ((True, [2]), (True, [2, 1]), (False, [2]), (True, [3])):
        a, b, c = draw.random.sample(TYPES, 3)
        records, defaults = batch(draw, sequence_example), [values(draw, (2,), b)]
        sparse, dense, dense_lists = keys(f"any {a}"), keys(f"optional {b}"), keys(f"two {b}")
        assumed_empty = dense_lists if optional else NOTHING
        attrs = {
            "context_sparse_types": [a],
            "context_dense_shapes": [[2]],
            "feature_list_sparse_types": [a],
            "feature_list_dense_types": [b],
            "feature_list_dense_shapes": [step],
            "smooth": False,
        }
        counts = {"Ncontext_sparse": 1, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 1}
        if "Single" in draw.op:
            names = map(scalars, (sparse, dense, sparse, dense_lists))
            yield Case(records, assumed_empty, *names, defaults, b"", **attrs)
        elif draw.op.endswith("V2"):
            ragged = keys(f"any {c}")
            for part in ("context", "feature_list"):
                attrs |= {
                    f"{part}_ragged_value_types": [c],
                    f"{part}_ragged_split_types": [draw.pick("int32", "int64")],
                }
            names = (sparse, dense, ragged, sparse, dense_lists, ragged)
            # For a lone record TensorFlow leaves the splits of the batch axis uninitialised.
            canonical = None if records.ndim else lambda outputs: outputs[:5] + outputs[6:12] + outputs[13:]
            yield Case(records, NOTHING, *names, (optional,), defaults, canonical=canonical, **attrs, **counts)
        else:
            yield Case(
                records,
                NOTHING,
                defaults,
                feature_list_dense_missing_assumed_empty=assumed_empty.tolist(),
                context_sparse_keys=sparse.tolist(),
                context_dense_keys=dense.tolist(),
                feature_list_sparse_keys=sparse.tolist(),
                feature_list_dense_keys=dense_lists.tolist(),
                Ncontext_dense=1,
                **attrs,
                **counts,
            )


@samples("DecodeCSV")
def _(draw):
    defaults = [np.zeros(0, np.int32), np.float32(2.5), strings(b"none")]
    yield Case(strings(b'1, 2 ,"a,""b"""', b"2,,", b'"3",NA,\xff').reshape(3, 1), defaults, na_value="NA")
    yield Case(strings(b'x;1;y;2.5;z;"'), [np.int64(0), np.float64(0)], field_delim=";", select_cols=[1, 3])
    for record in (b",1,a", b"1.5,1,a", b"1,2", b"1,2,a\r", b"\xef\xbb\xbf1,2,a", b""):
        yield Case(strings(record), defaults)
    for record in draw.strings((25,), b'aa,,,""\n', longest=6):
        yield Case(strings(record), [b"x", b"y"], use_quote_delim=draw.bool(), select_cols=draw.pick([], [], [0, 2]))


@samples("DecodeRaw", "DecodePaddedRaw")
def _(draw):
    for out_type in (
        "uint8",
        "int16",
        "float32",
        "int64",
        "bfloat16",
        *("complex64", "bool") * (draw.op == "DecodeRaw"),
    ):
        shape, length = draw.shape(rank=draw.int(0, 2)), draw.pick(0, 3, 8, 16, 16)
        data = [bytes(draw.ints((length,), np.uint8, 0, 1 if out_type == "bool" else 70)) for _ in np.ndindex(shape)]
        padding = [draw.pick(0, 7, 8, 8, 24, 24)] if "Padded" in draw.op else []
        yield Case(strings(*data).reshape(shape), *padding, out_type=out_type, little_endian=draw.bool())
    yield Case(strings(b"a", b"bc"), *padding, out_type="uint8")


@samples("EncodeBase64")
def _(draw):
    yield Case(draw.strings((2, 9), b"\xfb\xff\0a"), pad=draw.bool())


@samples("DecodeBase64")
def _(draw):
    yield Case(strings(b"", b"-_8", b"-_8=", b"YQ==", b"YQ", b"YWJj", b"YR"))
    for text in (b"+/8=", b"Y", b"YQ=", b"Y===", b"====", b"YQ==YQ==", b"YWJj\n"):
        yield Case(text)


@samples("DecodeCompressed")
def _(draw):
    data = draw.strings((), longest=99).item()
    for kind, packed in (("", data), ("ZLIB", zlib.compress(data)), ("GZIP", gzip.compress(data))):
        for text in (packed, packed[:-5], b"neither format", b""):
            yield Case(strings(text), compression_type=kind)
    yield Case(strings(gzip.compress(data) * 2), compression_type="GZIP")


@samples("SerializeTensor")
def _(draw):
    for dtype in (np.float32, np.float16, np.int64, np.complex64, bool, object):
        yield Case(draw.array(None, dtype))


@samples("ParseTensor")
def _(draw):
    data = draw.array(None, np.int64)
    yield Scenario(lambda ops: ops.ParseTensor(serialized=ops.SerializeTensor(tensor=data), out_type="int64"))
    repeated = proto.TensorProto(dtype=proto.DT_FLOAT, tensor_shape={"dim": [{"size": 3}]}, float_val=[1, 2])
    for text in (repeated.SerializeToString(), b"", b"no tensor"):
        for out_type in ("float32", "int32"):
            yield Case(np.array(text, object), out_type=out_type)


def as_examples(outputs):
    """The text of each message. TensorFlow writes lists of numbers unpacked here, and so gives other bytes."""
    return [
        np.array([str(base.Example.FromString(item)) for item in outputs[0].flat], object).reshape(outputs[0].shape)
    ]


@samples("DecodeJSONExample")
def _(draw):
    values = draw.pick(
        b'"int64List": {"value": [1, "-7"]}', b'"float_list": {"value": [0.5]}', b'"bytesList": {"value": ["YQ=="]}'
    )
    yield Case((b'{"features": {"feature": {"a": {%s}}}}' % values, b"{}"), canonical=as_examples)
    yield Case(b'{"feature": 1}')
    yield Case(b"{")
