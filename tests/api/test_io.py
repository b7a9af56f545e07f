"""`tl.io`, against TensorFlow."""

import gzip

import numpy as np
import pytest
import tensorflow as tf

import tensorlet as tl
import tensorlet.compat as compat
from tests.support.expressions import Sparse, check, lines


def feature(values):
    kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0]) if values else int]
    return {kind: {"value": values}}


def features(**lists):
    return {"feature": {key: feature(values) for key, values in lists.items()}}


def sequence(context, **lists):
    steps = {key: {"feature": list(map(feature, rows))} for key, rows in lists.items()}
    return tf.train.SequenceExample(context=context, feature_lists={"feature_list": steps}).SerializeToString()


FIRST = features(
    n=[7],
    f=[1.0, 2.0, 3.0, 4.0],
    s=[b"a", b"b"],
    i=[3, 0],
    j=[1, 1],
    splits=[0, 1, 4],
    lengths=[1, 3],
    rowids=[0, 0, 2, 2],
)
SECOND = features(n=[8], f=[5.0, 6.0], splits=[0, 2], lengths=[2, 0], rowids=[1, 1])
INPUTS = {
    "examples": np.array([tf.train.Example(features=x).SerializeToString() for x in (FIRST, SECOND)], object),
    "sequences": np.array(
        [sequence(FIRST, a=[[1, 2], [3, 4]], b=[[1.0], [2.0, 3.0]], k=[[1], [0, 2]]), sequence(SECOND, a=[[5, 6]])],
        object,
    ),
    "records": np.array([b'1,"a,b",2.5', b"NA,c,"], object),
    "data": np.array([b"\x01\x00\x02\xff", b"abcd"], object),
    "packed": np.array(gzip.compress(b"text"), object),
    "json": np.array([b'{"features": {"feature": {"a": {"int64List": {"value": [1, 2]}}}}}'], object),
    "x": np.float32([[1, 2], [3, 4]]),
    "sparse": Sparse(np.float32([1, 2]), [[0, 1], [2, 0]], [3, 2]),
}


def both(table):
    """Each line parses a batch, and its first example alone."""
    template = "tf.io.parse_example(examples, {0}), tf.io.parse_single_example(examples[0], {0})"
    rows = [f"(lambda io, R: {{{row.strip()}}})(tf.io, tf.io.RaggedFeature)" for row in table.strip().splitlines()]
    return pytest.mark.parametrize("line", [template.format(row) for row in rows], ids=range(len(rows)))


@both("""
    'n': io.FixedLenFeature([], tf.int64), 's': io.FixedLenFeature([2, 1], tf.string, ['x', 'y'])
    'f': io.FixedLenSequenceFeature([2], tf.float32, True, -1.0), 's': io.FixedLenSequenceFeature((), tf.string, True)
    'f': io.VarLenFeature(tf.float32), 's': R(tf.string), 'g': R(tf.int64, 'i', row_splits_dtype=tf.int64)
    'p': io.SparseFeature('i', 's', tf.string, 4), 'q': io.SparseFeature(['j', 'i'], 's', tf.string, [2, 4], True)
    'p': R(tf.float32, 'f', [R.RowSplits('splits')]), 'q': R(tf.float32, 'f', [R.RowLengths('lengths')], validate=True)
    'p': R(tf.float32, 'f', [R.ValueRowIds('rowids')]), 'q': R(tf.float32, 'f', [R.UniformRowLength(2)])
    'p': R(tf.float32, 'f', [R.UniformRowLength(2), R.RowLengths('lengths')])
    'p': R(tf.float32, 'f', [R.RowStarts('rowids')]), 'q': R(tf.float32, 'f', [R.RowLimits('splits')])
""")
def test_examples(line):
    check(line, INPUTS)


@pytest.mark.parametrize("call", ["parse_sequence_example(sequences", "parse_single_sequence_example(sequences[0]"])
@lines("""
    {'n': tf.io.FixedLenFeature([], tf.int64)}, {'a': tf.io.FixedLenSequenceFeature([2], tf.int64)}
    {'f': tf.io.VarLenFeature(tf.float32)}, {'z': tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True)}
    {'f': tf.io.RaggedFeature(tf.float32)}, {'b': tf.io.VarLenFeature(tf.float32), 'a': tf.io.RaggedFeature(tf.int64)}
    None, {'b': tf.io.RaggedFeature(tf.float32, partitions=[tf.io.RaggedFeature.RowLengths('k')], validate=True)}
""")
def test_sequence_examples(call, line):
    check(f"tf.io.{call}, {line})", INPUTS)


