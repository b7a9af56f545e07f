"""When a pool's spare threads run."""

import asyncio
import threading

from tensorlet.serving import threads
from tensorlet.serving.threads import Threads
from tests.support.workers import eventually


def alive(name):
    return sum(thread.name == f"tensorlet-{name}" for thread in threading.enumerate())


def test_no_spare_thread_starts_before_a_stall(monkeypatch):
    async def main():
        pool = Threads("prompt", 1, 3)
        used = await asyncio.gather(*[pool.run(threading.current_thread) for _ in range(20)])
        pool.close()
        return set(used)

    monkeypatch.setattr(threads, "_STALL_SECONDS", 1000)
    assert len(asyncio.run(main())) == 1


def test_spare_threads_get_past_stalled_jobs_up_to_their_number_and_then_end():
    async def main():
        pool, gate = Threads("stalled", 1, 2), threading.Event()
        stalled = [asyncio.create_task(pool.run(gate.wait, 60)) for _ in range(2)]
        await asyncio.sleep(0)
        assert await asyncio.wait_for(pool.run(int, "7"), 30) == 7
        stalled += [asyncio.create_task(pool.run(gate.wait, 60)) for _ in range(4)]
        await asyncio.to_thread(eventually, lambda: alive("stalled") == 3)
        await asyncio.sleep(0.1)
        assert alive("stalled") == 3
        gate.set()
        assert await asyncio.gather(*stalled) == [True] * 6
        eventually(lambda: alive("stalled") == 1)
        pool.close()

    asyncio.run(main())
