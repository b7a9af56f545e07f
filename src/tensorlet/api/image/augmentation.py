"""Random changes to images. The stateless forms are pure functions of a seed of two integers."""

import functools
from collections.abc import Callable
from typing import Any

from tensorlet.api.factories import one
from tensorlet.api.image import colour
from tensorlet.api.image.geometry import COLUMNS, ROWS, as_images
from tensorlet.api.random.stateful import uniform
from tensorlet.api.random.stateless import stateless_uniform
from tensorlet.core import dtypes, sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.tensor import Tensor
from tensorlet.functions.control_flow import cond

__all__ = [
    "random_brightness",
    "random_contrast",
    "random_crop",
    "random_flip_left_right",
    "random_flip_up_down",
    "random_hue",
    "random_jpeg_quality",
    "random_saturation",
    "stateless_random_brightness",
    "stateless_random_contrast",
    "stateless_random_crop",
    "stateless_random_flip_left_right",
    "stateless_random_flip_up_down",
    "stateless_random_hue",
    "stateless_random_jpeg_quality",
    "stateless_random_saturation",
]

_Draw = Callable[..., Tensor]


def _stateful(seed: int | None) -> _Draw:
    return functools.partial(uniform, seed=seed)


def _stateless(seed: Any) -> _Draw:
    return functools.partial(stateless_uniform, seed=seed)


def _flip(image: Any, axis: int, draw: _Draw) -> Tensor:
    x = as_images(image)

    def flip_one() -> Any:
        return cond(draw([]) < 0.5, lambda: raw.ReverseV2(x, [axis]), lambda: x)

    def flip_some() -> Any:  # In a batch TensorFlow flips on the high draws.
        return raw.SelectV2(draw([sizes.along(x, 0), 1, 1, 1]) > 0.5, raw.ReverseV2(x, [axis]), x)

    flipped: Tensor = cond((x.ndim or raw.Rank(x)) == 3, flip_one, flip_some)
    flipped.set_shape(x.fact.shape)
    return flipped


def _crop(value: Any, size: Any, draw: _Draw, name: str | None) -> Tensor:
    x, wanted = convert(value), convert(size, dtypes.int32)
    spare = raw.Shape(x) - wanted
    sizes.require(spare >= 0, "a random crop cannot be larger than its source")
    offsets = draw(raw.Shape(spare), dtype=dtypes.int32, maxval=dtypes.int32.max) % (spare + 1)
    return one(name, "Slice", x, offsets, wanted)


def _delta(draw: _Draw, max_delta: Any, limit: float = float("inf")) -> Tensor:
    sizes.require((max_delta >= 0) & (max_delta <= limit), f"max_delta must lie in [0, {limit}]")
    return draw([], minval=-max_delta, maxval=max_delta)


def _factor(draw: _Draw, lower: Any, upper: Any) -> Tensor:
    sizes.require((lower >= 0) & (lower < upper), "lower must be at least 0 and less than upper")
    return draw([], minval=lower, maxval=upper)


def _quality(draw: _Draw, low: Any, high: Any) -> Tensor:
    sizes.require((low >= 0) & (low < high) & (high <= 100), "JPEG qualities must ascend and lie in [0, 100]")
    return draw([], minval=low, maxval=high, dtype=dtypes.int32)


def random_flip_left_right(image: Any, seed: int | None = None) -> Tensor:
    return _flip(image, COLUMNS, _stateful(seed))


def stateless_random_flip_left_right(image: Any, seed: Any) -> Tensor:
    return _flip(image, COLUMNS, _stateless(seed))


def random_flip_up_down(image: Any, seed: int | None = None) -> Tensor:
    return _flip(image, ROWS, _stateful(seed))


def stateless_random_flip_up_down(image: Any, seed: Any) -> Tensor:
    return _flip(image, ROWS, _stateless(seed))


def random_crop(value: Any, size: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    return _crop(value, size, _stateful(seed), name)


def stateless_random_crop(value: Any, size: Any, seed: Any, name: str | None = None) -> Tensor:
    return _crop(value, size, _stateless(seed), name)


def random_brightness(image: Any, max_delta: Any, seed: int | None = None) -> Tensor:
    return colour.adjust_brightness(image, _delta(_stateful(seed), max_delta))


def stateless_random_brightness(image: Any, max_delta: Any, seed: Any) -> Tensor:
    return colour.adjust_brightness(image, _delta(_stateless(seed), max_delta))


def random_hue(image: Any, max_delta: Any, seed: int | None = None) -> Tensor:
    return colour.adjust_hue(image, _delta(_stateful(seed), max_delta, limit=0.5))


def stateless_random_hue(image: Any, max_delta: Any, seed: Any) -> Tensor:
    return colour.adjust_hue(image, _delta(_stateless(seed), max_delta, limit=0.5))


def random_contrast(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Tensor:
    return colour.adjust_contrast(image, _factor(_stateful(seed), lower, upper))


def stateless_random_contrast(image: Any, lower: Any, upper: Any, seed: Any) -> Tensor:
    return colour.adjust_contrast(image, _factor(_stateless(seed), lower, upper))


def random_saturation(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Tensor:
    return colour.adjust_saturation(image, _factor(_stateful(seed), lower, upper))


def stateless_random_saturation(image: Any, lower: Any, upper: Any, seed: Any = None) -> Tensor:
    return colour.adjust_saturation(image, _factor(_stateless(seed), lower, upper))


def random_jpeg_quality(image: Any, min_jpeg_quality: Any, max_jpeg_quality: Any, seed: int | None = None) -> Tensor:
    return colour.adjust_jpeg_quality(image, _quality(_stateful(seed), min_jpeg_quality, max_jpeg_quality))


def stateless_random_jpeg_quality(image: Any, min_jpeg_quality: Any, max_jpeg_quality: Any, seed: Any) -> Tensor:
    return colour.adjust_jpeg_quality(image, _quality(_stateless(seed), min_jpeg_quality, max_jpeg_quality))
