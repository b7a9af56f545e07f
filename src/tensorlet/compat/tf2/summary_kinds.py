"""Scalars, histograms, text, images and sound, each as the tensor that its plugin of TensorBoard reads."""

from typing import Any

from tensorlet.compat.namespaces import tf
from tensorlet.compat.tf2.summaries import summary_scope, write
from tensorlet.core import errors
from tensorlet.proto.tools import SummaryMetadata

_BUCKETS = 30
_WAV = b"\x10\x0b"  # The audio plugin's own message, with its field 2, the encoding, set to 11.


def _write(plugin: str, name: str, tensor: Any, step: Any, description: str | None, content: bytes = b"") -> Any:
    reader = SummaryMetadata.PluginData(plugin_name=plugin, content=content)
    with summary_scope(name, f"{plugin.removesuffix('s')}_summary") as (tag, _):
        return write(tag, tensor, step, SummaryMetadata(plugin_data=reader, summary_description=description))


def scalar(name: str, data: Any, step: Any = None, description: str | None = None) -> Any:
    tf.debugging.assert_scalar(data)
    return _write("scalars", name, tf.cast(data, tf.float32), step, description)


def text(name: str, data: Any, step: Any = None, description: str | None = None) -> Any:
    tf.debugging.assert_type(data, tf.string)
    return _write("text", name, data, step, description)


def histogram(name: str, data: Any, step: Any = None, buckets: Any = None, description: str | None = None) -> Any:
    count = _BUCKETS if buckets is None else buckets
    return _write("histograms", name, lambda: _buckets(tf.stop_gradient(data), tf.maximum(count, 0)), step, description)


def _buckets(data: Any, count: Any) -> Any:
    """A row for each bucket: its two edges, and how many values it holds. If all are equal, the last has them."""
    x = tf.reshape(tf.cast(data, tf.float64), [-1])
    low, high = (tf.where(tf.size(x) > 0, end, 0) for end in (tf.reduce_min(x), tf.reduce_max(x)))
    last = tf.cast(count - 1, tf.float64)
    width = (high - low) / (last + 1)
    places = tf.where(tf.equal(high - low, 0), last, tf.minimum(tf.floor((x - low) / width), last))
    places = tf.cast(tf.where(tf.math.is_nan(places), tf.constant(-1, tf.float64), places), tf.int32)  # In no bucket.
    edges = tf.linspace(low, high, count + 1)
    return tf.stack([edges[:-1], edges[1:], tf.math.unsorted_segment_sum(tf.ones_like(x), places, count)], 1)


def _first(data: Any, rank: int, count: Any) -> Any:
    tf.debugging.assert_rank(data, rank)
    tf.debugging.assert_non_negative(count)
    return tf.convert_to_tensor(data)[:count]


def image(name: str, data: Any, step: Any = None, max_outputs: Any = 3, description: str | None = None) -> Any:
    def encoded() -> Any:
        """The width and the height, and then a PNG file for each image."""
        images = tf.image.convert_image_dtype(_first(data, 4, max_outputs), tf.uint8, saturate=True)
        return tf.concat([tf.as_string(tf.shape(images)[2:0:-1]), tf.io.encode_png(images)], 0)

    return _write("images", name, encoded, step, description)


def audio(
    name: str,
    data: Any,
    sample_rate: Any,
    step: Any = None,
    max_outputs: Any = 3,
    encoding: str | None = None,
    description: str | None = None,
) -> Any:
    if encoding not in (None, "wav"):
        raise errors.BadValueError(f"the encoding of sound must be 'wav', not {encoding!r}")

    def encoded() -> Any:
        """A row for each clip: its WAV file and an empty label."""
        clips = _first(data, 3, max_outputs)
        files = tf.map_fn(lambda clip: tf.audio.encode_wav(clip, sample_rate), clips, fn_output_signature=tf.string)
        return tf.stack([files, tf.fill(tf.shape(files), "")], 1)

    return _write("audio", name, encoded, step, description, _WAV)
