"""Weights that Keras 2 stored by the attributes that lead to them: in a .keras file, or in a TensorFlow checkpoint."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
from keras.src.saving.saving_lib import safe_get_h5_dataset, safe_get_h5_group

from tensorlet import proto
from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.formats.checkpoint import Checkpoint
from tensorlet.keras.legacy.hdf5 import assign, fit_shape
from tensorlet.keras.legacy.layers import TimeMajor, all_layers
from tensorlet.model.sharing import OBJECT_GRAPH_KEY

_NOT_WEIGHTS = ("vars", "optimizer", "metrics", "_metrics", "keras_api", "compiled_metrics", "compiled_loss")
_LISTS_OF_LAYERS = ("layers", "_layer_checkpoint_dependencies", "_self_tracked_trackables")
_RENAMED = {"layer": "forward_layer", "depthwise_kernel": "kernel", "mean": "adapt_mean", "variance": "adapt_variance"}
_LOOKUPS = (keras.layers.StringLookup, keras.layers.IntegerLookup)


def _unwrapped(layer: Any) -> Any:
    return layer.layer if isinstance(layer, TimeMajor) else layer


def _attribute(owner: Any, name: str) -> Any:
    """What an object has under the name that Keras 2 gave it."""
    if isinstance(owner, list | tuple):
        return owner[int(name)] if name.isdecimal() and int(name) < len(owner) else None
    if isinstance(owner, Mapping):
        return owner.get(name)
    kinds = keras.Variable | keras.Layer | list | tuple | Mapping
    candidates = (getattr(owner, key, None) for key in (name, name.lstrip("_"), f"_{name}", _RENAMED.get(name, name)))
    return next((found for found in candidates if isinstance(found, kinds)), None)


def _finish(model: Any, found: dict[int, tuple[Any, Array]], skip_mismatch: bool) -> None:
    missing = [weight.path for weight in model.weights if id(weight) not in found]
    if missing and not skip_mismatch:
        raise errors.BadValueError(f"the file has no values for the weights {errors.choices(missing)}")
    assign(model, list(found.values()))


def load_archive_weights(
    file: Any, model: Any, read_asset: Callable[[str], bytes | None] = lambda _: None, *, skip_mismatch: bool = False
) -> None:
    """Fills a model from the open HDF5 file of a .keras archive, where each layer has a group `vars`."""
    found: dict[int, tuple[Any, Array]] = {}
    visited: set[int] = set()

    def visit_layer(layer: Any, group: Any, path: str) -> None:
        visited.add(id(layer))
        inner = {id(weight) for child in all_layers(layer)[1:] for weight in child.weights}
        stored = safe_get_h5_group(group, "vars") if "vars" in group else {}
        if isinstance(layer, _LOOKUPS):
            _set_vocabulary(layer, read_asset(f"{path}/vocabulary.txt"), stored)
        else:
            own = [weight for weight in layer.weights if id(weight) not in inner]
            keys = [key for number in range(len(stored)) if (key := str(number)) in stored]
            # A wrapper may have listed a weight of its inner layer before its own.
            for weight, key in zip(own, keys[max(len(keys) - len(own), 0) :], strict=False):
                found[id(weight)] = weight, fit_shape(layer, weight, np.asarray(safe_get_h5_dataset(stored, key)))
        # In the order of writing: a layer that two others hold is stored only under the first.
        for name in sorted(set(group) - set(_NOT_WEIGHTS), reverse=True):
            is_list = name in _LISTS_OF_LAYERS and isinstance(layer, keras.Model)
            child = layer.layers if is_list else _attribute(layer, name)
            if isinstance(child, keras.Layer):
                visit_layer(_unwrapped(child), safe_get_h5_group(group, name), f"{path}/{name}")
            elif isinstance(child, list | tuple | Mapping):
                visit_items(child, safe_get_h5_group(group, name), f"{path}/{name}")

    def visit_items(items: Any, group: Any, path: str) -> None:
        """Items are named for their class, and numbered from the second on."""
        names: dict[str, list[str]] = {}
        for name in sorted(group, key=lambda name: (len(name), name)):
            names.setdefault(re.sub(r"_\d+$|_", "", name), []).append(name)
        for item in map(_unwrapped, items.values() if isinstance(items, Mapping) else items):
            if id(item) not in visited and (left := names.get(type(item).__name__.lower().replace("_", ""))):
                name = left.pop(0)
                visit_layer(item, safe_get_h5_group(group, name), f"{path}/{name}")

    visit_layer(model, file, "assets")
    _finish(model, found, skip_mismatch)


def _set_vocabulary(layer: Any, text: bytes | None, stored: Any) -> None:
    if text is not None:
        words = text.decode().split("\n")
        weights = np.asarray(safe_get_h5_dataset(stored, "idf_weights")) if "idf_weights" in stored else None
        is_numbers = isinstance(layer, keras.layers.IntegerLookup)
        layer.set_vocabulary(list(map(int, words)) if is_numbers else words, idf_weights=weights)


def load_checkpoint_weights(checkpoint: Checkpoint, model: Any, *, skip_mismatch: bool = False) -> None:
    """Fills a model from the checkpoint of `save_weights` or of a SavedModel, along its graph of objects."""
    if OBJECT_GRAPH_KEY not in checkpoint:
        raise errors.UnimplementedError(
            f"{checkpoint.prefix!r} holds weights by name, and none by their place in a model"
        )
    nodes = proto.TrackableObjectGraph.FromString(checkpoint[OBJECT_GRAPH_KEY].item()).nodes
    found: dict[int, tuple[Any, Array]] = {}
    visited = set()
    queue = [(0, model, model)]
    for number, item, owner in queue:
        if number in visited or not 0 <= number < len(nodes):
            continue
        visited.add(number)
        if isinstance(item, keras.Variable):
            for attribute in nodes[number].attributes[:1]:
                found[id(item)] = item, fit_shape(owner, item, checkpoint[attribute.checkpoint_key])
        elif isinstance(item, _LOOKUPS):
            raise errors.UnimplementedError(f"the vocabulary of the layer {item.name!r} is not read from a checkpoint")
        else:
            layer = item if isinstance(item, keras.Layer) else owner
            queue += [(child, _unwrapped(value), layer) for child, value in _children(item, nodes[number].children)]
    _finish(model, found, skip_mismatch)


def _children(item: Any, references: Any) -> Iterator[tuple[int, Any]]:
    weighted = [layer for layer in item.layers if layer.weights] if isinstance(item, keras.Model) else []
    for reference in references:
        kind, _, position = reference.local_name.partition("-")
        if kind == "layer_with_weights":
            child = _attribute(weighted, position)
        elif kind.endswith("variables") or kind in (*_NOT_WEIGHTS, "layers") or position:
            continue  # These list what has a place of its own, and in another order than Keras 3.
        else:
            child = _attribute(item, kind)
        if child is not None:
            yield reference.node_id, child
