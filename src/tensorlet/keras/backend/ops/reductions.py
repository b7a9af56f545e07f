"""NumPy's reductions, running totals and statistics."""

import builtins
import math
from collections.abc import Callable
from typing import Any

from keras.src.backend.common.backend_utils import canonicalize_axes, to_tuple_or_list

from tensorlet.api import arrays
from tensorlet.core import dtypes
from tensorlet.core.tensor import Tensor
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import creation, elementwise, indexing, shaping
from tensorlet.keras.backend.tensors import as_float, cast, convert_to_tensor, op, rank


def _reduce(name: str, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    axes = arrays.all_axes(x) if axis is None else tensors.integers(axis)
    return op(name, x, axes, keep_dims=keepdims)


def _summable(x: Any) -> Tensor:
    """Small integers and booleans as 32-bit integers."""
    x = convert_to_tensor(x)
    if x.dtype.is_bool or (x.dtype.is_integer and x.dtype.size < 4):
        return cast(x, dtypes.uint32 if x.dtype.is_unsigned else dtypes.int32)
    return x


def sum(x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
    return _reduce("Sum", _summable(x), axis, keepdims)


def prod(x: Any, axis: Any = None, keepdims: bool = False, dtype: Any = None) -> Tensor:
    return _reduce("Prod", _summable(x) if dtype is None else cast(x, dtype), axis, keepdims)


def mean(x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
    x = as_float(x)
    return cast(_reduce("Mean", tensors.widened(x), axis, keepdims), x.dtype)


def all(x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
    return _reduce("All", cast(x, dtypes.bool_), axis, keepdims)


def any(x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
    return _reduce("Any", cast(x, dtypes.bool_), axis, keepdims)


def count_nonzero(x: Any, axis: Any = None) -> Tensor:
    x = convert_to_tensor(x)
    return sum(x != tensors.blank(x.dtype), axis)


def _extreme(name: str, pairwise: str) -> Callable[..., Tensor]:
    def reduce(x: Any, axis: Any = None, keepdims: bool = False, initial: Any = None) -> Tensor:
        x = convert_to_tensor(x)
        if initial is None and x.shape and 0 in x.shape:
            raise ValueError(f"an empty tensor has no {pairwise.lower()}, unless `initial` gives one")
        found = _reduce(name, cast(x, dtypes.int32) if x.dtype.is_bool else x, axis, keepdims)
        return cast(found if initial is None else op(pairwise, found, cast(initial, found.dtype)), x.dtype)

    return reduce


max, min = _extreme("Max", "Maximum"), _extreme("Min", "Minimum")


def ptp(x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
    return max(x, axis, keepdims) - min(x, axis, keepdims)


def _place_of(name: str) -> Callable[..., Tensor]:
    def reduce(x: Any, axis: int | None = None, keepdims: bool = False) -> Tensor:
        whole = convert_to_tensor(x)
        x, position = shaping.along(tensors.widened(whole), axis)
        if x.dtype.is_floating:  # To Keras, -0.0 is less than 0.0.
            below_zero = -dtypes.type_info(x.dtype.numpy).tiny
            x = op("SelectV2", (x == 0) & (op("Reciprocal", x) < 0), below_zero, x)
        found = op(name, x, position, output_type=dtypes.int32)
        return shaping.expand_dims(found, tuple(range(rank(whole))) if axis is None else axis) if keepdims else found

    return reduce


argmax, argmin = _place_of("ArgMax"), _place_of("ArgMin")


def var(x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
    x = as_float(x)
    deviations = (wide := tensors.widened(x)) - mean(wide, axis, keepdims=True)
    squares = op("Square", abs(deviations) if x.dtype.is_complex else deviations)
    return cast(mean(squares, axis, keepdims), x.dtype)


def std(x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
    return op("Sqrt", elementwise.real(var(x, axis, keepdims)))


def average(x: Any, axis: Any = None, weights: Any = None) -> Tensor:
    if weights is None:
        return mean(x, axis)
    x, weights = tensors.promote(x, weights, to_float=True)
    if rank(weights) != rank(x):
        axes = () if axis is None else canonicalize_axes(axis, rank(x))
        if rank(weights) != 1 or len(axes) != 1:
            raise ValueError(f"weights of shape {weights.shape} fit neither the shape {x.shape} nor its axis {axis}")
        weights = shaping.reshape(weights, [-1 if other in axes else 1 for other in range(rank(x))])
    return sum(x * weights, axis) / sum(weights, axis)


def _running(name: str) -> Callable[..., Tensor]:
    def scan(x: Any, axis: int | None = None, dtype: Any = None) -> Tensor:
        x, axis = shaping.along(convert_to_tensor(x, dtype), axis)
        return op(name, cast(x, dtypes.int32) if x.dtype.is_bool else x, axis)

    return scan


cumsum, cumprod = _running("Cumsum"), _running("Cumprod")


def _neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """All but the first along an axis, and all but the last."""
    before = (slice(None),) * shaping.along(x, axis)[1]
    return x[(*before, slice(1, None))], x[(*before, slice(-1))]


def diff(a: Any, n: int = 1, axis: int = -1) -> Tensor:
    if n < 0:
        raise ValueError(f"the order of a difference must not be negative, but is {n}")
    x = convert_to_tensor(a)
    for _ in range(n):
        x = op("NotEqual" if x.dtype.is_bool else "Sub", *_neighbours(x, axis))
    return x


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Tensor:
    y = shaping.moveaxis(as_float(y), axis, -1)
    widths = cast(dx if x is None else x, y.dtype)
    if x is not None:
        widths = diff(widths if widths.ndim == 1 else shaping.moveaxis(widths, axis, -1))
    return sum(0.5 * op("AddV2", *_neighbours(y, -1)) * widths, -1)


def trace(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return sum(creation.diagonal(x, offset, axis1, axis2), -1)


def quantile(x: Any, q: Any, axis: Any = None, method: str = "linear", keepdims: bool = False) -> Tensor:
    tensors.one_of("method", method, ("linear", "lower", "higher", "midpoint", "nearest"))
    x, q = as_float(x), cast(convert_to_tensor(q), dtypes.float64)
    axes = tuple(range(rank(x))) if axis is None else canonicalize_axes(to_tuple_or_list(axis), rank(x))
    sizes = tensors.shape(x)
    kept = [size for other, size in enumerate(sizes) if other not in axes]
    count = math.prod(sizes[other] for other in axes)
    rows = indexing.sort(shaping.reshape(shaping.moveaxis(x, axes, tuple(range(len(axes)))), [count, *kept]), 0)
    places = (cast(count, q.dtype) - 1) * q

    def at(rounding: str) -> Tensor:
        return op("GatherV2", rows, elementwise.clip(cast(op(rounding, places), dtypes.int32), 0, count - 1), 0)

    if method in ("linear", "midpoint"):
        share = cast(places - op("Floor", places) if method == "linear" else creation.full_like(q, 0.5), x.dtype)
        share = shaping.reshape(share, [*tensors.shape(q), *[1] * len(kept)])
        found = at("Floor") * (1 - share) + at("Ceil") * share
    else:
        found = at({"lower": "Floor", "higher": "Ceil", "nearest": "Round"}[method])
    found = op("SelectV2", any(op("IsNan", rows), 0), math.nan, found)
    return shaping.expand_dims(found, tuple(builtins.sorted(rank(q) + other for other in axes))) if keepdims else found


def percentile(x: Any, q: Any, axis: Any = None, method: str = "linear", keepdims: bool = False) -> Tensor:
    return quantile(x, cast(q, None) / 100, axis, method, keepdims)


def median(x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
    return quantile(x, 0.5, axis, keepdims=keepdims)
