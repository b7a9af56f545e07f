"""Random ops that are pure functions of a seed, or of a key and a counter."""

import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.registry import no_gradient, op
from tensorlet.ops.random import distributions
from tensorlet.ops.random.bits import Philox, words
from tensorlet.ops.random.distributions import Distribution, Reserve, fill, requested_shape
from tensorlet.ops.reductions.scalars import scalar

_PHILOX, _THREEFRY, _AUTO_SELECT = 1, 2, 3
_SCRAMBLING_KEY = 0x02461E29_3EC8F720


def check_algorithm(algorithm: Array) -> None:
    number = scalar(algorithm, "the algorithm")
    if number == _THREEFRY:
        raise errors.UnimplementedError("the ThreeFry algorithm is not supported; Philox is")
    if number not in (_PHILOX, _AUTO_SELECT):
        raise errors.InvalidArgumentError(f"{number} is not the number of an algorithm")


def _scrambled(seed: Array) -> Philox:
    """The key and counter for a seed, from one block of Philox, so that like seeds give unlike streams."""
    if seed.shape != (2,):
        raise errors.InvalidArgumentError(f"the seed must have the shape [2], not {shapes.show(seed.shape)}")
    key, high = words(Philox.of(_SCRAMBLING_KEY, *seed.tolist()), 4).view(np.uint64).tolist()
    return Philox.of(key, 0, high)


def from_seed(seed: Array) -> Reserve:
    source = _scrambled(seed)
    return lambda blocks: source


def from_key(key: Array, counter: Array, algorithm: Array) -> Reserve:
    check_algorithm(algorithm)
    if key.shape != (1,) or counter.ndim != 1 or len(counter) < 2:
        found = f"{shapes.show(key.shape)} and {shapes.show(counter.shape)}"
        raise errors.InvalidArgumentError(f"expected a key of shape [1] and a counter of shape [2], got {found}")
    source = Philox.of(key.item(), *counter[:2].tolist())
    return lambda blocks: source


def _define(name: str, distribution: Distribution, seed_attrs: str, key_attrs: str, bounds: str = "") -> None:
    """Defines the op that takes a seed, and its V2 that takes a key."""

    @op(f"{name}(shape: T, seed: Tseed{bounds}) -> (output: dtype)", seed_attrs, shape=requested_shape)
    def with_seed(shape: Array, seed: Array, *bounds: Array, dtype: DType) -> Array:
        return fill(distribution, from_seed(seed), shape, dtype, *bounds)

    @op(
        f"{name}V2(shape: Tshape, key: uint64, counter: uint64, alg: int32{bounds}) -> (output: dtype)",
        f"{key_attrs}; Tshape: indices = int32",
        shape=requested_shape,
    )
    def with_key(shape: Array, key: Array, counter: Array, algorithm: Array, *bounds: Array, dtype: DType) -> Array:
        return fill(distribution, from_key(key, counter, algorithm), shape, dtype, *bounds)


_FLOATS = "dtype: floats = float32"
_WORDS = "indices|uint32|uint64"
for _name, _distribution in (
    ("StatelessRandomUniform", distributions.uniform),
    ("StatelessRandomNormal", distributions.normal),
    ("StatelessTruncatedNormal", distributions.truncated_normal),
):
    _define(_name, _distribution, f"{_FLOATS}; T: indices = int32; Tseed: indices = int64", _FLOATS)
_define(
    "StatelessRandomUniformInt",
    distributions.integers,
    "dtype: indices; T: indices; Tseed: indices = int64",
    f"dtype: {_WORDS}",
    bounds=", minval: dtype, maxval: dtype",
)
_define(
    "StatelessRandomUniformFullInt",
    distributions.full_integers,
    f"dtype: {_WORDS} = uint64; T: indices = int32; Tseed: {_WORDS} = int64",
    f"dtype: {_WORDS} = uint64",
)


@op(
    "StatelessMultinomial(logits: T, num_samples: int32, seed: Tseed) -> (output: output_dtype)",
    "T: reals; Tseed: indices = int64; output_dtype: indices = int64",
    shape=distributions.categorical_shape,
)
def multinomial(logits: Array, num_samples: Array, seed: Array, *, output_dtype: DType) -> Array:
    return distributions.categorical(logits, num_samples, output_dtype, from_seed(seed))


@op(
    "StatelessShuffle(value: T, key: uint64, counter: uint64, alg: int32) -> (output: T)",
    "T: type",
    shape=lambda x, key, counter, algorithm: x.shape,
)
def shuffle(x: Array, key: Array, counter: Array, algorithm: Array) -> Array:
    return distributions.shuffled(x, from_key(key, counter, algorithm))


no_gradient("StatelessShuffle")


@op(
    "StatelessRandomGetKeyCounter(seed: Tseed) -> (key: uint64, counter: uint64)",
    "Tseed: indices = int64",
    shape=lambda seed: [(1,), (2,)],
)
def key_and_counter(seed: Array) -> tuple[Array, Array]:
    source = _scrambled(seed)
    return np.array([source.key], np.uint64), np.array(source.halves, np.uint64)


@op("StatelessRandomGetAlg() -> (alg: int32)", shape=lambda: ())
def default_algorithm() -> Array:
    return np.array(_PHILOX, np.int32)


@op(
    "StatelessRandomGetKeyCounterAlg(seed: Tseed) -> (key: uint64, counter: uint64, alg: int32)",
    "Tseed: indices = int64",
    shape=lambda seed: [(1,), (2,), ()],
)
def key_counter_and_algorithm(seed: Array) -> tuple[Array, Array, Array]:
    return *key_and_counter(seed), default_algorithm()
