"""Products, convolutions and sums of eight-bit integers, into 32 bits."""

from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, limits, shapes
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.registry import no_gradient, op
from tensorlet.core.shapes import Dims, Shape
from tensorlet.ops.nn import convolution_kernels
from tensorlet.ops.nn.windows import Sliding, Windows, sliding_of
from tensorlet.ops.quantized.conversion import like_first
from tensorlet.ops.quantized.ranges import Range

# Whole numbers up to here are exact in float32, whose products BLAS does twice as fast as float64's.
_EXACT_IN_FLOAT32 = 1 << 24


def _ranges(ends: tuple[Array, ...], result: DType, *, are_wide: bool = True) -> tuple[Range, Range]:
    if result is not dtypes.qint32:
        raise errors.UnimplementedError(f"the result must be qint32, not {result}")
    first, second = Range.of(*ends[:2]), Range.of(*ends[2:])
    if are_wide and not (first.high > first.low and second.high > second.low):
        raise errors.InvalidArgumentError("the maximum of each range must be above its minimum")
    return first, second


def _centred(pair: tuple[Array, Array], ranges: tuple[Range, Range], summed: tuple[int, ...]) -> list[Array]:
    """Each input less its zero, in a float type that is exact for products summed over these axes of the second."""
    (x, y), (x_zero, y_zero) = pair, (ends.level(0, z.dtype) for z, ends in zip(pair, ranges, strict=True))
    centred = np.subtract(y, y_zero, dtype=np.float64)
    reach = max(x_zero - np.iinfo(x.dtype).min, np.iinfo(x.dtype).max - x_zero)
    exact = np.float32 if reach * np.abs(centred).sum(summed).max(initial=1) <= _EXACT_IN_FLOAT32 else np.float64
    return [np.subtract(x, x_zero, dtype=exact), centred.astype(exact, copy=False)]


def _with_range(product: Any, pair: tuple[Array, Array], ranges: tuple[Range, Range]) -> tuple[Any, ...]:
    whole = product if product.dtype == np.float32 else product.astype(np.int64)  # So that an overflow wraps.
    return whole.astype(np.int32), *ranges[0].times(pair[0].dtype, ranges[1], pair[1].dtype)


def _product_shapes(a: Fact | Array, b: Fact | Array, *ends: Any, transpose_a: bool, transpose_b: bool) -> list[Shape]:
    (rows, depth), (inner, columns) = (
        shapes.with_rank(x.shape, 2)[:: -1 if turned else 1] for x, turned in ((a, transpose_a), (b, transpose_b))
    )
    shapes.merge_dim(depth, inner)
    return [(rows, columns), (), ()]


@op(
    "QuantizedMatMul(a: T1, b: T2, min_a: float32, max_a: float32, min_b: float32, max_b: float32)"
    " -> (out: Toutput, min_out: float32, max_out: float32)",
    "T1: quantized; T2: quantized; Toutput: quantized = qint32; transpose_a: bool = False; transpose_b: bool = False; "
    "Tactivation: quantized = quint8",
    shape=_product_shapes,
    ignores="Tactivation",
)
def matmul(a: Array, b: Array, *ends: Array, Toutput: DType, transpose_a: bool, transpose_b: bool) -> tuple[Any, ...]:
    ranges = _ranges(ends, Toutput)
    shape: Any = _product_shapes(a, b, transpose_a=transpose_a, transpose_b=transpose_b)[0]
    limits.check_tensor(shape, dtypes.float64.size)
    pair = a.T if transpose_a else a, b.T if transpose_b else b
    return _with_range(np.matmul(*_centred(pair, ranges, (0,))), pair, ranges)


def _windows(x: Shape, weights: Shape, sliding: Sliding) -> tuple[Windows, Dims]:
    if sliding.dilations != (1, 1) or sliding.strides[0] != sliding.strides[1]:
        raise errors.InvalidArgumentError("a quantised convolution has equal strides, and no dilation")
    (batch, sizes, channels), (*kernel, depth, outputs) = sliding.split(x), shapes.with_rank(weights, 4)
    shapes.merge_dim(channels, depth)
    windows = sliding.place(sizes, tuple(kernel))
    return windows, sliding.join(batch, windows.outputs, outputs)


def _convolution_shapes(x: Fact, weights: Fact, *ends: Fact, strides: Any, padding: str, dilations: Any) -> list[Shape]:
    return [_windows(x.shape, weights.shape, sliding_of(strides, padding, dilations=dilations))[1], (), ()]


@op(
    "QuantizedConv2D(input: Tinput, filter: Tfilter, min_input: float32, max_input: float32, min_filter: float32, "
    "max_filter: float32) -> (output: out_type, min_output: float32, max_output: float32)",
    "Tinput: quantized; Tfilter: quantized; out_type: quantized = qint32; strides: list(int); "
    "padding: 'SAME'|'VALID'; dilations: list(int) = [1, 1, 1, 1]",
    shape=_convolution_shapes,
)
def convolve(
    x: Array, weights: Array, *ends: Array, out_type: DType, strides: Any, padding: str, dilations: Any
) -> tuple[Any, ...]:
    ranges = _ranges(ends, out_type, are_wide=False)
    windows, _ = _windows(x.shape, weights.shape, sliding_of(strides, padding, dilations=dilations))
    # Where the windows leave pixels over, this kernel of TensorFlow's skips half of them at the start.
    axes = zip(windows.sizes, windows.outputs, windows.kernel, strict=True)
    top, left = (
        max(size - (count - 1) * strides[1] - span - (padding == "VALID"), 0) // 2 for size, count, span in axes
    )
    pair = x[:, top:, left:], weights
    images, kernel = _centred(pair, ranges, (0, 1, 2))
    return _with_range(
        convolution_kernels.forward(images, kernel, windows._replace(sizes=images.shape[1:3])), pair, ranges
    )


