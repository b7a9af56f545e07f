"""Bounds how many requests are pending, how large they are, and for how long."""

import asyncio
import math
import time

from tensorlet.core import errors


class Pending:
    """The requests that run or wait. `asyncio.timeout` would set a timer for each, at a tenth of a small one's cost."""

    def __init__(self, max_requests: int, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.total_bytes = 0
        self.tickets: set[Ticket] = set()
        self._max_requests = max_requests
        self._next_look = math.inf
        self._timer: asyncio.TimerHandle | None = None

    def admit(self, seconds: float) -> "Ticket":
        """For `with`, which ends in DEADLINE_EXCEEDED if the current task stays in it for longer."""
        if len(self.tickets) >= self._max_requests:
            raise errors.UnavailableError(f"{self._max_requests} requests are pending already (--max_pending_requests)")
        ticket = Ticket(self, time.monotonic() + seconds)
        self.tickets.add(ticket)
        if ticket.deadline < self._next_look:
            self._look_at(ticket.deadline)
        return ticket

    def _look_at(self, moment: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._next_look = moment
        if moment < math.inf:
            self._timer = asyncio.get_running_loop().call_later(moment - time.monotonic(), self._expire)

    def _expire(self) -> None:
        now = time.monotonic()
        for ticket in self.tickets:
            if ticket.deadline <= now:
                ticket.expire()
        self._look_at(min([ticket.deadline for ticket in self.tickets], default=math.inf))


class Ticket:
    """The place of the current task's request among the pending ones."""

    __slots__ = ("_has_expired", "_pending", "_size", "_task", "deadline")

    def __init__(self, pending: Pending, deadline: float) -> None:
        task = asyncio.current_task()
        assert task is not None
        self.deadline = deadline
        self._pending = pending
        self._task = task
        self._size = 0
        self._has_expired = False

    def hold(self, size: int) -> None:
        """Counts more bytes for the request, until it ends. One that is alone may have any number."""
        pending = self._pending
        self._size += size
        pending.total_bytes += size
        if pending.total_bytes > pending.max_bytes and pending.total_bytes > self._size:
            raise errors.UnavailableError(
                f"the pending requests would hold over {pending.max_bytes:,} bytes (--max_pending_bytes)"
            )

    def expire(self) -> None:
        self.deadline, self._has_expired = math.inf, True
        self._task.cancel()

    def __enter__(self) -> "Ticket":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._pending.tickets.remove(self)
        self._pending.total_bytes -= self._size
        task = self._task
        del self._task  # A cancelled task keeps its traceback, whose frames hold this and the request.
        if self._has_expired and not task.uncancel() and kind is asyncio.CancelledError:
            raise errors.DeadlineExceededError("the request did not finish within its time limit")
