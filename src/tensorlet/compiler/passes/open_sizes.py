"""Rewrites that symbolic sizes allow: checks that are sure to pass, and reshapes and sums that do nothing."""

from typing import Any

import numpy as np

from tensorlet.compiler.passes.builder import Builder, Site, made_by, producer, rule
from tensorlet.compiler.passes.symbols import OpenSize, Size, are_equal
from tensorlet.core import shapes
from tensorlet.core.apply import raw
from tensorlet.core.tensor import HostTensor, Tensor


def range_size(builder: Builder, indices: Tensor) -> Size:
    """If the indices count from zero in steps of one: how many they are."""
    if isinstance(indices, HostTensor):
        return (
            len(indices.array)
            if indices.ndim == 1 and np.array_equal(indices.array, np.arange(len(indices.array)))
            else None
        )
    steps = made_by(indices, "Range")
    counts = steps is not None and [bound.fact.scalar() for bound in steps.inputs[::2]] == [0, 1]
    return (builder.symbols.shape(indices) or (None,))[0] if counts and indices.dtype.is_integer else None


@rule("_TlSameSizes")
def _compare_with_origin(builder: Builder, site: Site) -> Any:
    """Where the size comes from is usually an input, so the check holds nothing up, and equal checks merge."""
    (x, other), axis = site.inputs, site.attrs["axis"]
    sizes, other_sizes = map(builder.symbols.shape, site.inputs)
    if not sizes or not other_sizes:
        return None
    size = other_sizes[site.attrs["other_axis"]]
    if sizes[axis] == size:
        return x
    origin, origin_axis = builder.symbols.origins.get(size, (other, 0))
    return None if origin is other else raw._TlSameSizes(x, origin, axis=axis, other_axis=origin_axis)


@rule("Shape")
def _measure_origin(builder: Builder, site: Site) -> Any:
    """A tensor that is measured has to be stored whole. Its one open size is usually an input's, such as the batch."""
    x, out_type = site.inputs[0], site.attrs["out_type"]
    sizes = builder.symbols.shape(x) or ()
    axes = [axis for axis, size in enumerate(sizes) if not isinstance(size, int)]
    if len(axes) != 1 or not x.dtype.is_floating or producer(x) is None:
        return None
    origin, origin_axis = builder.symbols.origins.get(sizes[axes[0]], (x, 0))
    if producer(origin) is not None or max(size for size in (0, *sizes) if isinstance(size, int)) >= 2**31:
        return None
    size = raw.Slice(raw.Shape(origin, out_type=out_type), [origin_axis], [1])
    before, after = (np.array(part, out_type.numpy) for part in (sizes[: axes[0]], sizes[axes[0] + 1 :]))
    return raw.ConcatV2([before, size, after], 0)


@rule("Equal", "LessEqual", "GreaterEqual")
def _compare_with_itself(builder: Builder, site: Site) -> Tensor | None:
    x, y = map(builder.symbols.of, site.inputs)
    if not site.inputs[0].dtype.is_integer or not are_equal(x.values, y.values) or x.shape != y.shape:
        return None
    return HostTensor(np.ones(shapes.known(site.inputs[0].shape) or (), bool), site.facts[0].dtype)


@rule("GatherV2")
def _drop_gather_of_all(builder: Builder, site: Site) -> Tensor | None:
    x, indices, axis = site.inputs
    sizes = builder.symbols.shape(x)
    is_plain = sizes and axis.fact.scalar() == 0 and not site.attrs["batch_dims"] and isinstance(sizes[0], OpenSize)
    return x if is_plain and sizes and range_size(builder, indices) == sizes[0] else None


@rule("BroadcastGradientArgs")
def _find_summed_axes(builder: Builder, site: Site) -> Any:
    """An open size that turns out to be one is not listed as TensorFlow would, which changes nothing in a sum."""
    first, second = map(builder.symbols.values, site.inputs)
    if first is None or second is None or None in first + second or builder.readers(0) | builder.readers(1) != {"Sum"}:
        return None
    rank = max(len(first), len(second))
    pairs = list(zip((1,) * (rank - len(first)) + first, (1,) * (rank - len(second)) + second, strict=True))
    if any(a != b and 1 not in (a, b) for a, b in pairs):
        return None
    summed = ([axis for axis, pair in enumerate(pairs) if pair[side] == 1 and first != second] for side in (0, 1))
    return [HostTensor(np.array(axes, site.facts[0].dtype.numpy), site.facts[0].dtype) for axes in summed]
