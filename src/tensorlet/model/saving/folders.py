"""Replacing a SavedModel's folder. The new model is complete in a draft before the old one is touched."""

import contextlib
import ctypes
import os
import shutil
import tempfile
from collections.abc import Iterator

from tensorlet import fs
from tensorlet.core import errors
from tensorlet.formats.model_paths import SAVED_MODEL_NAMES
from tensorlet.fs.paths import as_text
from tensorlet.fs.status import os_errors
from tensorlet.model.saving import checkpoints

VARIABLES = "variables/variables"
DRAFT_SUFFIX = ".tensorlet-draft"

_OTHER_PARTS = ("variables", "assets", "assets.extra", "debug", "fingerprint.pb", "keras_metadata.pb")
_PARTS = frozenset((*SAVED_MODEL_NAMES, *_OTHER_PARTS))
_AT_FDCWD, _EXCHANGE = -100, 2


@contextlib.contextmanager
def replacing(path: fs.AnyPath) -> Iterator[str]:
    """Gives an empty local folder to write a model into, which then takes the place of the one at the path."""
    target = as_text(path)
    local = fs.local_path(target)
    _check_target(target, is_local=local is not None)
    if local is None:
        with os_errors("make a temporary folder"), tempfile.TemporaryDirectory() as draft:
            yield draft
            _upload(draft, target)
        return
    target = os.path.realpath(local)
    parent, name = os.path.split(target)
    draft = os.path.join(parent, f".{name[:100]}.{os.urandom(8).hex()}{DRAFT_SUFFIX}")
    try:
        fs.make_dirs(draft)
        yield draft
        with os_errors(f"save {target!r}"):
            _commit(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def files_in(folder: str) -> Iterator[str]:
    """The paths of all files below a folder, relative to it. A link counts as a file."""
    for name in fs.list_dir(folder):
        path = fs.join(folder, name)
        local = fs.local_path(path)
        if name.endswith(DRAFT_SUFFIX):
            continue
        if fs.is_dir(path) and not (local and os.path.islink(local)):
            yield from (f"{name}/{below}" for below in files_in(path))
        else:
            yield name


def _check_target(target: str, *, is_local: bool) -> None:
    if not target:
        raise errors.InvalidArgumentError("the path to save to is empty")
    if not fs.exists(target):
        return
    if not fs.is_dir(target):
        raise errors.AlreadyExistsError(f"{target!r} is a file, but a model is saved as a folder")
    names = set(fs.list_dir(target))
    is_unfinished_upload = not is_local and "variables" in names and names <= _PARTS
    if names and names.isdisjoint(SAVED_MODEL_NAMES) and not is_unfinished_upload:
        raise errors.AlreadyExistsError(
            f"{target!r} holds {errors.choices(sorted(names), 5)} and no SavedModel; save to a new or empty folder"
        )


def _commit(draft: str, target: str) -> None:
    """Leaves the earlier model, if any, at the draft's path. Arrays that are mapped from its files stay valid."""
    for name in files_in(draft):
        with open(os.path.join(draft, name), "rb+") as file:
            os.fsync(file.fileno())
    if not os.path.exists(target):
        os.rename(draft, target)
        return
    for name in set(os.listdir(target)) - _PARTS - set(os.listdir(draft)):  # What is not the model's stays.
        old, new = os.path.join(target, name), os.path.join(draft, name)
        if os.path.isdir(old) and not os.path.islink(old):
            shutil.copytree(old, new, symlinks=True)
        else:
            shutil.copy2(old, new, follow_symlinks=False)
    shutil.copymode(target, draft)
    if not _exchange(draft, target):
        aside = f"{draft.removesuffix(DRAFT_SUFFIX)}.previous"
        os.rename(target, aside)
        try:
            os.rename(draft, target)
        finally:
            os.rename(aside, draft if os.path.exists(target) else target)


def _exchange(first: str, second: str) -> bool:
    """Swaps two folders in one step, where the system and the file system can."""
    libc = ctypes.CDLL(None) if os.name == "posix" else None
    a, b = os.fsencode(first), os.fsencode(second)
    if libc is not None and hasattr(libc, "renameat2"):
        return not libc.renameat2(_AT_FDCWD, a, _AT_FDCWD, b, _EXCHANGE)
    return libc is not None and hasattr(libc, "renamex_np") and not libc.renamex_np(a, b, _EXCHANGE)


def _upload(draft: str, target: str) -> None:
    """A store cannot swap folders. The graph goes last, since its presence tells a watcher that the model is there."""
    new = sorted(files_in(draft), key=lambda name: name in SAVED_MODEL_NAMES)
    old = list(files_in(target)) if fs.is_dir(target) else []
    fs.make_dirs(fs.join(target, "variables"))
    for name in new[:-1]:
        if not name.startswith(f"{VARIABLES}."):
            fs.make_dirs(fs.dirname(fs.join(target, name)))
            fs.copy(fs.join(draft, name), fs.join(target, name))
    has_weights = f"{VARIABLES}.index" in new
    clean_up = (
        checkpoints.install(fs.join(draft, VARIABLES), fs.join(target, VARIABLES), fs.copy) if has_weights else None
    )
    fs.copy(fs.join(draft, new[-1]), fs.join(target, new[-1]))
    if clean_up is not None:
        clean_up()
    for name in set(old) - set(new):
        if name.partition("/")[0] in _PARTS and not (has_weights and name.startswith(f"{VARIABLES}.")):
            fs.remove(fs.join(target, name))
