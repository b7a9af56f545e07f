"""Converts between arrays and shapes and their messages."""

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from tensorlet import proto
from tensorlet.core import dtypes, errors, limits
from tensorlet.core.dtypes import Array, DType

MAX_RANK = 64  # NumPy's

# The field that lists a dtype's elements, and the type of its items.
_INT_LIST = ("int_val", np.int32)
_LISTS: dict[DType, tuple[str, Any]] = {
    dtypes.float32: ("float_val", np.float32),
    dtypes.float64: ("double_val", np.float64),
    dtypes.float16: ("half_val", np.int32),
    dtypes.bfloat16: ("half_val", np.int32),
    dtypes.complex64: ("scomplex_val", np.float32),
    dtypes.complex128: ("dcomplex_val", np.float64),
    dtypes.int64: ("int64_val", np.int64),
    dtypes.uint32: ("uint32_val", np.uint32),
    dtypes.uint64: ("uint64_val", np.uint64),
    dtypes.bool_: ("bool_val", np.bool_),
    dtypes.string: ("string_val", object),
    dtypes.resource: ("resource_handle_val", object),
    dtypes.variant: ("variant_val", object),
}


def decode_shape(shape: proto.TensorShapeProto) -> tuple[int | None, ...] | None:
    """A shape, with None for an unknown size or rank."""
    if shape.unknown_rank:
        return None
    sizes = [dim.size for dim in shape.dim]
    if sizes and min(sizes) < -1:
        raise errors.InvalidArgumentError(f"the shape {sizes} has a size below -1")
    return tuple([None if size < 0 else size for size in sizes])


def encode_shape(shape: Iterable[int | None] | None) -> proto.TensorShapeProto:
    encoded = proto.TensorShapeProto(unknown_rank=shape is None)
    for size in () if shape is None else shape:
        encoded.dim.add(size=-1 if size is None else int(size))
    return encoded


def decode_known_shape(shape: proto.TensorShapeProto) -> tuple[int, ...]:
    """The shape of a stored tensor, which must be one that an array can have."""
    sizes = tuple([dim.size for dim in shape.dim[:]])  # A slice is quicker than the field's own iteration.
    if len(sizes) > MAX_RANK:
        raise errors.InvalidArgumentError(f"a tensor has {len(sizes)} axes, over the limit of {MAX_RANK}")
    if shape.unknown_rank or (sizes and min(sizes) < 0):
        raise errors.InvalidArgumentError(f"a tensor's shape must be fully known, and {list(sizes)} is not")
    # NumPy multiplies out the other sizes even of an empty array.
    if 0 in sizes and math.prod(filter(None, sizes)) >= 1 << 59:
        raise errors.InvalidArgumentError(f"the shape {list(sizes)} is too large for an array")
    return sizes


def decode_tensor(tensor: proto.TensorProto) -> Array:
    """The read-only array that a message holds. The elements of a resource or variant tensor stay messages."""
    if tensor.dtype == proto.DT_INVALID:
        raise errors.InvalidArgumentError("a tensor has no dtype")
    return decode_elements(tensor, dtypes.from_number(tensor.dtype), decode_known_shape(tensor.tensor_shape))


def decode_elements(tensor: proto.TensorProto, dtype: DType, shape: tuple[int, ...]) -> Array:
    """The rest of `decode_tensor`, for a caller that has read the message's dtype and shape."""
    limits.check_tensor(shape, dtype.size)
    content = tensor.tensor_content
    count = math.prod(shape)
    if not count:
        flat = np.empty(0, dtype.numpy)
    elif content:
        flat = _from_content(content, dtype, count)
    else:
        flat = _from_list(tensor, dtype, count)
    array = flat.reshape(shape)
    array.flags.writeable = False
    return array


def decode_constant(tensor: proto.TensorProto) -> Array:
    """The value of a node's attribute. A variant is refused, since each of its types has an encoding of its own."""
    if tensor.dtype == proto.DT_VARIANT:
        name = next((item.type_name for item in tensor.variant_val), "")
        raise errors.UnimplementedError(f"a variant constant of the type {name!r} is not supported")
    return decode_tensor(tensor)


def encode_tensor(array: Array, dtype: DType | None = None) -> proto.TensorProto:
    """The message for an array. `dtype` tells apart the types that share a NumPy type, such as int8 and qint8."""
    dtype = dtype or dtypes.from_numpy(array.dtype)
    tensor = proto.TensorProto(dtype=dtype.as_datatype_enum, tensor_shape=encode_shape(array.shape))
    if not dtype.numpy.hasobject:
        tensor.tensor_content = array.astype(dtype.numpy, copy=False).tobytes()
        return tensor
    try:
        getattr(tensor, _LISTS[dtype][0]).extend(array.ravel().tolist())
    except TypeError as error:
        raise errors.InvalidArgumentError(f"this {dtype} tensor cannot be serialised: {error}") from None
    return tensor


