"""What fills a static table."""

import os
from typing import Any, Protocol

from tensorlet.api.effects import effect
from tensorlet.core import dtypes, errors, sizes
from tensorlet.core.apply import Scope, current_mode, using
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import Tensor
from tensorlet.graphs import Operation
from tensorlet.runtime.constants import convert_to_tensor
from tensorlet.runtime.variable import VariableTracker, concrete_value

__all__ = ["KeyValueTensorInitializer", "TextFileIndex", "TextFileInitializer"]


def outside_traces() -> Scope:
    """Enters the graph or the context for which the present functions, if any, are being traced."""
    mode = current_mode()
    while isinstance(mode, VariableTracker):
        mode = mode.outer
    return using(mode)


def untraced(value: Any, dtype: Any) -> Tensor:
    """A tensor that can be used `outside_traces`."""
    if isinstance(value, Tensor):
        value = concrete_value(value)
    with outside_traces():
        return convert_to_tensor(value, dtype)


class Fillable(Protocol):
    key_dtype: DType
    value_dtype: DType

    @property
    def resource_handle(self) -> Tensor: ...


class Initializer:
    """The types of a table, and a way to fill it."""

    def __init__(self, key_dtype: Any, value_dtype: Any) -> None:
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)

    def initialize(self, table: Fillable) -> Operation | None:
        """Fills a table that is still empty, or that already has these very contents."""
        if (table.key_dtype, table.value_dtype) != (self.key_dtype, self.value_dtype):
            found, wanted = (f"{x.key_dtype} to {x.value_dtype}" for x in (table, self))
            raise errors.BadTypeError(f"the table maps {found}, but its initialiser maps {wanted}")
        with outside_traces():
            operation = self._fill(table.resource_handle)
        if operation is not None:
            operation.graph.add_to_collection("table_initializer", operation)
        return operation

    def _fill(self, handle: Tensor) -> Operation | None:
        raise NotImplementedError


class KeyValueTensorInitializer(Initializer):
    """Fills a table from a vector of keys and one of values."""

    def __init__(
        self, keys: Any, values: Any, key_dtype: Any = None, value_dtype: Any = None, name: str | None = None
    ) -> None:
        self._keys = untraced(keys, key_dtype)
        self._values = untraced(values, value_dtype)
        super().__init__(self._keys.dtype, self._values.dtype)

    def _fill(self, handle: Tensor) -> Operation | None:
        return effect(None, "LookupTableImportV2", handle, self._keys, self._values)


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
        self._filename = untraced(path, dtypes.string)
        self._options = {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": vocab_size or -1,
            "delimiter": delimiter,
            "offset": value_index_offset,
        }

    def _fill(self, handle: Tensor) -> Operation | None:
        return effect(None, "InitializeTableFromTextFileV2", handle, self._filename, **self._options)
