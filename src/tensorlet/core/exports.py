"""A package's public names, each listed once and imported when it is first used."""

import ast
import functools
import importlib
import importlib.util
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any


def from_stub(namespace: dict[str, Any]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for a package whose `__init__.pyi` imports its public names."""
    package = namespace["__name__"]

    @functools.cache
    def imports() -> tuple[dict[str, tuple[str, str]], list[str]]:
        """The module and original name of each import by name, and the modules that are imported with `*`."""
        stub = ast.parse(Path(namespace["__file__"]).with_suffix(".pyi").read_bytes())
        found = [(str(n.module), alias) for n in stub.body if isinstance(n, ast.ImportFrom) for alias in n.names]
        named = {alias.asname: (module, alias.name) for module, alias in found if alias.asname}
        return named, [module for module, alias in found if alias.name == "*"]

    def find(name: str) -> Any:
        named, starred = imports()
        if name in named:
            module, original = named[name]
            if module == package:
                return importlib.import_module(f"{package}.{original}")
            return getattr(importlib.import_module(module), original)
        if name == "__all__":
            present = [n for n, (m, _) in named.items() if m != package or importlib.util.find_spec(f"{package}.{n}")]
            return sorted({*present, *(n for module in starred for n in importlib.import_module(module).__all__)})
        # `from package import submodule` asks here first, and must not load the rest.
        if not name.startswith("_") and name.isidentifier() and not importlib.util.find_spec(f"{package}.{name}"):
            for source in map(importlib.import_module, starred):
                if name in source.__all__:
                    return getattr(source, name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    def load(name: str) -> Any:
        namespace[name] = find(name)
        return namespace[name]

    return load, lambda: sorted({*namespace, *load("__all__")})


def gathered(namespace: dict[str, Any]) -> list[str]:
    """The `__all__` of a package that only gathers names with `import *`."""
    return sorted(name for name, value in namespace.items() if not (name.startswith("_") or inspect.ismodule(value)))
