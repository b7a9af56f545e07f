"""Fetching several whole files at once."""

import contextlib
import mmap
import sys
from collections.abc import Callable, Iterable, Iterator

from tensorlet.fs import environment, files, paths
from tensorlet.fs.registry import resolve
from tensorlet.fs.status import os_errors
from tensorlet.fs.streams import CHUNK_BYTES, Reader


def map_files(many: Iterable[paths.AnyPath]) -> list[memoryview]:
    """`map_file` for each path. Remote files come in parallel pieces, with a progress bar on a terminal."""
    wanted = [paths.as_text(path) for path in many]
    remote = [path for path in dict.fromkeys(wanted) if paths.local_path(path) is None]
    downloaded = dict(zip(remote, _download(remote), strict=True)) if remote else {}
    return [downloaded[path] if path in downloaded else files.map_file(path) for path in wanted]


def _download(remote: list[str]) -> list[memoryview]:
    with contextlib.ExitStack() as stack:

        def begin(path: str) -> tuple[Reader, memoryview]:
            system, name = resolve(path)
            reader, size = system.open_snapshot(name)
            stack.enter_context(reader)
            with os_errors(f"hold the {size:,} bytes of {path!r} in memory"):
                return reader, memoryview(mmap.mmap(-1, size) if size else b"")  # Page-aligned, like a local map.

        def fetch(piece: tuple[Reader, memoryview, int]) -> None:
            reader, buffer, offset = piece
            count = min(CHUNK_BYTES, len(buffer) - offset)
            buffer[offset : offset + count] = reader.read(offset, count)
            advance(count)

        begun = environment.in_parallel(begin, remote)
        advance = stack.enter_context(_progress_bar(sum(len(buffer) for _, buffer in begun)))
        environment.in_parallel(
            fetch, [(reader, buffer, at) for reader, buffer in begun for at in range(0, len(buffer), CHUNK_BYTES)]
        )
    return [buffer.toreadonly() for _, buffer in begun]


@contextlib.contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[int], None]]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda count: None
        return
    from rich import console, progress

    columns = (progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn())
    terminal = console.Console(stderr=True)
    with progress.Progress("Downloading", *columns, console=terminal, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)
        yield lambda count: bar.advance(task, count)
