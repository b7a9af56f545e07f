"""Bounding boxes, [y1, x1, y2, x2]: suppressing those that overlap, drawing them and sampling them."""

import math
from collections.abc import Sequence
from typing import Any

from tensorlet.api.factories import named, one, several
from tensorlet.api.random.seeds import get_seed
from tensorlet.core import dtypes, sizes
from tensorlet.core.apply import apply_named, convert, raw
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.functions.control_flow import while_loop
from tensorlet.functions.polymorphic import function

__all__ = [
    "combined_non_max_suppression",
    "draw_bounding_boxes",
    "non_max_suppression",
    "non_max_suppression_overlaps",
    "non_max_suppression_padded",
    "non_max_suppression_with_scores",
    "sample_distorted_bounding_box",
    "stateless_sample_distorted_bounding_box",
]


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    """The indices of the best boxes, without any that overlaps a better one by more than the threshold."""
    return one(name, "NonMaxSuppressionV3", boxes, scores, max_output_size, iou_threshold, score_threshold)


def non_max_suppression_with_scores(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    soft_nms_sigma: Any = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The indices and the scores. With `soft_nms_sigma`, an overlap lowers a box's score."""
    limits = max_output_size, iou_threshold, score_threshold, soft_nms_sigma
    indices, kept_scores, _ = apply_named(name, "NonMaxSuppressionV5", boxes, scores, *limits)
    return indices, kept_scores


def non_max_suppression_overlaps(
    overlaps: Any,
    scores: Any,
    max_output_size: Any,
    overlap_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    """As `non_max_suppression`, from a square matrix of overlaps."""
    limits = max_output_size, overlap_threshold, score_threshold
    return one(name, "NonMaxSuppressionWithOverlaps", overlaps, scores, *limits)


def combined_non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size_per_class: Any,
    max_total_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> Any:
    """Suppresses within each class of each image. Gives the boxes, scores and classes, and how many are valid."""
    limits = max_output_size_per_class, max_total_size, iou_threshold, score_threshold
    options = {"pad_per_class": pad_per_class, "clip_boxes": clip_boxes}
    return several(name, "CombinedNonMaxSuppression", boxes, scores, *limits, **options)


def _overlaps(best: Tensor, corners: Sequence[Tensor], areas: Tensor) -> Any:
    """The intersection over union of one box of each image with all its boxes."""
    *own, own_area = (raw.GatherV2(plane, best, 1, batch_dims=1) for plane in (*corners, areas))
    top, left = map(raw.Maximum, own[:2], corners[:2])
    bottom, right = map(raw.Minimum, own[2:], corners[2:])
    shared = raw.Relu(bottom - top) * raw.Relu(right - left)
    return shared / (own_area + areas - shared + 1e-8)


# Compiled, since an eager loop would pay for dozens of small ops for each box that it keeps.
@function(input_signature=[TensorSpec([None, None, 4]), TensorSpec([], dtypes.int32), TensorSpec([])])
def _select_greedily(boxes: Tensor, limit: Tensor, iou_threshold: Tensor) -> tuple[Tensor, Tensor]:
    """The positions, and their number, that each image keeps of boxes that come best first."""
    positions, slots = raw.Range(0, sizes.along(boxes, 1), 1), raw.Range(0, limit, 1)
    top, left, bottom, right = corners = raw.Unpack(raw.Transpose(boxes, [2, 0, 1]), num=4)
    is_reported, areas = raw.Any(boxes > 0, 2), (bottom - top) * (right - left)

    def take_next(waiting: Tensor, taken: Tensor, count: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        best = raw.ArgMax(sizes.cast(waiting, dtypes.int32), 1, output_type=dtypes.int32)[:, None]
        is_best = waiting & raw.Equal(positions, best)
        is_kept = raw.Any(is_best & is_reported, 1)
        taken = raw.SelectV2(raw.Equal(slots, count[:, None]) & is_kept[:, None], best, taken)
        count += sizes.cast(is_kept, dtypes.int32)
        is_apart = _overlaps(best, corners, areas) < iou_threshold
        return waiting & ~is_best & is_apart & (count < limit)[:, None], taken, count

    batch = sizes.along(boxes, 0)
    start = raw.Any(raw.NotEqual(boxes, 0), 2), raw.Fill(sizes.vector([batch, limit]), 0), raw.Fill([batch], 0)
    _, taken, count = while_loop(lambda waiting, *_: raw.Any(waiting, [0, 1]), take_next, start)
    return taken, raw.Minimum(count, limit)


def non_max_suppression_padded(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
    sorted_input: bool = False,
    canonicalized_coordinates: bool = False,
    tile_size: int = 512,
) -> tuple[Tensor, Tensor]:
    """Suppresses in each image of a batch. Gives the indices and their number. `tile_size` changes no result."""
    given = sizes.check_rank(convert(boxes), "boxes", 2, None if pad_to_max_output_size else 2)
    outer, count = sizes.of(given, 0, -2), sizes.along(given, -2)
    boxes = sizes.cast(sizes.reshape(given, [-1, count, 4]), dtypes.float32)
    scores = sizes.reshape(convert(scores), [-1, count])
    if sizes.known(score_threshold) != -math.inf:
        boxes = raw.SelectV2((scores > score_threshold)[..., None], boxes, 0)
    if not canonicalized_coordinates:  # As in TensorFlow, the first box decides the order of the corners of all.
        near, far = boxes[..., :2], boxes[..., 2:]
        ascends = near[0, 0] <= far[0, 0]
        boxes = raw.ConcatV2([raw.SelectV2(ascends, near, far), raw.SelectV2(ascends, far, near)], 2)
    order = None if sorted_input else raw.TopKV2(scores, count)[1]
    ranked = boxes if order is None else raw.GatherV2(boxes, order, 1, batch_dims=1)
    taken, valid = _select_greedily(ranked, max_output_size, sizes.cast(iou_threshold, dtypes.float32))
    if order is not None:
        is_valid = raw.Range(0, max_output_size, 1) < valid[:, None]
        taken = raw.SelectV2(is_valid, raw.GatherV2(order, taken, 1, batch_dims=1), 0)
    indices = sizes.reshape(taken, [*outer, max_output_size]) if pad_to_max_output_size else taken[0, : valid[0]]
    return named(indices, name), sizes.reshape(valid, outer)


def draw_bounding_boxes(images: Any, boxes: Any, colors: Any, name: str | None = None) -> Tensor:
    """Outlines boxes, given in fractions of the image, in these colours in turn."""
    if colors is None:
        return one(name, "DrawBoundingBoxes", images, boxes)
    return one(name, "DrawBoundingBoxesV2", images, boxes, colors)


def _crop_options(*values: Any) -> dict[str, Any]:
    names = "aspect_ratio_range", "area_range", "max_attempts", "use_image_if_no_bounding_boxes"
    return {name: value for name, value in zip(names, values, strict=True) if value is not None}


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int = 0,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    """A random crop that covers enough of some box: its `begin` and `size` for `slice`, and itself as a box."""
    outer, inner = get_seed(seed) if seed else (0, 0)
    return several(
        name,
        "SampleDistortedBoundingBoxV2",
        *(image_size, bounding_boxes, min_object_covered),
        seed=outer,
        seed2=inner,
        **_crop_options(aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes),
    )


def stateless_sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: Any,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    """As `sample_distorted_bounding_box`, but a pure function of its seed."""
    return several(
        name,
        "StatelessSampleDistortedBoundingBox",
        *(image_size, bounding_boxes, min_object_covered, seed),
        **_crop_options(aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes),
    )
