"""The table whose checkpoints hold the buckets of TensorFlow's open addressing, empty ones included."""

import math
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, limits
from tensorlet.core.dtypes import Array, DType
from tensorlet.ops.strings.hashing import MASK, combine_hashes, hash64
from tensorlet.ops.tables.table import Table


def _hash(key: tuple[Any, ...]) -> int:
    parts = [hash64(part) if isinstance(part, bytes) else part & MASK for part in key]
    if len(parts) == 1:
        return parts[0]
    state = 0
    for part in parts:
        state = combine_hashes(state, part)
    return state


class DenseTable(Table):
    """Its keys may be vectors, so it holds them all as tuples. The buckets are laid out only for an export."""

    default_per_key = False

    def __init__(
        self,
        value_dtype: DType,
        value_shape: tuple[int, ...],
        empty_key: Array,
        deleted_key: Array,
        buckets: int,
        load_factor: float,
    ) -> None:
        super().__init__(dtypes.from_numpy(empty_key.dtype), value_dtype, value_shape)
        if empty_key.ndim > 1 or empty_key.shape != deleted_key.shape or np.array_equal(empty_key, deleted_key):
            raise errors.InvalidArgumentError("the empty and deleted keys must be two scalars or vectors that differ")
        if buckets < 4 or buckets.bit_count() != 1:
            raise errors.InvalidArgumentError(f"the number of buckets must be a power of 2 from 4 up, not {buckets}")
        if not 0 < load_factor < 1:
            raise errors.InvalidArgumentError(f"max_load_factor must be between 0 and 1, not {load_factor}")
        self.key_shape = empty_key.shape
        self.special_keys = empty_key, deleted_key
        self._empty_key = empty_key
        self._reserved = {*self._tuples(empty_key), *self._tuples(deleted_key)}
        self._buckets = buckets
        self._load_factor = load_factor

    def insert(self, keys: Array, values: Array) -> None:
        with self._lock:
            most = self.size() + keys.size // self._empty_key.size
            super().insert(keys, values)
            while most > self._buckets * self._load_factor:
                self._buckets *= 2

    def load(self, keys: Array, values: Array) -> None:
        count = len(keys)
        if keys.size != count * self._empty_key.size or values.size != count * math.prod(self.value_shape):
            raise errors.InvalidArgumentError(
                f"keys of shape {list(keys.shape)} and values of shape {list(values.shape)} do not fit this table"
            )
        pairs = zip(self._tuples(keys), self._values(values), strict=True)
        entries = {key: value for key, value in pairs if key not in self._reserved}
        with self._lock:
            self._entries, self._buckets = entries, max(4, 1 << (count - 1).bit_length())

    def export(self) -> tuple[Array, Array]:
        with self._lock:
            (keys, values), count = super().export(), self._buckets
        key_size, value_size = self._empty_key.size, math.prod(self.value_shape)
        limits.check_tensor((count, key_size + value_size), 8)
        taken: dict[int, None] = {}
        for key in self._tuples(keys):
            bucket, probes = _hash(key) % count, 0
            while bucket in taken:
                probes += 1
                bucket = (bucket + probes) % count
            taken[bucket] = None
        all_keys = np.tile(self._empty_key, (count, 1))
        all_values = np.full((count, value_size), b"" if values.dtype == object else 0, values.dtype)
        all_keys[list(taken)] = keys.reshape(len(taken), key_size)
        all_values[list(taken)] = values.reshape(len(taken), value_size)
        return all_keys, all_values

    def _shape_of_values(self, keys: Array) -> tuple[int, ...]:
        batch = keys.shape[: keys.ndim - len(self.key_shape)]
        if batch + self.key_shape != keys.shape or math.prod(batch) != (keys.shape or (1,))[0]:
            raise errors.InvalidArgumentError(
                f"the keys must be a batch of shape {list(self.key_shape)} each, not of shape {list(keys.shape)}"
            )
        return batch + self.value_shape

    def _keys(self, keys: Array) -> list[Any]:
        tuples = self._tuples(keys)
        if not self._reserved.isdisjoint(tuples):
            raise errors.InvalidArgumentError("the table's empty and deleted keys cannot be used as keys")
        return tuples

    def _tuples(self, keys: Array) -> list[tuple[Any, ...]]:
        return list(map(tuple, keys.reshape(-1, self._empty_key.size).tolist()))
