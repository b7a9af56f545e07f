"""Means and variances, and the layers that normalise by them."""

from typing import Any

from tensorlet.api import arrays, math
from tensorlet.api.arguments import indices_of
from tensorlet.api.arrays.shaping import swap_with_last
from tensorlet.api.factories import one
from tensorlet.core import dtypes
from tensorlet.core.apply import apply, convert
from tensorlet.core.tensor import Tensor

__all__ = [
    "batch_norm_with_global_normalization",
    "batch_normalization",
    "isotonic_regression",
    "local_response_normalization",
    "lrn",
    "moments",
    "normalize_moments",
    "sufficient_statistics",
    "weighted_moments",
]


def _widened(x: Tensor) -> Tensor:
    """Sums of float16 overflow early."""
    return arrays.cast(x, dtypes.float32) if x.dtype is dtypes.float16 else x


def moments(
    x: Any, axes: Any, shift: Any = None, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and the variance. As in TensorFlow, `shift` is not used."""
    wide = _widened(x := convert(x))
    mean = math.reduce_mean(wide, axes, keepdims=True)
    variance = math.reduce_mean(math.squared_difference(wide, arrays.stop_gradient(mean)), axes, keepdims)
    return arrays.cast(arrays.reshape(mean, arrays.shape(variance)), x.dtype), arrays.cast(variance, x.dtype)


def weighted_moments(
    x: Any, axes: Any, frequency_weights: Any, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    wide = _widened(x := convert(x))
    weights = arrays.cast(frequency_weights, wide.dtype)
    total = math.reduce_sum(weights + arrays.zeros_like(wide), axes, keepdims=True)
    mean = math.divide_no_nan(math.reduce_sum(weights * wide, axes, keepdims=True), total)
    squares = math.reduce_sum(weights * math.squared_difference(wide, mean), axes, keepdims=True)
    mean, variance = (arrays.cast(m, x.dtype) for m in (mean, math.divide_no_nan(squares, total)))
    return (mean, variance) if keepdims else (arrays.squeeze(mean, axes), arrays.squeeze(variance, axes))


def sufficient_statistics(
    x: Any, axes: Any, shift: Any = None, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The count, the sum and the sum of squares of `x - shift`, and the shift."""
    x, axes = convert(x), sorted(set(axes))
    count = math.reduce_prod(arrays.gather(arrays.shape(x), indices_of(axes) % arrays.rank(x)))
    shift = None if shift is None else convert(shift)
    shifted = x if shift is None else x - shift
    sums = [math.reduce_sum(terms, axes, keepdims) for terms in (shifted, math.square(shifted))]
    return arrays.cast(count, x.dtype), sums[0], sums[1], shift


def normalize_moments(
    counts: Any, mean_ss: Any, variance_ss: Any, shift: Any, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and the variance that `sufficient_statistics` stand for."""
    share = math.reciprocal(counts)
    shifted_mean = math.multiply(mean_ss, share)
    variance = math.multiply(variance_ss, share) - math.square(shifted_mean)
    return shifted_mean if shift is None else shifted_mean + shift, variance


def batch_normalization(
    x: Any, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: Any, name: str | None = None
) -> Tensor:
    x, factor = convert(x), math.rsqrt(variance + variance_epsilon)
    factor = factor if scale is None else factor * scale
    bias = -mean * factor if offset is None else offset - mean * factor
    return math.add(x * arrays.cast(factor, x.dtype), arrays.cast(bias, x.dtype), name)


def batch_norm_with_global_normalization(
    input: Any,
    mean: Any,
    variance: Any,
    beta: Any,
    gamma: Any,
    variance_epsilon: Any,
    scale_after_normalization: bool,
    name: str | None = None,
) -> Tensor:
    scale = gamma if scale_after_normalization else None
    return batch_normalization(input, mean, variance, beta, scale, variance_epsilon, name)


def local_response_normalization(
    input: Any, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5, name: str | None = None
) -> Tensor:
    return one(name, "LRN", input, depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta)


lrn = local_response_normalization


def isotonic_regression(inputs: Any, decreasing: bool = True, axis: int = -1) -> tuple[Tensor, Tensor]:
    """The nearest monotonic sequence, and the number of the constant run that each element is in."""
    x = convert(inputs)
    dtype = x.dtype if x.dtype.is_floating else dtypes.float32 if x.dtype.size <= 2 else dtypes.float64
    rows = swap_with_last(x if decreasing else -x, axis)
    fitted, segments = apply("IsotonicRegression", rows, output_dtype=dtype)
    return swap_with_last(fitted if decreasing else -fitted, axis), swap_with_last(segments, axis)
