"""`TF_Output` and `TF_Input`, and the sizes of shapes, as C has them."""

import ctypes
from collections.abc import Sequence
from typing import TypeAlias

from tensorlet.capi import host
from tensorlet.core import errors
from tensorlet.core.shapes import Shape
from tensorlet.graphs import Graph, Operation
from tensorlet.graphs.operation import GraphTensor, find_operation

Port: TypeAlias = tuple[Operation, int]
NoPort: TypeAlias = tuple[None, int]
NO_PORT = None, -1
Dims: TypeAlias = Sequence[int] | None
"""-1 is an unknown size, and None an unknown rank."""


class PortStruct(ctypes.Structure):
    """A port inside an array or a struct that Python reads or makes itself."""

    _fields_ = (("op", ctypes.c_void_p), ("index", ctypes.c_int))

    def port(self, what: str) -> Port:
        if not self.op:
            raise errors.InvalidArgumentError(f"{what} is not set")
        return host.object_at(self.op), self.index


def port_array(tensors: Sequence[GraphTensor]) -> "ctypes.Array[PortStruct]":
    return (PortStruct * len(tensors))(*(PortStruct(id(tensor.op), tensor.value_index) for tensor in tensors))


def port_of(tensor: GraphTensor) -> Port:
    return tensor.op, tensor.value_index


def name_of(graph: Graph, port: Port) -> str:
    """The name of one of the graph's outputs. It exists also where we lack the op."""
    if port[1] < 0:
        raise errors.OutOfRangeError(f"{port[0]!r} has no output {port[1]}")
    return f"{find_operation(graph.store, port[0]).name}:{port[1]}"


def tensor_of(graph: Graph, port: Port) -> GraphTensor:
    op, index = find_operation(graph.store, port[0]), port[1]
    if not 0 <= index < len(op.outputs):
        raise errors.OutOfRangeError(f"{op!r} has {len(op.outputs)} outputs, so no output {index}")
    return op.outputs[index]


def shape_of(dims: Dims) -> Shape:
    return None if dims is None else tuple(None if size == -1 else size for size in dims)


def dims_of(shape: Sequence[int | None]) -> list[int]:
    return [-1 if size is None else size for size in shape]
