"""Functions that give one result for each string or number, in plain and ragged tensors alike."""

from collections.abc import Sequence
from typing import Any

from tensorlet.api.dispatch import elementwise
from tensorlet.api.factories import one
from tensorlet.core import dtypes
from tensorlet.core.tensor import Tensor

__all__ = [
    "as_string",
    "length",
    "lower",
    "regex_full_match",
    "regex_replace",
    "strip",
    "substr",
    "to_hash_bucket",
    "to_hash_bucket_fast",
    "to_hash_bucket_strong",
    "to_number",
    "unicode_script",
    "unicode_transcode",
    "upper",
]


@elementwise
def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    """Formats numbers as C's printf does."""
    return one(
        name, "AsString", input, precision=precision, scientific=scientific, shortest=shortest, width=width, fill=fill
    )


@elementwise
def to_number(input: Any, out_type: Any = dtypes.float32, name: str | None = None) -> Tensor:
    return one(name, "StringToNumber", input, out_type=out_type)


@elementwise
def length(input: Any, unit: str = "BYTE", name: str | None = None) -> Tensor:
    """The length in "BYTE"s or "UTF8_CHAR"s."""
    return one(name, "StringLength", input, unit=unit)


@elementwise
def lower(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Lower case: of ASCII letters alone, unless `encoding` is "utf-8"."""
    return one(name, "StringLower", input, encoding=encoding)


@elementwise
def upper(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Upper case: of ASCII letters alone, unless `encoding` is "utf-8"."""
    return one(name, "StringUpper", input, encoding=encoding)


@elementwise
def strip(input: Any, name: str | None = None) -> Tensor:
    return one(name, "StringStrip", input)


@elementwise
def substr(input: Any, pos: Any, len: Any, unit: str = "BYTE", name: str | None = None) -> Tensor:
    """Up to `len` units from `pos`, which counts from the end if it is negative."""
    return one(name, "Substr", input, pos, len, unit=unit)


@elementwise
def regex_full_match(input: Any, pattern: Any, name: str | None = None) -> Tensor:
    """Whether the RE2 pattern matches the whole string."""
    if isinstance(pattern, str | bytes):
        return one(name, "StaticRegexFullMatch", input, pattern=pattern)
    return one(name, "RegexFullMatch", input, pattern)


@elementwise
def regex_replace(
    input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: str | None = None
) -> Tensor:
    r"""Replaces the matches of an RE2 pattern. In `rewrite`, \1 to \9 stand for its groups."""
    if isinstance(pattern, str | bytes) and isinstance(rewrite, str | bytes):
        return one(name, "StaticRegexReplace", input, pattern=pattern, rewrite=rewrite, replace_global=replace_global)
    return one(name, "RegexReplace", input, pattern, rewrite, replace_global=replace_global)


@elementwise
def to_hash_bucket(input: Any, num_buckets: int, name: str | None = None) -> Tensor:
    return one(name, "StringToHashBucket", input, num_buckets=num_buckets)


@elementwise
def to_hash_bucket_fast(input: Any, num_buckets: int, name: str | None = None) -> Tensor:
    """FarmHash's fingerprint, modulo `num_buckets`."""
    return one(name, "StringToHashBucketFast", input, num_buckets=num_buckets)


@elementwise
def to_hash_bucket_strong(input: Any, num_buckets: int, key: Sequence[int], name: str | None = None) -> Tensor:
    """SipHash with a key of two integers, modulo `num_buckets`."""
    return one(name, "StringToHashBucketStrong", input, num_buckets=num_buckets, key=key)


@elementwise
def unicode_script(input: Any, name: str | None = None) -> Tensor:
    """ICU's number for the script of each code point."""
    return one(name, "UnicodeScript", input)


@elementwise
def unicode_transcode(
    input: Any,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    return one(
        name,
        "UnicodeTranscode",
        input,
        input_encoding=input_encoding,
        output_encoding=output_encoding,
        errors=errors,
        replacement_char=replacement_char,
        replace_control_characters=replace_control_characters,
    )
