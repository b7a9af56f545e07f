"""Whose types a caller gets, in the few places where `tl` and TensorFlow promise different ones for the same object.

They are a shape of unknown rank, a scalar string's `numpy()`, and how things print. Until `tensorlet.compat` is
imported, all get those of `tl`. After that the module that asks decides, so that a library on `tl` and one on `tf` can
share a process.
"""

import sys
from types import ModuleType
from typing import Any

_PACKAGE = "tensorlet"


class Offered:
    """What `tensorlet.compat` has turned on."""

    tensorflow = False
    dimensions = False
    """Whether the shapes of a graph's tensors hold Dimensions, as in TensorFlow 1."""
    identity_of_tensors = False
    """Whether `==` compares all tensors by identity, as in TensorFlow 1, and not only those of a graph."""


def caller_expects_tensorflow() -> bool:
    """Whether the code that called the calling function is outside this package, and does not use `tl` alone."""
    if not Offered.tensorflow:
        return False
    caller = sys._getframe(1).f_back
    names: dict[str, Any] = caller.f_globals if caller else {}
    if str(names.get("__name__")).partition(".")[0] == _PACKAGE:
        return False
    modules = {vars(value).get("__name__", "") for value in list(names.values()) if issubclass(type(value), ModuleType)}
    return _PACKAGE not in modules or any(name.startswith(("tensorflow", f"{_PACKAGE}.compat")) for name in modules)


class ScalarString(bytes):
    """TensorFlow's `bytes`, which also has the members of the array of rank 0 that `tl` promises."""

    __slots__ = ()
    shape, ndim, size = (), 0, 1

    def item(self) -> bytes:
        return bytes(self)

    tolist = item

    def __getitem__(self, key: Any) -> Any:
        return self.item() if type(key) is tuple and not key else super().__getitem__(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (self.item(),)
