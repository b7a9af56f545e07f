"""The bytes of one tensor in a V2 data file, and their checksum.

Numbers lie as they do in memory. Strings are all their lengths, a checksum of those, and then their bytes. Variants are
a length, a message and a running checksum each. A length is stored as a varint but checksummed at a fixed width.
"""

import numpy as np

from tensorlet import proto
from tensorlet.core import dtypes, errors, tensor_proto
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.tensor_proto import varints
from tensorlet.formats.checkpoint import wire
from tensorlet.formats.checkpoint.wire import DamageError


def decode(data: bytes | memoryview, dtype: DType, count: int) -> tuple[Array, int]:
    """The flat array in some bytes, and their checksum."""
    if dtype is dtypes.resource:
        raise errors.UnimplementedError("A resource handle cannot be read from a checkpoint")
    if dtype is dtypes.string:
        return _decode_strings(memoryview(data), count)
    if dtype is dtypes.variant:
        return _decode_variants(memoryview(data), count)
    if len(data) != count * dtype.size:
        raise DamageError(f"{count} elements of {dtype} do not take {len(data)} bytes")
    return tensor_proto.from_bytes(data, dtype), wire.crc(data)


def encode(value: Array, dtype: DType) -> tuple[bytes | memoryview, int]:
    """The bytes of an array, and their checksum."""
    if not dtype.numpy.hasobject:
        data = np.ascontiguousarray(value, dtype.numpy).reshape(-1).view(np.uint8).data
        return data, wire.crc(data)
    items = value.ravel().tolist()
    if dtype is dtypes.string and all(isinstance(item, bytes | str) for item in items):
        return _encode_strings([item.encode() if isinstance(item, str) else item for item in items])
    if dtype is dtypes.variant and all(isinstance(item, proto.VariantTensorDataProto) for item in items):
        return _encode_variants(items)
    raise errors.InvalidArgumentError(f"A checkpoint cannot hold the elements of this {dtype} tensor")


def _lengths_crc(lengths: list[int]) -> int:
    return wire.crc(b"".join([length.to_bytes(8 if length >> 32 else 4, "little") for length in lengths]))


def _decode_strings(data: memoryview, count: int) -> tuple[Array, int]:
    if not count and not data:
        return np.empty(0, object), 0
    lengths, end = tensor_proto.read_varints(data, count)
    strings = tensor_proto.split_strings(bytes(data[end + 4 :]), lengths)
    return strings, wire.crc(data[end:], _lengths_crc(lengths))


def _encode_strings(strings: list[bytes]) -> tuple[bytes, int]:
    lengths = [len(string) for string in strings]
    checksum = _lengths_crc(lengths)
    rest = b"".join([wire.masked_bytes(checksum), *strings])
    return varints(*lengths) + rest, wire.crc(rest, checksum)


def _decode_variants(data: memoryview, count: int) -> tuple[Array, int]:
    messages, checksum = [], 0
    for _ in range(count):
        (length,), start = tensor_proto.read_varints(data, 1)
        end = start + length + 4
        if end > len(data):
            raise DamageError("a variant is longer than its tensor")
        checksum = wire.crc(data[start:end], wire.crc(length.to_bytes(8, "little"), checksum))
        messages.append(proto.VariantTensorDataProto.FromString(bytes(data[start : end - 4])))
        data = data[end:]
    return np.fromiter(messages, object, count), checksum


def _encode_variants(messages: list[proto.VariantTensorDataProto]) -> tuple[bytes, int]:
    parts, checksum = [], 0
    for message in messages:
        content = message.SerializeToString()
        checksum = wire.crc(content, wire.crc(len(content).to_bytes(8, "little"), checksum))
        parts += [varints(len(content)), content, wire.masked_bytes(checksum)]
        checksum = wire.crc(parts[-1], checksum)
    return b"".join(parts), checksum
