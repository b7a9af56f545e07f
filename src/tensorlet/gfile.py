"""Files on any file system, with the names and meanings of `tf.io.gfile`."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

from tensorlet import fs
from tensorlet.core import conventions, errors
from tensorlet.fs import AnyPath, join, paths, registry
from tensorlet.fs.file_object import GFile

__all__ = [
    "GFile",
    "copy",
    "exists",
    "get_registered_schemes",
    "glob",
    "isdir",
    "join",
    "listdir",
    "makedirs",
    "mkdir",
    "remove",
    "rename",
    "rmtree",
    "stat",
    "walk",
]


def exists(path: AnyPath) -> bool:
    return fs.exists(path)


def isdir(path: AnyPath) -> bool:
    """False for anything but a directory that we may see. A store that cannot be asked is still an error."""
    try:
        return fs.is_dir(path)
    except (errors.UnavailableError, errors.UnauthenticatedError):
        raise
    except errors.OpError:
        return False


def stat(path: AnyPath) -> fs.Stat:
    """The `length`, `mtime_nsec` and `is_directory` of a path."""
    return fs.stat(path)


def listdir(path: AnyPath) -> list[str]:
    """The bare names in a directory, sorted. In GCS the names of subdirectories end with `/`."""
    system, name = registry.resolve(path)
    if not system.is_dir(name):
        raise errors.NotFoundError(f"Cannot find the directory {paths.as_text(path)!r}")
    return sorted(system.list_dir(name))


def glob(pattern: AnyPath | Iterable[AnyPath]) -> list[str]:
    """The paths that match a pattern, or each of several. `*` and `?` stop at `/`."""
    patterns = [pattern] if isinstance(pattern, str | bytes) or not isinstance(pattern, Iterable) else pattern
    found = [path for each in patterns for path in fs.glob(each)]
    return (
        [path if "/" in path else f"./{path}" for path in found] if conventions.caller_expects_tensorflow() else found
    )


def walk(
    top: AnyPath, topdown: bool = True, onerror: Callable[[errors.OpError], object] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each directory under `top`, with the names of its subdirectories and of its files."""
    top = paths.as_text(top)
    try:
        names = listdir(top)
    except errors.NotFoundError as error:
        if onerror:
            onerror(error)
        return
    prefix = join(top, "")  # Names are added as text, since a directory in a store may be named "/".
    subdirs: list[str] = []
    files: list[str] = []
    for name in names:
        (subdirs if name.endswith("/") or isdir(prefix + name) else files).append(name)
    if topdown:
        yield top, subdirs, files
    for name in subdirs:
        yield from walk(prefix + name, topdown, onerror)
    if not topdown:
        yield top, subdirs, files


def mkdir(path: AnyPath) -> None:
    """Makes one directory, unless the path exists."""
    system, name = registry.resolve(path)
    with contextlib.suppress(errors.AlreadyExistsError):
        system.make_dir(name)


def makedirs(path: AnyPath) -> None:
    """Makes a directory and its parents, unless it exists."""
    fs.make_dirs(path)


def copy(src: AnyPath, dst: AnyPath, overwrite: bool = False) -> None:
    """Copies a file, also between file systems."""
    fs.copy(src, dst, overwrite=overwrite)


def rename(src: AnyPath, dst: AnyPath, overwrite: bool = False) -> None:
    """Moves a file or a directory within one file system. A directory never replaces anything."""
    system, name = registry.resolve(src)
    if system.is_dir(name) and not system.is_link(name):
        fs.move_dir(src, dst)
    else:
        fs.rename(src, dst, overwrite=overwrite)


def remove(path: AnyPath) -> None:
    """Deletes a file."""
    fs.remove(path)


def rmtree(path: AnyPath) -> None:
    """Deletes a directory and all that is in it. Links are removed, not followed."""
    fs.remove_tree(path)


def get_registered_schemes() -> list[str]:
    return registry.schemes()
