"""Turning a ragged tensor into a sparse or a padded dense one."""

import math
from typing import Any

import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call, shape_of, unbroadcast
from tensorlet.core.registry import gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.arrays.common import check_indices, check_size, int32, single, size_along
from tensorlet.ops.ragged.partitions import check_splits, row_ids, splits_of
from tensorlet.ops.sparse.common import positions


def _coordinates(nested: list[Array]) -> tuple[list[Array], list[int]]:
    """Where each value lies on each of the outer axes, and the smallest sizes that hold them all."""
    sizes = [len(nested[0]) - 1]
    coordinates = [np.arange(sizes[0], dtype=np.int64)]
    for splits in nested:
        rows = row_ids(splits)
        coordinates = [*(outer[rows] for outer in coordinates), np.arange(len(rows)) - splits[rows]]
        sizes.append(int(coordinates[-1].max(initial=-1)) + 1)
    return coordinates, sizes


def _sparse_shapes(nested: list[Fact], values: Fact) -> list[Shape]:
    count, rank = shapes.size(values.shape), values.rank and values.rank + len(nested)
    return [(count, rank), (count,), (rank,)]


@op(
    "RaggedTensorToSparse(rt_nested_splits: RAGGED_RANK * Tsplits, rt_dense_values: T)"
    " -> (sparse_indices: int64, sparse_values: T, sparse_dense_shape: int64)",
    "RAGGED_RANK: int >= 1; T: type; Tsplits: indices = int64",
    shape=_sparse_shapes,
)
def ragged_tensor_to_sparse(nested: list[Array], values: Array) -> tuple[Array, Array, Array]:
    check_splits(nested, len(values))
    outer, sizes = _coordinates(nested)
    items, *inner = np.indices(values.shape, np.int64).reshape(values.ndim, values.size)
    indices = np.stack([axis[items] for axis in outer] + inner, 1)
    return indices, values.reshape(-1), np.array([*sizes, *values.shape[1:]], np.int64)


@gradient("RaggedTensorToSparse")
def _to_sparse_gradient(call: Call, _: None, grad: Tensor, __: None) -> list[Any]:
    *nested, values = call.inputs
    return [*[None] * len(nested), raw.Reshape(grad, shape_of(values))]


def _as_splits(partitions: list[Array], kinds: tuple[str, ...]) -> list[Array]:
    """Row splits for partitions that may also be given as the row of each item."""
    nested, count = [], None
    for partition, kind in zip(partitions, kinds, strict=True):
        if kind == "FIRST_DIM_SIZE" and count is None:
            count = single(partition, "the first size")
            continue
        if kind == "VALUE_ROWIDS" and count is not None:
            check_size((count,), 8)
            check_indices(partition, count, "row ids")
            if (partition[1:] < partition[:-1]).any():
                raise errors.InvalidArgumentError("row ids must be sorted")
            partition = splits_of(np.bincount(partition, minlength=count))
        elif kind != "ROW_SPLITS":
            raise errors.InvalidArgumentError(f"the row partition types {kinds} are not supported")
        nested.append(partition)
        count = partition.item(-1)
    return nested


def _outer_rank(row_partition_types: tuple[str, ...]) -> int:
    return len(row_partition_types) + (row_partition_types[0] != "FIRST_DIM_SIZE")


def _dense_shape(
    shape: Fact, values: Fact, default: Fact, partitions: list[Fact], *, row_partition_types: tuple[str, ...]
) -> Shape:
    asked = shapes.as_shape(shape.ints()) if shape.rank == 1 else None
    return shapes.merge(asked, values.shape and (None,) * _outer_rank(row_partition_types) + values.shape[1:])


@op(
    "RaggedTensorToTensor(shape: Tshape, values: T, default_value: T,"
    " row_partition_tensors: num_row_partition_tensors * Tindex) -> (result: T)",
    "T: type; Tindex: indices; Tshape: indices; num_row_partition_tensors: int >= 1; row_partition_types: list(string)",
    shape=_dense_shape,
)
def ragged_tensor_to_tensor(
    shape: Array, values: Array, default: Array, partitions: list[Array], *, row_partition_types: tuple[str, ...]
) -> Array:
    """Pads or cuts to `shape`, where -1, for one size or for the whole, asks for just enough room."""
    nested, inner = _as_splits(partitions, row_partition_types), values.shape[1:]
    check_splits(nested, len(values))
    coordinates, needed = _coordinates(nested)
    if default.ndim > len(inner):
        raise errors.InvalidArgumentError(f"default_value must broadcast to the shape {shapes.show(inner)}")
    sizes = needed
    if shape.tolist() != -1:
        asked = shapes.merge(shapes.as_shape(shape.tolist()), (None,) * len(needed) + inner) or ()
        sizes = [least if size is None else size for size, least in zip(asked, needed, strict=False)]
    check_size(sizes, values.itemsize * math.prod(inner))
    result = np.empty((*sizes, *inner), values.dtype)
    result[...] = default
    if any(size < least for size, least in zip(sizes, needed, strict=True)):
        inside = np.all([axis < size for axis, size in zip(coordinates, sizes, strict=True)], 0)
        coordinates, values = [axis[inside] for axis in coordinates], values[inside]
    result[tuple(coordinates)] = values
    return result


@gradient("RaggedTensorToTensor")
def _to_dense_gradient(call: Call, grad: Tensor) -> list[Any]:
    _, values, default, *partitions = call.inputs
    kinds = call.attrs["row_partition_types"]
    outer = shape_of(call.output)[: _outer_rank(kinds)]
    sources = raw.RaggedTensorToTensor(outer, positions(values), -1, partitions, row_partition_types=kinds)
    of_values = raw.UnsortedSegmentSum(grad, sources, size_along(values, 0))
    if not call.needs[2]:
        return [None, of_values]
    return [None, of_values, unbroadcast(raw.UnsortedSegmentSum(grad, int32(sources < 0), 2)[1], default)]
