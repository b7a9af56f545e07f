"""Writing TFRecord files."""

import dataclasses
import zlib
from typing import Any

import numpy as np

from tensorlet import fs
from tensorlet.core import errors
from tensorlet.core.signature import as_bytes
from tensorlet.formats.tfrecord import RecordWriter

__all__ = ["TFRecordOptions", "TFRecordWriter"]

_COMPRESSIONS = {None: "", 0: "", "": "", 1: "ZLIB", "ZLIB": "ZLIB", 2: "GZIP", "GZIP": "GZIP"}


@dataclasses.dataclass
class TFRecordOptions:
    """The compression of a file: "GZIP", "ZLIB" or none, and zlib's settings. Those for buffers change no record."""

    compression_type: Any = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    def __post_init__(self) -> None:
        self.get_compression_type_string(self)

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        """The name of the compression, or "", for options or for their `compression_type`."""
        given = options.compression_type if isinstance(options, TFRecordOptions) else options
        if not isinstance(given, str | int | None) or given not in _COMPRESSIONS:
            raise errors.BadValueError(f"{given!r} is not a compression type; they are 'GZIP', 'ZLIB' and ''")
        return _COMPRESSIONS[given]


class TFRecordWriter(RecordWriter):
    """Writes records to a file. `options` are `TFRecordOptions`, or just their compression type."""

    def __init__(self, path: fs.AnyPath, options: Any = None) -> None:
        given = options if isinstance(options, TFRecordOptions) else TFRecordOptions(options)
        settings = {
            "wbits": given.window_bits,
            "method": given.compression_method,
            "memLevel": given.mem_level,
            "strategy": given.compression_strategy,
        }
        level = zlib.Z_DEFAULT_COMPRESSION if given.compression_level is None else given.compression_level
        chosen = {key: value for key, value in settings.items() if value is not None}
        super().__init__(path, given.get_compression_type_string(given), level, **chosen)

    def write(self, record: Any) -> None:
        """Appends bytes, or text in UTF-8."""
        if isinstance(record, np.ndarray) and record.ndim == 0:  # What `numpy()` gives for a scalar string.
            record = record[()]
        if not isinstance(record, str | bytes | bytearray):
            raise errors.BadTypeError(f"a record must be bytes or text, not {type(record).__name__}")
        super().write(as_bytes(record) if isinstance(record, str) else bytes(record))
