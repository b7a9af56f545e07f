"""Which file system serves which scheme."""

from tensorlet.core import errors
from tensorlet.fs import paths
from tensorlet.fs.base import FileSystem
from tensorlet.fs.local import LocalFileSystem

_systems: dict[str, FileSystem] = dict.fromkeys(("", "file"), LocalFileSystem())


def register(scheme: str, system: FileSystem) -> None:
    if _systems.setdefault(scheme, system) is not system:
        raise errors.AlreadyExistsError(f"The scheme {scheme!r} already has a file system")


def file_system(path: paths.AnyPath) -> FileSystem:
    scheme = paths.parse(path)[0]
    if scheme not in _systems:
        raise errors.UnimplementedError(f"No file system serves the scheme {scheme!r} of {paths.as_text(path)!r}")
    return _systems[scheme]


def resolve(path: paths.AnyPath) -> tuple[FileSystem, str]:
    """The file system of a path, and its name for the path."""
    system = file_system(path)
    return system, system.translate(paths.as_text(path))
