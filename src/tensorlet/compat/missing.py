"""What stands for a name that TensorFlow has and Tensorlet lacks."""

import abc
import linecache
import sys
from typing import Any, NoReturn

from tensorlet.core import errors


class MissingNameError(errors.UnimplementedError, NotImplementedError):
    """A part of TensorFlow that Tensorlet lacks was used."""


def refuse(what: str, advice: str = "") -> NoReturn:
    raise MissingNameError(f"Tensorlet does not support {what}{advice and '; ' + advice}")


class Missing(abc.ABCMeta):
    """Its instances are classes, so a module can name them in bases, annotations, defaults and decorators.

    Calling one raises an error that names it. So does calling a subclass, a member, or a function that it decorated.
    """

    missing_name: str

    def __call__(cls, *args: Any, **keywords: Any) -> Any:
        caller = sys._getframe(1)
        head, _, arguments = linecache.getline(caller.f_code.co_filename, caller.f_lineno).lstrip().partition("(")
        if head.startswith("@") and f"{cls.__name__}(" not in arguments:
            return cls
        refuse(cls.missing_name)

    def __getattr__(cls, name: str) -> Any:
        own_name = vars(cls).get("missing_name", "")
        if not own_name or name.startswith("__" if own_name.startswith("tf.python.") else "_"):
            raise AttributeError(f"type object {cls.__name__!r} has no attribute {name!r}")
        member = missing(f"{cls.missing_name}.{name}")
        setattr(cls, name, member)
        return member

    def __getitem__(cls, key: Any) -> Any:
        return cls

    def __iter__(cls) -> NoReturn:
        refuse(cls.missing_name)

    def __repr__(cls) -> str:
        return f"<{cls.missing_name}, which Tensorlet does not support>"


def missing(name: str) -> Missing:
    return Missing(name.rpartition(".")[2], (), {"missing_name": name, "__doc__": "Tensorlet does not support this."})
