"""Importing Keras with Tensorlet as its back end."""

import importlib
import importlib.util
import os
import sys
import threading
from types import ModuleType

from tensorlet.core import collector, errors
from tensorlet.keras.deferral import optional_imports_deferred

_SETTINGS = {
    "KERAS_BACKEND": "tensorlet",
    "KERAS_ALLOW_UNOFFICIAL_BACKEND": "1",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # Keras sets this one itself, so it is put back with the others.
}
_INSTALL = "install it with `pip install 'tensorlet[keras]'`"
_lock = threading.RLock()


def load_keras() -> ModuleType:
    """Imports Keras with Tensorlet as its back end, and returns it. From then on `import keras` gives the same."""
    with _lock:
        if "keras.src.backend.config" not in sys.modules:
            _import_keras()
    keras = importlib.import_module("keras")
    if (backend := sys.modules["keras.src.backend.config"].backend()) != "tensorlet":
        raise errors.FailedPreconditionError(
            f"Keras is already imported with the back end {backend!r}, and a process can have only one; call "
            "tensorlet.keras.load_keras() before anything imports Keras"
        )
    return keras


def _import_keras() -> None:
    if importlib.util.find_spec("keras") is None:
        raise errors.FailedPreconditionError(f"Keras is not installed; {_INSTALL}")
    before = {name: os.environ.get(name) for name in _SETTINGS}
    os.environ.update(_SETTINGS)
    try:
        with collector.paused(), optional_imports_deferred():
            importlib.import_module("keras")
    except (ImportError, ValueError) as error:
        raise errors.FailedPreconditionError(
            f"Keras could not be imported ({error}). It must be 3.16 or later; {_INSTALL}"
        ) from error
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
