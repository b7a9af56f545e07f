"""Decodes an image or a sound file for a numeric input. What a graph cannot tell has to be given."""

import dataclasses
import importlib
import io
import math
import re
from typing import Any, NamedTuple

import numpy as np

from tensorlet.core import dtypes, errors, limits, shapes
from tensorlet.core.apply import apply
from tensorlet.core.composites import describe
from tensorlet.core.dtypes import Array
from tensorlet.core.specs import TensorSpec
from tensorlet.scoring.remarks import remark

IMAGE_SUFFIXES = frozenset(
    {"jpg", "jpeg", "jfif", "png", "gif", "bmp", "tif", "tiff", "webp", "avif", "heic", "ppm", "pgm"}
)
SOUND_SUFFIXES = frozenset({"wav", "wave", "flac", "ogg", "oga", "opus", "mp3", "aif", "aiff", "au", "caf", "m4a"})
SUFFIXES = IMAGE_SUFFIXES | SOUND_SUFFIXES
PIXEL_MODES = ("torch", "caffe")

_SOUND = re.compile(
    rb"(RIFF|RIFX|RF64)....WAVE|fLaC|OggS|ID3[\2-\4]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]|FORM....AIF|\.snd|caff\0", re.S
)
_IMAGE = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0|....ftypavif", re.S)
# Only decoders that run in this process: Pillow hands some other formats to programs.
_IMAGE_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_IMAGENET_MEAN, _IMAGENET_DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_CAFFE_MEAN = np.array([103.939, 116.779, 123.68], np.float32)


class UnreadableError(errors.InvalidArgumentError):
    """This one file cannot be decoded. Any other error is in the options, or in the choice of model."""


class Decoded(NamedTuple):
    array: Array
    is_batched: bool
    """Whether the input takes a batch of such arrays, and not one alone."""


def has_signature(head: bytes) -> bool:
    return bool(_IMAGE.match(head) or _SOUND.match(head))


