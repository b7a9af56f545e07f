"""Telling what a value is, and turning it into a message and back."""

from typing import Any

import numpy as np

from tensorlet import proto
from tensorlet.core import composites, dtypes, errors, shapes, tensor_proto
from tensorlet.core.apply import convert
from tensorlet.core.composites import Composite
from tensorlet.core.tensor import Operand, Tensor, to_array
from tensorlet.core.tracing import Traced
from tensorlet.graphs.operation import GraphTensor

__all__ = [
    "get_static_value",
    "is_symbolic_tensor",
    "is_tensor",
    "make_ndarray",
    "make_tensor_proto",
    "type_spec_from_value",
]


def is_tensor(x: Any) -> bool:
    """True for variables and composite tensors too."""
    return isinstance(x, Operand | Composite)


def is_symbolic_tensor(tensor: Any) -> bool:
    return isinstance(tensor, Traced | GraphTensor)


def type_spec_from_value(value: Any) -> Any:
    if hasattr(value, "type_spec"):  # A dataset or an optional.
        return value.type_spec()
    return composites.spec_of(value if isinstance(value, Composite) else convert(value))


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """The value if it is known without a run, and otherwise None. With `partial`, unknown elements may be None."""
    if not isinstance(tensor, Tensor):
        return None if is_tensor(tensor) else tensor
    if not is_symbolic_tensor(tensor):
        return tensor.host_array().copy()[()]
    if (fact := tensor.fact).value is not None:
        return fact.value.copy()[()]
    return np.array(fact.partial, object) if partial and fact.partial is not None and fact.rank == 1 else None


def make_tensor_proto(
    values: Any, dtype: Any = None, shape: Any = None, verify_shape: bool = False, allow_broadcast: bool = False
) -> proto.TensorProto:
    """Where there are too few values for `shape`, the last one is repeated."""
    if isinstance(values, proto.TensorProto):
        return values
    wanted = None if dtype is None else dtypes.as_dtype(dtype)
    if hasattr(values, "dtype") and wanted is not None and not wanted.numpy.hasobject:
        values = np.asarray(values).astype(wanted.numpy)
    array, found = to_array(np.asarray(values) if isinstance(values, Operand) else values, wanted)
    sizes = array.shape if shape is None else shapes.known(shapes.as_shape(shape))
    if sizes is None or (verify_shape and sizes != array.shape):
        raise errors.BadTypeError(f"the values have the shape {array.shape}, not {shape}")
    count = shapes.size(sizes) or 0
    if array.size > count and not (allow_broadcast and array.size == 1):
        raise errors.BadValueError(f"{array.size} values are too many for the shape {sizes}")
    if array.size == count > 1:
        return tensor_proto.encode_tensor(array.reshape(sizes), found)
    tensor_proto.encode_listed(array, found, message := proto.TensorProto())
    message.tensor_shape.CopyFrom(tensor_proto.encode_shape(sizes))
    return message


def make_ndarray(tensor: Any) -> Any:
    return tensor_proto.decode_tensor(tensor).copy()
