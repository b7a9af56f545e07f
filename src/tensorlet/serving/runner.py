"""Runs an endpoint for the event loop: on the spot if that has been quick, and otherwise in a thread."""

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


class Runner:
    def __init__(self, max_threads: int) -> None:
        self._threads = Threads("run", max_threads)
        self._crowd = available_cores() if max_threads >= available_cores() else math.inf
        self._calls = 0

    def close(self) -> None:
        self._threads.close()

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
                if time.perf_counter() - start > 2 * _QUICK_SECONDS:
                    endpoint.quick_size = -1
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
        self._calls += change
        engine.set_crowded(self._calls >= self._crowd)


def _timed(endpoint: Endpoint, inputs: Arrays) -> tuple[Arrays, float]:
    """The thread's own time leaves out its waits for the GIL."""
    start = time.thread_time()
    return endpoint.run(inputs), time.thread_time() - start
