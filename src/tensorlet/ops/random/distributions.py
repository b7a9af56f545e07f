"""Turning random words into numbers, word for word as TensorFlow does."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from tensorlet.core import dtypes, errors, limits, shapes
from tensorlet.core.dtypes import Array, DType, type_info
from tensorlet.core.facts import Fact
from tensorlet.core.shapes import Shape
from tensorlet.ops.random.bits import BLOCKS_PER_NUMBER, Source, words
from tensorlet.ops.reductions.scalars import count, scalar

Distribution: TypeAlias = Callable[..., Array]
"""Gets a source, a count, a dtype and any bounds, and returns a vector."""

Reserve: TypeAlias = Callable[[int], Source]
"""Gives a source from which the caller may take so many blocks."""


def requested_shape(shape: Fact, *others: Fact) -> Shape:
    return shape.ints()


def sizes_of(shape: Array, dtype: DType) -> list[int]:
    if shape.ndim != 1 or shape.dtype.kind != "i" or shape.min(initial=0) < 0:
        raise errors.InvalidArgumentError(f"{shape.tolist()} is not a shape")
    sizes: list[int] = shape.tolist()
    limits.check_tensor(sizes, dtype.size)
    return sizes


def fill(distribution: Distribution, reserve: Reserve, shape: Array, dtype: DType, *bounds: Array) -> Array:
    sizes = sizes_of(shape, dtype)
    total = math.prod(sizes)
    return distribution(reserve(total * BLOCKS_PER_NUMBER), total, dtype, *bounds).reshape(sizes)


def _check_kind(fits: bool, dtype: DType) -> None:
    if not fits:
        raise errors.NotFoundError(f"there is no kernel for {dtype}")


def unit_interval(bits: Array, dtype: DType) -> Any:
    """Puts the low bits of a word, or of two for float64, into the mantissa of a 1, and takes that 1 away."""
    if dtype is dtypes.float64:
        bits = bits[..., ::2].astype(np.uint64) << 32 | bits[..., 1::2]
    one = np.ones((), dtype.numpy)
    mantissas = bits.astype(f"u{dtype.size}", copy=False) & (1 << type_info(dtype.numpy).nmant) - 1
    mantissas |= one.view(mantissas.dtype)
    return mantissas.view(dtype.numpy) - one


def _words_per_number(dtype: DType) -> int:
    return 2 if dtype.size == 8 else 1


def uniform(source: Source, total: int, dtype: DType) -> Any:
    _check_kind(dtype.is_floating, dtype)
    return unit_interval(words(source, total * _words_per_number(dtype)), dtype)


def box_muller(blocks: Array, dtype: DType) -> Array:
    """A row of normal numbers for each block: two for float64, else four in float32."""
    _check_kind(dtype.is_floating, dtype)
    units = unit_interval(blocks, dtype if dtype is dtypes.float64 else dtypes.float32)
    pairs = units.reshape(-1, 2)
    radius = np.sqrt(-2 * np.log(np.maximum(pairs[:, 0], 1e-7)))
    angle = (pairs[:, 1] * np.float64(2 * math.pi)).astype(units.dtype, copy=False)
    pairs[:, 0], pairs[:, 1] = np.sin(angle) * radius, np.cos(angle) * radius
    return pairs.reshape(units.shape)  # type: ignore[no-any-return]


def normal(source: Source, total: int, dtype: DType) -> Array:
    blocks = source.blocks(np.arange(math.ceil(total * _words_per_number(dtype) / 4), dtype=np.uint64))
    return box_muller(blocks, dtype).reshape(-1)[:total].astype(dtype.numpy, copy=False)


def truncated_normal(source: Source, total: int, dtype: DType) -> Array:
    """Truncated normal numbers. Each block's worth has its own stretch of blocks, and draws until it is full."""
    width = 4 // _words_per_number(dtype)
    groups = np.empty((math.ceil(total / width), width), dtype.numpy)
    waiting = np.arange(len(groups))
    offsets = waiting.astype(np.uint64) * (width * BLOCKS_PER_NUMBER // 4)
    filled = np.zeros(len(groups), np.intp)
    while waiting.size:
        for drawn in box_muller(source.blocks(offsets), dtype).T:
            taken = (np.abs(drawn) < 2) & (filled < width)
            groups[waiting[taken], filled[taken]] = drawn[taken]
            filled += taken
        short = filled < width
        waiting, offsets, filled = waiting[short], offsets[short] + 1, filled[short]
    return groups.reshape(-1)[:total]


def full_integers(source: Source, total: int, dtype: DType) -> Array:
    _check_kind(dtype.is_integer and dtype.size >= 4, dtype)
    return words(source, total * _words_per_number(dtype)).view(dtype.numpy)


def integers(source: Source, total: int, dtype: DType, minval: Array, maxval: Array) -> Array:
    low, high = scalar(minval, "minval"), scalar(maxval, "maxval")
    if total and low >= high:
        raise errors.InvalidArgumentError(f"minval ({low}) must be less than maxval ({high})")
    bits = full_integers(source, total, dtype).view(f"u{dtype.size}")
    return (bits % max(high - low, 1)).view(dtype.numpy) + minval  # type: ignore[no-any-return]


def shuffled(x: Array, reserve: Reserve) -> Array:
    """Fisher and Yates's shuffle of the rows. Each swap depends on those before, hence the loop."""
    if x.size <= 1 or len(x) <= 1:
        return x
    swaps = np.arange(len(x) - 1)
    partners = swaps + words(reserve((len(swaps) + 3) // 4), len(swaps)) % (len(x) - swaps)
    order = list(range(len(x)))
    for place, partner in enumerate(partners.tolist()):
        order[place], order[partner] = order[partner], order[place]
    return x[order]


def categorical_shape(logits: Fact, num_samples: Fact, *others: Fact) -> Shape:
    return (shapes.with_rank(logits.shape, 2)[0], num_samples.scalar())


def categorical(logits: Array, num_samples: Array, dtype: DType, reserve: Reserve) -> Array:
    """Sampled classes, as TensorFlow gives them on one thread: on large batches its own depend on the threads."""
    if logits.ndim != 2 or logits.shape[1] == 0:
        raise errors.InvalidArgumentError(f"the logits must be a matrix with columns, not {shapes.show(logits.shape)}")
    rows, samples = len(logits), count(num_samples, "num_samples")
    limits.check_tensor((rows, samples), dtypes.float64.size)
    source = reserve(rows * ((samples + 3) // 4 * 4) * 2 * BLOCKS_PER_NUMBER)
    finite = np.where(np.isfinite(logits), logits.astype(np.float64), -np.inf)
    cumulative = np.exp(finite - finite.max(1, keepdims=True, initial=np.finfo(np.float64).min)).cumsum(1)
    targets = uniform(source, rows * samples, dtypes.float64).reshape(rows, samples) * cumulative[:, -1:]
    classes = np.empty((rows, samples), dtype.numpy)
    for row in range(rows):
        classes[row] = cumulative[row].searchsorted(targets[row], "right")
    return classes
