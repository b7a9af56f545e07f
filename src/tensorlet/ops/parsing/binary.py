"""Ops that encode and decode bytes: raw numbers, base64, compressed streams and serialized tensors."""

import base64
import re
import zlib

import numpy as np
from google.protobuf.message import DecodeError

from tensorlet.core import dtypes, errors, limits
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.registry import op
from tensorlet.core.shapes import Shape
from tensorlet.ops.strings.common import each, items, same_shape, scalar, scalar_shape, show

_WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS + 16}


def _numbers(texts: list[bytes], shape: tuple[int, ...], length: int, dtype: DType, little_endian: bool) -> Array:
    if length % dtype.size:
        raise errors.InvalidArgumentError(f"{length} bytes are not a whole number of {dtype} values")
    data = np.frombuffer(b"".join(texts), np.uint8)
    if not little_endian:
        data = data.reshape(-1, dtype.real_dtype.size)[:, ::-1].ravel()
    return (data != 0 if dtype.is_bool else data.view(dtype.numpy)).reshape(*shape, length // dtype.size)


@op(
    "DecodeRaw(bytes: string) -> (output: out_type)",
    "out_type: floats|signed|complex|uint8|bool|uint16; little_endian: bool = True",
    shape=lambda strings: None if strings.shape is None else (*strings.shape, None),
)
def decode_raw(strings: Array, *, out_type: DType, little_endian: bool) -> Array:
    texts = items(strings)
    lengths = set(map(len, texts))
    if len(lengths) > 1:
        raise errors.InvalidArgumentError(f"the strings must have one length, not {errors.choices(sorted(lengths))}")
    return _numbers(texts, strings.shape, max(lengths, default=0), out_type, little_endian)


def _padded_shape(strings: Fact, length: Fact, *, out_type: DType) -> Shape:
    size = length.scalar()
    return None if strings.shape is None else (*strings.shape, None if size is None else size // out_type.size)


@op(
    "DecodePaddedRaw(input_bytes: string, fixed_length: int32) -> (output: out_type)",
    "out_type: floats|signed|uint8|uint16; little_endian: bool = True",
    shape=_padded_shape,
)
def decode_padded_raw(strings: Array, fixed_length: Array, *, out_type: DType, little_endian: bool) -> Array:
    length = scalar(fixed_length, "fixed_length")
    if length <= 0:
        raise errors.InvalidArgumentError(f"fixed_length must be positive, not {length}")
    limits.check_tensor(strings.shape, length)
    texts = [text[:length].ljust(length, b"\0") for text in items(strings)]
    return _numbers(texts, strings.shape, length, out_type, little_endian)


@op("EncodeBase64(input: string) -> (output: string)", "pad: bool = False", shape=same_shape)
def encode_base64(strings: Array, *, pad: bool) -> Array:
    return each(lambda text: base64.urlsafe_b64encode(text).rstrip(b"" if pad else b"="), strings)


@op("DecodeBase64(input: string) -> (output: string)", shape=same_shape)
def decode_base64(strings: Array) -> Array:
    def decode(text: bytes) -> bytes:
        digits = text if len(text) % 4 else text.removesuffix(b"=").removesuffix(b"=")
        if len(digits) % 4 == 1 or not re.fullmatch(rb"[\w-]*", digits):
            raise errors.InvalidArgumentError(f"{show(text)} is not web-safe base64, which has '-_' in place of '+/'")
        return base64.urlsafe_b64decode(digits + b"==")

    return each(decode, strings)


@op("DecodeCompressed(bytes: string) -> (output: string)", "compression_type: string = ''", shape=same_shape)
def decode_compressed(strings: Array, *, compression_type: str) -> Array:
    if not compression_type:
        return strings
    if compression_type not in _WINDOW_BITS:
        raise errors.UnimplementedError(f"the compression may be 'ZLIB', 'GZIP' or '', not {compression_type!r}")
    total = 0

    def inflate(data: bytes) -> bytes:
        nonlocal total
        stream, pieces = zlib.decompressobj(_WINDOW_BITS[compression_type]), []
        while True:
            try:
                pieces.append(stream.decompress(data, 1 << 24))
            except zlib.error as error:
                raise errors.DataLossError(f"the data is not valid {compression_type}: {error}") from None
            total += len(pieces[-1])
            limits.TENSOR_BYTES.check(total, "the size in bytes of the decompressed data")
            data = stream.unconsumed_tail
            if stream.eof and stream.unused_data and compression_type == "GZIP":
                data, stream = stream.unused_data, zlib.decompressobj(_WINDOW_BITS[compression_type])
            elif stream.eof or not (data or pieces[-1]):
                return b"".join(pieces)

    return each(inflate, strings)


def _refuse_handles(dtype: DType) -> None:
    if dtype in (dtypes.resource, dtypes.variant):
        raise errors.UnimplementedError(f"a {dtype} tensor has no serialized form")


@op("SerializeTensor(tensor: T) -> (serialized: string)", "T: type", shape=scalar_shape)
def serialize_tensor(tensor: Array, *, T: DType) -> bytes:
    from tensorlet.core.tensor_proto import encode_tensor

    _refuse_handles(T)
    return encode_tensor(tensor, T).SerializeToString()


@op("ParseTensor(serialized: string) -> (output: out_type)", "out_type: type")
def parse_tensor(serialized: Array, *, out_type: DType) -> Array:
    from tensorlet import proto
    from tensorlet.core.tensor_proto import decode_tensor

    _refuse_handles(out_type)
    try:
        message = proto.TensorProto.FromString(scalar(serialized, "serialized"))
    except DecodeError:
        raise errors.InvalidArgumentError(f"{show(serialized.item())} is not a serialized tensor") from None
    if message.dtype != out_type.as_datatype_enum:
        found = dtypes.from_number(message.dtype) if message.dtype else "of no dtype"
        raise errors.InvalidArgumentError(f"the serialized tensor is {found}, not {out_type}")
    return decode_tensor(message)
