"""Converts a column to numbers of a dtype. No value changes but by a float's rounding."""

import contextlib
import decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensorlet.core import dtypes
from tensorlet.core.dtypes import Array, DType
from tensorlet.scoring import media
from tensorlet.scoring.records import Notation, as_mask, may_hold, refuse

_MISSING = pa.array(["", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n"])
_TRUTHS = pa.array(["false", "true"])
_ANSWERS = pa.array(["no", "yes", "n", "y", "f", "t"])
_CELLS_GLANCED_AT = 1000
_NUMBER = r"^-?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
_EITHER = r"^-?[1-9]\d{0,2}[.,]\d{3}$"
_SPACES = "[ '’\u00a0\u202f\u2009]"  # noqa: RUF001


def _grouped(point: str, group: str) -> str:
    return rf"^-?[1-9]\d{{0,2}}(([{group}]|{_SPACES})\d{{3}})+([{point}]\d*)?$"


def _shows(point: str, group: str) -> str:
    """Matches the numbers that have this decimal mark, or the other for thousands."""
    thousands = rf"([{group}]\d{{3}}){{2}}|([{group}]|{_SPACES})\d{{3}}[{point}]"
    exponent = r"(e[-+]?\d+)?" if point == "," else ""  # Programs write 1.5e3 in any language.
    return rf"^-?\d*[{point}]\d+{exponent}$|^-?[1-9]\d{{0,2}}({thousands})"


def _tidy(text: pa.Array) -> pa.Array:
    text = pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(text)), "\u2212", "-")
    return pc.replace_substring_regex(text, r"^\+([\d.,i])", r"\1")


def settle(notation: Notation, text: pa.Array) -> None:
    """Decides a file's decimal mark, if some of these numbers can be read in only one way."""
    if not may_hold(text, ","):
        if not may_hold(text, "."):
            return
        if notation.decimal == ".":  # Nothing here speaks against it, so a sample will do.
            text = text[:: len(text) // _CELLS_GLANCED_AT + 1]
    text = _tidy(text)
    clear = text.filter(pc.invert(pc.match_substring_regex(text, _EITHER)))
    votes = {point: pc.match_substring_regex(clear, _shows(point, group)).true_count for point, group in (".,", ",.")}
    if any(votes.values()):
        notation.decimal, notation.is_settled = max(votes, key=votes.__getitem__), True


def parse(text: pa.Array, dtype: DType, notation: Notation) -> pa.Array:
    """The numbers that some text spells, with null for a missing one."""
    target = _arrow_type(dtype)
    may_be_hex = dtype.is_integer and (may_hold(text, "x") or may_hold(text, "X"))  # Arrow would take it.
    if not (dtype.is_bool or may_be_hex):
        with contextlib.suppress(pa.ArrowInvalid):
            if notation.decimal == "." or not (may_hold(text, ".") or notation.decimal):
                return _cast(text, target)
            if notation.decimal == "," and not may_hold(text, "."):
                return _cast(pc.replace_substring(text, ",", "."), target)
    plain = _plain_spelling(text, dtype, notation)
    refuse(pc.invert(pc.match_substring_regex(plain, _NUMBER)), lambda row: _not_a_number(text[row], dtype, notation))
    if not dtype.is_integer:
        return plain.cast(pa.float64())
    plain = pc.replace_substring_regex(plain, r"(\d)\.0*$", r"\1")
    try:
        return plain.cast(target)
    except pa.ArrowInvalid:
        values = [None if cell is None else _whole(cell, dtype) for cell in plain.to_pylist()]
        refuse(as_mask(plain.is_valid()) & np.equal(values, None), lambda row: _misfit(text[row], dtype))  # type: ignore[call-overload]
        return pa.array(values, target)


def _cast(text: pa.Array, target: pa.DataType) -> pa.Array:
    is_empty = pc.equal(pc.binary_length(text), 0)
    return (pc.if_else(is_empty, None, text) if is_empty.true_count else text).cast(target)


def _arrow_type(dtype: DType) -> pa.DataType:
    return pa.uint64() if dtype is dtypes.uint64 else pa.int64() if dtype.is_integer else pa.float64()


def _plain_spelling(text: pa.Array, dtype: DType, notation: Notation) -> pa.Array:
    plain = _tidy(text)
    plain = pc.if_else(pc.is_in(plain, _MISSING), None, plain)
    truths = pc.index_in(plain, pa.concat_arrays([_TRUTHS, _ANSWERS]) if dtype.is_bool else _TRUTHS)
    plain = pc.coalesce(pc.bit_wise_and(truths, 1).cast(plain.type), plain)
    if not notation.is_settled:
        is_open = pc.match_substring_regex(plain, _EITHER)
        if notation.decimal == ".":
            is_open = pc.and_(is_open, pc.match_substring(plain, ","))
        advice = "may have a decimal mark or a thousands separator; say which with --decimal . or --decimal ,"
        refuse(is_open, lambda row: f"{text[row].as_py()!r} {advice}")
    point, group = ",." if notation.decimal == "," else ".,"
    bare = pc.replace_substring_regex(plain, f"[{group}]|{_SPACES}", "")
    plain = pc.if_else(pc.match_substring_regex(plain, _grouped(point, group)), bare, plain)
    if point == ".":
        return plain
    # Among decimal commas, a point that is left makes no number, unless an exponent shows what it is.
    return pc.replace_substring(pc.replace_substring_regex(plain, r"\.([^e]*)$", r"?\1"), ",", ".")


def _whole(text: str, dtype: DType) -> int | None:
    try:
        number, limits = decimal.Decimal(text), np.iinfo(dtype.numpy)
        return int(number) if limits.min <= number <= limits.max and number == int(number) else None
    except decimal.InvalidOperation:
        return None


def _not_a_number(cell: pa.Scalar, dtype: DType, notation: Notation) -> str:
    text = cell.as_py()
    if dtype.is_bool:
        return f"{text!r:.80} is neither true nor false"
    if text.lower().rpartition(".")[2] in media.SUFFIXES:
        return f"{text!r:.80} is not a number; for the file that it names, write --column NAME=@COLUMN"
    has_other_mark = ("." if notation.decimal == "," else ",") in text and text.strip()[-1].isdigit()
    remark = f", as the file's decimal mark is {notation.decimal!r}" if has_other_mark and notation.decimal else ""
    return f"{text!r:.80} is not a number{remark}"


def _misfit(cell: Any, dtype: DType) -> str:
    value = cell.as_py() if isinstance(cell, pa.Scalar) else cell.item()
    return f"{value!r:.80} is not a value of {dtype}"


def fit(column: pa.Array, dtype: DType) -> Array:
    """A column of numbers without nulls, as an array of the dtype."""
    if pa.types.is_decimal(column.type):
        column = parse(column.cast(pa.string()), dtype, Notation())
    given: Array = column.to_numpy(zero_copy_only=False)
    with np.errstate(all="ignore"):
        values = given.astype(dtype.numpy, copy=False)
        if values is not given and (dtype.is_floating or dtype.is_complex):
            refuse(np.isinf(values) & np.isfinite(given), lambda row: _misfit(given[row], dtype))
        elif values is not given:
            refuse(values != given, lambda row: _misfit(given[row], dtype))
    return values
