"""Reads TFRecord files, with the features of their tf.Examples as columns where those are wanted."""

import dataclasses
import functools
import io
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from google.protobuf.message import DecodeError

from tensorlet import proto
from tensorlet.formats import compression, tfrecord
from tensorlet.scoring import sources
from tensorlet.scoring.names import Wanted
from tensorlet.scoring.records import Problem, Records, batch_of

_UNIT = "record"
_TYPES = {"bytes_list": pa.binary(), "float_list": pa.float32(), "int64_list": pa.int64()}


def is_tfrecord(head: bytes) -> bool:
    """Whether some first bytes are a record's length and its checksum, plain or compressed with zlib."""
    return tfrecord.starts_with_record(head) or _is_deflated(head)


def _is_deflated(head: bytes) -> bool:
    try:
        return tfrecord.starts_with_record(zlib.decompressobj().decompress(head, 12))
    except zlib.error:
        return False


def read(name: str, stream: "io.BufferedReader[Any]", wanted: Wanted) -> Iterator[Records]:
    kind = "ZLIB" if _is_deflated(stream.peek()) else ""
    chunks = compression.decompressed(iter(functools.partial(stream.read, sources.BLOCK_SIZE), b""), kind, name)
    held: list[bytes] = []
    size, first = 0, 1
    for record in tfrecord.split_records(chunks, name):
        held.append(record)
        if (size := size + len(record) + 16) >= sources.BLOCK_SIZE:
            yield _records(name, held, first, wanted)
            held, size, first = [], 0, first + len(held)
    yield _records(name, held, first, wanted)


def _records(name: str, held: list[bytes], first: int, wanted: Wanted) -> Records:
    places, serialized = first + np.arange(len(held)), pa.array(held, pa.large_binary())
    records = Records(name, batch_of([], []), places, _UNIT, has_header=False, serialized=serialized)
    if wanted.takes_serialized and not wanted.kept and not wanted.takes_all:
        return records
    rows, problems, is_good = [], [], np.ones(len(held), bool)
    for row, data in enumerate(held):
        try:
            rows.append(proto.Example.FromString(data).features.feature)
        except DecodeError:
            problems.append(Problem(name, first + row, _UNIT, None, "it is not a tf.Example"))
            is_good[row] = False
    keys = sorted({key for features in rows for key in features})
    wanted = Wanted(wanted.kept, wanted.kept, takes_all=wanted.takes_all) if wanted.takes_serialized else wanted
    names = [keys[index] for index in wanted.select(keys)]
    table = batch_of(names, [_column([row.get(key) for row in rows]) for key in names])
    return dataclasses.replace(records[is_good], table=table, problems=problems)


def _column(features: list[Any]) -> pa.Array:
    """A list for each record, or a plain value if none has several. Bytes are text if they all are UTF-8."""
    kinds = [feature and feature.WhichOneof("kind") for feature in features]
    lists = [getattr(feature, kind).value[:] if kind else None for feature, kind in zip(features, kinds, strict=True)]
    present = set(kinds) - {None}
    if "bytes_list" in present and len(present) > 1:
        lists = [values and [v if isinstance(v, bytes) else str(v).encode() for v in values] for values in lists]
    item = next((each for kind, each in _TYPES.items() if kind in present), pa.null())
    is_plain = all(len(values or ()) <= 1 for values in lists)
    wrap = (lambda kind: kind) if is_plain else pa.list_
    column = pa.array([values[0] if values else None for values in lists] if is_plain else lists, wrap(item))
    try:
        return column.cast(wrap(pa.string())) if item == pa.binary() else column
    except pa.ArrowInvalid:
        return column
