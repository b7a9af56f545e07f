"""Joining, repeating and splitting ragged tensors."""

import itertools
from collections.abc import Sequence
from typing import Any

from tensorlet.api import arrays
from tensorlet.api.dispatch import register
from tensorlet.core import dtypes, errors, shapes, sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.composites.indexing import take_rows
from tensorlet.core.composites.partitions import RowPartition, check_same, count_up
from tensorlet.core.composites.ragged import (
    RaggedTensor,
    Values,
    as_values,
    count_rows,
    deepened,
    partitions_of,
    positive_axis,
    rank_of,
    splits_type_of,
)
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import Tensor

__all__ = ["stack"]

_MISMATCH = "the tensors must have the same shape before the axis along which they are joined"


def _end_to_end(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], Tensor):
        return arrays.concat(parts, 0)
    rows = RowPartition.from_row_lengths(arrays.concat([x.row_lengths() for x in parts], 0), validate=False)
    return RaggedTensor(_end_to_end([x.values for x in parts]), rows)


def _joined(parts: Sequence[Any], axis: int, adds_axis: bool, dtype: DType) -> Any:
    rank = rank_of(parts[0])
    if (rank, axis, adds_axis) != (1, 0, True):
        if all(isinstance(x, Tensor) for x in parts) and axis >= rank - 1:
            return (arrays.stack if adds_axis else arrays.concat)(parts, axis)
        depth = max(1, *(len(partitions_of(x)) for x in parts))
        parts = [deepened(x, depth, dtype) for x in parts]
    if axis > 1:
        for other in parts[1:]:
            check_same(parts[0].row_partition, other.row_partition, _MISMATCH)
        return RaggedTensor(_joined([x.values for x in parts], axis - 1, adds_axis, dtype), parts[0].row_splits)
    counts, rows = [count_rows(x, dtype) for x in parts], _end_to_end(parts)
    if axis == 0:
        return RaggedTensor.from_row_lengths(rows, sizes.vector(counts, dtype), validate=False) if adds_axis else rows
    for count in counts[1:]:
        sizes.require(count == counts[0], _MISMATCH)
    count = next((n for n in counts if isinstance(n, int)), counts[0])
    interleaved = take_rows(
        rows, raw.Reshape(count_up(count, dtype)[:, None] + count_up(len(parts), dtype) * count, [-1])
    )
    groups = count_up(count + 1, dtype) * len(parts)
    if adds_axis:
        return RaggedTensor(interleaved, groups)
    return RaggedTensor(interleaved.values, raw.GatherV2(interleaved.row_splits, groups, 0))


def _join(values: Any, axis: Any, adds_axis: bool) -> Any:
    given = values if isinstance(values, list | tuple) else [values]
    sizes.require(bool(given), "there are no tensors to join")
    dtype = next((x.dtype for x in given if isinstance(x, Tensor | RaggedTensor)), None)
    parts = [as_values(x, dtype) for x in given]
    sizes.require(len(set(map(rank_of, parts))) == 1, "the tensors to be joined must have the same rank")
    if len(parts) == 1 and not adds_axis:
        return parts[0]
    # TensorFlow's stack of vectors has the splits of its int32 shapes.
    splits_type = dtypes.int32 if rank_of(parts[0]) == 1 else splits_type_of(parts)
    return _joined(parts, positive_axis(axis, parts[0], adds_axis), adds_axis, splits_type)


@register(arrays.stack, RaggedTensor)
def stack(values: Any, axis: int = 0, name: str | None = None) -> Any:
    """Stacks plain or ragged tensors of one rank, whose sizes may differ from `axis` on."""
    return _join(values, axis, adds_axis=True)


@register(arrays.concat, RaggedTensor)
def _concat(values: Any, axis: Any, name: str | None = None) -> Any:
    return _join(values, axis, adds_axis=False)


def _tiled_within_rows(x: Values, multiples: Tensor) -> Any:
    if isinstance(x, Tensor):
        return raw.Tile(x, sizes.pad(multiples, 0, 1, 0, 1))
    rows = RowPartition.from_row_lengths(x.row_lengths() * multiples[0], validate=False)
    starts, lengths = (raw.GatherV2(each, rows.value_rowids(), 0) for each in (x.row_starts(), x.row_lengths()))
    return RaggedTensor(
        _tiled_within_rows(take_rows(x.values, starts + rows.offsets_in_rows() % lengths), multiples[1:]), rows
    )


@register(arrays.tile, RaggedTensor)
def _tile(input: RaggedTensor, multiples: Any, name: str | None = None) -> Any:
    dtype = input.row_splits.dtype
    counts = sizes.cast(convert(multiples, dtype), dtype)
    shapes.merge(counts.shape, (rank_of(input),))
    sizes.require(counts >= 0, "multiples must not be negative")
    return take_rows(_tiled_within_rows(input, counts[1:]), raw.Tile(count_up(count_rows(input), dtype), counts[:1]))


@register(arrays.reverse, RaggedTensor)
def _reverse(tensor: RaggedTensor, axis: Any, name: str | None = None) -> Any:
    if not isinstance(given := sizes.known(axis), list):
        raise errors.BadTypeError("the axes of a ragged tensor to be reversed must be a constant list")
    axes = [positive_axis(index, tensor) for index in given]
    return tensor[[slice(None, None, -1 if index in axes else None) for index in range(max(axes, default=-1) + 1)]]


def _uniform_size(x: Values, axis: int, dtype: DType) -> Any:
    """The size of an axis, which must not be ragged."""
    if axis == 0:
        return count_rows(x, dtype)
    if isinstance(x, Tensor):
        return sizes.along(x, axis, dtype)
    if axis > 1:
        return _uniform_size(x.values, axis - 1, dtype)
    sizes.require(x.uniform_row_length is not None, "this axis is ragged, so it has no one size")
    return sizes.settled(x.uniform_row_length)


@register(arrays.split, RaggedTensor)
def _split(
    value: RaggedTensor, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str | None = None
) -> Any:
    index, dtype = positive_axis(axis, value), value.row_splits.dtype
    if isinstance(num_or_size_splits, int) and num_or_size_splits == 1:
        return [value]
    size = _uniform_size(value, index, dtype)
    if isinstance(num_or_size_splits, int):
        sizes.require(num_or_size_splits > 0, "the number of parts must be positive")
        lengths = [size // num_or_size_splits] * num_or_size_splits
    else:
        lengths = list(map(sizes.settled, arrays.unstack(sizes.cast(num_or_size_splits, dtype), num)))
    sizes.require(sizes.vector(lengths, dtype) >= 0, "the sizes of the parts must not be negative")
    sizes.require(sum(lengths) == size, "the parts must add up to the size of the axis")
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [value[*[slice(None)] * index, start:stop] for start, stop in bounds]
