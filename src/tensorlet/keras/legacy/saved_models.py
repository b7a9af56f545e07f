"""The SavedModels that Keras 2 wrote, which hold a model's config beside its graph."""

import contextlib
import hashlib
import re
import tempfile
from collections.abc import Callable
from typing import Any

import keras

from tensorlet import fs
from tensorlet.core import errors
from tensorlet.formats.checkpoint import paths as checkpoint_paths
from tensorlet.formats.checkpoint import read_checkpoint
from tensorlet.formats.model_paths import SAVED_MODEL_NAMES
from tensorlet.keras import conversion
from tensorlet.keras.legacy import configs, topology, trees
from tensorlet.keras.legacy.configs import Config
from tensorlet.model import loading
from tensorlet.proto.keras import SavedMetadata

_METADATA = "keras_metadata.pb"
_EXTRAS = "assets.extra"


def is_saved_model(path: fs.AnyPath) -> bool:
    return not str(path).startswith("hf://") and any(fs.exists(fs.join(path, name)) for name in SAVED_MODEL_NAMES)


def save(model: Any, folder: str) -> None:
    """A SavedModel from which `load_model` can rebuild the model, as it could from one of Keras 2's."""
    conversion.save_model(model, folder)
    for earlier in _archives(folder):
        fs.remove(earlier)
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(NotImplementedError):  # A layer has no config.
        model.save(draft := fs.join(scratch, "model.keras"))
        fs.make_dirs(fs.join(folder, _EXTRAS))
        fs.copy(draft, _archive_path(folder))


def own_archive(folder: fs.AnyPath) -> str | None:
    """The .keras file that `save` put in the folder, unless another model has been saved there since."""
    return path if _archives(folder) and fs.exists(path := _archive_path(folder)) else None


def _archives(folder: fs.AnyPath) -> list[str]:
    extras = fs.join(folder, _EXTRAS)
    names = fs.list_dir(extras) if fs.is_dir(extras) else []
    return [fs.join(extras, name) for name in names if re.fullmatch(r"model-[0-9a-f]{16}\.keras", name)]


def _archive_path(folder: fs.AnyPath) -> str:
    """It is named for the graph, and for the index that has the weights' checksums."""
    parts = (fs.join(folder, name) for name in (*SAVED_MODEL_NAMES, "variables/variables.index"))
    digest = hashlib.sha256(b"".join(fs.read_bytes(part) for part in parts if fs.exists(part)))
    return fs.join(folder, _EXTRAS, f"model-{digest.hexdigest()[:16]}.keras")


def load(folder: fs.AnyPath, build: Callable[[Config], Any]) -> Any:
    """The model rebuilt from its layers or, where the class of one is not at hand, a model that calls its graph."""
    config = _config(folder)
    if config.get("config"):
        try:
            rebuilt = build(config)
            trees.load_checkpoint_weights(read_checkpoint(checkpoint_paths.of_saved_model(str(folder)) or ""), rebuilt)
        except (ValueError, TypeError, errors.UnimplementedError):
            pass  # The graph computes the same, as it did in Keras 2 for a class that was not given.
        else:
            return rebuilt
    return GraphModel(
        loading.load(folder), topology.valid_name(config.get("name", "model")), bool(config or own_archive(folder))
    )


def _config(folder: fs.AnyPath) -> Config:
    if fs.exists(path := fs.join(folder, _METADATA)):
        texts = [node.metadata for node in SavedMetadata.FromString(fs.read_bytes(path)).nodes if not node.node_id]
    else:  # Before TensorFlow 2.4.
        graphs = loading.open_stored(folder, graph_only=True).meta_graph.object_graph_def.nodes[:1]
        texts = [node.user_object.metadata for node in graphs]
    return configs.parse(texts[0], repr(path)) if any(texts) else {}


class GraphModel(keras.Model):
    """A model that calls a loaded SavedModel, and whose weights are its variables."""

    def __init__(self, loaded: Any, name: str, is_from_keras: bool) -> None:
        super().__init__(name=name, autocast=False)
        self._loaded, self._is_from_keras = loaded, is_from_keras
        self._shared = [
            keras.Variable(v, trainable=v.trainable, name=topology.valid_name(v.name)) for v in loaded.variables
        ]
        self.built = True

    @property
    def signatures(self) -> Any:
        return self._loaded.signatures

    def call(self, inputs: Any, training: bool = False) -> Any:
        return self._loaded(inputs, training=bool(training)) if self._is_from_keras else self._loaded(inputs)
