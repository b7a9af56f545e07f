"""Convolutions and pools. What TensorFlow's plain CPU kernels lack, such as NCHW, is in tests/ops/test_nn.py."""

import numpy as np
from ml_dtypes import bfloat16

from tests.ops.samples import Case, samples


def geometry(draw, rank, explicit=False, dilate=False, equal_strides=False):
    """Spatial input, kernel and output sizes, and the attributes that go with them."""
    kernel = [draw.int(1, 3) for _ in range(rank)]
    strides = [draw.int(1, 3)] * rank if equal_strides else [draw.int(1, 3) for _ in range(rank)]
    if rank == 3:  # With longer strides, TensorFlow's plain kernels pad SAME by a negative amount, and only forwards.
        strides = [min(stride, size + 1) for stride, size in zip(strides, kernel, strict=True)]
    dilations = [draw.int(1, 2) if dilate else 1 for _ in range(rank)]
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]
    sizes = [span + draw.int(0, 4) for span in spans]
    attrs = {"strides": [1, *strides, 1], "padding": draw.pick("SAME", "VALID", *["EXPLICIT"] * explicit)}
    pads = [[0, 0]] * rank
    if attrs["padding"] == "EXPLICIT":
        pads = [[draw.int(0, size - 1), draw.int(0, size - 1)] for size in kernel]
        attrs["explicit_paddings"] = [0, 0, *(amount for pair in pads for amount in pair), 0, 0]
    if dilate:
        attrs["dilations"] = [1, *dilations, 1]
    outputs = [
        (size - 1 if attrs["padding"] == "SAME" else size + sum(pad) - span) // stride + 1
        for size, pad, span, stride in zip(sizes, pads, spans, strides, strict=True)
    ]
    return sizes, kernel, outputs, attrs


def convolution(draw, dtype=np.float32, groups=1, dilate=False, batch=2):
    """The input, the filter, a gradient for the output, and the attributes."""
    depthwise, rank = "Depthwise" in draw.op, 3 if "3D" in draw.op else 2
    sizes, kernel, outputs, attrs = geometry(draw, rank, rank == 2, dilate, depthwise)
    depth, count = draw.int(1, 3), draw.pick(1, 1, 2, 3) * groups
    shapes = (batch, *sizes, depth * groups), (*kernel, depth, count), (batch, *outputs, count * depth**depthwise)
    return *(draw.ints(s) if dtype is np.int32 else draw.floats(s, dtype, -1, 1) for s in shapes), attrs


def operands(name, x, weights, grad):
    if "Input" in name:
        return x.shape, weights, grad
    return (x, weights.shape, grad) if "Filter" in name else (x, weights)


CONVOLUTIONS = (
    "Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter",
    "Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2",
    "DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter",
)  # fmt: skip


@samples(*CONVOLUTIONS)
def _(draw):
    variants = [{}, {"dtype": np.float64}]
    if "Depthwise" not in draw.op:  # There TensorFlow leaves the filter's gradient unset.
        variants.append({"batch": 0})
    if draw.op == "Conv2D":
        variants += [{"groups": draw.int(2, 3)}, {"dilate": True}, {"dtype": draw.pick(np.int32, np.float16, bfloat16)}]
    for variant in variants:
        x, weights, grad, attrs = convolution(draw, **variant)
        yield Case(*operands(draw.op, x, weights, grad), **attrs)
    x, weights, grad, attrs = convolution(draw)
    if draw.op == "Conv2DBackpropInput":
        yield Case(x.shape[1:3], weights, grad, **attrs)
    if "Backprop" in draw.op:
        yield Case(*operands(draw.op, x, weights, np.concatenate([grad, grad], 1)), **attrs)
    else:
        yield Case(x, np.concatenate([weights] * 4, -2), **attrs)
        yield Case(x[0, 0], weights, **attrs)


def pool(draw, dtype=np.float32, ties=False):
    """The operands and attributes of any pooling op. Windows often hold ties, if asked."""
    name, rank = draw.op, 3 if "3D" in draw.op else 2
    sizes, kernel, outputs, attrs = geometry(draw, rank, name in ("MaxPool", "MaxPoolGrad"))
    attrs["ksize"] = [1, *kernel, 1]
    batch, channels = draw.int(1, 2), draw.int(1, 3)
    shape, pooled = (batch, *sizes, channels), (batch, *outputs, channels)
    x = draw.ints(shape, low=-2, high=1).astype(dtype) if ties else draw.array(shape, dtype)
    inputs = [x]
    if name.startswith("Avg") and "Grad" in name:
        inputs = [shape, draw.floats(pooled, dtype)]
    elif "GradWithArgmax" in name:
        inputs += [draw.floats(pooled, dtype), draw.ints(pooled, np.int64, 0, x[0].size - 1)]
    elif "Grad" in name:
        inputs += [maxima(x, kernel, outputs, attrs), draw.floats(shape if "GradGrad" in name else pooled, dtype)]
    if "Argmax" in name:
        attrs["include_batch_in_index"] = name == "MaxPoolWithArgmax" and draw.bool()
    if name.endswith("V2"):
        inputs += [tuple(attrs.pop("ksize")), tuple(attrs.pop("strides"))]
    return inputs, attrs


