"""Weights in the HDF5 layout of Keras 2: for each layer a list of arrays, the trainable ones first."""

import warnings
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras.src.saving.saving_lib import safe_get_h5_dataset, safe_get_h5_group  # They follow no link to another file.

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.core.signature import as_text
from tensorlet.keras.legacy.configs import version
from tensorlet.keras.legacy.layers import all_layers
from tensorlet.keras.legacy.topology import valid_name

_CONVOLUTIONS = ("Conv1D", "Conv2D", "Conv3D", "Conv2DTranspose", "ConvLSTMCell")


def holds_weights(group: Any) -> bool:
    return "layer_names" in group.attrs or "layer_names0" in group.attrs or "model_weights" in group


def is_from_theano(group: Any) -> bool:
    return as_text(group.attrs.get("backend", "")) == "theano"


def load_weights(file: Any, model: Any, *, by_name: bool = False, skip_mismatch: bool = False) -> None:
    """Fills a model from an open file of weights or of a whole model. If one does not fit, none is changed."""
    group = safe_get_h5_group(file, "model_weights") if "model_weights" in file else file
    version(as_text(group.attrs.get("keras_version", "2")))
    groups = {valid_name(name): safe_get_h5_group(group, name) for name in listed(group, "layer_names")}
    stored = {name: found for name, found in groups.items() if listed(found, "weight_names")}
    layers = [layer for layer in model.layers if layer.weights or by_name]
    if by_name or stored.keys() == {layer.name for layer in layers}:
        pairs = [(layer, layer.weights, stored[layer.name]) for layer in layers if layer.name in stored]
    elif len(stored) == len(layers):
        pairs = [(layer, layer.weights, found) for layer, found in zip(layers, stored.values(), strict=True)]
    else:
        raise errors.BadValueError(
            f"the file has weights for {len(stored)} layers, and the model has {len(layers)} such"
        )
    if "top_level_model_weights" in group:
        inner = {id(weight) for layer in model.layers for weight in layer.weights}
        own = [weight for weight in model.weights if id(weight) not in inner]
        pairs.append((model, own, safe_get_h5_group(group, "top_level_model_weights")))

    assignments = []
    for layer, weights, found in pairs:
        try:
            assignments += _fitted(layer, weights, found, is_from_theano(group))
        except errors.BadValueError as error:
            if not skip_mismatch:
                raise
            warnings.warn(f"{error.message}; its weights were skipped", stacklevel=4)
    assign(model, assignments)


def assign(model: Any, assignments: Sequence[tuple[Any, Array]]) -> None:
    for weight, value in assignments:
        weight.assign(value)
    for layer in all_layers(model):
        if layer.weights and hasattr(layer, "finalize_state"):
            layer.finalize_state()


def fit_shape(owner: Any, weight: Any, value: Array) -> Array:
    if value.shape != tuple(weight.shape):
        raise errors.BadValueError(
            f"the weight {weight.name!r} of the layer {owner.name!r} has the shape {list(weight.shape)}, "
            f"and the file has {list(value.shape)} for it"
        )
    return value


def listed(group: Any, key: str) -> list[str]:
    """A list of names. One too long for an attribute is stored in numbered parts."""
    keys = [key] if key in group.attrs else [f"{key}{n}" for n in range(len(group.attrs)) if f"{key}{n}" in group.attrs]
    return [as_text(name) for part in keys for name in group.attrs[part]]


def _fitted(layer: Any, weights: list[Any], group: Any, is_theano: bool) -> list[tuple[Any, Array]]:
    names = listed(group, "weight_names")
    if len(names) != len(weights):
        raise errors.BadValueError(
            f"the layer {layer.name!r} has {len(weights)} weights, and the file has {len(names)}"
        )
    owners = {id(weight): inner for inner in all_layers(layer) for weight in inner.weights}
    ordered = _ordered_by_name(layer, names) or sorted(weights, key=lambda weight: not weight.trainable)
    by_owner: dict[int, dict[int, Array]] = {}
    for weight, name in zip(ordered, names, strict=True):
        by_owner.setdefault(id(owners[id(weight)]), {})[id(weight)] = np.asarray(safe_get_h5_dataset(group, name))
    fitted = []
    for inner in all_layers(layer):
        if values := by_owner.get(id(inner)):
            own = [weight for weight in inner.weights if id(weight) in values]
            arrays = _from_cudnn(inner, [values[id(weight)] for weight in own])
            if is_theano and any(kind.__name__ in _CONVOLUTIONS for kind in type(inner).__mro__):
                # Theano convolves where the others correlate.
                arrays = [np.flip(array, tuple(range(array.ndim - 2))) if array.ndim > 2 else array for array in arrays]
            fitted += [(weight, fit_shape(inner, weight, array)) for weight, array in zip(own, arrays, strict=True)]
    return fitted


def _ordered_by_name(layer: Any, names: list[str]) -> list[Any] | None:
    """The weights of an inner model, if the stored names tell each apart. Their order depends on what was frozen."""
    if not isinstance(layer, keras.Model):
        return None
    known = {f"{inner.name}_{weight.name}": weight for inner in all_layers(layer) for weight in inner.weights}
    found = [known.get(valid_name(name.partition(":")[0])) for name in names]
    return found if len({id(weight) for weight in found if weight is not None}) == len(names) else None


def _from_cudnn(cell: Any, arrays: list[Array]) -> list[Array]:
    """cuDNN's layers stored each gate's matrix transposed, and two biases in a row."""
    gates = 4 if isinstance(cell, keras.layers.LSTMCell) else 3 if isinstance(cell, keras.layers.GRUCell) else 0
    if not gates or len(arrays) != 3 or arrays[2].shape != (2 * gates * cell.units,):
        return arrays
    kernel, recurrent = (np.hstack([m.reshape(m.shape[::-1]).T for m in np.hsplit(a, gates)]) for a in arrays[:2])
    bias = arrays[2].reshape(2, -1)
    return [kernel, recurrent, bias.sum(0) if gates == 4 else bias]
