"""The small parts of TensorFlow 1's `tf.contrib` that many programs use. It exists only with `install(version=1)`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.compat.namespaces import tf, v1
from tensorlet.core import dtypes


def xavier_initializer(uniform: bool = True, seed: int | None = None, dtype: Any = dtypes.float32) -> Any:
    # The normal kind made up for truncation by a round 1.3, where `variance_scaling` does so exactly.
    scale, distribution = (1.0, "uniform") if uniform else (1.3 * 0.87962566103423978**2, "truncated_normal")
    return v1.variance_scaling_initializer(scale, "fan_avg", distribution, seed, dtype)


def l1_regularizer(scale: Any, scope: Any = None) -> Callable[[Any], Any]:
    return lambda weights: scale * tf.reduce_sum(tf.abs(weights))


def l2_regularizer(scale: Any, scope: Any = None) -> Callable[[Any], Any]:
    return lambda weights: scale * tf.nn.l2_loss(weights)


def flatten(inputs: Any, outputs_collections: Any = None, scope: str | None = None) -> Any:
    flat = v1.layers.flatten(inputs, scope or "Flatten")
    v1.add_to_collections(outputs_collections or (), flat)
    return flat


def viterbi_decode(score: Any, transition_params: Any) -> tuple[list[Any], Any]:
    """The best sequence of tags and its score, in NumPy."""
    best, origins = score[0], []
    for step in score[1:]:
        candidates = best[:, None] + transition_params
        origins.append(candidates.argmax(0))
        best = step + candidates.max(0)
    tags = [np.argmax(best)]
    for origin in reversed(origins):
        tags.append(origin[tags[-1]])
    return tags[::-1], np.max(best)
