"""`tl.write_checkpoint`, and replacing a checkpoint so that a reader finds all of the old one or all of the new."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Mapping
from typing import Any

from tensorlet import fs
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import convert
from tensorlet.core.tensor import Operand, to_array
from tensorlet.formats import checkpoint
from tensorlet.formats.checkpoint import paths, v2, writer
from tensorlet.fs.paths import as_text
from tensorlet.model.saving import drafts


def write_checkpoint(prefix: fs.AnyPath, tensors: Mapping[str, Any]) -> None:
    """Saves arrays, tensors or variables by name, as `prefix.index` and `prefix.data-*`."""
    prefix = as_text(prefix)
    if not isinstance(tensors, Mapping) or not fs.basename(prefix) or fs.is_dir(prefix):
        raise errors.InvalidArgumentError(
            "expected a prefix such as 'folder/weights', and a mapping of names to values"
        )
    write_entries(prefix, itertools.starmap(entry, tensors.items()))


def write_entries(prefix: str, entries: Iterable[checkpoint.Entry]) -> None:
    folder = fs.dirname(prefix) or "."
    fs.make_dirs(folder)
    with drafts.local_draft(fs.join(folder, f".tensorlet-checkpoint-{os.urandom(8).hex()}")) as draft:
        checkpoint.write_checkpoint(written := fs.join(draft, "new"), entries)
        with drafts.lock(folder):
            install(written, prefix)


def entry(name: str, value: Any) -> checkpoint.Entry:
    if not isinstance(name, str):
        raise errors.InvalidArgumentError(f"a tensor in a checkpoint cannot be named {name!r}")
    array, dtype = ((t := convert(value)).host_array(), t.dtype) if isinstance(value, Operand) else to_array(value)
    if dtype in (dtypes.resource, dtypes.variant):
        raise errors.InvalidArgumentError(f"{name!r} is a {dtype}, which a checkpoint cannot hold")
    return checkpoint.Entry(name, array, dtype)


def install(draft: str, prefix: str) -> None:
    """Replaces the checkpoint at a prefix by a copy of one that has a single shard.

    A data file's name holds the number of shards. With a number that the old checkpoint does not use, none of its
    files is touched until the index is replaced, which is one atomic step.
    """
    old = set(paths.v2_files(prefix)) - {paths.index_file(prefix)}
    drafts.copy_mode(min(old, default=None), paths.data_file(draft, 0, 1))
    shards = next(count for count in itertools.count(1) if paths.data_file(prefix, 0, count) not in old)
    is_linked = _switch(draft, prefix, shards, old)
    if is_linked and shards > 1:  # Another link costs nothing, and restores the usual name.
        _switch(draft, prefix, 1, {paths.data_file(prefix, number, shards) for number in range(shards)})


def _switch(draft: str, prefix: str, shards: int, old: set[str]) -> bool:
    """Installs the draft under the names for so many shards, and deletes the old files. Returns whether it linked."""
    new = [paths.data_file(prefix, number, shards) for number in range(shards)]
    is_linked = drafts.publish(paths.data_file(draft, 0, 1), new[0])
    for unused in new[1:]:
        drafts.publish_bytes(b"\0", unused, beside=draft)
    index = writer.encode_index(v2.read_index(draft)[1], shards)
    drafts.publish_bytes(index, paths.index_file(prefix), beside=draft)
    for path in old.difference(new):
        with contextlib.suppress(errors.OpError):  # Windows keeps a file that is open. The next save tries again.
            fs.remove(path)
    return is_linked
