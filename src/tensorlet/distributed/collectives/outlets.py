"""The feeds through which this task's members send to those on other tasks."""

import collections
import contextlib
import dataclasses
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from tensorlet.core import errors
from tensorlet.distributed.cluster.peers import Feed, Peers
from tensorlet.distributed.collectives.mailboxes import SILENCE_SECONDS, Mailboxes, wait_until

if TYPE_CHECKING:
    from tensorlet.distributed.cluster.link import Link

# So many runs on one feed may still have messages under way.
_MOST_RECENT_RUNS = 256


@dataclasses.dataclass(eq=False)
class _Outlet:
    feed: Feed
    link: "Link | None"
    """To the task that opened it. Whatever replaces that task has another."""
    runs: collections.deque[int]
    sending: threading.Lock = dataclasses.field(default_factory=threading.Lock)


class Outlets:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._open: dict[str, _Outlet] = {}

    def serve(self, peers: Peers, task: str, feed: Feed) -> None:
        """Lasts as long as the feed. When that ends, the runs that lately used it fail: they may have lost messages."""
        outlet = _Outlet(feed, peers.links.get(task), collections.deque(maxlen=_MOST_RECENT_RUNS))
        try:
            with self._changed:
                self._open[task] = outlet
                self._changed.notify_all()
                wait_until(self._changed, lambda: self._open.get(task) is not outlet)
        finally:
            with self._changed:
                if self._open.get(task) is outlet:
                    del self._open[task]
            error = errors.UnavailableError(f"the connection from {peers.task} to {task} broke")
            for run in outlet.runs:
                peers.shared(Mailboxes).fail(run, error)

    def send(self, peers: Peers, task: str, run: int, message: bytes, on_silence: Callable[[], object]) -> None:
        """Calls `on_silence` now and then until the task has opened its feed."""
        while (outlet := self._enter(peers, task, run)) is None:
            on_silence()
        feed, link = outlet.feed, outlet.link
        with outlet.sending, contextlib.nullcontext() if link is None else link.watching(lambda _: feed.cancel()):
            feed.send(message)

    def _enter(self, peers: Peers, task: str, run: int) -> _Outlet | None:
        def is_open() -> bool:
            return task in self._open and self._open[task].link is peers.links.get(task)

        with self._changed:
            if not wait_until(self._changed, is_open, SILENCE_SECONDS):
                return None
            outlet = self._open[task]
            if not outlet.runs or outlet.runs[-1] != run:
                outlet.runs.append(run)
            return outlet
