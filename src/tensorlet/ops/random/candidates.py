"""Candidate sampling: the classes that a sampled softmax or a noise-contrastive loss sets against the true ones."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorlet.core import errors, limits, shapes
from tensorlet.core.cancellation import current_step
from tensorlet.core.dtypes import Array, box
from tensorlet.core.environment import KernelContext
from tensorlet.core.facts import Fact
from tensorlet.core.registry import Tag, op
from tensorlet.core.shapes import Shape
from tensorlet.core.signature import as_bytes
from tensorlet.ops.arrays.common import check_indices, vector, zeros
from tensorlet.ops.files import read_permitted
from tensorlet.ops.random.bits import Stream, Unseeded
from tensorlet.ops.random.scalars import Scalars
from tensorlet.ops.random.seeded import SEEDS, new_stream, stream_of

_HEADER = (
    "(true_classes: int64)"
    " -> (sampled_candidates: int64, true_expected_count: float32, sampled_expected_count: float32)"
)
_ATTRS = f"num_true: int >= 1; num_sampled: int >= 1; unique: bool; {SEEDS}"
_RANGE_ATTRS = f"{_ATTRS}; range_max: int >= 1"
_BLOCKS_PER_CANDIDATE = 512

_Samples = tuple[Array, Array, Array]


def _shapes(classes: Fact | Array, *, num_true: int, num_sampled: int) -> list[Shape]:
    return [(num_sampled,), shapes.merge(classes.shape, (None, num_true)), (num_sampled,)]


def _check(classes: Array, num_true: int, num_sampled: int, range_max: int) -> None:
    _shapes(classes, num_true=num_true, num_sampled=num_sampled)
    check_indices(classes, range_max, "true_classes")
    limits.check_tensor([num_sampled], classes.itemsize)


def _sample(
    draw: Callable[[Scalars], int],
    chance: Callable[[Array], Any],
    classes: Array,
    count: int,
    choices: int | None,
    stream: Stream | Unseeded,
) -> _Samples:
    """Draws candidates. With the number of `choices`, the classes that can be drawn, none is taken twice."""
    if choices is not None and count > choices:
        raise errors.InvalidArgumentError(f"cannot draw {count} different classes out of {choices}")
    scalars = Scalars(stream.reserve(count * _BLOCKS_PER_CANDIDATE))
    drawn: dict[int, int] = {}
    attempts, step = 0, current_step()
    while len(drawn) < count:
        step.check()
        candidate = draw(scalars)
        drawn[attempts if choices is None else candidate] = candidate
        attempts += 1

    def expected_count(ids: Array) -> Any:
        p = chance(ids).astype(np.float32)
        return p * count if attempts == count else -np.expm1(attempts * np.log1p(-p))

    candidates = np.array(list(drawn.values()), np.int64)
    return candidates, expected_count(classes), expected_count(candidates)


def _define(name: str, draw: Callable[[Scalars, int], int], chance: Callable[[Array, int], Any]) -> None:
    @op(f"{name}{_HEADER}", _RANGE_ATTRS, shape=_shapes, tags=Tag.RANDOM)
    def _(
        classes: Array,
        *,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int,
        seed2: int,
        ctx: KernelContext,
    ) -> _Samples:
        _check(classes, num_true, num_sampled, range_max)
        choices, stream = range_max if unique else None, stream_of(ctx, seed, seed2)
        return _sample(
            lambda s: draw(s, range_max), lambda ids: chance(ids, range_max), classes, num_sampled, choices, stream
        )


_define(
    "UniformCandidateSampler",
    lambda scalars, limit: scalars.below(limit, words=2),
    lambda ids, limit: np.full(ids.shape, 1 / limit),
)
_define(
    "LogUniformCandidateSampler",
    lambda scalars, limit: (int(math.exp(scalars.float64() * math.log1p(limit))) - 1) % limit,
    lambda ids, limit: np.log((ids + 2) / (ids + 1)) / math.log1p(limit),
)


@op(f"LearnedUnigramCandidateSampler{_HEADER}", _RANGE_ATTRS, shape=_shapes, tags=Tag.RANDOM)
def learned_candidates(
    classes: Array,
    *,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int,
    seed2: int,
    ctx: KernelContext,
) -> _Samples:
    """Each class weighs 1, and 1 more for each time that it was true in an earlier run."""
    _check(classes, num_true, num_sampled, range_max)
    limits.check_tensor([range_max], classes.itemsize)
    stream, weights = ctx.state(lambda: (new_stream(seed, seed2), np.ones(range_max, np.int64)))
    ends = np.cumsum(weights)

    def draw(scalars: Scalars) -> int:
        return int(np.searchsorted(ends, scalars.below(int(ends[-1]), words=1 + (ends[-1] >= 2**32)), side="right"))

    samples = _sample(
        draw, lambda ids: weights[ids] / ends[-1], classes, num_sampled, range_max if unique else None, stream
    )
    np.add.at(weights, classes, 1)
    return samples


class _Aliases:
    """Walker's alias method: each class has a slot, and gives what it does not need of that to one heavier class."""

    def __init__(self, weights: Array) -> None:
        self.chances = weights / weights.sum(dtype=np.float64)
        shares = (weights * np.float32(len(weights)) / weights.sum(dtype=np.float64)).tolist()
        light = [slot for slot, share in enumerate(shares) if share < 1]
        heavy = [slot for slot, share in enumerate(shares) if share >= 1]
        self._others = list(range(len(shares)))
        while light and heavy:
            slot, other = light.pop(), heavy.pop()
            self._others[slot] = other
            shares[other] -= 1 - shares[slot]
            (light if shares[other] < 1 else heavy).append(other)
        self._shares = np.array(shares, np.float32)

    def draw(self, scalars: Scalars) -> int:
        fraction, slot = scalars.float32(), scalars.below(len(self._others))
        return slot if fraction < self._shares[slot] else self._others[slot]


