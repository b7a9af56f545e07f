"""What both formats are built from: checksums, aligned memory, and the report of a damaged file."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import google_crc32c
import numpy as np
from google.protobuf.message import DecodeError

from tensorlet import fs
from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.formats import foreign

ALIGNMENT = 64  # A cache line, and the widest vector register.


class DamageError(Exception):
    """Stored bytes make no sense. `as_data_loss` adds the file's name."""


@contextlib.contextmanager
def as_data_loss(path: str) -> Iterator[None]:
    """Reports what goes wrong in decoding a file as DATA_LOSS."""
    try:
        yield
    except (DamageError, DecodeError, errors.InvalidArgumentError, fs.EndOfFileError) as error:
        with fs.open_reader(path) as reader:
            foreign.refuse_by_content(path, reader.read_up_to(0, foreign.HEAD_BYTES))
        raise errors.DataLossError(f"{path!r} is damaged or cut short: {error}") from None


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """As `np.empty`, but numbers start at a multiple of `ALIGNMENT`."""
    if dtype.hasobject:
        return np.empty(shape, dtype)
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + ALIGNMENT - 1, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size].view(dtype).reshape(shape)


def crc(data: bytes | memoryview, start: int = 0) -> int:
    """The CRC32C of some bytes, continued from `start`."""
    # Older releases of the library take an array but no memoryview.
    return int(google_crc32c.extend(start, np.frombuffer(data, np.uint8)))


def mask(checksum: int) -> int:
    """The form in which a checksum is stored, so that data that includes checksums still checks well."""
    return ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF


def masked_bytes(checksum: int) -> bytes:
    return mask(checksum).to_bytes(4, "little")
