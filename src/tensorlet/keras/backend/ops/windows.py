"""Convolutions and pooling. They run with channels last, which is the only layout that TensorFlow has on a CPU."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from keras.src.backend.common import standardize_data_format
from keras.src.backend.common.backend_utils import (
    check_conv_input_channels,
    check_conv_transpose_input_channels,
    compute_conv_transpose_output_shape,
)

from tensorlet.api import nn as api_nn
from tensorlet.core.tensor import Tensor
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import shaping
from tensorlet.keras.backend.tensors import cast, convert_to_tensor, integers, op, rank


def channels_last(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Gives a function whose first argument has channels last a final parameter `data_format`."""
    count = len(inspect.signature(function).parameters)

    @functools.wraps(function)
    def with_format(inputs: Any, *args: Any, data_format: str | None = None, **kwargs: Any) -> Tensor:
        x = convert_to_tensor(inputs)
        if not 3 <= rank(x) <= 5:
            raise ValueError(f"`{function.__name__}` takes a batch with 1 to 3 spatial axes, not the shape {x.shape}")
        if len(args) == count:
            args, data_format = args[:-1], args[-1]
        if standardize_data_format(data_format) == "channels_last":
            return function(x, *args, **kwargs)
        return shaping.moveaxis(function(shaping.moveaxis(x, 1, -1), *args, **kwargs), -1, 1)

    return with_format


def _per_axis(sizes: Any, count: int) -> list[int]:
    given = [int(size) for size in np.ravel(sizes)]
    return given * count if len(given) == 1 else given


def _attr(sizes: Any, x: Tensor, lone: int = 1) -> list[int]:
    """The sizes for every axis of an op's input, in which a lone spatial axis has become the second of two."""
    spatial = _per_axis(sizes, rank(x) - 2)
    return [1, *[lone] * (len(spatial) == 1), *spatial, 1]


def _as_planes(run: Callable[..., Tensor], x: Tensor, *kernels: Tensor) -> Tensor:
    """Runs an op of two or three spatial axes. One is treated as a plane of a single row."""
    if rank(x) != 3:
        return run(x, *kernels)
    planes = run(op("ExpandDims", x, 1), *(op("ExpandDims", kernel, 0) for kernel in kernels))
    return op("Squeeze", planes, squeeze_dims=[1])


def _pool(name: str, x: Tensor, pool_size: Any, strides: Any, padding: str) -> Tensor:
    window = {"ksize": _attr(pool_size, x), "strides": _attr(pool_size if strides is None else strides, x)}
    return _as_planes(lambda planes: op(name + "3D" * (rank(x) == 5), planes, padding=padding.upper(), **window), x)


@channels_last
def max_pool(inputs: Tensor, pool_size: Any, strides: Any = None, padding: str = "valid") -> Tensor:
    return _pool("MaxPool", inputs, pool_size, strides, padding)


@channels_last
def average_pool(inputs: Tensor, pool_size: Any, strides: Any = None, padding: str = "valid") -> Tensor:
    return _pool("AvgPool", inputs, pool_size, strides, padding)


