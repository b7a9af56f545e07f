"""Making ragged tensors and row partitions."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, sizes
from tensorlet.core.apply import apply_named, convert, raw
from tensorlet.core.composites.partitions import RowPartition, splits_type, tally
from tensorlet.core.composites.ragged import RaggedTensor, divided
from tensorlet.core.tensor import Tensor
from tensorlet.runtime import constants

__all__ = ["constant", "range", "row_splits_to_segment_ids", "segment_ids_to_row_splits"]

_WIDENING = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64)


def _is_list(item: Any) -> bool:
    return isinstance(item, list | tuple) or bool(getattr(item, "ndim", 0))


def _levels(pylist: Any) -> tuple[list[list[int]], list[Any]]:
    """The lengths of the lists at each depth, and the scalars, which must all lie at one depth."""
    lengths, items = [], [pylist]
    while items and (kinds := set(map(_is_list, items))) != {False}:
        sizes.require(len(kinds) == 1, "all the scalars of a ragged tensor must be nested equally deep")
        lengths.append(list(map(len, items)))
        items = list(itertools.chain.from_iterable(items))
    return lengths, items


def constant(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Sequence[int] | None = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> Any:
    """A ragged tensor for nested lists. By default all axes but the first, and those of `inner_shape`, are ragged."""
    if isinstance(pylist, RaggedTensor):
        raise errors.BadTypeError("expected nested lists, but this is a ragged tensor already")
    lengths, scalars = _levels(pylist)
    depth = max(len(lengths) - 1 - len(inner_shape or ()), 0) if ragged_rank is None else ragged_rank
    sizes.require(depth >= 0, "ragged_rank must not be negative")
    sizes.require(not scalars or depth < max(len(lengths), 1), f"the lists are too shallow for ragged_rank={depth}")
    if depth == 0:
        return constants.constant(pylist, dtype, inner_shape, name)
    inner = [set(level) for level in lengths[depth + 1 :]]
    sizes.require(
        all(len(found) == 1 for found in inner), f"beyond ragged_rank={depth}, the lists must have equal lengths"
    )
    shape = [found.pop() for found in inner]
    if inner_shape is not None:
        fits = list(inner_shape) == shape or (not scalars and list(inner_shape[: len(shape)]) == shape)
        sizes.require(fits, f"the innermost lists have the shape {shape}, not {list(inner_shape)}")
        shape = list(inner_shape)
    levels = [*lengths[1:], *[[]] * depth][:depth]
    values = sizes.reshape(constants.convert_to_tensor(scalars, dtype), [sum(levels[-1]), *shape])
    splits = (convert(np.cumsum([0, *level]), splits_type(row_splits_dtype)) for level in levels)
    return divided(values, list(map(RowPartition, splits)))


def range(
    starts: Any,
    limits: Any = None,
    deltas: Any = 1,
    dtype: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> RaggedTensor:
    """One range in each row. Without `dtype`, the widest type among the arguments decides."""
    given = (0, starts, deltas) if limits is None else (starts, limits, deltas)
    bounds = [constants.convert_to_tensor(bound, dtype) for bound in given]
    widest = max((x.dtype for x in bounds), key=lambda found: _WIDENING.index(found) if found in _WIDENING else 4)
    splits, values = apply_named(
        name, "RaggedRange", *(sizes.cast(x, widest) for x in bounds), Tsplits=row_splits_dtype
    )
    return RaggedTensor(values, splits)


def row_splits_to_segment_ids(splits: Any, name: str | None = None, out_type: Any = None) -> Tensor:
    """The row of each value."""
    rows = RowPartition.from_row_splits(splits, validate=False, dtype_hint=dtypes.int64)
    return rows.with_dtype(out_type or rows.dtype).value_rowids()


def segment_ids_to_row_splits(
    segment_ids: Any, num_segments: Any = None, out_type: Any = None, name: str | None = None
) -> Tensor:
    """The row splits for the row of each value."""
    typed = [x.dtype for x in (segment_ids, num_segments) if isinstance(x, Tensor)]
    dtype = splits_type(out_type or (typed[0] if typed else dtypes.int64))
    ids = sizes.check_rank(sizes.cast(convert(segment_ids, dtype), dtype), "segment_ids", 1, 1)
    count = raw.Max(sizes.pad(ids + 1, 0, 1, 0), 0) if num_segments is None else num_segments
    return RowPartition.from_row_lengths(tally(ids, count), validate=False).row_splits()
