"""Making tensors from Python and NumPy values."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlet.core import dlpack, dtypes, errors, limits
from tensorlet.core.apply import convert, current_mode, wrapped
from tensorlet.core.conventions import caller_expects_tensorflow
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import Operand, SymbolicTensor, Tensor, to_array
from tensorlet.runtime.context import current_context


def convert_to_tensor(value: Any, dtype: Any = None, dtype_hint: Any = None, name: str | None = None) -> Tensor:
    """A tensor for a tensor, a variable, an array, a list or a scalar. `dtype_hint` is used if the value fits it."""
    if dtype is None and dtype_hint is not None:
        try:
            return convert(value, dtypes.as_dtype(dtype_hint))
        except errors.InvalidArgumentError:
            return convert(value)
    wanted = None if dtype is None else dtypes.as_dtype(dtype)
    if wanted is not None and isinstance(value, np.ndarray | np.generic) and caller_expects_tensorflow():
        value = cast_as_numpy_would(value, wanted)
    tensor = convert(value, wanted)
    if wanted not in (None, tensor.dtype):
        raise errors.BadValueError(f"expected a tensor of {wanted}, got {tensor.dtype}; tl.cast converts it")
    return tensor


def cast_as_numpy_would(value: Any, dtype: DType) -> Any:
    """TensorFlow truncates an array of floats that is asked to be of integers, and any array to booleans."""
    kinds = "fiu" if dtype.is_bool else "f" if dtype.is_integer else ""
    is_cast = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in kinds
    return value.astype(dtype.numpy) if is_cast else wrapped(value, dtype)


def constant(value: Any, dtype: Any = None, shape: Sequence[int] | None = None, name: str | None = "Const") -> Tensor:
    """A tensor with a copy of the value. With `shape`, a single value is repeated and any other is reshaped."""
    if isinstance(value, SymbolicTensor) and caller_expects_tensorflow():
        raise errors.BadTypeError(f"a constant needs a value, which {value!r} lacks; convert_to_tensor takes it")
    if dtype is not None:
        value = cast_as_numpy_would(value, dtypes.as_dtype(dtype))
    mode = current_mode()
    if mode.is_eager:
        return _constant(value, dtype, shape)
    with mode.naming(name or "Const"):
        return _constant(value, dtype, shape)


def _constant(value: Any, dtype: Any, shape: Sequence[int] | None) -> Tensor:
    if shape is None:
        return convert_to_tensor(value, dtype)
    array, found = to_array(
        convert(value).numpy() if isinstance(value, Operand) else value,
        None if dtype is None else dtypes.as_dtype(dtype),
    )
    sizes = tuple(map(int, shape))
    if min(sizes, default=0) < 0 or array.size not in (1, math.prod(sizes)):
        raise errors.BadTypeError(f"{array.size} values cannot fill the shape {list(sizes)}")
    limits.check_tensor(sizes, found.size)
    filled = np.broadcast_to(array.reshape(()), sizes).copy() if array.size == 1 else array.reshape(sizes)
    return current_mode().make_constant(filled, found)


def from_dlpack(source: Any) -> Tensor:
    """A tensor that shares the memory of a DLPack capsule, or of an object with `__dlpack__`."""
    if dlpack.device_of(source)[0] != dlpack.CPU[0]:
        devices = current_context().device_set
        devices.add_gpus()
        for device in devices:
            if (tensor := device.adopt(source)) is not None:
                return tensor
    return current_mode().make_constant(*dlpack.adopt(source))
