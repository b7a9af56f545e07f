"""`tf.keras`, `tf_keras` and `keras`, which all lead to Keras on Tensorlet's back end, with their paths of Keras 2."""

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

from tensorlet.compat.missing import missing
from tensorlet.keras import load_keras

# For a module of Keras 3, the old modules under it whose names it has now.
_MERGED = {
    "backend": "common tensorflow_backend",
    "layers": "advanced_activations attention convolutional convolutional_recurrent core cudnn_recurrent embeddings "
    "experimental legacy local merge merging noise normalization normalization_v2 pooling preprocessing recurrent "
    "recurrent_v2 regularization reshaping rnn wrappers batch_normalization",
    "mixed_precision": "experimental",
    "optimizers": "experimental legacy adam adadelta adagrad adamax gradient_descent nadam rmsprop optimizer_v2",
}
_PRIVATE_UTILS = "control_flow_util conv_utils data_utils generic_utils io_utils layer_utils losses_utils "
_PRIVATE_UTILS += "np_utils tf_utils vis_utils"
_MOVED = {"objectives": "losses", "optimizer_v2": "optimizers", "activations_v2": "activations"}
_WITHDRAWN = ("engine", "estimator", "experimental", "feature_column", "saving", "__internal__")
"""Packages that were private or are gone. Any name in them can be imported, and is Keras 3's namesake if any."""
_SEARCHED = (
    "layers",
    "models",
    "saving",
    "utils",
    "losses",
    "metrics",
    "optimizers",
    "optimizers.schedules",
    "backend",
)


class _Withdrawn(ModuleType):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__path__: list[str] = []

    def __getattr__(self, name: str) -> Any:
        if name == "__all__" and self.__name__.startswith("keras.utils."):
            return [key for key in vars(_keras().utils) if key[0] != "_"]
        if name.startswith("__"):
            raise AttributeError(name)
        keras, helpers = _keras(), importlib.import_module("tensorlet.compat.keras2.helpers")
        for source in (keras, helpers, *(_child(keras, path) for path in _SEARCHED)):
            if name in vars(source) and not isinstance(vars(source)[name], ModuleType):
                return vars(source)[name]
        is_module = name in _OLD_MODULES
        return _Withdrawn(f"{self.__name__}.{name}") if is_module else missing(f"{self.__name__}.{name}")


_OLD_MODULES = (
    "base_layer",
    "functional",
    "input_layer",
    "input_spec",
    "network",
    "sequential",
    "topology",
    "training",
    "utils",
)


class _Alias(ModuleType):
    """Keras under another name. An import sets the child on its parent, which must not replace Keras's own `src`."""

    def __getattr__(self, name: str) -> Any:
        return [key for key in dir(self) if key[0] != "_"] if name == "__all__" else getattr(_keras(), name)

    def __dir__(self) -> list[str]:
        return dir(_keras())


def _child(module: ModuleType, path: str) -> ModuleType:
    return functools.reduce(getattr, path.split("."), module)


@functools.cache
def _keras() -> ModuleType:
    keras = load_keras()
    importlib.import_module("tensorlet.compat.keras2.names").add_to(keras)
    for name, old_names in _MERGED.items():
        module = getattr(keras, name)
        for old in old_names.split():
            setattr(module, old, module)
    for old in _PRIVATE_UTILS.split():
        setattr(keras.utils, old, _Withdrawn(f"keras.utils.{old}"))
    for old, name in _MOVED.items():
        setattr(keras, old, getattr(keras, name))
    for name in _WITHDRAWN:
        vars(keras).setdefault(name, _Withdrawn(f"keras.{name}"))
    sys.modules.pop("keras.optimizers.legacy", None)  # Keras 3's has only classes that refuse.
    return keras


def find_module(name: str) -> ModuleType | None:
    """The module for a full name, such as "tensorflow.keras.layers"."""
    parts = name.partition("keras")[2].split(".")[1:]
    if name.startswith("keras.") and (_keras.cache_info().currsize == 0 or parts[0] == "src"):
        return None  # Keras is importing its own parts.
    if name in ("tf_keras", "tf_keras.src"):
        _keras()
        return _Alias(name)
    is_private = name.startswith(("tensorflow.python.", "tf_keras.src", "tf_keras.api"))
    found: Any = _keras()
    for part in parts[1:] if parts[:1] == ["src"] else parts:
        child = getattr(found, part, None)
        if not isinstance(child, ModuleType):
            if not is_private and not isinstance(found, _Withdrawn) and found.__name__ != "keras.saving":
                return None
            child = _Withdrawn(f"{found.__name__}.{part}")
        found = child
    return found  # type: ignore[no-any-return]
