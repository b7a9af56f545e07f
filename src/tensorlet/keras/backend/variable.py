"""Keras's variables, each stored in one of ours."""

import threading
from typing import Any

from keras.src.backend.common import KerasVariable, in_stateless_scope

from tensorlet.core import errors
from tensorlet.core.apply import current_mode, device, state, using
from tensorlet.core.dtypes import DType
from tensorlet.core.gradients import IndexedSlices
from tensorlet.core.shapes import TensorShape
from tensorlet.core.tensor import SymbolicTensor, Tensor
from tensorlet.keras.backend.tensors import convert_to_tensor, outside_graphs
from tensorlet.runtime import variable
from tensorlet.runtime.context import current_context

# Given an int as their seed, these depend on nothing but the shape, and refuse none.
_PURE_INITIALIZERS = {
    *("GlorotNormal", "GlorotUniform", "HeNormal", "HeUniform", "LecunNormal", "LecunUniform", "VarianceScaling"),
    *("RandomNormal", "RandomUniform", "TruncatedNormal", "Orthogonal", "Ones", "Zeros"),
}
_lock = threading.RLock()


def _can_wait(initializer: Any, shape: tuple[int, ...]) -> bool:
    kind = type(initializer)
    is_pure = kind.__name__ in _PURE_INITIALIZERS and kind.__module__.startswith("keras.src.")
    is_refused = kind.__name__ == "Orthogonal" and len(shape) < 2
    return is_pure and not is_refused and isinstance(getattr(initializer, "seed", 0), int)


class Variable(KerasVariable, variable.VariableWrapper):
    """Its first value is computed when it is first read, so loading a model's weights draws no random ones."""

    _stored: variable.Variable | None = None
    _pending: Any = None
    """The initialiser that has yet to run, with the context and the device scope that the variable was made in."""

    __init__ = outside_graphs()(KerasVariable.__init__)

    @property
    def _value(self) -> variable.Variable | None:
        if self._pending is not None:
            self._settle()
        mode = variable.outermost_mode()
        if mode.is_eager or self._stored is None:
            return self._stored
        return mode.variable_class.borrow(mode, self._stored)  # type: ignore[attr-defined]

    @_value.setter
    def _value(self, value: variable.Variable | None) -> None:
        self._stored, self._pending = value, None

    @property
    def wrapped(self) -> variable.Variable:
        if (stored := self._value) is None:
            raise ValueError(
                f"the variable {self.path!r} was made in a stateless scope, and has no value until it ends"
            )
        return stored

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self._shape)

    @property
    def handle(self) -> Tensor:
        return self.wrapped.handle

    @KerasVariable.trainable.setter
    def trainable(self, value: bool) -> None:
        self._trainable = bool(value)
        if value and self._stored is not None:
            self._stored.trainable = True  # As on TensorFlow, tapes still watch a variable after it is frozen.

    def _settle(self, value: Tensor | None = None) -> None:
        with _lock:
            if self._pending is None:
                if value is not None:
                    self.wrapped.assign(value)
                return
            initializer, context, scope, trainable = self._pending
            with using(context), device(None), device(scope or None):
                first = initializer(self._shape, dtype=self._dtype) if value is None else value
                self._value = self._new_storage(first, trainable or self._trainable)

    def _new_storage(self, first: Any, trainable: bool) -> variable.Variable:
        return variable.Variable(first, trainable, name=self.path, dtype=self._dtype)

    def _initialize(self, value: Any) -> None:
        self._value = value if isinstance(value, variable.Variable) else self._new_storage(value, self._trainable)

    @outside_graphs()
    def _initialize_with_initializer(self, initializer: Any) -> None:
        if _can_wait(initializer, self._shape):
            variable.note_creation()
            self._pending = initializer, current_context(), state.device, self._trainable
        else:
            self._initialize(lambda: convert_to_tensor(initializer(self._shape, dtype=self._dtype), self._dtype))

    def assign(self, value: Any) -> Any:
        if variable.outermost_mode().is_eager or in_stateless_scope():
            return super().assign(value)
        if isinstance(value, SymbolicTensor):
            raise errors.UnimplementedError(
                f"Keras cannot change {self.path!r} in a session's graph, as dropout, batch normalisation and its "
                "optimisers do in training; use fit, or the layers and optimisers of tf.compat.v1"
            )
        with outside_graphs():
            return super().assign(value)

    def _direct_assign(self, value: Tensor) -> None:
        if self._pending is not None and current_mode().is_eager:
            self._settle(value)
        else:
            self.wrapped.assign(value)

    def assign_add(self, value: Any) -> Any:
        return self.wrapped.scatter_add(value) if self._takes_rows(value) else super().assign_add(value)

    def assign_sub(self, value: Any) -> Any:
        return self.wrapped.scatter_sub(value) if self._takes_rows(value) else super().assign_sub(value)

    def _takes_rows(self, value: Any) -> bool:
        return isinstance(value, IndexedSlices) and value.dtype.name == self._dtype and not in_stateless_scope()

    def _convert_to_tensor(self, value: Any, dtype: Any = None) -> Any:
        is_adopted = isinstance(value, variable.Variable) and self._shape is None and dtype in (None, value.dtype.name)
        return value if is_adopted else convert_to_tensor(value, dtype)

    def as_tensor(self, dtype: DType | None = None) -> Tensor:
        tensor: Tensor = self.value.as_tensor(dtype) if not in_stateless_scope() else convert_to_tensor(self.value)
        return tensor

    @outside_graphs()
    def numpy(self) -> Any:
        return self.as_tensor().numpy()
