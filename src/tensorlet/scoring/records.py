"""A stretch of records from one input, and what may be wrong with some of them."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tensorlet.core.dtypes import Array
from tensorlet.scoring.names import Headers

FILE = "file"
"""The column that names each record's file."""
LINE = "line"
"""The column that numbers each record in its file, from 1."""


class Problem(NamedTuple):
    """Why a record cannot be scored."""

    source: str
    place: int
    unit: str
    """What `place` counts, such as "line". It is empty if the record is the whole file."""
    column: str | None
    reason: str

    def __str__(self) -> str:
        place = [f"{self.unit} {self.place}"] if self.unit else []
        column = [] if self.column is None else [f"column {self.column!r}"]
        return f"{', '.join([repr(self.source), *place, *column])}: {self.reason}"


class BadCellsError(Exception):
    """Some of a column's cells cannot be used. `reason` says why, for each of `rows`."""

    def __init__(self, rows: Array, reason: Callable[[int], str], column: str | None = None) -> None:
        super().__init__()
        self.rows = rows
        self.reason = reason
        self.column = column


def refuse(bad: Any, reason: Callable[[int], str]) -> None:
    """Raises for the cells that a mask marks, if any."""
    rows = np.flatnonzero(as_mask(bad))
    if rows.size:
        raise BadCellsError(rows, reason)


def as_mask(flags: Any) -> Array:
    """NumPy's booleans for Arrow's, in which null is false."""
    return np.asarray(flags.fill_null(False) if isinstance(flags, pa.Array) and flags.null_count else flags)


def may_hold(text: pa.Array, char: str) -> bool:
    """False if no cell has this ASCII character. It is one pass over their bytes, and so quicker than any match."""
    return bool((np.frombuffer(text.buffers()[2] or b"", np.uint8) == ord(char)).any())


@dataclasses.dataclass
class Notation:
    """How one file spells numbers. Its cells may settle what its delimiter leaves open."""

    decimal: str | None = "."
    """None while it is open."""
    is_settled: bool = True
    """False while `decimal` is only what is usual with the delimiter."""


@dataclasses.dataclass(frozen=True)
class Records:
    source: str
    table: pa.RecordBatch
    places: Array
    unit: str = LINE
    problems: list[Problem] = dataclasses.field(default_factory=list)
    """The records that the reader had to leave out."""
    notation: Notation = dataclasses.field(default_factory=Notation)
    is_untyped: bool = False
    """Whether every cell is text, so that an empty one may stand for a missing value."""
    has_header: bool = True
    """False if each record names its own columns, so that another stretch may have others."""
    serialized: pa.Array | None = None
    """The records as they are stored, in a TFRecord file."""

    @functools.cached_property
    def headers(self) -> Headers:
        return Headers(self.table.schema.names)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: slice | Array) -> "Records":
        """Some of the records, by a slice or a mask."""

        def take(column: Any) -> Any:
            return column[rows] if isinstance(rows, slice) else column.filter(rows)

        table = take(self.table) if self.table.num_columns else self.table
        serialized = None if self.serialized is None else take(self.serialized)
        return dataclasses.replace(self, table=table, places=self.places[rows], problems=[], serialized=serialized)

    def problem(self, row: int, reason: str, column: str | None = None) -> Problem:
        if not self.unit:
            return Problem(self.table[FILE][row].as_py(), int(self.places[row]), "", None, reason)
        return Problem(self.source, int(self.places[row]), self.unit, column, reason)


def batch_of(names: list[str], columns: list[Any]) -> pa.RecordBatch:
    """A table in one piece. Names may repeat."""
    whole = [column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column for column in columns]
    return pa.RecordBatch.from_arrays(whole, names)
