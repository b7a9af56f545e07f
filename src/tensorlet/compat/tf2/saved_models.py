"""`tf.saved_model`."""

import dataclasses
import os
from typing import Any

from tensorlet import fs
from tensorlet.core import errors
from tensorlet.fs.paths import as_text
from tensorlet.model import loading
from tensorlet.model.restored import saved_child, saved_kinds

ALLOW_FILES = "TENSORLET_ALLOW_FILES"
"""Set to 1, it is `allow_files=True` for a program that cannot be changed."""


def files_are_allowed() -> bool:
    return os.environ.get(ALLOW_FILES) == "1"


@dataclasses.dataclass
class LoadOptions:
    """These say where TensorFlow reads and places a model."""

    allow_partial_checkpoint: bool = False
    experimental_io_device: str | None = None
    experimental_skip_checkpoint: bool = False
    experimental_variable_policy: Any = None
    experimental_load_function_aliases: bool = False


@dataclasses.dataclass
class SaveOptions:
    """These add notes for TensorFlow's tools, or say where it writes."""

    namespace_whitelist: Any = None
    save_debug_info: bool = False
    function_aliases: Any = None
    experimental_debug_stripper: bool = False
    experimental_io_device: str | None = None
    experimental_variable_policy: Any = None
    experimental_custom_gradients: bool = True
    experimental_image_format: bool = False
    experimental_skip_saver: bool = False
    experimental_sharding_callback: Any = None
    extra_tags: Any = None

    def __post_init__(self) -> None:
        if self.extra_tags:
            raise errors.UnimplementedError("extra_tags is not supported: a saved model has the one tag 'serve'")


def contains_saved_model(export_dir: fs.AnyPath) -> bool:
    return any(fs.exists(fs.join(as_text(export_dir), f"saved_model.{kind}")) for kind in ("pb", "pbtxt"))


def require_saved_model(export_dir: fs.AnyPath) -> None:
    if not contains_saved_model(export_dir):
        raise errors.MissingFileError(
            f"SavedModel file does not exist at: {as_text(export_dir)}{os.sep}{{saved_model.pbtxt|saved_model.pb}}"
        )


def load(export_dir: fs.AnyPath, tags: Any = None, options: LoadOptions | None = None) -> loading.Model:
    require_saved_model(export_dir)
    if options is not None and options.experimental_skip_checkpoint:
        raise errors.UnimplementedError("LoadOptions(experimental_skip_checkpoint=True) is not supported")
    try:
        stored = loading.open_stored(export_dir, tags, allow_files=files_are_allowed())
    except errors.NotFoundError as error:
        raise error if tags is None else errors.BadValueError(error.message) from None
    stored.initialize()
    if stored.meta_graph.object_graph_def.nodes:
        model = loading.Model(stored)
    else:
        from tensorlet.compat.tf2.old_models import GraphModel

        model = GraphModel(stored)
    if "__call__" in saved_kinds(model):
        vars(model)["__call__"] = saved_child(model, "__call__")  # Programs ask it for its concrete functions.
    vars(model)["tensorflow_version"] = stored.meta_graph.meta_info_def.tensorflow_version
    return model


def save(obj: Any, export_dir: fs.AnyPath, signatures: Any = None, options: SaveOptions | None = None) -> None:
    from tensorlet.model.saving import exporting, traces, trackables, tree

    if isinstance(obj, list | tuple | dict) or not (callable(obj) or trackables.members([obj])):
        raise errors.BadValueError(f"expected a tf.Module or another object that can be saved, not {obj!r:.80}")
    if signatures is None and trackables.is_keras_object(obj) and hasattr(obj, "predict"):
        from tensorlet.keras.conversion import save_model

        if not any(isinstance(child.value, traces.FUNCTIONS) for child in tree.walk(obj)[0].children.values()):
            return save_model(obj, export_dir)
    return exporting.export(obj, export_dir, signatures)
