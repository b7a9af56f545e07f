"""Flipping, turning, cropping and padding an image of [height, width, channels], or a batch of them."""

from typing import Any

from tensorlet.api.factories import named, one
from tensorlet.core import dtypes, errors, shapes, sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.tensor import Tensor
from tensorlet.functions.control_flow import cond

__all__ = [
    "central_crop",
    "crop_to_bounding_box",
    "extract_glimpse",
    "extract_patches",
    "flip_left_right",
    "flip_up_down",
    "pad_to_bounding_box",
    "resize_with_crop_or_pad",
    "rot90",
    "transpose",
]

ROWS, COLUMNS = -3, -2


def as_images(image: Any, max_rank: int | None = 4) -> Tensor:
    """An image or a batch, with at least one pixel and one channel."""
    x = sizes.check_rank(convert(image), "an image", 3, max_rank)
    if 0 in (x.fact.shape or ())[ROWS:]:
        raise errors.BadValueError(f"an image of shape {shapes.show(x.fact.shape)} is empty")
    return x


def as_ranked_images(image: Any) -> Tensor:
    """As `as_images`. A tensor of unknown rank counts as one image."""
    x = as_images(image)
    return x if x.ndim else one(None, "EnsureShape", x, shape=[None] * 3)


def height_and_width(x: Tensor) -> tuple[Any, Any]:
    return sizes.along(x, ROWS), sizes.along(x, COLUMNS)


def flip_left_right(image: Any) -> Tensor:
    return one(None, "ReverseV2", as_images(image), [COLUMNS])


def flip_up_down(image: Any) -> Tensor:
    return one(None, "ReverseV2", as_images(image), [ROWS])


def transpose(image: Any, name: str | None = None) -> Tensor:
    """Swaps height and width."""
    x = as_images(image)
    rank = x.ndim or raw.Rank(x)
    return one(name, "Transpose", x, sizes.vector([raw.Range(0, rank - 3, 1), rank - 2, rank - 3, rank - 1]))


def rot90(image: Any, k: Any = 1, name: str | None = None) -> Tensor:
    """Turns anticlockwise by `k` right angles."""
    x, turns = as_images(image), sizes.scalar(k, "k") % 4
    half_turned = cond(turns >= 2, lambda: raw.ReverseV2(x, [ROWS, COLUMNS]), lambda: x)
    turned = cond(turns % 2 == 1, lambda: transpose(flip_left_right(half_turned)), lambda: half_turned)
    return named(turned, name)


def _window(x: Tensor, top: Any, left: Any, height: Any, width: Any) -> Tensor:
    batch = sizes.rank_of(x, "an image") - 3
    begin, size = [0] * batch + [top, left, 0], [-1] * batch + [height, width, -1]
    window = one(None, "Slice", x, sizes.vector(begin), sizes.vector(size))
    return with_size(window, x, height, width)


def with_size(result: Tensor, like: Tensor, height: Any, width: Any) -> Tensor:
    """Notes that a result has this height and width, and otherwise the shape of `like`."""
    if (shape := like.fact.shape) is not None:
        result.set_shape([*shape[:ROWS], sizes.known(height), sizes.known(width), shape[-1]])
    return result


def central_crop(image: Any, central_fraction: Any) -> Tensor:
    """Keeps this fraction of the height and of the width."""
    x, fraction = convert(image), sizes.settled(central_fraction)
    sizes.require((fraction > 0.0) & (fraction <= 1.0), "central_fraction must lie in (0, 1]")
    if sizes.known(fraction) == 1.0:
        return x

    def margin(size: Any) -> Any:
        whole = sizes.cast(size, dtypes.float64)
        return sizes.settled(sizes.cast((whole - whole * sizes.cast(fraction, dtypes.float64)) / 2, dtypes.int32))

    height, width = height_and_width(as_images(x))
    top, left = margin(height), margin(width)
    return _window(x, top, left, height - 2 * top, width - 2 * left)


def _scalars(**values: Any) -> list[Any]:
    """Tensors stay tensors, since TensorFlow refuses bad ones with another exception than it does numbers."""
    return [
        sizes.cast(v, dtypes.int32) if isinstance(v, Tensor) else sizes.scalar(v, what) for what, v in values.items()
    ]


def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """The part of this size whose top left corner is at these offsets."""
    x = as_ranked_images(image)
    top, left = _scalars(offset_height=offset_height, offset_width=offset_width)
    rows, columns = _scalars(target_height=target_height, target_width=target_width)
    for what, size, offset, target in zip(
        ("height", "width"), height_and_width(x), (top, left), (rows, columns), strict=True
    ):
        sizes.require(offset >= 0, f"offset_{what} must not be negative")
        sizes.require(target > 0, f"target_{what} must be positive")
        sizes.require(offset + target <= size, f"offset_{what} + target_{what} must not exceed the image's {what}")
    return _window(x, top, left, rows, columns)


def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """Puts the image at these offsets on a background of zeros of this size."""
    x = as_ranked_images(image)
    top, left = _scalars(offset_height=offset_height, offset_width=offset_width)
    rows, columns = _scalars(target_height=target_height, target_width=target_width)
    height, width = height_and_width(x)
    bottom, right = rows - top - height, columns - left - width
    for what, before, after in (("height", top, bottom), ("width", left, right)):
        sizes.require(before >= 0, f"offset_{what} must not be negative")
        sizes.require(after >= 0, f"offset_{what} + the image's {what} must not exceed target_{what}")
    margins = [[0, 0]] * (x.ndim == 4) + [[top, bottom], [left, right], [0, 0]]
    return with_size(one(None, "Pad", x, convert(margins, dtypes.int32)), x, rows, columns)


def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    """Crops or pads evenly on both sides of each axis."""
    x = as_ranked_images(image)
    rows, columns = _scalars(target_height=target_height, target_width=target_width)
    height, width = height_and_width(x)
    top, left = sizes.larger((height - rows) // 2, 0), sizes.larger((width - columns) // 2, 0)
    cropped = crop_to_bounding_box(x, top, left, sizes.smaller(rows, height), sizes.smaller(columns, width))
    top, left = sizes.larger((rows - height) // 2, 0), sizes.larger((columns - width) // 2, 0)
    return pad_to_bounding_box(cropped, top, left, rows, columns)


def extract_patches(images: Any, sizes: Any, strides: Any, rates: Any, padding: str, name: str | None = None) -> Tensor:
    """Each window of a convolution, flattened into the channels."""
    return one(name, "ExtractImagePatches", images, ksizes=sizes, strides=strides, rates=rates, padding=padding)


def extract_glimpse(
    input: Any,
    size: Any,
    offsets: Any,
    centered: bool = True,
    normalized: bool = True,
    noise: str = "uniform",
    name: str | None = None,
) -> Tensor:
    """One window of each image. What lies outside it is "uniform" or "gaussian" noise, or "zero"."""
    options = {"centered": centered, "normalized": normalized, "noise": noise, "uniform_noise": False}
    return one(name, "ExtractGlimpseV2", input, size, offsets, **options)