def _last_column(content: bytes) -> list[float]:
    try:
        return [float(line.rpartition(b",")[2]) for line in content.splitlines() if line]
    except ValueError:
        raise errors.InvalidArgumentError("each line of vocab_file must end with a weight, after a comma") from None


@op(
    f"FixedUnigramCandidateSampler{_HEADER}",
    f"{_RANGE_ATTRS}; vocab_file: string = ''; distortion: float = 1; num_reserved_ids: int = 0;"
    " num_shards: int >= 1 = 1; shard: int >= 0 = 0; unigrams: list(float) = []",
    shape=_shapes,
    tags=Tag.RANDOM | Tag.FILES,
)
def fixed_candidates(
    classes: Array,
    *,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str,
    distortion: float,
    num_reserved_ids: int,
    num_shards: int,
    shard: int,
    unigrams: Sequence[float],
    seed: int,
    seed2: int,
    ctx: KernelContext,
) -> _Samples:
    def aliases() -> _Aliases:
        if bool(vocab_file) == bool(unigrams):
            raise errors.InvalidArgumentError("the weights come from either vocab_file or unigrams")
        given = np.array(unigrams or _last_column(read_permitted(box(as_bytes(vocab_file)), ctx)), np.float32)
        reserved = len(range(shard, num_reserved_ids, num_shards))
        own = given[np.arange(reserved, reserved + len(given)) % num_shards == shard] ** np.float32(distortion)
        if reserved + len(own) != range_max:
            raise errors.InvalidArgumentError(f"range_max is {range_max}, but there are {reserved + len(own)} weights")
        if not ((own >= 0).all() and 0 < own.sum() < np.inf):
            raise errors.InvalidArgumentError("the weights must be finite and not negative, and some of them positive")
        return _Aliases(np.concatenate([zeros([reserved], own.dtype), own]))

    _check(classes, num_true, num_sampled, range_max)
    stream, table = ctx.state(lambda: (new_stream(seed, seed2), aliases()))
    choices = int(np.count_nonzero(table.chances)) if unique else None
    return _sample(table.draw, lambda ids: table.chances[ids], classes, num_sampled, choices, stream)


@op(f"AllCandidateSampler{_HEADER}", _ATTRS, shape=_shapes, ignores="unique seed seed2")
def all_candidates(classes: Array, *, num_true: int, num_sampled: int) -> _Samples:
    _check(classes, num_true, num_sampled, num_sampled)
    return np.arange(num_sampled, dtype=np.int64), np.ones(classes.shape, np.float32), np.ones(num_sampled, np.float32)


@op(
    "ComputeAccidentalHits(true_classes: int64, sampled_candidates: int64)"
    " -> (indices: int32, ids: int64, weights: float32)",
    f"num_true: int; {SEEDS}",
    shape=lambda classes, candidates: [(None,)] * 3,
    ignores="seed seed2",
)
def accidental_hits(classes: Array, candidates: Array, *, num_true: int) -> tuple[Array, Array, Array]:
    shapes.merge(classes.shape, (None, num_true))
    places = {candidate: place for place, candidate in enumerate(vector(candidates, "sampled_candidates"))}
    is_hit = np.isin(classes, candidates)
    ids = np.array([places[hit] for hit in classes[is_hit].tolist()], np.int64)
    return is_hit.nonzero()[0].astype(np.int32), ids, np.full(len(ids), np.finfo(np.float32).min, np.float32)
