"""Files read as a stream of chunks, plain or compressed with gzip, zlib or Snappy."""

import itertools
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from tensorlet import fs
from tensorlet.core import errors, limits

CHUNK_BYTES = 1 << 18
_WINDOW_BITS = {"GZIP": zlib.MAX_WBITS | 16, "ZLIB": zlib.MAX_WBITS}
_KINDS = ("", *_WINDOW_BITS, "SNAPPY")
_SNAPPY_BLOCK_BYTES = CHUNK_BYTES // 2  # TensorFlow's reader has room for a chunk, and a block may grow.


def check_compression(compression: str) -> None:
    if compression not in _KINDS:
        raise errors.InvalidArgumentError(
            f"the compression type must be one of {errors.choices(_KINDS)}, not {compression!r}"
        )


class Compressor(Protocol):
    def compress(self, data: bytes, /) -> bytes: ...

    def flush(self, mode: int = ..., /) -> bytes: ...


class _SnappyCompressor:
    """TensorFlow's framing: raw blocks, each after its length in four big-endian bytes."""

    def __init__(self) -> None:
        self._held = bytearray()

    def compress(self, data: bytes, /) -> bytes:
        self._held += data
        return self.flush() if len(self._held) >= _SNAPPY_BLOCK_BYTES else b""

    def flush(self, mode: int = zlib.Z_FINISH, /) -> bytes:
        from cramjam import snappy

        held, self._held = bytes(self._held), bytearray()
        starts = range(0, len(held), _SNAPPY_BLOCK_BYTES)
        blocks = (bytes(snappy.compress_raw(held[start : start + _SNAPPY_BLOCK_BYTES])) for start in starts)
        return b"".join(len(block).to_bytes(4) + block for block in blocks)


def compressor(compression: str, level: int, settings: dict[str, Any]) -> Compressor | None:
    """None for no compression. The level and the settings are zlib's."""
    check_compression(compression)
    if not -1 <= level <= 9:
        raise errors.InvalidArgumentError(f"the compression level must be from -1 to 9, not {level}")
    if compression not in _WINDOW_BITS:
        return _SnappyCompressor() if compression else None
    settings = {"wbits": _WINDOW_BITS[compression], **settings}
    try:
        return zlib.compressobj(level, **settings)
    except ValueError:
        raise errors.InvalidArgumentError(f"zlib does not take the settings {settings}") from None


def read_chunks(path: fs.AnyPath) -> Iterator[bytes]:
    """A file's bytes, a chunk at a time. It is open from the first chunk until the iterator ends or is dropped."""
    with fs.open_reader(path, read_ahead=True) as reader:
        offset = 0
        while chunk := reader.read_up_to(offset, CHUNK_BYTES):
            offset += len(chunk)
            yield chunk


def decompressed(chunks: Iterable[bytes], compression: str, name: str) -> Iterator[bytes]:
    """The content of a stream, in chunks of bounded size. Streams that were joined end to end read as one."""
    check_compression(compression)
    complaint = f"{name!r} is not a whole {compression} stream"
    if compression == "SNAPPY":
        return _snappy_blocks(chunks, complaint)
    return _inflate(chunks, _WINDOW_BITS[compression], complaint) if compression else iter(chunks)


def _snappy_blocks(chunks: Iterable[bytes], complaint: str) -> Iterator[bytes]:
    import cramjam

    held, offset = bytearray(), 0
    for chunk in chunks:
        held += chunk
        while len(held) >= (end := 4 + int.from_bytes(held[:4])):
            block = bytes(held[4:end])
            del held[:end]
            try:
                limits.TENSOR_BYTES.check(cramjam.snappy.decompress_raw_len(block), "the size of a Snappy block")
                content = bytes(cramjam.snappy.decompress_raw(block))
            except cramjam.DecompressionError as error:
                raise errors.DataLossError(f"{complaint}: after offset {offset} of its content, {error}") from None
            offset += len(content)
            yield content
    if held:
        raise errors.DataLossError(f"{complaint}: it is cut short at offset {offset} of its content")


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
