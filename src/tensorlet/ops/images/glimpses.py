"""Glimpses: a window of each image at a place of its own, with noise where it leaves the image."""

from typing import Any

import numpy as np

from tensorlet.core import errors, limits, shapes
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.registry import Tag, no_gradient, op
from tensorlet.core.shapes import Shape


def _shape(images: Fact, size: Fact, offsets: Fact) -> Shape:
    batch, _, _, channels = shapes.with_rank(images.shape, 4)
    batch = shapes.merge_dim(batch, shapes.with_rank(offsets.shape, 2)[0])
    return (batch, *shapes.with_rank(size.ints(), 2), channels)


def _noise(image: Array, shape: tuple[int, ...], kind: str) -> Any:
    """Noise like the image: within its range, or with the mean and spread of each channel."""
    if kind == "zero" or not image.size:
        return 0
    generator = np.random.default_rng()
    if kind == "uniform":
        return image.min() + generator.random(shape, np.float32) * np.ptp(image)
    pixels = image.reshape(-1, shape[-1])
    return np.clip(pixels.mean(0) + generator.standard_normal(shape) * pixels.std(0), pixels.min(0), pixels.max(0))


def _define(name: str, always_centres_window: bool) -> None:
    @op(
        f"{name}(input: float32, size: int32, offsets: float32) -> (glimpse: float32)",
        "centered: bool = True; normalized: bool = True; uniform_noise: bool = True; noise: string = 'uniform'",
        shape=_shape,
        tags=Tag.RANDOM,
    )
    def _(
        images: Array, size: Array, offsets: Array, *, centered: bool, normalized: bool, uniform_noise: bool, noise: str
    ) -> Array:
        if noise not in ("", "uniform", "gaussian", "zero") or (uniform_noise and noise not in ("", "uniform")):
            raise errors.InvalidArgumentError(f"noise cannot be {noise!r} when uniform_noise is {uniform_noise}")
        shapes.with_rank(images.shape, 4)
        shapes.merge(size.shape, (2,))
        shapes.merge(offsets.shape, (len(images), 2))
        limits.check_tensor(shape := (len(images), *size.tolist(), images.shape[3]), images.itemsize)
        extent = np.array(images.shape[1:3], np.float32)
        corners = offsets * extent if normalized else offsets
        if centered:
            corners = (corners / 2 if normalized or always_centres_window else corners) + extent / 2
        if always_centres_window or (centered and normalized):
            corners = corners - size.astype(np.float32) / 2
        result = np.empty(shape, np.float32)
        for image, glimpse, corner in zip(images, result, corners.clip(-(2**31), 2**31).astype(np.int64), strict=True):
            start, end = corner.clip(0, image.shape[:2]), (corner + size).clip(0, image.shape[:2])
            if (end - start != size).any():
                glimpse[...] = _noise(image, glimpse.shape, noise or ("uniform" if uniform_noise else "gaussian"))
            if (end > start).all():
                glimpse[tuple(map(slice, start - corner, end - corner))] = image[tuple(map(slice, start, end))]
        return result

    no_gradient(name)


_define("ExtractGlimpse", True)
_define("ExtractGlimpseV2", False)
