"""Window functions."""

import math
from typing import Any

from tensorlet.api.factories import one
from tensorlet.core import dtypes, sizes
from tensorlet.core.apply import raw
from tensorlet.core.tensor import Tensor

__all__ = ["hamming_window", "hann_window", "kaiser_bessel_derived_window", "kaiser_window", "vorbis_window"]


def _positions(window_length: Any, dtype: Any) -> tuple[Tensor, Any]:
    """0, 1, 2 and so on in a float type, and how many they are."""
    dtype = dtypes.as_dtype(dtype)
    sizes.require(dtype.is_floating, f"a window must have a float type, not {dtype}")
    length = sizes.scalar(window_length, "window_length")
    return sizes.cast(raw.Range(0, length, 1), dtype), length


def _raised_cosine(window_length: Any, periodic: Any, dtype: Any, a: float, b: float, name: str | None) -> Tensor:
    k, length = _positions(window_length, dtype)
    # TensorFlow's odd windows are symmetric even when `periodic` is true.
    period = length - 1 + sizes.cast(periodic, dtypes.int32) * (1 - length % 2)
    window = a - b * raw.Cos(2 * math.pi * k / sizes.cast(period, k.dtype))
    return one(name, "SelectV2", length == 1, 1, window)


def hann_window(
    window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    return _raised_cosine(window_length, periodic, dtype, 0.5, 0.5, name)


def hamming_window(
    window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    return _raised_cosine(window_length, periodic, dtype, 0.54, 0.46, name)


def vorbis_window(window_length: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    k, length = _positions(window_length, dtype)
    return one(name, "Sin", math.pi / 2 * raw.Square(raw.Sin(math.pi / sizes.cast(length, k.dtype) * (k + 0.5))))


def kaiser_window(window_length: Any, beta: Any = 12.0, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    k, length = _positions(window_length, dtype)
    middle, peak = sizes.cast(length - 1, k.dtype) / 2, abs(sizes.cast(beta, k.dtype))
    x = peak * raw.Sqrt(raw.Relu(1 - raw.Square(raw.DivNoNan(k - middle, middle))))
    return one(name, "Mul", raw.Exp(x - peak), raw.BesselI0e(x) / raw.BesselI0e(peak))


def kaiser_bessel_derived_window(
    window_length: Any, beta: Any = 12.0, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    sums = raw.Cumsum(kaiser_window(sizes.scalar(window_length, "window_length") // 2 + 1, beta, dtype), 0)
    rising = raw.Sqrt(sums[:-1] / sums[-1])
    return one(name, "ConcatV2", [rising, rising[::-1]], 0)
