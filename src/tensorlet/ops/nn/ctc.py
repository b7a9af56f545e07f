"""Decoders for connectionist temporal classification. Their input is `[time, batch, classes]`."""

import heapq
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.registry import no_gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.ops.nn.softmax import log_softmax
from tensorlet.ops.reductions.ranking import first_greatest

_IMPOSSIBLE = -math.inf


def _sequences(inputs: Array, lengths: Array) -> list[Array]:
    if inputs.ndim != 3 or not inputs.size or lengths.ndim != 1:
        raise errors.InvalidArgumentError(
            f"expected inputs [time, batch, classes] that are not empty and a vector of lengths, "
            f"got {list(inputs.shape)} and {list(lengths.shape)}"
        )
    if len(lengths) != inputs.shape[1] or (lengths > len(inputs)).any():
        raise errors.FailedPreconditionError(f"expected {inputs.shape[1]} sequence lengths of at most {len(inputs)}")
    return [inputs[: max(length, 0), item] for item, length in enumerate(lengths.tolist())]


def _as_sparse(paths: Sequence[Any]) -> tuple[Array, Array, Array]:
    lengths = np.array([len(path) for path in paths], np.int64)
    longest = lengths.max(initial=0)
    indices = np.argwhere(np.arange(longest) < lengths[:, None])
    return indices, np.fromiter(itertools.chain(*paths), np.int64), np.array([len(paths), longest], np.int64)


def _decoded_shapes(inputs: Fact, lengths: Fact, *, top_paths: int = 1) -> list[Shape]:
    sparse: list[Shape] = [(None, 2), (None,), (2,)]
    batch = shapes.merge_dim(shapes.with_rank(inputs.shape, 3)[1], shapes.with_rank(lengths.shape, 1)[0])
    return [*(shape for shape in sparse for _ in range(top_paths)), (batch, top_paths)]


@op(
    "CTCGreedyDecoder(inputs: T, sequence_length: int32)"
    " -> (decoded_indices: int64, decoded_values: int64, decoded_shape: int64, log_probability: T)",
    "merge_repeated: bool = False; blank_index: int = -1; T: float32|float64 = float32",
    shape=_decoded_shapes,
)
def greedy_decoder(inputs: Array, lengths: Array, *, merge_repeated: bool, blank_index: int) -> tuple[Array, ...]:
    sequences = _sequences(inputs, lengths)
    if not -inputs.shape[2] <= blank_index < inputs.shape[2]:
        raise errors.InvalidArgumentError(f"blank_index {blank_index} is not one of {inputs.shape[2]} classes")
    paths, costs = [], []
    for scores in sequences:
        best = first_greatest(scores)
        costs.append(-scores[np.arange(len(best)), best].sum())
        fresh = np.diff(best, prepend=-1) != 0 if merge_repeated else True
        paths.append(best[(best != blank_index % inputs.shape[2]) & fresh])
    return *_as_sparse(paths), np.array(costs, inputs.dtype).reshape(-1, 1)


def _log_add(a: float, b: float) -> float:
    high, low = (a, b) if a > b else (b, a)
    return high if low == _IMPOSSIBLE else high + math.log1p(math.exp(low - high))


class _Prefix:
    """A label sequence, with the log probabilities of its paths that end in a blank, in a label, and in either."""

    __slots__ = ("blank", "children", "label", "old_blank", "old_total", "parent", "solid", "total")

    def __init__(self, parent: "_Prefix | None", label: int) -> None:
        self.parent, self.label = parent, label
        self.children: dict[int, _Prefix] = {}
        self.blank = self.solid = self.total = self.old_blank = self.old_total = _IMPOSSIBLE

    def __lt__(self, other: "_Prefix") -> bool:
        return self.total < other.total

    def before(self, label: int) -> float:
        """The last step's log probability of the paths that this label can extend. A repeat needs a blank first."""
        return self.old_blank if label == self.label else self.old_total

    def labels(self, merge_repeated: bool) -> list[int]:
        backwards, prefix = [], self
        while prefix.parent is not None:
            backwards.append(prefix.label)
            prefix = prefix.parent
        return [label for label, _ in itertools.groupby(backwards[::-1])] if merge_repeated else backwards[::-1]


def _advance(branches: list[_Prefix], scores: Array, width: int) -> list[_Prefix]:
    """One step of the search, from and to the best prefixes in falling order. The last class is the blank."""
    score = scores.tolist()
    for prefix in branches:
        prefix.old_blank, prefix.old_total = prefix.blank, prefix.total
    for prefix in branches:
        if prefix.parent is not None:
            if prefix.parent.total != _IMPOSSIBLE:
                prefix.solid = _log_add(prefix.solid, prefix.parent.before(prefix.label))
            prefix.solid += score[prefix.label]
        prefix.blank = prefix.old_total + score[-1]
        prefix.total = _log_add(prefix.blank, prefix.solid)
    beam = sorted(branches)

    def bar() -> float:
        return beam[0].total if len(beam) == width else _IMPOSSIBLE

    for prefix in branches:
        if not prefix.old_total > bar():
            continue
        promising = np.flatnonzero(scores[:-1] + prefix.old_total > bar()).tolist()
        for label in sorted({*promising, *prefix.children}):
            child = prefix.children.get(label) or _Prefix(prefix, label)
            if child.total != _IMPOSSIBLE:
                continue
            total = score[label] + prefix.before(label)
            if total > bar():
                if len(beam) == width:
                    heapq.heappop(beam).total = _IMPOSSIBLE
                child.blank, child.solid, child.total = _IMPOSSIBLE, total, total
                prefix.children[label] = child
                heapq.heappush(beam, child)
            else:
                child.old_blank = child.old_total = _IMPOSSIBLE  # It fell out of the beam, so it grows no further.
    return sorted(beam, reverse=True)


@op(
    "CTCBeamSearchDecoder(inputs: T, sequence_length: int32) -> (decoded_indices: top_paths * int64, "
    "decoded_values: top_paths * int64, decoded_shape: top_paths * int64, log_probability: T)",
    "beam_width: int >= 1; top_paths: int >= 1; merge_repeated: bool = True; T: float32|float64 = float32",
    shape=_decoded_shapes,
)
def beam_search_decoder(inputs: Array, lengths: Array, *, beam_width: int, top_paths: int, merge_repeated: bool) -> Any:
    found = []
    for sequence in _sequences(inputs, lengths):
        beam = [_Prefix(None, -1)]
        beam[0].blank = beam[0].total = 0.0
        for scores in log_softmax(sequence).astype(np.float64):
            beam = _advance(beam, scores, beam_width)
        if len(beam) < top_paths:
            raise errors.InvalidArgumentError(f"top_paths is {top_paths}, but the beam holds only {len(beam)} paths")
        found.append(beam[:top_paths])
    sparse = [_as_sparse([best[rank].labels(merge_repeated) for best in found]) for rank in range(top_paths)]
    totals = np.array([[prefix.total for prefix in best] for best in found], inputs.dtype)
    return *map(list, zip(*sparse, strict=True)), totals.reshape(-1, top_paths)


no_gradient("CTCGreedyDecoder", "CTCBeamSearchDecoder")
