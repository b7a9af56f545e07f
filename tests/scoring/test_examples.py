"""The tf.Examples that are built a column at a time are those that protobuf builds, and TensorFlow parses them."""

import pyarrow as pa
from hypothesis import example, given
from hypothesis import strategies as st

import tensorlet as tl
from tensorlet import proto
from tensorlet.scoring import cells, examples
from tensorlet.scoring.records import Notation

KINDS = {
    "bytes_list": (tl.string, pa.binary(), st.binary(max_size=3) | st.just(b"x" * 200)),
    "float_list": (tl.float32, pa.float32(), st.floats(width=32, allow_nan=False)),
    "int64_list": (tl.int64, pa.int64(), st.integers(-(2**63), 2**63 - 1)),
}
ROWS = st.fixed_dictionaries({kind: st.none() | st.lists(values, max_size=40) for kind, (*_, values) in KINDS.items()})


@given(st.lists(ROWS, min_size=1, max_size=4))
@example([{"bytes_list": [b"ab"], "float_list": [n / 2], "int64_list": [300 * n, -n]} for n in range(3)])
@example([{"bytes_list": [], "float_list": [], "int64_list": None}] * 2)
def test_both_parsers_find_each_rows_values(rows):
    import tensorflow as tf

    constant = proto.Example()
    constant.features.feature["constant"].int64_list.value.append(7)
    columns = {
        kind: cells.convert(pa.array([row[kind] for row in rows], pa.list_(item)), dtype, Notation(), takes_lists=False)
        for kind, (dtype, item, _) in KINDS.items()
    }
    serialized = examples.serialize(columns, len(rows), constant.features.SerializeToString()).tolist()
    for row, data in zip(rows, serialized, strict=True):
        features = proto.Example.FromString(data).features.feature
        found = {name: getattr(each, each.WhichOneof("kind")).value[:] for name, each in features.items()}
        assert found == {"constant": [7], **{kind: values for kind, values in row.items() if values is not None}}
    for t in (tf, tl):
        wanted = {kind: t.io.RaggedFeature(t.as_dtype(dtype.name)) for kind, (dtype, *_) in KINDS.items()}
        parsed = {kind: ragged.to_list() for kind, ragged in t.io.parse_example(serialized, wanted).items()}
        assert parsed == {kind: [row[kind] or [] for row in rows] for kind in KINDS}
