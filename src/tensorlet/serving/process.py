"""Keeps the process quick while a model loads, and small after one has gone."""

import contextlib
import ctypes
import functools
import gc
import sys
from collections.abc import Iterator
from typing import Any

# Loading is mostly Python. The event loop waits for the GIL after each system call, by default 5 ms each time.
_LOADING_SWITCH_SECONDS = 5e-5
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MAX_REUSED_BYTES = 4 << 20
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


def prepare() -> None:
    """For a process that is about to do nothing but serve."""
    gc.collect()
    gc.freeze()  # Later collections, which stop all threads, skip what the imports have made.
    if mallopt := _from_glibc("mallopt"):
        # By default, the copies of each large message are made in fresh pages, at a sixth of such a request's time.
        mallopt(_M_MMAP_THRESHOLD, _MAX_REUSED_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 2 * _MAX_REUSED_BYTES)


def give_memory_back() -> None:
    """glibc keeps freed memory for the process until it is asked. Other allocators return it by themselves."""
    gc.collect()
    if malloc_trim := _from_glibc("malloc_trim"):
        malloc_trim(0)


@functools.cache
def _from_glibc(name: str) -> Any:
    return getattr(ctypes.CDLL(None), name, None) if sys.platform == "linux" else None
