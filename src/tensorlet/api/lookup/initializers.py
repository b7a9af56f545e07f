"""What fills a static table."""

import os
from typing import Any, Protocol

from tensorlet.core import dtypes, errors, sizes
from tensorlet.core.apply import apply_named
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import Tensor
from tensorlet.runtime.constants import convert_to_tensor
from tensorlet.runtime.variable import concrete_value

__all__ = ["KeyValueTensorInitializer", "TextFileIndex", "TextFileInitializer"]


class Fillable(Protocol):
    key_dtype: DType
    value_dtype: DType
    resource_handle: Tensor


class Initializer:
    """The types of a table, and a way to fill it."""

    def __init__(self, key_dtype: Any, value_dtype: Any) -> None:
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)

    def initialize(self, table: Fillable) -> None:
        """Fills a table that is still empty, or that already has these very contents."""
        if (table.key_dtype, table.value_dtype) != (self.key_dtype, self.value_dtype):
            found, wanted = (f"{x.key_dtype} to {x.value_dtype}" for x in (table, self))
            raise errors.BadTypeError(f"the table maps {found}, but its initialiser maps {wanted}")
        self._fill(table.resource_handle)

    def _fill(self, handle: Tensor) -> None:
        raise NotImplementedError


class KeyValueTensorInitializer(Initializer):
    """Fills a table from a vector of keys and one of values."""

    def __init__(
        self, keys: Any, values: Any, key_dtype: Any = None, value_dtype: Any = None, name: str | None = None
    ) -> None:
        self._keys = concrete_value(convert_to_tensor(keys, key_dtype))
        self._values = concrete_value(convert_to_tensor(values, value_dtype))
        super().__init__(self._keys.dtype, self._values.dtype)

    def _fill(self, handle: Tensor) -> None:
        apply_named(None, "LookupTableImportV2", handle, self._keys, self._values)


class TextFileIndex:
    """What a key or a value can be, besides a column."""

    WHOLE_LINE = -2
    LINE_NUMBER = -1


class TextFileInitializer(Initializer):
    """Fills a table with one entry for each line. An index is that of a column, or a `TextFileIndex`."""

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
        value_index_offset: int = 0,
    ) -> None:
        super().__init__(key_dtype, value_dtype)
        path = os.fspath(filename) if isinstance(filename, os.PathLike) else filename
        sizes.require(not isinstance(path, str | bytes | None) or bool(path), "a table's file needs a name")
        sizes.require(vocab_size is None or vocab_size > 0, "vocab_size must be positive")
        for what, index, dtype in (("key", key_index, self.key_dtype), ("value", value_index, self.value_dtype)):
            sizes.require(index >= TextFileIndex.WHOLE_LINE, f"{index} is not a {what}_index")
            if index == TextFileIndex.LINE_NUMBER:
                sizes.require(dtype is dtypes.int64, f"line numbers are int64, but the {what}s are {dtype}")
            if index == TextFileIndex.WHOLE_LINE:
                sizes.require(dtype.is_integer or dtype is dtypes.string, f"whole lines cannot be {what}s of {dtype}")
        self._filename = concrete_value(convert_to_tensor(path, dtypes.string))
        self._options = {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": vocab_size or -1,
            "delimiter": delimiter,
            "offset": value_index_offset,
        }

    def _fill(self, handle: Tensor) -> None:
        apply_named(None, "InitializeTableFromTextFileV2", handle, self._filename, **self._options)
