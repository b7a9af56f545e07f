"""Making tensors: fills, ranges, grids and masks."""

import builtins
from typing import Any

import numpy as np

from tensorlet.api import dispatch
from tensorlet.api.arguments import all_axes, choice, indices_of, positive_axis, refuse, sizes_of
from tensorlet.api.arrays import shaping
from tensorlet.api.arrays.casting import cast
from tensorlet.api.arrays.shaping import broadcast_to, expand_dims, reshape
from tensorlet.api.factories import one
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import convert
from tensorlet.core.dtypes import as_dtype
from tensorlet.core.tensor import Tensor
from tensorlet.runtime.constants import convert_to_tensor

__all__ = [
    "eye",
    "fill",
    "linspace",
    "meshgrid",
    "one_hot",
    "ones",
    "ones_like",
    "range",
    "sequence_mask",
    "zeros",
    "zeros_like",
]

_WIDENING = (dtypes.int32, dtypes.int64, dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64)


def _scalar(number: int, dtype: Any) -> Tensor:
    dtype = as_dtype(dtype)
    return convert(b"" if dtype is dtypes.string and not number else np.array(number, dtype.numpy), dtype)


@dispatch.overridable
def fill(dims: Any, value: Any, name: str | None = None, layout: Any = None) -> Tensor:
    refuse("fill", layout=layout)
    return one(name, "Fill", sizes_of(dims), value)


@dispatch.overridable
def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None, layout: Any = None) -> Tensor:
    return fill(shape, _scalar(0, dtype), name, layout)


@dispatch.overridable
def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None, layout: Any = None) -> Tensor:
    return fill(shape, _scalar(1, dtype), name, layout)


@dispatch.elementwise
def zeros_like(input: Any, dtype: Any = None, name: str | None = None, layout: Any = None) -> Tensor:
    refuse("zeros_like", layout=layout)
    return one(name, "ZerosLike", input) if dtype is None else zeros(shaping.shape(convert(input)), dtype, name)


@dispatch.elementwise
def ones_like(input: Any, dtype: Any = None, name: str | None = None, layout: Any = None) -> Tensor:
    refuse("ones_like", layout=layout)
    return one(name, "OnesLike", input) if dtype is None else ones(shaping.shape(convert(input)), dtype, name)


def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    sizes = [cast(size, dtypes.int32) for size in (num_rows, num_rows if num_columns is None else num_columns)]
    matrix = cast(one(None, "Equal", expand_dims(range(sizes[0]), 1), range(sizes[1])), dtype, name)
    if batch_shape is None:
        return matrix
    return broadcast_to(matrix, one(None, "ConcatV2", [cast(sizes_of(batch_shape), dtypes.int32), sizes], 0))


def range(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = "range") -> Tensor:
    """Without `dtype`, the widest type among the arguments decides."""
    bounds: list[Any] = [0, start, delta] if limit is None else [start, limit, delta]
    if dtype is None:
        bounds = [convert(bound) for bound in bounds]
        dtype = max((b.dtype for b in bounds), key=lambda found: _WIDENING.index(found) if found in _WIDENING else 0)
    return one(name, "Range", *(cast(convert_to_tensor(bound, dtype_hint=dtype), dtype) for bound in bounds))


def linspace(start: Any, stop: Any, num: Any, name: str | None = None, axis: Any = 0) -> Tensor:
    """`num` evenly spaced values from `start` to `stop`, both included, along a new axis."""
    start = convert(start)
    stop, count = convert_to_tensor(stop, start.dtype), cast(num, dtypes.int32)
    both = shaping.broadcast_dynamic_shape(shaping.shape(start), shaping.shape(stop))
    start, stop = (expand_dims(broadcast_to(end, both), axis) for end in (start, stop))
    step = (stop - start) / cast(one(None, "Maximum", count - 1, 1), start.dtype)
    index = reshape(range(count), one(None, "SelectV2", all_axes(start) == positive_axis(axis, start), count, 1))
    start, stop = cast(start, step.dtype), cast(stop, step.dtype)
    inner = one(None, "SelectV2", index == count - 1, stop, start + step * cast(index, step.dtype))
    return one(name, "SelectV2", index == 0, start, inner)


def meshgrid(*args: Any, indexing: str = "xy", name: str | None = "meshgrid") -> list[Tensor]:
    choice("indexing", indexing, ("xy", "ij"))
    axes = list(builtins.range(len(args)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    vectors = [convert(vector) for vector in args]
    sizes = [shaping.size(vectors[axis]) for axis in axes]
    return [
        broadcast_to(reshape(vector, [-1 if i == axis else 1 for i in sorted(axes)]), sizes, name)
        for vector, axis in zip(vectors, axes, strict=True)
    ]


@dispatch.overridable
def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    given = [convert_to_tensor(value, dtype_hint=dtype) for value in (on_value, off_value) if value is not None]
    dtype = as_dtype(dtype or (given[0].dtype if given else dtypes.float32))
    on = _scalar(1, dtype) if on_value is None else on_value
    off = _scalar(0, dtype) if off_value is None else off_value
    return one(name, "OneHot", indices_of(indices), depth, on, off, T=dtype, axis=-1 if axis is None else axis)


def sequence_mask(lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool_, name: str | None = None) -> Tensor:
    """True for the first `lengths` positions of a new last axis."""
    lengths = convert(lengths)
    if maxlen is None:
        maxlen = one(None, "Maximum", one(None, "Max", lengths, all_axes(lengths)), 0)
    elif convert(maxlen).ndim:
        raise errors.BadValueError(f"maxlen must be a scalar, not of shape {convert(maxlen).shape}")
    positions = range(maxlen)
    return cast(positions < cast(expand_dims(lengths, -1), positions.dtype), dtype, name)