def _adaptive_pool(reduction: str, x: Tensor, output_size: Any) -> Tensor:
    for axis, count in enumerate(_per_axis(output_size, rank(x) - 2), 1):
        if (length := tensors.static_shape(x)[axis]) is None:
            raise ValueError(f"adaptive pooling needs fixed spatial sizes, but the shape is {x.shape}")
        windows = [slice(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]
        x = shaping.stack([op(reduction, x[(*[slice(None)] * axis, window)], axis) for window in windows], axis)
    return x


@channels_last
def adaptive_average_pool(inputs: Tensor, output_size: Any) -> Tensor:
    return _adaptive_pool("Mean", inputs, output_size)


@channels_last
def adaptive_max_pool(inputs: Tensor, output_size: Any) -> Tensor:
    return _adaptive_pool("Max", inputs, output_size)


def _spread(kernel: Tensor, rates: list[int]) -> Tensor:
    """The kernel that does a dilated one's work, with zeros between its elements."""
    for axis, rate in enumerate(rates):
        sizes = list(tensors.shape(kernel))
        widths = [(0, rate - 1 if other == axis + 1 else 0) for other in range(len(sizes) + 1)]
        sizes[axis] *= rate
        padded = shaping.reshape(shaping.pad(shaping.expand_dims(kernel, axis + 1), widths), sizes)
        kernel = padded[(*[slice(None)] * axis, slice(sizes[axis] - rate + 1))]
    return kernel


@channels_last
def _convolve(x: Tensor, name: str, kernel: Any, strides: Any, padding: str, dilation_rate: Any) -> Tensor:
    """It keeps to what TensorFlow's kernels take, so that an exported model runs there."""
    kernel, rates = cast(kernel, x.dtype), _per_axis(dilation_rate, rank(x) - 2)
    if max(rates) > 1 and np.max(strides) > 1:
        kernel, rates = _spread(kernel, rates), [1]
    is_depthwise = name.startswith("Depthwise")
    steps = _attr(strides, x, int(np.max(strides)) if is_depthwise else 1)

    def run(planes: Tensor, weights: Tensor) -> Tensor:
        def undilated(blocks: Tensor, _: int, padding: str) -> Tensor:
            return op(name, blocks, weights, strides=steps, padding=padding)

        if is_depthwise or rank(x) == 5:
            window = integers(tensors.shape(weights))
            return api_nn.with_space_to_batch(planes, _attr(rates, x)[1:-1], padding.upper(), undilated, window)
        return op(name, planes, weights, strides=steps, dilations=_attr(rates, x), padding=padding.upper())

    y = _as_planes(run, x, kernel)
    if 0 in tensors.static_shape(y)[1:] and 0 not in tensors.static_shape(x):
        raise ValueError(f"a convolution of the shape {x.shape} with a kernel of {kernel.shape} gives nothing")
    channels = tensors.static_shape(x)[-1]
    # TensorFlow would fuse a grouped convolution with its bias, into a kernel that has no groups.
    return y if is_depthwise or channels == tensors.static_shape(kernel)[-2] else op("EnsureShape", y, shape=y.shape)


def conv(
    inputs: Any, kernel: Any, strides: Any = 1, padding: str = "valid", data_format: Any = None, dilation_rate: Any = 1
) -> Tensor:
    kernel = convert_to_tensor(kernel)
    name = "Conv3D" if rank(kernel) == 5 else "Conv2D"
    return _convolve(inputs, name, kernel, strides, padding, dilation_rate, data_format)


def depthwise_conv(
    inputs: Any, kernel: Any, strides: Any = 1, padding: str = "valid", data_format: Any = None, dilation_rate: Any = 1
) -> Tensor:
    x, kernel = convert_to_tensor(inputs), convert_to_tensor(kernel)
    if rank(x) > 4:
        raise ValueError(f"a depthwise convolution takes 1 or 2 spatial axes, not the shape {x.shape}")
    check_conv_input_channels(x, kernel, standardize_data_format(data_format))
    return _convolve(x, "DepthwiseConv2dNative", kernel, strides, padding, dilation_rate, data_format)


def separable_conv(
    inputs: Any,
    depthwise_kernel: Any,
    pointwise_kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: Any = None,
    dilation_rate: Any = 1,
) -> Tensor:
    spread = depthwise_conv(inputs, depthwise_kernel, strides, padding, data_format, dilation_rate)
    return conv(spread, pointwise_kernel, data_format=data_format)


def conv_transpose(
    inputs: Any,
    kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    output_padding: Any = None,
    data_format: Any = None,
    dilation_rate: Any = 1,
) -> Tensor:
    return _transposed(inputs, convert_to_tensor(kernel), strides, padding, output_padding, dilation_rate, data_format)


@channels_last
def _transposed(x: Tensor, kernel: Tensor, strides: Any, padding: str, output_padding: Any, dilation: Any) -> Tensor:
    check_conv_transpose_input_channels(x, kernel, "channels_last")
    *window, filters, _ = tensors.static_shape(kernel)
    sizes = compute_conv_transpose_output_shape(
        tensors.shape(x), window, filters, strides, padding, output_padding, "channels_last", dilation
    )
    name = "Conv3DBackpropInputV2" if rank(x) == 5 else "Conv2DBackpropInput"
    steps = {"strides": _attr(strides, x), "dilations": _attr(dilation, x), "padding": padding.upper()}
    full = integers([sizes[0], *[1] * (rank(x) == 3), *sizes[1:]])
    return _as_planes(lambda planes, weights: op(name, full, weights, planes, **steps), x, cast(kernel, x.dtype))


def depth_to_space(x: Any, block_size: int, data_format: str = "channels_last") -> Tensor:
    return _rearrange(x, "DepthToSpace", block_size, data_format)


def space_to_depth(x: Any, block_size: int, data_format: str = "channels_last") -> Tensor:
    return _rearrange(x, "SpaceToDepth", block_size, data_format)


@channels_last
def _rearrange(x: Tensor, name: str, block_size: int) -> Tensor:
    return op(name, x, block_size=block_size)


def _patch_places(sizes: Sequence[int], *geometry: Any) -> tuple[Any, list[int], list[tuple[int, int]]]:
    """Where the elements of patches lie in a flattened, padded plane, with a row for each element of the window.

    Also gives the sizes of that plane, and its padding.
    """
    window, dilation, padding, stride = (_per_axis(values, 2) for values in geometry)
    padded = [size + 2 * margin for size, margin in zip(sizes, padding, strict=True)]
    rows, columns = (
        np.arange(k)[:, None] * d + np.arange(0, size - d * (k - 1), s)
        for size, k, d, s in zip(padded, window, dilation, stride, strict=True)
    )
    places = rows[:, None, :, None] * padded[1] + columns[None, :, None, :]
    return places.reshape(window[0] * window[1], -1), padded, [(margin, margin) for margin in padding]


def unfold(input: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> Tensor:
    batch, channels, *sizes = tensors.shape(input)
    places, padded, margins = _patch_places(sizes, kernel_size, dilation, padding, stride)
    planes = shaping.reshape(shaping.pad(input, [(0, 0), (0, 0), *margins]), [batch, channels, padded[0] * padded[1]])
    return shaping.reshape(op("GatherV2", planes, places, 2), [batch, channels * len(places), places.shape[1]])


def fold(x: Any, output_size: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> Tensor:
    (batch, depth, _), (height, width) = tensors.shape(x), _per_axis(output_size, 2)
    places, padded, ((top, _), (left, _)) = _patch_places((height, width), kernel_size, dilation, padding, stride)
    channels = depth // len(places)
    elements = shaping.moveaxis(shaping.reshape(x, [batch, channels, places.size]), -1, 0)
    planes = op("UnsortedSegmentSum", elements, places.ravel(), padded[0] * padded[1])
    planes = shaping.reshape(shaping.moveaxis(planes, 0, -1), [batch, channels, *padded])
    return planes[:, :, top : top + height, left : left + width]
