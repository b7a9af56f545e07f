"""Pixel types, colour spaces and adjustments. Floats lie in [0, 1], and integers between 0 and their type's maximum."""

from typing import Any

import numpy as np

from tensorlet.api.arrays.casting import saturate_cast
from tensorlet.api.factories import named, one
from tensorlet.api.image.geometry import as_images
from tensorlet.core import dtypes, sizes
from tensorlet.core.apply import convert, current_mode, raw
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import Tensor

__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_gamma",
    "adjust_hue",
    "adjust_jpeg_quality",
    "adjust_saturation",
    "convert_image_dtype",
    "grayscale_to_rgb",
    "hsv_to_rgb",
    "per_image_standardization",
    "rgb_to_grayscale",
    "rgb_to_hsv",
    "rgb_to_yiq",
    "rgb_to_yuv",
    "yiq_to_rgb",
    "yuv_to_rgb",
]

# One row for each channel of the result.
_RGB_TO_GRAY = [[0.2989, 0.587, 0.114]]
_RGB_TO_YIQ = [[0.299, 0.587, 0.114], [0.59590059, -0.27455667, -0.32134392], [0.2115, -0.52273617, 0.31119955]]
_YIQ_TO_RGB = [[1, 0.95598634, 0.6208248], [1, -0.27201283, -0.64720424], [1, -1.10674021, 1.70423049]]
_RGB_TO_YUV = [[0.299, 0.587, 0.114], [-0.14714119, -0.28886916, 0.43601035], [0.61497538, -0.51496512, -0.10001026]]
_YUV_TO_RGB = [[1, 0, 1.13988303], [1, -0.394642334, -0.58062185], [1, 2.03206185, 0]]


def convert_image_dtype(image: Any, dtype: Any, saturate: bool = False, name: str | None = None) -> Tensor:
    """Casts, and scales from the range of one type to that of the other."""
    x, target = convert(image), dtypes.as_dtype(dtype)
    for found in (target, x.dtype):
        if not (found.is_floating or found.is_integer):
            raise AttributeError(f"pixels must be floats or integers, not {found}")
    narrowed = saturate_cast if saturate else sizes.cast
    if x.dtype is target or (x.dtype.is_floating and target.is_floating):
        result = sizes.cast(x, target)
    elif target.is_floating:
        result = sizes.cast(x, target) * (1.0 / x.dtype.max)
    elif x.dtype.is_floating:
        result = narrowed(x * (target.max + 0.5), target)
    elif x.dtype.max > target.max:
        result = narrowed(x // ((x.dtype.max + 1) // (target.max + 1)), target)
    else:
        result = narrowed(x, target) * ((target.max + 1) // (x.dtype.max + 1))
    return named(result, name)


def _as_floats(image: Any) -> tuple[Tensor, DType]:
    """The image in a type that the ops take, and the type that it had."""
    x = convert(image)
    return x if x.dtype is dtypes.float16 else convert_image_dtype(x, dtypes.float32), x.dtype


def adjust_brightness(image: Any, delta: Any) -> Tensor:
    """Adds `delta`, a fraction of the full range."""
    x, dtype = _as_floats(image)
    return convert_image_dtype(x + sizes.cast(delta, x.dtype), dtype, saturate=True)


def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    """Scales each channel's distance from its mean."""
    x, dtype = _as_floats(images)
    return convert_image_dtype(raw.AdjustContrastv2(x, contrast_factor), dtype, saturate=True)


def adjust_gamma(image: Any, gamma: Any = 1, gain: Any = 1) -> Tensor:
    """`gain * image ** gamma`."""
    x, dtype = _as_floats(image)
    sizes.require(gamma >= 0, "gamma must not be negative")
    return convert_image_dtype(gain * x**gamma, dtype, saturate=True)


def adjust_hue(image: Any, delta: Any, name: str | None = None) -> Tensor:
    """Turns the hue by `delta` full circles."""
    if current_mode().is_eager:
        sizes.require(bool(abs(delta) <= 1), "delta must lie in [-1, 1]")
    x, dtype = _as_floats(image)
    return convert_image_dtype(raw.AdjustHue(x, delta), dtype, name=name)


def adjust_saturation(image: Any, saturation_factor: Any, name: str | None = None) -> Tensor:
    x, dtype = _as_floats(image)
    return convert_image_dtype(raw.AdjustSaturation(x, saturation_factor), dtype, name=name)


def adjust_jpeg_quality(image: Any, jpeg_quality: Any, dct_method: str = "", name: str | None = None) -> Tensor:
    """The image after it has been a JPEG file of this quality."""
    x = convert(image)
    file = raw.EncodeJpegVariableQuality(convert_image_dtype(x, dtypes.uint8, saturate=True), jpeg_quality)
    decoded = raw.DecodeJpeg(file, channels=(x.fact.shape or [0])[-1] or 0, dct_method=dct_method)
    return convert_image_dtype(decoded, x.dtype, saturate=True, name=name)


def per_image_standardization(image: Any) -> Tensor:
    """Gives each image the mean 0 and, unless it is nearly uniform, the variance 1."""
    x, axes = sizes.cast(as_images(image, max_rank=None), dtypes.float32), [-3, -2, -1]
    centred = x - raw.Mean(x, axes, keep_dims=True)
    deviation = raw.Sqrt(raw.Mean(raw.Square(centred), axes, keep_dims=True))
    count = sizes.cast(raw.Prod(sizes.vector(sizes.of(x, -3)), 0), dtypes.float32)
    return one(None, "RealDiv", centred, raw.Maximum(deviation, raw.Rsqrt(count)))


def _mixed(images: Any, rows: Any) -> Tensor:
    x = sizes.check_rank(convert(images), "images", 1)
    sizes.require((x.fact.shape or [None])[-1] in (None, 3), "the images must have three channels")
    pixels = raw.MatMul(sizes.reshape(x, [-1, sizes.along(x, -1)]), convert(np.transpose(rows), x.dtype))
    return sizes.reshape(pixels, [*sizes.of(x, 0, -1), len(rows)])


def rgb_to_grayscale(images: Any, name: str | None = None) -> Tensor:
    x = convert(images)
    return convert_image_dtype(_mixed(convert_image_dtype(x, dtypes.float32), _RGB_TO_GRAY), x.dtype, name=name)


def grayscale_to_rgb(images: Any, name: str | None = None) -> Tensor:
    x = sizes.check_rank(convert(images), "images", 2)
    sizes.require(sizes.along(x, -1) == 1, "a grayscale image must have one channel")
    rgb = one(name, "ConcatV2", [x, x, x], -1)
    rgb.set_shape(x.fact.shape and [*x.fact.shape[:-1], 3])
    return rgb


def rgb_to_hsv(images: Any, name: str | None = None) -> Tensor:
    return one(name, "RGBToHSV", images)


def hsv_to_rgb(images: Any, name: str | None = None) -> Tensor:
    return one(name, "HSVToRGB", images)


def rgb_to_yiq(images: Any) -> Tensor:
    return _mixed(images, _RGB_TO_YIQ)


def yiq_to_rgb(images: Any) -> Tensor:
    return _mixed(images, _YIQ_TO_RGB)


def rgb_to_yuv(images: Any) -> Tensor:
    return _mixed(images, _RGB_TO_YUV)


def yuv_to_rgb(images: Any) -> Tensor:
    return _mixed(images, _YUV_TO_RGB)
