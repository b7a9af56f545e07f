"""Datasets in a folder, as TensorFlow stores them: `RUN/SHARD.shard/PART.snapshot`, and metadata that names the run."""

import contextlib
import functools
import secrets
import time
from collections.abc import Callable, Iterator

from google.protobuf.message import DecodeError

from tensorlet import fs
from tensorlet.core import dtypes, errors
from tensorlet.core.dtypes import Array, box
from tensorlet.core.environment import FilePolicy, KernelContext, Runner
from tensorlet.core.ir import Function
from tensorlet.core.registry import Tag, op
from tensorlet.core.signature import as_text
from tensorlet.formats import tfrecord
from tensorlet.formats.compression import check_compression
from tensorlet.ops.datasets.dataset import (
    ELEMENTS,
    PLAIN,
    Dataset,
    Element,
    Pull,
    Scope,
    Shapes,
    Types,
    check_types,
    dataset_of,
    dataset_op,
    listed,
    runner,
    scalar,
)
from tensorlet.ops.datasets.drafts import written_through
from tensorlet.ops.datasets.files import content, file_pass
from tensorlet.ops.datasets.records import from_records, to_records
from tensorlet.proto.datasets import SnapshotMetadata

_METADATA = "snapshot.metadata"
_VERSION = 2
_COMPRESSION = "compression: string = ''"
_READER = "reader_func: func; Treader_func_args: list(type) >= 0"
_SHARDER = "shard_func: func; Tshard_func_args: list(type) >= 0"


class _Run:
    """One writing of a dataset. The folder goes on giving an earlier one until this is published."""

    def __init__(self, folder: str, types: Types, compression: str, shard_of: Runner | None) -> None:
        self._folder, self._types, self._compression, self._shard_of = folder, types, compression, shard_of
        self._metadata = SnapshotMetadata(
            run_id=str(secrets.randbits(63)),
            creation_timestamp=time.time_ns() // 1000,
            version=_VERSION,
            dtype=[dtype.as_datatype_enum for dtype in types],
            finalized=True,
        )
        self._own = fs.join(folder, self._metadata.run_id)
        self._writers: dict[int, tfrecord.RecordWriter] = {}
        fs.make_dirs(self._own)

    def write(self, element: Element) -> None:
        shard = scalar(self._shard_of(*element)[0], "the shard") % 2**64 if self._shard_of else 0
        if shard not in self._writers:
            fs.make_dirs(folder := fs.join(self._own, f"{shard:08}.shard"))
            self._writers[shard] = tfrecord.RecordWriter(fs.join(folder, "00000000.snapshot"), self._compression)
        for record in to_records(element, self._types):
            self._writers[shard].write(record)
        self._metadata.num_elements += 1

    def publish(self) -> None:
        for writer in self._writers.values():
            writer.close()
        fs.write_bytes(draft := fs.join(self._own, _METADATA), self._metadata.SerializeToString())
        fs.rename(draft, fs.join(self._folder, _METADATA))

    def discard(self) -> None:
        for writer in self._writers.values():
            with contextlib.suppress(errors.OpError):
                writer.close()
        with contextlib.suppress(errors.OpError):
            fs.remove_tree(self._own)


def _metadata(folder: str, policy: FilePolicy) -> SnapshotMetadata:
    path = fs.join(folder, _METADATA)
    try:
        metadata = SnapshotMetadata.FromString(b"".join(content(path, "", policy)))
    except DecodeError:
        raise errors.DataLossError(f"{path!r} is damaged, or was written by the tf.data service") from None
    if not metadata.finalized:
        raise errors.DataLossError(f"the dataset in {folder!r} was never written to its end")
    if metadata.version != _VERSION:
        raise errors.UnimplementedError(f"{path!r} is of version {metadata.version}, and only {_VERSION} can be read")
    return metadata


