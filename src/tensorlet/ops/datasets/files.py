"""Datasets of the records in files. Each file is checked against the op's file policy when a pass reaches it."""

import functools
import itertools
from collections.abc import Callable, Iterator

from tensorlet import fs
from tensorlet.core import dtypes, errors, limits
from tensorlet.core.cancellation import current_step
from tensorlet.core.dtypes import Array, box
from tensorlet.core.environment import FilePolicy, KernelContext
from tensorlet.core.registry import Tag
from tensorlet.core.signature import as_text
from tensorlet.formats import compression, tfrecord
from tensorlet.ops.datasets.dataset import METADATA, Dataset, Element, Pull, Scope, dataset_op, flattened, scalar
from tensorlet.ops.files import permitted_asset

_OPTIONS = "filenames: string, compression_type: string, buffer_size: int64"
_LAYOUT = "filenames: string, header_bytes: int64, record_bytes: int64, footer_bytes: int64, buffer_size: int64"


def paths_in(filenames: Array) -> list[str]:
    if filenames.ndim > 1:
        raise errors.InvalidArgumentError(f"filenames must be a scalar or a vector, not of rank {filenames.ndim}")
    return list(map(as_text, filenames.flat))


def _file_dataset(filenames: Array, buffer_size: Array, records: Callable[[int, str], Iterator[bytes]]) -> Dataset:
    """`records` takes a file's number and its path. After an error in a file, a pass goes on with the next."""
    paths = paths_in(filenames)
    scalar(buffer_size, "buffer_size", -1)

    def elements(number: int, path: str) -> Iterator[Element]:
        return zip(map(box, records(number, path)))

    def open(_: Scope) -> Pull:
        passes = (file_pass(functools.partial(elements, *file)) for file in enumerate(paths))
        return flattened(functools.partial(next, passes, None))

    return Dataset(open, (dtypes.string,), ((),))


def file_pass(read: Callable[[], Iterator[Element]]) -> Pull:
    """A pass over a file, which an error in the file ends and a timeout does not."""
    records, count = read(), 0

    def pull() -> Element | None:
        nonlocal records, count
        current_step().check()
        try:
            record = next(records, None)
        except (errors.CancelledError, errors.DeadlineExceededError):
            records = itertools.islice(read(), count, None)  # The file is sound, so a later step goes on with it.
            raise
        count += 1
        return record

    return pull


def _compression(compression_type: Array | None) -> str:
    kind = "" if compression_type is None else as_text(scalar(compression_type, "compression_type"))
    compression.check_compression(kind)
    return kind


def content(path: str, kind: str, policy: FilePolicy, skipped: int = 0) -> Iterator[bytes]:
    """The chunks of a file, uncompressed and without its first bytes."""
    asset = permitted_asset(path, policy)
    for chunk in compression.decompressed(compression.read_chunks(path) if asset is None else [asset], kind, path):
        current_step().check()
        yield chunk[skipped:]
        skipped = max(0, skipped - len(chunk))


@dataset_op(f"TFRecordDataset({_OPTIONS})", METADATA, tags=Tag.FILES)
@dataset_op(f"TFRecordDatasetV2({_OPTIONS}, byte_offsets: int64)", METADATA, tags=Tag.FILES)
def tf_record_dataset(
    filenames: Array, compression_type: Array, buffer_size: Array, offsets: Array | None = None, *, ctx: KernelContext
) -> Dataset:
    kind, policy = _compression(compression_type), ctx.env.files
    if offsets is not None and (offsets.size != filenames.size or (offsets < 0).any()):
        raise errors.InvalidArgumentError("byte_offsets must hold one offset for each file, and none may be negative")

    def records(number: int, path: str) -> Iterator[bytes]:
        offset = 0 if offsets is None else offsets.item(number)
        return tfrecord.split_records(content(path, kind, policy, offset), path, offset)

    return _file_dataset(filenames, buffer_size, records)


@dataset_op(f"TextLineDataset({_OPTIONS})", METADATA, tags=Tag.FILES)
def text_line_dataset(filenames: Array, compression_type: Array, buffer_size: Array, *, ctx: KernelContext) -> Dataset:
    kind, policy = _compression(compression_type), ctx.env.files

    def lines(number: int, path: str) -> Iterator[bytes]:
        begun = bytearray()
        for chunk in content(path, kind, policy):
            *whole, rest = chunk.replace(b"\r", b"").split(b"\n")  # TensorFlow drops every carriage return.
            if whole:
                whole[0], begun = bytes(begun) + whole[0], bytearray()
                yield from whole
            begun += rest
            limits.TENSOR_BYTES.check(len(begun), f"the size of a line of {path!r}")
        if begun:
            yield bytes(begun)

    return _file_dataset(filenames, buffer_size, lines)


@dataset_op(f"FixedLengthRecordDataset({_LAYOUT})", METADATA, tags=Tag.FILES)
@dataset_op(f"FixedLengthRecordDatasetV2({_LAYOUT}, compression_type: string)", METADATA, tags=Tag.FILES)
def fixed_length_record_dataset(
    filenames: Array,
    header_bytes: Array,
    record_bytes: Array,
    footer_bytes: Array,
    buffer_size: Array,
    compression_type: Array | None = None,
    *,
    ctx: KernelContext,
) -> Dataset:
    header, footer = scalar(header_bytes, "header_bytes", 0), scalar(footer_bytes, "footer_bytes", 0)
    size, kind, policy = scalar(record_bytes, "record_bytes", 1), _compression(compression_type), ctx.env.files
    limits.TENSOR_BYTES.check(size + footer, "the size of a record and the footer")

    def records(number: int, path: str) -> Iterator[bytes]:
        complaint = f"{path!r} is not a header of {header} bytes, records of {size} and a footer of {footer}"
        if not kind:
            asset = permitted_asset(path, policy)
            body = (fs.size(path) if asset is None else len(asset)) - header - footer
            if body < 0 or body % size:
                raise errors.InvalidArgumentError(complaint)
        held, offset = bytearray(), header
        for chunk in content(path, kind, policy, header):
            held += chunk
            whole = bytes(held[: max(0, len(held) - footer) // size * size])
            del held[: len(whole)]
            offset += len(whole)
            yield from (whole[start : start + size] for start in range(0, len(whole), size))
        if len(held) != footer:
            raise errors.DataLossError(f"{complaint}: it has a truncated record at offset {offset}")

    return _file_dataset(filenames, buffer_size, records)
