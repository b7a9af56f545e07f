"""Finds the masked self-attention layers of a program, and by how much a mask must lower a score to hide its key."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from tensorlet.compiler.passes.bounds import Bounds
from tensorlet.compiler.passes.symbol_rules import derive
from tensorlet.compiler.passes.symbols import Size, Sizes, Symbolic, SymbolTable
from tensorlet.core import dtypes, registry
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Edge, Function, Node

# In float32, the exponential of minus this is zero.
_UNDERFLOW = 110
# Covers the rounding of values and of their bounds.
_MARGIN = 1.01


class MaskedAttention(NamedTuple):
    """`product` is `softmax(masking(scores)) @ values`. The scores' axes are batch, head, query and key."""

    product: Node
    softmax: Node
    masking: Node
    """It adds or subtracts the mask, or chooses by it between the scores and a constant."""
    scores: Edge
    mask: Edge
    shift: float
    """The magnitude of a constant that is added to all scores after the mask."""
    zeroing: Node | None
    """It sets the softmax's weights to zero where the mask hides them, as Keras 3 does."""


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
    """They hold if every query's mask has a finite maximum."""


def find_encoder(program: Function, facts: Mapping[Edge, Fact]) -> Encoder | None:
    """Takes the layers whose scores and values are bounded, and that have the same tokens as the first of those."""
    nodes = {node.name: node for node in program.body.nodes}
    found = {layer.masking.name: layer for node in nodes.values() if (layer := _attention_at(node, nodes, facts))}
    if not found:
        return None
    table, bounds = SymbolTable(), Bounds(nodes, facts)
    known = {(param.name, 0): table.complete(Symbolic(), param.fact) for param in program.params}
    assumed: dict[str, list[Symbolic]] = {}
    layers, tokens, top_score = list[MaskedAttention](), None, 0.0
    for node in program.body.nodes:
        if layer := found.get(node.name):
            batch, _, queries, keys = known[layer.scores].shape or ()
            if queries == keys != 1 and tokens in (None, (batch, keys)):
                score, value = bounds.peak(layer.scores) + layer.shift, bounds.peak(layer.product.inputs[1])
                if score + value < math.inf:
                    layers.append(layer)
                    tokens, top_score = (batch, keys), max(top_score, score)
                    bounds.assume_peak((layer.product.name, 0), _MARGIN * value)  # It is a weighted mean.
                    assumed[node.name] = assumed[(layer.zeroing or node).name] = [known[layer.scores]]
        derived = assumed.get(node.name) or _derived_sizes(table, node, known)
        for index, fact in enumerate(node.facts or ()):
            known[node.name, index] = table.complete(derived[index] if index < len(derived) else Symbolic(), fact)
    shapes = {edge: symbolic.shape or () for edge, symbolic in known.items()}
    return tokens and Encoder(layers, tokens, _MARGIN * 2 * top_score + _UNDERFLOW, shapes, bounds)


def _derived_sizes(table: SymbolTable, node: Node, known: Mapping[Edge, Symbolic]) -> list[Symbolic]:
    op = registry.lookup(node.op)
    # The rules assume that the op succeeds. One that is sure to fail has results of unknown rank.
    if op.function_attrs or all(fact.rank is None for fact in node.facts or ()):
        return []
    return derive(table, op, [known[edge] for edge in node.inputs], node.attrs)


def _attention_at(product: Node, nodes: Mapping[str, Node], facts: Mapping[Edge, Fact]) -> MaskedAttention | None:
    def source(node: Node, place: int = 0) -> Node | None:
        found = nodes.get(node.inputs[place][0])
        while found and found.op == "_TlSameSizes":
            found = nodes.get(found.inputs[0][0])
        return found

    def number(edge: Edge) -> float | None:
        return float(value) if (value := facts[edge].value) is not None and not value.ndim else None

    attrs = product.attrs
    if product.op != "BatchMatMulV2" or attrs["T"] is not dtypes.float32 or attrs["adj_x"] or attrs["adj_y"]:
        return None
    softmax, zeroing, shift = source(product), None, 0.0
    if softmax and softmax.op == "SelectV2" and number(softmax.inputs[2]) == 0:
        softmax, zeroing = source(softmax, 1), softmax
    if not softmax or softmax.op != "Softmax":
        return None
    masking = source(softmax)
    if masking and masking.op == "AddV2" and (added := number(masking.inputs[1])) is not None:
        masking, shift = source(masking), abs(added)
    if not masking:
        return None
    readings: list[tuple[Edge, ...]] = []
    if masking.op in ("AddV2", "Sub"):
        readings = [masking.inputs, masking.inputs[::-1]] if masking.op == "AddV2" else [masking.inputs]
    elif masking.op == "SelectV2":
        condition, *choices = masking.inputs
        readings = [(x, condition) for x, other in (choices, choices[::-1]) if number(other) is not None]
    for scores, mask in readings:
        heads_share_mask = facts[scores].rank == facts[mask].rank == 4 and (facts[mask].shape or ())[1] == 1
        if heads_share_mask and scores != mask and (not zeroing or zeroing.inputs[0] == mask):
            return MaskedAttention(product, softmax, masking, scores, mask, shift, zeroing)
    return None
