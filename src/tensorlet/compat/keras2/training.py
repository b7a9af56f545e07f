"""Keras 2's arguments for losses, optimisers, `compile` and `fit`."""

import inspect
from typing import Any

import keras
import numpy as np
from keras.src.trainers.trainer import BaseTrainer

from tensorlet.compat.keras2.wrapping import Method, wraps_method
from tensorlet.compat.tf2 import profiler
from tensorlet.keras.legacy.training import with_learning_rate

_SPEED_ONLY = ("workers", "use_multiprocessing", "max_queue_size")


@wraps_method(keras.Loss, "__init__")
def _new_loss(original: Method, loss: Any, /, *args: Any, **keywords: Any) -> None:
    if keywords.get("reduction") == "auto":
        del keywords["reduction"]
    original(loss, *args, **keywords)


_OPTIMIZERS = [
    kind
    for kind in vars(keras.optimizers).values()
    if isinstance(kind, type)
    and issubclass(kind, keras.Optimizer)
    and "learning_rate" in inspect.signature(kind).parameters
]


@wraps_method(list(dict.fromkeys(_OPTIMIZERS)), "__init__")
def _new_optimizer(original: Method, optimizer: Any, /, *args: Any, **keywords: Any) -> None:
    if args and keywords.get("decay"):
        keywords["learning_rate"], args = args[0], args[1:]
    if keywords.get("decay") and not keywords.keys() & {"lr", "learning_rate"}:
        keywords["learning_rate"] = inspect.signature(original).parameters["learning_rate"].default
    keywords = with_learning_rate(keywords)
    if isinstance(keywords.get("learning_rate"), dict):
        keywords["learning_rate"] = keras.saving.deserialize_keras_object(keywords["learning_rate"])
    if keywords.get("epsilon", 0) is None:
        del keywords["epsilon"]
    original(optimizer, *args, **keywords)


@wraps_method(BaseTrainer, "compile")  # Keras loads a model uncompiled if its class has a `compile` of its own.
def _compile(original: Method, model: Any, /, *args: Any, **keywords: Any) -> None:
    # Weights for each step of a sequence are now told by their shape.
    for name in ("sample_weight_mode", "experimental_run_tf_function"):
        keywords.pop(name, None)
    if args[2:] and any(isinstance(leaf, str) or callable(leaf) for leaf in keras.tree.flatten(args[2])):
        keywords |= dict(zip(("metrics", "loss_weights"), args[2:], strict=False))  # They have changed places.
        args = args[:2]
    original(model, *args, **keywords)


@wraps_method(keras.Model, "fit", "evaluate", "predict")
def _run(original: Method, model: Any, /, *args: Any, **keywords: Any) -> Any:
    keywords |= {name: _as_array_if_plain(keywords[name]) for name in ("x", "y") if name in keywords}
    args = *map(_as_array_if_plain, args[:2]), *args[2:]
    return original(model, *args, **{name: value for name, value in keywords.items() if name not in _SPEED_ONLY})


def _as_array_if_plain(data: Any) -> Any:
    """Lists of numbers or strings were one input, where lists of arrays are several."""
    leaf = data
    while isinstance(leaf, list | tuple) and leaf:
        leaf = leaf[0]
    return np.asarray(data) if isinstance(data, list) and isinstance(leaf, int | float | str | bytes) else data


@wraps_method(keras.callbacks.TensorBoard, "__init__")
def _new_tensorboard(original: Method, callback: Any, /, *args: Any, **keywords: Any) -> None:
    if keywords.pop("profile_batch", 0):
        profiler.warn_that_nothing_is_written()
    for name in ("write_grads", "batch_size"):  # Keras 2 came to ignore them too.
        keywords.pop(name, None)
    original(callback, *args, **keywords)
