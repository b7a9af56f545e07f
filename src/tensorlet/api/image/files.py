"""Encoding and decoding image files. `tl.io` has these functions too."""

from typing import Any

from tensorlet.api.factories import one
from tensorlet.api.image.colour import convert_image_dtype
from tensorlet.api.image.geometry import as_images
from tensorlet.core import dtypes
from tensorlet.core.apply import raw
from tensorlet.core.tensor import Tensor

__all__ = [
    "decode_and_crop_jpeg",
    "decode_bmp",
    "decode_gif",
    "decode_image",
    "decode_jpeg",
    "decode_png",
    "decode_webp",
    "encode_jpeg",
    "encode_png",
    "extract_jpeg_shape",
    "is_jpeg",
]


def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """Decodes BMP, GIF, JPEG, PNG or WebP. An animation gives all its frames, unless `expand_animations` is false."""
    wanted = dtypes.as_dtype(dtype)
    decoded = wanted if wanted in (dtypes.float32, dtypes.uint8) else dtypes.uint16
    options = {"channels": channels or 0, "dtype": decoded, "expand_animations": expand_animations}
    image = convert_image_dtype(one(name, "DecodeImage", contents, **options), wanted)
    image.set_shape(None if expand_animations else [None, None, channels or None])
    return image


def decode_bmp(contents: Any, channels: int = 0, name: str | None = None) -> Tensor:
    return one(name, "DecodeBmp", contents, channels=channels or 0)


def decode_gif(contents: Any, name: str | None = None) -> Tensor:
    """All frames: [frames, height, width, 3]."""
    return one(name, "DecodeGif", contents)


def decode_png(contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None) -> Tensor:
    return one(name, "DecodePng", contents, channels=channels or 0, dtype=dtype)


def decode_webp(contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None) -> Tensor:
    """All frames: [frames, height, width, channels]."""
    return one(name, "DecodeWebP", contents, channels=channels or 0, dtype=dtype)


def _jpeg_options(*values: Any) -> dict[str, Any]:
    names = "channels", "ratio", "fancy_upscaling", "try_recover_truncated", "acceptable_fraction", "dct_method"
    return {name: value for name, value in zip(names, values, strict=True) if value is not None}


def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """Decodes a JPEG file, `ratio` times smaller."""
    options = _jpeg_options(channels, ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method)
    return one(name, "DecodeJpeg", contents, **options)


def decode_and_crop_jpeg(
    contents: Any,
    crop_window: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """Decodes the window [y, x, height, width] of a JPEG file."""
    options = _jpeg_options(channels, ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method)
    return one(name, "DecodeAndCropJpeg", contents, crop_window, **options)


def extract_jpeg_shape(contents: Any, output_type: Any = dtypes.int32, name: str | None = None) -> Tensor:
    """The height, width and channels, from the header alone."""
    return one(name, "ExtractJpegShape", contents, output_type=output_type)


def is_jpeg(contents: Any, name: str | None = None) -> Tensor:
    return one(name, "Equal", raw.Substr(contents, 0, 3), b"\xff\xd8\xff")


def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: str | None = None,
) -> Tensor:
    coding = {"progressive": progressive, "optimize_size": optimize_size, "chroma_downsampling": chroma_downsampling}
    header = {"density_unit": density_unit, "x_density": x_density, "y_density": y_density}
    return one(name, "EncodeJpeg", image, format=format, quality=quality, xmp_metadata=xmp_metadata, **coding, **header)


def encode_png(image: Any, compression: int = -1, name: str | None = None) -> Tensor:
    """One file for each image."""
    return one(name, "EncodePng", as_images(image, max_rank=None), compression=compression)
