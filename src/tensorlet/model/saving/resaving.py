"""`model.save`: the files that were loaded, with a checkpoint of the present values."""

import copy
import os

from tensorlet import fs, proto
from tensorlet.core import errors, logs
from tensorlet.core.environment import FilePolicy
from tensorlet.formats import checkpoint
from tensorlet.formats.checkpoint import paths
from tensorlet.formats.model_file import ModelFile, open_model
from tensorlet.formats.model_paths import SAVED_MODEL_NAMES
from tensorlet.fs.paths import as_text
from tensorlet.model.objects import ObjectGraph
from tensorlet.model.residence import Residence
from tensorlet.model.saving import folders, legacy, state
from tensorlet.model.saving.checkpoints import OBJECT_GRAPH_KEY
from tensorlet.model.stored_model import StoredModel


def save_loaded(residence: Residence, objects: ObjectGraph, path: fs.AnyPath) -> None:
    stored = residence.stored
    file = stored.file
    is_intact = _is_still_there(file)
    if not is_intact:
        if stored.assets:
            raise errors.FailedPreconditionError(f"{file.path!r} was removed or replaced, so its assets are lost")
        logs.get_logger(__name__).warning("%r was removed or replaced; only what was loaded is saved", file.path)
    with folders.replacing(path) as draft:
        entries = state.current_entries(residence, objects)
        vars(stored).pop("checkpoint", None)  # An earlier save may have replaced the files that it describes.
        earlier = stored.checkpoint if is_intact and file.checkpoint and paths.is_prefix(file.checkpoint) else None
        if earlier is not None and OBJECT_GRAPH_KEY in earlier:
            entries = [entry for entry in entries if entry.name != OBJECT_GRAPH_KEY]
        if entries or earlier is not None:
            checkpoint.write_checkpoint(fs.join(draft, folders.VARIABLES), entries, carry_from=earlier)
        vars(stored).pop("checkpoint", None)
        if is_intact:
            _copy_files(stored, draft, as_text(path))
        _write_graph(file, draft)


def _write_graph(file: ModelFile, draft: str) -> None:
    """Does nothing where a copy of the loaded file will do."""
    copies = [path for name in SAVED_MODEL_NAMES if fs.exists(path := fs.join(draft, name))]
    saved = _as_saved_model(file)
    if legacy.needs_upgrade(saved):
        saved = copy.deepcopy(saved)
        for meta_graph in saved.meta_graphs:
            legacy.upgrade(meta_graph.graph_def)
    elif copies and fs.basename(file.path) in SAVED_MODEL_NAMES:
        return
    for path in copies:
        fs.remove(path)
    fs.write_bytes(fs.join(draft, SAVED_MODEL_NAMES[0]), saved.SerializeToString())


def _is_still_there(file: ModelFile) -> bool:
    if file.saved_model is None or file.meta_graph is None:
        return True
    try:
        now = open_model(file.path, file.meta_graph.meta_info_def.tags).meta_graph
    except errors.OpError:
        return False
    parts = ("signature_def", "saver_def", "object_graph_def", "collection_def")
    return now is not None and all(getattr(now, part) == getattr(file.meta_graph, part) for part in parts)


def _copy_files(stored: StoredModel, draft: str, target: str) -> None:
    """Copies bytes, so fields that we do not know survive. fingerprint.pb hashes the old weights and is optional."""
    file = stored.file
    if file.kind == "saved_model":
        names = [name for name in folders.files_in(file.folder) if name != "fingerprint.pb"]
    else:
        names = [f"assets/{asset.filename}" for asset in stored.meta_graph.asset_file_def]
    policy = FilePolicy(allow_all=stored.env.files.allow_all, folders=[file.folder])
    inside = os.path.relpath(os.path.realpath(target), os.path.realpath(file.folder)).replace(os.sep, "/")
    for name in names:
        source = fs.join(file.folder, name)
        if name.startswith((folders.VARIABLES, f"{inside}/")):
            continue
        if source != file.path:
            policy.check_read(source)
        for part in [f"{name}/{below}" for below in folders.files_in(source)] if fs.is_dir(source) else [name]:
            if ".." in part.split("/"):
                raise errors.InvalidArgumentError(f"the asset {part!r} would lie outside the saved model")
            fs.make_dirs(fs.dirname(fs.join(draft, part)))
            if part != name:
                policy.check_read(fs.join(file.folder, part))
            fs.copy(fs.join(file.folder, part), fs.join(draft, part))


def _as_saved_model(file: ModelFile) -> proto.SavedModel:
    if file.saved_model is not None:
        return file.saved_model
    meta_graph = file.meta_graph or proto.MetaGraphDef(graph_def=file.graph_def)
    saved = proto.SavedModel(saved_model_schema_version=1, meta_graphs=[meta_graph])
    info = saved.meta_graphs[0].meta_info_def
    info.tags[:] = list(info.tags) or ["serve"]
    info.tensorflow_version = info.tensorflow_version.removesuffix(".head")  # TensorFlow cannot parse "0.12.head".
    return saved
