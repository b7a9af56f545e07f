"""Keras's functions for loading, which here go by a file's content and upgrade what is old.

Each first takes the function of Keras's that it replaces, and leaves to that what needs no upgrade.
"""

import contextlib
import functools
import io
import json
import os
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any, TypeAlias

import h5py
import keras
from keras.src.legacy.saving.legacy_h5_format import load_model_from_hdf5

from tensorlet import fs
from tensorlet.core import errors
from tensorlet.core.signature import as_text
from tensorlet.formats import foreign
from tensorlet.formats.checkpoint import paths as checkpoint_paths
from tensorlet.formats.checkpoint import read_checkpoint
from tensorlet.keras.backend.tensors import outside_graphs
from tensorlet.keras.legacy import (
    configs,
    hdf5,
    op_layers,  # noqa: F401 (it registers its layers)
    optimizers,
    saved_models,
    trees,
)
from tensorlet.keras.legacy.configs import Config
from tensorlet.keras.legacy.layers import custom_objects_in_scope, passing_masks
from tensorlet.keras.legacy.training import compile_as_stored

Original: TypeAlias = Callable[..., Any]

_WEIGHTS_MEMBER = "model.weights.h5"
_MAX_EXPANSION = 100
"""How many times its own size an archive may hold. Keras stores its members as they are."""


@outside_graphs()
def load_model(
    original: Original,
    filepath: Any,
    custom_objects: Config | None = None,
    compile: bool = True,
    safe_mode: bool = True,
) -> Any:
    """Loads a whole model from a .keras or HDF5 file, or from the SavedModel that Keras 2 wrote of it."""
    with keras.saving.custom_object_scope(custom_objects or {}):
        if isinstance(filepath, h5py.Group):
            return _from_hdf5(filepath, compile, safe_mode)
        if isinstance(filepath, str | os.PathLike) and saved_models.is_saved_model(filepath):
            if archive := saved_models.own_archive(filepath):
                with contextlib.suppress(TypeError, ValueError):  # Some code is not at hand, so the graph has to do.
                    return load_model(original, archive, None, compile, safe_mode)
            return saved_models.load(filepath, lambda config: _build(config, safe_mode))
        with _opened(filepath) as opened:
            if isinstance(opened, zipfile.ZipFile):
                return _from_archive(original, opened, compile, safe_mode)
            if opened is not None:
                return _from_hdf5(opened, compile, safe_mode)
        return original(filepath, compile=compile, safe_mode=safe_mode)


def load_weights(original: Original, model: Any, filepath: Any, skip_mismatch: bool = False, **options: Any) -> None:
    """Fills a model from any file of weights or of a whole model, or from a TensorFlow checkpoint."""
    if not model.built:
        raise errors.BadValueError("the model has no weights yet; call it or its `build` before loading them")
    by_name = options.pop("by_name", False)
    if prefix := _checkpoint_prefix(filepath):
        return trees.load_checkpoint_weights(read_checkpoint(prefix), model, skip_mismatch=skip_mismatch)
    with _opened(filepath) as opened:
        if isinstance(opened, zipfile.ZipFile):
            if _version(opened) < (3,):
                with _archived_weights(opened) as weights:
                    assets = functools.partial(_member, opened)
                    return trees.load_archive_weights(weights, model, assets, skip_mismatch=skip_mismatch)
        elif opened is not None and hdf5.holds_weights(opened):
            return hdf5.load_weights(opened, model, by_name=by_name, skip_mismatch=skip_mismatch)
        elif opened is not None and "name" not in opened.get("vars", opened).attrs and not options:
            # Only Keras 3 stores the names of layers here.
            return trees.load_archive_weights(opened, model, skip_mismatch=skip_mismatch)
    original(model, filepath, skip_mismatch, **options, **({"by_name": True} if by_name else {}))
    return None


def model_from_json(original: Original, json_string: str | bytes, custom_objects: Config | None = None) -> Any:
    """A model without its weights, from what `to_json` gave."""
    text = as_text(json_string).removeprefix("\ufeff")
    config = configs.parse(text, "the text")
    if configs.is_from_keras_2(config):
        with keras.saving.custom_object_scope(custom_objects or {}):
            return _build(config)
    return original(json.dumps(configs.rename_classes(json.loads(text))), custom_objects)


def model_from_config(original: Original, cls: Any, config: Any, custom_objects: Config | None = None) -> Any:
    """A model without its weights, from what `get_config` gave."""
    if configs.is_from_keras_2(config):
        with keras.saving.custom_object_scope(custom_objects or {}):
            name = "Sequential" if issubclass(cls, keras.Sequential) else "Functional"
            upgraded = _upgraded({"class_name": name, "config": config})
        model = passing_masks(lambda: original(cls, upgraded["config"], custom_objects))
        if not model.built and "build_config" in upgraded:
            model.build_from_config(upgraded["build_config"])
        return model
    return original(cls, config, custom_objects)


def _upgraded(config: Config) -> Config:
    try:
        return configs.Upgrader(custom_objects_in_scope()).layer(config)
    except (KeyError, IndexError, AttributeError) as error:
        raise errors.BadValueError(f"the model's config is damaged: {error!r}") from error


