"""Hashing strings into buckets."""

import struct
from collections.abc import Callable, Sequence

import numpy as np

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.core.registry import op
from tensorlet.ops.strings.common import each, same_shape, scalar

MASK = (1 << 64) - 1


def combine_hashes(first: int, second: int) -> int:
    """TensorFlow's `Hash64Combine`."""
    return first ^ (second + 0x9E3779B97F4A7800 + (first << 10) + (first >> 4)) & MASK


def hash64(data: bytes) -> int:
    """TensorFlow's `Hash64`: MurmurHash64A with its own seed."""
    factor, whole = 0xC6A4A7935BD1E995, len(data) & ~7
    state = 0xDECAFCAFFE ^ (len(data) * factor & MASK)
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        word = word * factor & MASK
        state = (state ^ ((word ^ word >> 47) * factor & MASK)) * factor & MASK
    if whole < len(data):
        state = (state ^ int.from_bytes(data[whole:], "little")) * factor & MASK
    state = (state ^ state >> 47) * factor & MASK
    return state ^ state >> 47


def keyed_hasher(key: Sequence[int]) -> Callable[[bytes], int]:
    """TensorFlow's `StrongKeyedHash`: SipHash-2-4."""
    from siphash24 import siphash24

    if len(key) != 2:
        raise errors.InvalidArgumentError(f"the key must have 2 elements, not {len(key)}")
    secret = struct.pack("<2Q", key[0] & MASK, key[1] & MASK)
    return lambda text: siphash24(text, key=secret).intdigest() & MASK


def _buckets(hasher: Callable[[bytes], int], strings: Array, count: int) -> Array:
    hashes = each(hasher, strings, np.uint64)
    hashes %= count
    return hashes.view(np.int64)


@op("StringToHashBucket(string_tensor: string) -> (output: int64)", "num_buckets: int >= 1", shape=same_shape)
def string_to_hash_bucket(strings: Array, *, num_buckets: int) -> Array:
    return _buckets(hash64, strings, num_buckets)


@op("StringToHashBucketFast(input: string) -> (output: int64)", "num_buckets: int >= 1", shape=same_shape)
def string_to_hash_bucket_fast(strings: Array, *, num_buckets: int) -> Array:
    import farmhash

    return _buckets(farmhash.Fingerprint64, strings, num_buckets)


@op(
    "StringToHashBucketStrong(input: string) -> (output: int64)",
    "num_buckets: int >= 1; key: list(int)",
    shape=same_shape,
)
def string_to_hash_bucket_strong(strings: Array, *, num_buckets: int, key: tuple[int, ...]) -> Array:
    return _buckets(keyed_hasher(key), strings, num_buckets)


@op(
    "Fingerprint(data: T, method: string) -> (fingerprint: uint8)",
    "T: type",
    shape=lambda data, method: (data.shape[0] if data.shape else None, 8),
)
def fingerprint(data: Array, method: Array) -> Array:
    import farmhash

    if scalar(method, "method") != b"farmhash64" or data.ndim == 0:
        raise errors.InvalidArgumentError("the method must be 'farmhash64', and the data must have a batch axis")
    if data.dtype == object:
        one_per_row = data.size == len(data)
        data = each(farmhash.Fingerprint64, data, "<u8")
        if one_per_row:
            return data.reshape(-1, 1).view(np.uint8)
    return np.array([farmhash.Fingerprint64(row.tobytes()) for row in data], "<u8").reshape(-1, 1).view(np.uint8)
