"""`tl.lookup`, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf

import tensorlet as tl
import tensorlet.compat as compat
from tests.support.expressions import Ragged, Sparse, check, lines

WORDS = np.array([b"b", b"x", b"a", b"yy"], object)
INPUTS = {
    "words": WORDS,
    "rows": Ragged(WORDS, [[0, 1, 4]]),
    "sparse": Sparse(WORDS, [[0], [2], [3], [5]], [6]),
    "numbers": np.int64([[5, 1], [7, 5]]),
    "pairs": lambda tf, keys=("a", "b"): tf.lookup.KeyValueTensorInitializer(keys, [0, 1], value_dtype=tf.int64),
}


@lines("""
    (t := tf.lookup.StaticHashTable(pairs(tf), -1)).lookup(words), t[rows], t[sparse], t.size(), t.default_value
    tf.sort(tf.lookup.StaticHashTable(pairs(tf), -1).export()[1])
    (t := tf.lookup.StaticVocabularyTable(pairs(tf), 9)).lookup(words), t[rows], t[sparse], t.size()
    (t := tf.lookup.StaticVocabularyTable(None, 9)).lookup(words), t.size(), t.name
    tf.lookup.StaticVocabularyTable(pairs(tf, np.int64([7, 8])), 9, tf.int32).lookup(tf.cast(numbers, tf.int32))
    (t := tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, -1)).insert(words[:2], [1, 2]), t[words]
    (t := tf.lookup.experimental.MutableHashTable(tf.int64, tf.int32, [0, 0])).insert([5], [[1, 2]]), t[numbers]
    (t := tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)).remove(words), t.lookup(words, numbers[0, 0])
    (t := tf.lookup.experimental.DenseHashTable(tf.int64, tf.int64, -1, 0, -2, 4)).insert([5], [9]), t[numbers[0]]
    (t := tf.lookup.experimental.DenseHashTable(tf.int64, tf.bool, False, [0, 0], [0, 1])).erase(numbers), t[numbers]
    !tf.lookup.StaticHashTable(pairs(tf), -1).lookup(numbers)
    !tf.lookup.StaticHashTable(pairs(tf), [1, 2])
    !tf.lookup.StaticHashTable(pairs(tf, ['a', 'a']), -1)
    !tf.lookup.StaticVocabularyTable(pairs(tf), 0)
    !tf.lookup.StaticVocabularyTable(pairs(tf), 1, tf.int64)
    !tf.lookup.TextFileInitializer('file', tf.string, tf.lookup.TextFileIndex.LINE_NUMBER, tf.int64, 0)
""")
def test_tables(line):
    check(f"eager: {line}", INPUTS)


@pytest.mark.parametrize(
    "options",
    [
        {"key_index": tl.lookup.TextFileIndex.WHOLE_LINE, "value_index": -1, "value_index_offset": 10},
        {"key_index": 1, "value_index": 0, "delimiter": ",", "vocab_size": 2},
    ],
)
def test_text_files(tmp_path, options):
    (path := tmp_path / "vocabulary").write_text("4,a\n5,b\n6,c\n")
    found = []
    for library in (tl, tf):
        initializer = library.lookup.TextFileInitializer(str(path), "string", value_dtype="int64", **options)
        found.append(library.lookup.StaticHashTable(initializer, -1)[library.constant(["b", "c", "5,b"])].numpy())
    np.testing.assert_array_equal(*found)


class Encoder:
    def __init__(self, path):
        lines = tl.lookup.TextFileInitializer(path, tl.string, -2, tl.int64, -1)
        self.vocabulary = tl.lookup.StaticVocabularyTable(lines, 1)
        self.counts = tl.lookup.experimental.MutableHashTable(tl.string, tl.int64, 0)
        self.vectors = tl.lookup.experimental.DenseHashTable(tl.string, tl.float32, [0, 0], "", "-")

    @tl.function(input_signature=[tl.TensorSpec([None], tl.string)])
    def __call__(self, words):
        self.counts.insert(words, self.counts[words] + 1)
        return self.vocabulary[words], self.counts[words], self.vectors[words]


@pytest.mark.parametrize("load", [tl.load, tf.saved_model.load])
def test_tables_are_saved_with_their_contents(tmp_path, load):
    (path := tmp_path / "vocabulary").write_text("a\nb\n")
    encoder = Encoder(path)
    encoder.vectors.insert(["b"], [[1, 2]])
    encoder(["b"])
    tl.save(encoder, tmp_path / "model")
    path.unlink()
    loaded = load(str(tmp_path / "model"))
    assert [x.numpy().tolist() for x in loaded(["b", "z"])] == [[1, 2], [2, 1], [[1, 2], [0, 0]]]


def test_a_table_can_be_made_in_a_function_or_a_graph():
    def ids(words):
        return tl.lookup.StaticHashTable(tl.lookup.KeyValueTensorInitializer(["a", "b"], tl.range(2)), -1)[words]

    assert tl.function(ids)(WORDS).numpy().tolist() == [1, -1, 0, -1]
    with tl.Graph().as_default() as graph, tl.Session() as session:
        found, mutable = ids(tl.constant(WORDS)), tl.lookup.experimental.MutableHashTable(tl.int32, tl.float32, 0)
        session.run(graph.get_collection("table_initializer"))
        session.run(mutable.insert([1], [2.5]))
        assert session.run(found).tolist() == [1, -1, 0, -1]
        assert session.run(mutable[found]).tolist() == [2.5, 0, 0, 0]


@pytest.mark.parametrize(("writer", "reader"), [(compat, tf), (tf, compat)], ids=["ours", "theirs"])
def test_checkpoints_hold_mutable_tables(tmp_path, writer, reader):
    def tables(library):
        kinds = library.lookup.experimental
        return [
            kinds.MutableHashTable(library.string, library.int64, 0),
            kinds.DenseHashTable(library.string, library.int64, 0, "", "-", initial_num_buckets=8),
            kinds.MutableHashTable(library.string, library.int64, 0, checkpoint=False),
        ]

    for table in (written := tables(writer)):
        table.insert(["a", "b"], [1, 2])
    path = writer.train.Checkpoint(early=written[0], late=written[1], unlisted=written[2]).write(str(tmp_path / "ckpt"))
    early, late, unlisted = tables(reader)
    early.insert(["x"], [9])
    checkpoint = reader.train.Checkpoint(early=early, unlisted=unlisted)
    checkpoint.read(path)
    checkpoint.late = late
    found = [table.lookup(reader.constant(["b", "x"])).numpy().tolist() for table in (early, late, unlisted)]
    assert found == [[2, 0], [2, 0], [2, 0]]
