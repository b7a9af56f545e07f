"""The profiler and `tf.summary.trace_on`. They record TensorFlow's own workings, so a program runs without them."""

import contextlib
import functools
import warnings
from typing import Any


@functools.cache
def warn_that_nothing_is_written() -> None:
    warnings.warn("Tensorlet writes no profiles or traces for TensorBoard", stacklevel=3)


def _nothing(*args: Any, **kwargs: Any) -> None:
    return None


def start(*args: Any, **kwargs: Any) -> None:
    warn_that_nothing_is_written()


def Trace(*args: Any, **kwargs: Any) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext()


def Profile(logdir: Any, options: Any = None) -> contextlib.AbstractContextManager[None]:
    warn_that_nothing_is_written()
    return Trace()


trace_on = start
trace_export = trace_off = stop = ProfilerOptions = _nothing
