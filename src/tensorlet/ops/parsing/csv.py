"""DecodeCSV. Its dialect is stricter than that of Python's `csv`, and works on bytes."""

import dataclasses
import itertools
import re
from collections.abc import Iterator

import numpy as np

from tensorlet.core import dtypes, errors
from tensorlet.core.dtypes import Array
from tensorlet.core.registry import no_gradient, op
from tensorlet.ops.strings.common import items, show, vector
from tensorlet.ops.strings.numbers import parse_numbers


def _fields(record: bytes, delimiter: bytes, quotes: bool) -> Iterator[bytes]:
    """The fields of one record. Line breaks may come before a field, or be quoted."""
    if not re.search(rb'["\r\n]', record):
        yield from record.split(delimiter) if record else ()
        return
    mark = re.escape(delimiter)
    body = rb'"((?:[^"]|"")*+)"|([^%s"\r\n]*)' % mark if quotes else rb"()([^%s\r\n]*)" % mark
    field = re.compile(rb"[\r\n]*+(?:(\Z)|(?:%s)(?:%s|\Z))" % (body, mark))
    position = 0
    while match := field.match(record, position):
        if match[1] is not None:
            if record.endswith(delimiter):
                yield b""
            return
        yield match[3] or (match[2] or b"").replace(b'""', b'"')
        position = match.end()
    raise errors.InvalidArgumentError(f"a quote or a line break is misplaced in {show(record[position:])}")


def _convert(fields: list[bytes], default: Array, missing: tuple[bytes, ...], number: int) -> Array:
    if default.ndim > 1 or default.size > 1:
        raise errors.InvalidArgumentError(f"field {number} may have one default, not {list(default.shape)}")
    present = np.array([field not in missing for field in fields], bool)
    result = np.empty(len(fields), default.dtype)
    if not present.all():
        if not default.size:
            raise errors.InvalidArgumentError(f"field {number} is required, but record {present.argmin()} lacks it")
        result[:] = default
    given, dtype = list(itertools.compress(fields, present)), dtypes.from_numpy(default.dtype)
    result[present] = vector(given) if dtype is dtypes.string else parse_numbers(given, dtype)
    return result


@dataclasses.dataclass(frozen=True)
class Dialect:
    """How records are split, which of their columns are wanted, and what stands in for a missing field."""

    defaults: list[Array]
    delimiter: bytes
    quotes: bool
    na_value: bytes
    selected: tuple[int, ...]

    def __post_init__(self) -> None:
        if len(self.delimiter) != 1:
            raise errors.InvalidArgumentError(f"field_delim must be one byte, not {show(self.delimiter)}")
        count, selected = len(self.defaults), self.selected
        if any(a >= b for a, b in itertools.pairwise((-1, *selected))) or len(selected) not in (0, count):
            raise errors.InvalidArgumentError(f"select_cols must be {count} rising indices: {list(selected)}")

    def fields(self, record: bytes) -> list[bytes]:
        """Those up to the last that is wanted."""
        end = self.selected[-1] + 1 if self.selected else None
        return list(itertools.islice(_fields(record, self.delimiter, self.quotes), end))

    def columns(self, rows: list[list[bytes]]) -> list[Array]:
        if self.selected:
            rows = [[row[index] for index in self.selected if index < len(row)] for row in rows]
        for number, row in enumerate(rows):
            if len(row) != (count := len(self.defaults)):
                raise errors.InvalidArgumentError(f"record {number} has {len(row)} fields instead of {count}")
        return [
            _convert([row[number] for row in rows], default, (b"", self.na_value), number)
            for number, default in enumerate(self.defaults)
        ]


@op(
    "DecodeCSV(records: string, record_defaults: OUT_TYPE) -> (output: OUT_TYPE)",
    "OUT_TYPE: list(indices|float32|float64|string) >= 1; field_delim: bytes = ','; use_quote_delim: bool = True; "
    "na_value: bytes = ''; select_cols: list(int) = []",
    shape=lambda records, defaults: [records.shape] * len(defaults),
)
def decode_csv(
    records: Array,
    defaults: list[Array],
    *,
    field_delim: bytes,
    use_quote_delim: bool,
    na_value: bytes,
    select_cols: tuple[int, ...],
) -> list[Array]:
    dialect = Dialect(defaults, field_delim, use_quote_delim, na_value, select_cols)
    return [column.reshape(records.shape) for column in dialect.columns(list(map(dialect.fields, items(records))))]


no_gradient("DecodeCSV")
