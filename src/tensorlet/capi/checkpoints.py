"""`TF_CheckpointReader`."""

from tensorlet.capi import tensors
from tensorlet.core import dtypes, errors
from tensorlet.core.signature import as_bytes
from tensorlet.formats.checkpoint import open_checkpoint


class Reader:
    def __init__(self, prefix: str) -> None:
        self.checkpoint = open_checkpoint(prefix)
        self.names = sorted(map(as_bytes, self.checkpoint))


TF_NewCheckpointReader = Reader


def TF_CheckpointReaderSize(reader: Reader) -> int:
    return len(reader.names)


def TF_CheckpointReaderGetVariable(reader: Reader, index: int) -> bytes | None:
    return reader.names[index] if 0 <= index < len(reader.names) else None


def TF_CheckpointReaderHasTensor(reader: Reader, name: str) -> bool:
    return name in reader.checkpoint


def TF_CheckpointReaderGetVariableDataType(reader: Reader, name: str) -> int:
    return reader.checkpoint.dtype(name).as_datatype_enum


def TF_CheckpointReaderGetVariableNumDims(reader: Reader, name: str) -> int:
    return len(reader.checkpoint.shape(name))


def TF_CheckpointReaderGetVariableShape(reader: Reader, name: str, rank: int) -> tuple[int, ...]:
    if len(shape := reader.checkpoint.shape(name)) != rank:
        raise errors.InvalidArgumentError(f"{name!r} has the rank {len(shape)}, not {rank}")
    return shape


def TF_CheckpointReaderGetTensor(reader: Reader, name: str) -> tensors.Outgoing:
    if (dtype := reader.checkpoint.dtype(name)) is dtypes.variant:
        raise errors.UnimplementedError(f"{name!r} holds variants, which only a model's restore op can read")
    return tensors.give(reader.checkpoint.read(name), dtype)
