"""The "fast" form of SentencePiece: a unigram model in a tensor of bytes. It needs no library, and differs from it."""

import array
import re
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.registry import op
from tensorlet.ops.arrays.common import total
from tensorlet.ops.ragged.partitions import check_splits, splits_of
from tensorlet.ops.strings.common import items, row_bounds, scalar, splits_shape, vector
from tensorlet.ops.text.models import PieceTexts, Unigrams
from tensorlet.ops.text.tokens import lengths

_SPACE = re.compile(rb"[ \t\r\n]")
_SPACES = re.compile(rb"[ \t\r\n]{2,}")
_LAST_SPACE = re.compile(rb"[ \t\r\n]\Z")
_SPACE_MARK = "\u2581".encode()


def _replaced(model: Unigrams, text: bytes) -> bytes:
    """From left to right, the longest run of bytes that has a replacement gets it."""
    if model.replaceable is None:
        return text
    result, view, at = bytearray(), memoryview(text), 0
    while at < len(text):
        if found := max(model.replaceable.matches(0, view[at:]), default=None):
            size, place = found
            result += model.replacements[place : model.replacements.index(0, place)]
        else:
            size = 1
            result.append(text[at])
        at += size
    return bytes(result)


def _normalized(model: Unigrams, text: bytes) -> bytes:
    text = _replaced(model, b" " + text if text and model.adds_space else text)
    if model.joins_spaces:
        text = _LAST_SPACE.sub(b"", _SPACES.sub(b" ", text))
    return _SPACE.sub(_SPACE_MARK, text) if model.marks_spaces else text


def _likeliest_pieces(model: Unigrams, text: bytes) -> list[int]:
    """Viterbi's algorithm over the bytes, in float32. The first of equal paths wins, and unknown neighbours merge."""
    view, unknown = memoryview(text), model.unknown_id
    best, rounded = array.array("f", bytes(4 * len(text) + 4)), array.array("f", [0])
    last: list[tuple[int, int] | None] = [(0, -1), *[None] * len(text)]
    """For each place, the start and the id of the piece that ends the best path to it."""
    for at in range(len(text)):
        if (arrival := last[at]) is None:
            continue
        steps = [(size, at, piece, float(model.scores[piece])) for size, piece in model.pieces.matches(0, view[at:])]
        if unknown >= 0:
            steps.insert(0, (1, arrival[0] if arrival[1] == unknown else at, unknown, model.unknown_score))
        for size, start, piece, score in steps:
            rounded[0] = best[at] + score
            if last[at + size] is None or best[at + size] < rounded[0]:
                best[at + size], last[at + size] = rounded[0], (start, piece)
    ids, end = [], len(text)
    while end and (arrival := last[end]):
        end, piece = arrival
        ids.append(piece if piece == unknown else piece + model.first_id)
    return ids[::-1]


@op(
    "TFText>FastSentencepieceTokenize(sp_model: uint8, input: string, nbest_size: int32, alpha: float32, "
    "add_bos: bool, add_eos: bool, reverse: bool) -> (output_values: out_type, output_splits: Tsplits)",
    "out_type: int32|string = int32; Tsplits: indices = int32",
    shape=lambda model, strings, *options: [(None,), splits_shape(strings)],
)
def tokenize(given: Array, strings: Array, *options: Array, out_type: DType, Tsplits: DType) -> tuple[Any, Any]:
    """As in TensorFlow Text, it never samples."""
    if out_type is not dtypes.int32:
        raise errors.UnimplementedError("the fast tokenizer gives only ids")
    model = Unigrams.read(given)
    add_bos, add_eos, reverse = map(scalar, options[2:], ("add_bos", "add_eos", "reverse"))
    before, after = [model.start_id] * add_bos, [model.end_id] * add_eos
    rows = [before + _likeliest_pieces(model, _normalized(model, text)) + after for text in items(strings)]
    flat = [piece for row in rows for piece in (reversed(row) if reverse else row)]
    return np.array(flat, np.int32), splits_of(lengths(rows)).astype(Tsplits.numpy)


@op(
    "TFText>FastSentencepieceDetokenize(sp_model: uint8, input_values: int32, input_splits: Tsplits)"
    " -> (output: string)",
    "Tsplits: indices = int64",
    shape=lambda model, ids, splits: (total([shapes.size(splits.shape), -1]),),
)
def detokenize(given: Array, ids: Array, splits: Array) -> Array:
    model = PieceTexts.read(given)
    check_splits([splits], len(flat := items(ids)))
    texts = {piece: model.text_of(piece - model.first_id) for piece in set(flat)}

    def joined(row: list[int]) -> bytes:
        pieces = [texts[piece] for piece in row]
        if pieces and model.drops_space:
            pieces[0] = pieces[0].removeprefix(b" ")
        return b"".join(pieces)

    return vector(joined(flat[start:end]) for start, end in row_bounds(splits, len(flat)))
