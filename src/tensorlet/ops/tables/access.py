"""Ops that fill, read and change tables."""

from collections.abc import Callable

import numpy as np

from tensorlet.core import errors
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.environment import KernelContext
from tensorlet.core.facts import Fact
from tensorlet.core.registry import R, Rule, Tag, no_gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.ops.files import read_permitted
from tensorlet.ops.strings.common import scalar_shape, show
from tensorlet.ops.tables import vocabulary
from tensorlet.ops.tables.table import StaticTable, Table


def _table_op(name: str, rest: str, attrs: str = "", *, shape: Rule | None = None, tags: Tag) -> Callable[[R], R]:
    """Defines an op for a TF1 reference to a table, and its V2 for a resource. `rest` follows the handle."""

    def define(kernel: R) -> R:
        for form, handle in ((name, "Ref(string)"), (f"{name}V2", "resource")):
            op(f"{form}(table_handle: {handle}{rest}", attrs, shape=shape, tags=tags)(kernel)
            no_gradient(form)
        return kernel

    return define


def _table(handle: Array, key_dtype: DType | None = None, value_dtype: DType | None = None) -> Table:
    table = handle.item()
    if not isinstance(table, Table):
        raise errors.InvalidArgumentError(f"expected the handle of a table, got {table!r}")
    if key_dtype not in (None, table.key_dtype) or value_dtype not in (None, table.value_dtype):
        raise errors.InvalidArgumentError(f"{table!r} cannot map {key_dtype} to {value_dtype or table.value_dtype}")
    return table


def static_table(handle: Array, key_dtype: DType | None = None, value_dtype: DType | None = None) -> StaticTable:
    if not isinstance(table := _table(handle, key_dtype, value_dtype), StaticTable):
        raise errors.InvalidArgumentError("a mutable table takes no initializer")
    return table


def _found_shape(handle: Fact, keys: Fact, default: Fact) -> Shape:
    if handle.element is None or handle.element.shape is None or keys.shape is None:
        return None
    return keys.shape + handle.element.shape


@_table_op(
    "LookupTableFind",
    ", keys: Tin, default_value: Tout) -> (values: Tout)",
    "Tin: type; Tout: type",
    shape=_found_shape,
    tags=Tag.READS,
)
def find(handle: Array, keys: Array, default: Array, *, Tin: DType, Tout: DType) -> Array:
    return _table(handle, Tin, Tout).find(keys, default)


@_table_op("LookupTableSize", ") -> (size: int64)", shape=scalar_shape, tags=Tag.READS)
def size(handle: Array) -> Array:
    return np.array(_table(handle).size(), np.int64)


@_table_op("LookupTableExport", ") -> (keys: Tkeys, values: Tvalues)", "Tkeys: type; Tvalues: type", tags=Tag.READS)
def export(handle: Array, *, Tkeys: DType, Tvalues: DType) -> tuple[Array, Array]:
    return _table(handle, Tkeys, Tvalues).export()


@_table_op("LookupTableImport", ", keys: Tin, values: Tout)", "Tin: type; Tout: type", tags=Tag.EFFECT)
def load(handle: Array, keys: Array, values: Array, *, Tin: DType, Tout: DType) -> None:
    _table(handle, Tin, Tout).load(keys, values)


@_table_op("LookupTableInsert", ", keys: Tin, values: Tout)", "Tin: type; Tout: type", tags=Tag.EFFECT)
def insert(handle: Array, keys: Array, values: Array, *, Tin: DType, Tout: DType) -> None:
    _table(handle, Tin, Tout).insert(keys, values)


@op("LookupTableRemoveV2(table_handle: resource, keys: Tin)", "Tin: type", tags=Tag.EFFECT)
def remove(handle: Array, keys: Array, *, Tin: DType) -> None:
    _table(handle, Tin).remove(keys)


@_table_op("InitializeTable", ", keys: Tkey, values: Tval)", "Tkey: type; Tval: type", tags=Tag.EFFECT)
def initialize(handle: Array, keys: Array, values: Array, *, Tkey: DType, Tval: DType) -> None:
    if keys.ndim != 1:
        raise errors.InvalidArgumentError(f"the keys must be a vector, not of shape {list(keys.shape)}")
    static_table(handle, Tkey, Tval).load(keys, values)


@_table_op(
    "InitializeTableFromTextFile",
    ", filename: string)",
    r"key_index: int >= -2; value_index: int >= -2; vocab_size: int >= -1 = -1; delimiter: bytes = '\t'; "
    "offset: int = 0",
    tags=Tag.FILES | Tag.EFFECT,
)
def initialize_from_text_file(
    handle: Array,
    filename: Array,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: bytes,
    offset: int,
    ctx: KernelContext,
) -> None:
    table = static_table(handle)
    if len(delimiter) != 1:
        raise errors.InvalidArgumentError(f"the delimiter must be one byte, not {show(delimiter)}")
    content = read_permitted(filename, ctx)
    if table.load_lines(content, key_index, value_index, vocab_size, delimiter[0], offset):
        return
    try:
        lines = vocabulary.read_lines(content, vocab_size)
        keys = vocabulary.read_column(lines, key_index, table.key_dtype, delimiter, offset)
        values = vocabulary.read_column(lines, value_index, table.value_dtype, delimiter, offset)
        if not lines:
            raise errors.OutOfRangeError("it has no lines to read")
        if not table.initialized:
            table.load(keys, values)
    except errors.OpError as error:
        raise type(error)(f"cannot fill a table from {filename.item().decode(errors='replace')!r}: {error}") from None
