"""Reductions and scans along ragged axes."""

import functools
from collections.abc import Callable
from typing import Any

from tensorlet.api import arrays, math
from tensorlet.api.dispatch import register
from tensorlet.core import dtypes, errors, sizes
from tensorlet.core.apply import raw
from tensorlet.core.composites.indexing import with_new_axis
from tensorlet.core.composites.partitions import RowPartition, check_same
from tensorlet.core.composites.ragged import (
    RaggedTensor,
    Values,
    as_values,
    partitions_of,
    positive_axis,
    rank_of,
    splits_type_of,
)

_Function = Callable[..., Any]


def by_segment(combine: _Function, data: Values, ids: Values, count: Any) -> Any:
    """Combines the rows of each segment column by column, so that the longest of them gives the result's length."""
    if isinstance(ids, RaggedTensor):
        if not isinstance(data, RaggedTensor):
            raise errors.BadValueError("ragged segment ids need ragged data")
        check_same(ids.row_partition, data.row_partition, "the shape of the segment ids must start that of the data")
        return by_segment(combine, data.values, ids.values, count)
    if not isinstance(data, RaggedTensor):
        return combine(data, ids, count)
    rows = RowPartition.from_row_lengths(raw.Maximum(raw.UnsortedSegmentMax(data.row_lengths(), ids, count), 0), False)
    owners = raw.GatherV2(ids, data.value_rowids(), 0)
    places = raw.GatherV2(rows.row_splits(), raw.Maximum(owners, 0), 0) + data.row_partition.offsets_in_rows()
    return RaggedTensor(by_segment(combine, data.values, raw.SelectV2(owners < 0, -1, places), rows.nvals()), rows)


def _along(plain: _Function, combine: _Function, x: Values, axis: int, keepdims: bool) -> Any:
    if not isinstance(x, RaggedTensor):
        return plain(x, axis, keepdims)
    if axis > 1:
        return x.with_values(_along(plain, combine, x.values, axis - 1, keepdims))
    if axis:
        result = by_segment(combine, x.values, x.value_rowids(), x.nrows())
    else:
        result = by_segment(combine, x.values, x.row_partition.offsets_in_rows(), x.bounding_shape(1))
    return with_new_axis(result, axis, x.row_splits.dtype) if keepdims else result


def reduced(plain: _Function, combine: _Function, x: RaggedTensor, axis: Any, keepdims: bool | None) -> Any:
    """A reduction, given as a function of plain tensors and as one of unsorted segments."""
    if axis is None:
        total = plain(x.flat_values, None, False)
        return sizes.reshape(total, [1] * rank_of(x)) if keepdims else total
    axes = sizes.known(axis)
    sizes.require(axes is not None, "the axis of a ragged reduction must be a constant")
    for index in sorted({positive_axis(a, x) for a in (axes if isinstance(axes, list) else [axes])}, reverse=True):
        x = _along(plain, combine, x, index, bool(keepdims))
    return x


def _reduction(plain: _Function, combine: _Function) -> _Function:
    def reduce(input_tensor: RaggedTensor, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
        return reduced(plain, combine, input_tensor, axis, keepdims)

    return register(plain, RaggedTensor)(reduce)


def _of_flags(combine: _Function) -> _Function:
    return lambda flags, ids, count: combine(sizes.cast(flags, dtypes.int32), ids, count) > 0


_sum = _reduction(math.reduce_sum, raw.UnsortedSegmentSum)
_max = _reduction(math.reduce_max, raw.UnsortedSegmentMax)
_reduction(math.reduce_prod, raw.UnsortedSegmentProd)
_reduction(math.reduce_min, raw.UnsortedSegmentMin)
_reduction(math.reduce_all, _of_flags(raw.UnsortedSegmentMin))
_reduction(math.reduce_any, _of_flags(raw.UnsortedSegmentMax))


def _quotient(total: Values, count: Values) -> Any:
    """Both have the same rows, which there is no need to check."""
    if isinstance(total, RaggedTensor) and isinstance(count, RaggedTensor):
        return total.with_flat_values(total.flat_values / count.flat_values)
    return total / count


@register(math.reduce_mean, RaggedTensor)
def _mean(input_tensor: RaggedTensor, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
    ones = input_tensor.with_flat_values(raw.OnesLike(input_tensor.flat_values))
    return _quotient(_sum(input_tensor, axis, keepdims), _sum(ones, axis, keepdims))


@register(math.reduce_variance, RaggedTensor)
def _variance(input_tensor: RaggedTensor, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
    sizes.require(not input_tensor.dtype.is_complex, "the variance of a ragged tensor needs real values")
    mean = _mean(input_tensor, axis, keepdims)
    return math.maximum(_mean(input_tensor * input_tensor, axis, keepdims) - mean * mean, 0)


@register(math.reduce_std, RaggedTensor)
def _deviation(input_tensor: RaggedTensor, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
    return math.sqrt(_variance(input_tensor, axis, keepdims))


@register(math.softmax, RaggedTensor)
def _softmax(logits: RaggedTensor, axis: Any = None, name: str | None = None) -> Any:
    axis = -1 if axis is None else axis
    powers = math.exp(logits - _max(logits, axis, keepdims=True))
    return powers / _sum(powers, axis, keepdims=True)


def _segmented(combine: _Function, data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Any:
    values, ids = as_values(data), as_values(segment_ids)
    splits_type_of([values, ids])
    return by_segment(combine, values, ids, num_segments)


for _function in (
    math.unsorted_segment_sum,
    math.unsorted_segment_prod,
    math.unsorted_segment_min,
    math.unsorted_segment_max,
):
    register(_function, RaggedTensor)(functools.partial(_segmented, _function))


def _averaged(weigh: _Function, data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Any:
    total, count = (math.unsorted_segment_sum(x, segment_ids, num_segments) for x in (data, arrays.ones_like(data)))
    return _quotient(total, weigh(count))


register(math.unsorted_segment_mean, RaggedTensor)(functools.partial(_averaged, arrays.identity))
register(math.unsorted_segment_sqrt_n, RaggedTensor)(functools.partial(_averaged, math.sqrt))


@register(math.cumsum, RaggedTensor)
def _cumsum(
    x: RaggedTensor, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Any:
    index, flat = positive_axis(axis, x), x.flat_values
    if index > x.ragged_rank:
        return x.with_flat_values(math.cumsum(flat, index - x.ragged_rank, exclusive, reverse))
    if index < x.ragged_rank:
        sums = math.cumsum(x.to_tensor(), index, exclusive, reverse)
        return RaggedTensor.from_tensor(sums, lengths=x.nested_row_lengths(), row_splits_dtype=x.row_splits.dtype)
    rows = partitions_of(x)[-1]
    firsts = raw.GatherV2(rows.row_limits() - 1 if reverse else rows.row_starts(), rows.value_rowids(), 0)
    earlier_rows = raw.GatherV2(math.cumsum(flat, 0, exclusive=True, reverse=reverse), firsts, 0)
    return x.with_flat_values(math.cumsum(flat, 0, exclusive, reverse) - earlier_rows)