def _read(
    folder: str, compression: str, types: Types, sizes: Shapes, policy: FilePolicy, reader: Runner, scope: Scope
) -> Pull:
    """A pass over what the reader makes of the dataset of shards."""
    metadata = _metadata(folder, policy)
    check_types(f"the elements in {folder!r}", map(dtypes.from_number, metadata.dtype), types)

    def children(parent: str, suffix: str) -> list[str]:
        policy.check_read(parent)
        return sorted(fs.join(parent, name) for name in fs.list_dir(parent) if name.rstrip("/").endswith(suffix))

    def elements(shard: str) -> Iterator[Element]:
        for path in children(shard, ".snapshot"):
            yield from from_records(tfrecord.split_records(content(path, compression, policy), path), types, path)

    def dataset(shard: str) -> Dataset:
        return Dataset(lambda _: file_pass(functools.partial(elements, shard)), types, sizes)

    shards = children(fs.join(folder, metadata.run_id), ".shard") if metadata.num_elements else []
    joined = dataset_of(reader(box(listed([[box(dataset(shard))] for shard in shards], (dtypes.variant,), ((),))))[0])
    check_types("the elements that reader_func gives", joined.types, types)
    return joined.open(scope)


def _reader(function: Function, captured: list[Array], ctx: KernelContext) -> Callable[[Scope], Runner]:
    return runner(function, (dtypes.variant,), captured, (dtypes.variant,), ctx)


@op(
    "SaveDataset(input_dataset: variant, path: string, shard_func_other_args: Tshard_func_args)",
    f"{_COMPRESSION}; {_SHARDER}; use_shard_func: bool = True",
    tags=Tag.FILES | Tag.EFFECT | Tag.BLOCKS,
)
def save_dataset(
    input_dataset: Array,
    path: Array,
    captured: list[Array],
    *,
    compression: str,
    shard_func: Function,
    use_shard_func: bool,
    ctx: KernelContext,
) -> None:
    source, folder, scope = dataset_of(input_dataset), as_text(scalar(path, "path")), Scope()
    ctx.env.files.check_write(folder)
    check_compression(compression)
    shard_of = runner(shard_func, source.types, captured, (dtypes.int64,), ctx)(scope) if use_shard_func else None
    pull = written_through(source.open(scope), source.cardinality, _Run(folder, source.types, compression, shard_of))
    while pull() is not None:
        pass


@dataset_op(
    "LoadDataset(path: string, reader_func_other_args: Treader_func_args)",
    f"{ELEMENTS}; {_COMPRESSION}; {_READER}",
    tags=Tag.FILES,
)
def load_dataset(
    path: Array,
    captured: list[Array],
    *,
    output_types: Types,
    output_shapes: Shapes,
    compression: str,
    reader_func: Function,
    ctx: KernelContext,
) -> Dataset:
    folder, policy, reader = as_text(scalar(path, "path")), ctx.env.files, _reader(reader_func, captured, ctx)
    check_compression(compression)

    def open(scope: Scope) -> Pull:
        return _read(folder, compression, output_types, output_shapes, policy, reader(scope), scope)

    return Dataset(open, output_types, output_shapes, _metadata(folder, policy).num_elements)


@dataset_op(
    "SnapshotDatasetV2(input_dataset: variant, path: string, reader_func_other_args: Treader_func_args, "
    "shard_func_other_args: Tshard_func_args)",
    f"{PLAIN}; {_COMPRESSION}; reader_prefix: string = ''; writer_prefix: string = ''; hash_valid: bool = False; "
    f"hash: int = 0; {_READER}; {_SHARDER}",
    tags=Tag.FILES,
)
def snapshot_dataset(
    input_dataset: Array,
    path: Array,
    reader_captured: list[Array],
    shard_captured: list[Array],
    *,
    compression: str,
    reader_prefix: str,
    writer_prefix: str,
    hash_valid: bool,
    hash: int,
    reader_func: Function,
    shard_func: Function,
    ctx: KernelContext,
) -> Dataset:
    if not hash_valid or reader_prefix or writer_prefix:
        raise errors.UnimplementedError("a snapshot needs the hash of its pipeline, and no prefix; cache needs neither")
    source, policy = dataset_of(input_dataset), ctx.env.files
    folder = fs.join(as_text(scalar(path, "path")), str(hash))
    check_compression(kind := "SNAPPY" if compression == "AUTO" else compression)
    reader = _reader(reader_func, reader_captured, ctx)
    sharder = runner(shard_func, source.types, shard_captured, (dtypes.int64,), ctx)

    def open(scope: Scope) -> Pull:
        policy.check_write(folder)
        if fs.exists(fs.join(folder, _METADATA)):
            return _read(folder, kind, source.types, source.shapes, policy, reader(scope), scope)
        upstream = source.open(scope)
        return written_through(upstream, source.cardinality, _Run(folder, source.types, kind, sharder(scope)))

    return source.like(open, source.cardinality)
