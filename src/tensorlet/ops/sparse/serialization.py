"""Packing a sparse tensor into three strings or variants, so that it can be batched, and unpacking it."""

from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.registry import no_gradient, op
from tensorlet.core.tensor_proto import varints
from tensorlet.ops.arrays.common import check_size
from tensorlet.ops.parsing.binary import parse_tensor, serialize_tensor
from tensorlet.ops.ragged.partitions import splits_of
from tensorlet.ops.sparse.common import check_dense_shape, check_sparse, sparse_shapes

_PACKED = "(sparse_indices: int64, sparse_values: T, sparse_shape: int64) -> (serialized_sparse: out_type)"
_PACKED_ATTRS = "T: type; out_type: string|variant = string"
_UNPACKED = "(sparse_indices: int64, sparse_values: dtype, sparse_shape: int64)"


def _serialized(part: Array, dtype: DType) -> bytes:
    """A tensor's message. Unlike in SerializeTensor, strings are raw content: all lengths, then all bytes."""
    from tensorlet import proto
    from tensorlet.core.tensor_proto import encode_shape

    if dtype is not dtypes.string:
        return serialize_tensor(part, T=dtype)
    message = proto.TensorProto(dtype=dtype.as_datatype_enum, tensor_shape=encode_shape(part.shape))
    message.tensor_content = varints(*map(len, part)) + b"".join(part)
    return message.SerializeToString()


@op(f"SerializeSparse{_PACKED}", _PACKED_ATTRS, shape=lambda *parts: (3,))
def serialize_sparse(indices: Array, values: Array, shape: Array, *, T: DType, out_type: DType) -> Array:
    check_sparse(indices, values, shape)
    parts: Any = (indices, values, shape)
    if out_type is dtypes.string:
        parts = map(_serialized, parts, (dtypes.int64, T, dtypes.int64))
    return np.fromiter(parts, object, 3)


@op(f"SerializeManySparse{_PACKED}", _PACKED_ATTRS, shape=lambda *parts: (None, 3))
def serialize_many_sparse(indices: Array, values: Array, shape: Array, *, T: DType, out_type: DType) -> Array:
    check_sparse(indices, values, shape)
    rows, count = indices[:, 0], shape.item(0)
    if shape.size < 2 or (rows[1:] < rows[:-1]).any():
        raise errors.InvalidArgumentError("the sparse tensor must have rank 2 or more, and its rows must be in order")
    check_size((count, 3), 8)
    check_dense_shape(shape, indices)
    splits, packed = splits_of(np.bincount(rows, minlength=count)), np.empty((count, 3), object)
    for row in range(count):
        own = slice(splits[row], splits[row + 1])
        packed[row] = serialize_sparse(indices[own, 1:], values[own], shape[1:], T=T, out_type=out_type)
    return packed


def _unpack(packed: Array, dtype: DType) -> list[Array]:
    parts = []
    for item, wanted in zip(packed, (dtypes.int64, dtype, dtypes.int64), strict=True):
        part = parse_tensor(dtypes.box(item), out_type=wanted) if isinstance(item, bytes) else item
        if not isinstance(part, np.ndarray) or part.dtype != wanted.numpy:
            raise errors.InvalidArgumentError(f"the variants do not hold a sparse tensor of {dtype}")
        parts.append(part)
    check_sparse(*parts)
    return parts


@op(
    f"DeserializeSparse(serialized_sparse: Tserialized) -> {_UNPACKED}",
    "dtype: type; Tserialized: string|variant = string",
    shape=lambda packed: sparse_shapes(None),
)
def deserialize_sparse(packed: Array, *, dtype: DType) -> tuple[Array, Array, Array]:
    """Stacks the tensors along the leading axes of the input, each padded to the largest."""
    if packed.shape[-1:] != (3,) or not packed.size:
        raise errors.InvalidArgumentError(f"expected one or more triples, got shape {shapes.show(packed.shape)}")
    indices, values, sizes = zip(*(_unpack(triple, dtype) for triple in packed.reshape(-1, 3)), strict=True)
    batch = packed.shape[:-1]
    places = np.array(list(np.ndindex(batch)), np.int64).repeat([len(part) for part in values], 0)
    shape = np.array([*batch, *np.max(sizes, 0)], np.int64)
    return np.concatenate([places, np.concatenate(indices)], 1), np.concatenate(values), shape


@op(
    f"DeserializeManySparse(serialized_sparse: string) -> {_UNPACKED}",
    "dtype: type",
    shape=lambda _: sparse_shapes(None),
)
def deserialize_many_sparse(packed: Array, *, dtype: DType) -> tuple[Array, Array, Array]:
    shapes.merge(packed.shape, (None, 3))
    return deserialize_sparse(packed, dtype=dtype)


no_gradient("SerializeSparse", "SerializeManySparse")
