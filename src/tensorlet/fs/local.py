"""The local file system."""

import contextlib
import io
import mmap
import os
import re
import shutil
import stat
import threading
from collections.abc import Iterator
from typing import IO

from tensorlet.core import errors
from tensorlet.fs.base import FileSystem, Stat
from tensorlet.fs.status import os_errors
from tensorlet.fs.streams import CHUNK_BYTES, Data, EndOfFileError, Reader, Writer


class LocalFileSystem(FileSystem):
    def open_reader(self, path: str, *, read_ahead: bool = False) -> Reader:
        with os_errors(f"read {path!r}"):
            return _Reader(path, open(path, "rb"))

    def open_writer(self, path: str, *, append: bool = False) -> Writer:
        with os_errors(f"write {path!r}"):
            return _Writer(path, open(path, "ab") if append else open(path, "wb"))

    def map_file(self, path: str) -> memoryview:
        with os_errors(f"read {path!r}"), open(path, "rb") as file:
            if not os.fstat(file.fileno()).st_size:
                raise errors.InvalidArgumentError(f"Cannot map {path!r}: it is empty")
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def read_bytes(self, path: str) -> bytes:
        with os_errors(f"read {path!r}"), open(path, "rb") as file:
            return file.read()

    def write_bytes(self, path: str, data: Data) -> None:
        with os_errors(f"write {path!r}"), _replacing(path) as draft, open(draft, "wb") as file:
            file.write(data)

    @contextlib.contextmanager
    def replacing(self, path: str) -> Iterator[IO[bytes]]:
        with contextlib.ExitStack() as stack:
            with os_errors(f"write {path!r}"):
                file = stack.enter_context(open(stack.enter_context(_replacing(path)), "wb"))
            yield file
            with os_errors(f"write {path!r}"):
                stack.close()

    def remove_drafts(self, folder: str) -> None:
        for name in self.list_dir(folder):
            if re.fullmatch(r"\.tensorlet-[0-9a-f]{16}\.tmp", name):
                with contextlib.suppress(OSError):
                    os.remove(os.path.join(folder, name))

    def stat(self, path: str) -> Stat:
        with os_errors(f"find {path!r}"):
            found = os.stat(path)
        return Stat(found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode))

    def version(self, path: str) -> object:
        with os_errors(f"find {path!r}"):
            found = os.stat(path)
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    def is_link(self, path: str) -> bool:
        return os.path.islink(path)

    def list_dir(self, path: str) -> list[str]:
        with os_errors(f"list {path!r}"):
            return os.listdir(path)

    def make_dir(self, path: str) -> None:
        with os_errors(f"make the directory {path!r}"):
            os.mkdir(path)

    def remove(self, path: str) -> None:
        self._refuse_dir(path)
        with os_errors(f"delete {path!r}"):
            os.remove(path)

    def remove_dir(self, path: str) -> None:
        with os_errors(f"delete the directory {path!r}"):
            os.rmdir(path)

    def copy(self, source: str, target: str) -> None:
        self.size(source)
        with os_errors(f"copy {source!r} to {target!r}"), _replacing(target) as draft:
            shutil.copyfile(source, draft)

    def rename(self, source: str, target: str) -> None:
        self._refuse_dir(source)
        with os_errors(f"rename {source!r} to {target!r}"):
            os.replace(source, target)

    def move_dir(self, source: str, target: str) -> None:
        self._check_move(source, target)
        with os_errors(f"move {source!r} to {target!r}"):
            os.rename(source, target)


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[str]:
    """A draft to fill, which then takes the file's place in one step. Maps of the old file stay valid."""
    if not path or (os.path.exists(path) and not os.path.isfile(path)):
        yield path  # A pipe or a device is written in place, and opening a directory gives the right error.
        return
    path = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(path), f".tensorlet-{os.urandom(8).hex()}.tmp")
    try:
        yield draft
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        os.replace(draft, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(draft)
        raise


class _Reader(Reader):
    def __init__(self, path: str, file: io.BufferedReader) -> None:
        super().__init__(path)
        self._file = file
        self._lock = threading.Lock()

    def _read(self, offset: int, count: int) -> bytes:
        with self._lock, os_errors(f"read {self.path!r}"):
            if self._file.closed:
                raise errors.FailedPreconditionError(f"{self.path!r} is closed")
            # A count from a damaged file must not size the buffer.
            count = min(count, max(self._file.seek(0, os.SEEK_END) - offset, 0))
            if count:
                self._file.seek(offset)
            return self._file.read(count)

    def read_into(self, offset: int, buffer: memoryview) -> None:
        if not hasattr(os, "preadv"):
            return super().read_into(offset, buffer)
        with os_errors(f"read {self.path!r}"):
            # This needs no file position, which a forked child would share with its parent.
            while buffer.nbytes and (count := os.preadv(self._file.fileno(), [buffer[:CHUNK_BYTES]], offset)):
                offset, buffer = offset + count, buffer[count:]
        if buffer.nbytes:
            raise EndOfFileError(f"{self.path!r} ends at byte {offset}")
        return None

    def close(self) -> None:
        self._file.close()


class _Writer(Writer):
    def __init__(self, path: str, file: io.BufferedWriter) -> None:
        super().__init__(path, os.fstat(file.fileno()).st_size)
        self._file = file

    def _write(self, data: memoryview) -> int:
        with os_errors(f"write {self.path!r}"):
            return self._file.write(data)

    def _flush(self) -> None:
        with os_errors(f"write {self.path!r}"):
            self._file.flush()

    def _sync(self) -> None:
        self._flush()
        with os_errors(f"sync {self.path!r}"):
            os.fsync(self._file.fileno())

    def _close(self) -> None:
        self.closed = True  # The descriptor is gone even if the last flush fails.
        with os_errors(f"write {self.path!r}"):
            self._file.close()
