"""A random generator whose state is a variable, so that it can be saved and restored."""

import secrets
from typing import Any, ClassVar, Self

from tensorlet.api.arguments import indices_of
from tensorlet.api.factories import one
from tensorlet.api.random import distributions
from tensorlet.api.random.stateless import Algorithm, algorithm_number
from tensorlet.core import dtypes, nest, shapes, sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.tensor import Tensor
from tensorlet.runtime.variable import Variable

__all__ = ["Generator", "create_rng_state", "get_global_generator", "set_global_generator"]

_WORD = 2**64


def _state_size(alg: int) -> int:
    """The words of the counter, and one for the key."""
    return 2 if alg == Algorithm.THREEFRY.value else 3


def _words(value: Any) -> Tensor:
    """A vector of int64, in which Python's larger integers wrap round."""
    wrapped = nest.map_structure(lambda n: n - _WORD if isinstance(n, int) and n >= _WORD // 2 else n, value)
    words = convert(wrapped) if hasattr(wrapped, "dtype") else convert(wrapped, dtypes.int64)
    return sizes.reshape(sizes.cast(words, dtypes.int64), [-1])


def _checked(state: Tensor | Variable, alg: int) -> Any:
    size = _state_size(alg)
    sizes.require(shapes.compatible(convert(state).fact.shape, (size,)), f"the state must be {size} integers")
    return state


def _joined(key: Any, counter: Any) -> Tensor:
    return one(None, "ConcatV2", [_words(counter), _words(key)], 0)


def create_rng_state(seed: Any, alg: Any) -> Tensor:
    """The state for a seed: an integer, lowest word first, or a vector, which is padded in front."""
    size = _state_size(algorithm_number(alg))
    words = _words([(seed >> 64 * n) % _WORD for n in range(size)] if isinstance(seed, int) else seed)[:size]
    return sizes.reshape(sizes.pad(words, 0, size - sizes.along(words, 0), 0), [size])


class Generator:
    """A stream of random numbers. Make one with `from_seed` or another factory, or as a copy of another."""

    def __init__(self, copy_from: "Generator | None" = None, state: Any = None, alg: Any = None) -> None:
        if copy_from is not None:
            sizes.require(state is None and alg is None, "a copy of a generator takes no state or alg")
            state, alg = convert(copy_from.state), copy_from.algorithm
        sizes.require(state is not None and alg is not None, "a generator needs a state and an alg")
        self._alg = algorithm_number(alg)
        if not isinstance(state, Variable):
            state = Variable(_words(state), trainable=False, name="StateVar")
        self._state_var: Variable = _checked(state, self._alg)  # TensorFlow's checkpoints have it under this name.

    @classmethod
    def from_state(cls, state: Any, alg: Any) -> Self:
        return cls(state=state, alg=alg)

    @classmethod
    def from_seed(cls, seed: Any, alg: Any = None) -> Self:
        alg = Algorithm.PHILOX if alg is None else alg
        return cls(state=create_rng_state(seed, alg), alg=alg)

    @classmethod
    def from_non_deterministic_state(cls, alg: Any = None) -> Self:
        return cls.from_seed(secrets.randbits(192), alg)

    @classmethod
    def from_key_counter(cls, key: Any, counter: Any, alg: Any) -> Self:
        return cls(state=_joined(key, counter), alg=alg)

    def reset(self, state: Any) -> None:
        self._state_var.assign(_checked(_words(state), self._alg))

    def reset_from_seed(self, seed: Any) -> None:
        self.reset(create_rng_state(seed, self._alg))

    def reset_from_key_counter(self, key: Any, counter: Any) -> None:
        self.reset(_joined(key, counter))

    @property
    def state(self) -> Variable:
        return self._state_var

    @property
    def algorithm(self) -> int:
        return self._alg

    @property
    def key(self) -> Tensor:
        return self._state_var[-1]

    def skip(self, delta: Any) -> Tensor:
        """Moves on as if `delta` numbers had been drawn. Gives the state from before."""
        return one(None, "RngReadAndSkip", self._state_var, self._alg, sizes.cast(delta, dtypes.uint64))

    def _draw(self, name: str | None, op: str, shape: Tensor, *others: Any, **attrs: Any) -> Tensor:
        state = raw.Bitcast(self.skip(raw.Prod(shape, 0)), type=dtypes.uint64)
        return one(name, op, shape, state[2:], state[:2], self._alg, *others, **attrs)

    def uniform(
        self, shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = dtypes.float32, name: str | None = None
    ) -> Tensor:
        """Values in [minval, maxval). Integers cover their whole type if both are None."""
        return distributions.uniform(self._draw, shape, minval, maxval, dtype, name)

    def uniform_full_int(self, shape: Any, dtype: Any = dtypes.uint64, name: str | None = None) -> Tensor:
        return self._draw(name, "StatelessRandomUniformFullIntV2", indices_of(shape), dtype=dtype)

    def normal(
        self, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = dtypes.float32, name: str | None = None
    ) -> Tensor:
        return distributions.normal(self._draw, shape, mean, stddev, dtype, name)

    def truncated_normal(
        self, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = dtypes.float32, name: str | None = None
    ) -> Tensor:
        return distributions.truncated_normal(self._draw, shape, mean, stddev, dtype, name)

    def binomial(
        self, shape: Any, counts: Any, probs: Any, dtype: Any = dtypes.int32, name: str | None = None
    ) -> Tensor:
        parameters = indices_of(shape), convert(counts), convert(probs)
        return one(name, "StatefulRandomBinomial", self._state_var, self._alg, *parameters, dtype=dtype)

    def make_seeds(self, count: Any = 1) -> Tensor:
        """Seeds for the stateless functions, one in each column."""
        keys = self.uniform_full_int([count], dtypes.int64)
        return convert([keys, raw.ZerosLike(keys)])

    def split(self, count: int = 1) -> list["Generator"]:
        """New generators that are independent of this one and of each other."""
        keys = self.uniform_full_int([count], dtypes.int64)
        return [Generator.from_seed(keys[n : n + 1], self._alg) for n in range(count)]


class _Global:
    generator: ClassVar[Generator | None] = None


def get_global_generator() -> Generator:
    """One generator for the whole process, with an unpredictable state until it is set or reset."""
    _Global.generator = _Global.generator or Generator.from_non_deterministic_state()
    return _Global.generator


def set_global_generator(generator: Generator) -> None:
    _Global.generator = generator
