"""Word pieces: each word as the longest pieces, from the left, that a table holds."""

import weakref
from dataclasses import dataclass

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.registry import Tag, op
from tensorlet.core.shapes import Shape
from tensorlet.ops.strings.common import items, splits_shape
from tensorlet.ops.tables.table import StaticTable, Table
from tensorlet.ops.text import tokens
from tensorlet.ops.text.characters import boundaries
from tensorlet.ops.text.tokens import Token

_ABSENT = -1
_VOCABULARIES: weakref.WeakKeyDictionary[Table, tuple[frozenset[bytes], int]] = weakref.WeakKeyDictionary()


def _vocabulary(handle: Array) -> tuple[frozenset[bytes], int]:
    """The pieces of a table, and the size of the longest. Those of a static table are kept."""
    table = handle.item()
    if not isinstance(table, Table) or (table.key_dtype, table.value_dtype) != (dtypes.string, dtypes.int64):
        raise errors.InvalidArgumentError(f"the vocabulary must be a table from string to int64, not {table!r}")
    if (found := _VOCABULARIES.get(table)) is None:
        table.find(np.empty(0, object), np.array(_ABSENT))  # It refuses a table that is not ready, or holds vectors.
        keys = table.export()[0].reshape(-1)
        pieces = frozenset(keys[table.find(keys, np.array(_ABSENT)) != _ABSENT].tolist())
        found = pieces, max(map(len, pieces), default=0)
        if isinstance(table, StaticTable):
            _VOCABULARIES[table] = found
    return found


@dataclass(frozen=True, slots=True)
class _Splitter:
    pieces: frozenset[bytes]
    reach: int
    """The most characters of a piece."""
    suffix_indicator: bytes
    max_bytes: int
    unknown: bytes | None
    """What stands for text that has no pieces. None: that text itself."""
    splits_unknown: bool

    def split(self, word: bytes) -> list[Token]:
        whole = word if self.unknown is None else self.unknown
        if len(word) > self.max_bytes:
            return [(whole, 0, len(whole))]
        edges, found, at, prefix, pieces = boundaries(word), [], 0, b"", self.pieces
        while at < len(edges) - 1:
            start = edges[at]
            for after in range(min(at + self.reach, len(edges) - 1), at, -1):
                if (piece := prefix + word[start : edges[after]]) in pieces:
                    break
            else:
                if not self.splits_unknown:
                    return [(whole, 0, len(word))]
                after = at + 1
                piece = prefix + (word[start : edges[after]] if self.unknown is None else self.unknown)
            found.append((piece, start, edges[after]))
            at, prefix = after, self.suffix_indicator
        return found


def _shapes(words: Fact, table: Fact, *, output_row_partition_type: str) -> list[Shape]:
    rows = splits_shape(words) if output_row_partition_type == "row_splits" else (shapes.size(words.shape),)
    return [(None,), rows, (None,), (None,)]


@op(
    "WordpieceTokenizeWithOffsets(input_values: string, vocab_lookup_table: resource)"
    " -> (output_values: string, output_row_lengths: int64, start_values: int64, limit_values: int64)",
    "suffix_indicator: bytes; max_bytes_per_word: int; max_chars_per_token: int = 0; use_unknown_token: bool; "
    "unknown_token: bytes; split_unknown_characters: bool = False; "
    "output_row_partition_type: 'row_lengths'|'row_splits' = 'row_lengths'",
    shape=_shapes,
    tags=Tag.READS,
)
def wordpiece(
    words: Array,
    table: Array,
    *,
    suffix_indicator: bytes,
    max_bytes_per_word: int,
    max_chars_per_token: int,
    use_unknown_token: bool,
    unknown_token: bytes,
    split_unknown_characters: bool,
    output_row_partition_type: str,
) -> tuple[Array, Array, Array, Array]:
    pieces, longest = _vocabulary(table)
    reach = min(longest, max_chars_per_token) if max_chars_per_token > 0 else longest
    unknown = unknown_token if use_unknown_token else None
    splitter = _Splitter(pieces, reach, suffix_indicator, max_bytes_per_word, unknown, split_unknown_characters)
    texts = items(words)
    split = {word: splitter.split(word) for word in set(texts)}
    found = tokens.from_rows(list(map(split.__getitem__, texts)))
    rows = found.splits if output_row_partition_type == "row_splits" else np.diff(found.splits)
    return found.texts, rows, found.starts, found.ends
