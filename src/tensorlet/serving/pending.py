"""Bounds how many requests are pending, and for how long."""

import asyncio
import math
import time
from typing import Any

from tensorlet.core import errors


class Pending:
    """The requests that run or wait. `asyncio.timeout` would set a timer for each, at a tenth of a small one's cost."""

    def __init__(self, max_requests: int) -> None:
        self._max_requests = max_requests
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

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, *_: object) -> None:
        task = asyncio.current_task()
        assert task is not None
        del self._deadlines[task]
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
