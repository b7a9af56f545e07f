"""Splits delimited text into cells, and finds a table's delimiter and header."""

import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from tensorlet.scoring.names import Wanted

_MAX_TITLE_ROWS = 100
_MAX_PLAIN_TITLES = 10
_DELIMITERS = ",;\t|"
_QUOTED = r'"(?:[^"]++|"")*+"'
_NUMBER = re.compile(r"\s*[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?\s*")


class Row(NamedTuple):
    cells: list[str]
    end: int
    """The offset of the next row."""
    is_open: bool
    """Whether one of its cells begins with a quote that the text does not close."""


@dataclasses.dataclass(frozen=True)
class Dialect:
    delimiter: str

    @functools.cached_property
    def _cell(self) -> re.Pattern[str]:
        """Quotes count only if they enclose a whole cell. `5" disk` and `"Great" film` are plain text."""
        end = re.escape(self.delimiter) + r"\n"
        return re.compile(rf" *({_QUOTED}) *(?=[{end}])|[^{end}]*")

    @functools.cached_property
    def strict_rows(self) -> re.Pattern[str]:
        """Matches the leading rows in which every quote is as RFC 4180 has it."""
        end = re.escape(self.delimiter) + r"\n"
        return re.compile(rf'(?:(?:[^"\n]++|(?<![^{end}]){_QUOTED}(?=[{end}]))*+\n)*+')

    def rows(self, text: str, start: int = 0) -> Iterator[Row]:
        """The rows of text that ends in a line feed."""
        while start < len(text):
            end = text.index("\n", start) + 1
            line = text[start : end - 1]
            row = self._quoted_row(text, start) if '"' in line else Row(line.split(self.delimiter), end, False)
            yield row
            start = row.end

    def _quoted_row(self, text: str, start: int) -> Row:
        cells, is_open = list[str](), False
        while not cells or text[start - 1] != "\n":
            match = self._cell.match(text, start)
            assert match
            cells.append(match[0] if match[1] is None else match[1][1:-1].replace('""', '"'))
            is_open |= match[1] is None and match[0].startswith('"') and match[0].count('"') % 2 == 1
            start = match.end() + 1
        return Row(cells, start, is_open)


class Header(NamedTuple):
    dialect: Dialect
    names: list[str]
    end: int
    """The offset of the first record."""
    is_padded: bool = False
    """Whether spaces follow each delimiter, and so are no part of the cells."""


def find_header(text: str, wanted: Wanted, usual_delimiter: str) -> Header:
    """The row with most of the wanted names, or else the first that is as wide as most rows are.

    If that holds only numbers, there is no header, and the columns are called 1, 2 and so on.
    """
    dialects = map(Dialect, dict.fromkeys(usual_delimiter + _DELIMITERS))
    tables = {dialect: list(itertools.islice(dialect.rows(text), _MAX_TITLE_ROWS + 1)) for dialect in dialects}
    filled = {dialect: [row for row in rows if any(map(str.strip, row.cells))] for dialect, rows in tables.items()}
    widths = {dialect: _usual_width(rows) for dialect, rows in filled.items()}

    def merit(candidate: tuple[Dialect, Row]) -> tuple[int, bool]:
        dialect, row = candidate
        places = set(map(str, range(1, len(row.cells) + 1)))  # What columns are called if there is no header.
        return len({cell for cell in row.cells if cell in wanted} - places), len(row.cells) >= widths[dialect][1] > 1

    candidates = [(dialect, row) for dialect, rows in filled.items() for row in rows]
    if not candidates:
        return Header(Dialect(usual_delimiter), [], len(text))
    dialect, row = max(candidates, key=merit)
    matches, before = merit((dialect, row))[0], filled[dialect][: filled[dialect].index(row)]
    # One name may also be some record's value, if the rows above are no mere title.
    is_value = matches == 1 and (len(before) > _MAX_PLAIN_TITLES or any(_is_full(r, len(row.cells)) for r in before))
    if matches == 0 or is_value:
        # Decimal commas also cut rows evenly, so another delimiter that does so comes first.
        dialect = max(widths, key=lambda each: (widths[each][1] > 1, widths[each][0], each.delimiter != ","))
        if widths[dialect][1] == 1 or widths[dialect][0] < len(filled[dialect]) // 2:
            dialect = Dialect(usual_delimiter)
        full = [row for row in filled[dialect] if len(row.cells) == widths[dialect][1]]
        row = next((row for row in full if _is_full(row, len(row.cells))), full[0])
        if all(_NUMBER.fullmatch(cell) or not cell for cell in row.cells) and not _counts_up(row.cells):
            start = max((above.end for above in tables[dialect] if above.end < row.end), default=0)
            return Header(dialect, [str(number + 1) for number in range(len(row.cells))], start)
    elif len(row.cells) == 1 and dialect.delimiter == ",":
        # Where spreadsheets write semicolons, a lone column has none, and its commas are not quoted.
        cutting = {each.delimiter for each in filled for r in filled[each] if r.end > row.end and len(r.cells) > 1}
        dialect = Dialect(";") if "," in cutting and ";" not in cutting else dialect
    is_padded = len(row.cells) > 1 and all(cell.startswith(" ") for cell in row.cells[1:] if cell)
    return Header(dialect, [cell.strip() for cell in row.cells], row.end, is_padded)


def _is_full(row: Row, width: int) -> bool:
    return len(row.cells) == width > 1 and 2 * sum(map(bool, row.cells)) > width


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """How many rows have the most common number of cells, and that number."""
    counts = collections.Counter(len(row.cells) for row in rows)
    return max(((count, width) for width, count in counts.items()), default=(0, 0))


def _counts_up(cells: list[str]) -> bool:
    """Whether a row is the header that pandas gives columns without names."""
    names = cells[1:] if cells[0] == "" else cells
    return len(names) > 2 and names == list(map(str, range(len(names))))
