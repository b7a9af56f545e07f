"""Moments and batch normalisation."""

from typing import Any

from tensorlet.core import dtypes
from tensorlet.core.tensor import Tensor
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import elementwise, shaping
from tensorlet.keras.backend.tensors import cast, convert_to_tensor, integers, op


def moments(x: Any, axes: Any, keepdims: bool = False, synchronized: bool = False) -> tuple[Tensor, Tensor]:
    """There is one replica, so `synchronized` changes nothing."""
    x = convert_to_tensor(x)
    wide = tensors.widened(x)
    mean = op("Mean", wide, integers(axes), keep_dims=True)
    variance = op("Mean", op("SquaredDifference", wide, op("StopGradient", mean)), integers(axes), keep_dims=True)
    if not keepdims:
        mean, variance = shaping.squeeze(mean, axes), shaping.squeeze(variance, axes)
    if wide is not x:
        mean, variance = (elementwise.clip(m, dtypes.float16.min, dtypes.float16.max) for m in (mean, variance))
    return cast(mean, x.dtype), cast(variance, x.dtype)


def batch_normalization(
    x: Any, mean: Any, variance: Any, axis: int, offset: Any = None, scale: Any = None, epsilon: float = 1e-3
) -> Tensor:
    x, axis = shaping.along(x, axis)

    def per_channel(values: Any) -> Tensor:
        later = tensors.rank(x) - axis - 1
        return shaping.reshape(values, [-1, *[1] * later]) if later else convert_to_tensor(values)

    factor = op("Rsqrt", per_channel(variance) + epsilon)
    factor = factor if scale is None else factor * per_channel(scale)
    shift = -per_channel(mean) * factor if offset is None else per_channel(offset) - per_channel(mean) * factor
    return x * cast(factor, x.dtype) + cast(shift, x.dtype)
