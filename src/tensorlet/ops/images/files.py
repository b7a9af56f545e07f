"""Ops that decode and encode image files. A decoder goes by the file's first bytes, not by its own name."""

from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.registry import op
from tensorlet.core.shapes import Shape
from tensorlet.core.signature import as_bytes
from tensorlet.ops.images.codecs import animations, bmp, jpeg, png

_SIGNATURES = {"JPEG": b"\xff\xd8\xff", "PNG": png.SIGNATURE, "GIF": b"GIF8", "BMP": b"BM"}
_JPEG_XL_SIGNATURES = (b"\xff\x0a", b"\0\0\0\x0cJXL ")
_INTERCHANGEABLE = ("JPEG", "PNG", "GIF", "WebP")
_JPEG_DEFAULTS = jpeg.DecodeOptions()


def _identify(contents: Array, accepted: tuple[str, ...]) -> tuple[bytes, str]:
    shapes.with_rank(contents.shape, 0)
    data: bytes = contents.item()
    kind = next((name for name, start in _SIGNATURES.items() if data.startswith(start)), None)
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        kind = "WebP"
    elif data.startswith(_JPEG_XL_SIGNATURES):
        raise errors.UnimplementedError("JPEG XL images are not supported")
    if kind is None or kind not in accepted:
        found = kind or f"{len(data)} bytes that start with {data[:8]!r}"
        raise errors.InvalidArgumentError(f"expected an image in {' or '.join(accepted)} format, but got {found}")
    return data, kind


def _frames(
    data: bytes,
    kind: str,
    channels: int,
    dtype: DType = dtypes.uint8,
    options: jpeg.DecodeOptions = _JPEG_DEFAULTS,
    every_frame: bool = True,
) -> Array:
    if channels not in (0, 1, 3, 4):
        raise errors.InvalidArgumentError(f"channels must be 0, 1, 3 or 4, not {channels}")
    match kind:
        case "JPEG":
            frames = jpeg.decode(data, channels, options)[None]
        case "PNG":
            frames = png.decode(data, channels, wide=dtype is not dtypes.uint8)[None]
        case "GIF":
            frames = animations.decode_gif(data, channels, every_frame)
        case "BMP":
            frames = bmp.decode(data, channels)[None]
        case _ if dtype is dtypes.uint8:
            frames = animations.decode_webp(data, channels, every_frame)
        case _:
            raise errors.InvalidArgumentError(f"a WebP gives uint8, not {dtype}")
    if dtype is dtypes.float32:
        return frames * np.float32(1 / np.iinfo(frames.dtype).max)
    return frames if frames.dtype == dtype.numpy else frames * np.uint16(256)


def _still(frames: Array) -> Array:
    if len(frames) != 1:
        raise errors.InvalidArgumentError(f"the image has {len(frames)} frames; use DecodeImage for animations")
    frame: Array = frames[0]
    return frame


def _image_shape(contents: Fact | None = None, crop_window: Fact | None = None, *, channels: int) -> Shape:
    window = shapes.with_rank(None if crop_window is None else crop_window.ints(), 4)
    return (*window[2:], channels or None)


@op(
    "DecodeImage(contents: string) -> (image: dtype)",
    "channels: int = 0; dtype: float32|uint8|uint16 = uint8; expand_animations: bool = True",
    shape=lambda _, *, channels, expand_animations: None if expand_animations else _image_shape(channels=channels),
)
def decode_image(contents: Array, *, channels: int, dtype: DType, expand_animations: bool) -> Array:
    data, kind = _identify(contents, (*_INTERCHANGEABLE, "BMP"))
    frames = _frames(data, kind, channels, dtype, every_frame=expand_animations)
    return frames if expand_animations and kind in ("GIF", "WebP") else _still(frames)


@op(
    "DecodePng(contents: string) -> (image: dtype)",
    "channels: int = 0; dtype: uint8|uint16 = uint8",
    shape=_image_shape,
)
def decode_png(contents: Array, *, channels: int, dtype: DType) -> Array:
    return _still(_frames(*_identify(contents, _INTERCHANGEABLE), channels, dtype))


@op("DecodeBmp(contents: string) -> (image: uint8)", "channels: int = 0", shape=_image_shape)
def decode_bmp(contents: Array, *, channels: int) -> Array:
    return _still(_frames(*_identify(contents, ("BMP",)), channels))


@op("DecodeGif(contents: string) -> (image: uint8)", shape=lambda _: (None, None, None, 3))
def decode_gif(contents: Array) -> Array:
    return _frames(*_identify(contents, _INTERCHANGEABLE), 3)


@op(
    "DecodeWebP(contents: string) -> (image: dtype)",
    "channels: int = 0; dtype: uint8 = uint8",
    shape=lambda _, *, channels: (None, None, None, channels or None),
)
def decode_webp(contents: Array, *, channels: int) -> Array:
    return _frames(*_identify(contents, ("WebP",)), channels)


