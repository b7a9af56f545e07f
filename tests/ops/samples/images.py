import numpy as np
from ml_dtypes import bfloat16

from tests.ops.samples import Case, samples

SAMPLINGS = ({}, {"align_corners": True}, {"half_pixel_centers": True})
FILTERS = ("lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic")


def size(draw, least=1):
    return draw.int(least, 11), draw.int(least, 11)


def images(draw, dtype=np.float32, least=1):
    return draw.array((draw.int(1, 2), *size(draw, least), draw.pick(1, 2, 3)), dtype)


def other_dtype(draw):
    return draw.pick(np.uint8, np.int32, np.int64, np.float16, np.float64, bfloat16)


@samples("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic")
def _(draw):
    for sampling in SAMPLINGS:
        yield Case(images(draw), size(draw), **sampling)
    yield Case(images(draw, other_dtype(draw)), size(draw), **draw.pick(*SAMPLINGS))
    yield Case(images(draw)[:0], size(draw))
    yield Case(images(draw), (0, 2))
    yield Case(images(draw)[0], (2, 2))
    yield Case(images(draw), (2, 2), align_corners=True, half_pixel_centers=True)


@samples("ResizeArea")
def _(draw):
    yield Case(images(draw), size(draw))
    yield Case(images(draw, other_dtype(draw), least=2), size(draw), align_corners=True)
    yield Case(images(draw), (2, -1))


def gradients_for(draw, original):
    return draw.floats((len(original), *size(draw), original.shape[3]))


@samples("ResizeBilinearGrad", "ResizeBicubicGrad")
def _(draw):
    for sampling in SAMPLINGS:
        original = images(draw)
        yield Case(gradients_for(draw, original), original, **sampling)


@samples("ResizeNearestNeighborGrad")
def _(draw):
    for sampling in SAMPLINGS:
        yield Case(images(draw, draw.pick(np.float32, np.float64, np.int32)), size(draw), **sampling)


@samples("ScaleAndTranslate", "ScaleAndTranslateGrad")
def _(draw):
    for name in FILTERS:
        x = images(draw)
        first = (gradients_for(draw, x), x) if draw.op.endswith("Grad") else (x, size(draw))
        scale = draw.pick(draw.floats((2,), low=0.3, high=3), (0.5, 2.0))
        yield Case(*first, scale, draw.pick(draw.floats((2,)), (0.0, 0.0)), kernel_type=name, antialias=draw.bool())
    yield Case(*first, (1.0, 1.0), (0.0, 0.0), kernel_type="sinc")
    yield Case(*first, (-1.0, 1.0), (0.0, 0.0))


def crop_boxes(draw, image):
    boxes = np.concatenate([draw.floats((3, 4), low=-0.2, high=1.2), np.float32([[0, 0, 1, 1]])])
    return boxes, draw.ints((4,), low=0, high=len(image) - 1)


@samples("CropAndResize")
def _(draw):
    for method, dtype in (("bilinear", np.float32), ("nearest", np.float32), ("bilinear", np.uint8)):
        image = images(draw, dtype)
        boxes, owners = crop_boxes(draw, image)
        yield Case(image, boxes, owners, size(draw), method=method, extrapolation_value=draw.pick(0.0, 7.5))
    yield Case(image, boxes[:0], owners[:0], (2, 2))
    yield Case(image, boxes, owners - 2, (2, 2))
    yield Case(image, boxes, owners[:1], (2, 2))
    yield Case(image, boxes, owners, (0, 2))
    yield Case(image, np.full_like(boxes, np.nan), owners, (2, 2))


@samples("CropAndResizeGradImage")
def _(draw):
    for method, dtype in (("bilinear", "float32"), ("nearest", "float32")):
        image = images(draw)
        grads = draw.floats((4, *size(draw), image.shape[3]))
        yield Case(grads, *crop_boxes(draw, image), image.shape, T=dtype, method=method)


@samples("CropAndResizeGradBoxes")
def _(draw):
    image = images(draw)
    grads = draw.floats((4, *size(draw), image.shape[3]), low=-0.1, high=0.1)
    yield Case(grads, image, *crop_boxes(draw, image))


def scored_boxes(draw, count, dtype=np.float32):
    """On a coarse grid, so that there are ties, flipped and empty boxes, and overlaps that equal the threshold."""
    return draw.ints((count, 4), low=0, high=8).astype(dtype), (draw.ints((count,), low=-2, high=8) / 8).astype(dtype)


@samples(*(f"NonMaxSuppression{version}" for version in ("", "V2", "V3", "V4", "V5")))
def _(draw):
    version = int(draw.op[-1]) if draw.op[-1].isdigit() else 1

    def case(boxes, scores, most, iou, sigma=0.0):
        if version == 1:
            return Case(boxes, scores, most, iou_threshold=iou)
        thresholds = np.array([iou, draw.pick(-np.inf, 0.25), sigma], scores.dtype)[: (1, 2, 2, 3)[version - 2]]
        return Case(
            boxes, scores, most, *thresholds, **({"pad_to_max_output_size": draw.bool()} if version > 3 else {})
        )

    for count in (0, 12, 300):
        yield case(*scored_boxes(draw, count), draw.pick(0, 3, 400, 400), draw.pick(0.0, 0.25, 0.5, 1.0))
    if version > 1:
        yield case(*scored_boxes(draw, 12, np.float16), 9, 0.5)
    boxes, scores = draw.floats((30, 4)), draw.floats((30,), low=draw.pick(0, -1), high=1)
    yield case(boxes, scores, 30, 0.3, sigma=0.4)
    yield case(boxes, scores, 5, 1.5)
    yield case(boxes, scores, -1, 0.5)
    yield case(boxes, scores[1:], 5, 0.5)


