"""Random ops that keep a stream of their own, which two attributes seed."""

from tensorlet.core.dtypes import Array, DType
from tensorlet.core.environment import KernelContext
from tensorlet.core.registry import Tag, no_gradient, op
from tensorlet.ops.random import distributions
from tensorlet.ops.random.bits import Philox, Stream, Unseeded
from tensorlet.ops.random.distributions import Distribution, Reserve, fill, requested_shape

SEEDS = "seed: int = 0; seed2: int = 0"


def new_stream(seed: int, seed2: int) -> Stream | Unseeded:
    return Stream(Philox.of(seed, 0, seed2)) if seed or seed2 else Unseeded()


def stream_of(ctx: KernelContext, seed: int, seed2: int) -> Stream | Unseeded:
    stream: Stream | Unseeded = ctx.state(lambda: new_stream(seed, seed2))
    return stream


def _stream(ctx: KernelContext, seed: int, seed2: int) -> Reserve:
    return stream_of(ctx, seed, seed2).reserve


def _define(name: str, distribution: Distribution) -> None:
    @op(
        f"{name}(shape: T) -> (output: dtype)",
        f"{SEEDS}; dtype: floats; T: indices",
        shape=requested_shape,
        tags=Tag.RANDOM,
    )
    def _(shape: Array, *, seed: int, seed2: int, dtype: DType, ctx: KernelContext) -> Array:
        return fill(distribution, _stream(ctx, seed, seed2), shape, dtype)


_define("RandomUniform", distributions.uniform)
_define("RandomStandardNormal", distributions.normal)
_define("TruncatedNormal", distributions.truncated_normal)


@op(
    "RandomUniformInt(shape: T, minval: Tout, maxval: Tout) -> (output: Tout)",
    f"{SEEDS}; Tout: indices; T: indices",
    shape=requested_shape,
    tags=Tag.RANDOM,
)
def uniform_integers(shape: Array, *bounds: Array, seed: int, seed2: int, Tout: DType, ctx: KernelContext) -> Array:
    return fill(distributions.integers, _stream(ctx, seed, seed2), shape, Tout, *bounds)


@op("RandomShuffle(value: T) -> (output: T)", f"{SEEDS}; T: type", shape=lambda x: x.shape, tags=Tag.RANDOM)
def shuffle(x: Array, *, seed: int, seed2: int, ctx: KernelContext) -> Array:
    return distributions.shuffled(x, _stream(ctx, seed, seed2))


no_gradient("RandomShuffle")


@op(
    "Multinomial(logits: T, num_samples: int32) -> (output: output_dtype)",
    f"{SEEDS}; T: reals; output_dtype: indices = int64",
    shape=distributions.categorical_shape,
    tags=Tag.RANDOM,
)
def multinomial(
    logits: Array, num_samples: Array, *, seed: int, seed2: int, output_dtype: DType, ctx: KernelContext
) -> Array:
    return distributions.categorical(logits, num_samples, output_dtype, _stream(ctx, seed, seed2))
