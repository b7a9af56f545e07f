"""The sorted key-value file of LevelDB, which a V2 index and a V1 checkpoint both are.

It is a run of blocks, then a footer that locates the index block. That block has one entry per data block: a key at or
after the block's last, and its place. Each block is followed by its compression type and a checksum.
"""

import bisect
import struct
from collections.abc import Callable, Iterator, Mapping

from tensorlet.core.tensor_proto import read_varints, varints
from tensorlet.formats.checkpoint import wire
from tensorlet.formats.checkpoint.wire import DamageError

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_TRAILER_BYTES = 5
_PLAIN, _SNAPPY = 0, 1
_BLOCK_BYTES = 256 << 10
_RESTART_INTERVAL = 16
# Snappy cannot shrink a block by this factor, and neither can prefix sharing that restarts as often as TensorFlow's.
_MAX_EXPANSION = 64


class SortedTable:
    """Reads a table a block at a time, through `read(offset, count)`."""

    def __init__(self, read: Callable[[int, int], bytes | memoryview], size: int) -> None:
        self._read = read
        self._end = size - _FOOTER_BYTES
        if self._end < 0 or not (footer := bytes(read(self._end, _FOOTER_BYTES))).endswith(_MAGIC):
            raise DamageError("it does not end as a checkpoint does")
        (_, _, offset, length), _ = read_varints(footer, 4)
        self._last_keys: list[bytes] = []
        self._places: list[tuple[int, int]] = []
        free = 0
        for key, place in self._block(offset, length):
            (offset, length), _ = read_varints(place, 2)
            if offset < free:
                raise DamageError("its blocks overlap")
            free = offset + length + _TRAILER_BYTES
            self._last_keys.append(key)
            self._places.append((offset, length))

    def items(self) -> Iterator[tuple[bytes, bytes]]:
        for place in self._places:
            yield from self._block(*place)

    def block_of(self, key: bytes) -> int:
        """The number of the only block that can hold a key."""
        return bisect.bisect_left(self._last_keys, key)

    def block(self, number: int) -> dict[bytes, bytes]:
        return dict(self._block(*self._places[number])) if number < len(self._places) else {}

    def _block(self, offset: int, length: int) -> Iterator[tuple[bytes, bytes]]:
        if offset + length + _TRAILER_BYTES > self._end:
            raise DamageError("a block lies past its end")
        stored = memoryview(self._read(offset, length + _TRAILER_BYTES))
        if wire.masked_bytes(wire.crc(stored[:-4])) != stored[-4:]:
            raise DamageError(f"the block at byte {offset} fails its checksum")
        if stored[length] not in (_PLAIN, _SNAPPY):
            raise DamageError(f"a block has the unknown compression type {stored[length]}")
        return _entries(_decompress(stored[:length]) if stored[length] == _SNAPPY else stored[:length])


def _decompress(block: memoryview) -> memoryview:
    import cramjam  # Only early releases of TensorFlow compressed their tables.

    (length,), _ = read_varints(block, 1)
    if length > _MAX_EXPANSION * len(block):
        raise DamageError("a compressed block claims an impossible size")
    try:
        return memoryview(bytes(cramjam.snappy.decompress_raw(bytes(block))))
    except cramjam.DecompressionError as error:
        raise DamageError(f"a block does not decompress ({error})") from None


def _entries(block: memoryview) -> Iterator[tuple[bytes, bytes]]:
    """Each key is stored as what it adds to the one before. The block ends with the places where that restarts."""
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    if end < 0:
        raise DamageError("a block is too short for its restart points")
    key, offset, allowance = b"", 0, _MAX_EXPANSION * len(block)
    while offset < end:
        (shared, added, length), used = read_varints(block[offset:end], 3)
        value_start = offset + used + added
        allowance -= shared
        if shared > len(key) or value_start + length > end or allowance < 0:
            raise DamageError("an entry does not fit its block")
        key = key[:shared] + block[offset + used : value_start]
        offset = value_start + length
        yield key, bytes(block[value_start:offset])


def encode_table(entries: Mapping[bytes, bytes]) -> bytes:
    file = bytearray()

    def append(block: list[tuple[bytes, bytes]]) -> bytes:
        stored = _encode_block(block) + bytes([_PLAIN])
        place = varints(len(file), len(stored) - 1)
        file.extend(stored + wire.masked_bytes(wire.crc(stored)))
        return place

    index, pending, size = [], [], 0
    for count, (key, value) in enumerate(sorted(entries.items()), 1):
        pending.append((key, value))
        size += len(key) + len(value)
        if size >= _BLOCK_BYTES or count == len(entries):
            index.append((key, append(pending)))
            pending, size = [], 0
    footer = append([]) + append(index)  # The first is LevelDB's list of filters, of which there are none.
    return bytes(file) + footer.ljust(_FOOTER_BYTES - len(_MAGIC), b"\0") + _MAGIC


def _encode_block(entries: list[tuple[bytes, bytes]]) -> bytes:
    block, restarts, previous = bytearray(), [0], b""
    for position, (key, value) in enumerate(entries):
        if position and position % _RESTART_INTERVAL == 0:
            restarts.append(len(block))
            previous = b""
        shared = 0
        while shared < len(previous) and previous[shared] == key[shared]:  # A later key is never a prefix.
            shared += 1
        block += varints(shared, len(key) - shared, len(value)) + key[shared:] + value
        previous = key
    return bytes(block) + struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))
