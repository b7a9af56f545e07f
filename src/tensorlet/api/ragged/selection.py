"""Picking from ragged tensors, and by ragged indices or masks."""

from typing import Any

from tensorlet.api import arrays
from tensorlet.api.dispatch import register
from tensorlet.core import dtypes, errors, shapes, sizes
from tensorlet.core.apply import raw
from tensorlet.core.composites.broadcasting import elementwise
from tensorlet.core.composites.indexing import take_rows
from tensorlet.core.composites.partitions import RowPartition, check_same
from tensorlet.core.composites.ragged import (
    RaggedTensor,
    Values,
    as_values,
    count_rows,
    deepened,
    divided,
    flat_values_of,
    partitions_of,
    positive_axis,
    rank_of,
    splits_type_of,
)
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import Tensor

__all__ = ["boolean_mask", "stack_dynamic_partitions"]

_MISMATCH = "the outer axes of the two tensors must have the same shape"


def _places(rows: RaggedTensor, row: Any, column: Any) -> Any:
    """Where these columns of these rows lie among the values. The two indices broadcast."""
    dtype = rows.row_splits.dtype
    columns = arrays.cast(column, dtype)
    is_inside = (columns >= 0) & (columns < raw.GatherV2(rows.row_lengths(), row, 0))
    sizes.require(flat_values_of(is_inside), "an index lies beyond the end of its row")
    return columns + raw.GatherV2(rows.row_starts(), row, 0)


def _gathered(params: Values, indices: Values, axis: int, batch_dims: int, dtype: DType) -> Any:
    if isinstance(params, Tensor) and isinstance(indices, Tensor):
        return arrays.gather(params, indices, axis=axis, batch_dims=batch_dims)
    if axis == 0:
        return divided(take_rows(params, flat_values_of(indices)), partitions_of(indices))
    rows = deepened(params, 1, dtype)
    if batch_dims > 1:
        batches = deepened(indices, 1, dtype)
        check_same(rows.row_partition, batches.row_partition, _MISMATCH)
        return rows.with_values(_gathered(rows.values, batches.values, axis - 1, batch_dims - 1, dtype))
    if batch_dims:
        sizes.require(count_rows(rows) == count_rows(indices), _MISMATCH)
    if axis > 1:
        repeated = take_rows(indices, rows.value_rowids()) if batch_dims else indices
        return rows.with_values(_gathered(rows.values, repeated, axis - 1, batch_dims, dtype))
    row = sizes.reshape(raw.Range(0, count_rows(rows, dtypes.int32), 1), [-1] + [1] * (rank_of(indices) - batch_dims))
    return _gathered(rows.values, _places(rows, row, indices), 0, 0, dtype)


@register(arrays.gather, RaggedTensor)
def _gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Any:
    if isinstance(indices, RaggedTensor) and not (isinstance(params, RaggedTensor) or axis or batch_dims):
        return indices.with_flat_values(
            arrays.gather(params, indices.flat_values)
        )  # A variable's gradient stays sparse.
    x, picks = as_values(params), as_values(indices, dtypes.int64)
    batch_dims = batch_dims if batch_dims in (0, rank_of(picks)) else positive_axis(batch_dims, picks)
    index = positive_axis(batch_dims if axis is None else axis, x)
    sizes.require(index >= batch_dims, "axis must not lie among the batch axes")
    return _gathered(x, picks, index, batch_dims, splits_type_of([x, picks]))


