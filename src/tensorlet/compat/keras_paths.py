"""`tf.keras`, `tf_keras` and `keras`, which all lead to Keras on Tensorlet's back end."""

import importlib
from types import ModuleType


def find_module(name: str) -> ModuleType | None:
    """The module for a full name, such as "tensorflow.keras.layers"."""
    if name.startswith("keras."):
        return None
    found = importlib.import_module("tensorlet.keras").load_keras()
    for part in name.partition("keras")[2].split(".")[1:]:
        found = getattr(found, part, None)
    return found if isinstance(found, ModuleType) else None
