"""Applying an op for a public function, and making the functions that differ only by their op."""

import inspect
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from tensorlet.api import dispatch
from tensorlet.api.raw import outputs_type
from tensorlet.core import registry
from tensorlet.core.apply import apply_named, current_mode
from tensorlet.core.tensor import Tensor

_F = TypeVar("_F", bound=Callable[..., Any])


def one(name: str | None, op: str, /, *inputs: Any, **attrs: Any) -> Tensor:
    """Applies an op that has one output."""
    return apply_named(name, op, *inputs, **attrs)  # type: ignore[no-any-return]


def several(name: str | None, op: str, /, *inputs: Any, **attrs: Any) -> Any:
    """Applies an op that has several outputs, and gives them as a named tuple."""
    return outputs_type(registry.lookup(op))(*apply_named(name, op, *inputs, **attrs))


def named(result: Tensor, name: str | None) -> Tensor:
    """The result under a name, which only a graph has a use for."""
    return result if name is None or current_mode().is_eager else one(name, "Identity", result)


def described(function: _F, op: str) -> _F:
    function.__doc__ = f"Applies the op {op}."
    return function


def name_functions(namespace: dict[str, Any]) -> None:
    """Names what factories made after the variables that hold it, since Keras and pickle go by a function's name."""
    for name, function in namespace.items():
        if inspect.isfunction(function) and "<locals>" in function.__qualname__:
            function.__name__ = function.__qualname__ = name
            function.__module__ = namespace["__name__"]


class Unary(Protocol):
    def __call__(self, x: Any, name: str | None = None) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x: Any, y: Any, name: str | None = None) -> Tensor: ...


class Activation(Protocol):
    def __call__(self, features: Any, name: str | None = None) -> Tensor: ...


class OfInput(Protocol):
    def __call__(self, input: Any, name: str | None = None) -> Tensor: ...


def unary(op: str) -> Unary:
    return dispatch.elementwise(described(lambda x, name=None: one(name, op, x), op))


def binary(op: str) -> Binary:
    return dispatch.elementwise(described(lambda x, y, name=None: one(name, op, x, y), op))


def activation(op: str) -> Activation:
    return dispatch.elementwise(described(lambda features, name=None: one(name, op, features), op))


def of_input(op: str) -> OfInput:
    return described(lambda input, name=None: one(name, op, input), op)