@samples("NonMaxSuppressionWithOverlaps")
def _(draw):
    yield Case(draw.floats((9, 9), low=0, high=1), draw.floats((9,)), draw.int(1, 9), 0.7, -1.0)
    yield Case(draw.floats((3, 4)), draw.floats((3,)), 2, 0.5, 0.0)


@samples("CombinedNonMaxSuppression")
def _(draw):
    for box_sets in (1, 3):
        boxes, scores = draw.floats((2, 14, box_sets, 4), low=-0.2, high=1.2), draw.floats((2, 14, 3))
        sizes = draw.int(1, 6), draw.int(1, 20)
        yield Case(boxes, scores, *sizes, 0.3, draw.pick(-9.0, 2.0), pad_per_class=draw.bool(), clip_boxes=draw.bool())
    yield Case(boxes[:, :, :2], scores, 2, 2, 0.5, 0.0)
    yield Case(boxes, scores, 0, 2, 0.5, 0.0)


@samples("RGBToHSV", "HSVToRGB")
def _(draw):
    yield Case(draw.floats((*draw.shape(), 3), low=0, high=1))
    yield Case(draw.floats((9, 3), np.float64, low=0, high=1))
    yield Case((draw.ints((20, 3), low=-1, high=4) / 4).astype(draw.pick(np.float16, bfloat16)))
    yield Case(draw.floats((2, 4)))


@samples("AdjustHue", "AdjustSaturation", "AdjustContrastv2")
def _(draw):
    yield Case(draw.floats((2, *size(draw), 3), low=0, high=1), draw.floats((), low=-1, high=2))
    yield Case(draw.ints((4, 5, 3), low=-1, high=3).astype(np.float32), draw.floats((), low=-1, high=1))
    yield Case(draw.floats((0, 2, 3)), 0.5)
    yield Case(draw.floats((2, 2, 2)), 0.5)
    yield Case(draw.floats((2, 3)), 0.5)
    yield Case(draw.floats((2, 2, 3)), (0.5,))


@samples("ExtractImagePatches")
def _(draw):
    def spatial(most):
        return [1, draw.int(1, most), draw.int(1, most), 1]

    for padding, dtype in (("SAME", np.float32), ("VALID", np.float32), ("SAME", np.int32)):
        yield Case(images(draw, dtype, 3), ksizes=spatial(4), strides=spatial(3), rates=spatial(2), padding=padding)
    yield Case(images(draw), ksizes=[2, 1, 1, 1], strides=spatial(1), rates=spatial(1), padding="SAME")


@samples("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def _(draw):
    fill = [draw.pick(0.0, 3.5)] * draw.op.endswith("3")
    for mode in ("CONSTANT", "NEAREST", "REFLECT", "WRAP"):
        x = images(draw, draw.pick(np.float32, np.float32, np.float64, np.uint8))
        noise = draw.floats((draw.pick(1, len(x)), 8), low=-1, high=1)
        transforms = np.float32([1, 0, 0, 0, 1, 0, 0, 0]) + noise * np.float32([0.4, 0.4, 9, 0.4, 0.4, 9, 0.01, 0.01])
        yield Case(x, transforms, size(draw), *fill, interpolation=draw.pick("NEAREST", "BILINEAR"), fill_mode=mode)
    horizon = np.float32([[1, 0, 0.5, 0, 1, -0.5, -0.5, 0]])
    yield Case(images(draw, np.int32), horizon, (3, 4), *fill, interpolation="BILINEAR", fill_mode="NEAREST")
    yield Case(x, transforms[:, :6], (2, 2), *fill, interpolation="NEAREST")


@samples("DrawBoundingBoxes", "DrawBoundingBoxesV2")
def _(draw):
    colours = [draw.floats((draw.int(0, 3), 4))] * ("V2" in draw.op)
    for depth in (1, 3, 4, 2):
        boxes = np.sort(draw.floats((2, 12, 2, 2), low=-0.4, high=1.4), 2).reshape(2, 12, 4)
        yield Case(draw.floats((2, 14, 17, depth)), boxes, *colours)


@samples("ExtractGlimpse", "ExtractGlimpseV2")
def _(draw):
    for normalized in (False, True):
        for centered in (False, True):
            offsets = draw.floats((3, 2)) * np.float32(0.4 if normalized else 3)
            attrs = {"normalized": normalized, "centered": centered, "uniform_noise": False, "noise": "zero"}
            yield Case(draw.floats((3, 7, 6, 2)), (draw.int(0, 4), 3), offsets, **attrs)
    yield Case(draw.floats((1, 7, 6, 2)), (3, 2), ((0.0, 0.0),))
    yield Case(draw.floats((1, 7, 6, 2)), (3, 2), ((0.0, 0.0),), noise="zero")
