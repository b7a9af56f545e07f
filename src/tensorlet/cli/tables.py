"""Aligned reports. Every cell is plain text: nothing in it is markup or an escape code."""

import sys
from collections.abc import Iterable, Sequence

import click
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from tensorlet.cli.text import printable

# In a pipe or a file each row stays on one line, for grep.
_UNBOUNDED_WIDTH = 1 << 20
_INDENT = 2


def print_heading(title: str, remark: str = "") -> None:
    click.echo(f"{click.style(printable(title), bold=True)}  {printable(remark)}".rstrip())


def print_table(rows: Iterable[Sequence[object]], align: str, header: Sequence[str] = ()) -> None:
    """`align` has an l or an r for each column."""
    table = Table(box=None, show_header=bool(header), header_style="dim", pad_edge=False)
    for index, side in enumerate(align):
        table.add_column(header[index] if header else "", justify="left" if side == "l" else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _UNBOUNDED_WIDTH)
    with console.capture() as captured:
        console.print(Padding(table, (0, 0, 0, _INDENT), expand=False))
    if table.row_count:
        click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))
