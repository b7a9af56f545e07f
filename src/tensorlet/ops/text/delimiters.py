"""Tokenizers that cut at delimiters: those that a pattern matches, or white space."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.registry import op
from tensorlet.core.shapes import Shape
from tensorlet.ops.strings.common import items, scalar, show, splits_shape
from tensorlet.ops.strings.flat_patterns import compile_re2, flat_form
from tensorlet.ops.text import tokens
from tensorlet.ops.text.characters import decode, encode

_MAX_REMEMBERED_DELIMITERS = 4096


@functools.lru_cache(64)
def _cutter(pattern: bytes) -> Callable[[bytes], list[bytes]]:
    """Cuts a text as `re.split` does. The pattern's first group is the delimiter, so without one nothing is cut."""
    regex, flat = compile_re2(pattern), flat_form(pattern)

    def cut(text: bytes) -> list[bytes]:
        text = text.partition(b"\0")[0]  # TensorFlow Text reads it as a C string.
        if not regex.groups:
            return [text]
        if flat and (prepared := flat.prepare(text)):
            parts: list[Any] = prepared[0].split(prepared[1])
            return parts if prepared[1] is text else list(map(str.encode, parts))
        # Each search sees the rest as a whole text, in which ^ matches anew.
        parts, rest = [], memoryview(text)
        while match := regex.search(rest):
            start, end = match.span()
            if not end:
                raise errors.InvalidArgumentError(f"the delimiter {show(pattern)} matches an empty text")
            if match.span(1) != (start, end):
                raise errors.UnimplementedError(f"the first group of the delimiter {show(pattern)} must hold all of it")
            parts += bytes(rest[:start]), bytes(rest[start:end])
            rest = rest[end:]
        return [*parts, bytes(rest)]

    return cut


@functools.lru_cache(64)
def _keeper(pattern: bytes) -> Callable[[bytes], bool]:
    regex = compile_re2(pattern)
    matches = functools.lru_cache(_MAX_REMEMBERED_DELIMITERS)(lambda text: regex.fullmatch(text) is not None)
    return lambda text: matches(text) if len(text) <= 16 else regex.fullmatch(text) is not None


def _regex_shapes(strings: Fact, *patterns: Fact) -> list[Shape]:
    return [(None,), (None,), (None,), splits_shape(strings)]


@op(
    "RegexSplitWithOffsets(input: string, delim_regex_pattern: string, keep_delim_regex_pattern: string)"
    " -> (tokens: string, begin_offsets: int64, end_offsets: int64, row_splits: int64)",
    shape=_regex_shapes,
)
def regex_split(strings: Array, delimiter: Array, kept: Array) -> tuple[Array, Array, Array, Array]:
    cut, kept_pattern = _cutter(scalar(delimiter, "delim_regex_pattern")), scalar(kept, "keep_delim_regex_pattern")
    found = tokens.from_parts(list(map(cut, items(strings))), _keeper(kept_pattern) if kept_pattern else None)
    return found.texts, found.starts, found.ends, found.splits


@functools.lru_cache(16)
def _space_patterns(config: bytes) -> tuple[re.Pattern[bytes], re.Pattern[str]]:
    """Patterns of one space, in ASCII and in any text. The config has a bit for each code point."""
    points = np.unpackbits(np.frombuffer(config[: 0x110000 // 8], np.uint8), bitorder="little").nonzero()[0].tolist()
    spaces = [re.escape(chr(point)) for point in points if not 0xD800 <= point < 0xE000]
    sources = ["".join(some) for some in ([space for space in spaces if space.isascii()], spaces)]
    plain, wide = (f"([{source}])" if source else "((?!))" for source in sources)
    return re.compile(plain.encode()), re.compile(wide)


@op(
    "TFText>WhitespaceTokenizeWithOffsetsV2(input_values: string, input_config: string)"
    " -> (output_tokens: string, output_row_splits: int64, output_start_offsets: int32, output_end_offsets: int32)",
    shape=tokens.token_shapes,
)
def whitespace_split(strings: Array, config: Array) -> tuple[Array, Array, Array, Array]:
    plain, wide = _space_patterns(scalar(config, "input_config"))

    def cut(text: bytes) -> list[bytes]:
        if text.isascii():
            return plain.split(text)
        parts = list(map(encode, wide.split(decode(text))))
        for at in range(1, len(parts), 2):
            # TensorFlow Text ends a token before the last byte of a space, so it keeps the others of a wide one.
            if len(parts[at]) > 1 and parts[at - 1]:
                parts[at - 1 : at + 1] = parts[at - 1] + parts[at][:-1], parts[at][-1:]
        return parts

    found = tokens.from_parts(list(map(cut, items(strings))), None)
    return found.texts, found.splits, found.starts.astype(np.int32), found.ends.astype(np.int32)
