"""TensorBoard's event files: TFRecord files of `Event` messages, the first of which names the format's version."""

import itertools
import os
import platform
import threading
import time
import weakref

from tensorlet import fs
from tensorlet.core import forks
from tensorlet.formats.tfrecord import framed
from tensorlet.proto.tools import Event

_VERSION = "brain.Event:2"
_numbers = itertools.count()
"""They set apart the files that a process opens within one second."""


class EventFile:
    """A new file in a folder. Events wait until over `max_queue` have come, or `patience` seconds have passed.

    Those that still wait are written when it is closed or dropped, or when Python exits.
    """

    def __init__(self, folder: str, suffix: str, max_queue: int, patience: float) -> None:
        fs.make_dirs(folder)
        stem = fs.join(folder, f"events.out.tfevents.{int(time.time()):010}.{platform.node()}.{os.getpid()}")
        self._file = fs.open_writer(next(itertools.filterfalse(fs.exists, (f"{stem}.{n}{suffix}" for n in _numbers))))
        self._max_queue, self._patience = max_queue, patience
        self._queue: list[bytes] = []
        self._lock = threading.RLock()
        self._flushed_at = time.monotonic()
        self._finish = weakref.finalize(self, _finish, self._file, self._queue)
        forks.reset_in_children(self)
        self.write(Event(wall_time=time.time(), file_version=_VERSION))
        self.flush()

    def reset_after_fork(self) -> None:
        self._lock = threading.RLock()
        self._queue.clear()  # They are the parent's to write.

    def write(self, event: Event) -> None:
        record = framed(event.SerializeToString())
        with self._lock:
            self._queue.append(record)
            if len(self._queue) > self._max_queue or time.monotonic() - self._flushed_at > self._patience:
                self.flush()

    def flush(self) -> None:
        with self._lock:
            _drain(self._file, self._queue)
            self._flushed_at = time.monotonic()

    def close(self) -> None:
        with self._lock:
            self._finish()


def _drain(file: fs.Writer, queue: list[bytes]) -> None:
    if queue:
        file.write(b"".join(queue))
        queue.clear()
        file.flush()


def _finish(file: fs.Writer, queue: list[bytes]) -> None:
    _drain(file, queue)
    file.close()
