"""Reductions over the rows that share an id, and counts."""

from typing import Any, Protocol

from tensorlet.api import arrays, dispatch
from tensorlet.api.arguments import choice
from tensorlet.api.factories import described, name_functions, one
from tensorlet.api.math.elementwise import divide, maximum, minimum, sqrt
from tensorlet.api.math.reductions import reduce_max
from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import convert
from tensorlet.core.tensor import Tensor

__all__ = [
    "bincount",
    "confusion_matrix",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_prod",
    "segment_sum",
    "unsorted_segment_max",
    "unsorted_segment_mean",
    "unsorted_segment_min",
    "unsorted_segment_prod",
    "unsorted_segment_sqrt_n",
    "unsorted_segment_sum",
]


class _Sorted(Protocol):
    def __call__(self, data: Any, segment_ids: Any, name: str | None = None) -> Tensor: ...


class _Unsorted(Protocol):
    def __call__(self, data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor: ...


def _sorted(op: str) -> _Sorted:
    return described(lambda data, segment_ids, name=None: one(name, op, data, segment_ids), op)


def _unsorted(op: str) -> _Unsorted:
    def reduce(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
        return one(name, op, data, segment_ids, num_segments)

    return dispatch.overridable(described(reduce, op))


segment_sum = _sorted("SegmentSum")
segment_mean = _sorted("SegmentMean")
segment_prod = _sorted("SegmentProd")
segment_max = _sorted("SegmentMax")
segment_min = _sorted("SegmentMin")
unsorted_segment_sum = _unsorted("UnsortedSegmentSum")
unsorted_segment_prod = _unsorted("UnsortedSegmentProd")
unsorted_segment_max = _unsorted("UnsortedSegmentMax")
unsorted_segment_min = _unsorted("UnsortedSegmentMin")
name_functions(globals())


def _sums_and_counts(data: Any, segment_ids: Any, num_segments: Any) -> tuple[Tensor, Tensor]:
    """The counts broadcast against the sums, and are 1 for an empty segment."""
    ids = convert(segment_ids)
    sums = unsorted_segment_sum(convert(data), ids, num_segments)
    counts = unsorted_segment_sum(arrays.ones_like(ids, sums.dtype), ids, num_segments)
    column = arrays.concat([arrays.shape(counts), arrays.ones([arrays.rank(sums) - 1], dtypes.int32)], 0)
    return sums, maximum(arrays.reshape(counts, column), 1)


@dispatch.overridable
def unsorted_segment_mean(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    return divide(*_sums_and_counts(data, segment_ids, num_segments), name)


@dispatch.overridable
def unsorted_segment_sqrt_n(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    sums, counts = _sums_and_counts(data, segment_ids, num_segments)
    return divide(sums, sqrt(counts), name)


@dispatch.overridable
def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    """How often each integer occurs: in all, or with `axis=-1` in each row."""
    choice("axis", axis, (None, 0, -1))
    if weights is not None and binary_output:
        raise errors.BadValueError("bincount takes weights or binary_output, not both")
    ids = convert(arr)
    ids = ids if ids.dtype.is_integer else arrays.cast(ids, dtypes.int32)
    size = maximum(reduce_max(ids), -1) + 1
    size = size if minlength is None else maximum(size, minlength)
    size = size if maxlength is None else minimum(size, maxlength)
    weights = arrays.zeros([0], dtype or ids.dtype) if weights is None else convert(weights)
    if axis != -1:
        ids, weights = arrays.reshape(ids, [-1]), arrays.reshape(weights, [-1])
    return one(name, "DenseBincount", ids, size, weights, binary_output=binary_output)


def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    weights: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """The count of each pair, with a row for each label and a column for each prediction."""
    rows, columns = arrays.cast(labels, dtypes.int64), arrays.cast(predictions, dtypes.int64)
    pairs = arrays.stack([arrays.reshape(rows, [-1]), arrays.reshape(columns, [-1])], 1)
    size = reduce_max(pairs) + 1 if num_classes is None else arrays.cast(num_classes, dtypes.int64)
    if weights is None:
        values = arrays.ones_like(pairs[:, 0], dtype)
    else:
        values = arrays.cast(weights, dtype)
        shapes.merge(values.shape, pairs[:, 0].shape)
    return arrays.scatter_nd(pairs, values, [size, size], name=name)