def encode_listed(array: Array, dtype: DType, tensor: proto.TensorProto) -> None:
    """Fills an empty message, with the elements in the list for their type and not in `tensor_content`."""
    field, item_type = _LISTS.get(dtype, _INT_LIST)
    if item_type in (np.float32, np.float64):
        # A packed list of floats is their bytes, so it is parsed from those, with no Python number for each.
        tensor.MergeFromString(_head(dtype, array.shape, field) + array.tobytes())
    else:
        tensor.MergeFromString(_head(dtype, array.shape))
        getattr(tensor, field).extend((array.view(np.uint16) if field == "half_val" else array).ravel().tolist())


@functools.lru_cache(256)
def _head(dtype: DType, shape: tuple[int, ...], field: str = "") -> bytes:
    """A serialised message without its elements. With a field, it ends where that field's bytes would begin."""
    head = proto.TensorProto(dtype=dtype.as_datatype_enum, tensor_shape=encode_shape(shape)).SerializeToString()
    if not field:
        return head
    number = proto.TensorProto.DESCRIPTOR.fields_by_name[field].number
    return head + varints(number << 3 | 2, math.prod(shape) * dtype.size)


def listed_count(tensor: proto.TensorProto, dtype: DType) -> int:
    """How many elements a message lists one by one."""
    return len(getattr(tensor, _LISTS.get(dtype, _INT_LIST)[0])) // (2 if dtype.is_complex else 1)


def from_bytes(content: Any, dtype: DType) -> Array:
    """The flat array in a buffer of fixed-size elements. It is copied only if it cannot be used where it lies."""
    flat = np.frombuffer(content, dtype.numpy)
    if dtype is dtypes.bool_ and flat.view(np.uint8).max(initial=0) > 1:
        return np.not_equal(flat.view(np.uint8), 0)
    return flat if flat.flags.aligned else flat.copy()


def _from_content(content: bytes, dtype: DType, count: int) -> Array:
    if dtype is dtypes.string:
        return _strings_from_content(content, count)
    if dtype.numpy.hasobject:
        raise errors.UnimplementedError(f"a {dtype} tensor in packed form is not supported")
    if len(content) != count * dtype.size:
        raise errors.InvalidArgumentError(
            f"a {dtype} tensor of {count} elements needs {count * dtype.size} bytes, but has {len(content)}"
        )
    return from_bytes(content, dtype)


def _strings_from_content(content: bytes, count: int) -> Array:
    lengths, start = read_varints(content, count)
    return split_strings(content[start:], lengths)


def varints(*values: int) -> bytes:
    encoded = bytearray()
    for value in values:
        while value > 0x7F:
            encoded.append(value & 0x7F | 0x80)
            value >>= 7
        encoded.append(value)
    return bytes(encoded)


def read_varints(content: bytes | memoryview, count: int) -> tuple[list[int], int]:
    """The `count` varints that a buffer starts with, and the offset after them."""
    values: list[int] = []
    value = shift = end = 0
    for byte in content:
        if len(values) == count or (shift == 63 and byte > 1):
            break
        end += 1
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            values.append(value)
            value = shift = 0
    if len(values) < count:
        raise errors.InvalidArgumentError("a list of lengths is cut short or damaged")
    return values, end


def split_strings(content: bytes, lengths: list[int]) -> Array:
    """Cuts joined strings apart."""
    if sum(lengths) != len(content):
        raise errors.InvalidArgumentError(f"the strings of a tensor need {sum(lengths)} bytes, but have {len(content)}")
    strings = np.empty(len(lengths), object)
    start = 0
    for index, length in enumerate(lengths):
        strings[index] = content[start : start + length]
        start += length
    return strings


def _from_list(tensor: proto.TensorProto, dtype: DType, count: int) -> Array:
    field, item_type = _LISTS.get(dtype, _INT_LIST)
    items = getattr(tensor, field)
    values = np.fromiter(items[:], object, len(items)) if item_type is object else np.array(items, item_type)
    if dtype.is_complex:
        values = values[: len(values) // 2 * 2].view(dtype.numpy)
    elif field == "half_val":
        values = values.astype(np.uint16).view(dtype.numpy)
    values = values[:count].astype(dtype.numpy, copy=False)
    if len(values) == count:
        return values
    if not len(values) and not dtype.numpy.hasobject:
        return np.zeros(count, dtype.numpy)
    filled = np.empty(count, dtype.numpy)
    filled[: len(values)] = values
    filled[len(values) :] = values[-1:] if len(values) else b"" if dtype is dtypes.string else None
    return filled