@lines("""
    tf.io.decode_csv(records, [9, '', [0.5]], na_value='NA')
    tf.io.decode_csv(records, [tf.constant([], tf.string)], ',', False, select_cols=[1])
    tf.io.decode_raw(data, tf.int16), tf.io.decode_raw(data, tf.uint16, False, 6)
    tf.io.encode_base64(data, True), tf.io.decode_base64(tf.io.encode_base64(data))
    tf.io.decode_compressed(packed, 'GZIP')
    flat: tf.io.serialize_tensor(x), tf.io.parse_tensor(tf.io.serialize_tensor(data), tf.string)
    flat: tf.io.serialize_sparse(sparse)
    flat: tf.io.deserialize_many_sparse(tf.io.serialize_many_sparse(sparse), tf.float32, 2)
    tf.io.parse_example(tf.io.decode_json_example(json), {'a': tf.io.FixedLenFeature([2], tf.int64)})
    !tf.io.decode_csv(records, [1, 2], select_cols=[1, 0])
    !tf.io.parse_example(examples, {})
    !tf.io.parse_example(examples, {'s': tf.io.FixedLenFeature([2], tf.string)})
    !tf.io.parse_example(examples, {'f': tf.io.FixedLenFeature([None], tf.float32)})
    !tf.io.parse_example(examples, {'f': tf.io.FixedLenSequenceFeature([], tf.float32)})
    !tf.io.parse_example(examples, {'i': tf.io.RaggedFeature('int64'), 'p': tf.io.SparseFeature('i', 's', 'string', 4)})
    !tf.io.parse_single_example(examples, {'n': tf.io.VarLenFeature(tf.int64)})
    !tf.io.RaggedFeature(tf.int32)
    !tf.io.TFRecordOptions('BZIP')
    !tf.io.read_file('no such file')
""")
def test_codecs_and_refusals(line):
    check(line, INPUTS)


def test_a_program_reads_and_writes_its_own_files(tmp_path):
    path = tmp_path / "new" / "a.txt"

    @tl.function
    def round_trip(name, content):
        tl.io.write_file(name, content)
        return tl.io.read_file(name)

    assert round_trip(tl.constant(str(path)), tl.constant(b"one")).numpy() == b"one"
    assert tl.io.read_file(path).numpy() == b"one"
    for found in (tl.io.matching_files(tmp_path / "*" / "*"), tl.io.match_filenames_once(f"{tmp_path}/new/*")):
        assert found.numpy().tolist() == [bytes(path)]
    assert tl.io.gfile.exists(path)


@pytest.mark.parametrize("pattern", ["*.txt", "a.txt", "./*.txt", "*/b.txt", "sub/*", ["s*", "sub/b.txt"]])
def test_relative_patterns_give_tensorflows_paths(tmp_path, monkeypatch, pattern):
    monkeypatch.chdir(tmp_path)
    for name in ("a.txt", "sub/b.txt"):
        tl.io.write_file(name, b"")
    assert compat.io.gfile.glob(pattern) == tf.io.gfile.glob(pattern)
    assert tl.io.matching_files(pattern).numpy().tolist() == tf.io.matching_files(pattern).numpy().tolist()


@pytest.mark.parametrize(
    "options",
    [{}, {"compression_type": "GZIP"}, {"compression_type": "ZLIB", "compression_level": 1, "window_bits": 10}],
)
def test_tensorflow_reads_our_records(tmp_path, options):
    path = str(tmp_path / "data.tfrecord")
    with tl.io.TFRecordWriter(path, tl.io.TFRecordOptions(**options)) as writer:
        for record in (b"\x00" * 5000, "é", tl.constant(b"tensor").numpy()):
            writer.write(record)
    records = tf.data.TFRecordDataset(path, options.get("compression_type"))
    assert list(records.as_numpy_iterator()) == [b"\x00" * 5000, "é".encode(), b"tensor"]


@pytest.mark.parametrize("as_text", [True, False])
def test_tensorflow_reads_our_graphs(tmp_path, as_text):
    from google.protobuf import text_format

    with tl.Graph().as_default() as graph:
        tl.constant(3.0, name="three")
    with open(tl.io.write_graph(graph, tmp_path / "logs", "graph", as_text), "rb") as file:
        content, message = file.read(), tf.compat.v1.GraphDef()
    message = text_format.Parse(content, message) if as_text else message.FromString(content)
    assert [node.name for node in message.node] == ["three"]
