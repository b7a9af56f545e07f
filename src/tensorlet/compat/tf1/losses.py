"""`tf.compat.v1.losses`, which also lists each loss in a collection."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from tensorlet.compat.namespaces import tf, v1
from tensorlet.core import errors
from tensorlet.core.apply import convert


class Reduction:
    NONE = "none"
    SUM = "weighted_sum"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    MEAN = "weighted_mean"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"


_DEFAULT = Reduction.SUM_BY_NONZERO_WEIGHTS


def add_loss(loss: Any, loss_collection: str | None = "losses") -> None:
    if loss_collection and not tf.executing_eagerly():
        v1.add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: str = "losses") -> Any:
    return v1.get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> Any:
    return v1.get_collection(v1.GraphKeys.REGULARIZATION_LOSSES, scope)


def get_regularization_loss(scope: str | None = None, name: str = "total_regularization_loss") -> Any:
    return tf.add_n(get_regularization_losses(scope) or [tf.constant(0.0)], name)


def get_total_loss(add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None) -> Any:
    return tf.add_n(get_losses(scope) + (get_regularization_losses(scope) if add_regularization_losses else []), name)


def compute_weighted_loss(
    losses: Any, weights: Any = 1.0, scope: Any = None, loss_collection: Any = "losses", reduction: str = _DEFAULT
) -> Any:
    losses, weights = convert(losses), tf.cast(weights, tf.float32)
    if weights.ndim and losses.ndim is not None and weights.ndim != losses.ndim:
        raise errors.BadValueError(f"weights of shape {weights.shape} do not fit losses of shape {losses.shape}")
    weighted = tf.cast(losses, tf.float32) * weights
    weights *= tf.ones_like(weighted)
    match reduction:
        case Reduction.NONE:
            loss = weighted
        case Reduction.SUM:
            loss = tf.reduce_sum(weighted)
        case Reduction.MEAN | Reduction.SUM_OVER_BATCH_SIZE | Reduction.SUM_BY_NONZERO_WEIGHTS:
            counted = tf.not_equal(weights, 0) if reduction == _DEFAULT else weights
            counted = tf.ones_like(weights) if reduction == Reduction.SUM_OVER_BATCH_SIZE else counted
            loss = tf.math.divide_no_nan(tf.reduce_sum(weighted), tf.reduce_sum(tf.cast(counted, tf.float32)))
        case _:
            raise errors.BadValueError(f"{reduction!r} is not a reduction")
    add_loss(loss := tf.cast(loss, losses.dtype), loss_collection)
    return loss


def _weighted(losses_of: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the parameters `scope`, `loss_collection` and `reduction` to a function that gives losses and weights."""
    own = list(inspect.signature(losses_of).parameters)

    @functools.wraps(losses_of)
    def loss(*args: Any, **kwargs: Any) -> Any:
        losses, weights = losses_of(*args[: len(own)], **{key: kwargs.pop(key) for key in own if key in kwargs})
        return compute_weighted_loss(losses, weights, *args[len(own) :], **kwargs)

    return loss


def _floats(labels: Any, predictions: Any) -> tuple[Any, Any]:
    labels, predictions = tf.cast(labels, tf.float32), tf.cast(predictions, tf.float32)
    predictions.set_shape(labels.shape)
    return labels, predictions


@_weighted
def absolute_difference(labels: Any, predictions: Any, weights: Any = 1.0) -> Any:
    return tf.abs(tf.subtract(*_floats(labels, predictions))), weights


@_weighted
def mean_squared_error(labels: Any, predictions: Any, weights: Any = 1.0) -> Any:
    return tf.math.squared_difference(*_floats(labels, predictions)), weights


@_weighted
def huber_loss(labels: Any, predictions: Any, weights: Any = 1.0, delta: Any = 1.0) -> Any:
    distance = tf.abs(tf.subtract(*_floats(labels, predictions)))
    near = tf.minimum(distance, delta)
    return 0.5 * near * near + delta * (distance - near), weights


@_weighted
def log_loss(labels: Any, predictions: Any, weights: Any = 1.0, epsilon: float = 1e-7) -> Any:
    labels, predictions = _floats(labels, predictions)
    return -labels * tf.math.log(predictions + epsilon) - (1 - labels) * tf.math.log(1 - predictions + epsilon), weights


@_weighted
def hinge_loss(labels: Any, logits: Any, weights: Any = 1.0) -> Any:
    labels, logits = _floats(labels, logits)
    return tf.nn.relu(1 - (2 * labels - 1) * logits), weights


@_weighted
def _cosine_distance(labels: Any, predictions: Any, axis: int, weights: Any = 1.0) -> Any:
    return 1 - tf.reduce_sum(tf.multiply(*_floats(labels, predictions)), axis, keepdims=True), weights


def cosine_distance(labels: Any, predictions: Any, axis: Any = None, *args: Any, dim: Any = None, **kwargs: Any) -> Any:
    if (axis is None) == (dim is None):
        raise errors.BadValueError("give either axis or dim")
    return _cosine_distance(labels, predictions, dim if axis is None else axis, *args, **kwargs)


@_weighted
def sigmoid_cross_entropy(multi_class_labels: Any, logits: Any, weights: Any = 1.0, label_smoothing: Any = 0) -> Any:
    labels = tf.cast(multi_class_labels, (logits := convert(logits)).dtype)
    return tf.nn.sigmoid_cross_entropy_with_logits(
        labels * (1 - label_smoothing) + 0.5 * label_smoothing, logits
    ), weights


@_weighted
def softmax_cross_entropy(onehot_labels: Any, logits: Any, weights: Any = 1.0, label_smoothing: Any = 0) -> Any:
    labels = tf.cast(onehot_labels, (logits := convert(logits)).dtype)
    labels = labels * (1 - label_smoothing) + label_smoothing / tf.cast(tf.shape(labels)[-1], logits.dtype)
    return tf.nn.softmax_cross_entropy_with_logits(tf.stop_gradient(labels), logits), weights


@_weighted
def sparse_softmax_cross_entropy(labels: Any, logits: Any, weights: Any = 1.0) -> Any:
    rank = (logits := convert(logits)).ndim
    labels, weights = (tf.squeeze(x, -1) if rank and x.ndim == rank else x for x in map(convert, (labels, weights)))
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits), weights
