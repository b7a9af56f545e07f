"""JPEG files, with TensorFlow's very pixels.

TensorFlow decodes with libjpeg's fast DCT and smooth chroma upsampling. So does simplejpeg, but it neither crops nor
recovers. For the rest there is Pillow, which offers the fast DCT only together with blocky upsampling: the planes are
taken from it as they are stored, and the last two steps are done here.
"""

import contextlib
import io
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.ops.images.codecs.opening import opened

_END_OF_IMAGE = b"\xff\xd9"


@dataclass(frozen=True)
class DecodeOptions:
    ratio: int = 1
    smooth: bool = True
    fast: bool = True
    recover: bool = False
    least_fraction: float = 1
    window: tuple[int, ...] | None = None
    """The top, left, height and width of the part that is wanted."""


def header(data: bytes) -> tuple[int, int, int]:
    with opened(data, "Jpeg") as image:
        return image.height, image.width, image.layers


def _stretches(image: Any, ratio: int) -> list[tuple[int, int]]:
    """How much each plane is enlarged, down and across, after the DCT, which does what it can when scaling down."""
    most_across, most_down = (max(layer[i] for layer in image.layer) for i in (1, 2))
    stretches = []
    for _, across, down, _ in image.layer:
        if not across or not down:
            raise ValueError("a sampling factor is zero")
        grown = 1
        while grown < ratio and not (most_across % (2 * across * grown) or most_down % (2 * down * grown)):
            grown *= 2
        stretches.append((most_down // (down * grown), most_across // (across * grown)))
    return stretches


def _doubled(plane: Array, axis: int) -> Array:
    """Upsamples an axis by two: each new sample is three parts the old one and one part its nearer neighbour."""
    plane = plane.swapaxes(0, axis)
    padded, thrice = np.concatenate([plane[:1], plane, plane[-1:]]), 3 * plane
    doubled = np.empty((2 * len(plane), plane.shape[1]), plane.dtype, order="F" if axis else "C")
    doubled[::2], doubled[1::2] = thrice + padded[:-2], thrice + padded[2:]
    return doubled.swapaxes(0, axis)


def _smoothed(blocky: Array, stretch: tuple[int, int], full_width: int) -> Array:
    """libjpeg's triangle filter, whose rounding alternates from one pixel to the next. It skips very narrow planes."""
    (height, width), (down, across) = blocky.shape, stretch
    if stretch not in ((2, 2), (1, 2), (2, 1)) or (across == 2 and (full_width <= 4 or width <= 2)):
        return blocky
    plane = blocky[::down, ::across].astype(np.int16)
    for axis in (0, 1):
        plane = _doubled(plane, axis) if stretch[axis] == 2 else plane
    if across == 1:
        plane += np.tile(np.array([1, 2], np.int16), len(plane) // 2)[:, None]
    else:
        plane += np.tile(np.array([8, 7] if down == 2 else [1, 2], np.int16), plane.shape[1] // 2)
    return plane[:height, :width] >> (4 if down == across else 2)


def _rgb(luma: Array, blue: Array, red: Array) -> list[Array]:
    """JFIF's conversion, in libjpeg's 16-bit fixed point."""
    blue, red = np.subtract(blue, 128, dtype=np.int32), np.subtract(red, 128, dtype=np.int32)
    planes = [91881 * red, -22554 * blue - 46802 * red, 116130 * blue]
    for plane in planes:
        plane += 1 << 15
        plane >>= 16
        plane += luma
        plane.clip(0, 255, out=plane)
    return planes


def _is_luma_and_chroma(image: Any) -> bool:
    if image.layers == 1 or (image.layers == 3 and "jfif" in image.info):
        return bool(image.layers == 3)
    if "adobe_transform" in image.info:
        return bool(image.info["adobe_transform"])
    return image.layers == 3 and bytes(layer[0] for layer in image.layer) != b"RGB"


def _stored_planes(image: Any, data: bytes, options: DecodeOptions) -> list[Array]:
    from PIL import Image

    mode = {1: "L", 3: "YCbCr", 4: "CMYK"}[image.layers]  # Naming one space for both ends turns conversion off.
    size = (-(-image.width // options.ratio), -(-image.height // options.ratio))
    data += _END_OF_IMAGE * options.recover
    try:
        decoded = Image.frombytes(mode, size, data, "jpeg", mode, mode, options.ratio, options.fast)
    except ValueError:
        if options.least_fraction < 1:
            raise errors.UnimplementedError("a damaged JPEG cannot be read in part by acceptable_fraction") from None
        raise
    return [np.asarray(band) for band in decoded.split()]


def _with_channels(planes: list[Array], channels: int, inks_inverted: bool) -> list[Array]:
    """Turns grey, RGB or CMYK planes into grey or RGB ones."""
    if len(planes) == 4:
        *inks, black = ((plane if inks_inverted else 255 - plane).astype(np.int32) for plane in planes)
        return [ink * black // 255 for ink in inks]
    if channels == 1 and len(planes) == 3:
        return [(np.stack(planes, -1) @ np.array([19595, 38470, 7471]) + (1 << 15)) >> 16]
    return planes * 3 if channels == 3 and len(planes) == 1 else planes


def decode(data: bytes, channels: int, options: DecodeOptions) -> Array:
    import simplejpeg

    with opened(data, "Jpeg") as image:
        if channels == 4 or (channels, image.layers) == (1, 4):
            raise errors.InvalidArgumentError(f"a JPEG of {image.layers} components cannot give {channels} channels")
        if image.layers in (1, 3) and options.ratio == 1 and not options.window:
            colours = "GRAY" if (channels or image.layers) == 1 else "RGB"
            with contextlib.suppress(ValueError):  # It refuses flaws and rare samplings that TensorFlow reads.
                return np.asarray(simplejpeg.decode_jpeg(data, colours, options.fast, not options.smooth))
        stretches, converted = _stretches(image, options.ratio), _is_luma_and_chroma(image)
        planes = _stored_planes(image, data, options)
    full_height, full_width = planes[0].shape
    top, left, height, width = options.window or (0, 0, full_height, full_width)
    if not (0 <= top < top + height <= full_height and 0 <= left < left + width <= full_width):
        raise errors.InvalidArgumentError(f"the window {options.window} is not inside {full_height} by {full_width}")
    # libjpeg crops columns before it upsamples, from the start of the block that holds the first.
    margin = left % (8 // options.ratio * max(layer[1] for layer in image.layer))
    planes = [plane[:, left - margin : left + width] for plane in planes]
    if channels == 1 and converted:
        planes, stretches, converted = planes[:1], stretches[:1], False
    if options.ratio < 8 and options.smooth == options.fast and set(stretches) != {(1, 1)}:
        if not options.fast:
            raise errors.UnimplementedError("INTEGER_ACCURATE needs fancy_upscaling for a JPEG with subsampled colour")
        planes = [_smoothed(plane, stretch, full_width) for plane, stretch in zip(planes, stretches, strict=True)]
    planes = [plane[top : top + height, margin:] for plane in planes]
    if converted:
        planes[:3] = [plane if image.layers == 3 else 255 - plane for plane in _rgb(*planes[:3])]
    return np.stack(_with_channels(planes, channels, "adobe" in image.info), -1, dtype=np.uint8, casting="unsafe")


def encode(pixels: Array, density: tuple[int, int, int], xmp: bytes = b"", **options: Any) -> bytes:
    """A JPEG file. `density` is JFIF's unit and two resolutions, and the options are Pillow's."""
    from PIL import Image

    file = io.BytesIO()
    try:
        Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(file, "JPEG", xmp=xmp, **options)
    except (OSError, ValueError) as error:
        raise errors.InternalError(f"JPEG encoding failed: {error}") from None
    data = file.getvalue()
    unit, across, down = density
    # Pillow cannot write centimetres. The JFIF segment comes first, so its fields are at fixed places.
    return data[:13] + bytes([unit]) + (across % 65536).to_bytes(2) + (down % 65536).to_bytes(2) + data[18:]
