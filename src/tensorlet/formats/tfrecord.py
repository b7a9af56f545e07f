"""TFRecord files. A record is its length in 8 bytes, their checksum, its bytes and their checksum."""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, Self

from google_crc32c import value as crc

from tensorlet import fs
from tensorlet.core import errors, limits
from tensorlet.formats.checkpoint.wire import mask
from tensorlet.formats.compression import compressor, decompressed, read_chunks

_HEADER = struct.Struct("<QI")
_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")
_HINTS = {b"\x1f\x8b": "; it looks compressed with GZIP", b"\x78\x9c": "; it looks compressed with ZLIB"}


def read_records(path: fs.AnyPath, compression: str = "") -> Iterator[bytes]:
    """The records of a file, read as they are needed. `compression` is "", "GZIP", "ZLIB" or "SNAPPY"."""
    name = os.fsdecode(path)
    return split_records(decompressed(read_chunks(path), compression, name), name)


def split_records(chunks: Iterable[bytes], name: str, offset: int = 0) -> Iterator[bytes]:
    """The records in uncompressed chunks that start at `offset` of the file `name`.

    A damaged record raises DATA_LOSS with its offset, after those before it have been given.
    """
    header_at, checksum_at = _HEADER.unpack_from, _CHECKSUM.unpack_from
    pending: list[bytes] = []
    held, wanted = 0, _HEADER.size
    for chunk in chunks:
        pending.append(chunk)
        held += len(chunk)
        if held < wanted:
            continue
        data, start, wanted = b"".join(pending), 0, _HEADER.size
        while (first := start + 12) <= held:
            length, checksum = header_at(data, start)
            if mask(crc(data[start : start + 8])) != checksum:
                hint = "" if offset + start else _HINTS.get(data[:2], "; it may not be a TFRecord file")
                raise errors.DataLossError(f"{name!r} has a corrupted record at offset {offset + start}{hint}")
            if (last := first + length) + 4 > held:
                limits.TENSOR_BYTES.check(length, f"the size of the record at offset {offset + start} of {name!r}")
                wanted = length + 16
                break
            if mask(crc(record := data[first:last])) != checksum_at(data, last)[0]:
                raise errors.DataLossError(f"{name!r} has a corrupted record at offset {offset + start}")
            yield record
            start = last + 4
        pending, held, offset = [data[start:]], held - start, offset + start
    if held:
        raise errors.DataLossError(f"{name!r} has a truncated record at offset {offset}")


def starts_with_record(head: bytes) -> bool:
    """Whether some bytes begin with a length and its checksum."""
    return len(head) >= _HEADER.size and mask(crc(head[:8])) == _HEADER.unpack_from(head)[1]


def framed(record: bytes) -> bytes:
    """A record as a file stores it."""
    header = _HEADER.pack(len(record), mask(crc(_LENGTH.pack(len(record)))))
    return b"".join((header, record, _CHECKSUM.pack(mask(crc(record)))))


class RecordWriter:
    """Writes a TFRecord file. `compression` is "", "GZIP", "ZLIB" or "SNAPPY", and the rest is for zlib."""

    _file: fs.Writer | None = None

    def __init__(
        self, path: fs.AnyPath, compression: str = "", level: int = zlib.Z_DEFAULT_COMPRESSION, **settings: Any
    ) -> None:
        self._compressor = compressor(compression, level, settings)
        self._file = fs.open_writer(path)
        self.path = self._file.path

    def write(self, record: bytes) -> None:
        file, data = self._open_file(), framed(record)
        file.write(self._compressor.compress(data) if self._compressor else data)

    def flush(self) -> None:
        """Makes the records so far visible to readers."""
        file = self._open_file()
        if self._compressor:
            file.write(self._compressor.flush(zlib.Z_SYNC_FLUSH))
        file.flush()

    def close(self) -> None:
        """Ends the file. Closing again does nothing, or tries again if closing failed."""
        if self._file is None:
            return
        if self._compressor:
            ending, self._compressor = self._compressor.flush(), None
            self._file.write(ending)
        self._file.close()
        self._file = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()  # A writer that is simply dropped must not lose its last records.

    def _open_file(self) -> fs.Writer:
        if self._file is None:
            raise errors.FailedPreconditionError(f"{self.path!r} is closed")
        return self._file
