"""A place in a random permutation, without the permutation: a few rounds of the Simon cipher, until they fit."""

from typing import Any

import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.cancellation import current_step
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.registry import op
from tensorlet.core.shapes import Shape

_MAX_ROUNDS = 1000
_LEAST_WORD_BITS = 8
_KEY_CONSTANT = 0xFFFFFFFC
_KEY_SEQUENCE = 0x7369F885192C0EF5


def _shape(index: Fact | Array, seed: Fact | Array, most: Fact | Array) -> Shape:
    parts = [index.shape, None if seed.shape is None else seed.shape[:-1], most.shape]
    if any(part is None for part in parts):
        return None
    shapes.merge((seed.shape or ())[-1:], (3,))
    result: Shape = None
    for part in filter(None, parts):
        result = shapes.merge(result, shapes.with_rank(part, 1))
    return result or ()


def _encrypt(value: Any, keys: list[Any], bits: Any) -> Any:
    mask = (1 << bits) - 1
    left, right = value >> bits & mask, value & mask
    for key in keys:
        one, two, eight = (right << n | right >> bits - n for n in (1, 2, 8))
        left, right = right, (left ^ one & eight ^ two ^ key) & mask
    return left << bits | right


def _round_keys(seed: Array, bits: Array, rounds: int) -> list[Any]:
    mask = (np.uint64(1) << bits) - 1
    keys = list(seed.T & mask)
    for turn in range(rounds - 3):
        three, four = (keys[-1] >> n | keys[-1] << bits - n for n in (3, 4))
        sequence = (_KEY_SEQUENCE & mask) >> turn & 1
        keys.append((_KEY_CONSTANT ^ sequence ^ keys[-3] ^ three ^ four) & mask)
    return keys


@op(
    "RandomIndexShuffle(index: dtype, seed: Tseed, max_index: dtype) -> (output: dtype)",
    "rounds: int = 4; dtype: indices|uint32|uint64; Tseed: indices|uint32|uint64",
    shape=_shape,
)
def index_shuffle(index: Array, seed: Array, most: Array, *, rounds: int) -> Array:
    shape: Any = _shape(index, seed, most)
    if rounds % 2 or not 4 <= rounds <= _MAX_ROUNDS:
        raise errors.InvalidArgumentError(f"rounds must be an even number from 4 to {_MAX_ROUNDS}, not {rounds}")
    if shape == (0,) and (index.ndim == 0 or seed.ndim == 1 or most.ndim == 0):
        raise errors.InvalidArgumentError("a single index, seed or max_index cannot go with an empty vector")
    if ((index < 0) | (index > most)).any():
        raise errors.InvalidArgumentError("each index must lie between 0 and max_index")
    values, bounds = (np.broadcast_to(x, shape).reshape(-1).astype(np.uint64) for x in (index, most))
    bits = np.maximum(np.ceil(np.ceil(np.log2(np.maximum(bounds, 1))) / 2), _LEAST_WORD_BITS).astype(np.uint64)
    keys = _round_keys(seed.reshape(-1, 3).astype(np.uint32).astype(np.uint64), bits, rounds)
    result, waiting, step = np.empty(len(values), index.dtype), np.arange(len(values)), current_step()
    while waiting.size:
        step.check()
        values = _encrypt(values, keys, bits)
        if (fits := values <= bounds).any():
            result[waiting[fits]] = values[fits]
            waiting, values, bounds, bits, *keys = (x[~fits] for x in (waiting, values, bounds, bits, *keys))
    return result.reshape(shape)
