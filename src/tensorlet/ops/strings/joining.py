"""Joining strings."""

import itertools
import math
from collections.abc import Iterable

import numpy as np

from tensorlet.core import errors, limits, shapes
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.registry import op
from tensorlet.core.shapes import Shape
from tensorlet.ops.strings.common import items, row_bounds, scalar, splits_of, vector


def _joined_shape(inputs: list[Fact]) -> Shape:
    shaped = [fact.shape for fact in inputs if fact.shape != ()]
    ranked = [shape for shape in shaped if shape is not None]
    return None if shaped and not ranked else ranked[0] if ranked else ()


@op("StringJoin(inputs: N * string) -> (output: string)", "N: int >= 0; separator: bytes = ''", shape=_joined_shape)
def string_join(inputs: list[Array], *, separator: bytes) -> Array | bytes:
    found = {array.shape for array in inputs} - {()}
    if len(found) > 1:
        raise errors.InvalidArgumentError(f"the inputs must be scalars or share a shape: {errors.choices(found)}")
    if not found:
        return separator.join([array.item() for array in inputs])
    columns = [items(array) if array.ndim else itertools.repeat(array.item()) for array in inputs]
    return vector(map(separator.join, zip(*columns, strict=False))).reshape(found.pop())


def _reduced(dims: shapes.Dims, axes: Iterable[int], keep_dims: bool) -> shapes.Dims:
    gone = {shapes.axis(axis, len(dims)) for axis in axes}
    return tuple(1 if axis in gone else size for axis, size in enumerate(dims) if keep_dims or axis not in gone)


def _reduce_join_shape(inputs: Fact, indices: Fact, *, keep_dims: bool) -> Shape:
    axes = indices.known_ints()
    if inputs.shape is None or axes is None:
        return shapes.unknown(inputs.rank) if keep_dims else None
    return _reduced(inputs.shape, axes, keep_dims)


@op(
    "ReduceJoin(inputs: string, reduction_indices: int32) -> (output: string)",
    "keep_dims: bool = False; separator: bytes = ''",
    shape=_reduce_join_shape,
)
def reduce_join(inputs: Array, indices: Array, *, keep_dims: bool, separator: bytes) -> Array:
    if not all(-inputs.ndim <= axis < inputs.ndim for axis in items(indices)):
        raise errors.OutOfRangeError(f"the axes {items(indices)} do not fit a tensor of rank {inputs.ndim}")
    axes = [axis % inputs.ndim for axis in items(indices)]
    kept = [axis for axis in range(inputs.ndim) if axis not in axes]
    moved = inputs.transpose(kept + axes[::-1])  # The first axis named is joined first, so it varies fastest.
    rows = moved.reshape(math.prod(moved.shape[: len(kept)]), math.prod(moved.shape[len(kept) :]))
    return vector(map(separator.join, rows.tolist())).reshape(shapes.known(_reduced(inputs.shape, axes, keep_dims)))


def _segment_join_shape(inputs: Fact, ids: Fact, count: Fact) -> Shape:
    return None if inputs.shape is None or ids.rank is None else (count.scalar(), *inputs.shape[ids.rank :])


@op(
    "UnsortedSegmentJoin(inputs: string, segment_ids: Tindices, num_segments: Tnumsegments) -> (output: string)",
    "separator: bytes = ''; Tindices: indices; Tnumsegments: indices = int32",
    shape=_segment_join_shape,
)
def unsorted_segment_join(inputs: Array, ids: Array, num_segments: Array, *, separator: bytes) -> Array:
    count, inner = scalar(num_segments, "num_segments"), inputs.shape[ids.ndim :]
    if inputs.shape[: ids.ndim] != ids.shape:
        raise errors.InvalidArgumentError(f"the shape {list(inputs.shape)} must start with {list(ids.shape)}")
    if ids.size and not 0 <= ids.min() <= ids.max() < count:
        raise errors.InvalidArgumentError(f"the segment ids must be in [0, {count})")
    limits.check_tensor((count, *inner), inputs.itemsize)
    width = math.prod(inner)
    result = np.full((count, width), b"", object)
    segments: dict[int, list[list[bytes]]] = {}
    for segment, row in zip(items(ids), inputs.reshape(ids.size, width).tolist(), strict=True):
        segments.setdefault(segment, []).append(row)
    for segment, rows in segments.items():
        # No separator follows the empty strings at the start.
        result[segment] = vector(separator.join(itertools.dropwhile(b"".__eq__, p)) for p in zip(*rows, strict=True))
    return result.reshape(count, *inner)


@op(
    "StringNGrams(data: string, data_splits: Tsplits) -> (ngrams: string, ngrams_splits: Tsplits)",
    "separator: bytes; ngram_widths: list(int) >= 0; left_pad: bytes; right_pad: bytes; pad_width: int; "
    "preserve_short_sequences: bool; Tsplits: indices = int64",
    shape=lambda data, splits: [(None,) if data.rank == 1 else None, splits.shape],
)
def string_ngrams(
    data: Array,
    splits: Array,
    *,
    separator: bytes,
    ngram_widths: tuple[int, ...],
    left_pad: bytes,
    right_pad: bytes,
    pad_width: int,
    preserve_short_sequences: bool,
) -> tuple[Array, Array]:
    if min(ngram_widths, default=1) < 1:
        raise errors.InvalidArgumentError(f"ngram_widths must be positive, not {list(ngram_widths)}")
    tokens, bounds = items(data), row_bounds(splits, data.size)
    if not tokens or not bounds:
        return np.full(data.shape, b"", object), np.zeros_like(splits)

    def padded(row: list[bytes], pad: int, width: int) -> list[bytes]:
        if not pad:
            return row
        limits.check_tensor((len(row) + 2 * pad, width), data.itemsize)
        return [left_pad] * pad + row + [right_pad] * pad

    ngrams: list[bytes] = []
    counts = []
    for start, end in bounds:
        row, before = tokens[start:end], len(ngrams)
        for width in ngram_widths:
            line = padded(row, width - 1 if pad_width < 0 else min(pad_width, width - 1), width)
            if width == 1:
                ngrams += line
            elif width <= len(line):
                count = len(line) - width + 1
                ngrams += map(
                    separator.join, zip(*[line[shift : shift + count] for shift in range(width)], strict=True)
                )
        if preserve_short_sequences and row and len(ngrams) == before:
            if pad_width < 0:
                raise errors.InvalidArgumentError("with no ngram_widths, short sequences need a pad_width of 0 or more")
            ngrams.append(separator.join(padded(row, pad_width, 1)))
        counts.append(len(ngrams) - before)
    return vector(ngrams), splits_of(counts, splits.dtype).reshape(splits.shape)
