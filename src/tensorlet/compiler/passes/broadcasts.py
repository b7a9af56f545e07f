"""Arithmetic broadcasts by itself, so an operand need not be spread out first, as the gradient of a sum is."""

import functools
from typing import Any

from tensorlet.compiler.passes.builder import Builder, Site, made_by, rule
from tensorlet.compiler.passes.symbols import are_equal
from tensorlet.core.apply import apply, raw
from tensorlet.core.tensor import Tensor


def _fits(builder: Builder, part: Tensor, whole: Tensor) -> bool:
    """Whether the one is sure to broadcast to the shape of the other."""
    sizes, target = builder.symbols.shape(part), builder.symbols.shape(whole)
    if sizes is None or target is None or None in target or len(sizes) > len(target):
        return False
    return all(size in (1, full) for size, full in zip(sizes[::-1], target[::-1], strict=False))


def _spreading(builder: Builder, tensor: Tensor) -> Site | None:
    site = made_by(tensor, "BroadcastTo")
    return site if site and tensor.dtype.is_floating and _fits(builder, site.inputs[0], tensor) else None


@rule("AddV2", "Sub", "Mul", "RealDiv", "Neg")
def _broadcast_afterwards(builder: Builder, site: Site) -> Any:
    """The new BroadcastTo goes too, if another operand has the whole shape."""
    for position, operand in enumerate(site.inputs):
        if (spread := _spreading(builder, operand)) and all(_fits(builder, x, operand) for x in site.inputs):
            source, sizes = spread.inputs
            return raw.BroadcastTo(apply(site.op, *site.inputs[:position], source, *site.inputs[position + 1 :]), sizes)
    return None


@rule("AddN")
def _add_in_pairs(builder: Builder, site: Site) -> Any:
    if not any(_spreading(builder, term) for term in site.inputs):
        return None
    first, *others = map(builder.symbols.shape, site.inputs)
    return functools.reduce(raw.AddV2, site.inputs) if all(are_equal(first, sizes) for sizes in others) else None
