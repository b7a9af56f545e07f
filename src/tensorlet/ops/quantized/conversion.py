"""From floats to integers, and from wide integers to narrow ones. `Dequantize` is in `nn/quantization.py`."""

from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.registry import no_gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.ops.quantized.ranges import Range, round_away, through_float32

_FRACTION_BITS = 16


def like_first(x: Fact, *others: Fact) -> list[Shape]:
    """The shapes of a result like the first input, and of its range."""
    return [x.shape, (), ()]


def _quantized_shapes(x: Fact, low: Fact, high: Fact, *, axis: int) -> list[Shape]:
    ends = () if axis == -1 else (x.shape[axis] if x.shape else None,)
    return [x.shape, ends, ends]


@op(
    "QuantizeV2(input: float32, min_range: float32, max_range: float32)"
    " -> (output: T, output_min: float32, output_max: float32)",
    "T: quantized; mode: 'MIN_COMBINED'|'MIN_FIRST'|'SCALED' = 'MIN_COMBINED'; "
    "round_mode: 'HALF_AWAY_FROM_ZERO'|'HALF_TO_EVEN' = 'HALF_AWAY_FROM_ZERO'; narrow_range: bool = False; "
    "axis: int = -1; ensure_minimum_range: float = 0.01",
    shape=_quantized_shapes,
)
def quantize(
    x: Array,
    low: Any,
    high: Any,
    *,
    T: DType,
    mode: str,
    round_mode: str,
    narrow_range: bool,
    axis: int,
    ensure_minimum_range: float,
) -> tuple[Any, Any, Any]:
    if (round_mode == "HALF_TO_EVEN" and mode != "SCALED") or not -1 <= axis < x.ndim:
        raise errors.InvalidArgumentError(f"HALF_TO_EVEN needs the mode SCALED, and axis must be in [-1, {x.ndim})")
    if axis == -1:
        low, high = Range.of(low, high)
    elif mode == "MIN_FIRST":
        raise errors.UnimplementedError("the mode MIN_FIRST takes no axis")
    else:
        shapes.merge(shapes.merge(low.shape, high.shape), (x.shape[axis],))
        low, high = (end.reshape(-1, *[1] * (x.ndim - axis - 1)) for end in (low, high))
    if np.any(high < low):
        raise errors.InvalidArgumentError("max_range must not be less than min_range")
    least_width = np.maximum(np.maximum(abs(low), abs(high)), 1) * np.float32(ensure_minimum_range)
    low = np.minimum(low, 0)
    high, info = np.maximum(np.maximum(high, low + least_width), 0), np.iinfo(T.numpy)
    if mode == "MIN_FIRST":
        return Range(low, high).levels(x, T.numpy), low, high
    if mode == "SCALED":
        least, most, largest = np.float32(info.min + narrow_range), np.float32(info.max), np.finfo(np.float32).max
        scale = np.minimum(
            *(np.where(level * end > 0, level / end, largest) for level, end in ((least, low), (most, high)))
        )
        low, high = least / scale, most / scale
        levels = (np.rint if round_mode == "HALF_TO_EVEN" else round_away)(np.clip(x, low, high) * scale)
    else:
        scaled = (np.clip(x, low, high) - low) * np.float32((info.max - info.min) / np.float64(high - low))
        levels = round_away(scaled + np.float32(info.min)) if info.min else scaled + np.float32(0.5)
    ends = (np.reshape(end, () if axis == -1 else -1) for end in (low, high))
    return levels.astype(T.numpy), next(ends), next(ends)


no_gradient("QuantizeV2")


def _narrowed(levels: Array, source: Range, target: Range, dtype: DType) -> Any:
    if levels.dtype != np.int32 or dtype is not dtypes.quint8:
        return source.converted(levels, target, dtype.numpy)
    one, width = 1 << _FRACTION_BITS, np.float64(target.high - target.low)
    if not width:
        return np.zeros(levels.shape, np.uint8)
    scale = np.float64(255 * one * np.float64(source.high - source.low) / width)
    centre = (source.low + source.high) / np.float32(2) * np.float32(255 / width) * np.float32(one)
    origin = round_away(one * (np.float64(target.low) * 255) / width)
    fixed = through_float32(levels) * scale.astype(np.int64)
    fixed >>= 32
    fixed += centre.astype(np.int64) - origin.astype(np.int64) + one // 2
    fixed >>= _FRACTION_BITS
    return fixed.clip(0, 255).astype(np.uint8)


@op(
    "Requantize(input: Tinput, input_min: float32, input_max: float32, requested_output_min: float32, "
    "requested_output_max: float32) -> (output: out_type, output_min: float32, output_max: float32)",
    "Tinput: quantized; out_type: quantized",
    shape=like_first,
)
def requantize(levels: Array, *ends: Array, out_type: DType) -> tuple[Any, ...]:
    target = Range.of(*ends[2:])
    if not (target.low <= 0 and target.high >= target.low):
        raise errors.InvalidArgumentError("requested_output_min must exceed neither 0 nor requested_output_max")
    return _narrowed(levels, Range.of(*ends[:2]), target, out_type), *target


@op(
    "RequantizationRange(input: Tinput, input_min: float32, input_max: float32)"
    " -> (output_min: float32, output_max: float32)",
    "Tinput: quantized",
    shape=lambda *inputs: [(), ()],
)
def used_range(levels: Array, low: Array, high: Array) -> Range:
    given, info = Range.of(low, high), np.iinfo(levels.dtype)
    least, most = (
        given.number(int(end), levels.dtype) for end in (levels.min(initial=info.max), levels.max(initial=info.min))
    )
    return Range(min(np.float32(0), least), most)


@op(
    "QuantizeDownAndShrinkRange(input: Tinput, input_min: float32, input_max: float32)"
    " -> (output: out_type, output_min: float32, output_max: float32)",
    "Tinput: quantized; out_type: quantized",
    shape=like_first,
)
def shrink(levels: Array, low: Array, high: Array, *, out_type: DType) -> tuple[Any, ...]:
    target = used_range(levels, low, high)
    return _narrowed(levels, Range.of(low, high), target, out_type), *target


no_gradient("Requantize", "RequantizationRange", "QuantizeDownAndShrinkRange")
