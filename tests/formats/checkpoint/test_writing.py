import numpy as np
import pytest
import tensorflow as tf

from tensorlet.core import dtypes, errors
from tensorlet.formats.checkpoint import Entry, merge_checkpoints, read_checkpoint, write_checkpoint
from tests.support.stored import VALUE_DTYPES, assert_identical, sample


def restored(prefix, name, dtype, spec=""):
    return tf.raw_ops.RestoreV2(prefix=str(prefix), tensor_names=[name], shape_and_slices=[spec], dtypes=[dtype])[0]


def test_tensorflow_reads_every_dtype(tmp_path):
    shapes = [(), (3, 5), (0, 2)]
    entries = [Entry(f"{dtype}/{shape}", sample(dtype, shape).T, dtype) for dtype in VALUE_DTYPES for shape in shapes]
    write_checkpoint(tmp_path / "new" / "c", entries)
    for name, value, dtype, _ in entries:
        assert_identical(value, restored(tmp_path / "new" / "c", name, tf.as_dtype(dtype.name)).numpy())


def test_tensorflow_finds_keys_in_an_index_of_several_blocks(tmp_path):
    values = {f"{number}/{'layer' * 60}": np.array(number) for number in range(2000)}
    write_checkpoint(tmp_path / "c", values)
    theirs = tf.train.load_checkpoint(str(tmp_path / "c"))
    assert all(theirs.get_tensor(name) == values[name] for name in list(values)[::7])
    assert dict(read_checkpoint(tmp_path / "c")) == values


def test_tensorflow_reads_merged_shards_of_a_partitioned_tensor(tmp_path):
    value = sample(dtypes.float32, (9000, 2))
    parts = [str(tmp_path / "temp" / f"part-{number}") for number in range(4)]
    write_checkpoint(parts[0], [Entry("v", value[:8200], shape_and_slice="9000 2 0,8200:-")])
    write_checkpoint(parts[1], [])
    write_checkpoint(parts[2], [Entry("v", value[8200:], shape_and_slice="9000 2 8200,800:-"), Entry("n", np.array(3))])
    merge_checkpoints(parts, str(tmp_path / "c"), allow_missing=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "c.data-00000-of-00002",
        "c.data-00001-of-00002",
        "c.index",
    ]
    assert_identical(value, restored(tmp_path / "c", "v", tf.float32).numpy())
    assert restored(tmp_path / "c", "n", tf.int64) == 3


def test_a_merge_that_is_refused_moves_nothing(tmp_path):
    parts = [str(tmp_path / name) for name in "ab"]
    for part in parts:
        write_checkpoint(part, {"v": np.array(1)})
    with pytest.raises(errors.InvalidArgumentError, match="twice"):
        merge_checkpoints(parts, str(tmp_path / "c"))
    assert [read_checkpoint(part)["v"] for part in parts] == [1, 1]


def test_other_tensors_are_carried_over_even_onto_their_own_files(tmp_path):
    prefix = tmp_path / "c"
    listed = tf.raw_ops.TensorListFromTensor(tensor=[1.0, 2.0], element_shape=tf.zeros([0], tf.int32))
    tensors = [listed, tf.constant([1]), tf.constant([2, 3]), tf.constant([4.0])]
    specs = ["", "3 0,1", "3 1,2", ""]
    tf.raw_ops.SaveV2(prefix=str(prefix), tensor_names=["list", "v", "v", "w"], shape_and_slices=specs, tensors=tensors)
    old = read_checkpoint(prefix)
    mapped = old["w"]
    write_checkpoint(prefix, [Entry("w", mapped + 1), Entry("again", old["list"], dtypes.variant)], carry_from=old)

    assert mapped.tolist() == [4]
    assert restored(prefix, "w", tf.float32).numpy().tolist() == [5]
    assert restored(prefix, "v", tf.int32).numpy().tolist() == [1, 2, 3]
    for name in ("list", "again"):
        stacked = tf.raw_ops.TensorListStack(
            input_handle=restored(prefix, name, tf.variant), element_shape=-1, element_dtype=tf.float32
        )
        assert stacked.numpy().tolist() == [1, 2]


@pytest.mark.parametrize(
    "entries",
    [
        [Entry("", np.array(1))],
        [Entry("v", np.array(1)), Entry("v", np.array(2))],
        [Entry("v", np.arange(2), shape_and_slice="4 0,3")],
        [Entry("v", np.array([object()]))],
    ],
)
def test_a_refused_write_leaves_the_old_checkpoint(tmp_path, entries):
    write_checkpoint(tmp_path / "c", {"old": np.array(1)})
    with pytest.raises(errors.InvalidArgumentError):
        write_checkpoint(tmp_path / "c", entries)
    assert dict(read_checkpoint(tmp_path / "c")) == {"old": 1}
    assert len(list(tmp_path.iterdir())) == 2
