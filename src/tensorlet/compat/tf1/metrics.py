"""`tf.compat.v1.metrics`. Each gives its value so far, and the op that takes in more and gives the new value."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from tensorlet.compat.namespaces import tf, v1
from tensorlet.core import errors
from tensorlet.core.apply import convert

_Formula = Callable[..., Any]


def _running(
    terms: Mapping[str, Any], formula: _Formula, weights: Any, for_value: Any, for_update: Any, name: Any, default: str
) -> tuple[Any, Any]:
    """Keeps the weighted sum of each term in a variable. The metric is a formula of the sums."""
    if tf.executing_eagerly():
        raise errors.BadStateError("tf.compat.v1.metrics needs a graph")
    with v1.variable_scope(name, default):
        listed = [v1.GraphKeys.LOCAL_VARIABLES, v1.GraphKeys.METRIC_VARIABLES]
        sums, increased = [v1.Variable(0.0, False, listed, name=label) for label in terms], []
        for total, term in zip(sums, terms.values(), strict=True):
            values = tf.cast(term, tf.float32)
            if weights is not None:
                values = tf.multiply(*_of_one_rank(values, tf.cast(weights, tf.float32)))
            increased.append(total.assign_add(tf.reduce_sum(values)))
        value, update = tf.identity(formula(*sums), "value"), tf.identity(formula(*increased), "update_op")
    v1.add_to_collections(for_value or (), value)
    v1.add_to_collections(for_update or (), update)
    return value, update


def _of_one_rank(a: Any, b: Any) -> tuple[Any, Any]:
    """Drops a last axis that only one of the two has."""
    a, b = convert(a), convert(b)
    if not (a.ndim and b.ndim) or abs(a.ndim - b.ndim) != 1:
        return a, b
    return (tf.squeeze(a, -1), b) if a.ndim > b.ndim else (a, tf.squeeze(b, -1))


def _averaged(values: Any) -> dict[str, Any]:
    return {"total": values, "count": tf.ones_like(values, tf.float32)}


def mean(
    values: Any, weights: Any = None, metrics_collections: Any = None, updates_collections: Any = None, name: Any = None
) -> tuple[Any, Any]:
    collections = metrics_collections, updates_collections
    return _running(_averaged(values), tf.math.divide_no_nan, weights, *collections, name, "mean")


def _comparing(default: str, terms: Callable[[Any, Any], Mapping[str, Any]], formula: _Formula) -> Callable[..., Any]:
    def metric(
        labels: Any,
        predictions: Any,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: Any = None,
    ) -> tuple[Any, Any]:
        pair = _of_one_rank(labels, predictions)
        return _running(terms(*pair), formula, weights, metrics_collections, updates_collections, name, default)

    return metric


def _outcomes(kinds: str, labels: Any, predictions: Any) -> dict[str, Any]:
    real, said = tf.cast(labels, tf.bool), tf.cast(predictions, tf.bool)
    return {
        f"{kind}/count" if " " in kinds else "count": (
            tf.equal(said, kind.endswith("positives")) & tf.equal(tf.equal(real, said), kind.startswith("true"))
        )
        for kind in kinds.split()
    }


def _counting(default: str, kinds: str, formula: _Formula) -> Callable[..., Any]:
    return _comparing(default, functools.partial(_outcomes, kinds), formula)


def _share(hits: Any, misses: Any) -> Any:
    return _ratio(hits, hits + misses)


def _squared_errors(labels: Any, predictions: Any) -> dict[str, Any]:
    return _averaged(tf.square(predictions - labels))


_ratio = tf.math.divide_no_nan
accuracy = _comparing("accuracy", lambda y, guess: _averaged(tf.equal(y, tf.cast(guess, y.dtype))), _ratio)
mean_absolute_error = _comparing("mean_absolute_error", lambda y, guess: _averaged(abs(guess - y)), _ratio)
mean_squared_error = _comparing("mean_squared_error", _squared_errors, _ratio)
root_mean_squared_error = _comparing("root_mean_squared_error", _squared_errors, lambda *sums: tf.sqrt(_ratio(*sums)))
precision = _counting("precision", "true_positives false_positives", _share)
recall = _counting("recall", "true_positives false_negatives", _share)
true_positives, true_negatives, false_positives, false_negatives = (
    _counting(kind, kind, convert)
    for kind in ("true_positives", "true_negatives", "false_positives", "false_negatives")
)
