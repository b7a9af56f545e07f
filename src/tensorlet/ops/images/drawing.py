"""Drawing the outlines of boxes, as detection models do for their previews."""

import itertools

import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.dtypes import Array
from tensorlet.core.registry import no_gradient, op

_PALETTE = np.array(
    [[2, 2, 0], [0, 0, 2], [2, 0, 0], [0, 2, 0], [1, 0, 1], [1, 1, 0], [1, 0, 0], [0, 0, 1], [0, 2, 2], [2, 0, 2]]
)
"""TensorFlow's default colours, in halves."""


def _default_colours(depth: int) -> Array:
    return np.ones((1, 1)) if depth == 1 else np.column_stack([_PALETTE / 2, np.ones(len(_PALETTE))])


def draw_boxes(images: Array, boxes: Array, colours: Array | None = None) -> Array:
    shapes.with_rank(images.shape, 4)
    batch, height, width, depth = images.shape
    shapes.merge(boxes.shape, (batch, None, 4))
    if depth not in (1, 3, 4) or (colours is not None and (colours.ndim != 2 or colours.shape[1] < depth)):
        raise errors.InvalidArgumentError("the images need 1, 3 or 4 channels, and each colour at least as many")
    colours = (colours if colours is not None and colours.size else _default_colours(depth))[:, :depth]
    corners = (boxes * np.array([height - 1, width - 1] * 2, np.float32)).astype(np.int64)
    drawn = images.copy()
    for image, outlines in zip(drawn, corners.tolist(), strict=True):
        for (top, left, bottom, right), colour in zip(outlines, itertools.cycle(colours)):
            if max(top, 0) <= bottom and max(left, 0) <= right:
                image[[row for row in (top, bottom) if 0 <= row < height], max(left, 0) : right + 1] = colour
                image[max(top, 0) : bottom + 1, [column for column in (left, right) if 0 <= column < width]] = colour
    return drawn


for _header in (
    "DrawBoundingBoxes(images: T, boxes: float32)",
    "DrawBoundingBoxesV2(images: T, boxes: float32, colors: float32)",
):
    op(f"{_header} -> (output: T)", "T: float32|float16 = float32", shape=lambda images, *_: images.shape)(draw_boxes)

no_gradient("DrawBoundingBoxes", "DrawBoundingBoxesV2")
