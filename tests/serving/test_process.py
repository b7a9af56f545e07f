import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tensorlet.serving import process


def in_thread(work):
    with ThreadPoolExecutor() as pool:
        return pool.submit(work).result()


@pytest.mark.skipif(sys.platform != "linux", reason="the policies are Linux's")
@pytest.mark.parametrize(("own", "started"), [("SCHED_OTHER", "SCHED_BATCH"), ("SCHED_BATCH", "SCHED_BATCH")])
def test_only_the_threads_started_meanwhile_lose_the_right_to_preempt(own, started):
    def policies():
        os.sched_setscheduler(0, getattr(os, own), os.sched_param(0))
        with process.without_preemption():
            inherited = in_thread(lambda: os.sched_getscheduler(0))
        return os.sched_getscheduler(0), inherited

    assert in_thread(policies) == (getattr(os, own), getattr(os, started))
