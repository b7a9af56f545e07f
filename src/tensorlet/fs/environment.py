"""Threads, the clock and temporary files."""

import os
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Generic, NamedTuple, TypeVar

from tensorlet.core import errors

Argument = TypeVar("Argument")
Result = TypeVar("Result")

# Below the ten connections per host that HTTP clients keep open.
TRANSFER_THREADS = 8

_stack_size_lock = threading.Lock()


class ThreadOptions(NamedTuple):
    """A size of 0 is the system's own, and node -1 is any. Python can set only the stack size."""

    stack_size: int = 0
    guard_size: int = 0
    numa_node: int = -1


class Thread(Generic[Result]):
    """Starts `function(argument)` at once. It does not keep the process alive."""

    def __init__(
        self,
        name: str,
        function: Callable[[Argument], Result],
        argument: Argument,
        options: ThreadOptions | None = None,
    ) -> None:
        options = options or ThreadOptions()
        if options != ThreadOptions(options.stack_size):
            raise errors.UnimplementedError(f"Thread {name!r} cannot be given a guard_size or a numa_node")
        self._name = name
        self._outcome: Future[Result] = Future()

        def run() -> None:
            try:
                self._outcome.set_result(function(argument))
            except BaseException as error:
                self._outcome.set_exception(error)

        thread = threading.Thread(target=run, name=name, daemon=True)
        if options.stack_size:
            _start_with_stack(thread, options.stack_size)
        else:
            thread.start()

    def join(self, timeout: float | None = None) -> Result:
        """Waits for the function, and returns its result or raises its error."""
        if not wait([self._outcome], timeout).done:
            raise errors.DeadlineExceededError(f"Thread {self._name!r} did not finish in {timeout} s")
        return self._outcome.result()


def _start_with_stack(thread: threading.Thread, size: int) -> None:
    with _stack_size_lock:  # Python has one setting for the whole process.
        try:
            previous = threading.stack_size(size)
        except (ValueError, OverflowError):
            raise errors.InvalidArgumentError(f"Thread {thread.name!r} cannot have stack_size {size}") from None
        try:
            thread.start()
        finally:
            threading.stack_size(previous)


def in_parallel(function: Callable[[Argument], Result], arguments: list[Argument]) -> list[Result]:
    """Maps a function that waits on the network. After a failure, calls that have not begun are skipped."""
    with ThreadPoolExecutor(TRANSFER_THREADS, thread_name_prefix="tensorlet-transfer") as pool:
        return list(pool.map(function, arguments))


def now_nanos() -> int:
    return time.time_ns()


def now_micros() -> int:
    return now_nanos() // 1000


def now_seconds() -> int:
    return now_nanos() // 1_000_000_000


def temp_dirs() -> list[str]:
    """The local temporary directories that exist, best first."""
    candidates = [tempfile.gettempdir(), *(os.environ.get(name, "") for name in ("TMPDIR", "TEMP", "TMP")), "/tmp"]
    return list(dict.fromkeys(os.path.abspath(path) for path in candidates if os.path.isdir(path)))


def temp_file_name(extension: str = "") -> str:
    """A new path in the best temporary directory. The file is not created."""
    suffix = f".{extension.removeprefix('.')}" if extension else ""
    return os.path.join(tempfile.gettempdir(), f"tensorlet-{uuid.uuid4().hex}{suffix}")
