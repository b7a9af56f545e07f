"""TensorFlow's modules. Each finds a name on first use, as `table.py` says."""

import ast
import fnmatch
import functools
import importlib
import importlib.machinery
import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from tensorlet.api import dispatch
from tensorlet.compat import names, table
from tensorlet.compat.missing import Missing, missing

_ABSENT: Any = object()
_V1 = "compat.v1"

_namespaces: dict[str, "Namespace"] = {}
_roots = [""]
"""The path of what `import tensorflow` gives."""


class Namespace(ModuleType):
    """One of TensorFlow's modules."""

    def __init__(self, path: str) -> None:
        super().__init__(_join("tensorflow", path), "Tensorlet's stand-in for this module of TensorFlow.")
        self.__path__ = []
        self.__file__ = __file__
        self.__package__ = self.__name__
        self.__spec__ = importlib.machinery.ModuleSpec(self.__name__, None, is_package=True)
        self._path = path

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return dir(self)
        value = find(_join(self._path, name))
        if value is _ABSENT:
            hint = f"; it is tf.compat.v1.{name}" if not self._path and _join(_V1, name) in _listed() else ""
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}{hint}", name=name)
        setattr(self, name, value)
        return value

    def __dir__(self) -> list[str]:
        return sorted(
            name for parent, _, name in map(_split, _listed()) if parent == self._path and name[:1] not in ("", "_")
        )


def _join(*parts: str) -> str:
    return ".".join(filter(None, parts))


def _split(path: str) -> tuple[str, str, str]:
    return path.rpartition(".")


def _is_under(path: str, prefix: str) -> bool:
    return path == prefix or path.startswith(f"{prefix}.")


def _namespace(path: str) -> Namespace:
    return _namespaces.get(path) or _namespaces.setdefault(path, Namespace(path))


def _expanded(paths: str) -> list[str]:
    """Reads "a.{b c} d" as "a.b a.c d"."""
    return re.sub(
        r"(\S*)\{(.*?)\}", lambda m: " ".join(m[1] + name for name in m[2].split()), paths, flags=re.S
    ).split()


@functools.cache
def _sources() -> dict[str, list[str]]:
    """The table of differences, from each path or pattern to the modules that have it."""
    sources: dict[str, list[str]] = {}
    for module, paths in table.DIFFERENCES.items():
        for path in _expanded(paths):
            sources.setdefault(path, []).append(f"tensorlet.{module}")
    return sources


@functools.cache
def _listed() -> frozenset[str]:
    """The paths that `dir` shows."""
    added = (path for path in (*_sources(), *table.ALIASES) if not path.endswith("*") and not _is_open(path))
    return frozenset([*names.public(), *added, *(path.removeprefix("tensorflow.") for path in table.HOOKS)]) - {
        *table.OTHER_PACKAGES
    } | {"keras"}


def _parents(paths: Iterator[str]) -> set[str]:
    found = set()
    for path in paths:
        while (path := _split(path)[0]) and path not in found:
            found.add(path)
    return found


@functools.cache
def _modules(*, private: bool) -> set[str]:
    if private:
        return _parents(iter(names.private()))
    return names.public().modules | _parents(iter([*_sources(), *table.ALIASES]))


def _is_open(path: str) -> bool:
    return any(_is_under(path, prefix) for prefix in table.OPEN)


def _unaliased(path: str) -> str:
    prefix = path
    while prefix and prefix not in table.ALIASES:
        prefix = _split(prefix)[0]
    return _unaliased(_join(table.ALIASES[prefix], path[len(prefix) + 1 :])) if prefix else path


def _hook(name: str) -> Any:
    """The function that the table names for a module and all that is under it, if any."""
    prefix = next((prefix for prefix in table.HOOKS if _is_under(name, prefix)), None)
    return prefix and pkgutil.resolve_name(f"tensorlet.compat.{table.HOOKS[prefix]}")


