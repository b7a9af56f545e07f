"""Edges of images, and measures of how alike two images are."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlet.api.factories import one
from tensorlet.api.image.colour import convert_image_dtype
from tensorlet.api.image.geometry import COLUMNS, ROWS, height_and_width
from tensorlet.core import dtypes, shapes, sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.tensor import Tensor

__all__ = ["image_gradients", "psnr", "sobel_edges", "ssim", "ssim_multiscale", "total_variation"]

_SOBEL = np.outer([-1, 0, 1], [1, 2, 1])
_IMAGE_AXES = [ROWS, COLUMNS, -1]


def _differences(x: Tensor) -> tuple[Tensor, Tensor]:
    return x[..., 1:, :, :] - x[..., :-1, :, :], x[..., 1:, :] - x[..., :-1, :]


def total_variation(images: Any, name: str | None = None) -> Tensor:
    """The sum of the absolute differences between neighbouring pixels."""
    down, across = _differences(sizes.check_rank(convert(images), "images", 3, 4))
    return one(name, "AddV2", raw.Sum(abs(down), _IMAGE_AXES), raw.Sum(abs(across), _IMAGE_AXES))


def image_gradients(image: Any) -> tuple[Tensor, Tensor]:
    """Each pixel's difference from the one below and the one to its right; zero in the last row and column."""
    down, across = _differences(sizes.check_rank(convert(image), "a batch of images", 4, 4))
    return sizes.pad(down, ROWS, 0, 1), sizes.pad(across, COLUMNS, 0, 1)


def _filtered(batch: Tensor, filters: Tensor) -> Tensor:
    """Convolves each channel with filters of [height, width, 1, count]."""
    tiled = raw.Tile(filters, sizes.vector([1, 1, sizes.along(batch, -1), 1]))
    return one(None, "DepthwiseConv2dNative", batch, tiled, strides=[1, 1, 1, 1], padding="VALID")


def sobel_edges(image: Any) -> Tensor:
    """The vertical and the horizontal Sobel response of a batch, along a new last axis."""
    x = convert(image)
    padded = raw.MirrorPad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], mode="REFLECT")
    edges = _filtered(padded, convert(np.stack([_SOBEL, _SOBEL.T], -1)[:, :, None], x.dtype))
    return sizes.reshape(edges, [*sizes.of(x), 2])


def _comparable(first: Any, second: Any, max_val: Any) -> list[Tensor]:
    """Two images and their range, as float32."""
    a, b = (sizes.check_rank(convert(image), "an image", 3) for image in (first, second))
    message = "the two images must have the same height, width and channels"
    if a.fact.shape is not None and b.fact.shape is not None:
        sizes.require(shapes.compatible(a.fact.shape[ROWS:], b.fact.shape[ROWS:]), message)
    sizes.require(raw.Equal(sizes.vector(sizes.of(a, ROWS)), sizes.vector(sizes.of(b, ROWS))), message)
    return [convert_image_dtype(x, dtypes.float32) for x in (a, b, sizes.cast(convert(max_val), a.dtype))]


def psnr(a: Any, b: Any, max_val: Any, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio, in decibels."""
    a, b, peak = _comparable(a, b, max_val)
    error = raw.Mean(raw.SquaredDifference(a, b), _IMAGE_AXES)
    return one(name, "Sub", 20 * raw.Log(peak) / math.log(10), 10 / math.log(10) * raw.Log(error))


def _as_batch(x: Tensor) -> Tensor:
    return sizes.reshape(x, [-1, *height_and_width(x), sizes.along(x, -1)])


def _unbatched(batch: Tensor, like: Tensor) -> Tensor:
    return sizes.reshape(batch, [*sizes.of(like, 0, ROWS), *sizes.of(batch, 1)])


def _similarities(a: Tensor, b: Tensor, peak: Tensor, size: Any, sigma: Any, k1: Any, k2: Any) -> tuple[Tensor, Tensor]:
    """For each window and channel: how alike the luminance is, and how alike the contrast and structure are."""
    sizes.require(sizes.vector(height_and_width(a)) >= size, "the images must be at least as large as filter_size")
    width = sizes.cast(size, dtypes.float32)
    exponents = raw.Square(raw.Range(0.0, width, 1.0) - (width - 1) / 2) * (-0.5 / raw.Square(convert(sigma, a.dtype)))
    gaussian = sizes.reshape(raw.Softmax(raw.Reshape(exponents[:, None] + exponents, [-1])), [size, size, 1, 1])

    def mean(x: Tensor) -> Tensor:
        return _unbatched(_filtered(_as_batch(x), gaussian), x)

    mean_a, mean_b = mean(a), mean(b)
    product, squares = mean_a * mean_b * 2, mean_a * mean_a + mean_b * mean_b
    c1, c2 = (k1 * peak) ** 2, (k2 * peak) ** 2
    return (product + c1) / (squares + c1), (mean(a * b) * 2 - product + c2) / (mean(a * a + b * b) - squares + c2)


def ssim(
    img1: Any,
    img2: Any,
    max_val: Any,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
    return_index_map: bool = False,
) -> Tensor:
    """The structural similarity of each pair of images, or of each of their windows."""
    a, b, peak = _comparable(img1, img2, max_val)
    luminance, structure = _similarities(a, b, peak, filter_size, filter_sigma, k1, k2)
    index = luminance * structure
    return one(None, "Mean", index if return_index_map else raw.Mean(index, [ROWS, COLUMNS]), -1)


def _halved(x: Tensor) -> Tensor:
    """The mean of each two by two pixels. An odd last row or column stands for two."""
    window = [1, 2, 2, 1]
    return _unbatched(raw.AvgPool(_as_batch(x), ksize=window, strides=window, padding="SAME"), x)


def ssim_multiscale(
    img1: Any,
    img2: Any,
    max_val: Any,
    power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """The structural similarity over one scale for each power factor, each half the size of the last."""
    a, b, peak = _comparable(img1, img2, max_val)
    terms = []
    for scale in range(len(power_factors)):
        a, b = (_halved(a), _halved(b)) if scale else (a, b)
        luminance, structure = _similarities(a, b, peak, filter_size, filter_sigma, k1, k2)
        index = luminance * structure if scale == len(power_factors) - 1 else structure
        terms.append(raw.Relu(raw.Mean(index, [ROWS, COLUMNS])))
    return one(None, "Mean", raw.Prod(raw.Pow(raw.Pack(terms, axis=-1), power_factors), -1), -1)
