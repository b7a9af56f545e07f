"""Turns each source into stretches of records, by its format."""

import contextlib
import dataclasses
import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tensorlet.core import errors
from tensorlet.scoring import delimited, json_lines, media, sources, stored_examples
from tensorlet.scoring.names import Wanted
from tensorlet.scoring.records import FILE, LINE, Problem, Records, batch_of
from tensorlet.scoring.sources import STDIN, WHOLE_FILES, Source

CONTENT = "content"
"""The column of a whole file's bytes, where it cannot be opened again by its name."""
_TEXT = "text"
FILES_AT_A_TIME = 32
_MAX_PARQUET_ROWS = 1 << 15
_PARQUET_BATCH_BYTES = 4 << 20


@dataclasses.dataclass(frozen=True)
class Reader:
    wanted: Wanted
    takes_text: bool
    """Whether the model takes one plain string, so that a line or a file of any kind may be a record."""
    encoding: str | None = None
    decimal: str | None = None

    def read(self, inputs: Sequence[Source], advance: Callable[[int], None]) -> Iterator[Records]:
        """`advance` is told the bytes that have been read."""
        for is_whole, group in itertools.groupby(inputs, self.is_whole_file):
            if is_whole:
                yield from _whole_files(group, advance)
            else:
                for source in group:
                    yield from self._read(source, advance)

    def is_whole_file(self, source: Source) -> bool:
        is_unknown = source.format is None and self.takes_text
        return source.path != STDIN and (source.format == WHOLE_FILES or is_unknown)

    def _read(self, source: Source, advance: Callable[[int], None]) -> Iterator[Records]:
        name = source.name
        with sources.opened(source, advance if source.format != "parquet" else lambda count: None) as stream:
            format = source.format or self._guess(stream.peek())
            blocks = sources.text_blocks(stream, self.encoding, name)
            if format == "text" and self.takes_text:
                yield from _lines(name, blocks)
            elif format == "jsonl":
                yield from json_lines.read(name, blocks, self.wanted, self.decimal)
            elif format == "tfrecord":
                yield from stored_examples.read(name, stream, self.wanted)
            elif format == "parquet":
                yield from _parquet(source, stream, self.wanted, advance)
            elif format == WHOLE_FILES:
                table = batch_of([FILE, CONTENT], [pa.array([name]), pa.array([stream.read()], pa.large_binary())])
                yield Records(name, table, np.ones(1, int), unit="")
            else:
                yield from delimited.read(name, blocks, self.wanted, "\t" if format == "tsv" else ",", self.decimal)

    def _guess(self, head: bytes) -> str:
        """The format of a stream that has no telling name."""
        if head.startswith(b"PAR1"):
            return "parquet"
        if stored_examples.is_tfrecord(head):
            return "tfrecord"
        if media.has_signature(head):
            return WHOLE_FILES
        if self.takes_text:
            return "text"
        return "jsonl" if head.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"{", b"[") else "csv"


def _whole_files(files: Iterator[Source], advance: Callable[[int], None]) -> Iterator[Records]:
    first = 1
    while paths := [source.path for source in itertools.islice(files, FILES_AT_A_TIME)]:
        problems = [
            Problem(path, 0, "", None, "its name is not UTF-8") for path in paths if not sources.is_unicode(path)
        ]
        names = pa.array(filter(sources.is_unicode, paths), pa.string())
        yield Records("", batch_of([FILE], [names]), first + np.arange(len(names)), "", problems)
        first += len(names)
        advance(sum(map(sources.size_of, paths)))


def _lines(name: str, blocks: Iterator[str]) -> Iterator[Records]:
    """Every line is a record, an empty one too, so that the results line up with the file."""
    first = 1
    for block in blocks:
        lines = block.split("\n")[:-1]
        places, problems = first + np.arange(len(lines)), []
        first += len(lines)
        if not sources.is_unicode(block):
            is_good = np.fromiter(map(sources.is_unicode, lines), bool)
            problems = [Problem(name, place, LINE, None, sources.NOT_UTF8) for place in places[~is_good].tolist()]
            lines, places = list(itertools.compress(lines, is_good)), places[is_good]
        yield Records(name, batch_of([_TEXT], [pa.array(lines, pa.string())]), places, LINE, problems)


def _parquet(
    source: Source, stream: "io.BufferedReader[Any]", wanted: Wanted, advance: Callable[[int], None]
) -> Iterator[Records]:
    from pyarrow import parquet

    size = sources.size_of(source.path)
    # Its index is at its end, so a pipe is read whole.
    with sources.open_file(source.path) if size else contextlib.nullcontext(pa.BufferReader(stream.read())) as content:
        try:
            file = parquet.ParquetFile(content, buffer_size=sources.BLOCK_SIZE, pre_buffer=False)
            headers, total = file.schema_arrow.names, file.metadata.num_rows
            names = [headers[index] for index in wanted.select(headers)]
            if not total:
                empty = file.schema_arrow.empty_table().select(names)
                yield Records(source.name, batch_of(names, empty.columns), np.zeros(0, int), "row")
                return
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            width = max(group.total_byte_size // max(group.num_rows, 1) for group in groups)
            rows, first = min(_PARQUET_BATCH_BYTES // (width + 1) + 1, _MAX_PARQUET_ROWS), 1
            for table in file.iter_batches(rows, columns=names, use_threads=False):
                yield Records(source.name, table, first + np.arange(len(table)), "row")
                first += len(table)
                advance(size * len(table) // total)
        except (pa.ArrowException, OSError) as error:
            raise errors.DataLossError(f"{source.name!r} cannot be read as Parquet: {error}") from None
