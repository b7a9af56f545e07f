"""The names and formats that Keras 2 saved models and weights under."""

import os
from typing import Any

import h5py
import keras
from keras.src.legacy.saving.legacy_h5_format import save_weights_to_hdf5_group

from tensorlet.compat.keras2.wrapping import Method, wraps_method
from tensorlet.compat.namespaces import tf
from tensorlet.core import errors
from tensorlet.keras.backend.tensors import outside_graphs
from tensorlet.keras.legacy import saved_models

_FOLDER_OPTIONS = {"save_format": (None, "tf"), "overwrite": (True,), "include_optimizer": (True, False)}


@wraps_method(keras.Model, "save")
@wraps_method([keras.models, keras.saving], "save_model")
def _save(original: Method, model: Any, /, filepath: Any, *args: Any, **keywords: Any) -> None:
    """Any other name than those of Keras's own files is that of a SavedModel."""
    path = str(filepath)
    is_own = path.endswith((".keras", ".h5", ".hdf5")) or path.startswith("hf://") or keywords.get("zipped") is False
    is_plain = all(value in _FOLDER_OPTIONS.get(name, ()) for name, value in keywords.items())
    if is_own or args or not is_plain or not isinstance(filepath, str | os.PathLike):
        return original(model, filepath, *args, **keywords)  # type: ignore[no-any-return]
    return saved_models.save(model, path)


@wraps_method(keras.Model, "save_weights")
def _save_weights(original: Method, model: Any, /, filepath: Any, *args: Any, **keywords: Any) -> None:
    path = str(filepath)
    is_hdf5 = keywords.pop("save_format", None) in ("h5", "hdf5") or path.endswith((".h5", ".hdf5"))
    if not is_hdf5 and not path.endswith((".json", ".keras")) and not args and keywords.get("overwrite", True):
        tf.train.Checkpoint(model).write(path)
        return tf.compat.v1.train.update_checkpoint_state(os.path.dirname(path), path)  # type: ignore[no-any-return]
    if not is_hdf5 or path.endswith(".weights.h5") or args or not keywords.get("overwrite", True):
        return original(model, filepath, *args, **keywords)  # type: ignore[no-any-return]
    with h5py.File(filepath, "w") as file:
        return save_weights_to_hdf5_group(file, model)  # type: ignore[no-any-return]


class _Loaded:
    """The status of a load that has given every weight its value, and would have raised an error otherwise."""

    def expect_partial(self) -> "_Loaded":
        return self

    assert_consumed = assert_existing_objects_matched = assert_nontrivial_match = expect_partial


@wraps_method(keras.Model, "load_weights")
@outside_graphs()
def _load_weights(original: Method, model: Any, /, filepath: Any, *args: Any, **keywords: Any) -> Any:
    """A TensorFlow checkpoint gives a status, and may be loaded before the model is built."""
    is_checkpoint = any(tf.io.gfile.exists(f"{filepath}{end}") for end in (".index", "/variables/variables.index"))
    if is_checkpoint and not model.built:
        return tf.train.Checkpoint(model).read(filepath)
    original(model, filepath, *args, **keywords)
    return _Loaded() if is_checkpoint else None


@wraps_method(keras.callbacks.ModelCheckpoint, "__init__")
def _new_checkpoint(original: Method, callback: Any, /, filepath: Any, *args: Any, **keywords: Any) -> None:
    if keywords.pop("period", 1) != 1:
        raise errors.UnimplementedError("Keras 3 has no `period`; give `save_freq` in batches")
    # Keras checks the name here, and `save` and `save_weights` now take any.
    original(callback, f"{filepath}.weights.h5", *args, **keywords)
    callback.filepath = str(filepath)
