"""Putting off the optional libraries that Keras imports at once if they are installed.

Together they take twice the time and the memory of Keras itself, and few programs use what Keras needs them for.
"""

import builtins
import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from typing import Any

_DEFERRED = (
    *("IPython", "cv2", "huggingface_hub", "jax", "matplotlib.patches", "matplotlib.pyplot", "requests"),
    *("scipy.io.wavfile", "scipy.signal", "keras.wrappers"),  # The last derives its classes from scikit-learn's.
    *("jax.monitoring", "jax.monitoring.record_scalar"),  # Keras only asks whether this exists.
)


class _Deferred:
    """A module that is imported when one of its members is first needed."""

    def __init__(self, name: str) -> None:
        self._module_name = name

    def __getattr__(self, member: str) -> Any:
        inner = f"{self._module_name}.{member}"
        if inner in _DEFERRED:
            return _Deferred(inner)
        return getattr(importlib.import_module(self._module_name), member)

    def __dir__(self) -> list[str]:
        return dir(importlib.import_module(self._module_name))


def _can_wait(module: str) -> bool:
    is_wanted = module in _DEFERRED and module not in sys.modules
    return is_wanted and importlib.util.find_spec(module.partition(".")[0]) is not None


@contextlib.contextmanager
def optional_imports_deferred() -> Iterator[None]:
    """It changes only the import statements of Keras's own modules. Everyone else gets the real libraries."""
    plain = builtins.__import__

    def deferring(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        modules = [f"{name}.{member}" for member in fromlist] if fromlist else [name]
        if all(map(_can_wait, modules)) and str((globals or {}).get("__name__")).partition(".")[0] == "keras":
            return _Deferred(name if fromlist else name.partition(".")[0])
        return plain(name, globals, locals, fromlist, level)

    builtins.__import__ = deferring
    try:
        yield
    finally:
        builtins.__import__ = plain
