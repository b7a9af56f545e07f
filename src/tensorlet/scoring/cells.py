"""Converts a column to the values of one dtype: each cell a scalar, a list or nested lists."""

import base64
import contextlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensorlet.core import dtypes
from tensorlet.core.dtypes import Array, DType
from tensorlet.scoring import numbers
from tensorlet.scoring.records import BadCellsError, Notation, as_mask, may_hold, refuse


class Values(NamedTuple):
    flat: Any
    """The elements of the cells that are present: a NumPy array of numbers, or an Arrow array of large binaries."""
    shapes: Array
    """One row for each cell, with its size at each depth."""
    is_missing: Array

    @property
    def counts(self) -> Array:
        counts: Array = self.shapes.prod(1) * ~self.is_missing
        return counts


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_bytes(kind: pa.DataType) -> bool:
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind))


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def plain(column: pa.Array) -> pa.Array:
    """A column without the wrappers that stand for plain values."""
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return plain(column.storage)
    if pa.types.is_dictionary(kind):
        return plain(column.dictionary_decode())
    if pa.types.is_string_view(kind) or pa.types.is_binary_view(kind):
        return column.cast(pa.string() if pa.types.is_string_view(kind) else pa.binary())
    fields = {field.name for field in kind} if pa.types.is_struct(kind) else set()
    if fields == {"b64"}:
        return _decoded(pc.struct_field(column, "b64"))
    return pc.struct_field(column, "bytes") if fields == {"bytes", "path"} else column  # As Hugging Face stores files.


def _decoded(column: pa.Array) -> pa.Array:
    def decode(text: Any) -> bytes | None:
        with contextlib.suppress(ValueError, TypeError):
            return base64.b64decode(text, altchars="-_", validate=True)
        return None

    decoded = pa.array(map(decode, column.to_pylist()), pa.large_binary())
    refuse(pc.and_(decoded.is_null(), column.is_valid()), lambda row: "it is not base64")
    return decoded


def convert(column: pa.Array, dtype: DType, notation: Notation, *, takes_lists: bool) -> Values:
    """With `takes_lists`, text such as `[1, 2]` is a list."""
    column = plain(column)
    if takes_lists and is_text(column.type) and _spells_lists(column):
        column, notation = _spelled_lists(column, dtype), Notation()
    count, is_missing = len(column), as_mask(column.is_null())
    owners, sizes = np.arange(count), []
    while is_list(column.type):
        lengths, size = pc.list_value_length(column).fill_null(0).to_numpy(), np.zeros(count, np.int64)
        size[owners] = lengths
        with _blaming(owners):
            refuse(lengths != size[owners], lambda row: "its lists differ in length")
        sizes.append(size)
        owners = np.repeat(owners, lengths)
        with _blaming(owners):
            column = plain(column.flatten())
    with _blaming(owners):
        column = _typed(column, dtype, notation)
        if sizes:
            refuse(column.is_null(), lambda row: "a value in its list is missing")
        elif column.null_count:
            is_missing = as_mask(column.is_null())
            column, owners = column.drop_null(), owners[~is_missing]
    with _blaming(owners):
        flat = column if dtype is dtypes.string else numbers.fit(column, dtype)
    return Values(flat, np.stack(sizes, 1) if sizes else np.zeros((count, 0), np.int64), is_missing)


@contextlib.contextmanager
def _blaming(owners: Array) -> Iterator[None]:
    """Turns an error about elements into one about the cells that hold them."""
    try:
        yield
    except BadCellsError as error:
        rows, firsts = np.unique(owners[error.rows], return_index=True)
        element, reason = dict(zip(rows.tolist(), error.rows[firsts].tolist(), strict=True)), error.reason
        raise BadCellsError(rows, lambda row: reason(element[row])) from None


def _typed(column: pa.Array, dtype: DType, notation: Notation) -> pa.Array:
    kind = column.type
    if pa.types.is_null(kind):
        return column.cast(pa.large_binary() if dtype is dtypes.string else pa.int64())
    if dtype is dtypes.string and not pa.types.is_nested(kind):
        return (column if is_bytes(kind) else column.cast(pa.large_string())).cast(pa.large_binary())
    if is_text(kind):
        return numbers.parse(column.cast(pa.string()), dtype, notation)
    numeric = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    if not any(is_kind(kind) for is_kind in numeric):
        refuse(column.is_valid(), lambda row: f"it is a {kind}, and the model takes {dtype}")
        return _typed(pa.nulls(len(column)), dtype, notation)
    return column


def _spells_lists(text: pa.Array) -> bool:
    return may_hold(text, "[") and bool(pc.starts_with(pc.utf8_ltrim(text, " "), "[").true_count)


def _spelled_lists(text: pa.Array, dtype: DType) -> pa.Array:
    """Lists of text, for JSON's lists and for those that NumPy prints. Any other cell is a list of one."""
    if dtype is not dtypes.string and not as_mask(pc.match_substring_regex(text, r"\[\s*\[")).any():
        inside = pc.utf8_trim(text, "[] \t\n")
        if pc.match_substring(inside, ",").true_count == len(inside):  # Many times quicker than a pattern.
            lists = pc.split_pattern(inside, ",")
            return type(lists).from_arrays(lists.offsets, pc.ascii_trim_whitespace(lists.values))
        lists = pc.split_pattern_regex(inside, r"\s*,\s*|\s+")
        empty = pc.if_else(pc.equal(text, ""), None, pa.scalar([], lists.type))
        return pc.if_else(pc.equal(inside, ""), empty, lists)
    cells = [cell and _json_list(cell) for cell in text.to_pylist()]
    depths = np.array([_depth(cell) for cell in cells])
    usual = np.bincount(depths[depths > 0], minlength=1).argmax()
    refuse((depths < 0) | ((depths > 0) & (depths != usual)), lambda row: "its lists are not nested like the others")
    return pa.array([cell if isinstance(cell, list) else None for cell in cells])


def _json_list(text: str) -> list[Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text, parse_int=str, parse_float=str, parse_constant=str), list):
            return value
    return [text]


def _depth(value: Any) -> int:
    """How deep the text in some lists lies: 0 for no list, and negative if it is uneven or not all text."""
    if not isinstance(value, list):
        return 0 if value is None or isinstance(value, str) else -1
    depths = set(map(_depth, value)) or {0}
    return -1 if len(depths) > 1 or min(depths) < 0 else depths.pop() + 1
