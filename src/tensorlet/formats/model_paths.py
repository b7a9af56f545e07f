"""Finds the file that holds a model's graph, from whatever a user pointed at."""

import re

from tensorlet import fs
from tensorlet.core import errors
from tensorlet.formats import foreign
from tensorlet.formats.checkpoint import paths as checkpoint_paths

SAVED_MODEL_NAMES = ("saved_model.pb", "saved_model.pbtxt")
CHUNKED_NAME = "saved_model.cpb"
FINGERPRINT = "fingerprint.pb"
DRAFT_NAME = re.compile(r"\.tensorlet-save-(\d+)-[0-9a-f]+")
"""The subfolder in which a save prepares a model. The number is higher than those of earlier ones."""

_GRAPH_SUFFIXES = (".pb", ".pbtxt", ".graphdef")
_MAX_NESTING = 8


def find_model_file(path: str) -> str:
    """The graph file or archive that a path stands for."""
    if fs.is_dir(path):
        return _search(path, _MAX_NESTING)
    if fs.basename(path) == CHUNKED_NAME and fs.exists(path):
        raise _chunked(path)
    if fs.basename(path) in SAVED_MODEL_NAMES and not fs.exists(path) and (found := _in_draft(fs.dirname(path))):
        return found
    if fs.basename(path) == checkpoint_paths.STATE_FILE and fs.exists(path):
        return _search(fs.dirname(path) or ".", _MAX_NESTING)
    prefix = checkpoint_paths.strip_suffix(path)
    if prefix == path and fs.exists(path):
        return path
    if (prefix == path or fs.exists(path)) and (found := _graph_of_checkpoint(prefix)):
        return found
    if fs.exists(path) or checkpoint_paths.is_prefix(path):
        raise _only_weights(path)
    raise errors.NotFoundError(
        f"{path!r} does not exist. A model is a SavedModel folder, an archive of one, or a .pb, .pbtxt or .meta file."
    )


def _search(folder: str, depth: int) -> str:
    if found := _saved_model_in(folder):
        return found
    # macOS adds `._name` files and a `__MACOSX` folder to what it packs.
    names = [name for name in fs.list_dir(folder) if name == ".meta" or not name.startswith((".", "__MACOSX"))]
    foreign.refuse_by_members(folder, names)

    versions = sorted((name for name in names if name.isdecimal()), key=int, reverse=True)
    for version in versions:
        if found := _saved_model_in(fs.join(folder, version)):
            return found

    prefix = checkpoint_paths.latest_in(folder)
    children = [name for name in names if fs.is_dir(fs.join(folder, name))]
    graphs = [name for name in names if name.endswith(_GRAPH_SUFFIXES) and name not in children]
    saved_models = [name for name in children if _saved_model_in(fs.join(folder, name))]
    if not saved_models and prefix and (found := _graph_of_checkpoint(prefix)):
        return found

    candidates = saved_models or [name for name in names if name.endswith(".meta")] or graphs
    if len(candidates) > 1:
        raise errors.InvalidArgumentError(f"{folder!r} holds several models; name one of {errors.choices(candidates)}")
    if depth and (candidates or len(children) == 1):
        only = fs.join(folder, (candidates or children)[0])
        if candidates and not saved_models:
            return only
        if saved_models or children != ["variables"]:
            return _search(only, depth - 1)
    if prefix:
        raise _only_weights(folder)
    if len(candidates := [name for name in names if name.lower().endswith(foreign.KERAS_SUFFIXES)]) > 1:
        raise errors.InvalidArgumentError(f"{folder!r} holds several models; name one of {errors.choices(candidates)}")
    for name in names:
        foreign.refuse_by_suffix(fs.join(folder, name))
    raise errors.NotFoundError(
        f"{folder!r} holds no saved_model.pb, saved_model.pbtxt or other graph file; it holds {errors.choices(names)}"
    )


def _saved_model_in(folder: str) -> str | None:
    if found := _graph_in(folder) or _in_draft(folder):
        return found
    if fs.exists(chunked := fs.join(folder, CHUNKED_NAME)):
        raise _chunked(chunked)
    return None


def _graph_in(folder: str) -> str | None:
    return next(filter(fs.exists, (fs.join(folder, name) for name in SAVED_MODEL_NAMES)), None)


def drafts_in(folder: str) -> dict[str, int]:
    """The paths of the drafts that running or killed saves have in a folder, with their numbers, newest first."""
    names = fs.list_dir(folder) if fs.is_dir(folder) else []
    found = sorted(((int(match[1]), name) for name in names if (match := DRAFT_NAME.fullmatch(name))), reverse=True)
    return {fs.join(folder, name): number for number, name in found}


def _in_draft(folder: str) -> str | None:
    """While a save exchanges the files of a model, the folder has no graph, and the draft holds the new model whole."""
    folder, earlier = folder or ".", None
    while (drafts := drafts_in(folder)) != earlier:  # The save may finish, and the next begin, as we look.
        if found := next(filter(None, map(_graph_in, [*drafts, folder])), None):
            return found
        if not (earlier := drafts):
            break
    return None


def _graph_of_checkpoint(prefix: str) -> str | None:
    if fs.exists(f"{prefix}.meta"):
        return f"{prefix}.meta"
    folder = fs.dirname(prefix)
    return _saved_model_in(fs.dirname(folder)) if fs.basename(folder) == "variables" else None


def _chunked(path: str) -> errors.OpError:
    return errors.UnimplementedError(
        f"{path!r} is a SavedModel in TensorFlow's chunked format, which Tensorlet does not read. "
        "Export the model without the option experimental_image_format."
    )


def _only_weights(path: str) -> errors.OpError:
    return errors.InvalidArgumentError(
        f"{path!r} is a checkpoint with no .meta file, so it has weights but no graph. "
        "Read it with read_checkpoint, or load the graph and pass this as checkpoint=."
    )
