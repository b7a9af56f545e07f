"""`tf.compat.v1.summary`: nodes that give serialised summaries, and the writer that a program hands them to."""

import os
import re
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from tensorlet.api.factories import one
from tensorlet.compat.namespaces import tf, v1
from tensorlet.compat.tf2 import scopes, summaries
from tensorlet.core import errors
from tensorlet.formats.events import EventFile
from tensorlet.formats.tfrecord import read_records
from tensorlet.proto import MetaGraphDef
from tensorlet.proto.tools import Event, Summary, SummaryMetadata, TaggedRunMetadata

Keys = Iterable[str] | None


def _cleaned(name: str) -> str:
    return re.sub(r"[^-/.\w]", "_", name).lstrip("/")


def _collected(summary: Any, keys: Iterable[str]) -> Any:
    if not tf.executing_eagerly():
        v1.add_to_collections(keys, summary)
    return summary


def _summary(
    op: str, name: str, family: str | None, keys: Keys, *inputs: Any, newer: Callable[..., Any] | None, **attrs: Any
) -> Any:
    """A node whose unique name is its tag. Under a default writer of TensorFlow 2, `newer` writes there instead."""
    prefix = "" if family is None else f"{_cleaned(family)}/"
    with scopes.name_scope(prefix + _cleaned(name)) as scope:
        tag = prefix + scope.rstrip("/")
        if newer and (step := _step_of_default_writer()) is not None:
            with scopes.name_scope(""):
                newer(tag, step)
            return tf.constant(b"")
        return _collected(one(scope, op, tag, *inputs, **attrs), [v1.GraphKeys.SUMMARIES] if keys is None else keys)


def _step_of_default_writer() -> Any:
    if not scopes.executing_eagerly_outside_functions():
        return None
    step = v1.train.get_global_step() if summaries.get_step() is None else summaries.get_step()
    if step is None or not summaries.has_default_writer():
        warnings.warn("without a graph, a summary is written only if there are a default writer and step", stacklevel=4)
        return None
    return step


def scalar(name: str, tensor: Any, collections: Keys = None, family: str | None = None) -> Any:
    def newer(tag: str, step: Any) -> Any:
        return tf.summary.scalar(tag, tensor, step)

    return _summary("ScalarSummary", name, family, collections, tensor, newer=newer)


def histogram(name: str, values: Any, collections: Keys = None, family: str | None = None) -> Any:
    def newer(tag: str, step: Any) -> Any:
        return tf.summary.histogram(tag, values, step)

    return _summary("HistogramSummary", name, family, collections, values, newer=newer)


def image(name: str, tensor: Any, max_outputs: int = 3, collections: Keys = None, family: str | None = None) -> Any:
    def newer(tag: str, step: Any) -> Any:
        return tf.summary.image(tag, tensor, step, max_outputs)

    return _summary("ImageSummary", name, family, collections, tensor, newer=newer, max_images=max_outputs)


def audio(
    name: str, tensor: Any, sample_rate: Any, max_outputs: int = 3, collections: Keys = None, family: str | None = None
) -> Any:
    def newer(tag: str, step: Any) -> Any:
        clips = tf.expand_dims(tensor, 2) if len(tensor.shape) == 2 else tensor
        return tf.summary.audio(tag, clips, sample_rate, step, max_outputs)

    inputs = tensor, tf.convert_to_tensor(sample_rate, tf.float32)
    return _summary("AudioSummaryV2", name, family, collections, *inputs, newer=newer, max_outputs=max_outputs)


def text(name: str, tensor: Any, collections: Keys = None) -> Any:
    if tensor.dtype != tf.string:
        raise errors.BadValueError(f"a summary of text needs strings, not {tensor.dtype}")

    def newer(tag: str, step: Any) -> Any:
        return tf.summary.text(tag, tensor, step)

    metadata = SummaryMetadata(plugin_data=SummaryMetadata.PluginData(plugin_name="text")).SerializeToString()
    return _summary("TensorSummaryV2", name, None, collections, tensor, metadata, newer=newer)


