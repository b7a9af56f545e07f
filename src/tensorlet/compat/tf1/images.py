"""The functions of `tf.image` whose arguments or meaning differ in TensorFlow 1, which samples from pixels' corners."""

from typing import Any

from tensorlet.compat.namespaces import tf
from tensorlet.compat.tf1.adapting import adapted
from tensorlet.core import errors
from tensorlet.core.apply import convert

_RESIZING = "images size align_corners name half_pixel_centers"
resize_bilinear = adapted("raw_ops.ResizeBilinear", _RESIZING)
resize_nearest_neighbor = adapted("raw_ops.ResizeNearestNeighbor", _RESIZING)
resize_bicubic = adapted("raw_ops.ResizeBicubic", _RESIZING)
resize_area = adapted("raw_ops.ResizeArea", "images size align_corners name")
crop_and_resize = adapted(
    "image.crop_and_resize", "image boxes box_ind>box_indices crop_size method extrapolation_value name box_indices"
)
extract_glimpse = adapted("raw_ops.ExtractGlimpse", "input size offsets centered normalized uniform_noise name")
draw_bounding_boxes = adapted("image.draw_bounding_boxes", "images boxes name colors", colors=None)


class ResizeMethod:
    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = range(4)


_RESIZERS = resize_bilinear, resize_nearest_neighbor, resize_bicubic, resize_area
_METHODS: dict[Any, Any] = dict(enumerate(_RESIZERS))
_METHODS.update(zip(("bilinear", "nearest", "bicubic", "area"), _RESIZERS, strict=True))


def resize(
    images: Any,
    size: Any,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Any:
    images, size = convert(images), tf.cast(size, tf.int32)
    if images.ndim not in (3, 4):
        raise errors.BadValueError(f"images must have 3 or 4 axes, not the shape {images.shape}")
    if method not in _METHODS:
        raise errors.BadValueError(f"method must be one of {errors.choices(_METHODS)}, not {method!r}")
    if preserve_aspect_ratio:
        present = tf.cast(tf.shape(images)[-3:-1], tf.float32)
        size = tf.cast(tf.round(present * tf.reduce_min(tf.cast(size, tf.float32) / present)), tf.int32)
    if size.fact.known_ints() == images.shape[-3:-1]:
        return images
    if images.ndim == 4:
        return _METHODS[method](images, size, align_corners, name)
    return tf.squeeze(_METHODS[method](images[None], size, align_corners), [0], name)


def resize_image_with_pad(
    image: Any, target_height: Any, target_width: Any, method: Any = ResizeMethod.BILINEAR, align_corners: bool = False
) -> Any:
    present, target = tf.cast(tf.shape(image)[-3:-1], tf.float32), tf.cast([target_height, target_width], tf.float32)
    scaled = present / tf.reduce_max(present / target)
    top, left = tf.unstack(tf.maximum(tf.cast(tf.floor((target - scaled) / 2), tf.int32), 0))
    resized = resize(image, tf.floor(scaled), method, align_corners)
    return tf.image.pad_to_bounding_box(resized, top, left, target_height, target_width)


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    """Both of the op's seeds are the caller's, whatever the global one is."""
    return tf.raw_ops.SampleDistortedBoundingBoxV2(**locals())
