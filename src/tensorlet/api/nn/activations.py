"""Activations, biases and dropout."""

from collections.abc import Callable
from typing import Any

from tensorlet.api import arrays, dispatch, math, random
from tensorlet.api.arguments import dim
from tensorlet.api.factories import activation, name_functions, one
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import convert
from tensorlet.core.tensor import Operand, Tensor

__all__ = ["bias_add", "crelu", "dropout", "elu", "gelu", "leaky_relu", "relu", "relu6", "selu", "silu", "swish"]

relu = activation("Relu")
relu6 = activation("Relu6")
elu = activation("Elu")
selu = activation("Selu")
name_functions(globals())


@dispatch.elementwise
def leaky_relu(features: Any, alpha: Any = 0.2, name: str | None = None) -> Tensor:
    x = convert(features)
    x = arrays.cast(x, dtypes.float32) if x.dtype.is_integer else x
    if isinstance(alpha, Operand):
        return arrays.where(x > 0, x, x * arrays.cast(alpha, x.dtype), name)
    return one(name, "LeakyRelu", x, alpha=float(alpha))


def crelu(features: Any, axis: Any = -1, name: str | None = None) -> Tensor:
    x = convert(features)
    return relu(arrays.concat([x, -x], axis), name)


@dispatch.elementwise
def silu(features: Any, beta: Any = 1.0) -> Tensor:
    x = convert(features)
    if isinstance(beta, int | float) and beta == 1:
        return x * math.sigmoid(x)
    return x * math.sigmoid(x * arrays.cast(beta, x.dtype))


swish = silu


@dispatch.elementwise
def gelu(features: Any, approximate: bool = False, name: str | None = None) -> Tensor:
    x = convert(features)
    if not x.dtype.is_floating:
        raise errors.BadValueError(f"gelu needs floating-point features, not {x.dtype}")
    if approximate:
        return math.multiply(0.5 * x, 1.0 + math.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)), name)
    return math.multiply(0.5 * x, math.erfc(x * -0.7071067811865476), name)


def bias_add(value: Any, bias: Any, data_format: str | None = None, name: str | None = None) -> Tensor:
    channels_first = data_format is not None and data_format.startswith("NC")
    if data_format is not None and not (channels_first or (data_format.startswith("N") and data_format.endswith("C"))):
        raise errors.BadValueError(f"data_format must have the form N...C or NC..., not {data_format!r}")
    return one(name, "BiasAdd", value, bias, data_format="NCHW" if channels_first else "NHWC")


def dropped(values: Any, rate: Any, noise_shape: Any, uniform: Callable[..., Any], name: str | None) -> Tensor:
    """Dropout, with the noise that `uniform(shape=, dtype=)` draws."""
    x = convert(values)
    if not x.dtype.is_floating:
        raise errors.BadValueError(f"dropout needs floating-point values, not {x.dtype}")
    if isinstance(rate, Operand):
        if (rate := convert(rate)).dtype is not x.dtype or rate.ndim:
            raise errors.BadValueError(f"the dropout rate must be a scalar of {x.dtype}, not {rate.fact}")
        scaled = x / (1 - (rate := rate if rate.ndim == 0 else arrays.reshape(rate, [])))  # So x keeps its shape.
    elif not 0 <= rate < 1:
        raise errors.BadValueError(f"the dropout rate must be in [0, 1), not {rate}")
    elif rate == 0:
        return x
    else:
        scaled = x * (1 / (1 - rate))
    if noise_shape is None:
        noise_shape = arrays.shape(x)
    elif isinstance(noise_shape, list | tuple):
        noise_shape = [dim(x, axis) if size is None else size for axis, size in enumerate(noise_shape)]
    return arrays.where(uniform(shape=noise_shape, dtype=x.dtype) >= rate, scaled, 0, name)


@dispatch.overridable
def dropout(x: Any, rate: Any, noise_shape: Any = None, seed: int | None = None, name: str | None = None) -> Tensor:
    return dropped(x, rate, noise_shape, lambda **layout: random.uniform(**layout, seed=seed), name)
