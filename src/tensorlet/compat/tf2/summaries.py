"""`tf.summary` and the profiler. They only feed TensorBoard, so a program runs without them, and is told so once."""

import contextlib
import functools
import warnings
from typing import Any, Self

from tensorlet.compat.namespaces import tf


@functools.cache
def warn_that_nothing_is_written() -> None:
    warnings.warn("Tensorlet writes no summaries or profiles for TensorBoard", stacklevel=3)


def _nothing(*args: Any, **kwargs: Any) -> None:
    return None


def _scope(*args: Any, **kwargs: Any) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext()


class SummaryWriter:
    init = flush = close = set_as_default = _nothing

    def as_default(self, step: Any = None) -> contextlib.AbstractContextManager[Self]:
        return contextlib.nullcontext(self)


create_noop_writer = SummaryWriter


def create_file_writer(logdir: Any, *args: Any, **kwargs: Any) -> SummaryWriter:
    warn_that_nothing_is_written()
    return SummaryWriter()


def write(*args: Any, **kwargs: Any) -> Any:
    """Gives False, as TensorFlow does for a summary that it did not write."""
    return tf.constant(False)


def start(logdir: Any, options: Any = None) -> None:
    warn_that_nothing_is_written()


def Profile(logdir: Any, options: Any = None) -> contextlib.AbstractContextManager[None]:
    warn_that_nothing_is_written()
    return _scope()


_step: list[Any] = [None]


def get_step() -> Any:
    return _step[0]


def set_step(step: Any) -> None:
    _step[0] = step


audio = histogram = image = scalar = text = should_record_summaries = write
flush = graph = trace_export = trace_off = trace_on = stop = ProfilerOptions = _nothing
record_if = Trace = _scope
