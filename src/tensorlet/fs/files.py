"""Operations on paths of any scheme."""

from contextlib import AbstractContextManager
from typing import IO

from tensorlet.core import errors
from tensorlet.fs.base import FileSystem, Stat
from tensorlet.fs.paths import AnyPath, as_text
from tensorlet.fs.registry import file_system, resolve
from tensorlet.fs.streams import Data, Reader, Writer, pump


def read_bytes(path: AnyPath) -> bytes:
    system, name = resolve(path)
    return system.read_bytes(name)


def write_bytes(path: AnyPath, data: Data) -> None:
    """Replaces a file. On a local disk and in GCS, readers see all of the old content or all of the new."""
    system, name = resolve(path)
    system.write_bytes(name, data)


def replacing(path: AnyPath) -> AbstractContextManager[IO[bytes]]:
    """A file to fill, which replaces the one at `path` as in `write_bytes`, if the block ends without an error."""
    system, name = resolve(path)
    return system.replacing(name)


def remove_drafts(folder: AnyPath) -> None:
    system, name = resolve(folder)
    system.remove_drafts(name)


def map_file(path: AnyPath) -> memoryview:
    """A file's bytes, read-only: mapped where that is possible, and read or downloaded otherwise."""
    system, name = resolve(path)
    try:
        return system.map_file(name)
    except (errors.UnimplementedError, errors.InvalidArgumentError):  # Remote, empty, or a pipe.
        return memoryview(system.read_bytes(name))


def open_reader(path: AnyPath, *, read_ahead: bool = False) -> Reader:
    """A reader whose `read(offset, count)` fetches only that range, unless `read_ahead` is set."""
    system, name = resolve(path)
    return system.open_reader(name, read_ahead=read_ahead)


def open_snapshot(path: AnyPath) -> tuple[Reader, int]:
    """A reader and the file's size. If the file is replaced, the reader keeps to the old one or fails, where it can."""
    system, name = resolve(path)
    return system.open_snapshot(name)


def open_writer(path: AnyPath, *, append: bool = False) -> Writer:
    """A writer that works in place. To replace a file that may be mapped, write another and `rename` it."""
    system, name = resolve(path)
    return system.open_writer(name, append=append)


def stat(path: AnyPath) -> Stat:
    system, name = resolve(path)
    return system.stat(name)


def version(path: AnyPath) -> object:
    """A value that changes whenever the file is rewritten or replaced. It never comes from a cache."""
    system, name = resolve(path)
    return system.version(name)


def exists(path: AnyPath) -> bool:
    system, name = resolve(path)
    return system.exists(name)


def is_dir(path: AnyPath) -> bool:
    system, name = resolve(path)
    return system.is_dir(name)


def size(path: AnyPath) -> int:
    system, name = resolve(path)
    return system.size(name)


def list_dir(path: AnyPath) -> list[str]:
    """The sorted bare names in a directory, with no trailing `/` on any file system."""
    system, name = resolve(path)
    return sorted({entry.rstrip("/") for entry in system.list_dir(name)} - {""})


def glob(pattern: AnyPath) -> list[str]:
    return file_system(pattern).glob(as_text(pattern))


def make_dirs(path: AnyPath) -> None:
    """Makes a directory and its parents. The empty path, which is a bare name's directory, needs nothing."""
    system, name = resolve(path)
    if name:
        system.make_dirs(name)


def remove(path: AnyPath) -> None:
    system, name = resolve(path)
    system.remove(name)


def remove_tree(path: AnyPath) -> None:
    system, name = resolve(path)
    files, dirs, error = system.remove_tree(name)
    if error:
        raise errors.from_code(error.error_code, f"{error.message} (not deleted: {files} files, {dirs} directories)")


def copy(source: AnyPath, target: AnyPath, *, overwrite: bool = True) -> None:
    """Copies a file, also between file systems."""
    (system, old), (target_system, new) = resolve(source), resolve(target)
    _check_target(target_system, new, overwrite)
    if system is target_system:
        system.copy(old, new)
        return
    reader, _ = system.open_snapshot(old)  # Refuses a bad source before the target is touched.
    with reader, target_system.open_writer(new) as writer:
        pump(reader, writer)


def rename(source: AnyPath, target: AnyPath, *, overwrite: bool = True) -> None:
    """Renames a file within one file system. For a directory, use `move_dir`."""
    system, old, new = _resolve_pair(source, target)
    _check_target(system, new, overwrite)
    system.rename(old, new)


def move_dir(source: AnyPath, target: AnyPath) -> None:
    """Moves a directory to a path that does not exist. On a local disk that is atomic."""
    system, old, new = _resolve_pair(source, target)
    system.move_dir(old, new)


def _resolve_pair(source: AnyPath, target: AnyPath) -> tuple[FileSystem, str, str]:
    (system, old), (target_system, new) = resolve(source), resolve(target)
    if system is not target_system:
        raise errors.UnimplementedError(
            f"Cannot rename {as_text(source)!r} to {as_text(target)!r} on another file system; copy it instead"
        )
    return system, old, new


def _check_target(system: FileSystem, name: str, overwrite: bool) -> None:
    if not overwrite and system.exists(name):
        raise errors.AlreadyExistsError(f"{name!r} exists; pass overwrite=True to replace it")
