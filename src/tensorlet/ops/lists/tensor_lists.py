"""The kernels of the TensorList ops."""

from typing import Any

import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.registry import decomposition, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.lists import facts, values
from tensorlet.ops.lists.values import Element, TensorList, parse_shape

_DTYPE = "element_dtype: type"
_DTYPES = "element_dtype: type; shape_type: indices"


def unbox(handle: Array, dtype: DType | None = None) -> TensorList:
    held = handle.item()
    if not isinstance(held, TensorList):
        raise errors.InvalidArgumentError(f"expected a list, got a {type(held).__name__}")
    if dtype is not None and held.element.dtype is not dtype:
        raise errors.InvalidArgumentError(f"the list holds {held.element.dtype}, not {dtype}")
    return held


def _blank(dtype: DType, element_shape: Array) -> Element:
    return Element.unwritten(dtype, parse_shape(element_shape.tolist()))


@op(
    "EmptyTensorList(element_shape: shape_type, max_num_elements: int32) -> (handle: variant)",
    _DTYPES,
    shape=facts.empty,
)
def empty(element_shape: Array, capacity: Array, *, element_dtype: DType) -> TensorList:
    return TensorList(_blank(element_dtype, element_shape), 0, capacity=capacity.item())


@op(
    "TensorListReserve(element_shape: shape_type, num_elements: int32) -> (handle: variant)",
    _DTYPES,
    shape=facts.reserve,
)
def reserve(element_shape: Array, count: Array, *, element_dtype: DType) -> TensorList:
    return TensorList(_blank(element_dtype, element_shape), 0).resized(count.item())


@op(
    "TensorListFromTensor(tensor: element_dtype, element_shape: shape_type) -> (output_handle: variant)",
    _DTYPES,
    shape=facts.from_tensor,
)
def from_tensor(tensor: Array, element_shape: Array, *, element_dtype: DType) -> TensorList:
    return TensorList.of(_blank(element_dtype, element_shape).after_write(tensor.shape[1:]), values.rows(tensor))


@op(
    "TensorListSplit(tensor: element_dtype, element_shape: shape_type, lengths: int64) -> (output_handle: variant)",
    _DTYPES,
    shape=facts.split,
)
def split(tensor: Array, element_shape: Array, lengths: Array, *, element_dtype: DType) -> TensorList:
    return TensorList.of(_blank(element_dtype, element_shape), values.pieces(tensor, lengths))


def _scattered(items: TensorList, tensor: Array, indices: Array) -> TensorList:
    rows = values.rows(tensor)
    if indices.shape != (len(rows),):
        raise errors.InvalidArgumentError(f"indices of shape {shapes.show(indices.shape)} do not fit {len(rows)} rows")
    if indices.min(initial=0) < 0:
        raise errors.InvalidArgumentError(f"index {indices.min()} is negative")
    values.check_length(int(indices.max(initial=0)))
    for index, row in zip(indices.tolist(), rows, strict=True):
        items = items.set(index, row)
    return items


@op(
    "TensorListScatterIntoExistingList(input_handle: variant, tensor: element_dtype, indices: int32)"
    " -> (output_handle: variant)",
    _DTYPE,
    shape=facts.scatter_into,
)
def scatter_into(handle: Array, tensor: Array, indices: Array, *, element_dtype: DType) -> TensorList:
    return _scattered(unbox(handle, element_dtype), tensor, indices)


@op(
    "TensorListScatter(tensor: element_dtype, indices: int32, element_shape: shape_type) -> (output_handle: variant)",
    _DTYPES,
    shape=facts.scatter,
)
@op(
    "TensorListScatterV2(tensor: element_dtype, indices: int32, element_shape: shape_type, num_elements: int32)"
    " -> (output_handle: variant)",
    _DTYPES,
    shape=facts.scatter,
)
def scatter(
    tensor: Array, indices: Array, element_shape: Array, count: Array | None = None, *, element_dtype: DType
) -> TensorList:
    items = TensorList(_blank(element_dtype, element_shape), 0)
    if count is not None and count.item() != -1:
        items = items.resized(count.item())
        if indices.size:
            items.check_index(indices.max())
    return _scattered(items, tensor, indices)


@op(
    "TensorListSetItem(input_handle: variant, index: int32, item: element_dtype) -> (output_handle: variant)",
    f"{_DTYPE}; resize_if_index_out_of_bounds: bool = False",
    shape=facts.set_item,
)
def set_item(
    handle: Array, index: Array, item: Array, *, element_dtype: DType, resize_if_index_out_of_bounds: bool
) -> TensorList:
    items, position = unbox(handle, element_dtype), index.item()
    if resize_if_index_out_of_bounds and position >= items.length:
        items = items.resized(position + 1)
    items.check_index(position)
    return items.set(position, item)


@op(
    "TensorListGetItem(input_handle: variant, index: int32, element_shape: Tshape) -> (item: element_dtype)",
    f"{_DTYPE}; Tshape: indices = int32",
    shape=lambda handle, index, element_shape: facts.item(handle, element_shape),
)
def get_item(handle: Array, index: Array, element_shape: Array, *, element_dtype: DType) -> Array:
    return unbox(handle, element_dtype).get(index.item(), element_shape)


@op(
    "TensorListPushBack(input_handle: variant, tensor: element_dtype) -> (output_handle: variant)",
    _DTYPE,
    shape=facts.push_back,
)
def push_back(handle: Array, item: Array, *, element_dtype: DType) -> TensorList:
    items = unbox(handle, element_dtype)
    if items.capacity != -1 and items.length >= items.capacity:
        raise errors.InvalidArgumentError(f"the list is full at {items.capacity} elements")
    return items.set(items.length, item)