_JPEG_ATTRS = (
    "channels: int = 0; ratio: int = 1; fancy_upscaling: bool = True; try_recover_truncated: bool = False; "
    "acceptable_fraction: float = 1; dct_method: string = ''"
)


@op("DecodeJpeg(contents: string) -> (image: uint8)", _JPEG_ATTRS, shape=_image_shape)
@op("DecodeAndCropJpeg(contents: string, crop_window: int32) -> (image: uint8)", _JPEG_ATTRS, shape=_image_shape)
def decode_jpeg(
    contents: Array,
    crop_window: Array | None = None,
    *,
    channels: int,
    ratio: int,
    fancy_upscaling: bool,
    try_recover_truncated: bool,
    acceptable_fraction: float,
    dct_method: str,
) -> Array:
    if ratio not in (1, 2, 4, 8):
        raise errors.InvalidArgumentError(f"ratio must be 1, 2, 4 or 8, not {ratio}")
    if dct_method not in ("", "INTEGER_FAST", "INTEGER_ACCURATE"):
        raise errors.InvalidArgumentError(f"dct_method must be INTEGER_FAST or INTEGER_ACCURATE, not {dct_method!r}")
    fast = dct_method != "INTEGER_ACCURATE"
    window = None
    if crop_window is not None:
        shapes.merge(crop_window.shape, (4,))
        window = tuple(crop_window.tolist())
    options = jpeg.DecodeOptions(ratio, fancy_upscaling, fast, try_recover_truncated, acceptable_fraction, window)
    data, kind = _identify(contents, ("JPEG",) if window else _INTERCHANGEABLE)
    return _still(_frames(data, kind, channels, options=options))


@op(
    "ExtractJpegShape(contents: string) -> (image_shape: output_type)",
    "output_type: indices = int32",
    shape=lambda _: (3,),
)
def extract_jpeg_shape(contents: Array, *, output_type: DType) -> Array:
    return np.array(jpeg.header(_identify(contents, ("JPEG",))[0]), output_type.numpy)


def _encode_jpeg(image: Array, quality: int, density: tuple[int, int, int] = (1, 300, 300), **options: Any) -> bytes:
    if image.ndim != 3 or image.shape[2] not in (1, 3):
        raise errors.InvalidArgumentError(f"a JPEG needs shape [height,width,1 or 3], not {shapes.show(image.shape)}")
    if not 0 <= quality <= 100:
        raise errors.InvalidArgumentError(f"quality must be between 0 and 100, not {quality}")
    return jpeg.encode(image, density, quality=max(1, quality), **options)


@op(
    "EncodeJpeg(image: uint8) -> (contents: string)",
    "format: ''|'grayscale'|'rgb' = ''; quality: int = 95; progressive: bool = False; optimize_size: bool = False; "
    "chroma_downsampling: bool = True; density_unit: 'in'|'cm' = 'in'; x_density: int = 300; y_density: int = 300; "
    "xmp_metadata: string = ''",
    shape=lambda _: (),
)
def encode_jpeg(
    image: Array,
    *,
    format: str,
    quality: int,
    progressive: bool,
    optimize_size: bool,
    chroma_downsampling: bool,
    density_unit: str,
    x_density: int,
    y_density: int,
    xmp_metadata: str,
) -> bytes:
    if format and image.shape[2:] != ({"grayscale": 1, "rgb": 3}[format],):
        raise errors.InvalidArgumentError(f"an image of shape {shapes.show(image.shape)} is not in {format} format")
    return _encode_jpeg(
        image,
        quality,
        (1 if density_unit == "in" else 2, x_density, y_density),
        xmp=as_bytes(xmp_metadata),
        progressive=progressive,
        optimize=optimize_size,
        subsampling=-1 if chroma_downsampling else 0,
    )


@op("EncodeJpegVariableQuality(images: uint8, quality: int32) -> (contents: string)", shape=lambda *_: ())
def encode_jpeg_variable_quality(images: Array, quality: Array) -> bytes:
    shapes.with_rank(quality.shape, 0)
    return _encode_jpeg(images, int(quality))


@op(
    "EncodePng(image: T) -> (contents: string)",
    "compression: int = -1; T: uint8|uint16 = uint8",
    shape=lambda image: None if image.shape is None else image.shape[:-3],
)
def encode_png(image: Array, *, compression: int) -> Array:
    if image.ndim < 3 or 0 in image.shape[-3:] or image.shape[-1] > 4:
        raise errors.InvalidArgumentError(
            f"a PNG needs pixels of 1 to 4 channels, not shape {shapes.show(image.shape)}"
        )
    if not -1 <= compression <= 9:
        raise errors.InvalidArgumentError(f"compression must be between -1 and 9, not {compression}")
    files = [png.encode(pixels, compression) for pixels in image.reshape(-1, *image.shape[-3:])]
    return np.array(files, object).reshape(image.shape[:-3])
