import os
import threading

import pytest

from tensorlet import errors
from tensorlet.fs import environment
from tensorlet.fs.environment import Thread, ThreadOptions


def test_fil_50_join_gives_the_result_or_the_error():
    assert ThreadOptions() == (0, 0, -1)
    thread = Thread("name", lambda ending: threading.current_thread().name + ending, "!", ThreadOptions(1 << 20))
    assert (thread.join(), threading.stack_size()) == ("name!", 0)
    with pytest.raises(ZeroDivisionError):
        Thread("failing", lambda divisor: 1 / divisor, 0).join()
    with pytest.raises(errors.InvalidArgumentError, match="stack_size"):
        Thread("tiny", str, 0, ThreadOptions(stack_size=1))
    with pytest.raises(errors.UnimplementedError, match="numa_node"):
        Thread("pinned", str, 0, ThreadOptions(numa_node=0))


def test_fil_51_the_clock_and_temporary_files(monkeypatch):
    monkeypatch.setattr("time.time_ns", lambda: 1_700_000_000_123_456_789)
    assert (environment.now_seconds(), environment.now_micros()) == (1_700_000_000, 1_700_000_000_123_456)
    names = {environment.temp_file_name(extension) for extension in ("pb", "pb", ".pb")}
    assert [os.path.basename(name).partition(".")[2] for name in names] == ["pb"] * 3
    assert {os.path.dirname(name) for name in names} == {environment.temp_dirs()[0]}
