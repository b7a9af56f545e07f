"""Reads a V2 checkpoint, or tensor bundle: an index that says where in the data files each tensor lies."""

import math
from collections.abc import Callable

from tensorlet import fs, proto
from tensorlet.core import errors, limits
from tensorlet.core.dtypes import Array
from tensorlet.formats.checkpoint import paths, reader, shard, values, wire
from tensorlet.formats.checkpoint.reader import Checkpoint, Layout
from tensorlet.formats.checkpoint.slices import Slice
from tensorlet.formats.checkpoint.table import Table
from tensorlet.formats.checkpoint.wire import DamageError

HEADER_KEY = b""
SLICE_KEY_START = b"\0"


def read_index(prefix: str) -> tuple[proto.BundleHeaderProto, dict[bytes, proto.BundleEntryProto]]:
    path = paths.index_file(prefix)
    data = fs.read_bytes(path)
    with wire.blaming(path):
        stored = dict(Table(lambda offset, count: data[offset : offset + count], len(data)).items())
        if HEADER_KEY not in stored:
            raise DamageError("it has no header")
        header = proto.BundleHeaderProto.FromString(stored.pop(HEADER_KEY))
        entries = {key: proto.BundleEntryProto.FromString(value) for key, value in stored.items()}
        for key, entry in entries.items():
            if not entry.slices and (
                min(entry.offset, entry.size, entry.shard_id) < 0 or entry.shard_id >= header.num_shards
            ):
                raise DamageError(f"{reader.name_of(key)!r} lies outside the data files")
    reader.check_version(header.version, path)
    if header.endianness != proto.BundleHeaderProto.LITTLE:
        raise errors.UnimplementedError(f"{path!r} was written on a big-endian machine")
    return header, entries


class V2Checkpoint(Checkpoint):
    def __init__(self, prefix: str, permit: Callable[[str], object]) -> None:
        index_file = paths.index_file(prefix)
        permit(index_file)
        header, self._entries = read_index(prefix)
        with wire.blaming(index_file):
            layouts = {
                reader.name_of(key): Layout.decode(entry.dtype, entry.shape, list(entry.slices))
                for key, entry in self._entries.items()
                if not key.startswith(SLICE_KEY_START)
            }
        super().__init__(prefix, layouts, index_file)
        numbers = {entry.shard_id for entry in self._entries.values() if not entry.slices}
        self._shards = {number: shard.Shard(paths.data_file(prefix, number, header.num_shards)) for number in numbers}
        for each in self._shards.values():
            permit(each.path)

    def _prefetch(self) -> None:
        shard.download(self._shards.values())

    def _raw(self, name: str) -> dict[bytes, tuple[proto.BundleEntryProto, memoryview | None]]:
        """The index entries of a tensor and its slices, each with the bytes that it points at. Nothing is decoded."""
        key = reader.key_of(name)
        found: dict[bytes, tuple[proto.BundleEntryProto, memoryview | None]] = {key: (self._entries[key], None)}
        for piece in self._layout(name).pieces:
            piece_key, entry = self._entry(name, piece)
            source = self._shards[entry.shard_id]
            with wire.blaming(source.path):
                found[piece_key] = entry, source.view(entry.offset, entry.size)
        return found

    def _entry(self, name: str, piece: Slice) -> tuple[bytes, proto.BundleEntryProto]:
        key = reader.key_of(name)
        whole = self._entries[key]
        if not whole.slices:
            return key, whole
        key = piece.key(key)
        entry = self._entries.get(key)
        if entry is None or entry.slices or entry.dtype != whole.dtype:
            raise errors.DataLossError(f"{self._listing_file!r} is damaged: it lacks a slice of {name!r}")
        return key, entry

    def _read(self, name: str, piece: Slice) -> Array:
        _, entry = self._entry(name, piece)
        dtype, source = self.dtype(name), self._shards[entry.shard_id]
        limits.TENSOR_BYTES.check(entry.size, f"the size in bytes of {name!r}")
        with wire.blaming(source.path):
            # TensorFlow packs tensors without padding, and one that is not aligned cannot be used where it lies.
            usable_in_place = entry.offset % dtype.numpy.alignment == 0
            data = (source.view if usable_in_place else source.read)(entry.offset, entry.size)
            flat, checksum = values.decode(data, dtype, math.prod(piece.shape))
            if wire.mask(checksum) != entry.crc32c:
                raise DamageError(f"{name!r} fails its checksum")
        return flat.reshape(piece.shape)