@op(
    "TensorListPopBack(input_handle: variant, element_shape: int32) -> (output_handle: variant, tensor: element_dtype)",
    _DTYPE,
    shape=facts.pop_back,
)
def pop_back(handle: Array, element_shape: Array, *, element_dtype: DType) -> tuple[TensorList, Array]:
    items = unbox(handle, element_dtype)
    if not items.length:
        raise errors.InvalidArgumentError("cannot pop from an empty list")
    return items.resized(items.length - 1), items.get(items.length - 1, element_shape)


@op("TensorListResize(input_handle: variant, size: int32) -> (output_handle: variant)", shape=facts.resize)
def resize(handle: Array, size: Array) -> TensorList:
    return unbox(handle).resized(size.item())


@op("TensorListLength(input_handle: variant) -> (length: int32)", shape=facts.length)
def length(handle: Array) -> Array:
    return np.array(unbox(handle).length, np.int32)


@op(
    "TensorListElementShape(input_handle: variant) -> (element_shape: shape_type)",
    "shape_type: indices",
    shape=facts.declared_shape,
)
def declared_shape(handle: Array, *, shape_type: DType) -> Array:
    shape = unbox(handle).element.declared
    return np.array(-1 if shape is None else [-1 if size is None else size for size in shape], shape_type.numpy)


@op(
    "TensorListStack(input_handle: variant, element_shape: int32) -> (tensor: element_dtype)",
    f"{_DTYPE}; num_elements: int = -1",
    shape=facts.stack,
)
def stack(handle: Array, element_shape: Array, *, element_dtype: DType, num_elements: int) -> Array:
    items = unbox(handle, element_dtype)
    if num_elements not in (-1, items.length):
        raise errors.InvalidArgumentError(f"expected a list of {num_elements} elements, got one of {items.length}")
    return items.gather(range(items.length), element_shape)


@op(
    "TensorListGather(input_handle: variant, indices: int32, element_shape: int32) -> (values: element_dtype)",
    _DTYPE,
    shape=facts.gather,
)
def gather(handle: Array, indices: Array, element_shape: Array, *, element_dtype: DType) -> Array:
    return unbox(handle, element_dtype).gather(indices.reshape(-1).tolist(), element_shape)


def _covers(indices: Tensor, items: Tensor) -> bool:
    """Whether the indices are known to be all those of the list, in order: how TF1 stacks and unstacks."""
    known, count = indices.fact.value, items.fact.length
    return known is not None and known.shape == (count,) and np.array_equal(known, np.arange(len(known)))


@decomposition("TensorListGather")
def _gather_all(items: Tensor, indices: Tensor, element_shape: Tensor, *, element_dtype: DType) -> Any:
    if not _covers(indices, items):
        return NotImplemented
    return raw.TensorListStack(items, element_shape, element_dtype=element_dtype)


@decomposition("TensorListScatterIntoExistingList")
def _scatter_all(items: Tensor, tensor: Tensor, indices: Tensor) -> Any:
    if not _covers(indices, items) or not tensor.shape or tensor.shape[0] != items.fact.length:
        return NotImplemented
    return raw.TensorListFromTensor(tensor, raw.TensorListElementShape(items, shape_type="int32"))


def _concatenated(held: TensorList, asked: Shape, leading: list[int]) -> tuple[Array, Array]:
    shape, dtype, items = shapes.merge(held.element.declared, asked), held.element.dtype, held.items()
    if shape == ():
        raise errors.InvalidArgumentError("scalar elements cannot be concatenated")
    tail = values.common_tail(shape and shape[1:], items)
    seen = {len(item) for item in items if item is not None}
    usual = shape[0] if shape and shape[0] is not None else seen.pop() if len(seen) == 1 else None
    if shape and shape[0] is not None and seen - {usual}:
        raise errors.InvalidArgumentError(f"the lengths {sorted(seen)} do not fit the shape {shapes.show(shape)}")
    parts = []
    for index, item in enumerate(items):
        count: Any = leading[index] if index < len(leading) else usual
        if item is None and count is None:
            raise errors.InvalidArgumentError(f"element {index} is not set, and its length is unknown")
        parts.append(values.zeros((count, *tail), dtype) if item is None else item)
    joined = np.concatenate(parts) if parts else values.zeros((0, *tail), dtype)
    return joined, np.array([len(part) for part in parts], np.int64)


@op(
    "TensorListConcatV2(input_handle: variant, element_shape: shape_type, leading_dims: int64)"
    " -> (tensor: element_dtype, lengths: int64)",
    _DTYPES,
    shape=facts.concat,
)
def concat_v2(handle: Array, element_shape: Array, leading_dims: Array, *, element_dtype: DType) -> tuple[Array, Array]:
    asked = parse_shape(element_shape.tolist())
    return _concatenated(unbox(handle, element_dtype), asked, leading_dims.reshape(-1).tolist())


@op(
    "TensorListConcat(input_handle: variant) -> (tensor: element_dtype, lengths: int64)",
    f"{_DTYPE}; element_shape: shape = None",
    shape=facts.concat,
)
def concat(handle: Array, *, element_dtype: DType, element_shape: Shape) -> tuple[Array, Array]:
    return _concatenated(unbox(handle, element_dtype), element_shape, [])
