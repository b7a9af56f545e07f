"""Files read as a stream of chunks, plain or compressed with gzip or zlib."""

import itertools
import zlib
from collections.abc import Iterable, Iterator

from tensorlet import fs
from tensorlet.core import errors

CHUNK_BYTES = 1 << 18
_WINDOW_BITS = {"": None, "GZIP": zlib.MAX_WBITS | 16, "ZLIB": zlib.MAX_WBITS}


def window_bits(compression: str) -> int | None:
    """What zlib calls the container of one of TensorFlow's compression types. None for no compression."""
    if compression not in _WINDOW_BITS:
        kind = errors.UnimplementedError if compression == "SNAPPY" else errors.InvalidArgumentError
        raise kind(f"the compression type must be one of {errors.choices(_WINDOW_BITS)}, not {compression!r}")
    return _WINDOW_BITS[compression]


def read_chunks(path: fs.AnyPath) -> Iterator[bytes]:
    """A file's bytes, a chunk at a time. It is open from the first chunk until the iterator ends or is dropped."""
    with fs.open_reader(path, read_ahead=True) as reader:
        offset = 0
        while chunk := reader.read_up_to(offset, CHUNK_BYTES):
            offset += len(chunk)
            yield chunk


def decompressed(chunks: Iterable[bytes], compression: str, name: str) -> Iterator[bytes]:
    """The content of a stream, in chunks of bounded size. Streams that were joined end to end read as one."""
    bits = window_bits(compression)
    return iter(chunks) if bits is None else _inflate(chunks, bits, f"{name!r} is not a whole {compression} stream")


def _inflate(chunks: Iterable[bytes], bits: int, complaint: str) -> Iterator[bytes]:
    inflater, offset = None, 0
    for chunk in itertools.chain(chunks, [b""]):
        while chunk or inflater:
            inflater = inflater or zlib.decompressobj(bits)
            try:
                content = inflater.decompress(chunk, CHUNK_BYTES)
            except zlib.error as error:
                raise errors.DataLossError(f"{complaint}: after offset {offset} of its content, {error}") from None
            chunk, inflater = (inflater.unused_data, None) if inflater.eof else (inflater.unconsumed_tail, inflater)
            if content:
                offset += len(content)
                yield content
            elif not chunk:
                break
    if inflater:
        raise errors.DataLossError(f"{complaint}: it is cut short at offset {offset} of its content")
