"""Resampling images."""

from typing import Any

from tensorlet.api.factories import one
from tensorlet.api.image.geometry import as_ranked_images, height_and_width, pad_to_bounding_box
from tensorlet.api.loops import map_fn
from tensorlet.core import dtypes, errors, shapes, sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.composites import RaggedTensor
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.runtime.constants import cast_as_numpy_would

__all__ = ["ResizeMethod", "crop_and_resize", "resize", "resize_with_pad"]


class ResizeMethod:
    """The values of `method`."""

    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


_OPS = {"bilinear": "ResizeBilinear", "bicubic": "ResizeBicubic", "nearest": "ResizeNearestNeighbor"}
_KERNELS = {"bilinear": "triangle", "bicubic": "keyscubic"} | {
    method: method for method in ("lanczos3", "lanczos5", "gaussian", "mitchellcubic")
}


def _floats(*values: Any) -> Tensor:
    return sizes.cast(sizes.vector(values), dtypes.float32)


def batch_and_size(images: Any, size: Any, preserve_aspect_ratio: bool) -> tuple[Tensor, Tensor]:
    """The images as a batch, and the height and width that they are to have."""
    x = sizes.check_rank(convert(images), "images", 3, 4)
    try:
        target = convert(cast_as_numpy_would(size, dtypes.int32), dtypes.int32)
    except errors.InvalidArgumentError:
        target = convert(size)
    if target.dtype is not dtypes.int32 or not shapes.compatible(target.fact.shape, (2,)):
        raise errors.BadValueError(f"size must be two int32 values, the height and the width, not {target.fact}")
    if preserve_aspect_ratio:
        present = _floats(*height_and_width(x))
        target = sizes.cast(raw.Round(raw.Min(_floats(target) / present, 0) * present), dtypes.int32)
    return x if sizes.rank_of(x, "images") == 4 else raw.ExpandDims(x, 0), target


def resize(
    images: Any,
    size: Any,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resamples an image or a batch to `size`. Every method but "nearest" gives float32."""
    if isinstance(images, RaggedTensor):
        sizes.require(not preserve_aspect_ratio, "images of different sizes cannot keep their aspect ratios")
        return _resize_each(images, size, method, antialias, name)
    x = convert(images)
    batch, target = batch_and_size(x, size, preserve_aspect_ratio)
    if method == ResizeMethod.AREA:
        resized = one(name, "ResizeArea", batch, target)
    elif method in _KERNELS and (antialias or method not in _OPS):
        scale = _floats(target) / _floats(*height_and_width(x))
        options = {"kernel_type": _KERNELS[method], "antialias": antialias}
        resized = one(name, "ScaleAndTranslate", batch, target, scale, [0.0, 0.0], **options)
    elif method in _OPS:
        resized = one(name, _OPS[method], batch, target, half_pixel_centers=True)
    else:
        methods = errors.choices(sorted({*_OPS, *_KERNELS, ResizeMethod.AREA}))
        raise errors.BadValueError(f"{method!r} is not a resize method; they are {methods}")
    return resized if x.ndim == 4 else one(None, "Squeeze", resized, squeeze_dims=[0])


def _resize_each(images: RaggedTensor, size: Any, method: str, antialias: bool, name: str | None) -> Tensor:
    shape = list(images.shape or ())
    sizes.require(len(shape) == 4, "ragged images must have the shape [batch, height, width, channels]")
    dtype = images.dtype if method == ResizeMethod.NEAREST_NEIGHBOR else dtypes.float32
    spec = TensorSpec([*shapes.with_rank(convert(size).fact.ints(), 2), shape[-1]], dtype)

    def resized(image: Any) -> Tensor:
        return resize(
            image.to_tensor() if isinstance(image, RaggedTensor) else image, size, method, antialias=antialias
        )

    return map_fn(resized, images, name=name, fn_output_signature=spec)  # type: ignore[no-any-return]


def fitted(x: Tensor, target_height: Any, target_width: Any) -> tuple[Tensor, Tensor]:
    """The largest size of the image's proportions that fits in the target, and the offsets that centre it."""
    sizes.require(target_height > 0, "target_height must be positive")
    sizes.require(target_width > 0, "target_width must be positive")
    present, target = _floats(*height_and_width(x)), _floats(target_height, target_width)
    size = present / raw.Max(present / target, 0)
    offsets = raw.Maximum(raw.Floor((target - size) / 2), 0)
    return sizes.cast(raw.Floor(size), dtypes.int32), sizes.cast(offsets, dtypes.int32)


def resize_with_pad(
    image: Any, target_height: Any, target_width: Any, method: str = ResizeMethod.BILINEAR, antialias: bool = False
) -> Tensor:
    """Resizes without distortion, and fills the rest of the target with zeros."""
    x = as_ranked_images(image)
    size, offsets = fitted(x, target_height, target_width)
    resized = resize(x, size, method, antialias=antialias)
    return pad_to_bounding_box(resized, offsets[0], offsets[1], target_height, target_width)


def crop_and_resize(
    image: Any,
    boxes: Any,
    box_indices: Any,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """Resamples each box [y1, x1, y2, x2], given in fractions of the image that `box_indices` names."""
    options = {"method": method, "extrapolation_value": extrapolation_value}
    return one(name, "CropAndResize", image, boxes, box_indices, crop_size, **options)
