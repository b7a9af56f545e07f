"""Spells a column's values as JSON or as cells of CSV, all at once."""

import base64
import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensorlet.scoring import cells

# A spreadsheet takes a cell for a formula by its first character, unless it is a plain number.
_FORMULA = r"^(\s*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]|[\t\r])"
_SIGNED_NUMBER = r"^ *[-+](\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)? *$"
_TEXT = pa.large_string()


def joined(*pieces: Any) -> pa.Array:
    """Joins texts and columns of text, row by row."""
    return pc.binary_join_element_wise(*(pa.scalar(p, _TEXT) if isinstance(p, str) else p for p in (*pieces, "")))


def content(lines: pa.Array) -> memoryview:
    """The bytes of a column of text, end to end."""
    _, offsets, data = lines.buffers()
    start, end = np.frombuffer(offsets, np.int64)[[lines.offset, lines.offset + len(lines)]]
    return memoryview(data or b"")[start:end]


def as_json(column: pa.Array) -> pa.Array:
    """As `tensorlet run --json` has it: a number that is not finite is a string, and bytes are {"b64": ...}."""
    kind = column.type
    if cells.is_list(kind):
        ends = np.concatenate([[0], np.cumsum(pc.list_value_length(column).fill_null(0).to_numpy())])
        items = pa.LargeListArray.from_arrays(ends, as_json(column.flatten()))
        text = joined("[", pc.binary_join(items, pa.scalar(", ", _TEXT)), "]")
    elif pa.types.is_struct(kind) and kind.num_fields:
        text = joined(*object_pieces([field.name for field in kind], column.flatten()))
    elif pa.types.is_floating(kind):
        text = column.cast(_TEXT)
        if not pc.all(pc.is_finite(column), min_count=0).as_py():
            for own, spelled in ("nan", '"NaN"'), ("inf", '"Infinity"'), ("-inf", '"-Infinity"'):
                text = pc.if_else(pc.equal(text, own), pa.scalar(spelled, _TEXT), text)
    elif pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
        text = column.cast(_TEXT)
    elif (plain := _plain_text(column)) is None or pc.any(pc.match_substring_regex(plain, r"[\x00-\x1f]")).as_py():
        values = (column if plain is None else plain).to_pylist()
        text = pa.array([json.dumps(value, ensure_ascii=False, default=_other) for value in values], _TEXT)
    else:
        text = joined('"', pc.replace_substring(pc.replace_substring(plain, "\\", "\\\\"), '"', '\\"'), '"')
    return pc.if_else(column.is_null(), pa.scalar("null", _TEXT), text) if column.null_count else text


def object_pieces(keys: list[str], columns: list[pa.Array]) -> list[Any]:
    pieces: list[Any] = []
    for key, column in zip(keys, columns, strict=True):
        pieces += [f"{', ' if pieces else '{'}{json.dumps(key, ensure_ascii=False)}: ", as_json(column)]
    return [*pieces, "}"]


def _plain_text(column: pa.Array) -> pa.Array | None:
    """None for bytes that are not UTF-8, and for types that have no one spelling."""
    try:
        return column.cast(_TEXT)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _other(value: Any) -> Any:
    if not isinstance(value, bytes):
        return str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"b64": base64.b64encode(value).decode()}


def as_cells(column: pa.Array, delimiter: str) -> pa.Array:
    """A list or an object is JSON. Text that a spreadsheet would run gets an apostrophe before it."""
    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column.cast(_TEXT).fill_null("")
    text = None if pa.types.is_nested(kind) else _plain_text(column)
    text = (pc.if_else(column.is_null(), None, as_json(column)) if text is None else text).fill_null("")
    is_formula = pc.match_substring_regex(text, _FORMULA)
    if is_formula.true_count:
        is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, _SIGNED_NUMBER))
        text = pc.if_else(is_formula, joined("'", text), text)
    # A spreadsheet may split at another delimiter than ours, and so find the start of a formula inside a cell.
    needs_quotes = pc.match_substring_regex(text, rf'["\n\r;\t{delimiter}]')
    if needs_quotes.true_count:
        text = pc.if_else(needs_quotes, joined('"', pc.replace_substring(text, '"', '""'), '"'), text)
    return text
