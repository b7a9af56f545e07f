"""Dealing slices out to several tensors, and weaving them together again."""

from typing import Any

import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call, shape_of
from tensorlet.core.registry import gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.arrays.common import check_indices, zeros


def _slice_shape(data: Shape, indices: Shape) -> Any:
    """The shape of the slices of data that each index stands for."""
    if data is None or indices is None:
        return None
    if not shapes.compatible(data[: len(indices)], indices):
        raise errors.InvalidArgumentError(f"the shape {shapes.show(data)} must start with {shapes.show(indices)}")
    return data[len(indices) :]


def _partition_shapes(data: Fact, partitions: Fact, *, num_partitions: int) -> list[Shape]:
    inner = _slice_shape(data.shape, partitions.shape)
    if inner is None:
        return [None] * num_partitions
    ids = partitions.value
    return [(None if ids is None else int((ids == part).sum()), *inner) for part in range(num_partitions)]


@op(
    "DynamicPartition(data: T, partitions: int32) -> (outputs: num_partitions * T)",
    "num_partitions: int >= 1; T: type",
    shape=_partition_shapes,
)
def dynamic_partition(data: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    rows = data.reshape(partitions.size, *_slice_shape(data.shape, partitions.shape))
    check_indices(partitions, num_partitions, "partitions")
    ids = partitions.reshape(-1)
    return np.split(rows.take(ids.argsort(kind="stable"), 0), np.bincount(ids, minlength=num_partitions).cumsum()[:-1])


@gradient("DynamicPartition")
def _partition_gradient(call: Call, *grads: Tensor) -> Any:
    data, partitions = call.inputs
    places = raw.DynamicPartition(
        raw.Range(0, raw.Size(partitions), 1), raw.Reshape(partitions, [-1]), num_partitions=len(grads)
    )
    return raw.Reshape(raw.DynamicStitch(places, list(grads)), shape_of(data))


def _common_slice_shape(indices: Any, data: Any) -> Any:
    inner: Shape = None
    for places, part in zip(indices, data, strict=True):
        inner = shapes.merge(inner, _slice_shape(part.shape, places.shape))
    return inner


def _row_count(indices: list[Array]) -> int:
    return max(int(places.max(initial=-1)) for places in indices) + 1


def _stitch_shape(indices: list[Fact], data: list[Fact]) -> Shape:
    inner = _common_slice_shape(indices, data)
    known = [places.value for places in indices if places.value is not None]
    return None if inner is None else (_row_count(known) if len(known) == len(indices) else None, *inner)


def dynamic_stitch(indices: list[Array], data: list[Array]) -> Array:
    result = zeros((_row_count(indices), *_common_slice_shape(indices, data)), data[0].dtype)
    for places, part in zip(indices, data, strict=True):
        check_indices(places, len(result))
        result[places.reshape(-1)] = part.reshape(places.size, *result.shape[1:])
    return result


for _name in ("DynamicStitch", "ParallelDynamicStitch"):
    op(f"{_name}(indices: N * int32, data: N * T) -> (merged: T)", "N: int >= 1; T: type", shape=_stitch_shape)(
        dynamic_stitch
    )


@gradient("DynamicStitch", "ParallelDynamicStitch")
def _stitch_gradient(call: Call, grad: Tensor) -> list[Any]:
    indices = call.inputs[: call.attrs["N"]]
    return [None] * len(indices) + [raw.GatherV2(grad, places, 0) for places in indices]
