"""Finds the masked self-attention layers of a program, and by how much a mask must lower a score to hide its key."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tensorlet.compiler.passes.bounds import Bounds
from tensorlet.compiler.passes.symbol_rules import derive
from tensorlet.compiler.passes.symbols import Size, Sizes, Symbolic, SymbolTable
from tensorlet.core import dtypes, registry
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Edge, Function, Node

# In float32, the exponential of minus this is zero. The margin covers the rounding of scores and of their bound.
_UNDERFLOW, _MARGIN = 110, 1.01


class MaskedAttention(NamedTuple):
    """`product` is `softmax(masking(scores)) @ values`. The scores' axes are batch, head, query and key."""

    product: Node
    softmax: Node
    masking: Node
    """It adds or subtracts the mask, or chooses by it between the scores and a constant."""
    scores: Edge
    mask: Edge
    shift: float
    """Bounds what is added to all scores after the mask."""


class Encoder(NamedTuple):
    """The layers that attend within one batch of sequences."""

    layers: list[MaskedAttention]
    tokens: tuple[Size, Size]
    """The sizes of the batch and of a sequence."""
    gap: float
    """A key whose mask is this far below another's gets a weight of exactly zero."""
    shapes: Mapping[Edge, Sizes]
    """The symbolic sizes of all tensors, provided that no mask broadcasts its scores to a larger shape."""
    bounds: Bounds
    """They hold where each query's mask has a finite maximum."""


def find_encoder(program: Function, facts: Mapping[Edge, Fact]) -> Encoder | None:
    nodes = {node.name: node for node in program.body.nodes}
    found = {each.masking.name: each for node in program.body.nodes for each in _attention_at(node, nodes, facts)}
    if not found:
        return None
    table, bounds = SymbolTable(), Bounds(nodes, facts)
    known = {(param.name, 0): table.complete(Symbolic(), param.fact) for param in program.params}
    layers, tokens, spread = list[MaskedAttention](), None, 0.0
    for node in program.body.nodes:
        op = registry.lookup(node.op)
        derived = [] if op.function_attrs else derive(table, op, [known[edge] for edge in node.inputs], node.attrs)
        if layer := found.get(node.name):
            batch, _, queries, keys = known[layer.scores].shape or ()
            if queries == keys != 1 and tokens in (None, (batch, keys)):
                score, value = bounds.peak(layer.scores) + layer.shift, bounds.peak(layer.product.inputs[1])
                if score + value < math.inf:
                    bounds.assume_peak((layer.product.name, 0), _MARGIN * value)  # It is a weighted mean.
                    layers.append(layer)
                    derived, tokens, spread = [known[layer.scores]], (batch, keys), max(spread, 2 * score)
        for index, fact in enumerate(node.facts or ()):
            known[node.name, index] = table.complete(derived[index] if index < len(derived) else Symbolic(), fact)
    shapes = {edge: symbolic.shape or () for edge, symbolic in known.items()}
    return tokens and Encoder(layers, tokens, _MARGIN * spread + _UNDERFLOW, shapes, bounds)


def _attention_at(product: Node, nodes: Mapping[str, Node], facts: Mapping[Edge, Fact]) -> Iterator[MaskedAttention]:
    def source(node: Node | None) -> Node | None:
        return nodes.get(node.inputs[0][0]) if node and node.inputs else None

    def number(edge: Edge) -> float | None:
        return float(value) if (value := facts[edge].value) is not None and not value.ndim else None

    if product.op != "BatchMatMulV2" or product.attrs["T"] is not dtypes.float32 or product.attrs["adj_x"]:
        return
    softmax = source(product)
    while softmax and softmax.op == "_TlSameSizes":
        softmax = source(softmax)
    if not softmax or softmax.op != "Softmax" or product.attrs["adj_y"]:
        return
    masking, shift = source(softmax), 0.0
    if masking and masking.op == "AddV2" and (added := number(masking.inputs[1])) is not None:
        masking, shift = source(masking), abs(added)
    pairs: list[tuple[Edge, ...]] = []
    if masking and masking.op in ("AddV2", "Sub"):
        pairs = [masking.inputs, masking.inputs[::-1]] if masking.op == "AddV2" else [masking.inputs]
    elif masking and masking.op == "SelectV2":
        condition, *choices = masking.inputs
        pairs = [(x, condition) for x, other in (choices, choices[::-1]) if number(other) is not None]
    for scores, mask in pairs:
        if masking and facts[scores].rank == facts[mask].rank == 4 and (facts[mask].shape or ())[1] == 1:
            yield MaskedAttention(product, softmax, masking, scores, mask, shift)
            return
