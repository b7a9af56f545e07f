"""How `tl.ragged` and `tl.sparse` give a function on plain tensors its meaning for composite ones.

@dispatch.overridable                      # Beside the function for plain tensors.
def concat(values, axis, name="concat"): ...

@dispatch.register(arrays.concat, RaggedTensor)
def _concat(values, axis, name=None): ...  # Gets the arguments as the caller gave them.
"""

import functools
import importlib
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

from tensorlet.core import errors
from tensorlet.core.tensor import CompositeTensor

_P = ParamSpec("_P")
_R = TypeVar("_R")
_F = TypeVar("_F", bound=Callable[..., Any])

# They register their handlers, and are imported when a function first meets a composite tensor.
_PROVIDERS = ("tensorlet.api.ragged", "tensorlet.api.sparse")

_handlers: dict[tuple[Callable[..., Any], type], Callable[..., Any]] = {}
_elementwise_handlers: dict[type, Callable[..., Any]] = {}
_general_handlers: dict[type, Callable[..., Any]] = {}


def _composite_in(arguments: Iterable[Any], kinds: type | tuple[()]) -> type | None:
    for argument in arguments:
        for item in argument if isinstance(argument, list | tuple) else (argument,):
            if isinstance(item, kinds) or type(item) in _general_handlers:
                return type(item)
    return None


def _dispatching(
    function: Callable[_P, _R], is_elementwise: bool, kinds: type | tuple[()] = CompositeTensor
) -> Callable[_P, _R]:
    @functools.wraps(function)
    def wrapper(*args: _P.args, **keywords: _P.kwargs) -> _R:
        try:
            return function(*args, **keywords)
        except Exception:
            # No composite tensor converts to a plain one, so only a call that failed needs a look at its arguments.
            if (kind := _composite_in((*args, *keywords.values()), kinds)) is None:
                raise
        return _handler(wrapper, kind, is_elementwise)(*args, **keywords)  # type: ignore[no-any-return]

    return wrapper


def _handler(function: Callable[..., Any], kind: type, is_elementwise: bool) -> Callable[..., Any]:
    if kind in _general_handlers:
        return functools.partial(_general_handlers[kind], function)
    for provider in _PROVIDERS:
        importlib.import_module(provider)
    if (function, kind) in _handlers:
        return _handlers[function, kind]
    if is_elementwise and kind in _elementwise_handlers:
        return functools.partial(_elementwise_handlers[kind], function)
    raise errors.BadValueError(f"{function.__name__} does not take a {kind.__name__}")


def overridable(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Lets `register` give the function a meaning for composite tensors, alone or in a list."""
    return _dispatching(function, False)


def elementwise(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """As `overridable`, for a function that works element by element, so that `register_elementwise` serves it too."""
    return _dispatching(function, True)


@functools.cache
def general(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """The function, as one that at least the handlers of `register_general` serve."""
    return function if hasattr(function, "__wrapped__") else _dispatching(function, False, ())


def register(function: Callable[..., Any], kind: type) -> Callable[[_F], _F]:
    """Decorates what stands in for `function` when the first composite tensor among its arguments is a `kind`."""
    return functools.partial(_enter, _handlers, (function, kind))


def register_elementwise(kind: type) -> Callable[[_F], _F]:
    """Decorates `handler(function, *args, **keywords)`, which stands in for every elementwise function."""
    return functools.partial(_enter, _elementwise_handlers, kind)


def register_general(kind: type) -> Callable[[_F], _F]:
    """As `register_elementwise`, but for every function, and a type of another library's."""
    return functools.partial(_enter, _general_handlers, kind)


def _enter(table: dict[Any, Callable[..., Any]], key: Any, handler: _F) -> _F:
    table[key] = handler
    return handler
