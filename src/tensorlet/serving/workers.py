"""Runs a server in this process, or in several that share its ports, and replaces those that die."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tensorlet.core import errors, logs
from tensorlet.core.concurrency import spawn
from tensorlet.serving import ports, server
from tensorlet.serving.loader import load_servable
from tensorlet.serving.server import Ready, Server
from tensorlet.serving.settings import Settings
from tensorlet.serving.versions import Loader

_POLL_SECONDS = 0.1
_MIN_RESTART_SECONDS = 1

_log = logs.get_logger(__name__)


def serve(settings: Settings, ready: Ready, load: Loader = load_servable) -> None:
    """Serves until SIGTERM or Ctrl-C."""
    if settings.workers > 1 and sys.platform != "linux":
        raise errors.UnimplementedError(
            "--workers needs Linux, which alone spreads a port's connections over processes"
        )
    settings, held = ports.settle(settings)
    with held:
        if settings.workers == 1:
            server.run(Server(settings, load), ready, held.close)
        else:
            with tempfile.TemporaryDirectory() as folder:
                _supervise(settings, ready, load, Path(folder))


class _Worker:
    def __init__(self, settings: Settings, load: Loader, folder: Path, index: int) -> None:
        context = multiprocessing.get_context("spawn")  # gRPC does not survive a fork.
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_work, args=(settings, load, folder, index, theirs))
        self.started = time.monotonic()
        with theirs:
            self.process.start()


def _work(settings: Settings, load: Loader, folder: Path, index: int, pipe: Any) -> None:
    def end_with_parent() -> None:
        multiprocessing.connection.wait([pipe])
        os.kill(os.getpid(), signal.SIGTERM)

    server.show_logs()
    spawn("parent", end_with_parent)
    try:
        server.run(Server(settings, load, folder, index), pipe.send)
    except errors.OpError as error:
        _log.error("Worker %d did not start: %r", index, error.message)
        pipe.send(error.copy())
        sys.exit(1)


def _supervise(settings: Settings, ready: Ready, load: Loader, folder: Path) -> None:
    received: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: received.append(number))
    workers = [_Worker(settings, load, folder, index) for index in range(settings.workers)]
    try:
        for worker in workers:
            while not worker.pipe.poll(_POLL_SECONDS) and not received:
                pass
            if received:
                return
            try:
                report = worker.pipe.recv()
            except EOFError:
                raise errors.InternalError("a worker died while it was starting") from None
            if isinstance(report, errors.OpError):
                raise report
        ready(report)
        while not received:
            for index, worker in enumerate(workers):
                if not worker.process.is_alive() and time.monotonic() - worker.started > _MIN_RESTART_SECONDS:
                    _log.error("Replacing worker %d, which ended with the status %s", index, worker.process.exitcode)
                    worker.pipe.close()
                    workers[index] = _Worker(settings, load, folder, index)
            time.sleep(_POLL_SECONDS)
    finally:
        for worker in workers:
            worker.process.terminate()
        for worker in workers:
            worker.process.join()