def _build(config: Config, safe_mode: bool = True) -> Any:
    return passing_masks(lambda: keras.saving.deserialize_keras_object(_upgraded(config), safe_mode=safe_mode))


@contextlib.contextmanager
def _opened(source: Any) -> Iterator[Any]:
    """A file as a ZipFile or an h5py.File, or None if it is for Keras to judge."""
    is_path = isinstance(source, str | os.PathLike)
    if is_path and (str(source).startswith("hf://") or fs.is_dir(source) or str(source).endswith(".json")):
        yield None
        return
    name = repr(os.fspath(source)) if is_path else "the file"
    with contextlib.ExitStack() as stack:
        file: IO[bytes] = source
        if is_path:
            if not fs.exists(source):
                raise errors.MissingFileError(f"{name} does not exist")
            local = fs.local_path(os.fspath(source))
            file = stack.enter_context(open(local, "rb")) if local else io.BytesIO(fs.read_bytes(source))
        head = file.read(foreign.HEAD_BYTES)
        file.seek(0)
        foreign.refuse_pointer(name.strip("'"), head)
        try:
            opened = zipfile.ZipFile(file) if head.startswith(b"PK") else h5py.File(file, "r")
        except (OSError, zipfile.BadZipFile) as error:
            raise DamagedFileError(f"{name} is damaged, cut short, or neither .keras nor HDF5: {error}") from None
        if isinstance(opened, zipfile.ZipFile):
            members = opened.infolist()
            if sum(m.file_size for m in members) > (1 << 26) + _MAX_EXPANSION * sum(m.compress_size for m in members):
                raise errors.BadValueError(f"{name} unpacks to over {_MAX_EXPANSION} times its size")
            if "config.json" not in opened.namelist():
                raise errors.BadValueError(f"{name} is a zip archive without config.json, and so no Keras model")
        yield stack.enter_context(opened)


class DamagedFileError(errors.DataLossError, OSError):
    """DATA_LOSS, and also what h5py raises."""


def _checkpoint_prefix(path: Any) -> str | None:
    if not isinstance(path, str | os.PathLike):
        return None
    text = os.fspath(path)
    if saved_models.is_saved_model(text):
        return checkpoint_paths.of_saved_model(text)
    return text if checkpoint_paths.is_prefix(text) and not fs.exists(text) else None


def _from_hdf5(file: Any, compile: bool, safe_mode: bool) -> Any:
    if "model_config" not in file.attrs:
        raise errors.BadValueError("the file holds weights but no model; build the model, and call its `load_weights`")
    if (version := configs.version(as_text(file.attrs.get("keras_version", "2")))) >= (3,):
        # Keras would give the optimiser no weights, and so a model that cannot be trained.
        model = _as_written(version, lambda: load_model_from_hdf5(file, compile=False, safe_mode=safe_mode))
    else:
        model = _build(configs.parse(as_text(file.attrs["model_config"]), "the file's model_config"), safe_mode)
        hdf5.load_weights(file, model)
    if compile and "training_config" in file.attrs:
        training = configs.parse(as_text(file.attrs["training_config"]), "the file's training_config")
        if compile_as_stored(model, training):
            optimizers.load_from_hdf5(file, model, version)
    return model


def _as_written(version: tuple[int, ...], load: Callable[[], Any]) -> Any:
    return passing_masks(load) if version < (3, 16) else load()


def _version(archive: zipfile.ZipFile) -> tuple[int, ...]:
    metadata = (
        configs.parse(archive.read("metadata.json"), "metadata.json") if "metadata.json" in archive.namelist() else {}
    )
    return configs.version(metadata.get("keras_version", "3"))


def _from_archive(original: Original, archive: zipfile.ZipFile, compile: bool, safe_mode: bool) -> Any:
    text = archive.read("config.json")
    if (version := _version(archive)) < (3,):
        config = configs.parse(text, "the archive's config.json")
        model = _build(config, safe_mode)
        if not model.built and (build := config.get("build_config")):
            model.build_from_config(build)
        with _archived_weights(archive) as weights:
            trees.load_archive_weights(weights, model, functools.partial(_member, archive))
            if compile and config.get("compile_config") and compile_as_stored(model, config["compile_config"]):
                optimizers.load_from_archive(weights, model)
        return model
    config, file = json.loads(text), archive.fp
    if (renamed := configs.rename_classes(config)) != config:
        with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
            for name in archive.namelist():
                copy.writestr(name, json.dumps(renamed) if name == "config.json" else archive.read(name))
    return _as_written(version, lambda: original(file, compile=compile, safe_mode=safe_mode))


def _member(archive: zipfile.ZipFile, name: str) -> bytes | None:
    return archive.read(name) if name in archive.namelist() else None


def _archived_weights(archive: zipfile.ZipFile) -> Any:
    if (weights := _member(archive, _WEIGHTS_MEMBER)) is None:
        raise errors.BadValueError(f"the archive has no {_WEIGHTS_MEMBER}")
    return h5py.File(io.BytesIO(weights), "r")
