"""Summaries and the clock, which training leaves in a graph."""

import collections
import functools
import itertools
import time
from collections.abc import Iterable
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from tensorlet.core import errors, shapes
from tensorlet.core.dtypes import Array, DType, box
from tensorlet.core.environment import KernelContext
from tensorlet.core.registry import Tag, op
from tensorlet.ops.arrays.common import scalar
from tensorlet.ops.images.files import encode_png
from tensorlet.ops.parsing.binary import serialize_tensor
from tensorlet.ops.signal.wav import encode_wav
from tensorlet.ops.strings.common import items, scalar_shape, show
from tensorlet.proto import summaries as proto

_RESULT = " -> (summary: string)"


@op("Timestamp() -> (ts: float64)", shape=scalar_shape, tags=Tag.EFFECT)
def timestamp() -> Array:
    return np.array(time.time())


def _summary(values: Iterable[proto.Value]) -> Array:
    return box(proto.Summary(value=values).SerializeToString())


@op(f"ScalarSummary(tags: string, values: T){_RESULT}", "T: reals", shape=scalar_shape)
def scalar_summary(tags: Array, values: Array) -> Array:
    shapes.merge(tags.shape, values.shape)
    pairs = zip(items(tags), items(values.astype(np.float32)), strict=True)
    return _summary(proto.Value(tag=tag, simple_value=value) for tag, value in pairs)


@functools.cache
def _bucket_limits() -> Array:
    growing = itertools.accumulate(itertools.repeat(1.1), lambda limit, factor: limit * factor, initial=1e-12)
    positive = np.array([*itertools.takewhile(lambda limit: limit < 1e20, growing), np.finfo(np.float64).max])
    return np.concatenate([-positive[::-1], [0], positive])


@op(f"HistogramSummary(tag: string, values: T){_RESULT}", "T: reals = float32", shape=scalar_shape)
def histogram_summary(tag: Array, values: Array) -> Array:
    name, values, limits = scalar(tag, "tag"), values.astype(np.float64).reshape(-1), _bucket_limits()
    if not np.isfinite(values).all():
        raise errors.InvalidArgumentError(f"the histogram {show(name)} was given NaN or an infinity")
    counts = np.bincount(limits[:-1].searchsorted(values, "right"), minlength=len(limits))
    is_kept = (counts > 0) | np.append(counts[1:] > 0, True)  # A run of empty buckets becomes one.
    total, squares = (np.append(0, terms).cumsum()[-1] for terms in (values, values * values))
    ends = {"min": values.min(initial=limits[-1]), "max": values.max(initial=limits[0])}
    buckets = {"bucket_limit": limits[is_kept].tolist(), "bucket": counts[is_kept].tolist()}
    histogram = proto.Histogram(num=len(values), sum=total, sum_squares=squares, **ends, **buckets)
    return _summary([proto.Value(tag=name, histo=histogram)])


def _numbered(tag: Array, kind: bytes, batch: Array, most: int) -> Iterable[tuple[bytes, Array]]:
    prefix = scalar(tag, "tag") + kind
    return ((prefix + b"/%d" % index * (most > 1), item) for index, item in enumerate(batch[:most]))


def _as_bytes(image: Array, bad_color: Array) -> Any:
    """Scales an image to fill the bytes, around the middle if it has negative values."""
    if image.dtype == np.uint8:
        return image
    is_finite = np.isfinite(image).all(-1, keepdims=True)
    least, most = (np.float32(find(image, where=is_finite, initial=0)) for find in (np.min, np.max))
    reach = max(-least, most)
    scale = 0 if reach < 1e-6 else np.float32(127 if least < 0 else 255) / reach
    scaled = np.where(is_finite, image, 0) * image.dtype.type(scale) + 128 * int(least < 0)
    return np.where(is_finite, scaled.astype(np.uint8), bad_color[: image.shape[-1]].astype(np.uint8))


@op(
    f"ImageSummary(tag: string, tensor: T){_RESULT}",
    "max_images: int >= 1 = 3; T: float32|float64|uint8|float16 = float32; bad_color: tensor = [255, 0, 0, 255]",
    shape=scalar_shape,
)
def image_summary(tag: Array, images: Array, *, max_images: int, bad_color: Array) -> Array:
    if images.ndim != 4 or images.shape[3] not in (1, 3, 4) or 0 in images.shape[1:3]:
        raise errors.InvalidArgumentError(f"expected images of 1, 3 or 4 channels, not the shape {list(images.shape)}")
    height, width, channels = images.shape[1:]

    def encoded(image: Array) -> proto.Image:
        png = encode_png(_as_bytes(image, bad_color), compression=-1).item()
        return proto.Image(height=height, width=width, colorspace=channels, encoded_image_string=png)

    return _summary(
        proto.Value(tag=name, image=encoded(x)) for name, x in _numbered(tag, b"/image", images, max_images)
    )


@op(
    f"AudioSummary(tag: string, tensor: float32){_RESULT}",
    "sample_rate: float; max_outputs: int >= 1 = 3",
    shape=scalar_shape,
)
@op(
    f"AudioSummaryV2(tag: string, tensor: float32, sample_rate: float32){_RESULT}",
    "max_outputs: int >= 1 = 3",
    shape=scalar_shape,
)
def audio_summary(
    tag: Array, clips: Array, given: Array | None = None, *, max_outputs: int, sample_rate: float = 0
) -> Array:
    rate = sample_rate if given is None else scalar(given, "sample_rate")
    if clips.ndim not in (2, 3) or not 0 < rate < 2**31:
        raise errors.InvalidArgumentError("expected a batch of clips with 2 or 3 axes, and a positive sample rate")
    clips = np.atleast_3d(clips)

    def encoded(clip: Array) -> proto.Audio:
        wav = encode_wav(clip, np.array(int(rate + 0.5)))
        sizes = {"length_frames": len(clip), "num_channels": clip.shape[1]}
        return proto.Audio(sample_rate=rate, encoded_audio_string=wav, content_type=b"audio/wav", **sizes)

    return _summary(
        proto.Value(tag=name, audio=encoded(x)) for name, x in _numbered(tag, b"/audio", clips, max_outputs)
    )


@op(
    f"TensorSummaryV2(tag: string, tensor: T, serialized_summary_metadata: string){_RESULT}",
    "T: type",
    shape=scalar_shape,
)
def tensor_summary(tag: Array, x: Array, metadata: Array, *, T: DType) -> Array:
    described = scalar(metadata, "serialized_summary_metadata")
    return _summary([proto.Value(tag=scalar(tag, "tag"), tensor=serialize_tensor(x, T=T), metadata=described)])


@op(
    f"TensorSummary(tensor: T){_RESULT}",
    "T: type; description: string = ''; labels: list(string) = []; display_name: string = ''",
    shape=scalar_shape,
    ignores="description labels display_name",
)
def untagged_tensor_summary(x: Array, *, T: DType, ctx: KernelContext) -> Array:
    return _summary([proto.Value(node_name=(ctx.name or "TensorSummary").encode(), tensor=serialize_tensor(x, T=T))])


@op(f"MergeSummary(inputs: N * string){_RESULT}", "N: int >= 1", shape=scalar_shape)
def merge_summaries(inputs: list[Array]) -> Array:
    try:
        values = [value for x in inputs for data in x.flat for value in proto.Summary.FromString(data).value]
    except DecodeError:
        raise errors.InvalidArgumentError("one of the inputs is not a summary") from None
    for tag, count in collections.Counter(value.tag for value in values).items():
        if tag and count > 1:
            raise errors.InvalidArgumentError(f"{count} of the summaries have the tag {show(tag)}")
    return _summary(values)
