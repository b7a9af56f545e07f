"""`GFile`: a Python file object on any file system."""

import codecs
import io
import os
from typing import Any, Self

from tensorlet.core import errors
from tensorlet.fs import files, paths
from tensorlet.fs.streams import CHUNK_BYTES, TO_THE_END, Data, Reader, Writer

_MODES = ("r", "w", "a", "r+", "w+", "a+")
_BUFFER_BYTES = 512 << 10


class GFile:
    """A file, opened at its first use. Sizes and positions count bytes, in text mode too.

    As in TensorFlow, reading and writing keep separate positions, and `seek` moves only the first. Writes go to the
    end, and in every mode but `a` and `a+` the first write empties the file.
    """

    _input: "io.BufferedReader[_RawInput] | None" = None
    _output: Writer | None = None

    def __init__(self, name: paths.AnyPath, mode: str = "r", encoding: str = "utf-8") -> None:
        self._access = mode.replace("b", "")
        if self._access not in _MODES:
            raise errors.InvalidArgumentError(f"The mode must be one of {errors.choices(_MODES)}, not {mode!r}")
        self.name = paths.as_text(name)
        self.mode = mode
        self.closed = False
        self._encoder = codecs.getincrementalencoder(encoding)()
        self._decoder = codecs.getincrementaldecoder(encoding)()

    def readable(self) -> bool:
        return self._access not in ("w", "a")

    def writable(self) -> bool:
        return self._access != "r"

    def seekable(self) -> bool:
        return True

    def fileno(self) -> int:
        raise io.UnsupportedOperation("A GFile has no file descriptor")

    def size(self) -> int:
        self.flush()
        return files.size(self.name)

    def read(self, n: int | None = -1) -> Any:
        """`n` bytes, or all that are left. Text runs on to the end of a character."""
        source = self._reader()
        if n is None or n < 0:
            return self._present(source.read())
        if n > _BUFFER_BYTES:  # `BufferedReader` allocates all that it is asked for.
            pieces = []
            while n > 0 and (piece := source.read(min(n, CHUNK_BYTES))):
                pieces.append(piece)
                n -= len(piece)
            return self._present(b"".join(pieces))
        return self._present(source.read(n))

    def readline(self, size: int = -1) -> Any:
        """The next line with its `\\n`. In text mode, as in TensorFlow, carriage returns are dropped."""
        line = self._present(self._reader().readline(size))
        return line.replace("\r", "") if isinstance(line, str) else line

    def readlines(self) -> list[Any]:
        return list(self)

    def seek(self, offset: int | None = None, whence: int = os.SEEK_SET, position: int | None = None) -> int:
        offset = position if offset is None else offset  # TensorFlow's older name for it.
        if offset is None:
            raise errors.BadTypeError("seek needs an offset")
        source = self._reader()
        if whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise errors.InvalidArgumentError(f"whence must be 0, 1 or 2, not {whence!r}")
        position = offset + (self.size() if whence == os.SEEK_END else source.tell() if whence == os.SEEK_CUR else 0)
        if not 0 <= position < TO_THE_END:
            raise errors.InvalidArgumentError(f"Cannot seek to position {position} of {self.name!r}")
        if not position:
            self._decoder.reset()
        return source.seek(position)

    def tell(self) -> int:
        return self._reader().tell() if self.readable() else self._writer().tell()

    def write(self, file_content: str | Data) -> int:
        writer = self._writer()
        writer.write(self._encoder.encode(file_content) if isinstance(file_content, str) else file_content)
        return len(file_content) if isinstance(file_content, str) else memoryview(file_content).nbytes

    def flush(self) -> None:
        if self._output and not self.closed:
            self._output.flush()

    def close(self) -> None:
        """Stores what was written. If that fails, closing again tries again."""
        if self.closed:
            return
        if self._input:
            self._input.close()
            self._input = None
        if self._output or self._access[0] != "r":
            self._writer().close()
        self.closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    def __del__(self) -> None:
        if self._output:  # `GFile(path, "w").write(data)` is common, and must not lose the data.
            self._output.close()

    def _check(self, allowed: bool, use: str) -> None:
        if self.closed:
            raise errors.FailedPreconditionError(f"{self.name!r} is closed")
        if not allowed:
            raise errors.PermissionDeniedError(f"{self.name!r} is not open for {use}: its mode is {self.mode!r}")

    def _reader(self) -> "io.BufferedReader[_RawInput]":
        self._check(self.readable(), "reading")
        self.flush()
        if self._input is None:
            self._input = io.BufferedReader(_RawInput(files.open_reader(self.name, read_ahead=True)), _BUFFER_BYTES)
        return self._input

    def _writer(self) -> Writer:
        self._check(self.writable(), "writing")
        if self._output is None:
            self._output = files.open_writer(self.name, append="a" in self._access)
            if self._output.tell():
                self._encoder.setstate(0)  # No byte order mark in the middle of a file.
        return self._output

    def _present(self, data: bytes) -> str | bytes:
        if "b" in self.mode:
            return data
        text = self._decoder.decode(data)
        while self._decoder.getstate()[0]:  # Part of a character is waiting for the rest.
            more = self._reader().read(1)
            text += self._decoder.decode(more, final=not more)
        return text


class _RawInput(io.RawIOBase):
    """A reader with a position, for `io.BufferedReader` to buffer."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (self._position if whence == os.SEEK_CUR else 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._take(TO_THE_END)

    def close(self) -> None:
        self._reader.close()
        super().close()

    def _take(self, count: int) -> bytes:
        data = self._reader.read_up_to(self._position, count)
        self._position += len(data)
        return data
