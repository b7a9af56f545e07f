"""Whose types a caller gets, in the few places where `tl` and TensorFlow promise different ones for the same object.

They are a shape of unknown rank, a scalar string's `numpy()`, and how things print. Until `tensorlet.compat` is
imported, all get those of `tl`. After that the module that asks decides, so that a library on `tl` and one on `tf` can
share a process.
"""

import sys
from types import ModuleType
from typing import Any

import numpy as np

_PACKAGE = "tensorlet"


class Offered:
    """What `tensorlet.compat` has turned on."""

    tensorflow = False
    dimensions = False
    """Whether the shapes of a graph's tensors hold Dimensions, as in TensorFlow 1."""
    identity_of_tensors = False
    """Whether `==` compares all tensors by identity, as in TensorFlow 1, and not only those of a graph."""


def _libraries_of_caller() -> tuple[bool, bool]:
    """Whether the module that called the function which asks has imported TensorFlow, and whether `tl`."""
    caller = sys._getframe(2).f_back
    names: dict[str, Any] = caller.f_globals if caller else {}
    if str(names.get("__name__")).partition(".")[0] == _PACKAGE:
        return False, True
    modules = {vars(value).get("__name__", "") for value in list(names.values()) if issubclass(type(value), ModuleType)}
    return any(name.startswith(("tensorflow", f"{_PACKAGE}.compat")) for name in modules), _PACKAGE in modules


def caller_expects_tensorflow() -> bool:
    """Whether the code that called the calling function is outside this package, and does not use `tl` alone."""
    return Offered.tensorflow and _libraries_of_caller() != (False, True)


def caller_uses_only_tensorflow() -> bool:
    """Whether that code has imported TensorFlow and not `tl`. The standard library, which works for both, has not."""
    return Offered.tensorflow and _libraries_of_caller() == (True, False)


def scalar_string(value: Any) -> Any:
    """A string of rank 0 as the caller of the calling function expects it."""
    tensorflow, tl = _libraries_of_caller() if Offered.tensorflow else (False, True)
    return (ScalarString(value.item()) if tensorflow else value.copy()) if tl else value.item()


class ScalarString(np.bytes_):  # type: ignore[misc]
    """For code that uses both: TensorFlow's `bytes`, with the members of the array of rank 0 that `tl` promises.

    NumPy cannot make an array of any other subclass of `bytes`.
    """

    __slots__ = ()
    __repr__, __str__ = bytes.__repr__, bytes.__str__

    def item(self) -> bytes:  # type: ignore[override]
        return bytes.__getitem__(self, slice(None))

    tolist = item

    def __getitem__(self, key: Any) -> Any:
        return self.item() if type(key) is tuple and not key else bytes.__getitem__(self, key)

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (self.item(),)
