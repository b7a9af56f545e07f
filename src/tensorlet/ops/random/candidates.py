"""Candidate sampling: the classes that a sampled softmax or a noise-contrastive loss sets against the true ones."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.core import errors, limits, shapes
from tensorlet.core.cancellation import current_step
from tensorlet.core.dtypes import Array
from tensorlet.core.environment import KernelContext
from tensorlet.core.facts import Fact
from tensorlet.core.registry import Tag, op
from tensorlet.core.shapes import Shape
from tensorlet.ops.arrays.common import check_indices, vector
from tensorlet.ops.random.scalars import Scalars
from tensorlet.ops.random.seeded import SEEDS, stream_of

_HEADER = (
    "(true_classes: int64)"
    " -> (sampled_candidates: int64, true_expected_count: float32, sampled_expected_count: float32)"
)
_ATTRS = f"num_true: int >= 1; num_sampled: int >= 1; unique: bool; {SEEDS}"
_BLOCKS_PER_CANDIDATE = 512


def _shapes(classes: Fact | Array, *, num_true: int, num_sampled: int) -> list[Shape]:
    return [(num_sampled,), shapes.merge(classes.shape, (None, num_true)), (num_sampled,)]


def _check(classes: Array, num_true: int, num_sampled: int, range_max: int) -> None:
    _shapes(classes, num_true=num_true, num_sampled=num_sampled)
    check_indices(classes, range_max, "true_classes")
    limits.check_tensor([num_sampled], classes.itemsize)


def _define(name: str, draw: Callable[[Scalars, int], int], chance: Callable[[Array, int], Any]) -> None:
    @op(f"{name}{_HEADER}", f"{_ATTRS}; range_max: int >= 1", shape=_shapes, tags=Tag.RANDOM)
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
    ) -> tuple[Array, Array, Array]:
        _check(classes, num_true, num_sampled, range_max)
        if unique and num_sampled > range_max:
            raise errors.InvalidArgumentError(f"cannot draw {num_sampled} different classes out of {range_max}")
        scalars = Scalars(stream_of(ctx, seed, seed2).reserve(num_sampled * _BLOCKS_PER_CANDIDATE))
        drawn: dict[int, int] = {}
        attempts, step = 0, current_step()
        while len(drawn) < num_sampled:
            step.check()
            candidate = draw(scalars, range_max)
            drawn[candidate if unique else attempts] = candidate
            attempts += 1

        def expected_count(ids: Array) -> Any:
            p = chance(ids, range_max).astype(np.float32)
            return p * num_sampled if attempts == num_sampled else -np.expm1(attempts * np.log1p(-p))

        candidates = np.array(list(drawn.values()), np.int64)
        return candidates, expected_count(classes), expected_count(candidates)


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


@op(f"AllCandidateSampler{_HEADER}", _ATTRS, shape=_shapes, ignores="unique seed seed2")
def all_candidates(classes: Array, *, num_true: int, num_sampled: int) -> tuple[Array, Array, Array]:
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
