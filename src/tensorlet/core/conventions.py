"""Whose types a caller gets, in the few places where `tl` and TensorFlow promise different ones for the same object.

They are a shape of unknown rank, a scalar string's `numpy()`, and reprs. Until `tensorlet.compat` is imported, all get
those of `tl`. After that the module that asks decides, so that a library on `tl` and one on `tf` can share a process.
"""

import sys
from typing import Any

_PACKAGE = "tensorlet"
_offers: list[bool] = []


def offer_tensorflow() -> None:
    _offers.append(True)


def caller_expects_tensorflow() -> bool:
    """Whether the code that called the calling function is outside this package, and does not use `tl` alone."""
    if not _offers:
        return False
    names: dict[str, Any] = sys._getframe(2).f_globals
    if str(names.get("__name__")).partition(".")[0] == _PACKAGE:
        return False
    modules = {vars(value).get("__name__", "") for value in list(names.values()) if issubclass(type(value), type(sys))}
    return _PACKAGE not in modules or any(name.startswith(("tensorflow", f"{_PACKAGE}.compat")) for name in modules)
