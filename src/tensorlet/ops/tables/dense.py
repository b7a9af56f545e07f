"""The table whose checkpoints hold the buckets of TensorFlow's open addressing, empty ones included."""

import math

import numpy as np

from tensorlet.core import dtypes, errors, limits
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.hashes import Hash, hashes
from tensorlet.core.native_kernels import native_kernel
from tensorlet.native import engine
from tensorlet.ops.tables.table import WRITING, Table, TableKind


class DenseTable(Table):
    """A dense hash table, whose keys may be vectors. The buckets are laid out only for an export."""

    kind = TableKind.DENSE

    def __init__(
        self,
        value_dtype: DType,
        value_shape: tuple[int, ...],
        empty_key: Array,
        deleted_key: Array,
        buckets: int,
        load_factor: float,
    ) -> None:
        if empty_key.ndim > 1 or empty_key.shape != deleted_key.shape or np.array_equal(empty_key, deleted_key):
            raise errors.InvalidArgumentError("the empty and deleted keys must be two scalars or vectors that differ")
        if buckets < 4 or buckets.bit_count() != 1:
            raise errors.InvalidArgumentError(f"the number of buckets must be a power of 2 from 4 up, not {buckets}")
        if not 0 < load_factor < 1:
            raise errors.InvalidArgumentError(f"max_load_factor must be between 0 and 1, not {load_factor}")
        self.key_shape = empty_key.shape
        super().__init__(dtypes.from_numpy(empty_key.dtype), value_dtype, value_shape)
        self.special_keys = empty_key, deleted_key
        self._empty_key = empty_key
        self._buckets = buckets
        self._load_factor = load_factor
        # The engine takes the first two entries as the reserved ones.
        for key in self.special_keys:
            self._write(key, self._blank(1), replaces=False)

    @property
    def sizing(self) -> tuple[int, float]:
        """The number of buckets, and the load factor."""
        return self._buckets, self._load_factor

    def insert(self, keys: Array, values: Array) -> None:
        with WRITING:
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
        with WRITING:
            self._write(keys, values, replaces=True)
            self._buckets = max(4, 1 << (count - 1).bit_length())

    def export(self) -> tuple[Array, Array]:
        with WRITING:
            (keys, values), count = super().export(), self._buckets
        key_size, value_size = self._empty_key.size, math.prod(self.value_shape)
        limits.check_tensor((count, key_size + value_size), 8)
        keys = keys.reshape(len(keys), key_size)
        parts = hashes(Hash.MURMUR, keys) if keys.dtype == object else keys.astype(np.int64)
        (places,) = native_kernel("place_in_buckets", [parts, np.array(count, np.int64)], 1)
        all_keys, all_values = np.tile(self._empty_key, (count, 1)), self._blank(count)
        all_keys[places] = keys
        all_values[places] = values.reshape(len(keys), value_size)
        return all_keys, all_values

    def _blank(self, count: int) -> Array:
        dtype = self.value_dtype.numpy
        return np.full((count, math.prod(self.value_shape)), b"" if dtype.hasobject else 0, dtype)

    def _run(self, kernel: str, inputs: list[Array], outputs: int, *args: int) -> list[Array]:
        try:
            return super()._run(kernel, inputs, outputs, *args)
        except engine.Failure:
            raise errors.InvalidArgumentError("the table's empty and deleted keys cannot be used as keys") from None

    def _shape_of_values(self, keys: Array) -> tuple[int, ...]:
        batch = keys.shape[: keys.ndim - len(self.key_shape)]
        if batch + self.key_shape != keys.shape or math.prod(batch) != (keys.shape or (1,))[0]:
            raise errors.InvalidArgumentError(
                f"the keys must be a batch of shape {list(self.key_shape)} each, not of shape {list(keys.shape)}"
            )
        return batch + self.value_shape
