"""The range of real numbers that a quantised tensor's integers span, and the conversions between the two.

TensorFlow has two sets of conversions, which round differently: one for single numbers, mostly in float64, and one for
whole tensors, in float32. Each step here has the precision that it has there.
"""

from typing import Any, NamedTuple

import numpy as np

from tensorlet.core.dtypes import Array
from tensorlet.ops.arrays.common import single

_LARGEST_INT32_IN_FLOAT32 = 2**31 - 128


def round_away(x: Any) -> Any:
    """Rounds halves away from zero. Adding a half itself would carry the number just below one half up to 1."""
    return np.trunc(x + np.copysign(np.nextafter(x.dtype.type(0.5), x.dtype.type(0)), x))


def through_float32(levels: Any) -> Any:
    """Integers as TensorFlow widens them: its quantised types convert to nothing but float32."""
    return np.asarray(levels, np.float32).astype(np.int64)


class Range(NamedTuple):
    low: np.float32
    high: np.float32

    @staticmethod
    def of(low: Array, high: Array) -> "Range":
        return Range(*(np.float32(single(end, "each end of a range")) for end in (low, high)))

    @staticmethod
    def around_zero(radius: Any) -> "Range":
        return Range(-radius, radius)

    def _steps_and_span(self, dtype: Any) -> tuple[int, np.float64]:
        steps = 1 << np.iinfo(dtype).bits
        return steps, np.float64(self.high - self.low) * (steps / (steps - 1))

    def level(self, number: Any, dtype: Any) -> int:
        """The integer for one number, which may lie outside the type."""
        if self.low == self.high:
            return int(np.iinfo(dtype).min)
        steps, span = self._steps_and_span(dtype)
        ends = round_away(np.array([number, self.low], np.float64) * (steps / span))
        return int((ends[0] - ends[1]).astype(np.int64)) + int(np.iinfo(dtype).min)

    def clamped_level(self, number: Any, dtype: Any) -> int:
        return min(max(self.level(number, dtype), int(np.iinfo(dtype).min)), int(np.iinfo(dtype).max))

    def number(self, level: int, dtype: Any) -> np.float32:
        """The number for one integer."""
        if self.low == self.high:
            return self.low
        steps, span = self._steps_and_span(dtype)
        origin = round_away(self.low / np.float32(span / steps)) * np.float32(span / steps)
        return np.float32(
            np.float64(origin) + (int(through_float32(level)) - int(np.iinfo(dtype).min)) * (span / steps)
        )

    def numbers(self, levels: Array) -> Any:
        info = np.iinfo(levels.dtype)
        step = np.float32(np.float64(self.high - self.low) / (info.max - info.min))
        origin = self.low if self.low == self.high else round_away(self.low / step) * step
        return (origin - np.float32(info.min) * step) + levels.astype(np.float32) * step

    def levels(self, numbers: Array, dtype: Any) -> Any:
        info = np.iinfo(dtype)
        scale = np.float32(0 if self.low == self.high else (info.max - info.min) / np.float64(self.high - self.low))
        levels = round_away(numbers * scale) - (round_away(self.low * scale) - np.float32(info.min))
        return np.clip(levels, info.min, min(info.max, _LARGEST_INT32_IN_FLOAT32)).astype(np.int32).astype(dtype)

    def converted(self, levels: Array, target: "Range", dtype: Any) -> Any:
        """The integers of this range as those of another. Eight bits go through a table."""
        if levels.dtype == np.uint8:
            return target.levels(self.numbers(np.arange(256, dtype=np.uint8)), dtype)[levels]
        return target.levels(self.numbers(levels), dtype)

    def times(self, dtype: Any, other: "Range", other_dtype: Any) -> "Range":
        """The range of the int32 products of two ranges' integers."""
        first, second = (
            (ends.high - ends.low) / np.float32(np.iinfo(kind).max - np.iinfo(kind).min)
            for ends, kind in ((self, dtype), (other, other_dtype))
        )
        return Range.around_zero(first * second * np.float32(2**31))
