"""NumPy's functions that make arrays, and those on diagonals and triangles."""

import math
from typing import Any

from tensorlet.core import dtypes
from tensorlet.core.tensor import Tensor
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import shaping
from tensorlet.keras.backend.tensors import cast, convert_to_tensor, dtype_of, integers, op


def array(x: Any, dtype: Any = None) -> Tensor:
    return convert_to_tensor(x, dtype)


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    value = cast(fill_value, dtype)
    return op("Fill", integers(shape), value) if value.ndim == 0 else shaping.broadcast_to(value, shape)


def zeros(shape: Any, dtype: Any = None) -> Tensor:
    return op("Fill", integers(shape), tensors.blank(dtype_of(dtype)))


def ones(shape: Any, dtype: Any = None) -> Tensor:
    return full(shape, 1, dtype)


def full_like(x: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    x = convert_to_tensor(x)
    return full(op("Shape", x), fill_value, dtype or x.dtype)


def zeros_like(x: Any, dtype: Any = None) -> Tensor:
    x = convert_to_tensor(x)
    return zeros(op("Shape", x), dtype or x.dtype)


def ones_like(x: Any, dtype: Any = None) -> Tensor:
    return full_like(x, 1, dtype)


empty = zeros


def _kind(value: Any) -> Any:
    return type(value) if type(value) in (int, float) else convert_to_tensor(value).dtype


def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Tensor:
    bounds = [*([0, start] if stop is None else [start, stop]), 1 if step is None else step]
    dtype = tensors.result_type(*map(_kind, bounds)) if dtype is None else dtype_of(dtype)
    counted = (
        dtype if dtype.size >= 4 and not dtype.is_unsigned else dtypes.int64 if dtype.is_integer else dtypes.float32
    )
    return cast(op("Range", *(cast(bound, counted) for bound in bounds)), dtype)


def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    if isinstance(num, int) and num < 0:
        raise ValueError(f"`num` must not be negative, but is {num}")
    dtype = tensors.result_type(_kind(start), _kind(stop), float) if dtype is None else dtype_of(dtype)
    exact = dtype if dtype.is_floating else dtypes.float64
    start, stop = (cast(cast(bound, dtype), exact) for bound in (start, stop))
    gaps = cast(num, exact) - int(endpoint)
    step = (stop - start) / op("Maximum", gaps, 1)
    places = shaping.reshape(arange(num, dtype=exact), [-1, *[1] * tensors.rank(step)])
    points = start + places * step
    if endpoint:
        points = op("SelectV2", (places == gaps) & (gaps > 0), stop, points)
    points = cast(shaping.moveaxis(op("Floor", points) if dtype.is_integer else points, 0, axis), dtype)
    return (points, op("SelectV2", gaps > 0, step, math.nan)) if retstep else points


def logspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, base: Any = 10, dtype: Any = None, axis: int = 0
) -> Tensor:
    exponents = linspace(start, stop, num, endpoint, dtype=dtype, axis=axis)
    return op("Pow", cast(base, exponents.dtype), exponents)


def _offsets(rows: Any, columns: Any, k: Any) -> Tensor:
    """For each element of a matrix, how far it lies above the diagonal `k`."""
    row, column = (arange(count, dtype=dtypes.int32) for count in (rows, rows if columns is None else columns))
    return column - row[:, None] - cast(k, dtypes.int32)


def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Tensor:
    return cast(_offsets(N, M, k) == 0, dtype)


def identity(n: Any, dtype: Any = None) -> Tensor:
    return eye(n, dtype=dtype)


def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Tensor:
    return cast(_offsets(N, M, k) <= 0, dtype)


def tril(x: Any, k: Any = 0) -> Tensor:
    x = convert_to_tensor(x)
    return op("SelectV2", _offsets(tensors.shape(x)[-2], tensors.shape(x)[-1], k) <= 0, x, tensors.blank(x.dtype))


def triu(x: Any, k: Any = 0) -> Tensor:
    x = convert_to_tensor(x)
    return op("SelectV2", _offsets(tensors.shape(x)[-2], tensors.shape(x)[-1], k) >= 0, x, tensors.blank(x.dtype))


def diagonal(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    x = shaping.moveaxis(x, (axis1, axis2), (-2, -1))
    return op("MatrixDiagPart", x[..., max(-offset, 0) :, max(offset, 0) :] if offset else x)


def diag(x: Any, k: int = 0) -> Tensor:
    x = convert_to_tensor(x)
    if x.ndim not in (1, 2):
        raise ValueError(f"`diag` takes a vector or a matrix, not the shape {x.shape}")
    return diagonal(x, k) if x.ndim == 2 else op("MatrixDiagV3", x, k, -1, -1, tensors.blank(x.dtype))


def vander(x: Any, N: Any = None, increasing: bool = False) -> Tensor:
    x = convert_to_tensor(x)
    wide = tensors.widened(x)
    powers = arange(tensors.shape(x)[0] if N is None else N, dtype=wide.dtype)
    return cast(wide[:, None] ** (powers if increasing else shaping.flip(powers)), x.dtype)


def _centred(length: Any) -> Tensor:
    """Evenly spaced points from -1 to 1. A lone one is at 0."""
    last = cast(length, None) - 1
    return (2 * arange(length, dtype=last.dtype) - last) / op("Maximum", last, 1)


def bartlett(x: Any) -> Tensor:
    return 1 - abs(_centred(x))


def kaiser(x: Any, beta: Any) -> Tensor:
    places = _centred(x)
    beta = cast(beta, places.dtype)
    heights = beta * op("Sqrt", 1 - places * places)
    return op("Exp", heights - beta) * op("BesselI0e", heights) / op("BesselI0e", beta)
