"""The process around the library: its settings, errors as statuses, and calls back into C."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

from tensorlet.capi.abi import table
from tensorlet.core import errors, logs

ALLOW_FILES = "TENSORLET_ALLOW_FILES"
INSECURE = "TENSORLET_INSECURE"
# What a message says to a Python programmer, and what a user of the library can do instead.
_ADVICE = {
    "allow_files=True": f"{ALLOW_FILES}=1 in the environment",
    "Give credentials with TLS and either a token or mutual TLS, or accept": "Accept",
    "insecure=True (--insecure)": "insecure=True",
    "insecure=True": f"{INSECURE}=1 in the environment",
    "soft_placement=True": "allow_soft_placement in the config",
    "rename_prefix=True": "TF_ImportGraphDefOptionsSetUniquifyPrefix",
    "rename_nodes=True": "call TF_ImportGraphDefOptionsSetUniquifyNames",
    "Context.copy": "TFE_TensorHandleCopyToDevice",
}


class _Library:
    path: str
    memory: type
    """The class of the buffers that stand for the memory of a `TF_Tensor`."""


library = _Library()
_getenv = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.c_char_p)(("getenv", ctypes.pythonapi))
_lasting: dict[str, str] = {}


def attach(path: str, checksum: int, memory: type) -> tuple[Callable[[BaseException], tuple[int, str]], type]:
    """The library's first call. It gets what turns an exception into a status, and the error for a bad argument."""
    if checksum != table.checksum():
        raise ImportError("the library was written by another version of Tensorlet")
    library.path, library.memory = path, memory
    return _explain, errors.InvalidArgumentError


def _explain(error: BaseException) -> tuple[int, str]:
    match error:
        case errors.OpError():
            code, message = error.error_code, error.message
        case MemoryError():
            code, message = errors.Code.RESOURCE_EXHAUSTED, "there is not enough memory"
        case KeyboardInterrupt():
            code, message = errors.Code.CANCELLED, "the call was interrupted"
        case _:
            logs.get_logger(__name__).debug("A call from C failed", exc_info=error)
            code = errors.Code.INTERNAL
            message = f"{type(error).__name__}: {error}. This is a bug; {logs.VARIABLE}=debug prints a traceback."
    for theirs, ours in _ADVICE.items():
        message = message.replace(theirs, ours)
    return code, message.encode(errors="backslashreplace").decode().replace("\0", "\\0")


def is_enabled(variable: str) -> bool:
    """Asks C, as `os.environ` does not see what the host has set since Python started."""
    return (_getenv(os.fsencode(variable)) or b"").strip().lower() in (b"1", b"true", b"yes", b"on")


def lasting(name: str) -> str:
    """An equal string that is never freed, so that C may keep a pointer into it. For the few names of devices."""
    return _lasting.setdefault(name, name)


@functools.cache
def own_function(name: str, result: Any, *parameters: Any) -> Any:
    """One of the library's plain C functions."""
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.PyDLL(library.path)))


@contextlib.contextmanager
def c_status() -> Iterator[int]:
    """A `TF_Status` for a callback of the host's. An error in it is raised at the end."""
    address = ctypes.c_void_p
    status = own_function("TF_NewStatus", address)()
    try:
        yield status
        if code := own_function("TF_GetCode", ctypes.c_int, address)(status):
            message = own_function("TF_Message", ctypes.c_char_p, address)(status)
            raise errors.from_code(code, message.decode(errors="replace"))
    finally:
        own_function("TF_DeleteStatus", None, address)(status)


def object_at(address: int) -> Any:
    """The object that a handle stands for."""
    return ctypes.cast(address, ctypes.py_object).value


def take_object(address: int) -> Any:
    """The object of a handle that C gives up."""
    taken = object_at(address)
    ctypes.pythonapi.Py_DecRef(ctypes.c_void_p(address))
    return taken
