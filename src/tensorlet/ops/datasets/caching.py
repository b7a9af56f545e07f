"""Datasets that keep the elements of their first whole pass, in memory or in a file."""

import contextlib
import secrets
from collections.abc import Iterator
from functools import partial

from tensorlet import fs
from tensorlet.core import dtypes, errors
from tensorlet.core.dtypes import Array, box
from tensorlet.core.environment import FilePolicy, KernelContext
from tensorlet.core.registry import Tag, op
from tensorlet.core.signature import as_text
from tensorlet.formats import tfrecord
from tensorlet.ops.datasets.dataset import (
    Dataset,
    Element,
    Pull,
    Scope,
    Types,
    check_types,
    dataset_of,
    dataset_op,
    pulling,
    scalar,
)
from tensorlet.ops.datasets.drafts import written_through
from tensorlet.ops.datasets.files import content, file_pass
from tensorlet.ops.datasets.records import from_records, to_records
from tensorlet.ops.datasets.shuffling import Dummy

SUFFIX = ".tensorlet-cache"
_END = b""


class MemoryCache:
    elements: list[Element] | None = None


def _in_memory(source: Dataset, cache: MemoryCache, scope: Scope) -> Pull:
    if cache.elements is not None:
        return pulling(iter(cache.elements))
    upstream, seen, is_whole = source.open(scope), list[Element](), True

    def pull() -> Element | None:
        nonlocal is_whole
        try:
            element = upstream()
        except BaseException:
            is_whole = False
            raise
        if element is not None:
            seen.append(element)
        # A reader that knows the length, as `fit` does, never asks for the end.
        if is_whole and (element is None or len(seen) == source.cardinality):
            cache.elements = seen
        return element

    return pull


class _CacheFile:
    """A record that names the types, and then the elements. It gets its name only when it is whole."""

    def __init__(self, path: str, types: Types) -> None:
        self._path, self._types = path, types
        self._writer = tfrecord.RecordWriter(f"{path}.{secrets.token_hex(8)}.part")
        self._writer.write(" ".join(map(str, types)).encode())

    def write(self, element: Element) -> None:
        for record in to_records(element, self._types):
            self._writer.write(record)

    def publish(self) -> None:
        self._writer.write(_END)
        self._writer.close()
        fs.rename(self._writer.path, self._path)

    def discard(self) -> None:
        with contextlib.suppress(errors.OpError):
            self._writer.close()
        with contextlib.suppress(errors.OpError):
            fs.remove(self._writer.path)


def _read(path: str, types: Types, policy: FilePolicy) -> Iterator[Element]:
    records = tfrecord.split_records(content(path, "", policy), path)

    def next_record() -> bytes:
        if (record := next(records, None)) is None:
            raise errors.DataLossError(f"the cache {path!r} is cut short; delete it")
        return record

    check_types(f"the elements in {path!r}", map(dtypes.as_dtype, next_record().decode().split()), types)
    yield from from_records(iter(next_record, _END), types, path)


def _in_file(source: Dataset, path: str, policy: FilePolicy, scope: Scope) -> Pull:
    policy.check_write(path)
    if fs.exists(path):
        return file_pass(partial(_read, path, source.types, policy))
    return written_through(source.open(scope), source.cardinality, _CacheFile(path, source.types))


@dataset_op("CacheDataset(input_dataset: variant, filename: string)", tags=Tag.FILES)
@dataset_op("CacheDatasetV2(input_dataset: variant, filename: string, cache: resource)", tags=Tag.FILES)
def cache_dataset(input_dataset: Array, filename: Array, handle: Array | None = None, *, ctx: KernelContext) -> Dataset:
    source, path, policy = dataset_of(input_dataset), as_text(scalar(filename, "filename")), ctx.env.files
    held = None if handle is None else scalar(handle, "cache")
    cache = held if isinstance(held, MemoryCache) else MemoryCache()
    open = partial(_in_file, source, path + SUFFIX, policy) if path else partial(_in_memory, source, cache)
    return source.like(open, source.cardinality)


op("DummyMemoryCache() -> (handle: resource)", shape=lambda: (), tags=Tag.READS)(lambda: Dummy())
op("AnonymousMemoryCache() -> (handle: resource, deleter: variant)", shape=lambda: [(), ()], tags=Tag.READS)(
    lambda: (box(MemoryCache()), box(None))
)
op("DeleteMemoryCache(handle: resource, deleter: variant)", tags=Tag.READS)(lambda handle, deleter: None)
