"""The quantised ops whose results keep their inputs' type: activations, pools, and those that move or resize."""

import functools
from typing import Any

import numpy as np

from tensorlet.core import errors, limits, shapes
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.registry import composite, no_gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.arrays.common import replaced, scalar, total, vector
from tensorlet.ops.nn.windows import Sliding, windowed
from tensorlet.ops.quantized.conversion import like_first
from tensorlet.ops.quantized.ranges import Range, through_float32

_RANGE = "min_output: float32, max_output: float32"
# The bits of the weights with which each size of integer is interpolated.
_FRACTION_BITS = {1: 7, 4: 30}


def _rectify(ceiling: int | None, x: Array, low: Array, high: Array, *, Tinput: DType, out_type: DType) -> Any:
    if out_type is not Tinput:
        raise errors.UnimplementedError(f"out_type must be the input's type, {Tinput}")
    ends = Range.of(low, high)
    return np.clip(x, ends.clamped_level(0, x.dtype), ceiling and ends.clamped_level(ceiling, x.dtype)), *ends


for _name, _ceiling in (("QuantizedRelu", None), ("QuantizedRelu6", 6)):
    op(
        f"{_name}(features: Tinput, min_features: float32, max_features: float32)"
        " -> (activations: out_type, min_activations: float32, max_activations: float32)",
        "Tinput: quantized; out_type: quantized = quint8",
        shape=like_first,
    )(functools.partial(_rectify, _ceiling))


def _divided(total: Any, divisor: Any) -> Any:
    """Divides as C does, towards zero."""
    return np.sign(total) * (np.abs(total) // divisor)


def _pooled_shapes(sliding: Sliding, x: Fact, *ends: Fact) -> list[Shape]:
    batch, sizes, channels = sliding.split(x.shape)
    return [sliding.join(batch, sliding.place(sizes).outputs, channels), (), ()]


def _pool(averages: bool, sliding: Sliding, x: Array, low: Array, high: Array) -> tuple[Any, ...]:
    windows = sliding.place(sliding.split(x.shape)[1])

    def reduced(values: Array, combine: Any, fill: int) -> Any:
        padded = windows.pad(values, fill)
        return functools.reduce(combine, (padded[index] for _, index in windows.taps()))

    if not averages:
        return reduced(x, np.maximum, np.iinfo(x.dtype).min), *Range.of(low, high)
    sums, counts = (
        reduced(part, np.add, 0) for part in (x.astype(np.int32), np.ones((1, *windows.sizes, 1), np.int32))
    )
    return _divided(sums, counts).astype(x.dtype), *Range.of(low, high)


for _name in ("QuantizedMaxPool", "QuantizedAvgPool"):
    op(
        f"{_name}(input: T, min_input: float32, max_input: float32) -> (output: T, {_RANGE})",
        "T: quantized; ksize: list(int); strides: list(int); padding: 'SAME'|'VALID'",
        shape=windowed(_pooled_shapes),
    )(windowed(functools.partial(_pool, "Avg" in _name)))


@composite(
    "QuantizedReshape(tensor: T, shape: Tshape, input_min: float32, input_max: float32)"
    " -> (output: T, output_min: float32, output_max: float32)",
    "T: type; Tshape: indices = int32",
)
def _reshape(x: Tensor, shape: Tensor, low: Tensor, high: Tensor) -> Any:
    return raw.Reshape(x, shape), raw.Reshape(low, []), raw.Reshape(high, [])


def _joined_shapes(axis: Fact, parts: list[Fact], *ends: Any) -> list[Shape]:
    known, along = [part.shape for part in parts if part.shape is not None], axis.scalar()
    if len(known) < len(parts) or along is None:
        return [None, (), ()]
    return [replaced(known[0], along, total([shape[along] for shape in known])), (), ()]


@op(
    "QuantizedConcat(concat_dim: int32, values: N * T, input_mins: N * float32, input_maxes: N * float32)"
    " -> (output: T, output_min: float32, output_max: float32)",
    "N: int >= 2; T: type",
    shape=_joined_shapes,
)
def concatenate(axis: Array, parts: list[Array], lows: list[Array], highs: list[Array], *, T: DType) -> tuple[Any, ...]:
    if not 0 <= scalar(axis, "concat_dim") < parts[0].ndim or not T.is_quantized:
        raise errors.InvalidArgumentError(f"the values must be quantised, and concat_dim in [0, {parts[0].ndim})")
    ranges = list(map(Range.of, lows, highs))
    target = Range(min(np.float32(0), *(ends.low for ends in ranges)), max(ends.high for ends in ranges))
    target = Range.around_zero(max(map(abs, target))) if T.min else target
    alike = [x if ends == target else ends.converted(x, target, x.dtype) for x, ends in zip(parts, ranges, strict=True)]
    return np.concatenate(alike, int(axis)), *target


def _neighbours(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> tuple[Array, Array, Array]:
    """For each new pixel, the old ones before and after it, and how far it lies from the first."""
    aligned = align_corners and new > 1
    scale, pixels = np.float32(old - aligned) / np.float32(new - aligned), np.arange(new, dtype=np.float32)
    places = (pixels + 0.5) * scale - 0.5 if half_pixel_centers else pixels * scale
    after = np.minimum(np.ceil(places), old - 1).astype(np.intp)
    return np.minimum(np.floor(places).clip(0).astype(np.intp), after), after, places - np.floor(places)


def _resized_shapes(x: Fact, size: Fact, *ends: Fact) -> list[Shape]:
    batch, _, _, channels = shapes.with_rank(x.shape, 4)
    return [(batch, *shapes.with_rank(size.ints(), 2), channels), (), ()]


@op(
    "QuantizedResizeBilinear(images: T, size: int32, min: float32, max: float32)"
    " -> (resized_images: T, out_min: float32, out_max: float32)",
    "T: float32|quint8|qint32; align_corners: bool = False; half_pixel_centers: bool = False",
    shape=_resized_shapes,
)
def resize(x: Array, size: Array, *ends: Array, align_corners: bool, half_pixel_centers: bool) -> tuple[Any, ...]:
    sizes = vector(size, "size")
    if x.ndim != 4 or len(sizes) != 2 or min(*sizes, *x.shape[1:]) <= 0:
        raise errors.InvalidArgumentError(f"images of shape {list(x.shape)} cannot be resized to {sizes}")
    limits.check_tensor((len(x), *sizes, x.shape[3]), np.dtype(np.int64).itemsize)
    (top, bottom, down), (left, right, across) = (
        _neighbours(old, new, align_corners, half_pixel_centers) for old, new in zip(x.shape[1:3], sizes, strict=True)
    )
    down, across = down[:, None, None], across[:, None]
    if x.dtype == np.float32:
        rows = x[:, :, left] + (x[:, :, right] - x[:, :, left]) * across
        return rows[:, top] + (rows[:, bottom] - rows[:, top]) * down, *Range.of(*ends)
    one, wide = 1 << _FRACTION_BITS[x.itemsize], through_float32(x)
    rows = wide[:, :, left] * one + (wide[:, :, right] - wide[:, :, left]) * (across * one).astype(np.int64)
    fixed = rows[:, top] + _divided(rows[:, bottom] - rows[:, top], one) * (down * one).astype(np.int64)
    resized = x if list(x.shape[1:3]) == sizes else _divided(fixed + one // 2, one).astype(x.dtype)
    return resized, *Range.of(*ends)


no_gradient(
    *(f"Quantized{name}" for name in ("Relu", "Relu6", "MaxPool", "AvgPool", "Reshape", "Concat", "ResizeBilinear"))
)
