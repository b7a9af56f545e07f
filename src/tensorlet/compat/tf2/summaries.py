"""`tf.summary`: the writers of event files, and which of them a thread writes to, when, and at what step."""

import contextlib
import os
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any, Self

from tensorlet import proto
from tensorlet.api.effects import effect
from tensorlet.compat.namespaces import tf
from tensorlet.compat.tf2 import scopes
from tensorlet.core import errors
from tensorlet.core.apply import apply_named, current_mode
from tensorlet.core.resources import ANONYMOUS
from tensorlet.core.tensor import Tensor
from tensorlet.graphs import Graph

INITIALIZERS, WRITES = "_SUMMARY_WRITER_V2", "_SUMMARY_V2"
"""The collections in which a graph has the operations that open its writers, and those that write."""


class _Defaults(threading.local):
    writer: "_FileWriter | None" = None
    step: Any = None
    condition: Any = None


_defaults = _Defaults()


class SummaryWriter:
    """A writer that drops what it is given."""

    def as_default(self, step: Any = None) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def set_as_default(self, step: Any = None) -> None:
        pass

    def init(self) -> Any:
        pass

    flush = close = init


class _Default:
    """Makes a writer the default. Unlike a generator, it stays so if it is entered and then dropped."""

    def __init__(self, writer: "_FileWriter", step: Any) -> None:
        self._writer, self._step = writer, _checked(step)

    def __enter__(self) -> SummaryWriter:
        self._outer = _defaults.writer, _defaults.step
        _defaults.writer = self._writer
        if self._step is not None:
            _defaults.step = self._step
        return self._writer

    def __exit__(self, *exception: object) -> None:
        _defaults.writer, step = self._outer
        if self._step is not None:
            _defaults.step = step
        self._writer.flush()


class _FileWriter(SummaryWriter):
    def __init__(self, name: str, *settings: Any) -> None:
        self._is_closed = False
        with scopes.init_scope(), tf.device("CPU:0"):
            self.handle = apply_named(name, "SummaryWriter", shared_name=ANONYMOUS if current_mode().is_eager else "")
            self._initializer = effect(None, "CreateSummaryFileWriter", self.handle, *settings)
            _collect(INITIALIZERS, self._initializer)

    def _if_open(self) -> Self:
        if self._is_closed:
            raise errors.BadStateError("the summary writer is already closed")
        return self

    def as_default(self, step: Any = None) -> _Default:
        return _Default(self._if_open(), step)

    def set_as_default(self, step: Any = None) -> None:
        self.as_default(step).__enter__()

    def init(self) -> Any:
        return self._if_open()._initializer

    def flush(self) -> Any:
        return None if self._is_closed else effect(None, "FlushSummaryWriter", self.handle)

    def close(self) -> Any:
        closing = None if self._is_closed else effect(None, "CloseSummaryWriter", self.handle)
        self._is_closed |= current_mode().is_eager
        return closing


def create_noop_writer() -> SummaryWriter:
    return SummaryWriter()


def create_file_writer(
    logdir: Any,
    max_queue: Any = None,
    flush_millis: Any = None,
    filename_suffix: Any = None,
    name: str | None = None,
    experimental_trackable: bool = False,
) -> SummaryWriter:
    if logdir is None:
        raise errors.BadValueError("a summary writer needs a logdir")
    return _FileWriter(
        name or "create_file_writer",
        os.fspath(logdir) if isinstance(logdir, os.PathLike) else logdir,
        10 if max_queue is None else max_queue,
        120_000 if flush_millis is None else flush_millis,
        ".v2" if filename_suffix is None else filename_suffix,
    )


def flush(writer: Any = None, name: str | None = None) -> Any:
    if not isinstance(writer, SummaryWriter | None):
        raise errors.BadValueError(f"expected a summary writer, not {writer!r:.80}")
    return (writer or _defaults.writer or SummaryWriter()).flush()


def has_default_writer() -> bool:
    return _defaults.writer is not None


def get_step() -> Any:
    return _defaults.step


def set_step(step: Any) -> None:
    _defaults.step = _checked(step)


def _checked(step: Any) -> Any:
    if step is not None and (shape := tf.TensorShape(tf.convert_to_tensor(step).shape)).num_elements() not in (1, None):
        raise errors.BadValueError(f"a step must be a scalar, not of the shape {shape}")
    return step


@contextlib.contextmanager
def record_if(condition: Any) -> Iterator[None]:
    """The condition is a truth value, a tensor, or a function that gives one for each summary."""
    outer, _defaults.condition = _defaults.condition, condition
    try:
        yield
    finally:
        _defaults.condition = outer


def should_record_summaries() -> Any:
    condition = _defaults.condition if has_default_writer() else False
    condition = condition() if callable(condition) else condition
    return tf.convert_to_tensor(True if condition is None else condition, tf.bool)


@contextlib.contextmanager
def summary_scope(name: str | None, default_name: str = "summary", values: Any = None) -> Iterator[tuple[str, str]]:
    """Gives the tag, which is the name under the present name scope, and a scope for the summary's own nodes."""
    name, outer = name or default_name, scopes.get_current_name_scope()
    with scopes.name_scope(re.sub(r"[^-/.\w]", "", name, flags=re.ASCII).lstrip("-/_") or default_name) as scope:
        yield f"{outer}/{name}" if outer else name, scope


def write(tag: Any, tensor: Any, step: Any = None, metadata: Any = None, name: str | None = None) -> Any:
    """Says whether it wrote. The tensor may be a function, which is called only then."""
    described = metadata.SerializeToString() if hasattr(metadata, "SerializeToString") else metadata

    def inputs() -> tuple[Any, ...]:
        return tensor() if callable(tensor) else tensor, tag, b"" if described is None else described

    return _record(name, "WriteSummary", step, inputs)


def write_raw_pb(tensor: Any, step: Any = None, name: str | None = None) -> Any:
    return _record(name, "WriteRawProtoSummary", step, lambda: (tensor,))


def graph(graph_data: Any) -> Any:
    if not current_mode().is_eager:
        raise errors.BadValueError("a graph can be written only eagerly")
    return _record(None, "WriteGraphSummary", 0, lambda: (as_graph_def(graph_data).SerializeToString(),))


def as_graph_def(source: Any) -> proto.GraphDef:
    if not isinstance(source, Graph | proto.GraphDef):
        raise errors.BadValueError(f"expected a graph or a GraphDef, not {source!r:.80}")
    return source.as_graph_def(add_shapes=True) if isinstance(source, Graph) else source


def _record(name: str | None, op: str, step: Any, inputs: Callable[[], tuple[Any, ...]]) -> Any:
    writer, step = _defaults.writer, get_step() if step is None else _checked(step)
    if writer is None:
        return tf.constant(False)

    def record() -> Any:
        with tf.control_dependencies([effect(name, op, writer.handle, _as_step(step), *inputs())]):
            return tf.constant(True)

    wanted = should_record_summaries()
    if (known := tf.get_static_value(wanted)) is None:
        wrote = tf.cond(wanted, record, lambda: tf.constant(False))
    else:
        wrote = record() if known else tf.constant(False)
    _collect(WRITES, wrote)
    return wrote


def _as_step(step: Any) -> Tensor:
    if step is None:
        raise errors.BadValueError("a summary needs a step: pass step=, or call tf.summary.experimental.set_step")
    return tf.reshape(tf.convert_to_tensor(step, tf.int64), [])  # type: ignore[no-any-return]


def _collect(key: str, value: Any) -> None:
    if isinstance(mode := current_mode(), Graph):
        mode.add_to_collection(key, value)
