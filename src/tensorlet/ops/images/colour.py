"""Colour spaces and colour adjustments."""

from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import convert, raw
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call
from tensorlet.core.registry import composite, gradient, no_gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor

_ADJUSTABLE = "T: float32|float16 = float32"


def _same_shape(images: Fact, *others: Fact) -> Shape:
    return images.shape


def _check_channels(images: Array, error: type[errors.OpError] = errors.InvalidArgumentError) -> None:
    if images.shape[-1:] != (3,):
        raise error(f"expected 3 channels, but got shape {shapes.show(images.shape)}")


def _planes(images: Array) -> list[Array]:
    _check_channels(images, errors.FailedPreconditionError if images.ndim else errors.InvalidArgumentError)
    return [images[..., channel] for channel in range(3)]


def _check_adjustment(images: Shape, amount: Shape) -> None:
    if images is not None and len(images) < 3:
        raise errors.InvalidArgumentError(f"images need at least 3 axes, but have shape {shapes.show(images)}")
    shapes.with_rank(amount, 0)


def _hue_and_extremes(images: Array) -> tuple[Array, Array, Array]:
    """The hue, the greatest channel, and how far the least lies below it. Every step rounds to the images' dtype."""
    (r, g, b), number = _planes(images), images.dtype.type
    value = np.maximum(np.maximum(r, g), b)
    spread = value - np.minimum(np.minimum(r, g), b)
    unit = number(1) / spread * number(1 / 6)
    others = np.where(g == value, unit * (b - r) + number(2 / 6), unit * (r - g) + number(4 / 6))
    hue = np.where(spread > 0, np.where(r == value, unit * (g - b), others), number(0))
    return np.where(hue < 0, hue + number(1), hue), value, spread


def _pure_colours(hue: Array) -> list[Array]:
    """The red, green and blue of the fully saturated, brightest colour of each hue."""
    zero, one, two, three, four, six = np.array([0, 1, 2, 3, 4, 6], hue.dtype)
    sector = hue * six
    ramps = (abs(sector - three) - one, two - abs(sector - two), two - abs(sector - four))
    return [np.minimum(np.maximum(ramp, zero), one) for ramp in ramps]


def _three_channels(images: Fact) -> Shape:
    return images.shape and (*images.shape[:-1], shapes.merge_dim(images.shape[-1], 3))


@op("RGBToHSV(images: T) -> (output: T)", "T: floats = float32", shape=_three_channels)
def rgb_to_hsv(images: Array) -> Array:
    hue, value, spread = _hue_and_extremes(images)
    return np.stack([hue, np.where(value > 0, spread / value, images.dtype.type(0)), value], -1)


@op("HSVToRGB(images: T) -> (output: T)", "T: floats = float32", shape=_three_channels)
def hsv_to_rgb(images: Array) -> Array:
    hue, saturation, value = _planes(images)
    white = images.dtype.type(1) - saturation
    return np.stack([(white + saturation * pure) * value for pure in _pure_colours(hue)], -1)


no_gradient("HSVToRGB")


@gradient("RGBToHSV")
def _hsv_gradient(call: Call, grad: Tensor) -> Any:
    (rgb,), value = call.inputs, call.output[..., 2:]
    least = raw.Min(rgb, -1, keep_dims=True)
    greatest_at, least_at = (
        raw.OneHot(find(rgb, -1), 3, convert(1, rgb.dtype), convert(0, rgb.dtype)) for find in (raw.ArgMax, raw.ArgMin)
    )
    spread, spread_slope = value - least, greatest_at - least_at
    # Up to a constant, the hue is the channel after the greatest less the one before it, over six times the spread.
    signs = raw.Roll(greatest_at, 1, -1) - raw.Roll(greatest_at, -1, -1)
    lean = raw.DivNoNan(raw.Sum(signs * rgb, -1, keep_dims=True), spread)
    hue_slope = raw.DivNoNan(signs - lean * spread_slope, spread * 6)
    saturation_slope = raw.DivNoNan(spread_slope - call.output[..., 1:2] * greatest_at, raw.Relu(value))
    return grad[..., :1] * hue_slope + grad[..., 1:2] * saturation_slope + grad[..., 2:] * greatest_at


@op("AdjustHue(images: T, delta: float32) -> (output: T)", _ADJUSTABLE, shape=_same_shape)
def adjust_hue(images: Array, delta: Array) -> Array:
    _check_adjustment(images.shape, delta.shape)
    _check_channels(images)
    hue, value, spread = _hue_and_extremes(images.astype(np.float32, copy=False))
    turned = [value - spread + spread * pure for pure in _pure_colours((hue + delta) % 1)]
    return np.stack(turned, -1, dtype=images.dtype)


@op("AdjustSaturation(images: T, scale: float32) -> (output: T)", _ADJUSTABLE, shape=_same_shape)
def adjust_saturation(images: Array, scale: Array) -> Array:
    _check_adjustment(images.shape, scale.shape)
    _check_channels(images)
    hsv = rgb_to_hsv(images.astype(np.float32, copy=False))
    hsv[..., 1] = np.clip(hsv[..., 1] * scale, 0, 1)
    return hsv_to_rgb(hsv).astype(images.dtype, copy=False)


@composite("AdjustContrastv2(images: T, contrast_factor: float32) -> (output: T)", _ADJUSTABLE, shape=_same_shape)
def adjust_contrast(images: Tensor, contrast_factor: Tensor) -> Any:
    _check_adjustment(images.shape, contrast_factor.shape)
    wide = raw.Cast(images, DstT=dtypes.float32)
    mean = raw.Mean(wide, [-3, -2], keep_dims=True)
    return raw.Cast((wide - mean) * contrast_factor + mean, DstT=images.dtype)
