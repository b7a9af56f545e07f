"""Splitting strings into words, bytes or characters, along a new ragged axis. A scalar gives a plain vector."""

from typing import Any

from tensorlet.api.strings.joining import unicode_encode
from tensorlet.core import dtypes, sizes
from tensorlet.core.apply import apply_named, raw
from tensorlet.core.composites.partitions import RowPartition
from tensorlet.core.composites.ragged import (
    RaggedTensor,
    Values,
    as_values,
    deepened,
    divided,
    flat_values_of,
    partitions_of,
    rank_of,
    splits_type_of,
)
from tensorlet.core.tensor import Tensor

__all__ = [
    "bytes_split",
    "split",
    "unicode_decode",
    "unicode_decode_with_offsets",
    "unicode_split",
    "unicode_split_with_offsets",
]


def _as_vector(input: Any) -> tuple[Values, Tensor]:
    """The strings with every axis but the first ragged, and as one vector."""
    x = as_values(input, dtypes.string)
    x = deepened(x, rank_of(x) - 1, splits_type_of([x]))
    flat = flat_values_of(x)
    return x, flat if flat.ndim else flat[None]


def _nested(x: Values, pieces: Tensor, rows: RowPartition) -> Any:
    return divided(pieces, [*partitions_of(x), rows.with_dtype(splits_type_of([x]))]) if rank_of(x) else pieces


def _split(name: str | None, op: str, input: Any, separator: Any, **attrs: Any) -> Any:
    x, strings = _as_vector(input)
    indices, pieces, _ = apply_named(name, op, strings, separator, **attrs)
    count = sizes.along(strings, 0, dtypes.int64)
    return _nested(x, pieces, RowPartition.from_value_rowids(indices[:, 0], count, validate=False))


def split(input: Any, sep: Any = None, maxsplit: int = -1, name: str | None = None) -> Any:
    """As Python's `split`: without `sep`, runs of white space separate."""
    x = as_values(input, dtypes.string)
    x = raw.EnsureShape(x, shape=[None]) if isinstance(x, Tensor) and x.ndim is None else x
    return _split(name, "StringSplitV2", x, "" if sep is None else sep, maxsplit=maxsplit)


def bytes_split(input: Any, name: str | None = None) -> Any:
    return _split(name, "StringSplit", input, "", skip_empty=False)


def _decode(name: str | None, op: str, input: Any, encoding: str, errors: str, char: int, controls: bool) -> list[Any]:
    x, strings = _as_vector(input)
    options = {"errors": errors, "replacement_char": char, "replace_control_characters": controls}
    splits, *results = apply_named(name, op, strings, input_encoding=encoding, **options)
    return [_nested(x, result, RowPartition(splits)) for result in results]


def unicode_decode(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Any:
    """The code points of each string."""
    return _decode(name, "UnicodeDecode", input, input_encoding, errors, replacement_char, replace_control_characters)[
        0
    ]


def unicode_decode_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> tuple[Any, Any]:
    """The code points, and the byte at which each starts."""
    options = input_encoding, errors, replacement_char, replace_control_characters
    codes, offsets = _decode(name, "UnicodeDecodeWithOffsets", input, *options)
    return codes, offsets


def _characters(codes: Values, encoding: str, errors: str, replacement_char: int) -> Any:
    characters = unicode_encode(flat_values_of(codes)[:, None], encoding, errors, replacement_char)
    return codes.with_flat_values(characters) if isinstance(codes, RaggedTensor) else characters


def unicode_split(
    input: Any, input_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD, name: str | None = None
) -> Any:
    """The characters of each string."""
    options = input_encoding, errors, replacement_char
    return _characters(unicode_decode(input, *options, name=name), *options)


def unicode_split_with_offsets(
    input: Any, input_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD, name: str | None = None
) -> tuple[Any, Any]:
    """The characters, and the byte at which each starts."""
    options = input_encoding, errors, replacement_char
    codes, offsets = unicode_decode_with_offsets(input, *options, name=name)
    return _characters(codes, *options), offsets
