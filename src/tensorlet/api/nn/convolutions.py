"""Convolutions over one, two or three spatial axes, and their transposes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.api import arrays
from tensorlet.api.arguments import choice, dim, indices_of
from tensorlet.api.factories import name_functions, one
from tensorlet.api.nn.windows import Layout
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import convert
from tensorlet.core.operators import operand_pair
from tensorlet.core.tensor import Tensor

__all__ = [
    "atrous_conv2d",
    "atrous_conv2d_transpose",
    "conv1d",
    "conv1d_transpose",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "conv_transpose",
    "convolution",
    "depth_to_space",
    "depthwise_conv2d",
    "depthwise_conv2d_backprop_filter",
    "depthwise_conv2d_backprop_input",
    "dilation2d",
    "erosion2d",
    "separable_conv2d",
    "space_to_depth",
    "with_space_to_batch",
]


def _attrs(layout: Layout, strides: Any, padding: Any, dilations: Any) -> dict[str, Any]:
    steps = {"strides": layout.for_op(strides, "strides"), "dilations": layout.for_op(dilations, "dilations")}
    return {"data_format": layout.op_format, **steps, **layout.padding(padding)}


def _convolve(
    layout: Layout, input: Any, filters: Any, strides: Any, padding: Any, dilations: Any, name: str | None
) -> Tensor:
    x, filters = operand_pair(input, filters)
    filters = arrays.expand_dims(filters, 0) if layout.count == 1 else filters
    op, attrs = "Conv3D" if layout.count == 3 else "Conv2D", _attrs(layout, strides, padding, dilations)
    return layout.run(lambda batch: one(name, op, batch, filters, **attrs), x)


def conv1d(
    input: Any,
    filters: Any,
    stride: Any,
    padding: Any,
    data_format: str = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    return _convolve(Layout.of(1, data_format), input, filters, stride, padding, dilations, name)


def conv2d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    return _convolve(Layout.of(2, data_format), input, filters, strides, padding, dilations, name)


def conv3d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    return _convolve(Layout.of(3, data_format), input, filters, strides, padding, dilations, name)


def convolution(
    input: Any,
    filters: Any,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """A convolution over as many spatial axes as the filters have."""
    x, filters = operand_pair(input, filters)
    if (rank := filters.ndim or x.ndim) is None:
        raise errors.BadValueError("the rank of the input or of the filters must be known")
    layout = Layout.of(rank - 2, data_format)
    if max(layout.spatial(strides, "strides")) > 1 and max(layout.spatial(dilations, "dilations")) > 1:
        raise errors.BadValueError("strides and dilations cannot both be more than 1")
    return _convolve(layout, x, filters, strides, padding, dilations, name)


def atrous_conv2d(value: Any, filters: Any, rate: Any, padding: str, name: str | None = None) -> Tensor:
    return conv2d(value, filters, 1, padding, dilations=rate, name=name)


def _transpose(
    layout: Layout,
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any,
    dilations: Any,
    name: str | None,
) -> Tensor:
    x, filters = operand_pair(input, filters)
    sizes = arrays.cast(indices_of(output_shape), dtypes.int32)
    if layout.count == 1:
        filters = arrays.expand_dims(filters, 0)
        sizes = arrays.concat([sizes[: layout.first_axis], [1], sizes[layout.first_axis :]], 0)
    op = "Conv3DBackpropInputV2" if layout.count == 3 else "Conv2DBackpropInput"
    attrs = _attrs(layout, strides, padding, dilations)
    return layout.run(lambda batch: one(name, op, sizes, filters, batch, **attrs), x)


def _transposed(count: int, default_format: str) -> Callable[..., Tensor]:
    def transposed(
        input: Any,
        filters: Any,
        output_shape: Any,
        strides: Any,
        padding: Any = "SAME",
        data_format: str = default_format,
        dilations: Any = None,
        name: str | None = None,
    ) -> Tensor:
        """The gradient of a convolution with respect to an input of shape `output_shape`."""
        layout = Layout.of(count, data_format)
        return _transpose(layout, input, filters, output_shape, strides, padding, dilations, name)

    return transposed


conv1d_transpose = _transposed(1, "NWC")
conv2d_transpose = _transposed(2, "NHWC")
conv3d_transpose = _transposed(3, "NDHWC")
name_functions(globals())


def conv_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    if not isinstance(rank := dim(indices_of(output_shape), 0), int):
        raise errors.BadValueError("the length of output_shape must be known")
    return _transpose(Layout.of(rank - 2, data_format), input, filters, output_shape, strides, padding, dilations, name)


def atrous_conv2d_transpose(
    value: Any, filters: Any, output_shape: Any, rate: Any, padding: str, name: str | None = None
) -> Tensor:
    return conv2d_transpose(value, filters, output_shape, 1, padding, dilations=rate, name=name)


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    layout = Layout.of(2, data_format)
    x, filter = operand_pair(input, filter)

    def convolve(x: Tensor, padding: Any, dilations: Any = None) -> Tensor:
        return one(name, "DepthwiseConv2dNative", x, filter, **_attrs(layout, strides, padding, dilations))

    rates = layout.spatial(dilations, "dilations")
    if max(rates) == 1 or max(layout.spatial(strides, "strides")) == 1:
        return convolve(x, padding, rates)
    # TensorFlow strides over the blocks of such a convolution, not over its output.
    return with_space_to_batch(
        x, rates, padding, lambda blocks, _, inner: convolve(blocks, inner), arrays.shape(filter), None, data_format
    )


def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    spread = depthwise_conv2d(input, depthwise_filter, strides, padding, data_format, dilations)
    return conv2d(spread, pointwise_filter, 1, "VALID", data_format or "NHWC", name=name)


def depthwise_conv2d_backprop_input(
    input_sizes: Any,
    filter: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    attrs = _attrs(Layout.of(2, data_format), strides, padding, dilations)
    return one(name, "DepthwiseConv2dNativeBackpropInput", input_sizes, filter, out_backprop, **attrs)


def depthwise_conv2d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    attrs = _attrs(Layout.of(2, data_format), strides, padding, dilations)
    return one(name, "DepthwiseConv2dNativeBackpropFilter", input, filter_sizes, out_backprop, **attrs)


def with_space_to_batch(
    input: Any,
    dilation_rate: Any,
    padding: Any,
    op: Callable[[Tensor, int, Any], Tensor],
    filter_shape: Any = None,
    spatial_dims: Any = None,
    data_format: str | None = None,
) -> Tensor:
    """Dilates `op(input, number of spatial axes, padding)` by running it on the interleaved blocks of the input."""
    x, rates = convert(input), np.asarray(dilation_rate).tolist()
    first = 2 if (data_format or "").startswith("NC") else 1
    axes = list(range(first, first + len(rates)) if spatial_dims is None else spatial_dims)
    if min(rates) < 1 or len(axes) != len(rates) or axes != sorted(set(axes)) or axes[0] < 1:
        raise errors.BadValueError(f"the rates {rates} must be positive, and one for each of the axes {axes}, in order")
    if max(rates) == 1:
        return op(x, len(rates), padding)
    if not isinstance(padding, str):
        base: Any = [list(padding[axis]) for axis in axes]
    elif padding == "SAME":
        if filter_shape is None:
            raise errors.BadValueError("SAME padding needs filter_shape")
        reach = (convert(filter_shape, dtypes.int32)[: len(rates)] - 1) * rates
        base = arrays.stack([reach // 2, reach - reach // 2], 1)
    else:
        choice("padding", padding, ("SAME", "VALID"))
        base = None
    paddings, crops = arrays.required_space_to_batch_paddings([dim(x, axis) for axis in axes], rates, base)

    def spread(rows: Any, filler: Any) -> list[Any]:
        return [rows[axes.index(axis)] if axis in axes else filler for axis in range(1, axes[-1] + 1)]

    blocks = arrays.space_to_batch(x, spread(rates, 1), spread(paddings, [0, 0]))
    return arrays.batch_to_space(op(blocks, len(rates), "VALID"), spread(rates, 1), spread(crops, [0, 0]))


def dilation2d(
    input: Any, filters: Any, strides: Any, padding: str, data_format: str, dilations: Any, name: str | None = None
) -> Tensor:
    """The greyscale dilation of morphology."""
    choice("data_format", data_format, ("NHWC",))
    return one(name, "Dilation2D", input, filters, strides=strides, rates=dilations, padding=padding)


def erosion2d(
    value: Any, filters: Any, strides: Any, padding: str, data_format: str, dilations: Any, name: str | None = None
) -> Tensor:
    dilated = dilation2d(-convert(value), arrays.reverse(filters, [0, 1]), strides, padding, data_format, dilations)
    return one(name, "Neg", dilated)


def depth_to_space(input: Any, block_size: int, data_format: str = "NHWC", name: str | None = None) -> Tensor:
    return one(name, "DepthToSpace", input, block_size=block_size, data_format=data_format)


def space_to_depth(input: Any, block_size: int, data_format: str = "NHWC", name: str | None = None) -> Tensor:
    return one(name, "SpaceToDepth", input, block_size=block_size, data_format=data_format)
