"""Finds the versions under a base path, and tells whether a version's files stand still."""

import contextlib
import glob
import os
import re
import stat
import time
from collections.abc import Iterator

from tensorlet import fs
from tensorlet.core import errors
from tensorlet.formats.model_paths import SAVED_MODEL_NAMES

_VERSION = re.compile(r"0*[0-9]{1,19}")
# A folder in which a file changed within this time is taken to be in the middle of a copy.
_QUIET_SECONDS = 0.25
# Only time tells whether an asset is whole, so one that nothing was written after must stand still for longer.
_ASSET_QUIET_SECONDS = 5
_MAX_DEPTH = 4

Contents = dict[str, tuple[int, int]]
"""The size and the time of modification of each file."""


def versions(base_path: str, may_be_model: bool) -> dict[int, str]:
    """The path of each version. If the path may be a model itself, and has no versions, it is version 1."""
    names = fs.list_dir(base_path) if not may_be_model or fs.is_dir(base_path) else []
    found = {int(name): fs.join(base_path, name) for name in names if _VERSION.fullmatch(name) and int(name) < 1 << 63}
    is_model = not set(SAVED_MODEL_NAMES).isdisjoint(names)
    if may_be_model and (is_model or not found):
        return {1: base_path}
    if is_model and not found:
        raise errors.NotFoundError(
            f"{base_path!r} is a model, not a folder of versions: move its files into {fs.join(base_path, '1')!r}"
        )
    return found


def contents(path: str) -> Contents:
    """What cannot be listed is left out: that is for the load to report."""
    return dict(_walk(path, _MAX_DEPTH))


def _walk(path: str, depth: int) -> Iterator[tuple[str, tuple[int, int]]]:
    try:
        status = fs.stat(path)
        if not status.is_directory:
            yield path, (status.length, status.mtime_nsec)
        elif depth:
            for name in fs.list_dir(path):
                yield from _walk(fs.join(path, name), depth - 1)
    except errors.OpError:
        return


def local_assets(path: str, found: Contents) -> Contents:
    """The files that may be cut short unnoticed: assets have no checksums, but a bucket has no half files."""
    folder = fs.join(path, "assets") + "/"
    return {name: file for name, file in found.items() if name.startswith(folder)} if fs.local_path(path) else {}


def have_grown(earlier: Contents) -> bool:
    return any(size > earlier[name][0] for name in earlier for _, (size, _) in _walk(name, 0))


def being_written(files: Contents) -> str | None:
    """One of these local files that a process has open for writing, as far as Linux shows the processes to this one."""
    names = {os.path.realpath(fs.local_path(name) or name): name for name in files}
    for link in glob.iglob("/proc/[0-9]*/fd/*") if names else ():
        with contextlib.suppress(OSError):  # It has been closed since.
            if (name := names.get(os.readlink(link))) and os.lstat(link).st_mode & stat.S_IWUSR:
                return name
    return None


def seconds_to_settle(found: Contents, assets: Contents) -> float:
    """How long a copy that has only just written a file is given to show that it is going on."""
    newest = max((modified for _, modified in found.values()), default=0)
    ends_in_asset = any(modified == newest for _, modified in assets.values())
    return max(0, (_ASSET_QUIET_SECONDS if ends_in_asset else _QUIET_SECONDS) - abs(time.time() - newest / 1e9))
