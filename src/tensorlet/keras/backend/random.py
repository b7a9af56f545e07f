"""`keras.random`. A seed gives the numbers that it gives on TensorFlow."""

from typing import Any

from keras.src.random.seed_generator import SeedGenerator, draw_seed, make_default_seed  # noqa: F401

from tensorlet.core import dtypes
from tensorlet.core.apply import apply
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import Tensor
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import creation, indexing
from tensorlet.keras.backend.tensors import cast, convert_to_tensor, dtype_of, integers, op

_AUTO_SELECT = 3
_SECOND_SEED_OFFSET = 12


def seed_dtype() -> str:
    return "int64"


def _seed(seed: Any) -> Tensor:
    pair = convert_to_tensor(draw_seed(seed))
    return pair if pair.dtype is dtypes.int32 else cast(pair % (dtypes.int32.max - 1), dtypes.int32)


def draw(name: str, shape: Any, seed: Tensor, *others: Any, **attrs: Any) -> Tensor:
    """Applies a stateless random op that takes a key and a counter."""
    key, counter = apply("StatelessRandomGetKeyCounter", seed)
    return op(name, integers(shape), key, counter, _AUTO_SELECT, *others, **attrs)


def _scaled(name: str, shape: Any, offset: Any, scale: Any, dtype: DType, seed: Any) -> Tensor:
    return draw(name, shape, _seed(seed), dtype=dtype) * cast(scale, dtype) + cast(offset, dtype)


def normal(shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None) -> Tensor:
    return _scaled("StatelessRandomNormalV2", shape, mean, stddev, dtype_of(dtype), seed)


def truncated_normal(shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None) -> Tensor:
    return _scaled("StatelessTruncatedNormalV2", shape, mean, stddev, dtype_of(dtype), seed)


def uniform(shape: Any, minval: Any = 0.0, maxval: Any = 1.0, dtype: Any = None, seed: Any = None) -> Tensor:
    dtype = dtype_of(dtype)
    if dtype.is_integer:
        return randint(shape, minval, maxval, dtype, seed)
    low = cast(minval, dtype)
    return _scaled("StatelessRandomUniformV2", shape, low, cast(maxval, dtype) - low, dtype, seed)


def randint(shape: Any, minval: Any, maxval: Any, dtype: Any = "int32", seed: Any = None) -> Tensor:
    drawn = dtypes.int32 if dtype_of(dtype) is dtypes.int32 else dtypes.int64
    return cast(
        draw("StatelessRandomUniformIntV2", shape, _seed(seed), cast(minval, drawn), cast(maxval, drawn)), dtype
    )


def categorical(logits: Any, num_samples: Any, dtype: Any = "int64", seed: Any = None) -> Tensor:
    return cast(op("StatelessMultinomial", convert_to_tensor(logits), num_samples, _seed(seed)), dtype)


def dropout(inputs: Any, rate: Any, noise_shape: Any = None, seed: Any = None) -> Tensor:
    x = convert_to_tensor(inputs)
    if not tensors.is_tensor(rate) and rate in (0, 1):
        return op("ZerosLike", x) if rate else x
    sizes = tensors.shape(x)
    if noise_shape is not None:
        sizes = tuple(sizes[axis] if size is None else size for axis, size in enumerate(noise_shape))
    noise = draw("StatelessRandomUniformV2", sizes, _seed(seed), dtype=x.dtype)
    kept = x / (1 - cast(rate, x.dtype)) if tensors.is_tensor(rate) else x * cast(1 / (1 - rate), x.dtype)
    return op("SelectV2", noise >= cast(rate, x.dtype), kept, 0)


def shuffle(x: Any, axis: int = 0, seed: Any = None) -> Tensor:
    x = convert_to_tensor(x)
    keys = draw("StatelessRandomUniformV2", [tensors.shape(x)[axis]], _seed(seed), dtype=dtypes.float32)
    return op("GatherV2", x, indexing.argsort(keys), axis)


def permuted(x: Any, seed: Any) -> Tensor:
    """The rows in the order of `tf.random.experimental.stateless_shuffle`."""
    return op("StatelessShuffle", x, *apply("StatelessRandomGetKeyCounter", integers(seed)), _AUTO_SELECT)


def _drawn_type(dtype: Any) -> DType:
    return dtypes.float32 if dtype_of(dtype) is dtypes.bfloat16 else dtype_of(dtype)


def _gamma(shape: Any, alpha: Any, dtype: Any, seed: Tensor) -> Tensor:
    return cast(draw("StatelessRandomGammaV3", shape, seed, cast(alpha, _drawn_type(dtype))), dtype)


def gamma(shape: Any, alpha: Any, dtype: Any = None, seed: Any = None) -> Tensor:
    return _gamma(shape, alpha, dtype, _seed(seed))


def beta(shape: Any, alpha: Any, beta: Any, dtype: Any = None, seed: Any = None) -> Tensor:
    pair = _seed(seed)
    first, second = (
        _gamma(shape, creation.full(shape, weight, _drawn_type(dtype)), dtype, own)
        for weight, own in ((alpha, pair), (beta, pair + _SECOND_SEED_OFFSET))
    )
    return first / (first + second)


def binomial(shape: Any, counts: Any, probabilities: Any, dtype: Any = None, seed: Any = None) -> Tensor:
    counts, probabilities = tensors.promote(counts, probabilities, to_float=True)
    drawn = op("StatelessRandomBinomial", integers(shape), _seed(seed), counts, probabilities, dtype=_drawn_type(dtype))
    return cast(drawn, dtype)
