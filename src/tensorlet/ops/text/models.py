"""Reading the models of the "fast" tokenizers: FlatBuffers tables around a trie in darts-clone's double array."""

import functools
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tensorlet.core import errors
from tensorlet.core.dtypes import Array


class _Table:
    """A table of a FlatBuffers message, by default its root. Its fields go by their places in its schema."""

    def __init__(self, model: Array, place: int = 0) -> None:
        self._bytes = np.ascontiguousarray(model).reshape(-1)
        self._start = place + self._read("I", place)
        self._layout = self._start - self._read("i", self._start)

    def _read(self, kind: str, at: int) -> int:
        if not 0 <= at <= len(self._bytes) - struct.calcsize(kind):
            raise errors.InvalidArgumentError("the tokenizer's model is damaged")
        return int(struct.unpack_from(f"<{kind}", self._bytes.data, at)[0])

    def _place(self, field: int) -> int | None:
        offset = self._read("H", self._layout + 4 + 2 * field) if 4 + 2 * field < self._read("H", self._layout) else 0
        return self._start + offset if offset else None

    def _vector_at(self, place: int, dtype: str) -> Array:
        start = place + self._read("I", place)
        size = self._read("I", start) * np.dtype(dtype).itemsize
        self._read("B", start + 3 + size)
        return self._bytes[start + 4 : start + 4 + size].view(dtype)

    def number(self, field: int, kind: str = "i", default: int = 0) -> int:
        return default if (place := self._place(field)) is None else self._read(kind, place)

    def real(self, field: int) -> float:
        return float(np.int32(self.number(field)).view(np.float32))

    def trie(self, field: int) -> "Trie | None":
        """One that is the only field of a table of its own."""
        units = None if (place := self._place(field)) is None else _Table(self._bytes, place).vector(0, "<u4")
        return Trie(units) if units is not None and units.size else None

    def vector(self, field: int, dtype: str = "u1") -> Array:
        return np.empty(0, dtype) if (place := self._place(field)) is None else self._vector_at(place, dtype)

    def text_at(self, field: int, index: int) -> bytes:
        """One of a vector of strings."""
        if (place := self._place(field)) is None or not 0 <= index < len(self.vector(field, "<u4")):
            raise errors.InvalidArgumentError(f"{index} is not an id of the vocabulary")
        return self._vector_at(place + self._read("I", place) + 4 + 4 * index, "u1").tobytes()


class Normalizer(NamedTuple):
    """A character's number has a flag for whether it changes, the place of its new text in the pool, and its size."""

    trie: Array
    nul: int
    """The number of the character 0, which no trie can hold."""
    pool: Array

    @staticmethod
    def read(model: Array) -> "Normalizer":
        table = _Table(model)
        return Normalizer(table.vector(1, "<u4"), table.number(2), table.vector(3))


class Wordpieces(NamedTuple):
    """A piece's number has its id, and its size less one."""

    trie: Array
    suffix_root: int
    max_bytes: int
    indicator: bytes
    unknown: bytes
    unknown_id: int
    indicator_pieces: list[int]
    """The numbers of the pieces of a word that is the suffix indicator itself."""
    splits_words: bool
    piece_of: Callable[[int], bytes] | None
    """The text of an id, without the indicator. Only a model that can detokenize has it."""
    are_suffixes: Array

    @staticmethod
    def read(model: Array) -> "Wordpieces":
        table = _Table(model)
        return Wordpieces(
            trie=table.vector(0, "<u4"),
            suffix_root=table.number(3, "I"),
            max_bytes=table.number(4),
            indicator=table.vector(5).tobytes(),
            unknown=table.vector(6).tobytes(),
            unknown_id=table.number(7),
            indicator_pieces=table.vector(8, "<i4").tolist(),
            splits_words=bool(table.number(10, "B")),
            piece_of=functools.partial(table.text_at, 12) if table.number(11, "B") else None,
            are_suffixes=table.vector(13),
        )


class Trie:
    """A map from texts to numbers of 31 bits. A node is a place in the array, and the root is 0."""

    def __init__(self, units: Array) -> None:
        self.units = np.require(units, np.uint32, "A").data

    def matches(self, node: int, text: bytes | memoryview) -> Iterator[tuple[int, int]]:
        """The size and the number of each start of the text that is a key below the node, from the shortest."""
        units = self.units
        unit = units[node]
        node ^= unit >> 10 << (unit >> 6 & 8)
        for size, byte in enumerate(text, 1):
            unit = units[node := node ^ byte]
            if unit & 0x800000FF != byte:
                return
            node ^= unit >> 10 << (unit >> 6 & 8)
            if unit & 0x100:
                yield size, units[node] & 0x7FFFFFFF


class Unigrams(NamedTuple):
    """SentencePiece's normaliser and pieces. A replacement is the text from its place up to a zero byte."""

    start_id: int
    end_id: int
    unknown_id: int
    unknown_score: float
    first_id: int
    pieces: Trie
    scores: memoryview
    joins_spaces: bool
    adds_space: bool
    marks_spaces: bool
    replaceable: Trie | None
    replacements: bytes

    @staticmethod
    def read(model: Array) -> "Unigrams":
        table = _Table(model)
        if (pieces := table.trie(6)) is None:
            raise errors.InvalidArgumentError("the tokenizer's model has no pieces")
        return Unigrams(
            start_id=table.number(1),
            end_id=table.number(2),
            unknown_id=table.number(3, default=-1),
            unknown_score=table.real(4),
            first_id=table.number(5),
            pieces=pieces,
            scores=np.require(table.vector(7, "<f4"), np.float32, "A").data,
            joins_spaces=bool(table.number(8, "B")),
            adds_space=bool(table.number(9, "B")),
            marks_spaces=bool(table.number(10, "B")),
            replaceable=table.trie(11),
            replacements=table.vector(12).tobytes(),
        )


class PieceTexts(NamedTuple):
    """What SentencePiece's ids stand for."""

    first_id: int
    text_of: Callable[[int], bytes]
    drops_space: bool

    @staticmethod
    def read(model: Array) -> "PieceTexts":
        table = _Table(model)
        return PieceTexts(table.number(1), functools.partial(table.text_at, 2), bool(table.number(5, "B")))
