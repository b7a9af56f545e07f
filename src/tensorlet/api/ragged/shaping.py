"""The shapes of ragged tensors, and changing them."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

from tensorlet.api import arrays
from tensorlet.api.dispatch import register
from tensorlet.core import dtypes, errors, shapes, sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.composites.broadcasting import aligned
from tensorlet.core.composites.indexing import with_new_axis
from tensorlet.core.composites.partitions import RowPartition, check_same, splits_type
from tensorlet.core.composites.ragged import (
    RaggedTensor,
    Values,
    as_values,
    deepened,
    divided,
    flat_values_of,
    partitions_of,
    positive_axis,
    rank_of,
)
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import CompositeTensor, Tensor


@dataclasses.dataclass(frozen=True, eq=False)
class DynamicRaggedShape(CompositeTensor):
    """What `tl.shape` gives for a ragged tensor: its row partitions, and the shape of its flat values."""

    row_partitions: Sequence[RowPartition]
    inner_shape: Tensor

    @classmethod
    def from_tensor(cls, t: Any, dtype: Any = None) -> Self:
        x = as_values(t)
        wanted = splits_type(dtype or (x.row_splits.dtype if isinstance(x, RaggedTensor) else dtypes.int64))
        return cls(
            tuple(rows.with_dtype(wanted) for rows in partitions_of(x)), raw.Shape(flat_values_of(x), out_type=wanted)
        )

    @classmethod
    def from_lengths(
        cls, lengths: Sequence[Any], num_row_partitions: int | None = None, dtype: Any = dtypes.int64
    ) -> Self:
        """From a size for each uniform axis, and a tuple of row lengths for each ragged one."""
        wanted, given = splits_type(dtype), list(lengths)
        if given and not isinstance(given[0], int):
            given.insert(0, len(given[0]))
        ragged = [axis for axis, size in enumerate(given) if not isinstance(size, int)]
        depth = max(ragged, default=0) if num_row_partitions is None else num_row_partitions
        sizes.require(
            max(ragged, default=0) <= depth < max(len(given), 1), f"these lengths cannot have {depth} partitions"
        )
        partitions, inner = [], given[:1]
        for size in given[1 : depth + 1]:
            each = [size] * inner[0] if isinstance(size, int) else size
            sizes.require(len(each) == inner[0], f"expected {inner[0]} row lengths, not {len(each)}")
            splits = RowPartition.from_row_lengths(each, dtype=wanted).row_splits()
            partitions.append(
                RowPartition(splits, uniform_row_length=convert(size, wanted) if isinstance(size, int) else None)
            )
            inner = [sum(each)]
        return cls(tuple(partitions), convert([*inner, *given[depth + 1 :]], wanted))

    @property
    def dtype(self) -> DType:
        return self.inner_shape.dtype

    @property
    def num_row_partitions(self) -> int:
        return len(self.row_partitions)

    @property
    def inner_rank(self) -> int | None:
        return shapes.size(self.inner_shape.shape)

    @property
    def rank(self) -> int | None:
        return None if self.inner_rank is None else self.inner_rank + self.num_row_partitions

    def with_dtype(self, dtype: Any) -> "DynamicRaggedShape":
        partitions = tuple(rows.with_dtype(dtype) for rows in self.row_partitions)
        return DynamicRaggedShape(partitions, sizes.cast(self.inner_shape, splits_type(dtype)))

    def is_uniform(self, axis: int) -> bool:
        return not 0 < axis <= self.num_row_partitions or self.row_partitions[axis - 1].is_uniform()

    def static_lengths(self, ragged_lengths: bool = True) -> list[Any]:
        """For each axis its size or its row lengths, or None if they are not known."""
        inner = list(self.inner_shape.fact.ints() or [None])
        lengths: list[Any] = [self.row_partitions[0].static_nrows] if self.row_partitions else inner[:1]
        for rows in self.row_partitions:
            each = rows.row_lengths().fact.known_ints() if ragged_lengths else None
            lengths.append(rows.static_uniform_row_length if rows.is_uniform() else each)
        return [*lengths, *inner[1:]] if self.rank != 0 else []

    def __getitem__(self, index: int | slice) -> Any:
        """The size of a uniform axis, or the shape of the first few axes."""
        depth, axes = self.num_row_partitions, range(self.rank or 0)[index]
        if isinstance(axes, int):
            sizes.require(self.is_uniform(axes), f"axis {axes} is ragged, so it has no one size")
            if not depth or axes > depth:
                return self.inner_shape[axes - depth]
            return self.row_partitions[axes - 1].uniform_row_length() if axes else self.row_partitions[0].nrows()
        if axes.step != 1:
            raise errors.BadIndexError("a ragged shape is sliced without a step")
        if axes.start or axes.stop <= 1:
            return DynamicRaggedShape((), sizes.vector([self[axis] for axis in axes], self.dtype))
        partitions = self.row_partitions[: axes.stop - 1]
        return DynamicRaggedShape(
            partitions, self.inner_shape[: axes.stop - depth] if axes.stop > depth else partitions[-1].nvals()[None]
        )

    def __repr__(self) -> str:
        return f"<DynamicRaggedShape lengths={self.static_lengths()} num_row_partitions={self.num_row_partitions}>"


@register(arrays.shape, RaggedTensor)
def _shape(input: RaggedTensor, out_type: Any = None, name: str | None = None) -> DynamicRaggedShape:
    return DynamicRaggedShape.from_tensor(input, out_type or dtypes.int32)


@register(arrays.size, RaggedTensor)
def _size(input: RaggedTensor, out_type: Any = None, name: str | None = None) -> Tensor:
    return arrays.size(input.flat_values, out_type, name)


@register(arrays.rank, RaggedTensor)
def _rank(input: RaggedTensor, name: str | None = None) -> Tensor:
    return arrays.rank(input.flat_values) + input.ragged_rank


@register(arrays.fill, DynamicRaggedShape)
def _fill(dims: DynamicRaggedShape, value: Any, name: str | None = None, layout: Any = None) -> Any:
    return divided(arrays.fill(dims.inner_shape, value, name, layout), dims.row_partitions)


@register(arrays.zeros, DynamicRaggedShape)
def _zeros(shape: DynamicRaggedShape, dtype: Any = dtypes.float32, name: str | None = None, layout: Any = None) -> Any:
    return divided(arrays.zeros(shape.inner_shape, dtype, name, layout), shape.row_partitions)


@register(arrays.ones, DynamicRaggedShape)
def _ones(shape: DynamicRaggedShape, dtype: Any = dtypes.float32, name: str | None = None, layout: Any = None) -> Any:
    return divided(arrays.ones(shape.inner_shape, dtype, name, layout), shape.row_partitions)


@register(arrays.reshape, RaggedTensor)
@register(arrays.reshape, DynamicRaggedShape)
def _reshape(tensor: Any, shape: Any, name: str | None = None) -> Any:
    flat = flat_values_of(tensor)
    if isinstance(shape, DynamicRaggedShape):
        return divided(arrays.reshape(flat, shape.inner_shape, name), shape.row_partitions)
    return arrays.reshape(flat, shape, name)


def _broadcast(*values: Any) -> Any:
    """The first of these, stretched to the shape that they have in common."""
    dtype = next((x.row_splits.dtype for x in values if isinstance(x, RaggedTensor)), None)
    values = tuple(x.with_row_splits_dtype(dtype) if isinstance(x, RaggedTensor) else convert(x) for x in values)
    partitions, (flat, other) = aligned(values) if dtype else ([], values)
    return divided(raw.BroadcastTo(flat, raw.BroadcastArgs(raw.Shape(flat), raw.Shape(other))), partitions)


def _blank(shape: Any) -> Any:
    return arrays.zeros(shape, dtypes.bool_)


@register(arrays.broadcast_to, RaggedTensor)
@register(arrays.broadcast_to, DynamicRaggedShape)
def _broadcast_to(input: Any, shape: Any, name: str | None = None) -> Any:
    target, message = _blank(shape), "the tensor cannot be broadcast to this shape"
    result = _broadcast(input, target)
    sizes.require(rank_of(result) == rank_of(target), message)
    deep = deepened(target, len(partitions_of(result)), dtypes.int64) if isinstance(target, Tensor) else target
    sizes.require(arrays.size(result) == arrays.size(target), message)
    for found, wanted in zip(partitions_of(result), partitions_of(deep), strict=False):
        check_same(found, wanted, message)
    return result


@register(arrays.broadcast_dynamic_shape, DynamicRaggedShape)
def _broadcast_shapes(shape_x: Any, shape_y: Any) -> DynamicRaggedShape:
    return DynamicRaggedShape.from_tensor(_broadcast(_blank(shape_x), _blank(shape_y)))


@register(arrays.expand_dims, RaggedTensor)
def _expand_dims(input: RaggedTensor, axis: Any, name: str | None = None) -> Any:
    return with_new_axis(input, positive_axis(axis, input, new_axes=1), input.row_splits.dtype)


def _without_axis(x: Values, axis: int) -> Any:
    if isinstance(x, Tensor):
        return raw.Squeeze(x, squeeze_dims=[axis])
    if axis > 1:
        return RaggedTensor(_without_axis(x.values, axis - 1), x.row_splits)
    sizes.require((x.row_lengths() if axis else x.nrows()) == 1, "only an axis of size 1 can be squeezed")
    return x.values


@register(arrays.squeeze, RaggedTensor)
def _squeeze(input: RaggedTensor, axis: Any = None, name: str | None = None) -> Any:
    sizes.require(axis is not None, "a ragged tensor is squeezed only along the axes that are named")
    for index in sorted({positive_axis(a, input) for a in ([axis] if isinstance(axis, int) else axis)}, reverse=True):
        input = _without_axis(input, index)
    return input
