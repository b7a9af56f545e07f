"""Tensors as Keras asks for them: dtypes by name, sizes as tuples, and operands promoted by its rules."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from keras.src.backend import config
from keras.src.backend.common import KerasTensor
from keras.src.backend.common import dtypes as keras_dtypes

from tensorlet.core import dtypes
from tensorlet.core.apply import apply, convert, current_mode, using
from tensorlet.core.composites import RaggedTensor, SparseTensor
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.tensor import Operand, Tensor, to_array
from tensorlet.runtime.context import current_context
from tensorlet.runtime.variable import outermost_mode

Size: TypeAlias = Any
"""An int, or a scalar tensor where the size is open."""


def op(name: str, /, *inputs: Any, **attrs: Any) -> Tensor:
    """Applies an op that has one output."""
    return apply(name, *inputs, **attrs)


def dtype_of(name: Any) -> DType:
    """The dtype that Keras means. None is its default float."""
    return name if isinstance(name, DType) else dtypes.as_dtype(keras_dtypes.standardize_dtype(name))


def is_tensor(x: Any) -> bool:
    return isinstance(x, Operand | SparseTensor | RaggedTensor)


def convert_to_tensor(x: Any, dtype: Any = None) -> Tensor:
    """A dense tensor. A variable is read."""
    if isinstance(x, Operand):
        x = x.as_tensor()
    elif isinstance(x, SparseTensor):
        x = op("SparseToDense", x.indices, x.dense_shape, x.values, blank(x.dtype), validate_indices=False)
    elif isinstance(x, RaggedTensor):
        raise ValueError("Keras's ops take no ragged tensors on Tensorlet; pad it with `to_tensor()`")
    elif isinstance(x, list | tuple) and _holds_tensors(x):
        return op("Pack", promote(*x, weak=True) if dtype is None else [convert_to_tensor(item, dtype) for item in x])
    else:
        return _constant(x, None if dtype is None else dtype_of(dtype))
    return x if dtype is None or (wanted := dtype_of(dtype)) is x.dtype else op("Cast", x, DstT=wanted)


def _holds_tensors(items: Sequence[Any]) -> bool:
    return any(_holds_tensors(item) if isinstance(item, list | tuple) else isinstance(item, Operand) for item in items)


def _constant(value: Any, dtype: DType | None) -> Tensor:
    if dtype is None or not (dtype.is_integer or dtype.is_bool):
        return convert(value, dtype)
    array, _ = to_array(value)  # Keras truncates floats, which `convert` refuses to do.
    return current_mode().make_constant(array.astype(dtype.numpy, copy=False), dtype)


def blank(dtype: DType) -> Tensor:
    """Zero, false or the empty string."""
    return convert(b"" if dtype is dtypes.string else False, dtype)


def as_sparse(x: Tensor) -> SparseTensor:
    places = op("Where", x)
    return SparseTensor(places, op("GatherNd", x, places), cast(integers(shape(x)), dtypes.int64))


def cast(x: Any, dtype: Any) -> Tensor:
    return convert_to_tensor(x, dtype_of(dtype))


@contextlib.contextmanager
def outside_graphs() -> Iterator[None]:
    """Keras computes eagerly also in a program that has a graph for its default. Such a graph borrows its variables."""
    with contextlib.nullcontext() if outermost_mode().is_eager else using(current_context()):
        yield


@outside_graphs()
def convert_to_numpy(x: Any) -> Array:
    x = x.to_tensor() if isinstance(x, RaggedTensor) else x
    return np.array(convert_to_tensor(x) if is_tensor(x) else x)


def rank(x: Tensor) -> int:
    return len(static_shape(x))


def static_shape(x: Tensor) -> tuple[Any, ...]:
    """The sizes, with None for those that are open."""
    if (sizes := x.shape) is None:
        raise ValueError(f"Keras needs to know the rank of every tensor, and that of {x!r} is unknown")
    return tuple(sizes)


def shape(x: Any) -> tuple[Size, ...]:
    if isinstance(x, KerasTensor):
        return tuple(x.shape)
    if isinstance(x, RaggedTensor):
        return shape(x.row_splits)[0] - 1, *tuple(x.shape or ())[1:]
    if (known := getattr(x, "shape", None)) is not None and None not in known:
        return tuple(known)
    x = convert_to_tensor(x)
    if None not in (known := static_shape(x)):
        return known
    measured = op("Shape", x)
    return tuple(measured[axis] if size is None else size for axis, size in enumerate(known))


def integers(values: Any) -> Tensor:
    """A vector of sizes, axes or offsets, from ints, scalar tensors or both. A lone one gives a vector of one."""
    if not isinstance(values, list | tuple | range):
        values = convert_to_tensor(values, dtypes.int32)
        return op("Reshape", values, [1]) if values.ndim == 0 else values
    return convert_to_tensor(list(values), dtypes.int32)


@functools.cache
def _result_type(floatx: str, *kinds: Any) -> DType:
    return dtype_of(keras_dtypes.result_type(*(kind.name if isinstance(kind, DType) else kind for kind in kinds)))


def result_type(*kinds: Any) -> DType:
    """The common type of dtypes, and of the Python types int and float, which yield to any dtype of their kind."""
    return _result_type(config.floatx(), *kinds)


def float_type(dtype: DType) -> DType:
    return dtype if dtype.is_floating or dtype.is_complex else dtype_of(keras_dtypes.promote_to_float_dtype(dtype.name))


def as_float(x: Any) -> Tensor:
    x = convert_to_tensor(x)
    return convert_to_tensor(x, float_type(x.dtype))


def promote(*operands: Any, weak: bool = False, to_float: bool = False) -> list[Tensor]:
    """Tensors of one dtype. If `weak`, a Python number takes that of the others and not its own default."""
    values = [x if weak and type(x) in (int, float) else convert_to_tensor(x) for x in operands]
    kinds = list(dict.fromkeys(getattr(x, "dtype", type(x)) for x in values))
    dtype = kinds[0] if len(kinds) == 1 and isinstance(kinds[0], DType) else result_type(*kinds)
    return [convert_to_tensor(x, float_type(dtype) if to_float else dtype) for x in values]


def widened(x: Tensor) -> Tensor:
    """Half-precision floats as float32, and anything else as it is."""
    return cast(x, dtypes.float32) if x.dtype.is_floating and x.dtype.size == 2 else x


def one_of(name: str, value: Any, choices: Any) -> None:
    """Checks an argument that must be one of a few values."""
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {', '.join(map(repr, choices))}, not {value!r}")
