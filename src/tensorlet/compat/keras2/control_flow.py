"""Keras 2 traced a program's own losses and metrics with AutoGraph, so they may branch and loop on tensors."""

import functools
import types
from collections.abc import Callable
from typing import Any

import keras
from keras.src.losses.losses import LossFunctionWrapper

from tensorlet.core.apply import current_mode
from tensorlet.functions import autograph

_TRACED_METHODS = {keras.Loss: ("call",), keras.Metric: ("update_state", "result")}


def convert_losses_and_metrics() -> None:
    for base, names in _TRACED_METHODS.items():
        _convert_in_subclasses(base, names)
    call = LossFunctionWrapper.call

    def call_converted(loss: Any, y_true: Any, y_pred: Any) -> Any:
        """The loss keeps the function itself, which is what it saves."""
        return call(types.SimpleNamespace(**vars(loss) | {"fn": converted_in_traces(loss.fn)}), y_true, y_pred)

    LossFunctionWrapper.call = call_converted


def _convert_in_subclasses(base: Any, names: tuple[str, ...]) -> None:
    def on_subclass(cls: type[Any], /, **options: Any) -> None:
        super(base, cls).__init_subclass__(**options)
        for name in () if cls.__module__.startswith(("keras.src.", "tensorlet.")) else names:
            if isinstance(method := vars(cls).get(name), types.FunctionType):
                setattr(cls, name, functools.wraps(method)(converted_in_traces(method)))

    base.__init_subclass__ = classmethod(on_subclass)


def converted_in_traces(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **keywords: Any) -> Any:
        if current_mode().is_eager:
            return function(*args, **keywords)
        with autograph.tracking_losses():
            return autograph.convert(function)(*args, **keywords)

    return call
