"""The "fast" forms of BERT's normaliser and word pieces, whose rules come as a model in a tensor of bytes."""

import functools
import itertools
from typing import Any

import numpy as np

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.registry import op
from tensorlet.core.shapes import Shape
from tensorlet.ops.arrays.common import total
from tensorlet.ops.ragged.partitions import check_splits, splits_of
from tensorlet.ops.strings.common import items, row_bounds, splits_shape, vector
from tensorlet.ops.text.characters import CHARACTER
from tensorlet.ops.text.models import Normalizer, Trie, Wordpieces
from tensorlet.ops.text.roles import Role, bert_roles
from tensorlet.ops.text.tokens import lengths

_IS_CHANGED = 1 << 30
_IDS = (1 << 22) - 1


def _normalized_shapes(strings: Fact, model: Fact) -> list[Shape]:
    return [strings.shape, (None,), splits_shape(strings)]


@op(
    "FastBertNormalize(input_values: string, fast_bert_normalizer_model: uint8)"
    " -> (output_values: string, output_offsets: int64, output_row_splits: int64)",
    "get_offsets: bool = False",
    shape=_normalized_shapes,
)
def normalize(strings: Array, model: Array, *, get_offsets: bool) -> tuple[Array, Array, Array]:
    units, nul, pool = Normalizer.read(model)
    trie = Trie(units)

    @functools.cache
    def replacement(character: bytes) -> bytes | None:
        number = nul if character == b"\0" else dict(trie.matches(0, character)).get(len(character), 0)
        return pool[(number - _IS_CHANGED) >> 6 :][: number & 63].tobytes() if number & _IS_CHANGED else None

    texts, offsets = [], []
    for text in items(strings):
        parts, sources, start = [], list[int](), 0
        for character in CHARACTER.findall(text):
            new = replacement(character)
            parts.append(character if new is None else new)
            sources += range(start, start + len(character)) if new is None else [start] * len(new)
            start += len(character)
        texts.append(b"".join(parts))
        offsets.append([*sources, start] if get_offsets else [])
    flat = np.fromiter(itertools.chain.from_iterable(offsets), np.int64)
    return vector(texts).reshape(strings.shape), flat, splits_of(lengths(offsets))


def _words(text: bytes) -> list[tuple[int, int]]:
    spans, start, at, roles = [], 0, 0, bert_roles()
    for character in CHARACTER.findall(text):
        if role := roles.find(ord(character.decode(errors="replace")[0])):
            spans += [(start, at), (at, at + len(character) * (role == Role.ALONE))]
            start = at + len(character)
        at += len(character)
    return [(start, end) for start, end in (*spans, (start, at)) if start < end]


def _split(model: Wordpieces, trie: Trie, word: bytes) -> list[tuple[bytes, int, int, int]]:
    """The text, id, start and end of each piece."""
    unknown = [(model.unknown, model.unknown_id, 0, len(word))]
    given = (
        [(number % 256 + 1, number) for number in model.indicator_pieces] if word and word == model.indicator else []
    )
    if len(word) > model.max_bytes or (len(given) == 1 and given[0][1] >> 8 & _IDS == model.unknown_id):
        return unknown
    found, start = list[tuple[bytes, int, int, int]](), 0
    while start < len(word):
        matches = [given[len(found)]] if given else [*trie.matches(start and model.suffix_root, word[start:])]
        if not matches:
            return unknown
        size, number = matches[-1]
        piece_id = number >> 8 & _IDS
        text = model.unknown if piece_id == model.unknown_id else word[start : start + size]
        found.append((model.indicator * bool(start) + text, piece_id, start, start + size))
        start += size
    return found


@op(
    "FastWordpieceTokenizeWithOffsets(input_values: string, wp_model: uint8) -> (output_subwords: string, "
    "output_ids: int64, output_row_splits: int64, start_values: int64, end_values: int64)",
    shape=lambda strings, model: [(None,), (None,), splits_shape(strings), (None,), (None,)],
)
def tokenize(strings: Array, given: Array) -> tuple[Array, ...]:
    model = Wordpieces.read(given)
    split = functools.cache(functools.partial(_split, model, Trie(model.trie)))
    rows = [
        [
            (piece, piece_id, origin + start, origin + end)
            for origin, limit in (_words(text) if model.splits_words else [(0, len(text))])
            for piece, piece_id, start, end in split(text[origin:limit])
        ]
        for text in items(strings)
    ]
    flat: list[Any] = [field for row in rows for token in row for field in token]
    ids, starts, ends = (np.array(flat[place::4], np.int64) for place in (1, 2, 3))
    return vector(flat[::4]), ids, splits_of(lengths(rows)), starts, ends


@op(
    "TFText>FastWordpieceDetokenize(input_values: int32, input_row_splits: int64, wp_model: uint8)"
    " -> (output_words: string)",
    shape=lambda ids, splits, model: (total([splits.shape[0] if splits.shape else None, -1]),),
)
def detokenize(ids: Array, splits: Array, given: Array) -> Array:
    model = Wordpieces.read(given)
    if model.piece_of is None:
        raise errors.FailedPreconditionError("the tokenizer was built without support_detokenization")
    piece_of = functools.cache(model.piece_of)

    def joined(row: list[int]) -> bytes:
        pieces = list(map(piece_of, row))
        gaps = [b"" if model.are_suffixes[piece_id] else b" " for piece_id in row]
        gaps[:1] = [b"" if gap else model.indicator for gap in gaps[:1]]
        return b"".join(gap + piece for gap, piece in zip(gaps, pieces, strict=True))

    check_splits([splits], len(flat := items(ids)))
    return vector(joined(flat[start:end]) for start, end in row_bounds(splits, len(flat)))
