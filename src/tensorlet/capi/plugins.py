"""Code of the host's that asks to be part of the runtime: libraries, which cannot be, and log listeners."""

import ctypes
import os
from typing import NoReturn

from tensorlet.core import errors
from tensorlet.ops.control import messages


def _refuse(path: str, kind: str, advice: str) -> NoReturn:
    if os.sep in path and not os.path.exists(path):
        raise errors.NotFoundError(f"there is no library {path!r}")
    raise errors.UnimplementedError(
        f"cannot load {path!r}: a library of {kind} is built on the internals of TensorFlow, which Tensorlet does not "
        f"have. {advice}"
    )


def TF_LoadLibrary(path: str) -> NoReturn:
    _refuse(path, "custom ops", "Feed the tensors that those ops produce, or export the model without them.")


def TF_LoadPluggableDeviceLibrary(path: str) -> NoReturn:
    _refuse(path, "devices", "TFE_RegisterCustomDevice adds a device.")


def TF_RegisterFilesystemPlugin(path: str) -> NoReturn:
    _refuse(path, "file systems", "Any scheme that fsspec serves works once its package is installed.")


def TF_RegisterLogListener(address: int) -> None:
    messages.LISTENERS.append(ctypes.CFUNCTYPE(None, ctypes.c_char_p)(address))
