"""Random crops that keep enough of some object in view. The arithmetic is float32's, as the rounding decides draws."""

from typing import Any, NamedTuple

import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.cancellation import current_step
from tensorlet.core.dtypes import Array
from tensorlet.core.environment import KernelContext
from tensorlet.core.registry import Tag, no_gradient, op
from tensorlet.ops.arrays.common import scalar
from tensorlet.ops.random.distributions import Reserve
from tensorlet.ops.random.scalars import Scalars
from tensorlet.ops.random.seeded import SEEDS, stream_of
from tensorlet.ops.random.stateless import from_seed

_OUTPUTS = "(begin: T, size: T, bboxes: float32)"
_ATTRS = (
    "T: signed|uint8; aspect_ratio_range: list(float) = [0.75, 1.33]; area_range: list(float) = [0.05, 1]; "
    "max_attempts: int = 100; use_image_if_no_bounding_boxes: bool = False"
)


class _Request(NamedTuple):
    aspects: tuple[float, ...]
    areas: tuple[float, ...]
    attempts: int
    may_lack_boxes: bool

    def check(self) -> None:
        if len(self.aspects) != 2 or len(self.areas) != 2 or min(self.aspects + self.areas) <= 0 or max(self.areas) > 1:
            raise errors.InvalidArgumentError("aspect_ratio_range needs two positive numbers, area_range two in (0, 1]")
        if self.attempts <= 0:
            raise errors.InvalidArgumentError(f"max_attempts must be positive, not {self.attempts}")


def _attempt(scalars: Scalars, rows: int, columns: int, request: _Request) -> tuple[int, int, int, int] | None:
    """The top, left, bottom and right of a crop of a random aspect ratio; None if there is none."""
    narrowest, widest = map(np.float32, request.aspects)
    aspect = scalars.float32() * (widest - narrowest) + narrowest
    least, most = (np.float32(area) * columns * rows for area in request.areas)
    if not rows or not columns or request.areas[0] > request.areas[1]:
        return None

    def width_of(height: int) -> int:
        return round(height * aspect)

    def area_of(height: int) -> Any:
        return np.float32(height * width_of(height))

    tallest = round(np.sqrt(most / aspect))
    if width_of(tallest) > columns:
        tallest = int((columns + 0.5 - 1e-7) / float(aspect))
        tallest -= width_of(tallest) > columns
    tallest = min(tallest, rows)
    height = min(round(np.sqrt(least / aspect)), tallest)
    if height < tallest:
        height += scalars.below(tallest - height + 1)
    height += bool(area_of(height) < least)
    height -= bool(area_of(height) > most)
    width = width_of(height)
    if not (least <= area_of(height) <= most and 0 < width <= columns and 0 < height <= rows):
        return None
    top = scalars.below(rows - height) if height < rows else 0
    left = scalars.below(columns - width) if width < columns else 0
    return top, left, top + height, left + width


def _covers(crop: tuple[int, ...], objects: Array, share: float) -> bool:
    areas = (objects[:, 2:] - objects[:, :2]).prod(1).astype(np.float32)
    shared = np.maximum(np.minimum(objects[:, 2:], crop[2:]) - np.maximum(objects[:, :2], crop[:2]), 0).prod(1)
    return bool(((areas >= 1) & (shared.astype(np.float32) / areas >= share)).any())


def _crop(size: Array, boxes: Array, share: float, reserve: Reserve, request: _Request) -> tuple[Array, Array, Array]:
    request.check()
    shapes.merge(size.shape, (3,))
    shapes.merge(boxes.shape, (None, None, 4))
    rows, columns = size[:2].tolist()
    if not 0 <= min(rows, columns) <= max(rows, columns) < 2**31 - 1:
        raise errors.InvalidArgumentError(f"{size.tolist()} is not the size of an image")
    if not (share >= 0 and ((boxes >= 0) & (boxes <= 1)).all()):
        raise errors.InvalidArgumentError("the boxes must lie in [0, 1], and min_object_covered must not be negative")
    if not boxes.size and not request.may_lack_boxes:
        raise errors.InvalidArgumentError("there are no bounding boxes; use_image_if_no_bounding_boxes permits that")
    whole, scale = (0, 0, rows, columns), np.array([rows, columns] * 2, np.float32)
    objects = (boxes.reshape(-1, 4) * scale).astype(np.int64) if boxes.size else np.array([whole])
    scalars, crop = Scalars(reserve(request.attempts)), whole
    for _ in range(request.attempts):
        current_step().check()
        if (tried := _attempt(scalars, rows, columns, request)) and _covers(tried, objects, share):
            crop = tried
            break
    top, left, bottom, right = crop
    begin, extent = np.array([[top, left, 0], [bottom - top, right - left, -1]]).astype(size.dtype)
    return begin, extent, np.array([[crop]], np.float32) / scale


def _define(name: str, inputs: str, attrs: str, tags: Tag) -> None:
    @op(
        f"{name}(image_size: T, bounding_boxes: float32{inputs}) -> {_OUTPUTS}",
        f"{_ATTRS}; {attrs}",
        shape=lambda *inputs: [(3,), (3,), (1, 1, 4)],
        tags=tags,
    )
    def _(
        size: Array,
        boxes: Array,
        share: Array | None = None,
        given_seed: Array | None = None,
        *,
        aspect_ratio_range: tuple[float, ...],
        area_range: tuple[float, ...],
        max_attempts: int,
        use_image_if_no_bounding_boxes: bool,
        min_object_covered: float = 0,
        seed: int = 0,
        seed2: int = 0,
        ctx: KernelContext,
    ) -> tuple[Array, Array, Array]:
        request = _Request(aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes)
        reserve = stream_of(ctx, seed, seed2).reserve if given_seed is None else from_seed(given_seed)
        covered = min_object_covered if share is None else scalar(share, "min_object_covered")
        return _crop(size, boxes, covered, reserve, request)

    no_gradient(name)


_define("SampleDistortedBoundingBox", "", f"{SEEDS}; min_object_covered: float = 0.1", Tag.RANDOM)
_define("SampleDistortedBoundingBoxV2", ", min_object_covered: float32", SEEDS, Tag.RANDOM)
_define("StatelessSampleDistortedBoundingBox", ", min_object_covered: float32, seed: Tseed", "Tseed: indices", Tag.NONE)
