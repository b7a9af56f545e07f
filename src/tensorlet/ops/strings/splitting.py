"""Cutting strings into tokens and substrings."""

import functools
import itertools
import re
from collections.abc import Callable

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.registry import op
from tensorlet.core.shapes import Shape
from tensorlet.ops.strings.common import items, scalar, show, sparse_rows, vector, vector_items

_OUTPUTS = "(indices: int64, values: string, shape: int64)"


def _sparse_facts(strings: Fact, separator: Fact) -> list[Shape | Fact]:
    rows = shapes.with_rank(strings.shape, 1)[0]
    return [(None, 2), (None,), Fact(dtypes.int64, (2,), partial=(rows, None))]


def _split_all(split: Callable[[bytes], list[bytes]], strings: Array) -> tuple[Array, Array, Array]:
    rows = list(map(split, vector_items(strings, "input")))
    counts = list(map(len, rows))
    indices, shape = sparse_rows(counts)
    return indices, np.fromiter(itertools.chain.from_iterable(rows), object, len(indices)), shape


@op(f"StringSplit(input: string, delimiter: string) -> {_OUTPUTS}", "skip_empty: bool = True", shape=_sparse_facts)
def string_split(strings: Array, delimiter: Array, *, skip_empty: bool) -> tuple[Array, Array, Array]:
    """Splits at each of the delimiter's bytes, or with none into single bytes."""
    marks = scalar(delimiter, "delimiter")
    if not marks:
        return _split_all(re.compile(rb"(?s).").findall, strings)
    unify = bytes.maketrans(marks, marks[:1] * len(marks))

    def split(text: bytes) -> list[bytes]:
        tokens = text.translate(unify).split(marks[:1]) if text else []
        return list(filter(None, tokens)) if skip_empty else tokens

    return _split_all(split, strings)


@op(f"StringSplitV2(input: string, sep: string) -> {_OUTPUTS}", "maxsplit: int = -1", shape=_sparse_facts)
def string_split_v2(strings: Array, sep: Array, *, maxsplit: int) -> tuple[Array, Array, Array]:
    separator = scalar(sep, "sep") or None
    if maxsplit == 0:
        return _split_all(lambda text: [text], strings)
    if separator or maxsplit < 0:
        return _split_all(functools.partial(bytes.split, sep=separator, maxsplit=maxsplit), strings)

    def split(text: bytes) -> list[bytes]:
        tokens = text.split(None, maxsplit)
        return [*tokens, b""] if len(tokens) == maxsplit else tokens  # The rest counts even when it is empty.

    return _split_all(split, strings)


def _substr_shape(strings: Fact, start: Fact, length: Fact) -> Shape:
    return shapes.broadcast(strings.shape, start.shape)


@op(
    "Substr(input: string, pos: T, len: T) -> (output: string)",
    "T: indices; unit: 'BYTE'|'UTF8_CHAR' = 'BYTE'",
    shape=_substr_shape,
)
def substr(strings: Array, starts: Array, lengths: Array, *, unit: str) -> Array:
    if starts.shape != lengths.shape:
        raise errors.InvalidArgumentError(f"pos is {list(starts.shape)} and len {list(lengths.shape)}; they must match")
    characters = re.compile(rb"(?s).[\x80-\xbf]*").findall

    def cut(text: bytes, start: int, length: int) -> bytes:
        units = text if unit == "BYTE" else characters(text)
        if abs(start) > len(units) or (unit != "BYTE" and start < 0 and length < 0):
            raise errors.InvalidArgumentError(f"pos {start} is out of range for the string {show(text)}")
        first = start + len(units) if start < 0 else start
        if isinstance(units, bytes):
            return units[first : first + length if length >= 0 else None]
        return b"".join(units[first : first + max(length, 0)])

    arrays = np.broadcast_arrays(strings, starts, lengths)
    return vector(map(cut, *map(items, arrays))).reshape(arrays[0].shape)
