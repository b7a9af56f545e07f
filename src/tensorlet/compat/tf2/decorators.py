"""`tf_decorator` and `tf_inspect`. Here a decorator is known by `__wrapped__`, as it is to Python's `inspect`."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

contextmanager, silence = contextlib.contextmanager, contextlib.nullcontext


class _Decorator(NamedTuple):
    decorated_target: Any
    decorator_argspec: Any


def make_decorator(
    target: Any,
    decorator_func: Any,
    decorator_name: str | None = None,
    decorator_doc: str = "",
    decorator_argspec: Any = None,
) -> Any:
    functools.update_wrapper(decorator_func, target, updated=())
    decorator_func._tf_decorator = _Decorator(target, decorator_argspec)  # Private: TensorFlow's own mark.
    return decorator_func


def unwrap(maybe_tf_decorator: Any) -> tuple[list[_Decorator], Any]:
    """The decorators, outermost first, and the function inside them."""
    decorators, inner = [], maybe_tf_decorator
    while isinstance(decorator := getattr(inner, "_tf_decorator", None), _Decorator):
        decorators.append(decorator)
        inner = decorator.decorated_target
    return decorators, inner


def getfullargspec(obj: Callable[..., Any]) -> Any:
    declared = (decorator.decorator_argspec for decorator in unwrap(obj)[0])
    found = next(filter(None, declared), None) or inspect.getfullargspec(inspect.unwrap(obj))
    is_ours = str(getattr(obj, "__module__", "")).startswith("tensorlet.")
    return found._replace(annotations={}) if is_ours else found  # TensorFlow's functions have none.


class ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


def getargspec(obj: Callable[..., Any]) -> ArgSpec:
    return ArgSpec(*getfullargspec(obj)[:4])


def __getattr__(name: str) -> Any:
    return getattr(inspect, name)
