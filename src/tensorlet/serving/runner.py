"""Runs an endpoint for the event loop: on the spot if that has been quick, and otherwise in a thread."""

import asyncio
import math
import time

from tensorlet.compiler.cores import available_cores
from tensorlet.core import errors
from tensorlet.core.cancellation import Step
from tensorlet.native import engine
from tensorlet.serving.servable import Arrays, Endpoint
from tensorlet.serving.threads import Threads

# The way to a thread and back costs about a third of this, and mostly under the GIL.
_QUICK_SECONDS = 3e-4
# A call's time may depend on its values. One that holds up the loop for this long starts again in a thread.
_MAX_INLINE_SECONDS = 0.01
# One slow call after so many quick ones has more likely lost its core, or met a garbage collection.
_CALLS_PER_EXCUSE = 16
# Under load, calls come in waves, and between two waves it is the event loop that needs the free core.
_CALM_SECONDS = 0.02


class Runner:
    def __init__(self, max_threads: int, spare_threads: int = 0) -> None:
        self._threads = Threads("run", max_threads, spare_threads)
        self._crowd = available_cores() if max_threads >= available_cores() else math.inf
        self._calls = 0
        self._calming: asyncio.TimerHandle | None = None

    def close(self) -> None:
        self._threads.close()
        engine.set_crowded(False)

    async def run(self, endpoint: Endpoint, inputs: Arrays) -> Arrays:
        size = sum([array.size for array in inputs.values()])
        if size <= endpoint.quick_size:
            start = time.perf_counter()
            try:
                with Step(_MAX_INLINE_SECONDS):
                    return endpoint.run(inputs)
            except errors.DeadlineExceededError:
                pass
            finally:
                if time.perf_counter() - start <= 2 * _QUICK_SECONDS:
                    endpoint.quick_calls += 1
                elif endpoint.quick_calls >= _CALLS_PER_EXCUSE:
                    endpoint.quick_calls = 0
                else:
                    endpoint.quick_size, endpoint.quick_calls = -1, 0
        self._count(1)
        try:
            outputs, seconds = await self._threads.run(_timed, endpoint, inputs)
        finally:
            self._count(-1)
        if endpoint.is_repeatable and seconds < _QUICK_SECONDS:
            endpoint.quick_size = max(endpoint.quick_size, size)
        return outputs

    def _count(self, change: int) -> None:
        """A lone call is spread over the cores. With a call for each core, that would only cost time."""
        was_crowded = self._calls >= self._crowd
        self._calls += change
        if was_crowded == (self._calls >= self._crowd):
            return
        if self._calming is not None:
            self._calming.cancel()
        if not was_crowded:
            engine.set_crowded(True)
        else:
            self._calming = asyncio.get_running_loop().call_later(_CALM_SECONDS, engine.set_crowded, False)


def _timed(endpoint: Endpoint, inputs: Arrays) -> tuple[Arrays, float]:
    """The thread's own time leaves out its waits for the GIL."""
    start = time.thread_time()
    return endpoint.run(inputs), time.thread_time() - start
