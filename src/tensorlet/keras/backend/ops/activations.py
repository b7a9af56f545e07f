"""Activation functions."""

from collections.abc import Callable
from typing import Any

from keras.src.backend.common.tensor_attributes import get_tensor_attr, set_tensor_attr

from tensorlet.api import nn as api_nn
from tensorlet.core.tensor import Tensor
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import creation, elementwise, indexing, shaping
from tensorlet.keras.backend.tensors import as_float, cast, convert_to_tensor, op


def _float_function(name: str) -> Callable[[Any], Tensor]:
    return lambda x: op(name, as_float(x))


tanh, softplus, softsign, selu = map(_float_function, ("Tanh", "Softplus", "Softsign", "Selu"))


def _made_from(logits: Tensor, probabilities: Tensor) -> Tensor:
    set_tensor_attr(probabilities, "_keras_logits", logits)
    return probabilities


def logits_of(probabilities: Any) -> Tensor | None:
    """The input of the sigmoid or the softmax that gave this tensor, if one did. Losses are more exact on that."""
    logits: Tensor | None = get_tensor_attr(probabilities, "_keras_logits")
    return logits


def sigmoid(x: Any) -> Tensor:
    x = as_float(x)
    return _made_from(x, op("Sigmoid", x))


def _normalised(function: Callable[..., Tensor], x: Tensor, axis: int | None) -> Tensor:
    return shaping.reshape(function(shaping.ravel(x)), tensors.shape(x)) if axis is None else function(x, axis)


def softmax(x: Any, axis: int | None = -1) -> Tensor:
    x = as_float(x)
    return _made_from(x, _normalised(api_nn.softmax, x, axis))


def log_softmax(x: Any, axis: int | None = -1) -> Tensor:
    return _normalised(api_nn.log_softmax, as_float(x), axis)


def sparsemax(x: Any, axis: int = -1) -> Tensor:
    """The projection onto the simplex: a threshold is taken off, so that what stays positive sums to 1."""
    x = shaping.swapaxes(as_float(x), axis, -1)
    totals = op("Cumsum", -indexing.sort(-x), -1)
    thresholds = (totals - 1) / (creation.arange(tensors.shape(x)[-1], dtype=x.dtype) + 1)
    return shaping.swapaxes(op("Maximum", x - op("Max", thresholds, -1, keep_dims=True), 0), axis, -1)


def relu(x: Any) -> Tensor:
    return op("Relu", convert_to_tensor(x))


def relu6(x: Any) -> Tensor:
    return op("Relu6", convert_to_tensor(x))


def leaky_relu(x: Any, negative_slope: Any = 0.2) -> Tensor:
    return op("LeakyRelu", as_float(x), alpha=float(negative_slope))


def elu(x: Any, alpha: Any = 1.0) -> Tensor:
    x = as_float(x)
    y = op("Elu", x)
    return y if not tensors.is_tensor(alpha) and alpha == 1 else op("SelectV2", x > 0, y, y * cast(alpha, x.dtype))


def celu(x: Any, alpha: float = 1.0) -> Tensor:
    x = as_float(x)
    return op("Maximum", x, 0) + alpha * op("Expm1", op("Minimum", x, 0) / alpha)


def gelu(x: Any, approximate: bool = True) -> Tensor:
    return api_nn.gelu(as_float(x), approximate)


def silu(x: Any) -> Tensor:
    x = as_float(x)
    return x * op("Sigmoid", x)


def glu(x: Any, axis: int = -1) -> Tensor:
    x, axis = shaping.along(as_float(x), axis)
    if (tensors.static_shape(x)[axis] or 0) % 2:
        raise ValueError(f"`glu` halves axis {axis}, so its size must be even, but the shape is {x.shape}")
    values, gates = shaping.split(x, 2, axis)
    return values * op("Sigmoid", gates)


def log_sigmoid(x: Any) -> Tensor:
    return -softplus(-as_float(x))


def hard_sigmoid(x: Any) -> Tensor:
    return relu6(as_float(x) + 3) / 6


def hard_silu(x: Any) -> Tensor:
    return as_float(x) * hard_sigmoid(x)


def hard_tanh(x: Any) -> Tensor:
    return elementwise.clip(x, -1, 1)


def sparse_sigmoid(x: Any) -> Tensor:
    x = as_float(x)
    return op("SelectV2", abs(x) >= 1, cast(x > 0, x.dtype), 0.5 * (x + 1))


def sparse_plus(x: Any) -> Tensor:
    x = as_float(x)
    return op("SelectV2", abs(x) < 1, 0.25 * op("Square", x + 1), relu(x))


def tanh_shrink(x: Any) -> Tensor:
    return as_float(x) - tanh(x)


def hard_shrink(x: Any, threshold: float = 0.5) -> Tensor:
    x = as_float(x)
    return op("SelectV2", abs(x) > threshold, x, 0)


def soft_shrink(x: Any, threshold: float = 0.5) -> Tensor:
    x = as_float(x)
    return op("SelectV2", abs(x) > threshold, x - op("Sign", x) * threshold, 0)


def threshold(x: Any, threshold: Any, default_value: Any) -> Tensor:
    x = convert_to_tensor(x)
    return op("SelectV2", x > cast(threshold, x.dtype), x, cast(default_value, x.dtype))
