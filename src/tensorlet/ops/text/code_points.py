"""Tokenizers of rows of code points. Their offsets count characters."""

from typing import Any

import numpy as np

from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.registry import op
from tensorlet.core.shapes import Shape
from tensorlet.ops.ragged.partitions import check_splits
from tensorlet.ops.strings.scripts import unicode_script
from tensorlet.ops.text.characters import WHITE_SPACE

_HEADER = (
    "(input_values: int32, input_splits: Tsplits) -> (output_values: int32, output_values_inner_splits: Tsplits, "
    "output_offset_starts: int64, output_offset_limits: int64, output_outer_splits: Tsplits)"
)
_IS_SPACE = np.bincount(list(map(ord, WHITE_SPACE)), minlength=ord(max(WHITE_SPACE)) + 2).astype(bool)


def _shapes(points: Fact, splits: Fact) -> list[Shape]:
    return [(None,)] * 4 + [splits.shape]


def _are_spaces(points: Array) -> Any:
    return _IS_SPACE.take(points, mode="clip")


def _runs(points: Array, splits: Array, kinds: Array, is_kept: Array) -> tuple[Array, ...]:
    """A token for the kept characters of each run of one kind."""
    check_splits([splits], len(points))
    begins_run = np.ones(len(points) + 1, bool)
    begins_run[1:-1] = kinds[1:] != kinds[:-1]
    begins_run[splits] = True
    places = is_kept.nonzero()[0]
    runs, is_edge = begins_run.cumsum()[places], np.ones(len(places) + 1, bool)
    is_edge[1:-1] = runs[1:] != runs[:-1]
    inner = is_edge.nonzero()[0]
    firsts, lasts = places[inner[:-1]], places[inner[1:] - 1]
    outer = firsts.searchsorted(splits)
    origins = splits[:-1].repeat(outer[1:] - outer[:-1])
    return points[places], inner.astype(splits.dtype), firsts - origins, lasts + 1 - origins, outer.astype(splits.dtype)


@op(f"WhitespaceTokenizeWithOffsets{_HEADER}", "Tsplits: indices = int64", shape=_shapes)
def split_at_spaces(points: Array, splits: Array) -> tuple[Array, ...]:
    is_space = _are_spaces(points := points.reshape(-1))
    return _runs(points, splits, is_space, ~is_space)


@op(
    f"UnicodeScriptTokenizeWithOffsets{_HEADER}",
    "Tsplits: indices = int64; keep_whitespace: bool = False",
    shape=_shapes,
)
def split_by_script(points: Array, splits: Array, *, keep_whitespace: bool) -> tuple[Array, ...]:
    is_space, scripts = _are_spaces(points := points.reshape(-1)), unicode_script(points)
    return _runs(points, splits, 2 * scripts + is_space if keep_whitespace else scripts, ~is_space | keep_whitespace)
