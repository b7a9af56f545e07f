"""The members that layers, models, optimisers and symbolic tensors had in Keras 2."""

import sys
from types import FunctionType
from typing import Any

import keras
import numpy as np
from keras.src.backend.common import KerasVariable

from tensorlet.autodiff.tape import GradientTape
from tensorlet.core import dtypes, errors
from tensorlet.core.shapes import TensorShape
from tensorlet.keras.legacy.op_layers import slice_symbolically


def _sole(items: Any) -> Any:
    return items[0] if isinstance(items, list) and len(items) == 1 else items


def _shapes(tensors: Any) -> Any:
    return keras.tree.map_structure(lambda tensor: tuple(tensor.shape), tensors)


class _CallableList(list[Any]):
    """For what was once a method."""

    def __call__(self) -> list[Any]:
        return list(self)


class _DTypeName(str):
    """Keras 3's name of a dtype, with the members of the DType that Keras 2 gave."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        return super().__getattribute__(name) if name.startswith("_") else getattr(dtypes.as_dtype(str(self)), name)


def _is_for_keras_3() -> bool:
    """Whether a property's reader is Keras itself, apart from the functions that it kept from Keras 2."""
    reader: str = sys._getframe(2).f_globals.get("__name__", "")
    return reader.startswith(("keras.src.", "tensorlet.")) and not reader.startswith("keras.src.legacy.backend")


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

    @property
    def metrics_names(self: Any) -> list[str]:
        return [metric.name for group in self.metrics for metric in getattr(group, "metrics", None) or [group]]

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
    @property
    def input(self: Any) -> Any:
        return _sole(self.inputs)

    @property
    def output(self: Any) -> Any:
        return _sole(self.outputs)

    @property
    def output_names(self: Any) -> list[str]:
        return [self.layers[-1].name]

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

    @property
    def variables(self: Any) -> Any:
        return _CallableList(self._variables)

    def minimize(self: Any, loss: Any, var_list: Any, tape: Any = None) -> None:
        if callable(loss):
            with GradientTape() as tape:
                loss = loss()
        elif tape is None:
            raise errors.BadValueError("minimize needs a function for the loss, or the tape that recorded it")
        variables = list(var_list() if callable(var_list) else var_list)
        self.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))


class _Variable:
    @property
    def dtype(self: Any) -> Any:
        name = KerasVariable.dtype.fget(self)
        return name if _is_for_keras_3() else _DTypeName(name)

    def read_value(self: Any) -> Any:
        return self.as_tensor()

    def get_shape(self: Any) -> Any:
        return self.shape


class _KerasTensor:
    @property
    def shape(self: Any) -> Any:
        return self._shape if _is_for_keras_3() else TensorShape(self._shape)

    @property
    def dtype(self: Any) -> Any:
        return self._dtype if _is_for_keras_3() else _DTypeName(self._dtype)

    def __getitem__(self: Any, key: Any) -> Any:
        return slice_symbolically(self, key)

    def get_shape(self: Any) -> TensorShape:
        return TensorShape(self.shape)


def add_old_members() -> None:
    for old in (_Layer, _Model, _Sequential, _Metric, _Optimizer, _Variable, _KerasTensor):
        kind = getattr(keras, old.__name__[1:])
        for name, member in vars(old).items():
            if isinstance(member, property | FunctionType) and (name not in vars(kind) or old is _KerasTensor):
                setattr(kind, name, member)


def model_from_config(config: dict[str, Any], custom_objects: dict[str, Any] | None = None) -> Any:
    kind = keras.Sequential if config["class_name"] == "Sequential" else keras.Model
    return kind.from_config(config["config"], custom_objects)
