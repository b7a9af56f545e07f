"""Reads CSV and TSV as text. Arrow parses the blocks that are regular, and the others are split row by row."""

import functools
import itertools
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tensorlet.core import errors
from tensorlet.scoring import sources
from tensorlet.scoring.dialects import Header, find_header
from tensorlet.scoring.names import Wanted
from tensorlet.scoring.records import LINE, Notation, Problem, Records, as_mask, batch_of
from tensorlet.scoring.remarks import remark

_MAX_QUOTED_SIZE = 4 << 20
"""How far past its block a cell's closing quote is looked for."""
_TOTAL = re.compile(r"\W*((grand )?totals?|sum)[\s\":]*[,;\t|]", re.IGNORECASE)


def read(name: str, blocks: Iterator[str], wanted: Wanted, delimiter: str, decimal: str | None) -> Iterator[Records]:
    first = next(blocks, "")
    if "\0" in first.partition("\n")[0]:
        raise errors.InvalidArgumentError(f"{name!r} is not text, nor a format that predict reads")
    header = find_header(first, wanted, delimiter)
    if not header.names:
        return
    usual = None if header.dialect.delimiter == ";" else "."
    table = _Table(name, header, wanted, Notation(decimal or usual, is_settled=decimal is not None))
    table.line += first.count("\n", 0, header.end)
    rest = ""
    for block in itertools.chain([first[header.end :]], blocks):
        records, rest = table.parse(rest + block, may_go_on=True)
        yield records
    if rest:
        yield table.parse(rest, may_go_on=False)[0]
    # It may as well be a record with that name, so it is not dropped.
    if _TOTAL.match(block.rstrip(",;\t| \n").rpartition("\n")[2]):
        remark(f"the last row of {name!r} looks like a total, and was scored like the others")


class _Table:
    def __init__(self, name: str, header: Header, wanted: Wanted, notation: Notation) -> None:
        self._name, self._header, self._notation = name, header, notation
        self._chosen = wanted.select(header.names)
        self.line = 1
        """The number of the next line."""

    def parse(self, text: str, *, may_go_on: bool) -> tuple[Records, str]:
        """The records of some lines, and the lines of a last record that may go on in the next block."""
        records, end = self._parse_regular(text), len(text)
        if records is None:
            records, end = self._parse_rows(text, may_go_on)
        self.line += text.count("\n", 0, end)
        return records, text[end:]

    def _parse_regular(self, text: str) -> Records | None:
        dialect, numbers = self._header.dialect, list(map(str, range(len(self._header.names))))
        has_quotes = '"' in text
        if has_quotes and not dialect.strict_rows.fullmatch(text):
            return None
        try:
            data = text.encode()
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=numbers),
                csv.ParseOptions(delimiter=dialect.delimiter, newlines_in_values=has_quotes, ignore_empty_lines=False),
                csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(numbers, pa.string())),
            )
        except (UnicodeEncodeError, pa.ArrowInvalid):
            return None
        columns = batch_of(numbers, table.columns).columns
        lines = self.line + np.arange(len(table))
        if has_quotes and len(table) != text.count("\n"):
            breaks = sum(pc.count_substring(column, "\n").to_numpy() for column in columns)
            lines += np.cumsum(breaks) - breaks
        records = self._records([columns[index] for index in self._chosen], lines, [])
        is_empty = np.ones(len(table), bool)
        for column in columns:
            is_empty &= as_mask(pc.equal(pc.binary_length(pc.utf8_trim_whitespace(column)), 0))
            if not is_empty.any():
                return records
        return records[~is_empty]

    def _parse_rows(self, text: str, may_go_on: bool) -> tuple[Records, int]:
        names, dialect = self._header.names, self._header.dialect
        named = max((index + 1 for index, name in enumerate(names) if name), default=0)
        rows, lines, problems, line, start = [], [], [], self.line, 0
        for row in dialect.rows(text):
            if row.is_open and may_go_on and len(text) - start < _MAX_QUOTED_SIZE:
                break
            problem = functools.partial(Problem, self._name, line, LINE)
            if not any(map(str.strip, row.cells)):
                pass
            elif row.is_open and dialect.delimiter != "\t":  # Many writers of TSV quote nothing.
                problems.append(problem(None, "a cell begins with a quote, and does not end with one"))
            elif len(row.cells) < named or any(map(str.strip, row.cells[len(names) :])):
                has = "1 cell" if len(row.cells) == 1 else f"{len(row.cells)} cells"
                problems.append(problem(None, f"it has {has}, and the header has {len(names)}"))
            else:
                cells = [row.cells[index] if index < len(row.cells) else "" for index in self._chosen]
                if sources.is_unicode("".join(cells)):
                    rows.append(cells)
                    lines.append(line)
                else:
                    index = next(
                        at for at, cell in zip(self._chosen, cells, strict=True) if not sources.is_unicode(cell)
                    )
                    problems.append(problem(names[index], sources.NOT_UTF8))
            line, start = line + text.count("\n", start, row.end), row.end
        columns = zip(*rows, strict=True) if rows else [()] * len(self._chosen)
        return self._records([pa.array(each, pa.string()) for each in columns], np.array(lines, int), problems), start

    def _records(self, columns: list[pa.Array], lines: np.typing.NDArray[np.int64], problems: list[Problem]) -> Records:
        names = [self._header.names[index].encode(errors="replace").decode() for index in self._chosen]
        if self._header.is_padded:
            columns = list(map(pc.utf8_trim_whitespace, columns))
        return Records(self._name, batch_of(names, columns), lines, LINE, problems, self._notation, is_untyped=True)
