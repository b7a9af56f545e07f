"""Readers and writers for stores where each request is slow and a file is written whole."""

import abc
import os
import tempfile
import threading
from collections.abc import Callable
from typing import IO

from tensorlet.fs.status import os_errors
from tensorlet.fs.streams import Reader, Writer, pump


class RemoteReader(Reader):
    """Reads through `fetch(offset, count)`. A read smaller than `read_ahead` fetches that much and keeps it."""

    def __init__(self, path: str, fetch: Callable[[int, int], bytes], read_ahead: int = 0) -> None:
        super().__init__(path)
        self._fetch = fetch
        self._read_ahead = read_ahead
        self._lock = threading.Lock()
        self._start, self._buffer = 0, b""

    def _read(self, offset: int, count: int) -> bytes:
        if count > self._read_ahead:
            return self._fetch(offset, count)
        with self._lock:
            # A read past the buffer always asks again, even after a short fetch: the file may have grown.
            if not self._start <= offset <= self._start + len(self._buffer) - count:
                self._start, self._buffer = offset, self._fetch(offset, self._read_ahead)
            return self._buffer[offset - self._start : offset - self._start + count]

    def close(self) -> None:
        with self._lock:
            self._buffer = b""


class StagedWriter(Writer):
    """Collects bytes in a local temporary file, and uploads on flush if something changed."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._changed = True  # Even with no writes, the file is to exist and be empty.
        self._staging = f"stage {path!r} in a temporary file"
        with os_errors(self._staging):
            self._staged: IO[bytes] = tempfile.TemporaryFile(prefix="tensorlet-")  # noqa: SIM115

    @abc.abstractmethod
    def _upload(self, size: int) -> None:
        """Stores the `size` staged bytes. The staging file is rewound."""

    def start_from(self, existing: Reader) -> None:
        """Stages what the file holds now, in order to append to it."""
        try:
            with existing:
                pump(existing, self)
        except BaseException:
            self.abandon()
            raise
        self._changed = False

    def _write(self, data: memoryview) -> int:
        self._changed = True
        with os_errors(self._staging):
            self._staged.seek(0, os.SEEK_END)
            return self._staged.write(data)

    def _flush(self) -> None:
        if self._changed:
            with os_errors(self._staging):
                size = self._staged.seek(0, os.SEEK_END)
                self._staged.seek(0)
                self._upload(size)
            self._changed = False

    def _close(self) -> None:
        self._flush()
        self._staged.close()

    def abandon(self) -> None:
        self.closed = True
        self._staged.close()
