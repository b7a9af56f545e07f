"""Bounds how many requests are pending, how large they are, and for how long."""

import asyncio
import math
import time
from typing import Any

from tensorlet.core import errors


class Pending:
    """The requests that run or wait. `asyncio.timeout` would set a timer for each, at a tenth of a small one's cost."""

    def __init__(self, max_requests: int, max_bytes: int) -> None:
        self._max_requests = max_requests
        self._max_bytes = max_bytes
        self._sizes: dict[asyncio.Task[Any] | None, int] = {}
        self._total_bytes = 0
        self._deadlines: dict[asyncio.Task[Any], float] = {}
        self._expired: set[asyncio.Task[Any]] = set()
        self._next_look = math.inf
        self._timer: asyncio.TimerHandle | None = None

    def admit(self, seconds: float) -> "Pending":
        """For `with`, which ends in DEADLINE_EXCEEDED if the current task stays in it for longer."""
        if len(self._deadlines) >= self._max_requests:
            raise errors.UnavailableError(f"{self._max_requests} requests are pending already (--max_pending_requests)")
        task = asyncio.current_task()
        assert task is not None
        self._deadlines[task] = deadline = time.monotonic() + seconds
        if deadline < self._next_look:
            self._look_at(deadline)
        return self

    def hold(self, size: int) -> None:
        """Counts more bytes for the current request, until it ends. One that is alone may have any number."""
        task = asyncio.current_task()
        self._sizes[task] = own = self._sizes.get(task, 0) + size
        self._total_bytes += size
        if self._total_bytes > max(self._max_bytes, own):
            raise errors.UnavailableError(
                f"the pending requests would hold over {self._max_bytes:,} bytes (--max_pending_bytes)"
            )

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, *_: object) -> None:
        task = asyncio.current_task()
        assert task is not None
        del self._deadlines[task]
        self._total_bytes -= self._sizes.pop(task, 0)
        if task in self._expired:
            self._expired.remove(task)
            if not task.uncancel() and kind is asyncio.CancelledError:
                raise errors.DeadlineExceededError("the request did not finish within its time limit")

    def _look_at(self, moment: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._next_look = moment
        if moment < math.inf:
            self._timer = asyncio.get_running_loop().call_later(moment - time.monotonic(), self._expire)

    def _expire(self) -> None:
        now = time.monotonic()
        for task, deadline in self._deadlines.items():
            if deadline <= now:
                self._deadlines[task] = math.inf
                self._expired.add(task)
                task.cancel()
        self._look_at(min(self._deadlines.values(), default=math.inf))
