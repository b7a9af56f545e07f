"""Where calls run, and whether they are spread over the cores."""

import asyncio
import threading
import time

import numpy as np
import pytest

from tensorlet.serving import runner
from tensorlet.serving.servable import Endpoint

INPUTS = {"x": np.zeros(1)}


@pytest.mark.parametrize(("seconds", "stays"), [([0] * 16 + [1], True), ([0] * 16 + [1, 0, 1], False), ([1], False)])
def test_a_quick_signature_leaves_the_loop_unless_a_slow_call_is_a_rare_one(monkeypatch, seconds, stays):
    def run(inputs):
        threads.append(threading.current_thread())
        clock[0] += seconds[len(threads) - 1] if len(threads) <= len(seconds) else 0
        return inputs

    async def main():
        subject, endpoint = runner.Runner(1), Endpoint("e", {}, {}, run, is_repeatable=True, quick_size=1)
        for _ in range(len(seconds) + 1):
            await subject.run(endpoint, INPUTS)
        subject.close()

    threads, clock = [], [0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    asyncio.run(main())
    assert [thread is threading.current_thread() for thread in threads] == [True] * len(seconds) + [stays]


def test_calls_are_spread_again_only_a_while_after_there_was_one_for_each_core(monkeypatch):
    async def main():
        subject, endpoint = runner.Runner(2), Endpoint("e", {}, {}, dict)
        await subject.run(endpoint, INPUTS)
        assert told == []
        monkeypatch.setattr(runner, "_CALM_SECONDS", 1000)
        await asyncio.gather(subject.run(endpoint, INPUTS), subject.run(endpoint, INPUTS))
        assert told == [True]
        monkeypatch.setattr(runner, "_CALM_SECONDS", 0)
        await asyncio.gather(subject.run(endpoint, INPUTS), subject.run(endpoint, INPUTS))
        await asyncio.sleep(0.01)
        assert told == [True, True, False]
        subject.close()

    told = []
    monkeypatch.setattr(runner, "available_cores", lambda: 2)
    monkeypatch.setattr(runner.engine, "set_crowded", told.append)
    asyncio.run(main())
