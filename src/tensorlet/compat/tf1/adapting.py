"""Gives a function of TensorFlow 2 the parameters that it had in TensorFlow 1."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from tensorlet.compat.namespaces import tf
from tensorlet.core import errors


def adapted(path: str, parameters: str, **defaults: Any) -> Callable[..., Any]:
    """The function at `path`, taking these parameters in this order.

    "old>new" passes one under another name, and "hint>" drops one that changes no result. An argument that is absent or
    None takes its value from `defaults`, or else from the function.
    """
    pairs = [word.partition(">") for word in parameters.split()]
    names = {old: new if arrow else old for old, arrow, new in pairs}
    title = path.rpartition(".")[2]
    find = functools.cache(lambda: operator.attrgetter(path)(tf))

    def function(*args: Any, **kwargs: Any) -> Any:
        positional = dict(zip(names, args, strict=False))
        if len(args) > len(names) or not kwargs.keys() <= names.keys() - positional.keys():
            raise errors.BadTypeError(
                f"{title}({', '.join(names)}) got {len(args)} arguments and {errors.choices(kwargs)}"
            )
        passed: dict[str, Any] = {}
        for old, value in {**positional, **kwargs}.items():
            if value is not None and (new := names[old]):
                if new in passed:
                    raise errors.BadValueError(f"{title} got {new!r} under two names")
                passed[new] = value
        return find()(**{**defaults, **passed})

    function.__name__ = function.__qualname__ = title
    function.__doc__ = f"`tf.{path}`, taking ({', '.join(names)})."
    return function
