"""Reading the attributes of an operation."""

import ctypes
import itertools
import struct
from collections.abc import Callable
from typing import Any

from tensorlet import proto
from tensorlet.capi import tensors
from tensorlet.capi.ports import dims_of
from tensorlet.core import errors
from tensorlet.graphs import Operation

ATTR_KINDS = ("string", "int", "float", "bool", "type", "shape", "tensor", "placeholder", "func")
"""In the order of `TF_AttrType`."""
_METADATA = struct.Struct("@Bqiq")


def TF_OperationGetAttrMetadata(op: Operation, name: str) -> bytes:
    kind, length, total_size = op.attr_metadata(name)
    return _METADATA.pack(length >= 0, length, ATTR_KINDS.index(kind), total_size)


def _getter(kind: str) -> Callable[..., Any]:
    return lambda op, name, room=None: op.get_attr(name, kind)


TF_OperationGetAttrString = _getter("string")
TF_OperationGetAttrInt = _getter("int")
TF_OperationGetAttrIntList = _getter("list(int)")
TF_OperationGetAttrFloat = _getter("float")
TF_OperationGetAttrFloatList = _getter("list(float)")
TF_OperationGetAttrBool = _getter("bool")
TF_OperationGetAttrBoolList = _getter("list(bool)")


def _message(op: Operation, name: str, kind: str) -> proto.AttrValue:
    op.get_attr(name, kind)
    return op.attr_message(name)


def TF_OperationGetAttrType(op: Operation, name: str) -> int:
    return _message(op, name, "type").type


def TF_OperationGetAttrTypeList(op: Operation, name: str, room: int) -> list[int]:
    return list(_message(op, name, "list(type)").list.type)


def _lay_out(items: list[bytes], storage: int, room: int, name: str) -> list[int]:
    """Writes the items one after the other, and gives their addresses."""
    if len(joined := b"".join(items)) > room:
        raise errors.InvalidArgumentError(f"attribute {name!r} needs {len(joined)} bytes of storage, not {room}")
    ctypes.memmove(storage, joined, len(joined))
    return list(itertools.accumulate(map(len, items), initial=storage))[:-1]


def TF_OperationGetAttrStringList(
    op: Operation, name: str, room: int, storage: int, storage_size: int
) -> tuple[list[int], list[int]]:
    strings = op.get_attr(name, "list(string)")[:room]
    return _lay_out(strings, storage, storage_size, name), list(map(len, strings))


def TF_OperationGetAttrShape(op: Operation, name: str, rank: int) -> list[int]:
    return dims_of(op.get_attr(name, "shape") or ())


def TF_OperationGetAttrShapeList(
    op: Operation, name: str, room: int, storage: int, storage_size: int
) -> tuple[list[int], list[int]]:
    shapes = op.get_attr(name, "list(shape)")[:room]
    packed = [struct.pack(f"{len(shape or ())}q", *dims_of(shape or ())) for shape in shapes]
    return _lay_out(packed, storage, 8 * storage_size, name), [-1 if s is None else len(s) for s in shapes]


def TF_OperationGetAttrTensorShapeProto(op: Operation, name: str) -> bytes:
    return _message(op, name, "shape").shape.SerializeToString()


def TF_OperationGetAttrTensorShapeProtoList(op: Operation, name: str, room: int) -> list[bytes]:
    return [shape.SerializeToString() for shape in _message(op, name, "list(shape)").list.shape]


def TF_OperationGetAttrTensor(op: Operation, name: str) -> tensors.Outgoing:
    return tensors.give_message(_message(op, name, "tensor").tensor)


def TF_OperationGetAttrTensorList(op: Operation, name: str, room: int) -> list[tensors.Outgoing]:
    return list(map(tensors.give_message, _message(op, name, "list(tensor)").list.tensor))


def TF_OperationGetAttrValueProto(op: Operation, name: str) -> bytes:
    return op.attr_message(name).SerializeToString()


def TF_OperationGetNumAttrs(op: Operation) -> int:
    return len(op.node_def.attr)


def TF_OperationGetAttrNameLength(op: Operation, index: int) -> int:
    names = sorted(op.node_def.attr)
    return len(names[index].encode()) if 0 <= index < len(names) else -1


def TF_OperationGetAttrName(op: Operation, index: int, address: int) -> None:
    names = sorted(op.node_def.attr)
    if not 0 <= index < len(names):
        raise errors.OutOfRangeError(f"{op!r} has {len(names)} attributes, so no attribute {index}")
    ctypes.memmove(address, name := names[index].encode(), len(name))