def _difference(path: str) -> Any:
    parent, _, name = _split(path)
    for source in _sources().get(path, ()):
        return getattr(importlib.import_module(source), name)
    for source in _sources().get(_join(parent, "*"), ()):
        module = importlib.import_module(source)
        offered = vars(module).get("__all__") or vars(module).keys() & {name if path in _listed() else None}
        if name in offered and not isinstance(value := getattr(module, name), ModuleType):
            return value
    return _ABSENT


def _own(path: str) -> Any:
    """The object at this path under `tensorlet`."""
    value: Any = sys.modules["tensorlet"]
    if path.partition(".")[0] not in value.__all__:
        return _ABSENT
    for name in path.split("."):
        if (value := getattr(value, name, _ABSENT)) is _ABSENT:
            break
    if inspect.isfunction(value) and value.__module__.startswith(table.ON_SYMBOLIC_TENSORS):
        return dispatch.general(value)
    return value


def _object(path: str) -> Any:
    """A public object. What TensorFlow 2 also has is looked for only under those names, which keeps v1 unloaded."""
    paths = names.public().aliases[path]
    paths = [alias for alias in paths if not _is_under(alias, _V1)] or paths
    for alias in paths:
        if alias in table.ALIASES:
            return find(alias)
    for look in (_difference, _own):
        for alias in paths:
            if (value := look(alias)) is not _ABSENT:
                return value
    return _missing(paths[0])


@functools.cache
def _missing(path: str) -> Missing:
    return missing(f"tf.{path}")


def find(path: str) -> Any:
    """What TensorFlow has at a path, or `_ABSENT`."""
    if _roots[0] != _V1 and _is_under(path.removeprefix(f"{_V1}."), "contrib"):
        return _ABSENT
    path, public = _unaliased(path), names.public()
    parent, _, name = _split(path)
    if hook := _hook(f"tensorflow.{path}"):
        return hook(f"tensorflow.{path}") or _ABSENT
    if path in public.aliases:
        return _object(path)
    if path in _modules(private=False) or path in table.OPEN:
        return _namespace(path)
    if (value := _difference(path)) is not _ABSENT:
        return value
    if path in public.constants:
        return ast.literal_eval(public.constants[path])
    return _private(path) if _is_open(parent) and not name.startswith("__") else _ABSENT


def _private(path: str) -> Any:
    parent, _, name = _split(path)
    if path in names.private():
        return find(names.private()[path])
    for modules, home in table.FORMER_HOMES.items():
        if parent in _expanded(modules) and ((public := _join(home, name)) in _listed() or public in _sources()):
            return find(public)
    for pattern, source in table.FAMILIES.items():
        if fnmatch.fnmatchcase(path, pattern):
            return _namespace(path)
        if fnmatch.fnmatchcase(parent, pattern):
            return getattr(importlib.import_module(f"tensorlet.{source}"), name, _missing(path))
    is_former = any(path in _expanded(modules) for modules in table.FORMER_HOMES)
    return _namespace(path) if is_former or path in _modules(private=True) else _missing(path)


def find_module(name: str) -> ModuleType | None:
    """The module that an import of this full name gives."""
    if name == "tensorflow":
        return _namespace(_roots[0])
    if not name.startswith("tensorflow."):
        return _hook(name)(name)  # type: ignore[no-any-return]
    path = name.removeprefix("tensorflow.")
    value = find(path if _is_open(path) else _join(_roots[0], path))
    if isinstance(value, Missing) and _is_open(path := _unaliased(path)):
        return _namespace(path)
    return value if isinstance(value, ModuleType) else None


def become_version_1() -> None:
    if "tensorflow" in sys.modules and sys.modules["tensorflow"] is tf:
        del sys.modules["tensorflow"]
    _roots[0] = _V1
    v1.__version__ = v1.VERSION = v1.version.VERSION = "1.15.5"
    v1.disable_v2_behavior()


tf: Any = _namespace("")
"""For the modules of this package, which so use what they need of `tensorlet` under TensorFlow's names, and lazily."""
v1: Any = _namespace(_V1)
