"""Connectionist temporal classification: its loss and its decoders."""

from typing import Any

from tensorlet.api import arrays, math
from tensorlet.api.arguments import dim
from tensorlet.api.loops import foldl
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import apply, convert
from tensorlet.core.composites import SparseTensor
from tensorlet.core.tensor import Tensor

__all__ = ["collapse_repeated", "ctc_beam_search_decoder", "ctc_greedy_decoder", "ctc_loss", "ctc_unique_labels"]

_LOG_ZERO = -706.893623549172  # What TensorFlow takes for it: the logarithm of 1e-307.


def ctc_loss(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: Any = None,
    name: str | None = None,
) -> Tensor:
    """The loss of each sequence. The hint `unique` changes nothing."""
    is_sparse, given = isinstance(labels, SparseTensor), convert(logits)
    if is_sparse and blank_index is None:
        raise errors.BadValueError("sparse labels need a blank_index")
    scores = given if given.dtype is dtypes.float64 else arrays.cast(given, dtypes.float32)
    scores = scores if logits_time_major else arrays.transpose(scores, [1, 0, 2])
    blank = (0 if blank_index is None else arrays.cast(blank_index, dtypes.int32)) % dim(scores, 2)
    frames = arrays.cast(logit_length, dtypes.int32)
    if is_sparse:
        # The op's blank is the last class.
        scores = arrays.concat([scores[..., :blank], scores[..., blank + 1 :], scores[..., blank : blank + 1]], 2)
        ids = arrays.cast(labels.values, dtypes.int32)
        loss, _ = apply("CTCLoss", scores, labels.indices, arrays.where(ids < blank, ids, ids - 1), frames)
    else:
        loss = _dense_loss(
            scores, frames, arrays.cast(labels, dtypes.int32), arrays.cast(label_length, dtypes.int32), blank
        )
    return arrays.cast(loss, given.dtype, name)


def _dense_loss(scores: Tensor, frames: Tensor, labels: Tensor, lengths: Tensor, blank: Any) -> Tensor:
    """The forward algorithm. Unlike the op, it takes rows with no labels, and gives a finite loss for too many."""
    labels = arrays.where(arrays.sequence_mask(lengths, dim(labels, 1)), labels, blank)
    pairs = arrays.stack([arrays.zeros_like(labels) + blank, labels], 2)
    states = arrays.pad(
        arrays.reshape(pairs, [dim(labels, 0), 2 * dim(labels, 1)]), [[0, 0], [0, 1]], constant_values=blank
    )
    by_row = arrays.transpose(math.log_softmax(scores), [1, 0, 2])
    emitted = arrays.transpose(arrays.gather(by_row, states, axis=2, batch_dims=1), [1, 0, 2])
    never = float(scores.dtype.min) / 4

    def shifted(x: Tensor, by: int, filler: Any) -> Tensor:
        return arrays.pad(x, [[0, 0], [by, 0]], constant_values=filler)[:, :-by]

    may_skip = states != shifted(states, 2, blank)

    def step(alpha: Tensor, frame: Any) -> Tensor:
        sources = alpha, shifted(alpha, 1, never), arrays.where(may_skip, shifted(alpha, 2, never), never)
        return arrays.where((frame[0] < frames)[:, None], math.reduce_logsumexp(sources, 0) + frame[1], alpha)

    def only(holds: Tensor) -> Tensor:
        return arrays.where(holds, arrays.zeros_like(states, scores.dtype), _LOG_ZERO)

    position = arrays.range(dim(states, 1))
    alpha = foldl(step, (arrays.range(dim(scores, 0)), emitted), only(position == 0))
    from_end = 2 * lengths[:, None] - position
    return -math.reduce_logsumexp(alpha + only((from_end == 0) | (from_end == 1)), 1)


def ctc_greedy_decoder(
    inputs: Any, sequence_length: Any, merge_repeated: bool = True, blank_index: int | None = None
) -> tuple[list[SparseTensor], Tensor]:
    attrs = {"merge_repeated": merge_repeated, "blank_index": -1 if blank_index is None else blank_index}
    *parts, scores = apply("CTCGreedyDecoder", inputs, sequence_length, **attrs)
    return [SparseTensor(*parts)], scores


def ctc_beam_search_decoder(
    inputs: Any, sequence_length: Any, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    attrs = {"beam_width": beam_width, "top_paths": top_paths, "merge_repeated": False}
    *parts, scores = apply("CTCBeamSearchDecoder", inputs, sequence_length, **attrs)
    return list(map(SparseTensor, *parts)), scores


def collapse_repeated(labels: Any, seq_length: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Each row with one label for each run of equal ones, padded with zeros, and the new lengths."""
    labels, lengths = convert(labels), convert(seq_length)
    starts = arrays.pad(labels[:, 1:] != labels[:, :-1], [[0, 0], [1, 0]], constant_values=True)
    kept = starts & arrays.sequence_mask(lengths, dim(labels, 1))
    counts = math.count_nonzero(kept, 1)
    places = arrays.where(room := arrays.sequence_mask(counts))
    collapsed = arrays.scatter_nd(
        places, arrays.boolean_mask(labels, kept), arrays.shape(room, dtypes.int64), name=name
    )
    return collapsed, arrays.cast(counts, lengths.dtype)


def ctc_unique_labels(labels: Any, name: str | None = None) -> list[Tensor]:
    """The distinct labels of each row, padded with zeros, and the index of each label among them."""
    labels = arrays.ensure_shape(arrays.cast(labels, dtypes.int64), [None, None])
    first = math.argmax(math.equal(labels[:, :, None], labels[:, None, :]), 2)
    is_first = math.equal(first, arrays.range(dim(labels, 1), dtype=dtypes.int64))
    index = arrays.gather(math.cumsum(arrays.cast(is_first, dtypes.int64), 1) - 1, first, batch_dims=1)
    spread = arrays.one_hot(index, dim(labels, 1), dtype=dtypes.int64) * arrays.where(is_first, labels, 0)[..., None]
    return [math.reduce_sum(spread, 1, name=name), arrays.cast(index, dtypes.int32)]
