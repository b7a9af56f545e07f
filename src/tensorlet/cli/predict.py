"""`tensorlet predict`: scores the records of files."""

import contextlib
import dataclasses
import importlib.util
import io
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click

from tensorlet import fs
from tensorlet.cli.request import Request, model_parameters
from tensorlet.cli.text import count, duration, printable
from tensorlet.core import errors
from tensorlet.scoring import sources

_OUTPUT_FORMATS = ("csv", "tsv", "jsonl", "parquet", "npz")
_SYNONYMS = {"ndjson": "jsonl", "pq": "parquet"}
_HELP = """\b
Each INPUT is a file, a folder, a pattern such as 'photos/**/*.jpg', or - for stdin:
  tables            .csv, .tsv, .jsonl, .parquet, .tfrecord; a record is a row
  lines of text     .txt; a record is a line
  images, sound     and any other file, such as source code; a record is a file
Columns go to the inputs, or to the features of a tf.Example, by name. `tensorlet inspect` lists them.
-i NAME=VALUE gives an input one value for all records."""


def _pairs(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts]
    if not all(name and columns for name, _, columns in pairs):
        raise click.BadParameter("expected NAME=COLUMN, NAME=A,B,C, NAME=FIRST..LAST or NAME=@COLUMN")
    return {name: columns for name, _, columns in pairs}


def _encoding(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    try:
        return name and io.TextIOWrapper(io.BytesIO(), name).encoding
    except LookupError:
        raise click.BadParameter(f"{name!r} is no encoding of text") from None


@click.command(epilog=_HELP)
@model_parameters
@click.option(
    "-o", "--output", default="-", metavar="FILE", help="A .csv, .tsv, .jsonl, .parquet or .npz file; or stdout."
)
@click.option("--to", type=click.Choice(_OUTPUT_FORMATS), help="The output's format, if its name does not tell.")
@click.option("--json", "as_json", is_flag=True, help="The same as --to jsonl.")
@click.option("--format", type=click.Choice(sources.FORMATS), help="The inputs' format, if their names do not tell.")
@click.option(
    "--encoding", metavar="NAME", callback=_encoding, help="That of text which is not Unicode, such as cp1252."
)
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if a table leaves it open.")
@click.option(
    "-c",
    "--column",
    "columns",
    metavar="NAME=COLUMN",
    multiple=True,
    callback=_pairs,
    help="An input's or a feature's column; or A,B,C; or FIRST..LAST; or @COLUMN for the files that it names.",
)
@click.option("-k", "--keep", metavar="COLUMN,...", multiple=True, help="Columns to copy; also file, line or '*'.")
@click.option("--top-k", type=click.IntRange(1), metavar="K", help="Write a classifier's K best classes and scores.")
@click.option("--labels", metavar="FILE", help="The names of the classes, one to a line.")
@click.option("--batch-size", type=click.IntRange(1), metavar="N", help="Records in a call; by default, by their size.")
@click.option("--skip-errors", "skips_errors", is_flag=True, help="Leave out bad records, and list them on stderr.")
@click.option(
    "--dask", metavar="ADDRESS", help="Run on this Dask cluster. The output is a folder, with a part per file."
)
def predict(
    request: Request,
    output: str,
    to: str | None,
    as_json: bool,
    format: str | None,
    top_k: int | None,
    labels: str | None,
    dask: str | None,
    **options: Any,
) -> None:
    """Run MODEL on every record of the INPUTs, in batches, and write a row of results for each, in order."""
    if not request.arguments:
        raise click.UsageError("name an INPUT, or - for stdin")
    if dask and (output == "-" or request.device):
        raise click.UsageError("--dask needs a folder as --output, and takes no --device")
    to = _output_format(output, "jsonl" if as_json else to, is_folder=bool(dask))
    if not importlib.util.find_spec("pyarrow"):
        raise errors.UnimplementedError("predict needs an extra: pip install 'tensorlet[data]'")
    from tensorlet.scoring import cluster, labeling
    from tensorlet.scoring.job import Job, Run

    start = time.perf_counter()
    files = sources.find(request.arguments, format, _is_at(output))
    names = None if labels is None else labeling.read_labels(labels, options["encoding"])
    ranking = labeling.Ranking(top_k or 1, names) if top_k or labels else None
    with request.device_scope():
        request = dataclasses.replace(request, arguments=())
        model = request.load()
        call = request.call(model, request.read_inputs(model), also_fed=options["columns"])
        job = Job(call.function, to, call.values, call.fetches, media=request.media, ranking=ranking, **options)
        with _progress(files, is_shown=output != "-" or not sys.stdout.isatty()) as advance:
            if dask:
                scored = skipped = earlier = 0
                for part in cluster.spread(job, files, output, dask):
                    scored, skipped, earlier = scored + part.scored, skipped + part.skipped, earlier + part.was_finished
                    for problem in part.problems:
                        _list(problem)
                    advance(sources.size_of(part.source.path), part.scored)
                note = f"; {earlier:,} of {count(len(files), 'part')} had been written before" if earlier else ""
            else:
                (run := Run(job, _list, advance)).write(files, output)
                scored, skipped, note = run.scored, run.skipped, ""
    if skipped or note or sys.stderr.isatty():
        note = f", and skipped {skipped:,}{note}" if skipped else note
        click.echo(f"Scored {count(scored, 'record')} in {duration(time.perf_counter() - start)}{note}.", err=True)


def _output_format(output: str, to: str | None, *, is_folder: bool) -> str:
    suffix = fs.basename(output.rstrip("/")).lower().rpartition(".")[2]
    to = to or next((name for name in _OUTPUT_FORMATS if name == _SYNONYMS.get(suffix, suffix)), None)
    if to is None and output != "-" and not is_folder:
        raise click.BadParameter(f"{output!r} must end in .csv, .tsv, .jsonl, .parquet or .npz", param_hint="--output")
    if to in ("parquet", "npz") and output == "-" and sys.stdout.isatty():
        raise click.UsageError(f"{to} is not for a terminal; name an --output")
    return to or ("parquet" if is_folder else "csv")


def _is_at(output: str) -> Callable[[str], bool]:
    def real(path: str) -> str:
        local = fs.local_path(path)
        return path.rstrip("/") if local is None else os.path.realpath(local)

    place = None if output == "-" else real(output)
    return lambda path: real(path) == place


def _list(problem: object) -> None:
    print(f"Skipped {printable(str(problem))}", file=sys.stderr)  # The progress bar makes room for `print`.


@contextlib.contextmanager
def _progress(files: Sequence[sources.Source], *, is_shown: bool) -> Iterator[Callable[[int, int], None]]:
    """Takes the bytes read and the records scored. It shows them on a terminal, unless the results go there."""
    if not (is_shown and sys.stderr.isatty()):
        yield lambda size, records: None
        return
    from rich import console, progress

    columns = progress.BarColumn(), progress.TaskProgressColumn(), "{task.description}", progress.TimeRemainingColumn()
    terminal, scored = console.Console(stderr=True), 0
    with progress.Progress(*columns, console=terminal, transient=True, redirect_stdout=False) as bar:
        sizes = [sources.size_of(file.path) for file in files]
        task = bar.add_task("", total=None if files[0].path == sources.STDIN else sum(sizes))

        def advance(size: int, records: int) -> None:
            nonlocal scored
            bar.advance(task, size)
            if records:  # Sizes come from another thread.
                scored += records
                bar.update(task, description=count(scored, "record"))

        yield advance
