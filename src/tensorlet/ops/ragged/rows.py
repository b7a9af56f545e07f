"""Making and picking ragged rows."""

import math
from typing import Any

import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call, IndexedSlices, shape_of
from tensorlet.core.registry import composite, gradient, no_gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.arrays.common import check_indices, check_size
from tensorlet.ops.arrays.gather import take
from tensorlet.ops.ragged.partitions import check_splits, row_ids, splits_of
from tensorlet.ops.sparse.common import positions


def _splits_shape(rows: int | None) -> Shape:
    return (None if rows is None else rows + 1,)


def _range_shapes(*bounds: Fact) -> list[Shape]:
    vectors = [bound.shape for bound in bounds if bound.shape != ()] or [(1,)]
    return [_splits_shape(next((shape[0] for shape in vectors if shape and shape[0] is not None), None)), (None,)]


@op(
    "RaggedRange(starts: T, limits: T, deltas: T) -> (rt_nested_splits: Tsplits, rt_dense_values: T)",
    "T: indices|float32|float64|bfloat16 = int32; Tsplits: indices = int64",
    shape=_range_shapes,
)
def ragged_range(starts: Array, limits: Array, deltas: Array, *, Tsplits: DType) -> tuple[Array, Array]:
    given = {bound.shape for bound in (starts, limits, deltas)} - {()}
    if len(given) > 1 or any(len(shape) > 1 for shape in given):
        raise errors.InvalidArgumentError("starts, limits and deltas must be scalars or vectors of one length")
    starts, limits, deltas = np.broadcast_arrays(np.atleast_1d(starts), limits, deltas)
    if not deltas.all():
        raise errors.InvalidArgumentError("deltas must not be 0")
    if starts.dtype.kind == "i":
        lengths = np.maximum(-((starts.astype(np.int64) - limits) // deltas), 0)
    else:
        lengths = np.maximum(np.ceil((limits - starts) / deltas), 0)
    check_size((int(lengths.sum(dtype=np.float64)),), 8)
    splits = splits_of(lengths.astype(np.int64))
    rows = row_ids(splits)
    steps = (np.arange(len(rows)) - splits[rows]).astype(starts.dtype)
    return splits.astype(Tsplits.numpy), starts[rows] + steps * deltas[rows]


no_gradient("RaggedRange")


def _gathered_shapes(nested: list[Fact], values: Fact, indices: Fact, *, OUTPUT_RAGGED_RANK: int) -> list[Shape]:
    dims = indices.shape or ()
    outer = [_splits_shape(shapes.size(dims[: axis + 1])) for axis in range(len(dims))]
    return [*[*outer, *[(None,)] * OUTPUT_RAGGED_RANK][:OUTPUT_RAGGED_RANK], values.shape and (None, *values.shape[1:])]


@op(
    "RaggedGather(params_nested_splits: PARAMS_RAGGED_RANK * Tsplits, params_dense_values: Tvalues, indices: Tindices)"
    " -> (output_nested_splits: OUTPUT_RAGGED_RANK * Tsplits, output_dense_values: Tvalues)",
    "Tvalues: type; Tindices: indices; Tsplits: indices = int64; PARAMS_RAGGED_RANK: int >= 1;"
    " OUTPUT_RAGGED_RANK: int >= 0",
    shape=_gathered_shapes,
)
def ragged_gather(
    nested: list[Array], values: Array, indices: Array, *, OUTPUT_RAGGED_RANK: int
) -> tuple[list[Array], Array]:
    if len(nested) + indices.ndim - 1 != OUTPUT_RAGGED_RANK:
        raise errors.InvalidArgumentError(f"the result has ragged rank {len(nested) + indices.ndim - 1}")
    check_splits(nested, len(values))
    check_indices(indices, len(nested[0]) - 1)
    result = [np.arange(math.prod(indices.shape[:axis]) + 1) * indices.shape[axis] for axis in range(1, indices.ndim)]
    picked = indices.reshape(-1).astype(np.int64)
    for splits in nested:
        starts = splits[picked]
        result.append(splits_of(splits[picked + 1] - starts))
        rows = row_ids(result[-1])
        picked = np.arange(len(rows)) + (starts - result[-1][:-1])[rows]
    return [splits.astype(nested[0].dtype) for splits in result[not indices.ndim :]], take(values, picked)


@gradient("RaggedGather")
def _gather_gradient(call: Call, *grads: Tensor) -> list[Any]:
    *nested, values, indices = call.inputs
    _, sources = raw.RaggedGather(nested, positions(values), indices, **call.pick("OUTPUT_RAGGED_RANK"))
    return [*[None] * len(nested), IndexedSlices(grads[-1], sources, shape_of(values))]


@composite(
    "RaggedFillEmptyRows(value_rowids: int64, values: T, nrows: int64, default_value: T)"
    " -> (output_value_rowids: int64, output_values: T, empty_row_indicator: bool, reverse_index_map: int64)",
    "T: type",
)
def ragged_fill_empty_rows(rows: Tensor, values: Tensor, count: Tensor, default: Tensor) -> Any:
    indices, *others = raw.SparseFillEmptyRows(raw.ExpandDims(rows, 1), values, raw.ExpandDims(count, 0), default)
    return raw.Reshape(indices, [-1]), *others


@composite(
    "RaggedFillEmptyRowsGrad(reverse_index_map: int64, grad_values: T) -> (d_values: T, d_default_value: T)", "T: type"
)
def ragged_fill_empty_rows_grad(targets: Tensor, grad: Tensor) -> Any:
    return raw.SparseFillEmptyRowsGrad(targets, grad)