@dataclasses.dataclass(frozen=True)
class Media:
    """How a model wants its images and sound."""

    pixels: tuple[float, float] | str | None = None
    """The values of black and white, or one of Keras's `PIXEL_MODES`."""
    image_size: tuple[int, int] | None = None
    """Height and width, where the input's shape does not tell."""
    channels: int = 3
    """Likewise."""
    sample_rate: int | None = None

    def decode(self, data: bytes, name: str, spec: TensorSpec) -> Decoded:
        """The content of a file, for the input `name`."""
        if not (spec.dtype.is_floating or spec.dtype.is_integer):
            raise errors.InvalidArgumentError(f"input {name!r} is {describe(spec)}, which cannot take a file")
        return self._sound(data, name, spec) if _SOUND.match(data) else self._image(data, name, spec)

    def _image(self, data: bytes, name: str, spec: TensorSpec) -> Decoded:
        layout = _image_layout(None if spec.shape is None else tuple(spec.shape), self.image_size, self.channels)
        pixels = _read_image(data, layout.channels if layout else self.channels)
        if layout is None:
            is_flat = spec.shape is not None and len(spec.shape) == 2
            advice = "; if it is an image's pixels in a row, give the --image-size" if is_flat else ""
            raise errors.InvalidArgumentError(f"input {name!r} is {describe(spec)}, which is no image's shape{advice}")
        if self.pixels is None and spec.dtype is not dtypes.uint8:
            raise errors.InvalidArgumentError(
                f"input {name!r} is {describe(spec)}, and a graph does not tell its range of pixels; "
                "give --pixels 0..1, -1..1, 0..255, torch or caffe"
            )
        size = tuple(wanted or own for wanted, own in zip(layout.size, pixels.shape, strict=False))
        limits.check_tensor((*size, layout.channels), 4)
        if size != pixels.shape[:2]:
            pixels = apply("ResizeBilinear", pixels[None], np.array(size, np.int32), half_pixel_centers=True).numpy()[0]
        pixels = self._scaled(pixels.astype(np.float32))
        if spec.dtype.is_integer:
            pixels, bounds = pixels.round(), np.iinfo(spec.dtype.numpy)
            if pixels.min() < bounds.min or pixels.max() > bounds.max:
                raise errors.InvalidArgumentError(
                    f"input {name!r} is {describe(spec)}, which cannot hold such --pixels"
                )
        arranged = {"HWC": pixels, "CHW": pixels.transpose(2, 0, 1), "HW": pixels[..., 0], "flat": pixels.ravel()}
        return Decoded(np.ascontiguousarray(arranged[layout.axes], spec.dtype.numpy), layout.is_batched)

    def _scaled(self, pixels: Array) -> Array:
        scaled: Array
        if isinstance(self.pixels, str):
            if pixels.shape[2] != 3:
                raise errors.InvalidArgumentError(f"--pixels {self.pixels} needs an input with three channels")
            is_torch = self.pixels == "torch"
            scaled = (
                (pixels / 255 - _IMAGENET_MEAN) / _IMAGENET_DEVIATION if is_torch else pixels[..., ::-1] - _CAFFE_MEAN
            )
        else:
            black, white = self.pixels or (0, 255)
            scaled = pixels / (255 / (white - black)) + black
        return scaled

    def _sound(self, data: bytes, name: str, spec: TensorSpec) -> Decoded:
        shape = (None,) if spec.shape is None else tuple(spec.shape)
        is_batched = len(shape) == 3 or (len(shape) == 2 and shape[1] not in (1, 2))
        own = shape[1:] if is_batched else shape
        is_channels_first = len(own) == 2 and own[0] in (1, 2) and own[1] not in (1, 2)
        length, channels = (*(own[::-1] if is_channels_first else own), 1, 1)[:2]
        if (
            len(own) not in (1, 2)
            or channels not in (1, 2)
            or (spec.dtype.is_integer and spec.dtype is not dtypes.int16)
        ):
            raise errors.InvalidArgumentError(f"input {name!r} is {describe(spec)}, which is no waveform")
        samples, rate = _read_sound(data)
        if self.sample_rate is None:
            raise errors.InvalidArgumentError(
                f"input {name!r} is {describe(spec)}, and a graph does not tell what sample rate it was trained on; "
                f"give the model's --sample-rate, to which the file's {rate} Hz are converted"
            )
        if samples.shape[1] != channels:
            samples = samples.mean(1, keepdims=True).repeat(channels, 1)
        if rate != self.sample_rate:
            limits.check_tensor((len(samples) * self.sample_rate // rate, channels), 4)
            samples = _extra("soxr").resample(samples, rate, self.sample_rate)
        if length is not None:
            if len(samples) > length:
                seconds = length / self.sample_rate
                remark(f"input {name!r} takes {seconds:.3g} s of sound, so longer files are cut")
            samples = np.pad(samples[:length], [(0, max(length - len(samples), 0)), (0, 0)])
        if spec.dtype is dtypes.int16:
            samples = (samples * 32768).round().clip(-32768, 32767)
        samples = samples[:, 0] if len(own) == 1 else samples.T if is_channels_first else samples
        return Decoded(np.ascontiguousarray(samples, spec.dtype.numpy), is_batched)


class _Layout(NamedTuple):
    axes: str
    size: tuple[int | None, ...]
    channels: int
    is_batched: bool = True


def _image_layout(shape: shapes.Shape, size: tuple[int, int] | None, open_channels: int) -> _Layout | None:
    """How an input of this shape holds images. Its own sizes come before those given."""

    def sized(height: int | None, width: int | None) -> tuple[int | None, ...]:
        return tuple(own or given for own, given in zip((height, width), size or (None, None), strict=True))

    match (None,) * 4 if shape is None else shape:
        case (_, height, width, 1 | 3 | 4 as channels):
            return _Layout("HWC", sized(height, width), channels)
        case (_, 1 | 3 | 4 as channels, height, width):
            return _Layout("CHW", sized(height, width), channels)
        case (_, height, width, None):
            return _Layout("HWC", sized(height, width), open_channels)
        case (height, width, 1 | 3 | 4 as channels) if height != 1 and (height is None) == (width is None):
            return _Layout("HWC", sized(height, width), channels, is_batched=False)
        case (None | 1, int(height), int(width)) if min(height, width) > 1:
            return _Layout("HW", (height, width), 1)
        case (_, int(count)) if size and count / math.prod(size) in _MODES:
            return _Layout("flat", size, count // math.prod(size))
    return None


def _read_image(data: bytes, channels: int) -> Array:
    """The first frame, upright, from 0 to 255."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    Image.init()
    try:
        image: Any = Image.open(io.BytesIO(data), formats=[name for name in _IMAGE_FORMATS if name in Image.OPEN])
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # Pillow would clip 16 bits of grey to 8.
            grey = np.asarray(image, np.float32)[..., None] / 257
            return np.concatenate([*[grey] * min(channels, 3), *[np.full_like(grey, 255)] * (channels - 3)], axis=2)
        if "transparency" in image.info:
            image = image.convert("RGBA")
        return np.atleast_3d(image.convert(_MODES[channels]))
    except UnidentifiedImageError:
        raise UnreadableError("it is not an image or sound of a known format" if data else "it is empty") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UnreadableError(f"the image cannot be decoded: {error}") from None


def _extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise errors.UnimplementedError("sound files need an extra: pip install 'tensorlet[data]'") from None


def _read_sound(data: bytes) -> tuple[Array, int]:
    """The samples from -1 to 1, with a column for each channel, and their rate."""
    soundfile = _extra("soundfile")
    try:
        with soundfile.SoundFile(io.BytesIO(data)) as file:
            limits.check_tensor((file.frames, file.channels), 4)
            samples, rate = file.read(dtype="float32", always_2d=True), file.samplerate
    except soundfile.LibsndfileError as error:
        raise UnreadableError(f"the sound cannot be decoded: {error.error_string}") from None
    except errors.ResourceExhaustedError as error:
        raise UnreadableError(error.message) from None
    if not len(samples):
        raise UnreadableError("the sound has no samples")
    return samples, rate
