"""TF2's summary writers, which add events to a file for TensorBoard."""

import time
from collections.abc import Callable

from google.protobuf.message import DecodeError

from tensorlet.core import errors
from tensorlet.core.dtypes import Array, DType, box
from tensorlet.core.environment import KernelContext
from tensorlet.core.registry import Tag, op
from tensorlet.core.signature import as_text
from tensorlet.formats.events import EventFile
from tensorlet.ops import summaries
from tensorlet.ops.arrays.common import scalar
from tensorlet.ops.parsing.binary import serialize_tensor
from tensorlet.ops.strings.common import scalar_shape
from tensorlet.proto.summaries import Summary, Value
from tensorlet.proto.tools import Event

_STEP = "writer: resource, step: int64"


class Writer:
    """What a writer's handle holds."""

    def __init__(self) -> None:
        self.is_open = False
        self.file: EventFile | None = None
        """None in a model that may not write files. It runs all the same, as its results do not depend on its logs."""

    def __repr__(self) -> str:
        return "<summary writer>"


def _writer(handle: Array) -> Writer:
    if not isinstance(writer := scalar(handle, "writer"), Writer):
        raise errors.InvalidArgumentError(f"expected the handle of a summary writer, not of {writer!r:.80}")
    return writer


def _file(handle: Array) -> EventFile | None:
    if not (writer := _writer(handle)).is_open:
        raise errors.NotFoundError("the summary writer is closed, or was never initialised")
    return writer.file


@op(
    "SummaryWriter() -> (writer: resource)",
    "shared_name: string = ''; container: string = ''",
    shape=scalar_shape,
    tags=Tag.HANDLE,
)
def summary_writer(*, shared_name: str, container: str, ctx: KernelContext) -> Array:
    return box(ctx.env.resources.get_or_create(container, shared_name, Writer) if shared_name else ctx.state(Writer))


@op(
    "CreateSummaryFileWriter(writer: resource, logdir: string, max_queue: int32, flush_millis: int32, "
    "filename_suffix: string)",
    tags=Tag.EFFECT | Tag.FILES,
)
def open_writer(
    handle: Array, logdir: Array, max_queue: Array, flush_millis: Array, suffix: Array, *, ctx: KernelContext
) -> None:
    writer, folder = _writer(handle), as_text(scalar(logdir, "logdir"))
    if writer.is_open:
        return
    try:
        ctx.env.files.check_write(folder)
    except errors.PermissionDeniedError:
        pass
    else:
        limits = scalar(max_queue, "max_queue"), scalar(flush_millis, "flush_millis") / 1000
        writer.file = EventFile(folder, as_text(scalar(suffix, "filename_suffix")), *limits)
    writer.is_open = True


@op("FlushSummaryWriter(writer: resource)", tags=Tag.EFFECT)
def flush_writer(handle: Array) -> None:
    if file := _file(handle):
        file.flush()


@op("CloseSummaryWriter(writer: resource)", tags=Tag.EFFECT)
def close_writer(handle: Array) -> None:
    if file := _file(handle):
        file.close()
    _writer(handle).is_open = False


def _event(step: Array) -> Event:
    return Event(wall_time=time.time(), step=scalar(step, "step"))


def _write(handle: Array, step: Array, summarize: Callable[[], Array]) -> None:
    """Adds one event, which merges the serialised summaries that a function gives."""
    if file := _file(handle):
        event = _event(step)
        try:
            for summary in summarize().flat:
                event.summary.MergeFromString(summary)
        except DecodeError:
            raise errors.InvalidArgumentError("a summary or its metadata is malformed, or a tag is not UTF-8") from None
        file.write(event)


@op(f"WriteSummary({_STEP}, tensor: T, tag: string, summary_metadata: string)", "T: type", tags=Tag.EFFECT)
def write_tensor(handle: Array, step: Array, x: Array, tag: Array, metadata: Array, *, T: DType) -> None:
    def summarize() -> Array:
        described = scalar(metadata, "summary_metadata") or None
        value = Value(tag=scalar(tag, "tag"), tensor=serialize_tensor(x, T=T), metadata=described)
        return box(Summary(value=[value]).SerializeToString())

    _write(handle, step, summarize)


@op(f"WriteRawProtoSummary({_STEP}, tensor: string)", tags=Tag.EFFECT)
def write_serialized(handle: Array, step: Array, serialized: Array) -> None:
    _write(handle, step, lambda: serialized)


@op(f"WriteScalarSummary({_STEP}, tag: string, value: T)", "T: reals", tags=Tag.EFFECT)
def write_scalar(handle: Array, step: Array, tag: Array, value: Array) -> None:
    _write(handle, step, lambda: summaries.scalar_summary(tag, value))


@op(f"WriteHistogramSummary({_STEP}, tag: string, values: T)", "T: reals|bool = float32", tags=Tag.EFFECT)
def write_histogram(handle: Array, step: Array, tag: Array, values: Array) -> None:
    _write(handle, step, lambda: summaries.histogram_summary(tag, values))


@op(
    f"WriteImageSummary({_STEP}, tag: string, tensor: T, bad_color: uint8)",
    "max_images: int >= 1 = 3; T: uint8|float16|float32|float64 = float32",
    tags=Tag.EFFECT,
)
def write_images(handle: Array, step: Array, tag: Array, images: Array, bad_color: Array, *, max_images: int) -> None:
    _write(handle, step, lambda: summaries.image_summary(tag, images, max_images=max_images, bad_color=bad_color))


@op(
    f"WriteAudioSummary({_STEP}, tag: string, tensor: float32, sample_rate: float32)",
    "max_outputs: int >= 1 = 3",
    tags=Tag.EFFECT,
)
def write_audio(handle: Array, step: Array, tag: Array, clips: Array, rate: Array, *, max_outputs: int) -> None:
    _write(handle, step, lambda: summaries.audio_summary(tag, clips, rate, max_outputs=max_outputs))


@op(f"WriteGraphSummary({_STEP}, tensor: string)", tags=Tag.EFFECT)
def write_graph(handle: Array, step: Array, graph_def: Array) -> None:
    if file := _file(handle):
        event = _event(step)
        event.graph_def = scalar(graph_def, "tensor")
        file.write(event)
