"""Any scheme that fsspec serves, such as `s3://`."""

import contextlib
import datetime
import shutil
from collections.abc import Iterator
from typing import Any

import fsspec

from tensorlet.core import errors
from tensorlet.fs import paths
from tensorlet.fs.base import FileSystem, Stat
from tensorlet.fs.remote import RemoteReader, StagedWriter
from tensorlet.fs.status import from_os_error
from tensorlet.fs.streams import CHUNK_BYTES, Reader, Writer


def serves(scheme: str) -> bool:
    return scheme in fsspec.registry or scheme in fsspec.available_protocols()


@contextlib.contextmanager
def _backend(action: str, path: str) -> Iterator[tuple[Any, str]]:
    """fsspec's file system and name for a path, with whatever it raises turned into an `OpError`."""
    try:
        yield fsspec.url_to_fs(path, use_listings_cache=False)
    except errors.OpError:
        raise
    except OSError as error:
        raise from_os_error(error, f"{action} {path!r}") from error
    except (ImportError, NotImplementedError) as error:
        raise errors.UnimplementedError(f"fsspec cannot {action} {path!r}: {error!r}") from error
    except Exception as error:
        raise errors.UnknownError(f"Cannot {action} {path!r}: {error!r}") from error


class FsspecFileSystem(FileSystem):
    def translate(self, path: str) -> str:
        if "::" in path:  # fsspec would read what follows as a second address.
            raise errors.InvalidArgumentError(f"Chained fsspec paths are not supported: {path!r}")
        return path

    def open_reader(self, path: str, *, read_ahead: bool = False) -> Reader:
        known_size = 0

        def fetch(offset: int, count: int) -> bytes:
            nonlocal known_size
            if offset + count > known_size:  # Back ends disagree about ranges that pass the end.
                known_size = self.size(path)
            end = min(offset + count, known_size)
            with _backend("read", path) as (backend, name):
                return bytes(backend.cat_file(name, start=offset, end=end)) if offset < end else b""

        return RemoteReader(path, fetch, CHUNK_BYTES if read_ahead else 0)

    def open_writer(self, path: str, *, append: bool = False) -> Writer:
        self._refuse_dir(path)
        existing = self.open_reader(path) if append and self.exists(path) else None
        writer = _Writer(path)
        if existing:
            writer.start_from(existing)
        return writer

    def stat(self, path: str) -> Stat:
        with _backend("find", path) as (backend, name):
            info = backend.info(name)
        if info["type"] == "directory":
            return Stat(0, _modified(info), True)
        if info["size"] is None:
            raise errors.UnimplementedError(f"The store does not tell the size of {path!r}")
        return Stat(info["size"], _modified(info), False)

    def is_link(self, path: str) -> bool:
        with contextlib.suppress(errors.OpError), _backend("find", path) as (backend, name):
            return bool(backend.info(name).get("islink"))
        return False

    def list_dir(self, path: str) -> list[str]:
        self.check_dir(path)
        with _backend("list", path) as (backend, name):
            children = {child.rstrip("/") for child in backend.ls(name, detail=False)} - {name.rstrip("/")}
        return [child.rpartition("/")[2] for child in children]

    def make_dir(self, path: str) -> None:
        if self.exists(path):
            raise errors.AlreadyExistsError(f"{path!r} exists")
        with _backend("make the directory", path) as (backend, name):
            backend.mkdir(name)

    def make_dirs(self, path: str) -> None:
        if self.exists(path):
            self.check_dir(path)
            return
        with _backend("make the directory", path) as (backend, name):
            backend.makedirs(name, exist_ok=True)

    def remove(self, path: str) -> None:
        if not self.is_link(path):
            self.size(path)  # Some back ends delete a missing file, or a directory, without a word.
        with _backend("delete", path) as (backend, name):
            backend.rm_file(name)

    def remove_dir(self, path: str) -> None:
        if self.list_dir(path):
            raise errors.FailedPreconditionError(f"{path!r} is not empty")
        with _backend("delete the directory", path) as (backend, name):
            backend.rmdir(name)

    def copy(self, source: str, target: str) -> None:
        if not self._same(source, target):
            super().copy(source, target)

    def rename(self, source: str, target: str) -> None:
        if not self._same(source, target):
            super().rename(source, target)

    def _same(self, source: str, target: str) -> bool:
        """Whether both spell the name of one file. Renaming it by a copy and a delete would lose it."""
        self.size(source)
        with _backend("find", source) as (old_backend, old), _backend("find", target) as (new_backend, new):
            return old_backend == new_backend and paths.tidy(old) == paths.tidy(new)


def _modified(info: dict[str, Any]) -> int:
    """Back ends differ in the name and the type of this field."""
    for key in ("mtime", "LastModified", "last_modified", "created"):
        value = info.get(key)
        if isinstance(value, datetime.datetime):
            value = value.timestamp()
        if isinstance(value, int | float):
            return round(value * 1e6) * 1000
    return 0


class _Writer(StagedWriter):
    def _upload(self, size: int) -> None:
        with _backend("write", self.path) as (backend, name), backend.open(name, "wb") as file:
            shutil.copyfileobj(self._staged, file, CHUNK_BYTES)
