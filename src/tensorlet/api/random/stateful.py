"""Random tensors that differ from call to call. With the same seeds they are TensorFlow's."""

import functools
from typing import Any

from tensorlet.api.arguments import indices_of
from tensorlet.api.factories import one
from tensorlet.api.random import distributions
from tensorlet.api.random.seeds import get_seed
from tensorlet.api.random.stateless import Algorithm
from tensorlet.core import dtypes
from tensorlet.core.apply import convert, current_mode
from tensorlet.core.tensor import Tensor

__all__ = ["categorical", "gamma", "normal", "poisson", "shuffle", "truncated_normal", "uniform"]

# Given a pair of seeds as key and counter, each stateless op gives the first numbers of the other's stream.
_STATEFUL = {
    "StatelessRandomUniformV2": "RandomUniform",
    "StatelessRandomUniformIntV2": "RandomUniformInt",
    "StatelessRandomNormalV2": "RandomStandardNormal",
    "StatelessTruncatedNormalV2": "TruncatedNormal",
    "StatelessRandomGammaV3": "RandomGamma",
}


def _draw(seed: int | None, name: str | None, op: str, first: Any, *others: Any, **attrs: Any) -> Tensor:
    outer, inner = get_seed(seed)
    if seed is None and inner and op in _STATEFUL and "Gamma" not in op and current_mode().is_eager:
        # The seed is used once, so its stream need not be kept.
        key, counter = convert([outer], dtypes.uint64), convert([0, inner], dtypes.uint64)
        return one(name, op, first, key, counter, Algorithm.PHILOX.value, *others, **attrs)
    return one(name, _STATEFUL.get(op, op), first, *others, seed=outer, seed2=inner, **attrs)


def uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Values in [minval, maxval). For floats, `maxval` defaults to 1."""
    low = 0 if minval is None else minval
    return distributions.uniform(functools.partial(_draw, seed), shape, low, maxval, dtype, name)


def normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    return distributions.normal(functools.partial(_draw, seed), shape, mean, stddev, dtype, name)


def truncated_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """As `normal`, but never more than two standard deviations from the mean."""
    return distributions.truncated_normal(functools.partial(_draw, seed), shape, mean, stddev, dtype, name)


def gamma(
    shape: Any,
    alpha: Any,
    beta: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`shape` samples of each distribution. `beta` is the inverse of the scale."""
    return distributions.gamma(functools.partial(_draw, seed), shape, alpha, beta, dtype, name)


def poisson(
    shape: Any, lam: Any, dtype: Any = dtypes.float32, seed: int | None = None, name: str | None = None
) -> Tensor:
    """`shape` samples at each rate."""
    return _draw(seed, name, "RandomPoissonV2", indices_of(shape), lam, dtype=dtype)


def shuffle(value: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """The rows in a random order."""
    return _draw(seed, name, "RandomShuffle", value)


def categorical(
    logits: Any, num_samples: Any, dtype: Any = None, seed: int | None = None, name: str | None = None
) -> Tensor:
    """Draws class numbers for each row of logits."""
    return _draw(seed, name, "Multinomial", logits, num_samples, output_dtype=distributions.class_type(dtype))
