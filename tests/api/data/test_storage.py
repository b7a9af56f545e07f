"""Saved datasets, which TensorFlow reads and writes too, and snapshots."""

import numpy as np
import pytest
import tensorflow as tf

import tensorlet as tl
from tests.api.data.test_against_tensorflow import numbers, one_pass, outline, ragged, slices, sparse


def mixed(t):
    rows = slices(t, ({"text": ["a", "", "b\0"], "half": np.float16([1, 2, 3])}, sparse(t), ragged(t)[:3]))
    return rows.batch(2).map(lambda dense, *rest: (dense, *rest, t.fill([100_000], 1.5)))


SAVED = {
    "plain": (mixed, None, None),
    "snappy": (mixed, "SNAPPY", None),
    "sharded": (lambda t: numbers(t, 11), "GZIP", lambda x: x % 3 - 1),
    "empty": (lambda t: numbers(t, 0), None, None),
}


@pytest.mark.parametrize("name", SAVED)
def test_each_runtime_loads_what_the_other_saved(name, tmp_path):
    make, compression, shard_func = SAVED[name]
    for t in tl, tf:
        make(t).save(str(tmp_path / t.__name__), compression, shard_func)
    ours = tl.data.Dataset.load(tmp_path / "tensorflow", compression=compression)
    theirs = tf.data.Dataset.load(str(tmp_path / "tensorlet"), compression=compression)
    assert outline(ours.element_spec) == outline(theirs.element_spec) == outline(make(tf).element_spec)
    assert len(ours) == len(theirs) == len(make(tf))
    assert one_pass(ours) == one_pass(theirs)
    assert shard_func or one_pass(ours) == one_pass(make(tf))


def test_the_reader_joins_the_shards(tmp_path):
    numbers(tl, 6).save(tmp_path, shard_func=lambda x: x % 2)
    loaded = tl.data.Dataset.load(tmp_path, reader_func=lambda shards: shards.flat_map(lambda shard: shard))
    assert list(loaded.as_numpy_iterator()) == [0, 2, 4, 1, 3, 5]


def test_a_save_that_fails_leaves_the_earlier_dataset(tmp_path):
    numbers(tl, 3).save(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(tl.errors.InvalidArgumentError):
        slices(tl, ["1", "x"]).map(tl.strings.to_number).save(tmp_path)
    assert sorted(tmp_path.rglob("*")) == before
    assert list(tl.data.Dataset.load(tmp_path).as_numpy_iterator()) == [0, 1, 2]


@pytest.mark.parametrize("compression", [None, "SNAPPY"])
def test_a_damaged_shard_is_data_loss(compression, tmp_path):
    numbers(tl, 3).save(tmp_path, compression)
    [path] = tmp_path.rglob("*.snapshot")
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(tl.errors.DataLossError, match="offset"):
        list(tl.data.Dataset.load(tmp_path, compression=compression))


def test_a_model_needs_leave_to_read_a_saved_dataset(tmp_path):
    numbers(tf, 3).save(folder := str(tmp_path / "data"))
    root = tf.Module()
    root.read = tf.function(lambda: tf.data.Dataset.load(folder).batch(3).get_single_element(), [])
    tf.saved_model.save(root, str(tmp_path / "model"))
    with pytest.raises(tl.errors.PermissionDeniedError):
        tl.load(tmp_path / "model").read()
    assert tl.load(tmp_path / "model", allow_files=True).read().numpy().tolist() == [0, 1, 2]


def test_a_snapshot_serves_the_same_pipeline_and_no_other(tmp_path):
    def values(scale=1, shift=0, count=5):
        offset = tl.Variable(shift)
        lines = tl.data.TextLineDataset(source).take(count)
        dataset = lines.map(lambda line: tl.strings.to_number(line, tl.int32) * scale + offset)
        return list(dataset.snapshot(tmp_path / "snapshots").as_numpy_iterator())

    (source := tmp_path / "lines").write_text("1\n2\n3\n4\n5\n")
    assert values() == [1, 2, 3, 4, 5]
    source.write_text("7\n")
    assert values() == [1, 2, 3, 4, 5]
    assert [values(scale=2), values(shift=1), values(count=4)] == [[14], [8], [7]]


def test_a_generators_snapshot_is_its_own_and_needs_a_whole_pass(tmp_path):
    def snapshot(values):
        return tl.data.Dataset.from_generator(lambda: values, tl.int32).snapshot(tmp_path)

    dataset = snapshot(values := [1, 2])
    next(iter(dataset))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert list(dataset.as_numpy_iterator()) == [1, 2]
    values.append(3)
    assert list(dataset.as_numpy_iterator()) == [1, 2]
    assert list(snapshot(values).as_numpy_iterator()) == [1, 2, 3]
