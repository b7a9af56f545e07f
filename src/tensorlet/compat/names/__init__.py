"""The names that TensorFlow has, and which of them are one object. `scripts/build_compat_names.py` writes the lists."""

import functools
import pkgutil
from collections.abc import Iterator


def _lines(file: str) -> Iterator[str]:
    yield from (pkgutil.get_data(__name__, file) or b"").decode().splitlines()


class PublicNames:
    """TensorFlow's public API. A path is a dotted name without "tensorflow."."""

    def __init__(self) -> None:
        self.modules = {""}
        self.constants: dict[str, str] = {}
        """The source text of each."""
        self.aliases: dict[str, list[str]] = {}
        """All the paths of each path's object."""
        for line in _lines("public.txt"):
            if line.endswith("/"):
                self.modules.add(line[:-1])
            elif " = " in line:
                path, _, self.constants[path] = line.partition(" = ")
            else:
                paths = line.split()
                self.aliases.update(dict.fromkeys(paths, paths))

    def __iter__(self) -> Iterator[str]:
        return iter([*self.modules, *self.constants, *self.aliases])


public = functools.cache(PublicNames)


@functools.cache
def private() -> dict[str, str]:
    """The public path of each object under `tensorflow.python` that has one."""
    return {path: first for first, *paths in map(str.split, _lines("private.txt")) for path in paths}
