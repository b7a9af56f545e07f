"""`tl.random.experimental`: stateless shuffles, and older names of the generator's."""

from typing import Any

from tensorlet.api.factories import one
from tensorlet.api.random.generator import Generator, create_rng_state, get_global_generator, set_global_generator
from tensorlet.api.random.stateless import Algorithm, fold_in, keyed, split
from tensorlet.core import sizes
from tensorlet.core.apply import convert
from tensorlet.core.tensor import Tensor

__all__ = [
    "Algorithm",
    "Generator",
    "create_rng_state",
    "get_global_generator",
    "index_shuffle",
    "set_global_generator",
    "stateless_fold_in",
    "stateless_shuffle",
    "stateless_split",
]

_FIRST_KEY_WORD = 498247692  # The op's key has three words, and a seed two.

stateless_fold_in, stateless_split = fold_in, split


def stateless_shuffle(value: Any, seed: Any, alg: Any = "auto_select", name: str | None = None) -> Tensor:
    """The rows in the order that the seed decides."""
    return keyed(seed, alg)(name, "StatelessShuffle", value)


def index_shuffle(index: Any, seed: Any, max_index: Any) -> Tensor:
    """Where a permutation of [0, max_index] takes each index, without making the permutation."""
    key = sizes.pad(convert(seed), 0, 1, 0, _FIRST_KEY_WORD)
    return one(None, "RandomIndexShuffle", index, key, max_index, rounds=4)
