"""Leaves the padding of a batch of sequences out of a transformer's dense layers, where no result depends on it.

That is so if attention gives the padding no weight, and the program reads only the first or last token, or a masked
sum. Each call finds its padding from the masks. The other tokens are packed into one sequence for the layers that
work on each token alone, and unpacked for attention, with zeros for the padding. Bounds from the weights show that
neither those zeros nor the values that they replace could get past a mask, so the results stay the same.
"""

import collections
import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorlet.compiler.passes.algebra import RESHAPES
from tensorlet.compiler.passes.masks import Encoder, find_encoder
from tensorlet.compiler.passes.positions import position_read_by
from tensorlet.compiler.passes.symbols import product
from tensorlet.core import dtypes, inference, ir, registry
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Edge, Function, Node
from tensorlet.core.registry import Tag

Axes = frozenset[int]
"""The axes of a tensor along which the padding is never read.

Axis 0 is the batch. If it is among them, it is the batch and the position in one.
"""

_QUERY, _KEY = 2, 3


def skip_padding(program: Function) -> Function:
    facts = ir.facts_by_edge(program)
    if not (encoder := find_encoder(program, facts)):
        return program
    nodes, reads = program.body.nodes, _Reads(program, facts, encoder)
    sequences = next((edge for edge in facts if encoder.shapes[edge][:2] == encoder.tokens), None)
    if sequences is None:
        return program
    roots = [sequences, *(layer.mask for layer in encoder.layers), *reads.weights]
    early = {node.name for node in ir.needed(nodes, (name for name, _ in roots))}
    packed: dict[str, Node] = {}
    for node in nodes:  # Little is gained unless a product comes first.
        follows = node.op == "BatchMatMulV2" or any(name in packed for name, _ in node.inputs)
        if follows and node.name not in early and reads.can_pack(node):
            packed[node.name] = node
    start = next((index for index, node in enumerate(nodes) if node.name in packed), None)
    if start is None or any(layer.masking.name in early for layer in encoder.layers):
        return program
    hoisted = [node for node in nodes[start:] if node.name in early]
    if any(ir.tags_of(registry.lookup(node.op), node.attrs) & registry.STATEFUL for node in hoisted):
        return program
    writer = _Writer([*nodes[:start], *hoisted], facts)
    writer.find_padding(sequences, encoder, reads)
    for node in nodes[start:]:
        if node.name in packed:
            writer.add_packed(node, reads.token_inputs(node))
        elif node.name not in early:
            writer.add_whole(node)
    return program.with_body(writer.nodes, program.body.results)


class _Reads:
    """Goes backwards from the results, to find the tensors whose padding nothing reads."""

    def __init__(self, program: Function, facts: Mapping[Edge, Fact], encoder: Encoder) -> None:
        self.ends: set[bool] = set()
        """For each single token that is read, whether it is the last."""
        self.weights: list[Edge] = []
        """The factors of masked sums."""
        self._facts, self._encoder, self._shapes = facts, encoder, encoder.shapes
        self._attending = {node.name for layer in encoder.layers for node in (layer.softmax, layer.product)}
        self._masks = {layer.mask for layer in encoder.layers}
        self._unread = dict.fromkeys(program.body.results, Axes())
        self._readers: dict[Edge, set[str]] = collections.defaultdict(set, {e: {""} for e in program.body.results})
        for node in reversed(program.body.nodes):
            outputs = [self._unread.get((node.name, index), Axes()) for index in range(len(node.facts or ()) or 1)]
            passed = self._passed_on(node, frozenset.intersection(*outputs))
            for place, edge in enumerate(node.inputs):
                if node.op != "Shape" and (node.op, place) != ("_TlSameSizes", 1):
                    axes = Axes(() if edge in self._masks else passed.get(place, ()))
                    self._unread[edge] = self._unread.get(edge, axes) & axes
                    self._readers[edge].add(node.op)

    def can_pack(self, node: Node) -> bool:
        """Whether the node works on each token's row alone, and its padding is not read."""
        *rows, width = self._shapes.get((node.name, 0)) or (None,)
        axis = len(rows) - 1
        if axis not in self._unread.get((node.name, 0), ()) or tuple(rows) != self._rows(axis):
            return False
        places = self.token_inputs(node)
        are_floats = all(self._facts[edge].dtype is dtypes.float32 for edge in (*node.inputs, (node.name, 0)))
        others = [self._shapes[edge][:-1] for place, edge in enumerate(node.inputs) if place not in places]
        is_alone = not self._is_pointwise(node) or all(set(sizes) <= {1} for sizes in others)
        return bool(places) and are_floats and is_alone and isinstance(width, int)

    def token_inputs(self, node: Node) -> list[int]:
        """For an op whose rows each come from one row of some inputs: the places of those."""
        if self._is_pointwise(node):
            return [i for i, edge in enumerate(node.inputs) if self._shapes[edge] == self._shapes[node.name, 0]]
        is_dense = node.op == "BatchMatMulV2" and self._facts[node.inputs[1]].rank == 2 and not node.attrs["adj_x"]
        return [0] if is_dense or node.op in ("_TlLayerNorm", "Softmax") else []

    def _is_pointwise(self, node: Node) -> bool:
        """An op on integers may refuse a value, so it has to see them all."""
        is_float = [fact.dtype.is_floating for fact in node.facts or ()] == [True]
        return is_float and bool(registry.lookup(node.op).tags & Tag.POINTWISE)

    def _rows(self, axis: int) -> tuple[Any, ...]:
        return self._encoder.tokens if axis else (product(self._encoder.tokens),)

    def _passed_on(self, node: Node, unread: Axes) -> Mapping[int, Any]:
        """For the places of the node's inputs, the axes along which it does not read the padding."""
        if (place := self._pooled_input(node)) is not None:
            return {place: [1]}
        if not unread:
            return {}
        shape, x = self._shapes[node.name, 0], self._shapes[node.inputs[0]] if node.inputs else ()
        attends = node.name in self._attending and _QUERY in unread
        if self._is_pointwise(node):
            return dict.fromkeys(self.token_inputs(node), unread)
        if self.token_inputs(node):
            return {0: [_QUERY, _KEY] if attends else unread - {len(shape) - 1}}
        if node.op == "SplitV" and x and self._facts[node.inputs[2]].scalar() in (-1, len(x) - 1):
            return {0: unread - {len(x) - 1}}
        if node.op == "_TlSameSizes" and x == shape:
            return {0: unread}
        if node.op == "Transpose" and (order := self._facts[node.inputs[1]].known_ints()) and not order[0]:
            return {0: [order[axis] % len(order) for axis in unread]} if x else {}
        if node.op in RESHAPES:
            wanted = [product(shape[: axis + 1]) for axis in unread]
            return {0: [axis for axis in self._token_axes(node.inputs[0]) if product(x[: axis + 1]) in wanted]}
        if node.op == "BatchMatMulV2" and all(self._shapes[e][:-2] == shape[:2] == shape[:-2] for e in node.inputs):
            left = [_QUERY + node.attrs["adj_x"]] * (_QUERY in unread)
            return {0: left, 1: [_QUERY] if attends else [_KEY - node.attrs["adj_y"]] * (_KEY in unread)}
        return {}

    def _token_axes(self, edge: Edge) -> list[int]:
        (batch, length), shape = self._encoder.tokens, self._shapes[edge]
        if shape[:1] == self._rows(0):
            return [0]
        return [axis for axis in range(1, len(shape)) if (shape[0], shape[axis]) == (batch, length)]

    def _pooled_input(self, node: Node) -> int | None:
        """If the node reads one token of each sequence, or weighs them for a sum: notes that, and gives the place."""
        places = [i for i, edge in enumerate(node.inputs) if self._shapes[edge][:-1] == self._encoder.tokens]
        if places[:1] == [0] and (position := position_read_by(node, self._facts)) and position.axis == -2:
            self.ends.add(position.is_last)
            return 0
        if node.op == "Mul" and node.attrs["T"] is dtypes.float32 and self._readers[node.name, 0] == {"Sum"}:
            for place in places:
                weights = node.inputs[1 - place]
                # Zero times an infinity or a NaN would not be zero.
                if self._shapes[weights][2:] == (1,) and self._encoder.bounds.peak(node.inputs[place]) < math.inf:
                    self.weights.append(weights)
                    return place
        return None


