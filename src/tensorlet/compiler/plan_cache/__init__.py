"""Keeps the output of the passes on disk, so that the next start of the same model can skip them."""

import contextlib
import os
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from tensorlet.compiler import cache_folder
from tensorlet.compiler.options import Options
from tensorlet.compiler.passes.variables import Assumptions
from tensorlet.compiler.plan_cache import entries
from tensorlet.compiler.plan_cache.sources import Sources, UncacheableError
from tensorlet.core import limits
from tensorlet.core.environment import Environment
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Function

# An entry is kept only if making it took this long, and this many times as long as recognising it.
LEAST_SECONDS = 0.05
LEAST_GAIN = 1.5

# Entries, and the drafts that a killed writer left. The folder is the user's choice, and may hold other files.
_OWN_NAME = re.compile(r"[0-9a-f]{32}-[0-9a-f]{32}(\.\w+\.tmp)?")


def cached(
    make: Callable[[], tuple[Function, Assumptions]],
    function: Function,
    facts: Sequence[Fact],
    env: Environment,
    options: Options,
) -> tuple[Function, Assumptions]:
    """What `make` gives: the program for these inputs."""
    was_traced = all(node.facts is not None or node.op == "Const" for node in function.body.nodes)
    folder = None if was_traced else cache_folder.folder("plans")  # Only what came from a file is likely to come again.
    if folder is None:
        return make()
    try:
        sources = Sources(function, facts, env, options.backend)
    except UncacheableError:
        return make()
    # The structure alone is quick to hash. Weights are hashed only when there is an entry to tell them apart from.
    is_known = any(name.startswith(sources.structure) for name in _own_names(folder))
    if is_known and (found := _load(folder / sources.key, sources)):
        return found
    started = time.thread_time()
    program, assumptions = make()
    seconds = time.thread_time() - started
    if seconds >= max(LEAST_SECONDS, LEAST_GAIN * sources.hashing_seconds) and assumptions.hold:
        _store(folder / sources.key, program, assumptions, sources)
    return program, assumptions


def _own_names(folder: Path) -> list[str]:
    try:
        return list(filter(_OWN_NAME.fullmatch, os.listdir(folder)))
    except OSError:
        return []


def _load(path: Path, sources: Sources) -> tuple[Function, Assumptions] | None:
    found = entries.read(path, sources)
    if found is None or not sources.are_unchanged():
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return found


def _store(path: Path, program: Function, assumptions: Assumptions, sources: Sources) -> None:
    try:
        pieces = entries.encode(program, assumptions, sources)
    except UncacheableError:
        return
    room = limits.CACHE_BYTES.value - sum(piece.nbytes for piece in pieces)
    if room >= 0 and sources.are_unchanged():
        _evict(path.parent, room)
        cache_folder.write(path, pieces)


def _evict(folder: Path, room: int) -> None:
    """Keeps the most recently used entries that fit."""
    paths = [folder / name for name in _own_names(folder)]
    with contextlib.suppress(OSError):  # Another process may be at it too.
        for status, path in sorted(((path.stat(), path) for path in paths), key=lambda e: -e[0].st_mtime):
            room -= status.st_size
            if room < 0:
                path.unlink()
