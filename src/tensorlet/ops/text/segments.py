"""Ops on rows of tokens and bytes: trimming segments to a common budget, n-grams, and cutting at byte offsets."""

from typing import Any

import numpy as np

from tensorlet.core import errors, limits, shapes
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.registry import no_gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.ops.arrays.common import single
from tensorlet.ops.ragged.partitions import check_splits, splits_of
from tensorlet.ops.strings.common import items, row_bounds, splits_shape, vector
from tensorlet.ops.text.tokens import lengths

_SEGMENTS = "(max_sequence_length: int32, input_values: N * T, input_row_splits: N * Tsplits)"
_SEGMENT_ATTRS = "N: int >= 1; T: type; Tsplits: indices"


def _shares(budget: Array, segments: list[Array], splits: list[Array]) -> Any:
    """How many items of each segment of each row stay, if the segments take one in turn until the budget is spent."""
    for values, edges in zip(segments, splits, strict=True):
        check_splits([edges], len(values.reshape(-1)))
        shapes.merge(edges.shape, splits[0].shape)
    sizes, allowed = np.diff(splits).astype(np.int64), max(single(budget, "max_sequence_length"), 0)
    # With the k shortest segments whole, the others may go so many full rounds. The right k gives the most.
    ordered = np.sort(sizes, 0)
    rounds = ((allowed - ordered.cumsum(0) + ordered) // np.arange(len(sizes), 0, -1)[:, None]).max(0)
    shares = np.minimum(sizes, rounds)
    wants_more = shares < sizes
    return shares + (wants_more & (wants_more.cumsum(0) <= allowed - shares.sum(0)))


def _mask(splits: Array, shares: Array) -> Any:
    return np.arange(splits[-1]) < (splits[:-1] + shares).repeat(np.diff(splits))


@op(
    f"TFText>RoundRobinTrim{_SEGMENTS} -> (values: N * T, row_splits: N * Tsplits)",
    _SEGMENT_ATTRS,
    shape=lambda budget, segments, splits: [(None,)] * len(segments) + [edges.shape for edges in splits],
)
def trim(budget: Array, segments: list[Array], splits: list[Array]) -> tuple[list[Array], list[Array]]:
    shares = _shares(budget, segments, splits)
    kept = [x.reshape(-1)[_mask(edges, share)] for x, edges, share in zip(segments, splits, shares, strict=True)]
    return kept, [splits_of(share).astype(splits[0].dtype) for share in shares]


@op(
    f"TFText>RoundRobinGenerateMasks{_SEGMENTS} -> (masks: N * bool)",
    _SEGMENT_ATTRS,
    shape=lambda budget, segments, splits: [(shapes.size(values.shape),) for values in segments],
)
def trimming_masks(budget: Array, segments: list[Array], splits: list[Array]) -> list[Array]:
    return list(map(_mask, splits, _shares(budget, segments, splits)))


no_gradient("TFText>RoundRobinTrim")


def _ngram_shapes(tokens: Fact, splits: list[Fact]) -> list[Shape]:
    return [(None,) if splits else tokens.shape and (*tokens.shape[:-1], None), *(edges.shape for edges in splits)]


@op(
    "TFText>NgramsStringJoin(input_values: string, input_row_splits: RAGGED_RANK * Tsplits)"
    " -> (output_values: string, output_row_splits: RAGGED_RANK * Tsplits)",
    "width: int; axis: int; string_separator: bytes; RAGGED_RANK: int >= 0; Tsplits: int64 = int64",
    shape=_ngram_shapes,
)
def ngrams(tokens: Array, splits: list[Array], *, width: int, axis: int, string_separator: bytes) -> Any:
    if axis != -1 or width < 1 or not tokens.ndim:
        raise errors.InvalidArgumentError("n-grams run along the last axis, and have a positive width")
    flat, size = items(tokens), tokens.shape[-1]
    check_splits(splits, len(flat))
    bounds = row_bounds(splits[-1], len(flat)) if splits else [(at, at + size) for at in range(0, len(flat), size or 1)]
    limits.check_tensor((min(width, size), sum(map(len, flat))), 1)
    rows = [[string_separator.join(flat[at : at + width]) for at in range(a, b - width + 1)] for a, b in bounds]
    joined = vector(ngram for row in rows for ngram in row)
    if splits:
        return joined, [*splits[:-1], splits_of(lengths(rows))]
    return joined.reshape(*tokens.shape[:-1], max(size - width + 1, 0)), []


@op(
    "TFText>ByteSplitWithOffsets(input_values: string)"
    " -> (output_bytes: uint8, output_row_splits: int64, output_start_offsets: int32, output_end_offsets: int32)",
    shape=lambda strings: [(None,), splits_shape(strings), (None,), (None,)],
)
def split_into_bytes(strings: Array) -> tuple[Array, Array, Array, Array]:
    sizes = lengths(texts := items(strings))
    splits = splits_of(sizes)
    starts = (np.arange(splits[-1]) - splits[:-1].repeat(sizes)).astype(np.int32)
    return np.frombuffer(b"".join(texts), np.uint8), splits, starts, starts + 1


@op(
    "TFText>ByteSplitByOffsets(input_values: string, input_start_offsets: int32, input_end_offsets: int32, "
    "input_row_splits: int64) -> (output_values: string, output_row_splits: int64)",
    shape=lambda strings, starts, ends, splits: [(None,), splits.shape],
)
def split_at_offsets(strings: Array, starts: Array, ends: Array, splits: Array) -> tuple[Array, Array]:
    check_splits([splits], starts.size)
    texts = strings.reshape(len(splits) - 1).repeat(np.diff(splits)).tolist()
    if starts.shape != ends.shape or ((starts < 0) | (starts > ends) | (ends > lengths(texts))).any():
        raise errors.InvalidArgumentError("each start and end must lie within its text, in that order")
    return vector(text[a:b] for text, a, b in zip(texts, items(starts), items(ends), strict=True)), splits
