"""The components of elements as the records of a file, in TensorFlow's encoding: one tensor message for each."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np
from google.protobuf.message import DecodeError

from tensorlet import proto
from tensorlet.core import dtypes, errors
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.tensor_proto import (
    decode_known_shape,
    decode_tensor,
    encode_shape,
    encode_tensor,
    read_varints,
    split_strings,
    varints,
)
from tensorlet.ops.datasets.dataset import Element, Types, check_types
from tensorlet.ops.ragged.variants import Ragged

_TENSOR, _RAGGED = "tensorflow::Tensor", "RaggedTensorVariant"


def to_records(element: Element, types: Types) -> list[bytes]:
    return [_message(part, dtype).SerializeToString() for part, dtype in zip(element, types, strict=True)]


def from_records(records: Iterable[bytes], types: Types, path: str) -> Iterator[Element]:
    records = iter(records)
    try:
        while messages := list(map(proto.TensorProto.FromString, itertools.islice(records, len(types)))):
            if len(messages) < len(types):
                raise errors.DataLossError(f"{path!r} ends in the middle of an element")
            check_types(f"the elements in {path!r}", (dtypes.from_number(part.dtype) for part in messages), types)
            yield list(map(_array, messages))
    except DecodeError:
        raise errors.DataLossError(f"{path!r} has a record that is not a tensor") from None


def _message(value: Array, dtype: DType) -> proto.TensorProto:
    if dtype is not dtypes.variant:
        return encode_tensor(value, dtype)
    items = [_variant_message(item).SerializeToString() for item in value.flat]
    content = varints(*map(len, items)) + b"".join(items)
    return proto.TensorProto(dtype=proto.DT_VARIANT, tensor_shape=encode_shape(value.shape), tensor_content=content)


def _variant_message(value: object) -> proto.VariantTensorDataProto:
    if isinstance(value, Ragged):
        parts = map(encode_tensor, (*value.nested, value.values))
        return proto.VariantTensorDataProto(type_name=_RAGGED, tensors=parts)
    if isinstance(value, np.ndarray):  # A part of a sparse tensor.
        return proto.VariantTensorDataProto(type_name=_TENSOR, tensors=[encode_tensor(value)])
    raise errors.UnimplementedError(f"an element that holds a {type(value).__name__} cannot be written to a file")


def _array(message: proto.TensorProto) -> Array:
    if message.dtype != proto.DT_VARIANT:
        return decode_tensor(message)
    shape = decode_known_shape(message.tensor_shape)
    lengths, start = read_varints(message.tensor_content, math.prod(shape))
    items = map(proto.VariantTensorDataProto.FromString, split_strings(message.tensor_content[start:], lengths))
    return np.fromiter(map(_variant, items), object, len(lengths)).reshape(shape)


def _variant(message: proto.VariantTensorDataProto) -> object:
    if message.type_name not in (_TENSOR, _RAGGED) or not message.tensors:
        raise errors.UnimplementedError(f"an element that holds a {message.type_name!r} cannot be read")
    *nested, values = map(decode_tensor, message.tensors)
    return Ragged(nested, values) if message.type_name == _RAGGED else values
