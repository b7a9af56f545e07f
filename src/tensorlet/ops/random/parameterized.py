"""The ops that sample distributions whose parameters are tensors: gamma, Poisson, binomial and truncated normal."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, limits
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.environment import KernelContext
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call, unbroadcast
from tensorlet.core.registry import Tag, gradient, no_gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.random import rejection, truncation
from tensorlet.ops.random.bits import BLOCKS_PER_NUMBER
from tensorlet.ops.random.distributions import Reserve, requested_shape, sizes_of
from tensorlet.ops.random.generators import advance
from tensorlet.ops.random.seeded import SEEDS, stream_of
from tensorlet.ops.random.stateless import from_key, from_seed

_FLOATS = "float32|float64|float16"
_COUNTS = f"indices|{_FLOATS}"


def _flat_parameters(sizes: list[int], parameters: tuple[Array, ...]) -> list[Array]:
    batch = np.broadcast_shapes(*(parameter.shape for parameter in parameters))
    if len(batch) > len(sizes) or tuple(sizes[len(sizes) - len(batch) :]) != batch:
        raise errors.InvalidArgumentError(f"the shape {sizes} must end with that of the parameters, {list(batch)}")
    return [np.broadcast_to(parameter, batch).reshape(-1) for parameter in parameters]


def _sample(sampler: Callable[..., Array], reserve: Reserve, sizes: list[int], dtype: DType, *given: Array) -> Array:
    """Samples in TensorFlow's order: all the numbers of one set of parameters, then those of the next."""
    parameters, total = _flat_parameters(sizes, given), math.prod(sizes)
    limits.check_tensor(sizes, dtypes.float64.size)
    if not total:
        return np.empty(sizes, dtype.numpy)
    each = total // len(parameters[0])
    numbers = sampler(reserve(total * BLOCKS_PER_NUMBER), *(parameter.repeat(each) for parameter in parameters))
    return numbers.reshape(-1, each).T.astype(dtype.numpy, order="C").reshape(sizes)


def _appended_shape(shape: Fact, parameter: Fact) -> Shape:
    sizes = shape.ints()
    return None if sizes is None or parameter.shape is None else (*sizes, *parameter.shape)


@op(
    "RandomGamma(shape: S, alpha: T) -> (output: T)",
    f"{SEEDS}; S: indices; T: {_FLOATS}",
    shape=_appended_shape,
    tags=Tag.RANDOM,
)
def gamma(shape: Array, alpha: Array, *, seed: int, seed2: int, T: DType, ctx: KernelContext) -> Array:
    return _sample(rejection.gamma, stream_of(ctx, seed, seed2).reserve, [*sizes_of(shape, T), *alpha.shape], T, alpha)


@op(
    "StatelessRandomGammaV2(shape: T, seed: Tseed, alpha: dtype) -> (output: dtype)",
    f"dtype: {_FLOATS}; T: indices; Tseed: indices = int64",
    shape=requested_shape,
)
def gamma_from_seed(shape: Array, seed: Array, alpha: Array, *, dtype: DType) -> Array:
    return _sample(rejection.gamma, from_seed(seed), sizes_of(shape, dtype), dtype, alpha)


@op(
    "StatelessRandomGammaV3(shape: shape_dtype, key: uint64, counter: uint64, alg: int32, alpha: dtype)"
    " -> (output: dtype)",
    f"dtype: {_FLOATS}; shape_dtype: indices = int32",
    shape=requested_shape,
)
def gamma_from_key(shape: Array, key: Array, counter: Array, algorithm: Array, alpha: Array, *, dtype: DType) -> Array:
    return _sample(rejection.gamma, from_key(key, counter, algorithm), sizes_of(shape, dtype), dtype, alpha)


@gradient("RandomGamma", "StatelessRandomGammaV2", "StatelessRandomGammaV3")
def _gamma_gradient(call: Call, grad: Tensor) -> list[Any]:
    *others, alpha = call.inputs
    return [*[None] * len(others), unbroadcast(grad * raw.RandomGammaGrad(alpha, call.output), alpha)]


def _poisson(reserve: Reserve, sizes: list[int], dtype: DType, rate: Array) -> Array:
    return _sample(
        lambda source, rates: rejection.poisson(source, rates, float(dtype.max)), reserve, sizes, dtype, rate
    )


@op(
    "RandomPoisson(shape: S, rate: dtype) -> (output: dtype)",
    f"{SEEDS}; S: indices; dtype: {_FLOATS}",
    shape=_appended_shape,
    tags=Tag.RANDOM,
)
@op(
    "RandomPoissonV2(shape: S, rate: R) -> (output: dtype)",
    f"{SEEDS}; S: indices; R: {_COUNTS} = float64; dtype: {_COUNTS} = int64",
    shape=_appended_shape,
    tags=Tag.RANDOM,
)
def poisson(shape: Array, rate: Array, *, seed: int, seed2: int, dtype: DType, ctx: KernelContext) -> Array:
    return _poisson(stream_of(ctx, seed, seed2).reserve, [*sizes_of(shape, dtype), *rate.shape], dtype, rate)


@op(
    "StatelessRandomPoisson(shape: T, seed: Tseed, lam: Rtype) -> (output: dtype)",
    f"Rtype: {_COUNTS}; dtype: {_COUNTS}; T: indices; Tseed: indices = int64",
    shape=requested_shape,
)
def poisson_from_seed(shape: Array, seed: Array, rate: Array, *, dtype: DType) -> Array:
    return _poisson(from_seed(seed), sizes_of(shape, dtype), dtype, rate)


