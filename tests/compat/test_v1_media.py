"""TensorFlow 1's tables, ragged feeds, sparse merges and seeds, on both runtimes."""

import numpy as np
import pytest
import tensorflow

import tensorlet.compat

LIBRARIES = [tensorlet.compat.compat.v1, tensorflow.compat.v1]


def feeds_and_merges(tf):
    entries = tf.lookup.KeyValueTensorInitializer(["a", "b"], np.int64([0, 1]))
    table, words = tf.lookup.StaticVocabularyTable(entries, 5), tf.ragged.placeholder(tf.string, 1, [])
    ids = table.lookup(words).to_sparse()
    merged = tf.sparse_merge(ids, ids.with_values(ids.values * 2), 7)
    crop = tf.image.sample_distorted_bounding_box([30, 40, 3], [[[0.1, 0.1, 0.6, 0.9]]], seed=1, seed2=2)
    with tf.Session() as session:
        session.run(tf.tables_initializer())
        results = session.run([merged, crop], {words: tf.ragged.constant_value([["x", "a"], [], ["b"]])})
    numbers = tf.ragged.constant_value([[0.1], []])
    return [[part.tolist() for part in result] for result in results], numbers.to_list(), tf.get_seed(3)[1]


def test_feeds_and_merges():
    results = []
    for tf in LIBRARIES:
        with tf.Graph().as_default():
            results.append(feeds_and_merges(tf))
    assert results[0] == results[1]


@pytest.mark.parametrize("libraries", [LIBRARIES, LIBRARIES[::-1]], ids=["ours", "theirs"])
def test_a_saver_holds_mutable_tables(tmp_path, libraries):
    for tf in libraries:
        with tf.Graph().as_default(), tf.Session() as session:
            tables = [
                tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0, name=name, checkpoint=name == "kept")
                for name in ("kept", "dropped")
            ]
            if tf is libraries[0]:
                session.run([table.insert(["a"], [4]) for table in tables])
                tf.train.Saver().save(session, str(tmp_path / "model"))
            else:
                tf.train.Saver().restore(session, str(tmp_path / "model"))
                assert session.run([table.lookup("a") for table in tables]) == [4, 0]
