"""Random tensors that are pure functions of a seed of two integers."""

import enum
from typing import Any

from tensorlet.api.arguments import indices_of
from tensorlet.api.factories import one
from tensorlet.api.random import distributions
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import convert, raw
from tensorlet.core.tensor import Tensor

__all__ = [
    "Algorithm",
    "fold_in",
    "split",
    "stateless_binomial",
    "stateless_categorical",
    "stateless_gamma",
    "stateless_normal",
    "stateless_parameterized_truncated_normal",
    "stateless_poisson",
    "stateless_truncated_normal",
    "stateless_uniform",
]


class Algorithm(enum.Enum):
    """A counter-based generator. As on TensorFlow's CPU, ThreeFry is refused when it is run."""

    PHILOX = 1
    THREEFRY = 2
    AUTO_SELECT = 3


def algorithm_number(alg: Any) -> int:
    """The number of an algorithm that is given by name, by number or as an `Algorithm`."""
    if not isinstance(alg, str | int | Algorithm | Tensor):
        raise errors.BadTypeError(f"{alg!r} cannot stand for an algorithm")
    wanted = "".join(filter(str.isalpha, alg.upper())) if isinstance(alg, str) else alg
    for known in Algorithm:
        if (int(wanted) if isinstance(wanted, Tensor) else wanted) in (known, known.value, known.name.replace("_", "")):
            return known.value
    raise errors.BadValueError(f"{alg!r} is not an algorithm; they are 'philox', 'threefry' and 'auto_select'")


def keyed(seed: Any, alg: Any) -> distributions.Draw:
    """The source of numbers that a seed stands for."""
    number = algorithm_number(Algorithm.AUTO_SELECT if alg is None else alg)

    def draw(name: str | None, op: str, first: Any, *others: Any, **attrs: Any) -> Tensor:
        return one(name, op, first, *raw.StatelessRandomGetKeyCounter(seed), number, *others, **attrs)

    return draw


def stateless_uniform(
    shape: Any,
    seed: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """Values in [minval, maxval). Integers cover their whole type if both are None."""
    return distributions.uniform(keyed(seed, alg), shape, minval, maxval, dtype, name)


def stateless_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    return distributions.normal(keyed(seed, alg), shape, mean, stddev, dtype, name)


def stateless_truncated_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """As `stateless_normal`, but never more than two standard deviations from the mean."""
    return distributions.truncated_normal(keyed(seed, alg), shape, mean, stddev, dtype, name)


def stateless_parameterized_truncated_normal(
    shape: Any,
    seed: Any,
    means: Any = 0.0,
    stddevs: Any = 1.0,
    minvals: Any = -2.0,
    maxvals: Any = 2.0,
    name: str | None = None,
) -> Tensor:
    """Normal values within these bounds."""
    parameters = means, stddevs, minvals, maxvals
    return one(name, "StatelessParameterizedTruncatedNormal", indices_of(shape), seed, *parameters)


def stateless_gamma(
    shape: Any, seed: Any, alpha: Any, beta: Any = None, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """`shape` is that of the whole result. `beta` is the inverse of the scale."""
    return distributions.gamma(keyed(seed, None), shape, alpha, beta, dtype, name)


def stateless_poisson(shape: Any, seed: Any, lam: Any, dtype: Any = dtypes.int32, name: str | None = None) -> Tensor:
    return one(name, "StatelessRandomPoisson", indices_of(shape), seed, lam, dtype=dtype)


def stateless_binomial(
    shape: Any, seed: Any, counts: Any, probs: Any, output_dtype: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    probs = convert(probs, dtypes.float32)
    return one(name, "StatelessRandomBinomial", indices_of(shape), seed, counts, probs, dtype=output_dtype)


def stateless_categorical(
    logits: Any, num_samples: Any, seed: Any, dtype: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """Draws class numbers for each row of logits."""
    return one(name, "StatelessMultinomial", logits, num_samples, seed, output_dtype=distributions.class_type(dtype))


def split(seed: Any, num: Any = 2, alg: Any = "auto_select") -> Tensor:
    """`num` new seeds."""
    seed = convert(seed)
    return stateless_uniform([num, 2], seed, None, None, seed.dtype, alg=alg)


def fold_in(seed: Any, data: Any, alg: Any = "auto_select") -> Tensor:
    """A new seed from a seed and an integer, such as the number of a step."""
    data = convert(data)
    return convert([stateless_uniform([], seed, None, None, data.dtype, alg=alg), data])
