"""What a built layer could take on in Keras 2: a `tf.Variable` as a weight, and a symbolic tensor as a loss."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
from keras.src.backend.common import global_state
from keras.src.models import Functional
from keras.src.ops.function import map_graph

from tensorlet.compat.keras2.wrapping import Method, wraps_method
from tensorlet.compat.missing import refuse
from tensorlet.runtime.variable import Variable

_GRAPH_MEMBERS = ("_nodes", "_nodes_by_depth", "_operations", "_operations_by_depth")
"""Private to a functional model, which has no other way to take a further node."""


@wraps_method(keras.Layer, "__setattr__")
def _set_attribute(original: Method, layer: Any, /, name: str, value: Any) -> None:
    """A `tf.Variable` that a layer holds is one of its weights."""
    original(layer, name, value)
    for held in value if type(value) in (list, tuple) else [value]:
        is_own = isinstance(held, Variable) and not type(layer).__module__.startswith("keras.src.")
        if is_own and hasattr(layer, "_trainable") and all(weight.wrapped is not held for weight in layer.weights):
            _adopt(layer, held)


@contextlib.contextmanager
def _unlocked(layer: Any) -> Iterator[None]:
    tracker = layer._tracker  # Private: Keras 3 takes no new state once a layer is built.
    was_locked, tracker.locked = tracker.locked, False
    try:
        yield
    finally:
        tracker.locked = was_locked


def _adopt(layer: Any, variable: Variable) -> None:
    scope = global_state.get_global_attribute("stateless_scope")
    global_state.set_global_attribute("stateless_scope", None)  # It has its value, and need not wait for the scope.
    try:
        weight = keras.Variable(variable, trainable=variable.trainable, name=variable.name[:-2].rpartition("/")[2])
    finally:
        global_state.set_global_attribute("stateless_scope", scope)
    with _unlocked(layer):
        layer._track_variable(weight)  # Private: `add_weight` would make another variable.


@keras.saving.register_keras_serializable("tensorlet")
class AddLoss(keras.Layer):  # type: ignore[misc]
    def call(self, loss: Any) -> Any:
        # Keras 2 showed the mean of a loss that is no scalar, and followed the gradient of its sum.
        total, fixed = keras.ops.sum(loss), keras.ops.stop_gradient
        self.add_loss(fixed(keras.ops.mean(loss)) + (total - fixed(total)))
        return loss


@wraps_method(Functional, "add_loss")
def _add_loss(original: Method, model: Any, /, loss: Any) -> None:
    """A symbolic loss becomes a layer beside the outputs, so that it sees the same random numbers as they do."""
    if not isinstance(loss, keras.KerasTensor):
        refuse("add_loss on a functional model for what is not a symbolic tensor", "call it in a layer")
    ends = [*model.outputs, *(layer.output for layer in model.layers if isinstance(layer, AddLoss)), AddLoss()(loss)]
    with _unlocked(model):
        for name, value in zip(_GRAPH_MEMBERS, map_graph(model.inputs, ends), strict=True):
            setattr(model, name, value)
