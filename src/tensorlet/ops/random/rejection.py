"""Gamma, Poisson and binomial numbers by rejection. Each number has a stretch of blocks to itself, as in TensorFlow.

A sampler gets a source and flat parameters, one for each number, and gives float64. All the numbers that are still
wanted make their next attempt together.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors
from tensorlet.core.dtypes import Array
from tensorlet.ops.elementwise.gamma_functions import lgamma
from tensorlet.ops.random.bits import BLOCKS_PER_NUMBER, Source
from tensorlet.ops.random.distributions import box_muller, unit_interval

# From this mean on, rejection is quicker than counting events.
_LARGE_MEAN = 10
_BLOCKS_PER_SMALL_BINOMIAL = 42
_MAX_ATTEMPTS = 1000


class _Lanes:
    """A stream of blocks for each number. A block makes two values, of which the second is used first."""

    def __init__(self, source: Source, offsets: Array) -> None:
        self._source, self._offsets = source, offsets.astype(np.uint64)
        self._spares = {kind: np.full(len(offsets), np.nan) for kind in (unit_interval, box_muller)}

    def uniform(self, lanes: Array) -> Any:
        return self._next(unit_interval, lanes)

    def normal(self, lanes: Array) -> Any:
        return self._next(box_muller, lanes)

    def _next(self, kind: Any, lanes: Array) -> Any:
        spares = self._spares[kind]
        values = spares[lanes]
        is_spent = np.isnan(values)
        spares[lanes] = np.nan
        if (fresh := lanes[is_spent]).size:
            spares[fresh], values[is_spent] = kind(self._source.blocks(self._offsets[fresh]), dtypes.float64).T
            self._offsets[fresh] += 1
        return values


def _until_accepted(result: Array, wanted: Array, attempt: Callable[[Array], tuple[Any, Any]]) -> None:
    """Fills the wanted places. `attempt(places)` gives a value for each, and whether it is accepted."""
    waiting = np.flatnonzero(wanted)
    for _ in range(_MAX_ATTEMPTS):
        if not waiting.size:
            return
        result[waiting], accepted = attempt(waiting)
        waiting = waiting[~accepted]
    raise errors.InvalidArgumentError("the distribution's parameters give no number that the output type can hold")


def gamma(source: Source, alpha: Array) -> Array:
    """Marsaglia and Tsang, "A simple method for generating gamma variables"."""
    alpha, result = alpha.astype(np.float64), np.empty(len(alpha))
    lanes = _Lanes(source, np.arange(len(alpha)) * BLOCKS_PER_NUMBER)

    def attempt(at: Array) -> tuple[Any, Any]:
        d = alpha[at] + np.where(alpha[at] < 1, 2 / 3, -1 / 3)
        x = lanes.normal(at)
        root = 1 + 1 / 3 / np.sqrt(d) * x
        v, u, is_usable = root * root * root, np.full(len(at), np.nan), ~(root <= 0)
        u[is_usable] = lanes.uniform(at[is_usable])
        return d * v, (u < 1 - 0.0331 * (x * x) * (x * x)) | (np.log(u) < 0.5 * x * x + d * (1 - v + np.log(v)))

    _until_accepted(result, alpha != 1, attempt)
    exponential, small = np.flatnonzero(alpha == 1), np.flatnonzero(alpha < 1)
    result[exponential] = -np.log1p(-lanes.uniform(exponential))
    result[small] *= lanes.uniform(small) ** (1 / alpha[small])
    return result


def poisson(source: Source, rate: Array, most: float) -> Array:
    """Knuth's product of uniform numbers, or Hörmann's transformed rejection (PTRS). No number is above `most`."""
    rate = rate.astype(np.float64)
    result, product = np.where(rate < _LARGE_MEAN, -1, rate), np.ones(len(rate))
    lanes = _Lanes(source, np.arange(len(rate)) * BLOCKS_PER_NUMBER)

    def count_event(at: Array) -> tuple[Any, Any]:
        product[at] *= lanes.uniform(at)
        return result[at] + 1, product[at] <= np.exp(-rate[at])

    def attempt(at: Array) -> tuple[Any, Any]:
        mean = rate[at]
        b = 0.931 + 2.53 * np.sqrt(mean)
        a = -0.059 + 0.02483 * b
        u, v = lanes.uniform(at) - 0.5, lanes.uniform(at)
        margin = 0.5 - np.abs(u)
        k = np.floor((2 * a / margin + b) * u + mean + 0.43)
        is_central = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
        height = np.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b))
        is_under = (k >= 0) & ((margin >= 0.013) | (v <= margin)) & (height <= k * np.log(mean) - mean - lgamma(k + 1))
        return k, (k <= most) & (is_central | is_under)

    _until_accepted(result, rate < _LARGE_MEAN, count_event)
    _until_accepted(result, (rate >= _LARGE_MEAN) & (rate < np.inf), attempt)
    return result


def _stirling_error(k: Array) -> Any:
    """What Stirling's formula lacks of log(k!)."""
    n = k + 1
    series = (1 / 12 - (1 / 360 - 1 / 1260 / (n * n)) / (n * n)) / n
    return np.where(k < 10, lgamma(n) - (n - 0.5) * np.log(n) + n - np.log(2 * np.pi) / 2, series)


