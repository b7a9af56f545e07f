"""Picking elements from tensors, and putting them in."""

from typing import Any, Protocol

from tensorlet.api import dispatch
from tensorlet.api.arguments import all_axes, dim, indices_of, known_rank, positive_axis, static_int
from tensorlet.api.arrays import creation, shaping
from tensorlet.api.arrays.casting import cast
from tensorlet.api.arrays.joining import concat
from tensorlet.api.arrays.shaping import reshape
from tensorlet.api.factories import described, name_functions, one
from tensorlet.core import errors, shapes
from tensorlet.core.apply import apply_named, convert
from tensorlet.core.tensor import Tensor
from tensorlet.runtime.variable import Variable

__all__ = [
    "boolean_mask",
    "dynamic_partition",
    "dynamic_stitch",
    "gather",
    "gather_nd",
    "newaxis",
    "scatter_nd",
    "slice",
    "strided_slice",
    "tensor_scatter_nd_add",
    "tensor_scatter_nd_max",
    "tensor_scatter_nd_min",
    "tensor_scatter_nd_sub",
    "tensor_scatter_nd_update",
    "unravel_index",
    "where",
]


@dispatch.overridable
def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Tensor:
    """Indices are always checked, whatever `validate_indices` says."""
    axis = batch_dims if axis is None else axis
    if isinstance(params, Variable) and not batch_dims and static_int(axis) == 0:
        return params.sparse_read(indices_of(indices))
    return one(name, "GatherV2", params, indices_of(indices), axis, batch_dims=batch_dims)


@dispatch.overridable
def gather_nd(
    params: Any, indices: Any, batch_dims: int = 0, name: str | None = None, bad_indices_policy: str = ""
) -> Tensor:
    indices, count = indices_of(indices), int(batch_dims)
    if count:
        params = convert(params)
        if not 0 < count < min(count + 1 if x.ndim is None else x.ndim for x in (params, indices)):
            raise errors.BadValueError(f"batch_dims is {count}, and must be less than the ranks of params and indices")
        column = concat([shaping.shape(indices)[:-1], [1]], 0)
        positions = [
            reshape(creation.range(dim(indices, axis)), where(all_axes(indices) == axis, -1, 1))
            for axis in range(count)
        ]
        indices = concat([*(shaping.broadcast_to(cast(p, indices.dtype), column) for p in positions), indices], -1)
    return one(name, "GatherNd", params, indices, bad_indices_policy=bad_indices_policy)


@dispatch.overridable
def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """Picks from `x` or `y`, with broadcasting. Without them, gives the indices of the true elements."""
    if (x is None) != (y is None):
        raise errors.BadValueError("where needs both x and y, or neither")
    return one(name, "Where", convert(condition)) if x is None else one(name, "SelectV2", condition, x, y)


@dispatch.overridable
def boolean_mask(tensor: Any, mask: Any, axis: Any = None, name: str | None = "boolean_mask") -> Tensor:
    """The slices where the mask is true. The mask spans as many axes as it has, from `axis` on."""
    x, mask = convert(tensor), convert(mask)
    if known_rank(mask, "the mask") == 0:
        raise errors.BadValueError("the mask cannot be a scalar")
    first = positive_axis(0 if axis is None else axis, x)
    last, sizes = first + mask.ndim, shaping.shape(x)
    if x.shape is not None and isinstance(first, int):
        shapes.merge(x.shape[first:last], mask.shape)
    if mask.ndim != 1:
        x = reshape(x, concat([sizes[:first], [one(None, "Prod", sizes[first:last], 0)], sizes[last:]], 0))
    return one(name, "GatherV2", x, shaping.squeeze(where(reshape(mask, [-1])), 1), first)


def slice(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    return one(name, "Slice", input_, begin, size)


def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: str | None = None,
) -> Tensor:
    """`var` changes nothing: to assign to a slice, index the variable."""
    masks = {"begin_mask": begin_mask, "end_mask": end_mask, "ellipsis_mask": ellipsis_mask}
    masks |= {"new_axis_mask": new_axis_mask, "shrink_axis_mask": shrink_axis_mask}
    strides = creation.ones_like(begin) if strides is None else strides
    return one(name, "StridedSlice", input_, begin, end, strides, **masks)


def scatter_nd(indices: Any, updates: Any, shape: Any, bad_indices_policy: str = "", name: str | None = None) -> Tensor:
    return one(name, "ScatterNd", indices, updates, shape, bad_indices_policy=bad_indices_policy)


class _Scatter(Protocol):
    def __call__(
        self, tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
    ) -> Tensor: ...


def _scatter(op: str) -> _Scatter:
    def scatter(
        tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
    ) -> Tensor:
        return one(name, op, tensor, indices, updates, bad_indices_policy=bad_indices_policy)

    return described(scatter, op)


tensor_scatter_nd_add = _scatter("TensorScatterAdd")
tensor_scatter_nd_sub = _scatter("TensorScatterSub")
tensor_scatter_nd_max = _scatter("TensorScatterMax")
tensor_scatter_nd_min = _scatter("TensorScatterMin")
name_functions(globals())
newaxis = None


def tensor_scatter_nd_update(tensor: Any, indices: Any, updates: Any, name: str | None = None) -> Tensor:
    return one(name, "TensorScatterUpdate", tensor, indices, updates)


@dispatch.overridable
def dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: str | None = None) -> list[Tensor]:
    return list(apply_named(name, "DynamicPartition", data, partitions, num_partitions=num_partitions))


def dynamic_stitch(indices: Any, data: Any, name: str | None = None) -> Tensor:
    return one(name, "DynamicStitch", list(indices), list(data))


def unravel_index(indices: Any, dims: Any, name: str | None = None) -> Tensor:
    return one(name, "UnravelIndex", indices, dims)
