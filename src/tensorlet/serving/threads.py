"""Hands work from the event loop to threads, and stops it when nobody waits for it any more."""

import asyncio
import contextlib
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from tensorlet.core.cancellation import CancellationManager, Step
from tensorlet.core.concurrency import spawn

Result = TypeVar("Result")

_STALL_SECONDS = 0.01


class Threads:
    """A pool that grows up to a size.

    Unlike the standard executor's, its threads do not keep the process alive, and cancelling a job that has begun
    cancels its step. A spare thread starts only when jobs wait and none has finished for a while, and then
    the next thread to finish ends.
    """

    def __init__(self, name: str, max_threads: int, spare_threads: int = 0) -> None:
        self._name = name
        self._max_threads = max_threads
        self._spare_threads = spare_threads
        self._jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._started = self._unfinished = self._finished = 0
        self._counting = threading.Lock()
        self._is_watching = False

    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        cancellation = CancellationManager()
        self._unfinished += 1
        if self._started < min(self._unfinished, self._max_threads):
            self._add_thread()
        elif self._spare_threads and not self._is_watching:
            self._watch(None)
        self._jobs.put((future, cancellation, work, arguments))
        try:
            return await future
        except asyncio.CancelledError:
            cancellation.cancel()
            raise
        finally:
            del future  # A failure's traceback holds this frame, and the future holds the failure.

    def close(self) -> None:
        self._spare_threads = 0
        for _ in range(self._started):
            self._jobs.put(None)

    def _add_thread(self) -> None:
        with self._counting:
            self._started += 1
        spawn(self._name, self._serve)

    def _watch(self, finished_before: int | None) -> None:
        self._is_watching = self._unfinished > self._max_threads
        if not self._is_watching:
            return
        is_stalled = self._finished == finished_before
        if is_stalled and self._started < min(self._unfinished, self._max_threads + self._spare_threads):
            self._add_thread()
        asyncio.get_running_loop().call_later(_STALL_SECONDS, self._watch, self._finished)

    def _serve(self) -> None:
        while self._do(self._jobs.get()):
            with self._counting:
                if self._started > self._max_threads:
                    self._started -= 1
                    return

    def _do(self, job: Any) -> bool:
        """A call of its own, so that an idle thread holds nothing of its last job."""
        if job is None:
            return False
        future, cancellation, work, arguments = job
        outcome: list[Any] = [future, None, None]
        loop = future.get_loop()
        del job, future
        try:
            with Step(cancellation=cancellation) as step:
                step.check()
                outcome[1] = work(*arguments)
        except BaseException as error:
            outcome[2] = error
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(self._finish, outcome)
        return True

    def _finish(self, outcome: list[Any]) -> None:
        future, result, error = outcome
        outcome.clear()
        self._unfinished -= 1
        self._finished += 1
        if future.cancelled():
            return
        if error is None:
            future.set_result(result)
        else:
            future.set_exception(error)
