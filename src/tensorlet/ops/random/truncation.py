"""Normal numbers between any two bounds (Robert, "Simulation of truncated normal variables").

All the numbers come from one stream, in order. TensorFlow starts another for each thread; ours are those of one thread.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors
from tensorlet.core.cancellation import current_step
from tensorlet.core.dtypes import Array
from tensorlet.ops.random.bits import Source
from tensorlet.ops.random.distributions import box_muller, unit_interval

MAX_ATTEMPTS = 1000
_READ_AHEAD = 1024
# With the mean and this many standard deviations inside the bounds, plain normal numbers mostly fit.
_WIDE = 1.3


class _Reader:
    """Rows of normal and of uniform numbers, one of each for a block, made ahead of their use."""

    def __init__(self, source: Source, dtype: dtypes.DType) -> None:
        self._source, self._dtype = source, dtype
        self.position = self._start = self._end = 0

    def peek(self, count: int) -> tuple[Array, Array]:
        if self.position + count > self._end:
            self._start, self._end = self.position, self.position + max(count, _READ_AHEAD)
            blocks = self._source.blocks(np.arange(self._start, self._end, dtype=np.uint64))
            self._normal = box_muller(blocks, self._dtype).astype(self._dtype.numpy, copy=False)
            self._uniform = unit_interval(blocks, self._dtype)
        rows = slice(self.position - self._start, self.position - self._start + count)
        return self._normal[rows], self._uniform[rows]


def _proposal(low: Any, high: Any) -> tuple[int, Callable[[Array, Array], tuple[Any, Any]]]:
    """The blocks that one round takes, and a function from their numbers to a row of candidates and of verdicts."""
    if (low < -_WIDE and high >= 0) or (high > _WIDE and low <= 0):
        return 1, lambda normal, uniform: (normal, (normal >= low) & (normal <= high))
    root = np.sqrt(low * low + 4)
    rate = (low + root) / 2

    def flat(normal: Array, uniform: Array) -> tuple[Any, Any]:
        z = uniform[::2] * (high - low) + low
        return z, uniform[1::2] <= np.exp(((0 if low < 0 else low * low) - z * z) / 2)

    def exponential(normal: Array, uniform: Array) -> tuple[Any, Any]:
        z = -np.log(uniform[:, ::2]) / rate + low
        distance = rate - z if low < rate else low - rate
        return z, (uniform[:, 1::2] <= np.exp(-distance * distance / 2)) & (z < high)

    is_narrow = high - low < 2 * np.exp(0.5 + low * (low - root) / 4) / (low + root)
    return (2, flat) if is_narrow else (1, exponential)


def _fill(row: Array, reader: _Reader, mean: Any, stddev: Any, least: Any, most: Any) -> None:
    if least == -math.inf or most < mean:
        least, most, stddev = most, least, -stddev
    blocks, propose = _proposal((least - mean) / stddev, (most - mean) / stddev)
    filled = rejected = 0
    while filled < len(row):
        rounds = len(row) - filled + 3
        candidates, verdicts = propose(*reader.peek(rounds * blocks))
        taken = np.flatnonzero(verdicts)[: len(row) - filled]
        row[filled : filled + len(taken)] = candidates.reshape(-1)[taken] * stddev + mean
        filled += len(taken)
        reader.position += blocks * (int(taken[-1]) // verdicts.shape[1] + 1 if filled == len(row) else rounds)
        rejected = 0 if taken.size else rejected + verdicts.size
        if rejected > MAX_ATTEMPTS:
            raise errors.InternalError(f"no sample fell between {least} and {most} in {MAX_ATTEMPTS} attempts")


def truncated_normal(source: Source, columns: int, means: Array, stddevs: Array, least: Array, most: Array) -> Array:
    """A row of numbers for each element of the parameters."""
    if not ((stddevs > 0) & (least < most) & (np.isfinite(least) | np.isfinite(most))).all():
        raise errors.InvalidArgumentError("each stddev must be above 0, and each minval below its maxval, one finite")
    result, reader = np.empty((len(means), columns), means.dtype), _Reader(source, dtypes.from_numpy(means.dtype))
    step = current_step()
    for row, *parameters in zip(result, means, stddevs, least, most, strict=True):
        step.check()
        _fill(row, reader, *parameters)
    return result
