"""Colour spaces, resizing, filters and geometric transforms of images."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from keras.src.backend.common import standardize_data_format
from keras.src.random.seed_generator import draw_seed

from tensorlet.core import dtypes
from tensorlet.core.tensor import Tensor
from tensorlet.keras.backend import random, tensors
from tensorlet.keras.backend.ops import creation, elementwise, products, reductions, shaping, windows
from tensorlet.keras.backend.tensors import as_float, cast, convert_to_tensor, integers, op, rank

_LUMA = [[0.2989], [0.587], [0.114]]
_ORDERS = ("nearest", "bilinear")
_FILL_MODES = ("constant", "nearest", "wrap", "reflect")


def _on_batch(function: Callable[[Tensor], Tensor], images: Any, data_format: str | None) -> Tensor:
    """Applies a function of a batch with channels last to one image or a batch, in either layout."""
    x = convert_to_tensor(images)
    if rank(x) not in (3, 4):
        raise ValueError(f"an image has 3 axes and a batch of them has 4, but the shape is {x.shape}")
    batch = x if rank(x) == 4 else x[None]
    if standardize_data_format(data_format) == "channels_last":
        result = function(batch)
    else:
        result = shaping.moveaxis(function(shaping.moveaxis(batch, 1, 3)), 3, 1)
    return result if rank(x) == 4 else result[0]


def rgb_to_grayscale(images: Any, data_format: str | None = None) -> Tensor:
    def convert(x: Tensor) -> Tensor:
        if (channels := tensors.static_shape(x)[-1]) not in (1, 3):
            raise ValueError(f"`rgb_to_grayscale` takes 1 or 3 channels, not {channels}")
        floats = as_float(x)
        return x if channels == 1 else cast(products.matmul(floats, cast(_LUMA, floats.dtype)), x.dtype)

    return _on_batch(convert, images, data_format)


def _colour_conversion(name: str) -> Callable[..., Tensor]:
    def convert(images: Any, data_format: str | None = None) -> Tensor:
        if not (x := convert_to_tensor(images)).dtype.is_floating:
            raise ValueError(f"HSV conversions take floats, not {x.dtype}")
        return _on_batch(functools.partial(op, name), x, data_format)

    return convert


rgb_to_hsv, hsv_to_rgb = _colour_conversion("RGBToHSV"), _colour_conversion("HSVToRGB")


def resize(
    images: Any,
    size: Any,
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
    data_format: str | None = None,
) -> Tensor:
    from tensorlet.api import image as api_image

    tensors.one_of("interpolation", interpolation, (*_ORDERS, "bicubic", "lanczos3", "lanczos5", "area"))
    tensors.one_of("fill_mode", fill_mode, ["constant"])
    if crop_to_aspect_ratio and pad_to_aspect_ratio:
        raise ValueError("an image can be cropped or padded to the aspect ratio, but not both")
    new_height, new_width = size

    def run(x: Tensor) -> Tensor:
        sizes = tensors.shape(x)[1:3]
        fitting = sizes[1] * new_height // new_width, sizes[0] * new_width // new_height
        if crop_to_aspect_ratio:
            kept = [elementwise.clip(fit, 1, whole) for fit, whole in zip(fitting, sizes, strict=True)]
            rows, columns = (slice((n - k) // 2, (n - k) // 2 + k) for n, k in zip(sizes, kept, strict=True))
            x = x[:, rows, columns]
        elif pad_to_aspect_ratio:
            margins = [(elementwise.maximum(fit - n, 0) // 2,) * 2 for fit, n in zip(fitting, sizes, strict=True)]
            x = shaping.pad(x, [(0, 0), *margins, (0, 0)], constant_values=fill_value)
        return api_image.resize(x, integers([new_height, new_width]), interpolation, antialias=antialias)

    return _on_batch(run, images, data_format)


def affine_transform(
    images: Any,
    transform: Any,
    interpolation: str = "bilinear",
    fill_mode: str = "constant",
    fill_value: Any = 0,
    data_format: str | None = None,
) -> Tensor:
    tensors.one_of("interpolation", interpolation, _ORDERS)
    tensors.one_of("fill_mode", fill_mode, _FILL_MODES)
    transform = cast(transform, dtypes.float32)
    if rank(transform) not in (1, 2) or tensors.static_shape(transform)[-1] not in (8, None):
        raise ValueError(f"a transform has 8 numbers, or 8 for each image, but its shape is {transform.shape}")

    def project(x: Tensor) -> Tensor:
        others = shaping.reshape(transform, [-1, 8]), integers(tensors.shape(x)[1:3]), cast(fill_value, dtypes.float32)
        modes = {"interpolation": interpolation.upper(), "fill_mode": fill_mode.upper()}
        return op("ImageProjectiveTransformV3", x, *others, **modes)

    return _on_batch(project, images, data_format)


def perspective_transform(
    images: Any,
    start_points: Any,
    end_points: Any,
    interpolation: str = "bilinear",
    fill_value: Any = 0,
    data_format: str | None = None,
) -> Tensor:
    starts, ends = cast(start_points, dtypes.float32), cast(end_points, dtypes.float32)
    if starts.shape != ends.shape or rank(starts) not in (2, 3) or tensors.static_shape(starts)[-2:] != (4, 2):
        raise ValueError(f"each image needs 4 start and 4 end points, but the shapes are {starts.shape}, {ends.shape}")
    # Each end point (x, y) maps to its start: (u, v) = (a x + b y + c, d x + e y + f) / (g x + h y + 1).
    starts, ends = (shaping.reshape(points, [-1, 4, 2]) for points in (starts, ends))
    homogeneous = shaping.pad(ends, [(0, 0), (0, 0), (0, 1)], constant_values=1)
    numerators = shaping.reshape(homogeneous[:, :, None, None] * np.eye(2, dtype=np.float32)[..., None], [-1, 8, 6])
    denominators = shaping.reshape(-starts[..., None] * ends[:, :, None], [-1, 8, 2])
    equations = shaping.concatenate([numerators, denominators], -1)
    transform = op("MatrixSolve", equations, shaping.reshape(starts, [-1, 8, 1]))[..., 0]
    return affine_transform(images, transform, interpolation, "constant", fill_value, data_format)


def _folded(index: Tensor, size: tensors.Size, fill_mode: str) -> Tensor:
    """The index inside an axis that stands for any index."""
    if fill_mode in ("constant", "nearest"):
        return elementwise.clip(index, 0, size - 1)
    if fill_mode == "wrap":
        return index % size
    repeats_edge = int(fill_mode == "reflect")
    period = elementwise.maximum(2 * (size - 1 + repeats_edge), 1)
    return elementwise.minimum(index % period, period - index % period - repeats_edge)


def _taps(place: Tensor, order: int) -> Iterator[tuple[Tensor, Tensor]]:
    """The indices around a coordinate, with their weights."""
    if order == 0:
        yield cast(op("Round", place), dtypes.int32), creation.ones_like(place)
        return
    below = op("Floor", place)
    yield cast(below, dtypes.int32), 1 - (place - below)
    yield cast(below, dtypes.int32) + 1, place - below


def map_coordinates(
    inputs: Any, coordinates: Any, order: int, fill_mode: str = "constant", fill_value: Any = 0.0
) -> Tensor:
    tensors.one_of("fill_mode", fill_mode, (*_FILL_MODES, "mirror"))
    tensors.one_of("order", order, (0, 1))
    x, coordinates = convert_to_tensor(inputs), as_float(coordinates)
    if rank(coordinates) < 2 or tensors.static_shape(coordinates)[0] not in (rank(x), None):
        raise ValueError(f"coordinates of shape {coordinates.shape} need a row for each axis of the shape {x.shape}")
    sizes, terms = tensors.shape(x), []
    for corner in itertools.product(*(_taps(place, order) for place in shaping.unstack(coordinates, rank(x)))):
        indices, weights = zip(*corner, strict=True)
        inside = shaping.stack([_folded(i, size, fill_mode) for i, size in zip(indices, sizes, strict=True)], -1)
        values = op("GatherNd", x, inside)
        if fill_mode == "constant":
            is_inside = reductions.all(elementwise.equal(inside, shaping.stack(indices, -1)), -1)
            values = op("SelectV2", is_inside, values, cast(fill_value, x.dtype))
        terms.append(math.prod(weights, start=cast(values, coordinates.dtype)))
    total = op("AddN", terms)
    return cast(op("Round", total) if x.dtype.is_integer else total, x.dtype)


def _filtered(x: Tensor, kernels: Tensor, padding: str) -> Tensor:
    """Each channel filtered with each of the kernels, which lie along the last axis."""
    return windows.depthwise_conv(
        x, shaping.tile(kernels[:, :, None], [tensors.shape(x)[-1], 1]), 1, padding, "channels_last"
    )


def gaussian_blur(
    images: Any, kernel_size: Any = (3, 3), sigma: Any = (1.0, 1.0), data_format: str | None = None
) -> Tensor:
    def blur(x: Tensor) -> Tensor:
        def bell(axis: int) -> Tensor:
            size = cast(kernel_size[axis], x.dtype)
            distances = (creation.arange(size, dtype=x.dtype) - (size - 1) / 2) / cast(sigma[axis], x.dtype)
            heights = op("Exp", -0.5 * distances * distances)
            return heights / reductions.sum(heights)

        return _filtered(x, (bell(0)[:, None] * bell(1))[..., None], "same")

    return _on_batch(blur, images, data_format)


def sobel_edges(images: Any, data_format: str | None = None) -> Tensor:
    def edges(x: Tensor) -> Tensor:
        downwards = np.outer([-1, 0, 1], [1, 2, 1])
        padded = shaping.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], "reflect")
        both = _filtered(padded, cast(np.stack([downwards, downwards.T], -1), x.dtype), "valid")
        return shaping.reshape(both, [*tensors.shape(x), 2])

    return _on_batch(edges, images, data_format)


def elastic_transform(
    images: Any,
    alpha: Any = 20.0,
    sigma: Any = 5.0,
    interpolation: str = "bilinear",
    fill_mode: str = "reflect",
    fill_value: Any = 0.0,
    seed: Any = None,
    data_format: str | None = None,
) -> Tensor:
    tensors.one_of("interpolation", interpolation, _ORDERS)
    tensors.one_of("fill_mode", fill_mode, _FILL_MODES)

    def distort(x: Tensor) -> Tensor:
        sizes, spread = tensors.shape(x), cast(sigma, x.dtype)
        noise = random.draw(
            "StatelessRandomNormalV2", [*sizes[:3], 1], convert_to_tensor(draw_seed(seed)), dtype=x.dtype
        )
        width = 6 * cast(spread, dtypes.int32) + 1
        # As on TensorFlow, one field moves both the rows and the columns.
        shift = cast(alpha, x.dtype) * gaussian_blur(noise * spread, (width, width), (spread, spread), "channels_last")
        image, row, column, channel = shaping.meshgrid(
            *(creation.arange(n, dtype=x.dtype) for n in sizes), indexing="ij"
        )
        places = [image, row + shift, column + shift, channel]
        return map_coordinates(x, places, _ORDERS.index(interpolation), fill_mode, fill_value)

    return _on_batch(distort, images, data_format)


def _triangle(distance: Tensor) -> Tensor:
    return op("Maximum", 1 - distance, 0)


def _cubic(distance: Tensor) -> Tensor:
    """Keys's kernel, with a = -0.5."""
    near = 1 + distance * distance * (1.5 * distance - 2.5)
    far = -0.5 * (distance - 1) * op("Square", distance - 2)
    return op("SelectV2", distance < 1, near, op("SelectV2", distance < 2, far, 0))