_BINOMIAL_TYPES = f"S: indices; T: {_COUNTS} = float64; dtype: {_COUNTS} = int64"


@op(
    "StatelessRandomBinomial(shape: S, seed: Tseed, counts: T, probs: T) -> (output: dtype)",
    f"Tseed: indices = int64; {_BINOMIAL_TYPES}",
    shape=requested_shape,
)
def binomial_from_seed(shape: Array, seed: Array, counts: Array, probs: Array, *, dtype: DType) -> Array:
    return _sample(rejection.binomial, from_seed(seed), sizes_of(shape, dtype), dtype, counts, probs)


def _blocks_for_rows(rows: int, columns: int, attempts: int) -> int:
    """What TensorFlow sets aside for rows of numbers that take two words an attempt."""
    return rows * 2 * attempts * (columns + 3) // 4


@op(
    "StatefulRandomBinomial(resource: resource, algorithm: int64, shape: S, counts: T, probs: T) -> (output: dtype)",
    _BINOMIAL_TYPES,
    shape=lambda handle, algorithm, shape, counts, probs: shape.ints(),
    tags=Tag.EFFECT | Tag.RANDOM,
)
def binomial(handle: Array, algorithm: Array, shape: Array, counts: Array, probs: Array, *, dtype: DType) -> Array:
    sizes = sizes_of(shape, dtype)
    rows = len(_flat_parameters(sizes, (counts, probs))[0])
    reserved = _blocks_for_rows(rows, math.prod(sizes[: len(sizes) - max(counts.ndim, probs.ndim)]), 100)
    source = advance(handle, algorithm, reserved * BLOCKS_PER_NUMBER)
    return _sample(rejection.binomial, lambda blocks: source, sizes, dtype, counts, probs)


no_gradient(
    "RandomPoisson", "RandomPoissonV2", "StatelessRandomPoisson", "StatelessRandomBinomial", "StatefulRandomBinomial"
)

# When all the numbers have the same parameters, TensorFlow draws them in rows of this length.
_ROW_LENGTH = 100


@op(
    "ParameterizedTruncatedNormal(shape: T, means: dtype, stdevs: dtype, minvals: dtype, maxvals: dtype)"
    " -> (output: dtype)",
    f"{SEEDS}; dtype: floats; T: indices",
    shape=requested_shape,
    tags=Tag.RANDOM,
)
def truncated_normal(shape: Array, *given: Array, seed: int, seed2: int, dtype: DType, ctx: KernelContext) -> Array:
    sizes = sizes_of(shape, dtype)
    if not sizes or any(parameter.shape not in ((), (1,), (sizes[0],)) for parameter in given):
        raise errors.InvalidArgumentError(f"each parameter must be one number, or one for each row of a shape {sizes}")
    rows, columns, total = sizes[0], math.prod(sizes[1:]), math.prod(sizes)
    if given[0].size == given[1].size == 1 and given[2].ndim == given[3].ndim == 0:
        rows, columns = -(-total // _ROW_LENGTH), _ROW_LENGTH
    source = stream_of(ctx, seed, seed2).reserve(_blocks_for_rows(rows, columns, truncation.MAX_ATTEMPTS))
    numbers = truncation.truncated_normal(source, columns, *(np.broadcast_to(parameter, rows) for parameter in given))
    return numbers.reshape(-1)[:total].reshape(sizes)


no_gradient("ParameterizedTruncatedNormal")


@op(
    "StatelessParameterizedTruncatedNormal(shape: S, seed: Tseed, means: dtype, stddevs: dtype, minvals: dtype, "
    "maxvals: dtype) -> (output: dtype)",
    f"S: indices; Tseed: indices = int64; dtype: {_FLOATS}",
    shape=requested_shape,
)
def truncated_normal_from_seed(shape: Array, seed: Array, *given: Array, dtype: DType) -> Array:
    sizes = sizes_of(shape, dtype)
    parameters, total = _flat_parameters(sizes, given), math.prod(sizes)
    source = from_seed(seed)(0)
    if not total:
        return np.empty(sizes, dtype.numpy)
    return truncation.truncated_normal(source, total // len(parameters[0]), *parameters).T.reshape(sizes)


@gradient("StatelessParameterizedTruncatedNormal")
def _truncated_normal_gradient(call: Call, grad: Tensor) -> list[Any]:
    """A sample keeps its share of the distribution. As in TensorFlow, the bounds move with the mean and the stddev."""
    _, _, mean, stddev, least, most = call.inputs
    z, low, high = ((x - mean) / stddev for x in (call.output, least, most))

    def below(x: Tensor) -> Any:
        return raw.Erfc(x * -math.sqrt(0.5)) / 2

    limit = dtypes.type_info(grad.dtype.numpy)
    share = raw.ClipByValue((below(z) - below(low)) / (below(high) - below(low)), limit.tiny, 1 - limit.eps)
    to_least = raw.Exp((z * z - low * low) / 2 + raw.Log1p(-share))
    to_most = raw.Exp((z * z - high * high) / 2 + raw.Log(share))
    slopes = 1, z, to_least, to_most
    return [None, None, *(unbroadcast(grad * slope, x) for slope, x in zip(slopes, call.inputs[2:], strict=True))]