class _Writer:
    """Collects the nodes of the new program. A tensor is packed or unpacked when it is first needed that way."""

    def __init__(self, nodes: Sequence[Node], facts: Mapping[Edge, Fact]) -> None:
        self.nodes = list(nodes)
        self._facts = dict(facts)
        self._padding = "", 0
        self._packed: dict[Edge, Edge] = {}
        self._whole: dict[Edge, Edge] = {}

    def find_padding(self, sequences: Edge, encoder: Encoder, reads: _Reads) -> None:
        first = encoder.layers[0].masking
        zero = self._add(first, "Const", value=np.zeros((), np.float32), dtype=dtypes.float32)
        # What a masking makes of scores of zero is its mask in additive form.
        maskings = dict.fromkeys(
            (layer.masking.op, tuple(zero if x == layer.scores else x for x in layer.masking.inputs))
            for layer in encoder.layers
        )
        masks = [self._add(first, op, *inputs, T=dtypes.float32) for op, inputs in maskings]
        attrs = {"gap": encoder.gap, "reads_first": False in reads.ends, "reads_last": True in reads.ends}
        counts = {"N": len(masks), "M": len(reads.weights)}
        self._padding = self._add(first, "_TlFindPadding", sequences, *masks, *reads.weights, **attrs, **counts)

    def add_packed(self, node: Node, places: Sequence[int]) -> None:
        inputs = [
            self._as_packed(node, x) if i in places else self._as_whole(node, x) for i, x in enumerate(node.inputs)
        ]
        *rows, width = self._facts[node.name, 0].shape or ()
        fact = Fact(dtypes.float32, (*[None] * len(rows), width))
        self.nodes.append(dataclasses.replace(node, inputs=tuple(inputs), facts=[fact]))
        self._packed[node.name, 0] = node.name, 0

    def add_whole(self, node: Node) -> None:
        inputs = tuple(self._as_whole(node, edge) for edge in node.inputs)
        self.nodes.append(node if inputs == node.inputs else dataclasses.replace(node, inputs=inputs))

    def _as_packed(self, reader: Node, x: Edge) -> Edge:
        if x not in self._packed:
            self._packed[x] = self._add(reader, "_TlPackTokens", x, self._padding)
        return self._packed[x]

    def _as_whole(self, reader: Node, x: Edge) -> Edge:
        if self._packed.get(x) == x and x not in self._whole:
            self._whole[x] = self._add(reader, "_TlUnpackTokens", x, self._padding)
            self.nodes[-1].facts = [self._facts[x]]
        return self._whole.get(x, x)

    def _add(self, reader: Node, op: str, *inputs: Edge, **attrs: Any) -> Edge:
        given, record = [self._facts[edge] for edge in inputs], registry.lookup(op)
        attrs = record.signature.complete({"T": given[0].dtype, **attrs} if given else attrs)
        name = f"{reader.name}/padding_{len(self.nodes)}"
        [self._facts[name, 0]] = facts = inference.infer(record, given, attrs)
        self.nodes.append(Node(name, op, inputs, attrs, origin=reader.origin, facts=facts))
        return name, 0