def binomial(source: Source, counts: Array, probs: Array) -> Array:
    """Sums of geometric waits, or Hörmann's transformed rejection (BTRS), for the rarer of the two outcomes."""
    is_mirrored = probs > 0.5
    chances = np.where(is_mirrored, 1 - probs, probs)
    is_large = counts * chances >= _LARGE_MEAN
    is_certain = (counts <= 0) | (chances <= 0)
    is_open = ~is_certain & np.isfinite(counts) & np.isfinite(chances)
    counts, chances = counts.astype(np.float64), chances.astype(np.float64)
    result, waited = np.select([is_certain, is_open], [0, -1], np.nan), np.zeros(len(counts))
    lanes = _Lanes(source, np.arange(len(counts)) * np.where(is_large, BLOCKS_PER_NUMBER, _BLOCKS_PER_SMALL_BINOMIAL))

    def count_event(at: Array) -> tuple[Any, Any]:
        waited[at] += np.ceil(np.log(lanes.uniform(at)) / np.log1p(-chances[at]))
        return result[at] + 1, waited[at] > counts[at]

    def attempt(at: Array) -> tuple[Any, Any]:
        n, p = counts[at], chances[at]
        spread, odds, mode = np.sqrt(n * p * (1 - p)), p / (1 - p), np.floor((n + 1) * p)
        b = 1.15 + 2.53 * spread
        a = -0.0873 + 0.0248 * b + 0.01 * p
        u, v = lanes.uniform(at) - 0.5, lanes.uniform(at)
        margin = 0.5 - np.abs(u)
        k = np.floor((2 * a / margin + b) * u + (n * p + 0.5))
        height = np.log(v * (2.83 + 5.1 / b) * spread / (a / (margin * margin) + b))
        bound = (mode + 0.5) * np.log((mode + 1) / (odds * (n - mode + 1)))
        bound += (n + 1) * np.log((n - mode + 1) / (n - k + 1)) + (k + 0.5) * np.log(odds * (n - k + 1) / (k + 1))
        bound += _stirling_error(mode) + _stirling_error(n - mode) - _stirling_error(k) - _stirling_error(n - k)
        return k, ((margin >= 0.07) & (v <= 0.92 - 4.2 / b)) | ((k >= 0) & (k <= n) & (height <= bound))

    _until_accepted(result, is_open & ~is_large, count_event)
    _until_accepted(result, is_open & is_large, attempt)
    return np.where(is_mirrored & ~(counts <= 0), counts - result, result)
