"""Joining strings, code points and tensors into strings."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tensorlet.api.arguments import all_axes, indices_of
from tensorlet.api.factories import one
from tensorlet.api.ragged.mapping import map_flat_values
from tensorlet.api.ragged.reductions import reduced
from tensorlet.core import dtypes, errors, sizes
from tensorlet.core.apply import apply_named, convert, raw
from tensorlet.core.composites.partitions import RowPartition
from tensorlet.core.composites.ragged import (
    RaggedTensor,
    Values,
    as_values,
    count_rows,
    deepened,
    rank_of,
    uniform_rows,
)
from tensorlet.core.tensor import CompositeTensor, Operand, Tensor

__all__ = ["format", "join", "ngrams", "reduce_join", "unicode_encode", "unsorted_segment_join"]


def join(inputs: Sequence[Any], separator: str = "", name: str | None = None) -> Any:
    """Joins the matching strings of several tensors, which have one shape or are scalars."""
    return map_flat_values(lambda *parts: one(name, "StringJoin", parts, separator=separator), *inputs)


def unsorted_segment_join(
    inputs: Any, segment_ids: Any, num_segments: Any, separator: str = "", name: str | None = None
) -> Tensor:
    return one(name, "UnsortedSegmentJoin", inputs, segment_ids, num_segments, separator=separator)


def reduce_join(
    inputs: Any, axis: Any = None, keepdims: bool = False, separator: str = "", name: str | None = None
) -> Any:
    """Joins along axes, in the order in which they are given; by default all the strings, in their own order."""
    if isinstance(inputs, RaggedTensor):
        plain, by_segment = (functools.partial(f, separator=separator) for f in (reduce_join, unsorted_segment_join))
        return reduced(plain, by_segment, inputs, axis, keepdims)
    x = convert(inputs, dtypes.string)
    axes = all_axes(x)[::-1] if axis is None else indices_of(axis)
    return one(name, "ReduceJoin", x, axes, keep_dims=bool(keepdims), separator=separator)


def _by_rows(function: Callable[[RaggedTensor], Any], x: Values) -> Any:
    """Applies a function of a ragged matrix along the last axis. On plain rows, its results must have one shape."""
    sizes.require(rank_of(x) > 0, "expected at least one axis")
    if isinstance(x, RaggedTensor):
        return function(x) if rank_of(x) == 2 else x.with_values(_by_rows(function, x.values))
    outer, flat = sizes.of(x, 0, -1), sizes.reshape(x, [-1])
    count = sizes.settled(raw.Prod(sizes.vector(outer, dtypes.int64), 0))
    result = function(uniform_rows(flat, sizes.along(x, -1), count, dtypes.int64))
    if isinstance(result, RaggedTensor):
        return sizes.reshape(result.flat_values, [*outer, result.bounding_shape(1)])
    return sizes.reshape(result, outer)


def unicode_encode(
    input: Any, output_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD, name: str | None = None
) -> Any:
    """One string for the code points along the last axis."""
    options = {"output_encoding": output_encoding, "errors": errors, "replacement_char": replacement_char}
    return _by_rows(
        lambda x: one(name, "UnicodeEncode", x.values, x.row_splits, **options), as_values(input, dtypes.int32)
    )


def ngrams(
    data: Any,
    ngram_width: int | Sequence[int],
    separator: str = " ",
    pad_values: Any = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> Any:
    """Joins each run of `ngram_width` neighbours along the last axis. `pad_values` stand beyond its two ends."""
    left, right = pad_values if isinstance(pad_values, list | tuple) else ["" if pad_values is None else pad_values] * 2
    if not (isinstance(left, str | bytes) and isinstance(right, str | bytes)):
        raise errors.BadTypeError("pad_values must be a string or two of them")
    widths = list(ngram_width) if isinstance(ngram_width, Sequence) else [ngram_width]
    sizes.require(all(width > 0 for width in widths), "ngram_width must be positive")
    if padding_width is not None:
        sizes.require(
            padding_width > 0 and pad_values is not None, "padding_width must be positive, and needs pad_values"
        )

    def of_rows(x: RaggedTensor) -> RaggedTensor:
        values, splits = apply_named(
            name,
            "StringNGrams",
            *(x.values, x.row_splits),
            separator=separator,
            ngram_widths=widths,
            left_pad=left,
            right_pad=right,
            pad_width=0 if pad_values is None else padding_width or -1,
            preserve_short_sequences=preserve_short_sequences,
        )
        return RaggedTensor(values, splits)

    return _by_rows(of_rows, as_values(data, dtypes.string))


def _bracketed(items: Tensor, rows: RowPartition, summarize: int) -> Any:
    """Each row as a list, in which "..." stands for all but `summarize` items at each end."""
    rowids = rows.value_rowids()
    if summarize not in (-1, None):
        before = rows.offsets_in_rows()
        is_inner = (before >= summarize) & (raw.GatherV2(rows.row_lengths(), rowids, 0) - before > summarize)
        kept = raw.Where(~is_inner | (before == summarize))
        items, rowids = raw.GatherNd(raw.SelectV2(is_inner, "...", items), kept), raw.GatherNd(rowids, kept)
    return join(["[", unsorted_segment_join(items, rowids, rows.nrows(), ", "), "]"])


def _shown(x: RaggedTensor, summarize: int) -> Any:
    dtype = x.row_splits.dtype
    level = deepened(uniform_rows(x, count_rows(x), 1, dtype), rank_of(x), dtype)
    if x.dtype is dtypes.string:
        items = join(["'", raw.StaticRegexReplace(level.flat_values, pattern=r"(['\\])", rewrite=r"\\\1"), "'"])
    else:
        items = raw.AsString(level.flat_values)
    for splits in reversed(level.nested_row_splits):
        items = _bracketed(items, RowPartition(splits), summarize)
    return items[0]


def format(template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: str | None = None) -> Any:
    """One string in which the tensors fill the placeholders, with `summarize` items from each end of each axis."""
    values = [inputs] if isinstance(inputs, Operand | CompositeTensor) else list(inputs)
    first, *texts = template.split(placeholder)
    sizes.require(len(texts) == len(values), f"the template has {len(texts)} placeholders for {len(values)} tensors")
    if not any(isinstance(value, RaggedTensor) for value in values):
        return one(name, "StringFormat", values, template=template, placeholder=placeholder, summarize=summarize)
    shown = [
        _shown(x, summarize) if isinstance(x, RaggedTensor) else format("{}", [x], "{}", summarize) for x in values
    ]
    return join([first, *(part for pair in zip(shown, texts, strict=True) for part in pair)], name=name)
