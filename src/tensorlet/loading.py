"""`tl.load`, for TensorFlow's files and for Keras's."""

import dataclasses
import tempfile
from collections.abc import Iterable, Mapping
from typing import Any

from tensorlet import fs
from tensorlet.formats import foreign
from tensorlet.model import loading
from tensorlet.model.loading import Model
from tensorlet.model.stored_model import StoredModel


def load(
    path: fs.AnyPath,
    tags: str | Iterable[str] | None = None,
    *,
    checkpoint: fs.AnyPath | None = None,
    backend: str = "auto",
    threads: int | None = None,
    timeout: float | None = None,
    allow_files: bool = False,
    custom_objects: Mapping[str, Any] | None = None,
    safe_mode: bool = True,
) -> Model:
    """Loads a SavedModel, a GraphDef, a MetaGraph or a Keras model (.keras, .h5, .hdf5) onto the current device.

    `tags` chooses among several graphs, and `checkpoint` names weights other than the model's own. `timeout` bounds
    each call, in seconds. Without `allow_files`, the model's ops read only its own files and write none.
    `custom_objects` and `safe_mode` are Keras's.
    """
    stored = open_stored(
        path,
        tags,
        checkpoint=checkpoint,
        backend=backend,
        threads=threads,
        timeout=timeout,
        allow_files=allow_files,
        custom_objects=custom_objects,
        safe_mode=safe_mode,
    )
    stored.initialize()
    return Model(stored)


def open_stored(
    path: fs.AnyPath,
    tags: str | Iterable[str] | None = None,
    *,
    checkpoint: fs.AnyPath | None = None,
    custom_objects: Mapping[str, Any] | None = None,
    safe_mode: bool = True,
    **options: Any,
) -> StoredModel:
    """As `model.loading.open_stored`. A Keras model holds no graph, so Keras first exports it."""
    try:
        return loading.open_stored(path, tags, checkpoint=checkpoint, **options)
    except foreign.KerasModelError as error:
        source = error.path
    from tensorlet.keras import conversion

    with tempfile.TemporaryDirectory(prefix="tensorlet-") as folder:
        weights = None if checkpoint is None else str(checkpoint)
        conversion.export(conversion.Source(source, weights, dict(custom_objects or {}), safe_mode), folder)
        options.pop("graph_only", None)  # The folder is about to go.
        stored = loading.open_stored(folder, tags, **options)
    stored.file = dataclasses.replace(stored.file, path=source)
    return stored
