"""Stand-ins for the layers and functions of Keras 2 that Keras 3 dropped or changed."""

import math
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.src.backend.common import global_state

from tensorlet.keras.legacy.configs import PACKAGE, Config

registered = keras.saving.register_keras_serializable(PACKAGE)


@registered
def hard_sigmoid(x: Any) -> Any:
    """Keras 2's, with the slope 0.2. That of Keras 3 is 1/6."""
    return ops.clip(ops.convert_to_tensor(x) * 0.2 + 0.5, 0.0, 1.0)


@registered
class TimeMajor(keras.layers.Wrapper):
    """A recurrent layer on sequences whose first axis is time."""

    def build(self, sequences_shape: tuple[int | None, ...]) -> None:
        steps, batch, *features = sequences_shape
        self.layer.build((batch, steps, *features))

    def call(self, sequences: Any, initial_state: Any = None, mask: Any = None, training: bool = False) -> Any:
        mask = None if mask is None else ops.swapaxes(mask, 0, 1)
        results = self.layer(ops.swapaxes(sequences, 0, 1), initial_state=initial_state, mask=mask, training=training)
        if not self.layer.return_sequences:
            return results
        # States have no axis of time.
        return keras.tree.map_structure(lambda x: ops.swapaxes(x, 0, 1) if ops.ndim(x) > 2 else x, results)

    def compute_mask(self, sequences: Any, mask: Any) -> Any:
        return self.layer.compute_mask(sequences, mask)

    def compute_output_shape(self, sequences_shape: tuple[int | None, ...]) -> Any:
        steps, batch, *features = sequences_shape
        shapes = self.layer.compute_output_shape((batch, steps, *features))
        return keras.tree.map_shape_structure(lambda s: (s[1], s[0], *s[2:]) if len(s) > 2 else s, shapes)


class _LocallyConnected(keras.Layer):
    """A convolution with a kernel of its own for each place."""

    def __init__(self, name: str, trainable: bool = True, dtype: Any = None, **arguments: Any) -> None:
        regularizer = keras.regularizers.get(arguments.get("activity_regularizer"))
        super().__init__(name=name, trainable=trainable, dtype=dtype, activity_regularizer=regularizer)
        self._arguments = arguments
        self._activation = keras.activations.get(arguments.get("activation"))
        self._channels_first = arguments.get("data_format") == "channels_first"

    def build(self, input_shape: tuple[int, ...]) -> None:
        window, strides, filters = (self._arguments[key] for key in ("kernel_size", "strides", "filters"))
        flat = np.arange(math.prod(input_shape[1:])).reshape(input_shape[1:])
        axes = tuple(range(self._channels_first, self._channels_first + len(window)))
        patches = np.lib.stride_tricks.sliding_window_view(flat, tuple(window), axes)
        patches = np.moveaxis(patches, 0, len(axes)) if self._channels_first else np.moveaxis(patches, len(axes), -1)
        patches = patches[tuple(slice(None, None, stride) for stride in strides)]
        self._places = patches.shape[: len(axes)]
        self._patches = patches.reshape(math.prod(self._places), -1)
        self.kernel = self._add("kernel", (*self._patches.shape, filters))
        self.bias = self._add("bias", (*self._places, filters)) if self._arguments["use_bias"] else None

    def _add(self, name: str, shape: tuple[int, ...]) -> Any:
        kinds = ("initializer", "regularizer", "constraint")
        return self.add_weight(shape, name=name, **{kind: self._arguments.get(f"{name}_{kind}") for kind in kinds})

    def call(self, inputs: Any) -> Any:
        patches = ops.take(ops.reshape(inputs, (-1, math.prod(inputs.shape[1:]))), self._patches, axis=1)
        outputs = ops.reshape(
            ops.einsum("bpi,pio->bpo", patches, self.kernel), (-1, *self._places, self.kernel.shape[2])
        )
        if self._channels_first:
            outputs = ops.moveaxis(outputs, -1, 1)
        # Keras 2 reshapes the bias for channels first, and does not transpose it.
        return self._activation(outputs if self.bias is None else outputs + ops.reshape(self.bias, outputs.shape[1:]))

    def get_config(self) -> Config:
        return {"name": self.name, "trainable": self.trainable, **self._arguments}


@registered
class LocallyConnected1D(_LocallyConnected):
    pass


@registered
class LocallyConnected2D(_LocallyConnected):
    pass


class _RandomSize(keras.Layer):
    """While training, stretches images along one axis by a random factor."""

    axis: int

    def __init__(self, factor: Any, interpolation: str = "bilinear", seed: int | None = None, **others: Any) -> None:
        super().__init__(**others)
        self._bounds = factor if isinstance(factor, list | tuple) else (-factor, factor)
        self._interpolation, self._seeds = interpolation, keras.random.SeedGenerator(seed)

    def call(self, images: Any, training: bool = False) -> Any:
        if not training:
            return images
        size = list(ops.shape(images)[-3:-1])
        factor = 1 + keras.random.uniform((), *self._bounds, seed=self._seeds)
        size[self.axis] = ops.cast(factor * ops.cast(size[self.axis], "float32"), "int32")
        return ops.image.resize(images, size, self._interpolation)

    def compute_output_shape(self, images_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return tuple(None if axis == len(images_shape) + self.axis - 1 else n for axis, n in enumerate(images_shape))


@registered
class RandomHeight(_RandomSize):
    axis = -2


@registered
class RandomWidth(_RandomSize):
    axis = -1


@registered
class Lambda(keras.layers.Lambda):
    """Keras's own, but stored bytecode finds the names of its module and the custom objects, as it did in Keras 2."""

    @classmethod
    def from_config(cls, config: Config, custom_objects: Config | None = None, safe_mode: bool | None = None) -> Any:
        module = sys.modules.get(config.pop("module", None) or "")
        is_bytecode = config["function"].get("class_name") == "__lambda__"
        layer = super().from_config(config, custom_objects, safe_mode)  # It refuses bytecode in safe mode.
        if is_bytecode:
            usual = {"keras": keras, "K": keras.backend, "np": np, "tf": sys.modules.get("tensorflow")}
            names = usual | (vars(module) if module else {}) | custom_objects_in_scope()
            old = layer.function
            layer.function = types.FunctionType(old.__code__, names, None, old.__defaults__, old.__closure__)
        return layer


def custom_objects_in_scope() -> Config:
    """Those that are registered, and those of the enclosing `custom_object_scope`."""
    return {
        **keras.saving.get_custom_objects(),
        **(global_state.get_global_attribute("custom_objects_scope_dict") or {}),
    }


def all_layers(layer: Any) -> list[Any]:
    """A layer and those in it, each after the one that holds it."""
    return list(layer._flatten_layers())  # Private: Keras has no other way to list them.


def passing_masks(build: Callable[[], Any]) -> Any:
    """Builds a model whose recurrent layers hand their mask to the next layer, as all did before Keras 3.16."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* this layer does not support masking")
        model = build()
    for layer in all_layers(model):
        if isinstance(layer, keras.layers.RNN | keras.layers.Bidirectional):
            layer.supports_masking = True
    return model
