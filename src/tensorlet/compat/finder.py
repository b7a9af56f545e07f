"""The import finder: it serves `tensorlet.compat.X` always, and `tensorflow.X` and Keras once the user asks."""

import importlib.machinery
import os
import sys
import threading
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from tensorlet.compat import namespaces, table
from tensorlet.core import errors

STAND_INS = os.path.join(os.path.dirname(__file__), "stand_ins")
"""A folder for `sys.path`. Its modules call `install` in a new process, and its metadata answers version checks."""

_VERSION_VARIABLE = "TENSORLET_COMPAT_VERSION"
_OWN_PREFIX = "tensorlet.compat."


class _Finder(threading.local):
    """A finder and loader. It creates no module: it enters one that exists under the name that was imported."""

    is_installed = False

    def __init__(self) -> None:
        self._resolving: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        root, dot, rest = name.partition(".")
        if name.startswith(_OWN_PREFIX):
            rest = name.removeprefix(_OWN_PREFIX)
            full = f"tensorflow.compat.{rest}" if rest.partition(".")[0] in ("v1", "v2") else f"tensorflow.{rest}"
        elif not self.is_installed or (root != "tensorflow" and root not in table.OTHER_PACKAGES):
            return None
        elif root == "keras" and not dot and ((real := _real_spec(name)) is None or name in self._resolving):
            return real or _absent(name)
        else:
            full = name
        # Keras is known to be there, so `importlib.util.find_spec` does not import it.
        if full in self._resolving or (full not in table.HOOKS and self._resolve(full) is None):
            return None
        return ModuleSpec(name, self, loader_state=full, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        spec = module.__spec__
        assert spec is not None
        sys.modules.pop(spec.name, None)
        try:
            found = self._resolve(spec.loader_state)
        except BaseException:
            sys.modules[spec.name] = module  # The import system removes it.
            raise
        sys.modules[spec.name] = found or module

    def _resolve(self, name: str) -> ModuleType | None:
        """While a name is being resolved, an import of that same name means the real module."""
        self._resolving.add(name)
        try:
            return namespaces.find_module(name)
        finally:
            self._resolving.remove(name)


def _real_spec(name: str) -> ModuleSpec | None:
    return importlib.machinery.PathFinder.find_spec(name, [folder for folder in sys.path if folder != STAND_INS])


def _absent(name: str) -> ModuleSpec:
    """Refuses an import. Giving None would let the stand-in be found again."""
    raise ModuleNotFoundError(f"No module named {name!r}; pip install 'tensorlet[keras]' brings it", name=name)


_finder = _Finder()


def register() -> None:
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def install(version: int | None = None) -> None:
    """From now on `import tensorflow` gives Tensorlet, in this process and in those that `multiprocessing` starts.

    With `version=1` it gives the names and the graph mode of TensorFlow 1.
    """
    present = sys.modules.get("tensorflow")
    if present is not None and not isinstance(present, namespaces.Namespace) and not _is_stand_in(present):
        raise errors.BadStateError("TensorFlow is already imported; call tensorlet.compat.install() before that")
    if version not in (None, 1, 2):
        raise errors.BadValueError(f"the version of TensorFlow's API must be 1 or 2, not {version!r}")
    _Finder.is_installed = True
    if STAND_INS not in sys.path:
        sys.path.insert(0, STAND_INS)
    if version == 1 or (version is None and os.environ.get(_VERSION_VARIABLE) == "1"):
        os.environ[_VERSION_VARIABLE] = "1"
        namespaces.become_version_1()


def _is_stand_in(module: ModuleType) -> bool:
    return os.path.dirname(vars(module).get("__file__") or "") == STAND_INS
