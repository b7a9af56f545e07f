"""Ops whose values decide the size of their result: distinct elements, differences and the places of nonzeros."""

import itertools
import math
from typing import Any

import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.registry import no_gradient, op
from tensorlet.core.shapes import Shape


def _check_vector(x: Array, name: str) -> None:
    if x.ndim != 1:
        raise errors.InvalidArgumentError(f"{name} must be a vector, not of shape {shapes.show(x.shape)}")


def _unique_axis(axis: Array | None, rank: int) -> int:
    if axis is not None and axis.shape not in ((0,), (1,)):
        raise errors.InvalidArgumentError(f"the axis must be a vector of at most one element, not {axis.tolist()}")
    if axis is not None and axis.size:
        return shapes.axis(axis[0], rank)
    if rank != 1:
        raise errors.InvalidArgumentError(f"without an axis the input must be a vector, not of rank {rank}")
    return 0


def _unique(x: Array, axis: Array | None, index_type: DType) -> tuple[Array, Array]:
    """Distinct slices in order of appearance. Hashing keeps that order, takes strings and holds NaNs apart."""
    along = _unique_axis(axis, x.ndim)
    slices = x.swapaxes(0, along)
    row_shape = slices.shape[1:]
    items = x.tolist() if x.ndim == 1 else list(map(tuple, slices.reshape(len(slices), math.prod(row_shape)).tolist()))
    numbers = dict(zip(dict.fromkeys(items), itertools.count()))
    distinct = np.array(list(numbers), x.dtype).reshape(len(numbers), *row_shape).swapaxes(0, along)
    return distinct, np.fromiter(map(numbers.__getitem__, items), index_type.numpy, len(items))


def _unique_shapes(x: Fact, axis: Fact | None = None) -> list[Shape]:
    if axis is None:
        return [(None,), shapes.with_rank(x.shape, 1)]
    if x.shape is None or axis.value is None:
        return [shapes.unknown(x.rank), (None,)]
    along = _unique_axis(axis.value, len(x.shape))
    return [(*x.shape[:along], None, *x.shape[along + 1 :]), (x.shape[along],)]


def _counted_shapes(x: Fact, axis: Fact | None = None) -> list[Shape]:
    return [*_unique_shapes(x, axis), (None,)]


_ATTRS = "T: type; out_idx: indices = int32"
_AXIS_ATTRS = f"{_ATTRS}; Taxis: indices = int64"


@op("Unique(x: T) -> (y: T, idx: out_idx)", _ATTRS, shape=_unique_shapes)
@op("UniqueV2(x: T, axis: Taxis) -> (y: T, idx: out_idx)", _AXIS_ATTRS, shape=_unique_shapes)
def unique(x: Array, axis: Array | None = None, *, out_idx: DType) -> tuple[Array, Array]:
    return _unique(x, axis, out_idx)


@op("UniqueWithCounts(x: T) -> (y: T, idx: out_idx, count: out_idx)", _ATTRS, shape=_counted_shapes)
@op("UniqueWithCountsV2(x: T, axis: Taxis) -> (y: T, idx: out_idx, count: out_idx)", _AXIS_ATTRS, shape=_counted_shapes)
def unique_with_counts(x: Array, axis: Array | None = None, *, out_idx: DType) -> tuple[Array, Array, Array]:
    distinct, numbers = _unique(x, axis, out_idx)
    return distinct, numbers, np.bincount(numbers).astype(out_idx.numpy)


def _difference_shapes(x: Fact, y: Fact) -> list[Shape]:
    # Graphs list the axes that a product or a tensordot leaves over this way, and shapes depend on that list.
    if x.value is None or y.value is None:
        return [(None,), (None,)]
    return [_absent(x.value, y.value).shape] * 2


def _absent(x: Array, y: Array) -> Array:
    _check_vector(x, "x")
    _check_vector(y, "y")
    return np.flatnonzero(~np.fromiter(map(set(y.tolist()).__contains__, x.tolist()), bool, len(x)))


@op("ListDiff(x: T, y: T) -> (out: T, idx: out_idx)", _ATTRS, shape=_difference_shapes)
def list_difference(x: Array, y: Array, *, out_idx: DType) -> tuple[Array, Array]:
    places = _absent(x, y)
    return x[places], places.astype(out_idx.numpy)


no_gradient("ListDiff")


@op("Where(input: T) -> (index: int64)", "T: numbers|quantized|bool = bool", shape=lambda x: (None, x.rank))
def where(x: Array) -> Any:
    if x.ndim == 0:
        raise errors.InvalidArgumentError("the input must have at least one axis")
    # NumPy finds flat places several times sooner than coordinates.
    places = x.reshape(-1).nonzero()[0].astype(np.int64, copy=False)
    if x.ndim == 1:
        return places[:, None]
    indices = np.empty((len(places), x.ndim), np.int64)
    for axis in range(x.ndim - 1, 0, -1):
        places, indices[:, axis] = np.divmod(places, x.shape[axis] or 1)
    indices[:, 0] = places
    return indices
