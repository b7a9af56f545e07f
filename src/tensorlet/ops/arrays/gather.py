"""Picking slices of a tensor by their indices."""

import math
from typing import Any

import numpy as np

from tensorlet.core import errors, limits, shapes
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call, IndexedSlices, shape_of
from tensorlet.core.registry import decomposition, gradient, op
from tensorlet.core.shapes import Dims, Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.arrays.common import (
    carrying,
    check_indices,
    int32,
    join_sizes,
    rank_of,
    scalar,
    static_or_int32,
    tracked,
    vector,
    zeros,
)


def _gather_layout(params: Dims, indices: Dims, axis: int, batch_dims: int) -> tuple[int, int, Any]:
    """The axis and the number of batch axes, counted from the front, and the result's shape."""
    axis = shapes.axis(axis, len(params))
    if not batch_dims:
        return axis, 0, (*params[:axis], *indices, *params[axis + 1 :])
    count = batch_dims + len(indices) * (batch_dims < 0)
    if not 0 <= count <= min(axis, len(indices)):
        raise errors.InvalidArgumentError(f"batch_dims {batch_dims} must not exceed the axis or the rank of indices")
    batch = shapes.merge(params[:count], indices[:count]) or ()
    return axis, count, (*batch, *params[count:axis], *indices[count:], *params[axis + 1 :])


def gather_fact(params: Fact, indices: Fact, axis: int | None = 0, batch_dims: int = 0) -> Fact | Shape:
    if params.shape is None or indices.shape is None:
        return None
    if axis is None:
        kept = -batch_dims if batch_dims < 0 else len(indices.shape) - batch_dims
        return shapes.unknown(len(params.shape) - 1 + kept)
    shape = _gather_layout(params.shape, indices.shape, axis, batch_dims)[2]
    elements, picks = tracked(params), tracked(indices)
    if elements is None or picks is None:
        return shape  # type: ignore[no-any-return]
    return carrying(params.dtype, shape, [elements[i] if i in range(len(elements)) else None for i in picks])  # type: ignore[index]


def take(params: Array, indices: Array, axis: int = 0, batch_dims: int = 0) -> Array:
    """What GatherV2 gives."""
    if not (indices.ndim or axis or batch_dims) and params.ndim and 0 <= (index := indices.item()) < len(params):
        return params[index, ...].copy()
    axis, batch_dims, shape = _gather_layout(params.shape, indices.shape, axis, batch_dims)
    if not params.size and 0 in shape:
        return np.empty(shape, params.dtype)
    check_indices(indices, params.shape[axis])
    if indices.size > params.shape[axis]:
        limits.check_tensor(shape, params.itemsize)
    if not batch_dims:
        return params.take(indices.reshape(-1), axis).reshape(shape)
    batch, outer = math.prod(params.shape[:batch_dims]), math.prod(params.shape[batch_dims:axis])
    rows = params.reshape(batch * outer * params.shape[axis], -1)
    firsts = np.arange(0, len(rows), params.shape[axis]).reshape(batch, outer, 1)
    return rows.take(firsts + indices.reshape(batch, 1, -1), 0).reshape(shape)


@op(
    "GatherV2(params: Tparams, indices: Tindices, axis: Taxis) -> (output: Tparams)",
    "batch_dims: int = 0; Tparams: type; Tindices: indices|int16; Taxis: indices",
    shape=lambda params, indices, axis, *, batch_dims: gather_fact(params, indices, axis.scalar(), batch_dims),
)
def gather_v2(params: Array, indices: Array, axis: Array, *, batch_dims: int) -> Array:
    return take(params, indices, scalar(axis, "axis"), batch_dims)


op(
    "Gather(params: Tparams, indices: Tindices) -> (output: Tparams)",
    "validate_indices: bool = True; Tparams: type; Tindices: indices",
    shape=gather_fact,
    ignores="validate_indices",
)(take)
decomposition("Gather")(lambda params, indices: raw.GatherV2(params, indices, 0))


