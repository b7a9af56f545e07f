"""How Keras 3's methods come to take what Keras 2's did: each is wrapped in a function that maps the arguments."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import keras

Method: TypeAlias = Callable[..., Any]

_wrappers: list[tuple[Any, str, Method]] = []


def wraps_method(owners: Any, *names: str) -> Callable[[Method], Method]:
    """Marks a function that takes the original method, and then the arguments."""

    def mark(function: Method) -> Method:
        _wrappers.extend((owner, name, function) for owner in keras.tree.flatten(owners) for name in names)
        return function

    return mark


def wrap_marked_methods() -> None:
    def wrap(original: Method, function: Method) -> Method:
        wrapper: Any = functools.wraps(original)(lambda *args, **keywords: function(original, *args, **keywords))
        wrapper.__signature__ = inspect.signature(original)  # Keras reads it in a way that ignores `wraps`.
        return wrapper  # type: ignore[no-any-return]

    for owner, name, function in _wrappers:
        setattr(owner, name, wrap(getattr(owner, name), function))
