"""The members that layers, models, optimisers and symbolic tensors had in Keras 2."""

import sys
from types import FunctionType
from typing import Any

import keras
import numpy as np

from tensorlet.core.shapes import TensorShape
from tensorlet.keras.legacy.op_layers import slice_symbolically


def _sole(items: Any) -> Any:
    return items[0] if isinstance(items, list) and len(items) == 1 else items


def _shapes(tensors: Any) -> Any:
    return keras.tree.map_structure(lambda tensor: tuple(tensor.shape), tensors)


class _Layer:
    @property
    def input_shape(self: Any) -> Any:
        return _shapes(self.input)

    @property
    def output_shape(self: Any) -> Any:
        return _shapes(self.output)

    @property
    def inbound_nodes(self: Any) -> Any:
        return self._inbound_nodes

    def get_input_at(self: Any, node_index: int) -> Any:
        return _sole(self._inbound_nodes[node_index].input_tensors)

    def get_output_at(self: Any, node_index: int) -> Any:
        return _sole(self._inbound_nodes[node_index].output_tensors)


class _Model:
    @property
    def input_names(self: Any) -> list[str]:
        return [tensor.name for tensor in self.inputs]

    def reset_states(self: Any) -> None:
        for layer in self._flatten_layers(include_self=False):
            if isinstance(layer, keras.layers.RNN) and layer.stateful:
                layer.reset_state()

    def fit_generator(self: Any, generator: Any, steps_per_epoch: Any = None, epochs: int = 1, **keywords: Any) -> Any:
        return self.fit(generator, steps_per_epoch=steps_per_epoch, epochs=epochs, **keywords)

    def evaluate_generator(self: Any, generator: Any, steps: Any = None, verbose: int = 0, **keywords: Any) -> Any:
        return self.evaluate(generator, steps=steps, verbose=verbose, **keywords)

    def predict_generator(self: Any, generator: Any, steps: Any = None, verbose: int = 0, **keywords: Any) -> Any:
        return self.predict(generator, steps=steps, verbose=verbose, **keywords)

    def _make_predict_function(self: Any) -> None:
        self.make_predict_function()


class _Sequential:
    def predict_proba(self: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
        return self.predict(x, batch_size, verbose)

    def predict_classes(self: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
        scores = self.predict(x, batch_size, verbose)
        return scores.argmax(-1) if scores.shape[-1] > 1 else (scores > 0.5).astype(np.int32)


class _Metric:
    def reset_states(self: Any) -> None:
        self.reset_state()


class _Optimizer:
    @property
    def lr(self: Any) -> Any:
        return self.learning_rate

    @lr.setter
    def lr(self: Any, value: Any) -> None:
        self.learning_rate = value


class _KerasTensor:
    @property
    def shape(self: Any) -> Any:
        """Keras itself needs a plain tuple, apart from the functions that it kept from Keras 2."""
        caller = sys._getframe(1).f_globals.get("__name__", "")
        is_keras = caller.startswith(("keras.src.", "tensorlet.")) and not caller.startswith("keras.src.legacy.backend")
        return self._shape if is_keras else TensorShape(self._shape)

    def __getitem__(self: Any, key: Any) -> Any:
        return slice_symbolically(self, key)

    def get_shape(self: Any) -> TensorShape:
        return TensorShape(self.shape)


def add_old_members() -> None:
    for old in (_Layer, _Model, _Sequential, _Metric, _Optimizer, _KerasTensor):
        kind = getattr(keras, old.__name__[1:])
        for name, member in vars(old).items():
            if isinstance(member, property | FunctionType) and (name not in vars(kind) or old is _KerasTensor):
                setattr(kind, name, member)


def model_from_config(config: dict[str, Any], custom_objects: dict[str, Any] | None = None) -> Any:
    kind = keras.Sequential if config["class_name"] == "Sequential" else keras.Model
    return kind.from_config(config["config"], custom_objects)