def maxima(x, kernel, outputs, attrs):
    strides = np.array(attrs["strides"][1:-1])
    before = attrs.get("explicit_paddings", [0] * 2 * x.ndim)[2:-2:2]
    if attrs["padding"] == "SAME":
        before = np.maximum((np.array(outputs) - 1) * strides + kernel - x.shape[1:-1], 0) // 2
    result = np.empty((len(x), *outputs, x.shape[-1]), x.dtype)
    for place in np.ndindex(*outputs):
        starts = place * strides - before
        window = x[(slice(None), *map(slice, np.maximum(starts, 0), starts + kernel))]
        result[(slice(None), *place)] = window.max(tuple(range(1, x.ndim - 1)))
    return result


POOLS = (
    "AvgPool", "AvgPoolGrad", "AvgPool3D", "AvgPool3DGrad", "MaxPool", "MaxPoolGrad", "MaxPoolGradGrad",
    "MaxPoolV2", "MaxPoolGradV2", "MaxPoolGradGradV2", "MaxPool3D", "MaxPool3DGrad", "MaxPool3DGradGrad",
)  # fmt: skip


@samples(*POOLS, "MaxPoolWithArgmax", "MaxPoolGradWithArgmax")
def _(draw):
    for ties in (False, True):
        inputs, attrs = pool(draw, ties=ties)
        # The backward ops of max pools take an output that must match their input, which a nudge would break.
        yield Case(*inputs, smooth=not ties and not ("Max" in draw.op and "Grad" in draw.op), **attrs)
    if draw.op in ("MaxPool", "AvgPool"):
        inputs, attrs = pool(draw, draw.pick(np.float64, np.float16, bfloat16, *[np.int8] * (draw.op == "MaxPool")))
        yield Case(*inputs, **attrs)
        yield Case(inputs[0][:0], **attrs)
        yield Case(inputs[0][0], **attrs)
        for side in (2, 3, 5):  # In half precision, since TensorFlow leaves the gradient of an empty pool unset.
            yield Case(
                draw.floats((1, 2, 2, 1), np.float16), ksize=[1, side, side, 1], strides=[1] * 4, padding="VALID"
            )
    if draw.op == "MaxPool":
        for step in (2, 1):
            yield Case(draw.floats((1, 2, 2, 6)), ksize=[1, 1, 1, 2], strides=[1, 1, 1, step], padding="VALID")
    if draw.op in ("MaxPool", "MaxPoolWithArgmax"):
        yield Case(draw.awkward((2, 5, 5, 3)), ksize=[1, 2, 1, 1], strides=[1] * 4, padding="SAME", smooth=False)


@samples("Dilation2D", "Dilation2DBackpropInput", "Dilation2DBackpropFilter")
def _(draw):
    for dtype in (np.float32, np.int32):
        sizes, kernel, outputs, attrs = geometry(draw, 2, dilate=True)
        attrs["rates"] = attrs.pop("dilations")
        shapes = [(2, *sizes, 3), (*kernel, 3)] + [(2, *outputs, 3)] * ("Backprop" in draw.op)
        yield Case(*(draw.array(shape, dtype) for shape in shapes), **attrs)


@samples("ExtractVolumePatches")
def _(draw):
    ksizes, strides = ([1, *(draw.int(1, 3) for _ in range(3)), 1] for _ in range(2))
    for padding in ("SAME", "VALID"):
        yield Case(draw.floats((draw.int(1, 2), 3, 4, 5, 2)), ksizes=ksizes, strides=strides, padding=padding)


@samples("Conv")
def _(draw):
    for spatial, batch in ((2, (2,)), (2, (2, 1, 2)), (3, (1,))):
        x, weights = draw.floats((*batch, *[6] * spatial, 2)), draw.floats((*[2] * spatial, 2, 4))
        steps, ones = [1, *(draw.int(1, 2) for _ in range(spatial)), 1], [1] * (spatial + 2)
        attrs = {"batch_dims": len(batch), "padding": draw.pick("SAME", "VALID")}
        yield Case(x, weights, strides=steps, **attrs)
        if spatial == 2:
            yield Case(x, weights, strides=ones, dilations=steps, **attrs)
            explicit = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 1, 0, 0]}
            yield Case(x, weights, strides=steps, **attrs | explicit)
