"""Writing a SavedModel into a folder, so that no other file is touched and no moment shows a mixture of two models.

The new model is first complete in a draft. If it differs from the old one only in its weights, one replacement of the
checkpoint's index then switches over. Otherwise the old graph is deleted, the other files take their places, and the
new graph comes last. While the folder has no graph, TensorFlow finds no model there, and `tl.load` reads the draft.
"""

import contextlib
import os
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence

from tensorlet import fs
from tensorlet.core import errors
from tensorlet.core.locations import resolve
from tensorlet.formats.checkpoint.paths import v2_files
from tensorlet.formats.model_paths import CHUNKED_NAME, DRAFT_NAME, FINGERPRINT, SAVED_MODEL_NAMES, drafts_in
from tensorlet.fs.paths import as_text
from tensorlet.fs.status import os_errors
from tensorlet.model.saving import checkpoints, drafts
from tensorlet.model.snapshot import METADATA

_VARIABLES = "variables/variables"
_WEIGHTS = f"{_VARIABLES}.data-00000-of-00001", f"{_VARIABLES}.index"
_GRAPHS = (*SAVED_MODEL_NAMES, CHUNKED_NAME)  # In the order in which loaders look for them.
_PARTS = frozenset(("variables", "assets", "assets.extra", *METADATA))


def write_model(
    path: fs.AnyPath,
    files: Mapping[str, bytes],
    write_weights: Callable[[str], None] | None,
    directories: Sequence[str] = (),
) -> None:
    """Saves `files`, which include the graph, and the checkpoint that `write_weights(prefix)` writes.

    `files` and `directories`, which may be empty ones, are named by their paths in the folder.
    """
    target = as_text(path)
    if not target:
        raise errors.InvalidArgumentError("the path to save to is empty")
    save = _Save(files, write_weights, directories)
    local = fs.local_path(target)
    if local is not None:
        target = os.path.realpath(local)
        if not fs.exists(target) and save.create(target):
            return
    with drafts.lock(target):
        save.replace(target)


