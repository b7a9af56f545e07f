"""Cancellation, and the step: one call from outside, with its deadline."""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

from tensorlet.core import errors

Result = TypeVar("Result")


class CancellationManager:
    """Cancels the calls that are tied to it. Once cancelled it stays so."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callbacks: dict[int, Callable[[], object]] = {}
        self._tokens = itertools.count(1)
        self.is_cancelled = False

    def register(self, callback: Callable[[], object]) -> int:
        """Runs the callback on cancellation. Returns a token, or 0 if it is too late, and then runs nothing."""
        with self._lock:
            if self.is_cancelled:
                return 0
            token = next(self._tokens)
            self._callbacks[token] = callback
            return token

    def deregister(self, token: int) -> bool:
        """Drops a callback. False if it is too late."""
        with self._lock:
            self._callbacks.pop(token, None)
            return not self.is_cancelled

    def cancel(self) -> None:
        """Cancels the tied calls, and runs the callbacks."""
        with self._lock:
            self.is_cancelled = True
            callbacks, self._callbacks = self._callbacks, {}
        for callback in callbacks.values():
            callback()

    def get_cancelable_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function, with the ops and calls that it runs tied to this manager."""

        def tied(*args: Any, **keywords: Any) -> Any:
            with Step(cancellation=self):
                return function(*args, **keywords)

        return tied


class Step:
    """A scope with a deadline and a cancellation manager. Loops and blocking kernels inside it call `check`."""

    __slots__ = ("_token", "cancellation", "deadline")

    def __init__(self, timeout: float | None = None, cancellation: CancellationManager | None = None) -> None:
        self.deadline = None if timeout is None else time.monotonic() + timeout
        self.cancellation = cancellation

    def remaining(self) -> float | None:
        return None if self.deadline is None else max(0.0, self.deadline - time.monotonic())

    def check(self) -> None:
        if self.cancellation is not None and self.cancellation.is_cancelled:
            raise errors.CancelledError("the call was cancelled")
        if self.deadline is not None and time.monotonic() >= self.deadline:
            raise errors.DeadlineExceededError("the call did not finish within its timeout")

    @contextlib.contextmanager
    def on_cancel(self, callback: Callable[[], object]) -> Iterator[None]:
        """Lets a blocked kernel be woken. Raises at once if the step is already over."""
        token = self.cancellation.register(callback) if self.cancellation else 0
        try:
            self.check()
            yield
        finally:
            if self.cancellation:
                self.cancellation.deregister(token)

    def call(self, function: Callable[[Any], Result], argument: Any) -> Result:
        """A quicker `with` for a caller that is in no step. It changes nothing, so many threads can share one step."""
        token = _STEP.set(self)
        try:
            return function(argument)
        finally:
            _STEP.reset(token)

    def __enter__(self) -> "Step":
        outer = current_step()
        self.cancellation = self.cancellation or outer.cancellation
        if outer.deadline is not None:
            self.deadline = min(outer.deadline, self.deadline or outer.deadline)
        self._token = _STEP.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _STEP.reset(self._token)


UNBOUNDED = Step()
_STEP: ContextVar[Step] = ContextVar("step", default=UNBOUNDED)
current_step = _STEP.get