def _lanczos(radius: int, distance: Tensor) -> Tensor:
    safe = op("Maximum", distance, 1e-6)
    return op("SelectV2", distance > radius, 0, elementwise.sinc(safe) * elementwise.sinc(safe / radius))


_KERNELS: dict[str, Callable[[Tensor], Tensor]] = {
    **dict.fromkeys(("linear", "bilinear", "trilinear"), _triangle),
    **dict.fromkeys(("cubic", "bicubic", "tricubic"), _cubic),
    "lanczos3": functools.partial(_lanczos, 3),
    "lanczos5": functools.partial(_lanczos, 5),
}


def scale_and_translate(
    images: Any,
    output_shape: Sequence[Any],
    scale: Any,
    translation: Any,
    spatial_dims: Sequence[int],
    method: str,
    antialias: bool = True,
) -> Tensor:
    tensors.one_of("method", method, _KERNELS)
    x = convert_to_tensor(images)
    scale, translation = tensors.promote(scale, translation, to_float=True)
    result = x if x.dtype.is_floating else cast(x, dtypes.float32)
    for i, axis in enumerate(spatial_dims):
        size = tensors.shape(x)[axis]
        old, new = (creation.arange(count, dtype=scale.dtype) + 0.5 for count in (size, output_shape[axis]))
        centres = (new - translation[i]) / scale[i]
        distances = abs(centres - old[:, None])
        weights = _KERNELS[method](distances * op("Minimum", scale[i], 1) if antialias else distances)
        totals = reductions.sum(weights, 0)
        has_source = (centres >= 0) & (centres <= cast(size, scale.dtype)) & (abs(totals) > 1e-4)
        weights = op("SelectV2", has_source, op("DivNoNan", weights, totals), 0)
        result = shaping.moveaxis(products.tensordot(result, cast(weights, result.dtype), (axis, 0)), -1, axis)
    if x.dtype.is_floating:
        return result
    return cast(elementwise.clip(op("Round", result), reductions.min(x), reductions.max(x)), x.dtype)