class _Save:
    def __init__(
        self, files: Mapping[str, bytes], write_weights: Callable[[str], None] | None, directories: Sequence[str]
    ) -> None:
        [self._graph] = files.keys() & SAVED_MODEL_NAMES
        self._files = files
        self._assets = [name for name in files if name != self._graph]
        self._absent_metadata = [name for name in METADATA if name not in files]
        self._write_weights = write_weights
        self._directories = directories

    def create(self, target: str) -> bool:
        """Makes a local folder appear whole, for servers that watch for new versions. False if another did first."""
        parent = os.path.dirname(target)
        fs.make_dirs(parent)
        with drafts.local_draft(os.path.join(parent, f".tensorlet-new-{os.urandom(8).hex()}")) as draft:
            self._write(draft)
            try:
                with os_errors(f"save {target!r}"):
                    os.rename(draft, target)
            except errors.OpError:
                if os.path.exists(target):
                    return False
                raise
        drafts.sync(parent)
        return True

    def replace(self, target: str) -> None:
        self._check(target)
        earlier = drafts_in(target)
        draft = fs.join(target, f".tensorlet-save-{max(earlier.values(), default=0) + 1}-{os.urandom(4).hex()}")
        changed = [name for name, content in self._files.items() if not _holds(target, name, content)]
        _check_writable(target, [*_WEIGHTS, *changed, self._graph])
        graphs = [name for name in _GRAPHS if fs.exists(fs.join(target, name))]
        has_stale_metadata = any(fs.exists(fs.join(target, name)) for name in self._absent_metadata)
        if self._write_weights and not changed and graphs[:1] == [self._graph] and not has_stale_metadata:
            self._replace_weights(self._write_weights, draft, target)
        elif fs.local_path(target) is None and not graphs and not earlier:  # There is no model to protect.
            with drafts.local_draft(draft) as local:
                self._write(local)
                self._install(local, target, changed)
        else:
            self._exchange(draft, target, changed)
        for path in earlier:
            _discard(path)

    def _replace_weights(self, write_weights: Callable[[str], None], draft: str, target: str) -> None:
        """A local graph is replaced by its copy, as a load takes new weights beside an old one for half an export."""
        is_local = fs.local_path(target) is not None
        with drafts.local_draft(draft) as local:
            write_weights(fs.join(local, _VARIABLES))
            if is_local:  # If the disk is full, that has to show while the old weights are still there.
                fs.write_bytes(fs.join(local, "graph"), self._files[self._graph])
            _remove(target, FINGERPRINT)
            checkpoints.install(fs.join(local, _VARIABLES), fs.join(target, _VARIABLES))
            if is_local:
                with contextlib.suppress(OSError):  # The save has happened, even where times cannot be set.
                    os.utime(fs.join(local, "graph"))
                drafts.publish(fs.join(local, "graph"), fs.join(target, self._graph))

    def _exchange(self, draft: str, target: str, changed: list[str]) -> None:
        try:
            self._stage(draft)
            drafts.copy_mode(fs.join(target, self._graph), fs.join(draft, self._graph))
            _remove(target, FINGERPRINT, *reversed(_GRAPHS))
            self._install(draft, target, changed)
        finally:
            # After a failure halfway, a whole draft is the only whole model.
            with contextlib.suppress(errors.OpError):
                if not fs.exists(fs.join(draft, self._graph)) or any(fs.exists(fs.join(target, n)) for n in _GRAPHS):
                    _discard(draft)

    def _stage(self, draft: str) -> None:
        if fs.local_path(draft) is not None:
            self._write(draft)
            return
        with drafts.local_draft(draft) as local:
            self._write(local)
            for name in [*(_WEIGHTS if self._write_weights else ()), *self._assets, self._graph]:
                drafts.publish(fs.join(local, name), fs.join(draft, name))

    def _write(self, draft: str) -> None:
        """Writes the model to a new local folder. The graph comes last, as the sign that the rest is there."""
        for name in ["variables", *self._directories]:
            fs.make_dirs(fs.join(draft, name))
        if self._write_weights:
            self._write_weights(fs.join(draft, _VARIABLES))
        for name in self._assets:
            fs.make_dirs(fs.dirname(fs.join(draft, name)))
            fs.write_bytes(fs.join(draft, name), self._files[name])
        with os_errors(f"write to {draft!r}"):
            for folder, _, names in os.walk(draft):
                for name in [*names, "."]:
                    drafts.sync(os.path.join(folder, name))
            fs.write_bytes(graph := os.path.join(draft, self._graph), self._files[self._graph])
            drafts.sync(graph)
            drafts.sync(draft)

    def _install(self, draft: str, target: str, changed: list[str]) -> None:
        """Copies the model into a folder that has no graph."""
        for name in ["variables", *self._directories]:
            fs.make_dirs(fs.join(target, name))
        if self._write_weights:
            checkpoints.install(fs.join(draft, _VARIABLES), fs.join(target, _VARIABLES))
        else:
            for path in v2_files(fs.join(target, _VARIABLES)):
                fs.remove(path)
        _remove(target, *self._absent_metadata)  # It would pass for a description of the new model.
        for name in [*(name for name in changed if name != self._graph), self._graph]:
            drafts.publish(fs.join(draft, name), fs.join(target, name))

    def _check(self, target: str) -> None:
        """Refuses, before anything is written, a folder that is not a model's or that has something in the way."""
        if not fs.exists(target):
            return
        if not fs.is_dir(target):
            raise errors.AlreadyExistsError(f"{target!r} is a file, but a model is saved as a folder")
        names, is_local = set(fs.list_dir(target)), fs.local_path(target) is not None
        is_first_upload = not is_local and "variables" in names and names <= _PARTS
        is_unfinished = is_first_upload or any(map(DRAFT_NAME.fullmatch, names))
        if names and names.isdisjoint(_GRAPHS) and not is_unfinished:
            raise errors.AlreadyExistsError(
                f"{target!r} holds {errors.choices(sorted(names), 5)} and no SavedModel; save to a new or empty folder"
            )
        for name in [*self._files, *_WEIGHTS]:
            if fs.is_dir(path := fs.join(target, name)):
                raise errors.AlreadyExistsError(f"{path!r} is a folder, but the model has a file of that name")
        for name in {"variables", *self._directories, *(p for asset in self._assets for p in _parents(asset))}:
            path = fs.join(target, name)
            if (os.path.lexists(path) if is_local else fs.exists(path)) and not fs.is_dir(path):
                raise errors.AlreadyExistsError(f"{path!r} is a file, but the model has a folder of that name")
            if is_local and not os.path.realpath(path).startswith(os.path.join(target, "")):
                raise errors.PermissionDeniedError(
                    f"{path!r} is a link to {os.path.realpath(path)!r}, and a save writes nothing outside the model's "
                    "folder; remove the link, or save to another folder"
                )


def _parents(name: str) -> Iterator[str]:
    while name := posixpath.dirname(name):
        yield name


def _check_writable(target: str, names: list[str]) -> None:
    """A save that a read-only subfolder stopped halfway would leave TensorFlow no model."""
    if fs.local_path(target) is not None:
        for folder in sorted({os.path.dirname(os.path.join(target, name)) for name in names}):
            if os.path.isdir(folder) and not os.access(folder, os.W_OK):
                raise errors.PermissionDeniedError(f"{folder!r} is read-only, so the model there cannot be replaced")


def _holds(target: str, name: str, content: bytes) -> bool:
    """Whether a file can stay as it is. A link out of the folder cannot, as the model may not read through it."""
    path = fs.join(target, name)
    if fs.local_path(path) is not None and not resolve(path).startswith(f"{resolve(target).rstrip('/')}/"):
        return False
    try:
        return fs.size(path) == len(content) and fs.read_bytes(path) == content
    except errors.NotFoundError:
        return False


def _remove(folder: str, *names: str) -> None:
    for name in names:
        with contextlib.suppress(errors.NotFoundError):
            fs.remove(fs.join(folder, name))


def _discard(draft: str) -> None:
    """Deletes a draft, its graph first so that what is left never passes for a model. The next save tries again."""
    with contextlib.suppress(errors.OpError):
        _remove(draft, *SAVED_MODEL_NAMES)
        fs.remove_tree(draft)
