"""Counting the values in each row of a sparse or a ragged tensor."""

from typing import Any

import numpy as np

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.registry import no_gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.ops.arrays.common import scalar, total, zeros
from tensorlet.ops.ragged.partitions import check_splits, row_ids
from tensorlet.ops.sparse.common import check_dense_shape, check_sparse, grouped, length, sparse_shapes

_ATTRS = "Tidx: indices; T: indices|float32|float64; binary_output: bool = False"


def _count(rows: Array, count: int, values: Array, size: Array, weights: Array, binary: bool) -> Array:
    result = zeros((count, scalar(size, "size")), weights.dtype)
    if values.min(initial=0) < 0:
        raise errors.InvalidArgumentError("the values must not be negative")
    if weights.size and weights.shape != values.shape:
        raise errors.InvalidArgumentError("weights must be empty or have the shape of the values")
    inside = values < size
    bins = rows[inside], values[inside]
    if binary:
        result[bins] = 1
    else:
        np.add.at(result, bins, weights[inside] if weights.size else 1)
    return result


def _sparse_counts_shape(indices: Fact, values: Fact, dense_shape: Fact, size: Fact, weights: Fact) -> Shape:
    sizes = dense_shape.ints()
    return None if sizes is None else (*sizes[: len(sizes) > 1], size.scalar())


@op(
    "SparseBincount(indices: int64, values: Tidx, dense_shape: int64, size: Tidx, weights: T) -> (output: T)",
    _ATTRS,
    shape=_sparse_counts_shape,
)
def sparse_bincount(
    indices: Array, values: Array, dense_shape: Array, size: Array, weights: Array, *, binary_output: bool
) -> Any:
    check_sparse(indices, values, dense_shape)
    if dense_shape.size == 1:
        return _count(np.zeros(len(values), np.intp), 1, values, size, weights, binary_output)[0]
    check_dense_shape(dense_shape, indices)
    return _count(indices[:, 0], dense_shape.item(0), values, size, weights, binary_output)


@op(
    "RaggedBincount(splits: int64, values: Tidx, size: Tidx, weights: T) -> (output: T)",
    _ATTRS,
    shape=lambda splits, values, size, weights: (total([length(splits), -1]), size.scalar()),
)
def ragged_bincount(splits: Array, values: Array, size: Array, weights: Array, *, binary_output: bool) -> Array:
    check_splits([splits], values.size)
    return _count(row_ids(splits), len(splits) - 1, values.reshape(-1), size, weights.reshape(-1), binary_output)


_INTO_SPARSE = "(output_indices: int64, output_values: output_type, output_dense_shape: int64)"
_INTO_SPARSE_ATTRS = (
    "T: indices; minlength: int >= -1 = -1; maxlength: int >= -1 = -1; binary_output: bool; "
    "output_type: indices|float32|float64"
)


def _count_into_sparse(
    rows: Array | None, count: int, values: Array, weights: Array, minlength: int, maxlength: int, binary: bool
) -> tuple[Array, Array, Array]:
    """Counts by row. Without `rows`, all the values are counted together, into a vector."""
    if values.min(initial=0) < 0 or (weights.size and weights.shape != values.shape):
        raise errors.InvalidArgumentError("expected no negative values, and weights that are empty or match the values")
    values = values.reshape(-1)
    counted = values < maxlength if maxlength >= 0 else slice(None)
    indices, groups = grouped(np.column_stack([values] if rows is None else [rows, values])[counted].astype(np.int64))
    counts = np.full(len(indices), binary, weights.dtype)
    if not binary:
        np.add.at(counts, groups, weights.reshape(-1)[counted] if weights.size else 1)
    width = maxlength if maxlength >= 0 else max(minlength, indices[:, -1].max(initial=0) + 1)
    return indices, counts, np.array([width] if rows is None else [count, width], np.int64)


@op(
    f"DenseCountSparseOutput(values: T, weights: output_type) -> {_INTO_SPARSE}",
    _INTO_SPARSE_ATTRS,
    shape=lambda values, weights: sparse_shapes(values.rank),
)
def count_dense(values: Array, weights: Array, *, minlength: int, maxlength: int, binary_output: bool) -> Any:
    if values.ndim not in (1, 2):
        raise errors.InvalidArgumentError("the values must be a vector or a matrix")
    rows = np.arange(len(values)).repeat(values.shape[1]) if values.ndim == 2 else None
    return _count_into_sparse(rows, len(values), values, weights, minlength, maxlength, binary_output)


@op(
    f"RaggedCountSparseOutput(splits: int64, values: T, weights: output_type) -> {_INTO_SPARSE}",
    _INTO_SPARSE_ATTRS,
    shape=lambda splits, values, weights: sparse_shapes(2),
)
def count_ragged(
    splits: Array, values: Array, weights: Array, *, minlength: int, maxlength: int, binary_output: bool
) -> Any:
    check_splits([splits], values.size)
    if len(splits) < 2 or splits[-1] != values.size:
        raise errors.InvalidArgumentError("the splits must make at least one row, and end with the number of values")
    return _count_into_sparse(row_ids(splits), len(splits) - 1, values, weights, minlength, maxlength, binary_output)


def _counted_rank(dense_shape: Fact) -> int | None:
    [rank] = dense_shape.shape or [None]
    return rank and min(rank, 2)


@op(
    f"SparseCountSparseOutput(indices: int64, values: T, dense_shape: int64, weights: output_type) -> {_INTO_SPARSE}",
    _INTO_SPARSE_ATTRS,
    shape=lambda indices, values, dense_shape, weights: sparse_shapes(_counted_rank(dense_shape)),
)
def count_sparse(
    indices: Array,
    values: Array,
    dense_shape: Array,
    weights: Array,
    *,
    minlength: int,
    maxlength: int,
    binary_output: bool,
) -> Any:
    check_sparse(indices, values, dense_shape)
    if not dense_shape.size or ((indices < 0) | (indices >= dense_shape)).any():
        raise errors.InvalidArgumentError(f"the indices must lie within the shape {dense_shape.tolist()}")
    rows = indices[:, 0] if dense_shape.size > 1 else None
    return _count_into_sparse(rows, dense_shape.item(0), values, weights, minlength, maxlength, binary_output)


no_gradient(
    "SparseBincount", "RaggedBincount", "DenseCountSparseOutput", "RaggedCountSparseOutput", "SparseCountSparseOutput"
)
