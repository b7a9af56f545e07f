"""One file of a checkpoint's data, local or remote."""

import functools
from collections.abc import Iterable

from tensorlet import fs
from tensorlet.formats.checkpoint.wire import DamageError


class Shard:
    """A local file is mapped. Of a remote one only the ranges asked for are fetched, until it is downloaded whole."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.is_local = fs.local_path(path) is not None
        self._content: memoryview | None = None

    @functools.cached_property
    def size(self) -> int:
        return fs.size(self.path)

    def load(self) -> memoryview:
        if self._content is None:
            self._content = fs.map_file(self.path)
        return self._content

    def view(self, offset: int, count: int) -> memoryview:
        """Some bytes, without a copy where the file is at hand."""
        if not self.is_local and self._content is None:
            return memoryview(self.read(offset, count))
        content = self.load()
        if offset + count > len(content):
            raise DamageError(f"it has {len(content):,} bytes, and a tensor ends at byte {offset + count:,}")
        return content[offset : offset + count]

    def read(self, offset: int, count: int) -> bytes:
        """A copy of some bytes. It leaves a local file's pages unmapped, so that they do not count twice."""
        if not self.is_local and self._content is not None:
            return bytes(self.view(offset, count))
        with fs.open_reader(self.path) as reader:
            return reader.read(offset, count)


def download(shards: Iterable[Shard]) -> None:
    remote = [shard for shard in shards if not shard.is_local and shard._content is None]
    for shard, content in zip(remote, fs.map_files(shard.path for shard in remote), strict=True):
        shard._content = content
