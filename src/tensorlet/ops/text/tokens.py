"""Tokens as tokenizers give them: flat, with their offsets in bytes, and splits that give each text a row."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.shapes import Shape
from tensorlet.ops.ragged.partitions import splits_of
from tensorlet.ops.strings.common import splits_shape, vector

Token: TypeAlias = tuple[bytes, int, int]
"""Its text, start and end."""


class Tokens(NamedTuple):
    texts: Array
    splits: Array
    starts: Array
    ends: Array


def token_shapes(strings: Fact, *others: Fact) -> list[Shape]:
    """The shapes of `Tokens`."""
    return [(None,), splits_shape(strings), (None,), (None,)]


def lengths(rows: Sequence[Any]) -> Array:
    return np.fromiter(map(len, rows), np.int64, len(rows))


def from_rows(rows: Sequence[Sequence[Token]]) -> Tokens:
    flat = list(itertools.chain.from_iterable(itertools.chain.from_iterable(rows)))
    texts: Any = flat[::3]
    return Tokens(
        vector(texts), splits_of(lengths(rows)), np.array(flat[1::3], np.int64), np.array(flat[2::3], np.int64)
    )


def from_parts(rows: Sequence[list[bytes]], keeps: Callable[[bytes], bool] | None) -> Tokens:
    """Tokens from texts that are cut as `re.split` cuts: a token, a delimiter, a token and so on.

    Empty tokens are dropped, and so are delimiters, except for those that `keeps` takes.
    """
    counts = lengths(rows) + 1
    # An empty delimiter after each text puts every delimiter at an odd place.
    flat = list(itertools.chain.from_iterable(itertools.chain.from_iterable(zip(rows, itertools.repeat((b"",))))))
    sizes, edges = lengths(flat), splits_of(counts)
    is_kept = sizes > 0
    if keeps is None:
        is_kept[1::2] = False
    else:
        kept = set(filter(keeps, set(delimiters := flat[1::2])))
        is_kept[1::2] &= np.fromiter(map(kept.__contains__, delimiters), bool, len(delimiters))
    places, offsets = is_kept.nonzero()[0], splits_of(sizes)
    splits = places.searchsorted(edges)
    starts = offsets[places] - offsets[edges[:-1]].repeat(splits[1:] - splits[:-1])
    return Tokens(vector(itertools.compress(flat, is_kept.tolist())), splits, starts, starts + sizes[places])
