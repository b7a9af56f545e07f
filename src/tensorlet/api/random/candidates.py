"""Sampling the classes that a sampled loss sets against the true ones."""

from collections.abc import Callable, Sequence
from typing import Any

from tensorlet.api.factories import name_functions, several
from tensorlet.api.random.seeds import get_seed

__all__ = [
    "all_candidate_sampler",
    "fixed_unigram_candidate_sampler",
    "learned_unigram_candidate_sampler",
    "log_uniform_candidate_sampler",
    "uniform_candidate_sampler",
]


def _sample(name: str | None, op: str, true_classes: Any, seed: int | None, **attrs: Any) -> Any:
    outer, inner = get_seed(seed)
    return several(name, op, true_classes, seed=outer, seed2=inner, **attrs)


def _sampler(op: str) -> Callable[..., Any]:
    def sample(
        true_classes: Any,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int | None = None,
        name: str | None = None,
    ) -> Any:
        """The `sampled_candidates`, and how often each true and each sampled class is expected among them."""
        return _sample(
            name, op, true_classes, seed, num_true=num_true, num_sampled=num_sampled, unique=unique, range_max=range_max
        )

    return sample


uniform_candidate_sampler = _sampler("UniformCandidateSampler")
log_uniform_candidate_sampler = _sampler("LogUniformCandidateSampler")
learned_unigram_candidate_sampler = _sampler("LearnedUnigramCandidateSampler")
name_functions(globals())


def all_candidate_sampler(
    true_classes: Any, num_true: int, num_sampled: int, unique: bool, seed: int | None = None, name: str | None = None
) -> Any:
    return _sample(
        name, "AllCandidateSampler", true_classes, seed, num_true=num_true, num_sampled=num_sampled, unique=unique
    )


def fixed_unigram_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """Samples by weights to the power `distortion`: `unigrams`, or the last column of the CSV file `vocab_file`."""
    counts = {"num_true": num_true, "num_sampled": num_sampled, "unique": unique, "range_max": range_max}
    weights = {"vocab_file": vocab_file, "unigrams": list(map(float, unigrams)), "distortion": distortion}
    ids = {"num_reserved_ids": num_reserved_ids, "num_shards": num_shards, "shard": shard}
    return _sample(name, "FixedUnigramCandidateSampler", true_classes, seed, **counts, **weights, **ids)
