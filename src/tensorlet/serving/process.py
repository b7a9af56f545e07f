"""Keeps the process quick while a model loads, and small after one has gone."""

import contextlib
import ctypes
import gc
import sys
from collections.abc import Iterator

# Loading is mostly Python. The event loop waits for the GIL after each system call, by default 5 ms each time.
_LOADING_SWITCH_SECONDS = 5e-5
_usual_switch_seconds = sys.getswitchinterval()
_loads = 0


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """For the event loop to enter while a thread loads a model."""
    global _loads
    _loads += 1
    sys.setswitchinterval(_LOADING_SWITCH_SECONDS)
    try:
        yield
    finally:
        _loads -= 1
        if not _loads:
            sys.setswitchinterval(_usual_switch_seconds)


def freeze_modules() -> None:
    """Spares each later collection, which stops all threads, the walk through what the imports have made."""
    gc.collect()
    gc.freeze()


def give_memory_back() -> None:
    """glibc keeps freed memory for the process until it is asked. Other allocators return it by themselves."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