@gradient("Gather", "GatherV2")
def _gather_gradient(call: Call, grad: Tensor) -> Any:
    params, indices = call.inputs[:2]
    indices = int32(indices) if indices.dtype.size < 4 else indices
    axis = static_or_int32(call.inputs[2]) if len(call.inputs) > 2 else 0
    if not isinstance(axis, int) or axis < 0:
        axis = axis % rank_of(params)
    sizes = shape_of(params)
    if isinstance(axis, int) and axis == 0:
        if indices.ndim != 1:
            grad = raw.Reshape(grad, join_sizes([raw.Size(indices)], sizes[1:]))
            indices = raw.Reshape(indices, [-1])
        return IndexedSlices(grad, indices, sizes)
    batch_dims = call.attrs["batch_dims"]
    batch_dims = batch_dims + rank_of(indices) if batch_dims < 0 else batch_dims
    # Seen as a matrix, params has one row for each position on the axes up to the gathered one.
    batch, outer, inner = (
        raw.Prod(part, 0) for part in (sizes[:batch_dims], sizes[batch_dims:axis], sizes[axis + 1 :])
    )
    picked = raw.Prod(shape_of(indices)[batch_dims:], 0)
    firsts = raw.Reshape(raw.Range(0, batch * outer, 1) * sizes[axis], [batch, outer, 1])
    rows = firsts + raw.Reshape(int32(indices), [batch, 1, picked])
    summed = raw.UnsortedSegmentSum(raw.Reshape(grad, [batch, outer, picked, inner]), rows, batch * outer * sizes[axis])
    return raw.Reshape(summed, sizes)


def ignores_bad_indices(policy: str) -> bool:
    if policy not in ("", "DEFAULT", "ERROR", "IGNORE"):
        raise errors.InvalidArgumentError(f"bad_indices_policy must be DEFAULT, ERROR or IGNORE, not {policy!r}")
    return policy == "IGNORE"


def flat_positions(indices: Array, shape: tuple[int, ...], ignore_bad: bool = False) -> tuple[Array, Array | None]:
    """Turns the rows of a matrix of coordinates into positions on the leading axes of `shape`, merged into one.

    Rows that point outside are an error, or else are left out; the second result then says which rows were kept.
    """
    leading = shape[: indices.shape[1]]
    if not leading:
        return np.zeros(len(indices), np.intp), None
    try:
        return np.ravel_multi_index(tuple(indices.T), leading), None
    except ValueError:
        inside: Any = ((indices >= 0) & (indices < leading)).all(1)
    if not ignore_bad and not inside.all():
        row = int(inside.argmin())
        raise errors.InvalidArgumentError(f"indices[{row}] = {indices[row].tolist()} is outside shape {list(shape)}")
    return indices[inside] @ np.array([math.prod(leading[axis + 1 :]) for axis in range(len(leading))]), inside


def gather_nd_shape(params: Shape, indices: Shape) -> Any:
    if indices == () or params == ():
        raise errors.InvalidArgumentError("params and indices must not be scalars")
    if params is None or indices is None or indices[-1] is None:
        return None
    if indices[-1] > len(params):
        raise errors.InvalidArgumentError(f"indices of length {indices[-1]} are too long for {shapes.show(params)}")
    return (*indices[:-1], *params[indices[-1] :])


@op(
    "GatherNd(params: Tparams, indices: Tindices) -> (output: Tparams)",
    "Tparams: type; Tindices: indices|int16; bad_indices_policy: string = ''",
    shape=lambda params, indices: gather_nd_shape(params.shape, indices.shape),
)
def gather_nd(params: Array, indices: Array, *, bad_indices_policy: str = "") -> Array:
    shape, ignore_bad = gather_nd_shape(params.shape, indices.shape), ignores_bad_indices(bad_indices_policy)
    count, depth = math.prod(indices.shape[:-1]), indices.shape[-1]
    if not count:
        return np.empty(shape, params.dtype)
    if not params.size:
        raise errors.InvalidArgumentError(f"cannot gather from an empty tensor of shape {list(params.shape)}")
    limits.check_tensor(shape, params.itemsize)
    positions, kept = flat_positions(indices.reshape(count, depth), params.shape, ignore_bad)
    result = params.reshape(-1, *params.shape[depth:]).take(positions, 0)
    if kept is not None:
        found, result = result, zeros((count, *params.shape[depth:]), params.dtype)
        result[kept] = found
    return result.reshape(shape)


@gradient("GatherNd")
def _gather_nd_gradient(call: Call, grad: Tensor) -> Any:
    params, indices = call.inputs
    indices = int32(indices) if indices.dtype.size < 4 else indices
    if (indices.shape or ())[1:] == (1,):
        return IndexedSlices(grad, raw.Reshape(indices, [-1]), shape_of(params))
    return raw.ScatterNd(indices, grad, shape_of(params, indices.dtype), **call.pick("bad_indices_policy"))


@op(
    "UnravelIndex(indices: Tidx, dims: Tidx) -> (output: Tidx)",
    "Tidx: indices = int32",
    shape=lambda indices, dims: None if indices.shape is None else (*shapes.with_rank(dims.shape, 1), *indices.shape),
)
def unravel_index(indices: Array, dims: Array) -> Array:
    sizes = vector(dims, "dims")
    if indices.ndim > 1 or not indices.size or min(sizes, default=1) <= 0:
        raise errors.InvalidArgumentError("indices must be a scalar or a vector with elements, and dims positive")
    return np.array(np.unravel_index(indices, sizes), indices.dtype)
