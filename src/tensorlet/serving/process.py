"""Keeps the process quick under load and while a model loads, and small after one has gone."""

import contextlib
import ctypes
import functools
import gc
import os
import sys
from collections.abc import Iterator
from typing import Any

# A thread needs the GIL for moments between its calls. By default its core would idle for 5 ms while the loop parses.
_SERVING_SWITCH_SECONDS = 2e-4
# Loading is mostly Python. The event loop waits for the GIL after each system call, by default 5 ms each time.
_LOADING_SWITCH_SECONDS = 5e-5
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# Each thread's heap may keep this much free. orjson reserves twelve times the size of the text that it parses.
_MAX_REUSED_BYTES = 8 << 20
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


@contextlib.contextmanager
def without_preemption() -> Iterator[None]:
    """When this thread wakes, or one that it starts meanwhile, Linux lets a running thread finish its turn first.

    By default the woken thread takes the event loop's core, often only to wait for the GIL, or to report one event.
    """
    is_changed = _change_policy("SCHED_OTHER", "SCHED_BATCH")
    try:
        yield
    finally:
        if is_changed:
            _change_policy("SCHED_BATCH", "SCHED_OTHER")


def _change_policy(old: str, new: str) -> bool:
    """A policy that the operator has chosen stays, and a sandbox may refuse any."""
    with contextlib.suppress(OSError):
        if sys.platform == "linux" and os.sched_getscheduler(0) == getattr(os, old):
            os.sched_setscheduler(0, getattr(os, new), os.sched_param(0))
            return True
    return False


def prepare() -> None:
    """For a process that is about to do nothing but serve."""
    global _usual_switch_seconds
    sys.setswitchinterval(_usual_switch_seconds := _SERVING_SWITCH_SECONDS)
    gc.collect()
    gc.freeze()  # Later collections, which stop all threads, skip what the imports have made.
    if mallopt := _from_glibc("mallopt"):
        # By default, the copies of each large message are made in fresh pages, at a sixth of such a request's time.
        mallopt(_M_MMAP_THRESHOLD, _MAX_REUSED_BYTES)
        mallopt(_M_TRIM_THRESHOLD, _MAX_REUSED_BYTES)


def give_memory_back() -> None:
    """glibc keeps freed memory for the process until it is asked. Other allocators return it by themselves."""
    gc.collect()
    if malloc_trim := _from_glibc("malloc_trim"):
        malloc_trim(0)


@functools.cache
def _from_glibc(name: str) -> Any:
    return getattr(ctypes.CDLL(None), name, None) if sys.platform == "linux" else None
