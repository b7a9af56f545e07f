"""Losses."""

import math as builtin_math
from typing import Any

from tensorlet.api import arrays, dispatch, math
from tensorlet.api.arguments import dim, known_rank
from tensorlet.api.factories import named, one
from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import apply, convert
from tensorlet.core.operators import operand_pair
from tensorlet.core.tensor import Tensor
from tensorlet.runtime.constants import convert_to_tensor

__all__ = [
    "compute_average_loss",
    "l2_loss",
    "log_poisson_loss",
    "scale_regularization_loss",
    "sigmoid_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits",
    "sparse_softmax_cross_entropy_with_logits",
    "weighted_cross_entropy_with_logits",
]


def l2_loss(t: Any, name: str | None = None) -> Tensor:
    return one(name, "L2Loss", t)


def _alike(logits: Any, labels: Any) -> tuple[Tensor, Tensor]:
    if logits is None or labels is None:
        raise errors.BadValueError("both labels and logits must be given")
    logits, labels = operand_pair(logits, labels)
    if not shapes.compatible(logits.shape, labels.shape):
        raise errors.BadValueError(f"logits of shape {logits.shape} do not fit labels of shape {labels.shape}")
    return logits, labels


@dispatch.elementwise
def sigmoid_cross_entropy_with_logits(labels: Any = None, logits: Any = None, name: str | None = None) -> Tensor:
    logits, labels = _alike(logits, labels)
    # Unlike relu and abs, these choices have the right gradient at zero.
    positive = logits >= 0
    rest = math.log1p(math.exp(arrays.where(positive, -logits, logits)))
    return math.add(arrays.where(positive, logits, 0) - logits * labels, rest, name)


def weighted_cross_entropy_with_logits(labels: Any, logits: Any, pos_weight: Any, name: str | None = None) -> Tensor:
    logits, labels = _alike(logits, labels)
    softplus = math.log1p(math.exp(-math.abs(logits))) + one(None, "Relu", -logits)
    return math.add((1 - labels) * logits, (1 + (pos_weight - 1) * labels) * softplus, name)


def _rows(x: Tensor) -> Tensor:
    """A matrix with the same last axis, in at least single precision."""
    x = arrays.cast(x, dtypes.float32) if x.dtype in (dtypes.float16, dtypes.bfloat16) else x
    return x if x.ndim == 2 else arrays.reshape(x, [-1, dim(x, -1)])


def softmax_cross_entropy_with_logits(labels: Any, logits: Any, axis: int = -1, name: str | None = None) -> Tensor:
    logits = convert(logits)
    labels = arrays.cast(convert_to_tensor(labels, dtype_hint=logits.dtype), logits.dtype)
    if axis != -1:
        rank = known_rank(logits, "the logits")
        order = sorted(range(rank), key=lambda other: other == shapes.axis(axis, rank))
        logits, labels = arrays.transpose(logits, order), arrays.transpose(labels, order)
    loss, _ = apply("SoftmaxCrossEntropyWithLogits", _rows(logits), _rows(labels))
    return arrays.cast(arrays.reshape(loss, arrays.shape(logits)[:-1]), logits.dtype, name)


def sparse_softmax_cross_entropy_with_logits(labels: Any, logits: Any, name: str | None = None) -> Tensor:
    """`labels` holds class numbers, and has the shape of `logits` without its last axis."""
    logits, labels = convert(logits), convert(labels)
    if logits.shape is not None and not (logits.shape and shapes.compatible(logits.shape[:-1], labels.shape)):
        raise errors.BadValueError(f"logits of shape {logits.shape} do not fit labels of shape {labels.shape}")
    loss, _ = apply("SparseSoftmaxCrossEntropyWithLogits", _rows(logits), arrays.reshape(labels, [-1]))
    return arrays.cast(arrays.reshape(loss, arrays.shape(labels)), logits.dtype, name)


def log_poisson_loss(targets: Any, log_input: Any, compute_full_loss: bool = False, name: str | None = None) -> Tensor:
    """With `compute_full_loss`, it includes Stirling's approximation of the logarithm of `targets` factorial."""
    log_input, targets = _alike(log_input, targets)
    loss = math.exp(log_input) - log_input * targets
    if compute_full_loss:
        stirling = targets * math.log(targets) - targets + 0.5 * math.log(builtin_math.tau * targets)
        loss += arrays.where((targets >= 0) & (targets <= 1), 0, stirling)
    return named(loss, name)


def compute_average_loss(per_example_loss: Any, sample_weight: Any = None, global_batch_size: Any = None) -> Tensor:
    """The weighted sum of the losses, over the size of the batch."""
    losses = convert(per_example_loss)
    if sample_weight is not None:
        weights = arrays.cast(sample_weight, losses.dtype)
        # The weights may lack a last axis of size 1, or have one too many.
        losses *= arrays.reshape(weights, arrays.concat([arrays.shape(weights), [1]], 0)[: arrays.rank(losses)])
    size = dim(losses, 0) if global_batch_size is None else global_batch_size
    return math.divide_no_nan(math.reduce_sum(losses), arrays.cast(size, losses.dtype))


def scale_regularization_loss(regularization_loss: Any) -> Tensor:
    """Its sum, since there is one replica."""
    return math.reduce_sum(regularization_loss)
