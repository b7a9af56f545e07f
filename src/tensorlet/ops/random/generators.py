"""The ops of `tf.random.Generator`, whose state is an int64 variable: the two halves of the counter, then the key."""

import functools

import numpy as np

from tensorlet.core import dtypes, errors
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.registry import Tag, op
from tensorlet.core.resources import Var
from tensorlet.ops.random import distributions
from tensorlet.ops.random.bits import BLOCKS_PER_NUMBER, Philox
from tensorlet.ops.random.distributions import Distribution, fill
from tensorlet.ops.random.stateless import check_algorithm
from tensorlet.ops.reductions.scalars import scalar


def advance(handle: Array, algorithm: Array, blocks: int) -> Philox:
    """Moves the generator on, and returns where it stood."""
    check_algorithm(algorithm)
    variable = handle.item()
    if not isinstance(variable, Var):
        raise errors.InvalidArgumentError("the state of a generator must be a variable")
    with variable.lock:
        state = variable.read().copy()
        if variable.dtype is not dtypes.int64 or state.ndim != 1 or len(state) < 3:
            raise errors.InvalidArgumentError(f"the state must be a vector of three or more int64, not {variable!r}")
        low, high, key = state[:3].tolist()
        start = Philox.of(key, low, high)
        state.view(np.uint64)[:2] = np.array(start.skipped(blocks).halves, np.uint64)
        variable.assign(state)
    return start


@op(
    "RngReadAndSkip(resource: resource, alg: int32, delta: uint64) -> (value: int64)",
    shape=lambda handle, algorithm, delta: (3,),
    tags=Tag.EFFECT,
)
def read_and_skip(handle: Array, algorithm: Array, delta: Array) -> Array:
    start = advance(handle, algorithm, scalar(delta, "delta") * BLOCKS_PER_NUMBER % 2**64)
    return np.array([*start.halves, start.key], np.uint64).view(np.int64)


@op("RngSkip(resource: resource, algorithm: int64, delta: int64)", tags=Tag.EFFECT)
def skip(handle: Array, algorithm: Array, delta: Array) -> None:
    read_and_skip(handle, algorithm, delta)


def _define(name: str, distribution: Distribution, default: str, bounds: str = "") -> None:
    @op(
        f"{name}(resource: resource, algorithm: int64, shape: shape_dtype{bounds}) -> (output: dtype)",
        f"dtype: type = {default}; shape_dtype: type = int64",
        shape=lambda handle, algorithm, shape, *bounds: shape.ints(),
        tags=Tag.EFFECT | Tag.RANDOM,
    )
    def _(handle: Array, algorithm: Array, shape: Array, *bounds: Array, dtype: DType) -> Array:
        return fill(distribution, functools.partial(advance, handle, algorithm), shape, dtype, *bounds)


_define("StatefulUniform", distributions.uniform, "float32")
_define("StatefulStandardNormalV2", distributions.normal, "float32")
_define("StatefulTruncatedNormal", distributions.truncated_normal, "float32")
_define("StatefulUniformFullInt", distributions.full_integers, "uint64")
_define("StatefulUniformInt", distributions.integers, "int64", bounds=", minval: dtype, maxval: dtype")