@register(arrays.gather_nd, RaggedTensor)
def _gather_nd(
    params: Any, indices: Any, batch_dims: int = 0, name: str | None = None, bad_indices_policy: str = ""
) -> Any:
    sizes.require(batch_dims == 0, "gather_nd takes no batch_dims with a ragged tensor")
    sizes.require(
        bad_indices_policy in ("", "DEFAULT", "ERROR"), "with a ragged tensor, a bad index is always an error"
    )
    x, picks = as_values(params), as_values(indices, dtypes.int64)
    dtype, depth = splits_type_of([x, picks]), (rank_of(picks) and picks.shape[-1]) or 0
    sizes.require(0 < depth <= rank_of(x), "the last axis of the indices must have a known size")
    if rank_of(picks) == 1:
        return _gather_nd(x, picks[None])[0]
    rows = deepened(picks, rank_of(picks) - 2, dtype)
    tuples = sizes.cast(flat_values_of(rows), dtype)
    row, used = tuples[:, 0], 1
    while used < depth and isinstance(x, RaggedTensor):
        row, used = _places(x, row, tuples[:, used]), used + 1
        x = x.values
    found = take_rows(x, row) if used == depth else raw.GatherNd(x, raw.ConcatV2([row[:, None], tuples[:, used:]], 1))
    if isinstance(picks, Tensor) and isinstance(found, Tensor):
        return sizes.reshape(found, [*sizes.of(picks, 0, -1), *sizes.of(found, 1)])
    return divided(found, partitions_of(rows))


@register(arrays.where, RaggedTensor)
def _where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Any:
    sizes.require((x is None) == (y is None), "where needs both x and y, or neither")
    if x is not None:
        like = next((value for value in (x, y) if isinstance(value, RaggedTensor | Tensor)), None)
        return elementwise(
            arrays.where, as_values(condition), *(as_values(v, None if like is None else like.dtype) for v in (x, y))
        )
    flags = condition.to_sparse()
    return raw.GatherNd(flags.indices, raw.Where(flags.values))


def _flattened_alike(data: Any, selector: Values) -> tuple[list[RowPartition], Values, Tensor]:
    """The partitions of all the selector's axes, the items of the data that it is about, and itself as a vector."""
    dtype, depth = splits_type_of([data, selector]), rank_of(selector) - 1
    sizes.require(depth < rank_of(data), _MISMATCH)
    items, selector = deepened(data, depth, dtype), deepened(selector, depth, dtype)
    sizes.require(count_rows(items) == count_rows(selector), _MISMATCH)
    for rows in partitions_of(selector):
        check_same(rows, items.row_partition, _MISMATCH)
        items = items.values
    return partitions_of(selector), items, flat_values_of(selector)


@register(arrays.boolean_mask, RaggedTensor)
def _masked(tensor: Any, mask: Any, axis: Any = None, name: str | None = None) -> Any:
    raise errors.BadValueError("boolean_mask does not take a ragged tensor; ragged.boolean_mask does")


def boolean_mask(data: Any, mask: Any, name: str | None = None) -> Any:
    """Keeps the items where the mask is true, and all the mask's axes."""
    flags = as_values(mask, dtypes.bool_)
    sizes.require(rank_of(flags) > 0, "a mask needs at least one axis")
    partitions, items, flags = _flattened_alike(as_values(data), flags)
    kept = take_rows(items, raw.Where(flags)[:, 0])
    if not partitions:
        return kept
    *outer, last = (rows.row_splits() for rows in partitions)
    earlier = RowPartition.from_row_lengths(sizes.cast(flags, last.dtype), validate=False).row_splits()
    return divided(kept, list(map(RowPartition, [*outer, raw.GatherV2(earlier, last, 0)])))


def stack_dynamic_partitions(data: Any, partitions: Any, num_partitions: Any, name: str | None = None) -> RaggedTensor:
    """Row `i` holds, in order, the items whose partition is `i`."""
    x, ids = as_values(data), as_values(partitions)
    dtype = x.row_splits.dtype if isinstance(x, RaggedTensor) else ids.dtype
    if rank_of(ids) == 0:
        x, ids = x[None], ids[None]
    shapes.merge(ids.shape, x.shape[: rank_of(ids)])
    _, items, ids = _flattened_alike(x, ids)
    order = arrays.argsort(ids, stable=True)
    rows = RowPartition.from_value_rowids(
        sizes.cast(raw.GatherV2(ids, order, 0), dtype), sizes.cast(num_partitions, dtype)
    )
    return RaggedTensor(
        take_rows(items, order), rows.with_dtype(splits_type_of([items]) if partitions_of(items) else dtype)
    )


@register(arrays.dynamic_partition, RaggedTensor)
def _dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: str | None = None) -> list[Any]:
    stacked = stack_dynamic_partitions(data, partitions, num_partitions)
    return [stacked[index] for index in range(num_partitions)]
