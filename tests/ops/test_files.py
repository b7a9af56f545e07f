"""Ops that reach files: what they exchange with TensorFlow, and what the file policy lets them do."""

import numpy as np
import pytest
import tensorflow as tf

from tensorlet.core import errors
from tensorlet.core.apply import raw, using
from tensorlet.core.environment import FilePolicy
from tensorlet.core.kernels import HostMode, interpreting_environment
from tensorlet.formats.checkpoint import write_checkpoint
from tests.ops.samples import Scenario
from tests.support import oracle

WEIGHTS = np.arange(12, dtype=np.float32).reshape(4, 3)
WORDS = np.array([b"a", b"\0"], object)


def under(**policy):
    return using(HostMode(interpreting_environment(files=FilePolicy(**policy))))


def same(run):
    expected = oracle.theirs(None, Scenario(run))
    oracle.assert_same_outcome(oracle.ours(None, Scenario(run)), expected)
    return expected


def restore(prefix):
    return raw.RestoreV2(str(prefix), ["w"], [""], dtypes=["float32"])[0].numpy()


@pytest.mark.parametrize("writer", [oracle.ours, oracle.theirs])
def test_a_sharded_save_by_either_side_is_restored_by_both(writer, tmp_path):
    prefix = str(tmp_path / "model")

    def save(ops):
        parts = [str(tmp_path / "temp" / name) for name in "ab"]
        ops.SaveV2(prefix=parts[0], tensor_names=["w"], shape_and_slices=["4 3 0,1:-"], tensors=[WEIGHTS[:1]])
        ops.SaveV2(
            prefix=parts[1], tensor_names=["w", "s"], shape_and_slices=["4 3 1,3:-", ""], tensors=[WEIGHTS[1:], WORDS]
        )
        ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=prefix)

    def read(names, slices, dtypes, prefix=prefix):
        return same(
            lambda ops: ops.RestoreV2(prefix=prefix, tensor_names=names, shape_and_slices=slices, dtypes=dtypes)
        )

    assert writer(None, Scenario(save)) == []
    got = read(["w", "s", "w"], ["", "", "4 3 0,2:1,2"], ["float32", "string", "float32"])
    oracle.assert_same_outcome(got, [WEIGHTS, WORDS, WEIGHTS[:2, 1:]])
    assert read(["x"], [""], ["float32"]).code == errors.Code.NOT_FOUND
    assert read(["w"], [""], ["float32"], prefix + "2").code == errors.Code.NOT_FOUND
    assert read(["w"], [""], ["int32"]).code == errors.Code.INVALID_ARGUMENT
    assert read(["w"], ["", ""], ["float32"]).code == errors.Code.INVALID_ARGUMENT


def test_the_oldest_restore_ops_read_a_v1_checkpoint(tmp_path):
    path = str(tmp_path / "old.ckpt")
    tf.raw_ops.Save(filename=path, tensor_names=["w"], data=[WEIGHTS])
    common = {"file_pattern": path, "tensor_name": "w", "dt": "float32"}
    got = same(lambda ops: [ops.Restore(**common), ops.RestoreSlice(**common, shape_and_slice="4 3 1,2:-")])
    oracle.assert_same_outcome(got, [WEIGHTS, WEIGHTS[1:3]])


def test_a_written_file_is_found_and_read(tmp_path):
    path = str(tmp_path / "new" / "file.bin")
    with oracle.numpy_mode():
        raw.WriteFile(path, b"\xff\r\n\0")
    contents, names = same(lambda ops: [ops.ReadFile(filename=path), ops.MatchingFiles(pattern=f"{tmp_path}/*/*.bin")])
    assert (contents.item(), names.tolist()) == (b"\xff\r\n\0", [path.encode()])
    assert same(lambda ops: ops.ReadFile(filename=path + "2")).code == errors.Code.NOT_FOUND


ACCESSES = {
    "ReadFile": lambda path: raw.ReadFile(path),
    "MatchingFiles": lambda path: raw.MatchingFiles(path + "*"),
    "Restore": lambda path: raw.Restore(path, "w", dt="float32"),
    "RestoreV2": restore,
    "InitializeTableFromTextFileV2": lambda path: raw.InitializeTableFromTextFileV2(
        raw.HashTableV2(key_dtype="string", value_dtype="int64"), path, key_index=-2, value_index=-1
    ),
    "WriteFile": lambda path: raw.WriteFile(path, b"x"),
    "SaveV2": lambda path: raw.SaveV2(path, ["w"], [""], [WEIGHTS]),
    "MergeV2Checkpoints": lambda path: raw.MergeV2Checkpoints([path], path + "2"),
}


@pytest.mark.parametrize("name", ACCESSES)
def test_a_file_outside_the_models_folder_is_refused(name, tmp_path):
    (own := tmp_path / "model").mkdir()
    with under(folders=[str(own)]), pytest.raises(errors.PermissionDeniedError, match="allow_files"):
        ACCESSES[name](f"{own}/../other")
    assert list(tmp_path.iterdir()) == [own]


@pytest.mark.parametrize("suffix", [".index", ".data-00000-of-00001"])
def test_a_checkpoints_file_may_link_outside_only_if_the_caller_named_the_checkpoint(suffix, tmp_path):
    prefix = tmp_path / "model" / "variables"
    write_checkpoint(prefix, {"w": WEIGHTS})
    with under(folders=[str(prefix.parent)]):
        np.testing.assert_array_equal(restore(prefix), WEIGHTS)
        file = prefix.with_suffix(suffix)
        file.symlink_to(file.rename(tmp_path / "outside"))
        with pytest.raises(errors.PermissionDeniedError):
            restore(prefix)
    with under(checkpoints=[str(prefix)]):
        np.testing.assert_array_equal(restore(prefix), WEIGHTS)
