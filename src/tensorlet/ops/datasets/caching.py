"""Datasets that keep the elements of their first whole pass, in memory or in a file."""

import contextlib
import math
import secrets
import weakref
from collections.abc import Iterator
from functools import partial

import numpy as np

from tensorlet import fs
from tensorlet.core import dtypes, errors
from tensorlet.core.dtypes import Array, DType, box
from tensorlet.core.environment import FilePolicy, KernelContext
from tensorlet.core.registry import Tag, op
from tensorlet.core.signature import as_text
from tensorlet.formats import tfrecord
from tensorlet.ops.datasets.dataset import Dataset, Element, Pull, check_types, dataset_of, dataset_op, pulling, scalar
from tensorlet.ops.datasets.files import content
from tensorlet.ops.datasets.shuffling import Dummy
from tensorlet.ops.ragged.variants import Ragged
from tensorlet.ops.random.bits import Streams

SUFFIX = ".tensorlet-cache"


class MemoryCache:
    elements: list[Element] | None = None


def _in_memory(source: Dataset, cache: MemoryCache, streams: Streams) -> Pull:
    if cache.elements is not None:
        return pulling(iter(cache.elements))
    upstream, seen, is_whole = source.open(streams), list[Element](), True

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


def _encode(value: object) -> Iterator[bytes]:
    """A value's records: one that names its kind and sizes, and then its content."""
    if isinstance(value, bytes):
        yield from (b"bytes", value)
    elif isinstance(value, Ragged):
        yield b"ragged %d" % len(value.nested)
        for part in (*value.nested, value.values):
            yield from _encode(part)
    elif isinstance(value, np.ndarray):
        yield " ".join(map(str, [dtypes.from_numpy(value.dtype), *value.shape])).encode()
        yield from (r for item in value.flat for r in _encode(item)) if value.dtype.hasobject else [value.tobytes()]
    else:
        raise errors.UnimplementedError(f"a {type(value).__name__} cannot be cached in a file")


def _decode(header: bytes, records: Iterator[bytes]) -> object:
    kind, *numbers = header.decode().split()
    sizes = list(map(int, numbers))
    if kind == "bytes":
        return next(records)
    if kind == "ragged":
        *nested, values = [np.asarray(_decode(next(records), records)) for _ in range(sizes[0] + 1)]
        return Ragged(nested, values)
    if (dtype := dtypes.as_dtype(kind).numpy).hasobject:
        items = [_decode(next(records), records) for _ in range(math.prod(sizes))]
        return np.fromiter(items, object, len(items)).reshape(sizes)
    return np.frombuffer(next(records), dtype).reshape(sizes)


def _read(path: str, types: tuple[DType, ...], policy: FilePolicy) -> Iterator[Element]:
    records = tfrecord.split_records(content(path, "", policy), path)
    try:
        check_types(f"the elements in {path!r}", map(dtypes.as_dtype, next(records).decode().split()), types)
        while next(records):
            yield [np.asarray(_decode(next(records), records), dtype.numpy) for dtype in types]
    except StopIteration:
        raise errors.DataLossError(f"the cache {path!r} is cut short; delete it") from None


def _discard(writer: tfrecord.RecordWriter) -> None:
    with contextlib.suppress(errors.OpError):
        writer.close()
    with contextlib.suppress(errors.OpError):
        fs.remove(writer.path)


def _in_file(source: Dataset, path: str, policy: FilePolicy, streams: Streams) -> Pull:
    """The file gets its name only when it is whole, so a pass that is broken off leaves nothing."""
    policy.check_write(path)
    if fs.exists(path):
        return pulling(_read(path, source.types, policy))
    upstream, count = source.open(streams), 0
    writer = tfrecord.RecordWriter(f"{path}.{secrets.token_hex(8)}.part")

    def pull() -> Element | None:
        nonlocal count
        if not discard.alive:
            return upstream()
        try:
            if (element := upstream()) is not None:
                count += 1
                for record in (b"element", *(record for part in element for record in _encode(part))):
                    writer.write(record)
            if element is None or count == source.cardinality:
                writer.write(b"")
                writer.close()
                fs.rename(writer.path, path)
                discard.detach()
        except BaseException:
            discard()
            raise
        return element

    discard = weakref.finalize(pull, _discard, writer)
    writer.write(" ".join(map(str, source.types)).encode())
    return pull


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