def tensor_summary(
    name: str,
    tensor: Any,
    summary_description: str | None = None,
    collections: Keys = None,
    summary_metadata: Any = None,
    family: str | None = None,
    display_name: str | None = None,
) -> Any:
    notes = SummaryMetadata(summary_description=summary_description, display_name=display_name)
    metadata = b"".join(part.SerializeToString() for part in (summary_metadata, notes) if part is not None)
    return _summary("TensorSummaryV2", name, family, collections, tensor, metadata, newer=None)


def _require_graph(what: str) -> None:
    if tf.executing_eagerly():
        raise errors.BadStateError(f"{what} needs a graph; eagerly, use tf.summary.create_file_writer")


def merge(inputs: Any, collections: Keys = None, name: str | None = None) -> Any:
    _require_graph("merging summaries")
    with scopes.name_scope(_cleaned(name or "Merge")):
        return _collected(one(name and _cleaned(name), "MergeSummary", list(inputs)), collections or ())


def merge_all(key: str = "summaries", scope: str | None = None, name: str | None = None) -> Any:
    _require_graph("merging summaries")
    return merge(found, name=name) if (found := v1.get_collection(key, scope)) else None


def all_v2_summary_ops() -> Any:
    return None if tf.executing_eagerly() else v1.get_collection(summaries.WRITES)


def summary_iterator(path: Any) -> Iterator[Event]:
    return map(Event.FromString, read_records(path))


class FileWriter:
    def __init__(
        self,
        logdir: Any,
        graph: Any = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: str | None = None,
        session: Any = None,
    ) -> None:
        _require_graph("a FileWriter")
        self._settings = os.fsdecode(logdir), filename_suffix or "", max_queue, flush_secs
        self._file: EventFile | None = EventFile(*self._settings)
        self._tags: set[str] = set()
        self._runs: set[str] = set()
        if graph is not None or graph_def is not None:
            message = summaries.as_graph_def(graph_def if graph is None else graph)
            self.add_graph(message)
            self.add_meta_graph(MetaGraphDef(graph_def=message))

    def get_logdir(self) -> str:
        return self._settings[0]

    def add_event(self, event: Event) -> None:
        if self._file is None:
            warnings.warn("the FileWriter is closed, and drops events until it is reopened", stacklevel=2)
        else:
            self._file.write(event)

    def _add(self, step: Any, **what: Any) -> None:
        self.add_event(Event(wall_time=time.time(), step=None if step is None else int(step), **what))

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        """Takes a message or its bytes. Only the first value of a tag keeps its metadata, which TensorBoard recalls."""
        message = Summary.FromString(summary if isinstance(summary, bytes) else summary.SerializeToString())
        for value in message.value:
            if value.tag in self._tags:
                value.ClearField("metadata")
            self._tags.add(value.tag)
        self._add(global_step, summary=message)

    def add_graph(self, graph: Any, global_step: Any = None, graph_def: Any = None) -> None:
        message = summaries.as_graph_def(graph_def if graph is None else graph)
        self._add(global_step, graph_def=message.SerializeToString())

    def add_meta_graph(self, meta_graph_def: Any, global_step: Any = None) -> None:
        self._add(global_step, meta_graph_def=meta_graph_def.SerializeToString())

    def add_session_log(self, session_log: Any, global_step: Any = None) -> None:
        self._add(global_step, session_log=session_log)

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: Any = None) -> None:
        if tag in self._runs:
            raise errors.BadValueError(f"the tag {tag!r} already names the metadata of a run")
        self._runs.add(tag)
        tagged = TaggedRunMetadata(tag=tag, run_metadata=run_metadata.SerializeToString())
        self._add(global_step, tagged_run_metadata=tagged)

    def flush(self) -> None:
        if self._file:
            self._file.flush()

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def reopen(self) -> None:
        self._file = self._file or EventFile(*self._settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