def _broadcast_shapes(x: Fact, y: Fact, *ends: Fact) -> list[Shape]:
    return [shapes.broadcast(x.shape, y.shape), (), ()]


_PAIR = (
    "(x: T1, y: T2, min_x: float32, max_x: float32, min_y: float32, max_y: float32)"
    " -> (z: Toutput, min_z: float32, max_z: float32)"
)
_PAIR_ATTRS = "T1: quantized; T2: quantized; Toutput: quantized = qint32"


@op(f"QuantizedMul{_PAIR}", _PAIR_ATTRS, shape=_broadcast_shapes)
def multiply(x: Array, y: Array, *ends: Array, Toutput: DType) -> tuple[Any, ...]:
    ranges = _ranges(ends, Toutput)
    limits.check_broadcast([x.shape, y.shape], dtypes.float64.size)
    return _with_range(np.multiply(*_centred((x, y), ranges, ())), (x, y), ranges)


def _widened(x: Array, source: Range, target: Range, is_scalar: bool) -> Any:
    """A scalar is converted by itself. Other integers take their place on the line through those for 0 and 1."""
    if is_scalar:
        return np.full(x.shape, target.clamped_level(source.number(x.item(), x.dtype), np.int32), np.int32)
    first, second = (target.level(source.number(level, x.dtype), np.int32) for level in (0, 1))
    return np.clip(first + x.astype(np.int64) * (second - first), -(2**31), 2**31 - 1).astype(np.int32)


@op(f"QuantizedAdd{_PAIR}", _PAIR_ATTRS, shape=_broadcast_shapes)
def add(x: Array, y: Array, *ends: Array, Toutput: DType) -> tuple[Any, ...]:
    first, second = _ranges(ends, Toutput)
    limits.check_broadcast([x.shape, y.shape], dtypes.int32.size)
    target = Range.around_zero(max(abs(min(first.low, second.low)), abs(max(first.high, second.high))) * (1 << 14))
    return _widened(x, first, target, x.size == 1) + _widened(y, second, target, y.size == 1 != x.size), *target


@op(
    "QuantizedBiasAdd(input: T1, bias: T2, min_input: float32, max_input: float32, min_bias: float32, "
    "max_bias: float32) -> (output: out_type, min_out: float32, max_out: float32)",
    "T1: quantized; T2: quantized; out_type: quantized",
    shape=like_first,
)
def add_bias(x: Array, bias: Array, *ends: Array, out_type: DType) -> tuple[Any, ...]:
    first, second = _ranges(ends, out_type, are_wide=False)
    if x.ndim < 2 or bias.shape != x.shape[-1:] or not bias.size:
        raise errors.InvalidArgumentError(
            f"a bias of shape {list(bias.shape)} does not fit an input of {list(x.shape)}"
        )
    target = Range.around_zero(max(first.high, -first.low, second.high, -second.low) * (1 << 17))
    offsets = second.converted(bias, target, np.int32) + np.int32(target.clamped_level(0, np.int32))
    return first.converted(x, target, np.int32) + offsets, *target


_NORMALIZED = Range.around_zero(np.float32(1 << 20))


@op(
    "QuantizedBatchNormWithGlobalNormalization("
    + ", ".join(f"{x}: Tinput, {x}_min: float32, {x}_max: float32" for x in ("t", "m", "v", "beta", "gamma"))
    + ") -> (result: out_type, result_min: float32, result_max: float32)",
    "Tinput: quantized; out_type: quantized; variance_epsilon: float; scale_after_normalization: bool",
    shape=like_first,
)
def normalize(
    *inputs: Array, out_type: DType, variance_epsilon: float, scale_after_normalization: bool
) -> tuple[Any, ...]:
    """In 32-bit fixed point, where a product that overflows wraps."""
    (x, *statistics), ranges = inputs[::3], list(map(Range.of, inputs[1::3], inputs[2::3]))
    if out_type is not dtypes.qint32 or x.itemsize > 1:
        raise errors.UnimplementedError(f"the input must have eight bits, and the result be qint32, not {out_type}")
    if x.ndim != 4 or any(part.shape != x.shape[3:] for part in statistics) or not x.shape[3]:
        raise errors.InvalidArgumentError("the input must have rank 4, and each statistic one value for each channel")

    def numbers(levels: Array, ends: Range) -> Array:
        return np.array([ends.number(level, x.dtype) for level in levels.tolist()], np.float32)

    def fixed(values: Array) -> Any:
        return np.array([_NORMALIZED.clamped_level(value, np.int32) for value in values], np.int32)

    mean, variance, beta, gamma = map(numbers, statistics, ranges[1:])
    scale = 1 / np.sqrt(variance + np.float32(variance_epsilon)) * (gamma if scale_after_normalization else 1)
    product = fixed(numbers(np.arange(256, dtype=np.uint8).view(x.dtype), ranges[0]))[x.view(np.uint8)] * fixed(scale)
    quotient = np.trunc(product / fixed(np.ones(1))).astype(np.int32)
    return quotient + fixed(beta - mean * scale), *_NORMALIZED


no_gradient("QuantizedBatchNormWithGlobalNormalization")
no_gradient("QuantizedMatMul", "QuantizedConv2D", "QuantizedMul", "QuantizedAdd", "QuantizedBiasAdd")
