"""Computing a dataset's elements ahead of their use, in threads."""

import collections
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

from tensorlet.core import errors
from tensorlet.core.cancellation import CancellationManager, Step, current_step
from tensorlet.core.concurrency import spawn, wait_until
from tensorlet.core.dtypes import Array
from tensorlet.ops.datasets.dataset import AUTOTUNE, PLAIN, Dataset, Element, Pull, dataset_of, dataset_op, scalar

# A buffer whose size is left to us holds this many elements, or fewer if they are large.
_MAX_AUTOTUNED_ELEMENTS = 64
_MAX_AUTOTUNED_BYTES = 32 << 20
# Threads that nobody takes elements from end, so that they keep no forgotten pipeline alive. A pull starts new ones.
_IDLE_SECONDS = 1.0
_JOIN_SECONDS = 1.0
_PENDING, _DROPPED = object(), object()

Work = Callable[[Element], Element | None]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ahead(pull: Pull, size: int, work: Work | None = None, threads: int = 1) -> Pull:
    """The same pass, with up to `size` elements made ahead. `work` transforms them side by side, and keeps their order.

    The threads end when it is dropped.
    """
    buffer = _Buffer(pull, size, work, threads)

    def take() -> Element | None:
        return buffer.take()

    weakref.finalize(take, buffer.close)
    return take


class _Buffer:
    """Its threads work outside any step, since an element may be meant for a later one than that which started them."""

    def __init__(self, pull: Pull, size: int, work: Work | None, threads: int) -> None:
        self._pull, self._work, self._thread_count = pull, work, threads
        self._is_autotuned = size == AUTOTUNE
        self._size = 2 if self._is_autotuned else size
        self._slots: collections.deque[list[Any]] = collections.deque()
        """In order, each with an element, an error, None for the end, or a mark."""
        self._is_exhausted = False
        self._pulling = threading.Lock()
        self._lock = threading.RLock()
        self._filled, self._emptied = threading.Condition(self._lock), threading.Condition(self._lock)
        self._threads: set[threading.Thread] = set()
        self._manager = CancellationManager()
        self._process = os.getpid()

    def take(self) -> Element | None:
        outcome = _DROPPED
        while outcome is _DROPPED:
            try:
                current_step().check()
                outcome = self._next_outcome()
            except BaseException:
                self._manager.cancel()  # What outlasted the caller's step may be endless.
                raise
        if isinstance(outcome, BaseException):
            try:
                raise outcome
            finally:
                del outcome  # Its traceback has this frame.
        return outcome  # type: ignore[return-value]

    def close(self) -> None:
        if self._process == os.getpid():
            self._manager.cancel()
            for thread in set(self._threads) - {threading.current_thread()}:
                thread.join(_JOIN_SECONDS)

    def _next_outcome(self) -> object:
        if self._process != os.getpid():
            raise errors.FailedPreconditionError("an iterator that works ahead cannot go on in a forked process")
        with self._lock:
            while not self._is_ready():
                self._start()
                wait_until(self._filled, lambda: self._is_ready() or not self._threads)
            if (outcome := self._slots[0][0]) is not None:
                self._slots.popleft()
                # Waking a thread for each element would cost more than many elements do.
                if len(self._slots) <= self._size // 2:
                    self._start()
                    self._emptied.notify()
            return outcome

    def _is_ready(self) -> bool:
        return bool(self._slots) and self._slots[0][0] is not _PENDING

    def _start(self) -> None:
        if self._manager.is_cancelled and not self._threads:
            self._manager = CancellationManager()
        while len(self._threads) < self._thread_count and not (self._is_exhausted or self._manager.is_cancelled):
            self._threads.add(spawn("dataset", self._fill, self._manager))

    def _fill(self, manager: CancellationManager) -> None:
        try:
            with Step(cancellation=manager):
                while not manager.is_cancelled and self._fill_one(manager):
                    pass
        except errors.CancelledError:
            pass
        finally:
            with self._lock:
                self._threads.discard(threading.current_thread())
                self._filled.notify_all()

    def _fill_one(self, manager: CancellationManager) -> bool:
        slot = [_PENDING]
        with self._pulling:
            with self._lock:
                if self._is_exhausted or not wait_until(self._emptied, self._has_room, _IDLE_SECONDS):
                    return False
                self._slots.append(slot)
            outcome = _attempt(manager, self._pull)
            self._is_exhausted = outcome is None
        if isinstance(outcome, list | tuple) and self._work:
            outcome = _attempt(manager, self._work, outcome)
        if isinstance(outcome, list | tuple) and self._is_autotuned:
            fitting = _MAX_AUTOTUNED_BYTES // (1 + sum(map(_size_of, outcome)))
            self._size = max(2, min(fitting, _MAX_AUTOTUNED_ELEMENTS))
        with self._lock:
            slot[0] = outcome
            self._filled.notify()
        return True

    def _has_room(self) -> bool:
        return len(self._slots) < self._size


def _attempt(manager: CancellationManager, compute: Callable[..., object], *arguments: Element) -> object:
    try:
        return compute(*arguments)
    except BaseException as error:
        return _DROPPED if manager.is_cancelled and isinstance(error, errors.CancelledError) else error


def _size_of(component: Array) -> int:
    """For strings it is a guess from the first."""
    first = component.flat[0] if component.dtype.hasobject and component.size else None
    return component.nbytes + (component.size * len(first) if isinstance(first, bytes) else 0)


@dataset_op(
    "PrefetchDataset(input_dataset: variant, buffer_size: int64)",
    f"{PLAIN}; slack_period: int = 0; legacy_autotune: bool = True; buffer_size_min: int = 0",
    ignores="slack_period legacy_autotune buffer_size_min",
)
def prefetch_dataset(input_dataset: Array, buffer_size: Array) -> Dataset:
    source, size = dataset_of(input_dataset), scalar(buffer_size, "buffer_size", AUTOTUNE)
    return source.like(lambda scope: ahead(source.open(scope), size), source.cardinality) if size else source
