"""Rewrites around a convolution that is being trained, which spare whole passes over its activations.

A scale per channel, such as a batch normalisation with fixed statistics, is applied to the weights instead. With
y = conv(x, w) and an upstream gradient g, the scale's own gradient sum(g * y) is sum(w * filter_gradient(x, g)), so y
is never needed.
"""

from typing import Any

from tensorlet.compiler.passes.builder import Builder, Site, Stage, constant, made_by, rule
from tensorlet.compiler.passes.fusion import FILTER_GRADIENTS, with_padding
from tensorlet.compiler.passes.symbols import are_equal, likely_size
from tensorlet.core import dtypes, shapes
from tensorlet.core.apply import apply, raw
from tensorlet.core.tensor import Tensor
from tensorlet.ops.nn.windows import WINDOW_ATTRS

_INPUT_GRADIENTS = ("Conv2DBackpropInput", "DepthwiseConv2dNativeBackpropInput")


def _by_channel(site: Site | None) -> tuple[Tensor, Tensor] | None:
    """For an op on float32 images and a value per channel: the two, in that order."""
    for images, row in (site.inputs, site.inputs[::-1]) if site else ():
        sizes, width = images.shape, shapes.known(row.shape)
        is_row = sizes and width and len(width) <= len(sizes) == 4 and shapes.size(width) == width[-1] == sizes[-1]
        if is_row and sizes != width and images.dtype is dtypes.float32:
            return images, row
    return None


def _is_cheaper_on(weights: shapes.Shape, images: Tensor, site: Site) -> bool:
    is_smaller = 0 < (shapes.size(weights) or 0) < likely_size(images.shape)
    return is_smaller and site.attrs["data_format"] == "NHWC"


def _as_filter(row: Tensor, weights: shapes.Shape, site: Site) -> Any:
    """A value per output channel, shaped to broadcast over a filter."""
    return raw.Reshape(row, list((weights or ())[2:]) if site.op.startswith("Depthwise") else [-1])


def _trained(images: Tensor) -> tuple[Site, Tensor, Tensor | None] | None:
    """For a convolution with changing weights, perhaps plus a bias: its site, its result and the bias."""
    product, bias = _by_channel(made_by(images, "AddV2")) or (images, None)
    conv = made_by(product, *FILTER_GRADIENTS)
    if conv is None or constant(conv.inputs[1]) is not None or not _is_cheaper_on(conv.inputs[1].shape, images, conv):
        return None
    return conv, product, bias


@rule("Mul", stage=Stage.FUSE)
def _scale_changing_weights(builder: Builder, site: Site) -> Any:
    if (pair := _by_channel(site)) is None or (found := _trained(pair[0])) is None:
        return None
    (images, scale), (conv, product, bias) = pair, found
    if not (builder.used_once(images) and builder.used_once(product)):
        return None
    x, weights = conv.inputs
    scaled = apply(conv.op, x, weights * _as_filter(scale, weights.shape, conv), **conv.attrs)
    return scaled if bias is None else scaled + bias * scale


@rule("AddV2", stage=Stage.FUSE)
def _merge_changing_shifts(builder: Builder, site: Site) -> Any:
    if (pair := _by_channel(site)) is None or (found := _trained(pair[0])) is None:
        return None
    _, product, bias = found
    return product + (bias + pair[1]) if bias is not None and builder.used_once(pair[0]) else None


@rule(*_INPUT_GRADIENTS, stage=Stage.SPECIALIZE)
def _scale_weights_for_input_gradient(builder: Builder, site: Site) -> Any:
    sizes, weights, grad = site.inputs
    pair = _by_channel(made_by(grad, "Mul"))
    if pair is None or constant(weights) is not None or not _is_cheaper_on(weights.shape, grad, site):
        return None
    return apply(site.op, sizes, weights * _as_filter(pair[1], weights.shape, site), pair[0], **site.attrs)


@rule(*FILTER_GRADIENTS.values(), stage=Stage.SPECIALIZE)
def _scale_filter_gradient(builder: Builder, site: Site) -> Any:
    (x, sizes, grad), shape = site.inputs, site.facts[0].shape
    pair = _by_channel(made_by(grad, "Mul"))
    if pair is None or not _is_cheaper_on(shape, grad, site):
        return None
    return apply(site.op, x, sizes, pair[0], **site.attrs) * _as_filter(pair[1], shape, site)


@rule("Sum", stage=Stage.SPECIALIZE)
def _sum_over_pixels(builder: Builder, site: Site) -> Any:
    product, shape = made_by(site.inputs[0], "Mul"), shapes.known(site.facts[0].shape)
    if product is None or shape is None or site.inputs[0].ndim != 4 or not _sums_all_but_channels(site):
        return None
    if pair := _by_channel(product):
        return raw.Reshape(_pixel_sum(pair[0]) * raw.Reshape(pair[1], [-1]), list(shape))
    for grad, images in (product.inputs, product.inputs[::-1]):
        if (
            _are_alike(builder, grad, images)
            and (found := _trained(images))
            and _is_only_scaled(builder, images, product)
        ):
            (conv, _, bias), weights = found, found[0].inputs[1]
            attrs = {name: conv.attrs[name] for name in WINDOW_ATTRS if name in conv.attrs}
            terms = weights * apply(FILTER_GRADIENTS[conv.op], conv.inputs[0], list(weights.shape or ()), grad, **attrs)
            total = raw.Sum(raw.Reshape(terms, [-1, shape[-1]]), [0])
            return raw.Reshape(
                total if bias is None else total + raw.Reshape(bias, [-1]) * _pixel_sum(grad), list(shape)
            )
    return None


def _are_alike(builder: Builder, x: Tensor, y: Tensor) -> bool:
    return are_equal(builder.symbols.shape(x), builder.symbols.shape(y))


def _sums_all_but_channels(site: Site) -> bool:
    axes = site.inputs[1].fact.known_ints()
    return axes is not None and {axis % 4 for axis in axes} == {0, 1, 2}


def _pixel_sum(images: Tensor) -> Any:
    return raw.Sum(images, [0, 1, 2])


def _is_only_scaled(builder: Builder, images: Tensor, besides: Site) -> bool:
    """Whether the filter's gradient will be taken of the same upstream gradient, so that it comes for free."""
    readers = [site for site in builder.sites_reading(images) if site is not besides]
    return len(readers) == 1 and readers[0].op == "Mul" and _by_channel(readers[0]) is not None


@rule("Slice", stage=Stage.FUSE)
def _absorb_cropping(builder: Builder, site: Site) -> Any:
    """The gradient of the padding before a convolution."""
    whole, starts, counts = site.inputs[0], site.inputs[1].fact.known_ints(), builder.symbols.values(site.inputs[2])
    backward, sizes = made_by(whole, *_INPUT_GRADIENTS), builder.symbols.shape(whole)
    if backward is None or starts is None or not counts or not sizes or not builder.used_once(whole):
        return None
    amounts = []
    for start, count, size in zip(starts, counts, sizes, strict=True):
        if isinstance(count, int) and isinstance(size, int) and 0 < count <= size - start:
            amounts += [start, size - start - count]
        elif start == 0 and count == size != 0:
            amounts += [0, 0]
        else:
            return None
    attrs = with_padding(backward, amounts)
    return (
        apply(backward.op, raw.Cast(site.inputs[2], DstT=dtypes.int32), *backward.inputs[1:], **attrs)
        if attrs
        else None
    )
