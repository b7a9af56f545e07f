"""16-bit PCM audio in WAV files. The standard library's reader takes files that TensorFlow refuses, so is not used."""

import struct
from collections.abc import Iterator

import numpy as np

from tensorlet.core import errors, limits, shapes
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.registry import op
from tensorlet.core.shapes import Shape

_CHUNK = struct.Struct("<4sI")
_FORMAT = struct.Struct("<HHIIHH")
_PCM = 1
_FULL_SCALE = np.float32(1 << 15)
_MAY_PRECEDE_FORMAT = (b"JUNK", b"bext", b"iXML", b"qlty", b"mext", b"levl", b"link", b"axml")


def _chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The name, offset and stated size of each chunk."""
    if data[:4] != b"RIFF" or data[8:12] != b"WAVE":
        raise errors.InvalidArgumentError(f"this is not a WAV file: it starts with {data[:12]!r}")
    offset = 12
    while offset < len(data):
        if offset + _CHUNK.size > len(data):
            raise errors.InvalidArgumentError("the WAV file ends inside a chunk's header")
        name, size = _CHUNK.unpack_from(data, offset)
        if size >> 31:
            raise errors.InvalidArgumentError(f"the WAV chunk {name!r} claims {size} bytes, which is too many")
        yield name, offset + _CHUNK.size, size
        offset += _CHUNK.size + size


def _read(data: bytes) -> tuple[Array, int]:
    chunks = _chunks(data)
    name, start, size = next((chunk for chunk in chunks if chunk[0] not in _MAY_PRECEDE_FORMAT), (b"", 0, 0))
    if name != b"fmt " or size not in (16, 18) or start + _FORMAT.size > len(data):
        raise errors.InvalidArgumentError(f"expected a WAV format chunk of 16 or 18 bytes, found {name!r} of {size}")
    encoding, channels, rate, bytes_per_second, frame_bytes, bits = _FORMAT.unpack_from(data, start)
    if encoding != _PCM or bits != 16:
        raise errors.InvalidArgumentError(f"only 16-bit PCM can be read, not format {encoding} with {bits} bits")
    if not channels or frame_bytes != 2 * channels or bytes_per_second != frame_bytes * rate:
        raise errors.InvalidArgumentError("the WAV header's channel count, frame size and byte rate disagree")
    found = [(start, size) for name, start, size in chunks if name == b"data"]
    if len(found) != 1:
        raise errors.InvalidArgumentError(f"a WAV file needs one data chunk, but this has {len(found)}")
    start, size = found[0]
    frames = size // frame_bytes
    if start + frames * frame_bytes > len(data):
        raise errors.InvalidArgumentError(f"the WAV file ends before its {frames} samples do")
    return np.frombuffer(data, "<i2", frames * channels, start).reshape(frames, channels), rate


def _decoded_shapes(contents: Fact, *, desired_channels: int, desired_samples: int) -> list[Shape]:
    return [shapes.as_shape((desired_samples, desired_channels)), ()]


@op(
    "DecodeWav(contents: string) -> (audio: float32, sample_rate: int32)",
    "desired_channels: int = -1; desired_samples: int = -1",
    shape=_decoded_shapes,
)
def decode_wav(contents: Array, *, desired_channels: int, desired_samples: int) -> tuple[Array, Array]:
    shapes.with_rank(contents.shape, 0)
    samples, rate = _read(contents.item())
    frames = len(samples) if desired_samples == -1 else desired_samples
    channels = samples.shape[1] if desired_channels == -1 else desired_channels
    limits.check_tensor((frames, channels), 4)
    audio = np.zeros((frames, channels), np.float32)
    kept = samples[:frames]
    if channels != samples.shape[1]:
        kept = kept.take(np.arange(channels), 1, mode="clip")  # Further channels repeat the last one.
    np.divide(kept, _FULL_SCALE, out=audio[: len(kept)])
    return audio, np.array(rate, np.int32)


@op("EncodeWav(audio: float32, sample_rate: int32) -> (contents: string)", shape=lambda audio, sample_rate: ())
def encode_wav(audio: Array, sample_rate: Array) -> bytes:
    shapes.with_rank(audio.shape, 2)
    shapes.with_rank(sample_rate.shape, 0)
    channels, rate, size = audio.shape[1], int(sample_rate), 2 * audio.size
    if rate <= 0 or not 0 < channels < 1 << 15 or max(size + 44, 2 * channels * rate) >> 32:
        raise errors.InvalidArgumentError(f"a WAV file cannot hold shape {shapes.show(audio.shape)} at rate {rate}")
    scaled = audio.astype(np.float64) * _FULL_SCALE
    samples = np.clip(scaled + np.copysign(0.5, scaled), -_FULL_SCALE, _FULL_SCALE - 1).astype("<i2")
    layout = _FORMAT.pack(_PCM, channels, rate, 2 * channels * rate, 2 * channels, 16)
    header = _CHUNK.pack(b"RIFF", size + 36) + b"WAVE" + _CHUNK.pack(b"fmt ", len(layout)) + layout
    return b"".join((header, _CHUNK.pack(b"data", size), samples.tobytes()))
