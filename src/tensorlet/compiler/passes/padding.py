"""Leaves the padding of a batch of sequences out of a transformer's dense layers, where no result depends on it.

That is so if attention gives the padding no weight, and the program reads only the first or last token, or a masked
sum. Each call finds its padding from the masks. The other tokens are packed into one sequence for the layers that
work on each token alone, and unpacked for attention, with zeros for the padding. Bounds from the weights show that
neither those zeros nor the values that they replace could get past a mask, so the results stay the same.
"""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tensorlet.compiler.passes.algebra import RESHAPES
from tensorlet.compiler.passes.masks import Encoder, find_encoder
from tensorlet.compiler.passes.positions import position_read_by
from tensorlet.compiler.passes.symbols import Sizes, product
from tensorlet.core import dtypes, inference, ir, registry
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Edge, Function, Node
from tensorlet.core.registry import Tag

Axes = frozenset[int]
"""Axes of a tensor along which the entries of the padding may be replaced, within the tensor's bound.

Each counts positions, and axis 0 counts sequences. If axis 0 is among them, it counts both in one. Only an axis's size
matters, never its meaning, so the rules also hold where the heads or the features are as many as the positions.
"""

_QUERY, _KEY = 2, 3
_MASK_DTYPES = (dtypes.bool_, dtypes.int32, dtypes.int64)


def skip_padding(program: Function) -> Function:
    facts = ir.facts_by_edge(program)
    if not (encoder := find_encoder(program, facts)):
        return program
    sequences = next((edge for edge in facts if encoder.shapes[edge][:2] == encoder.tokens), None)
    if sequences is None:
        return program
    nodes, reads = program.body.nodes, _Reads(program, facts, encoder)
    # What tells the padding has to be computed whole, and before the first packed node.
    masks = [edge for layer in encoder.layers for edge in layer.masking.inputs if edge != layer.scores]
    early = {node.name for node in ir.needed(nodes, (name for name, _ in (sequences, *masks, *reads.weights)))}
    packed: set[str] = set()
    for node in nodes:  # Little is gained unless a product comes first.
        is_worth_it = node.op == "BatchMatMulV2" or any(name in packed for name, _ in node.inputs)
        if is_worth_it and node.name not in early and reads.can_pack(node):
            packed.add(node.name)
    # A mask that follows from an attention layer would come before the check that the layer's sizes are as assumed.
    if not packed or any(layer.masking.name in early for layer in encoder.layers):
        return program
    start = next(index for index, node in enumerate(nodes) if node.name in packed)
    hoisted = [node for node in nodes[start:] if node.name in early]
    if any(ir.tags_of(registry.lookup(node.op), node.attrs) & registry.STATEFUL for node in hoisted):
        return program
    writer = _Writer([*nodes[:start], *hoisted], facts)
    writer.find_padding(sequences, encoder, reads)
    for node in nodes[start:]:
        if node.name not in early:
            writer.copy(node, reads.token_inputs(node) if node.name in packed else ())
    return program.with_body(writer.nodes, program.body.results)


class _Reads:
    """Goes backwards from the results, to find the tensors whose padding nothing reads."""

    def __init__(self, program: Function, facts: Mapping[Edge, Fact], encoder: Encoder) -> None:
        self.reads_first = self.reads_last = False
        """Whether that token of each sequence is read by its position, so that it is never padding."""
        self.weights: list[Edge] = []
        """A column for each masked sum. A token is padding only if they are all zero there."""
        self._facts, self._encoder, self._shapes = facts, encoder, encoder.shapes
        self._nodes = {node.name: node for node in program.body.nodes}
        self._attending = {node.name for layer in encoder.layers for node in (layer.softmax, layer.product)}
        self._unread = dict.fromkeys(program.body.results, Axes())
        self._only_summed = dict.fromkeys(program.body.results, False)
        for node in reversed(program.body.nodes):
            passed, sums = self._unread_inputs(node), self._sums_positions(node)
            for place, edge in enumerate(node.inputs):
                reads_values = node.op != "Shape" and (node.op, place) != ("_TlSameSizes", 1)
                if reads_values:
                    axes = Axes(passed.get(place, ()))
                    self._unread[edge] = self._unread.get(edge, axes) & axes
                    self._only_summed[edge] = self._only_summed.get(edge, True) and sums

    def can_pack(self, node: Node) -> bool:
        """Whether the node works on each token's row alone, and its padding is not read."""
        *rows, width = self._shapes.get((node.name, 0)) or (None,)
        axis = len(rows) - 1
        if axis not in self._unread.get((node.name, 0), ()) or tuple(rows) != self._rows(axis):
            return False
        facts = [self._facts[edge] for edge in (*node.inputs, (node.name, 0))]
        if not isinstance(width, int) or any(fact.dtype is not dtypes.float32 or fact.rank is None for fact in facts):
            return False
        places = self.token_inputs(node)
        others = [self._shapes[edge] for place, edge in enumerate(node.inputs) if place not in places]
        return bool(places) and (not _is_pointwise(node) or all(set(shape[:-1]) <= {1} for shape in others))

    def token_inputs(self, node: Node) -> list[int]:
        """For an op whose rows each come from one row of some inputs: the places of those."""
        if _is_pointwise(node):
            return [i for i, edge in enumerate(node.inputs) if self._shapes[edge] == self._shapes[node.name, 0]]
        is_dense = node.op == "BatchMatMulV2" and self._facts[node.inputs[1]].rank == 2 and not node.attrs["adj_x"]
        return [0] if is_dense or node.op in ("_TlLayerNorm", "Softmax") else []

    def _rows(self, axis: int) -> Sizes:
        return self._encoder.tokens if axis else (product(self._encoder.tokens),)

    def _unread_inputs(self, node: Node) -> Mapping[int, Iterable[int]]:
        """For the places of the node's inputs, the axes along which it does not read the padding."""
        if (place := self._note_pooling(node)) is not None:
            return {place: [1]}
        outputs = [self._unread.get((node.name, index), Axes()) for index in range(len(node.facts or ()))]
        if not (node.inputs and outputs and (unread := frozenset.intersection(*outputs))):
            return {}
        shape, x = self._shapes[node.name, 0], self._shapes[node.inputs[0]]
        # The other queries give the padding no weight, so they read neither its scores nor its values.
        attends = node.name in self._attending and _QUERY in unread
        if _is_pointwise(node):
            return dict.fromkeys(self.token_inputs(node), unread)
        if self.token_inputs(node):
            return {0: [_QUERY, _KEY] if attends else unread - {len(shape) - 1}}
        if node.op == "SplitV" and x and self._facts[node.inputs[2]].scalar() in (-1, len(x) - 1):
            return {0: unread - {len(x) - 1}}
        if node.op == "_TlSameSizes" and x == shape:
            return {0: unread}
        if node.op == "Transpose" and (order := self._facts[node.inputs[1]].known_ints()) and not order[0]:
            return {0: [order[axis] % len(order) for axis in unread]} if x else {}
        if node.op in RESHAPES:  # An axis counts the same positions if as many entries end with it.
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

    def _note_pooling(self, node: Node) -> int | None:
        """If the node reads one token of each sequence, or weighs them for a sum: notes that, and gives the place."""
        places = [i for i, edge in enumerate(node.inputs) if self._shapes[edge][:-1] == self._encoder.tokens]
        if 0 in places and (position := position_read_by(node, self._facts)) and position.axis == -2:
            self.reads_first |= not position.is_last
            self.reads_last |= position.is_last
            return 0
        # Zero times a value has that value's sign, which a sum loses. Zero times an infinity or a NaN is not zero.
        if node.op == "Mul" and node.attrs["T"] is dtypes.float32 and self._only_summed.get((node.name, 0)):
            for place in places:
                column = self._column_of(node.inputs[1 - place])
                if column and self._encoder.bounds.peak(node.inputs[place]) < math.inf:
                    self.weights.append(column)
                    return place
        return None

    def _sums_positions(self, node: Node) -> bool:
        """If its input's axes are the batch, the position and the feature."""
        return node.op == "Sum" and not {1, -2}.isdisjoint(self._facts[node.inputs[1]].known_ints() or ())

    def _column_of(self, weights: Edge) -> Edge | None:
        """Weights that are the same for all features, before they are spread over those and cast to floats."""
        column, node = weights, self._nodes.get(weights[0])
        if node and node.op == "Cast" and self._facts[node.inputs[0]].dtype in _MASK_DTYPES:
            column, node = node.inputs[0], self._nodes.get(node.inputs[0][0])
        is_tiled = node and node.op == "Tile" and (self._facts[node.inputs[1]].ints() or ())[:2] == (1, 1)
        if node and (is_tiled or node.op == "BroadcastTo"):
            column = node.inputs[0]
        return column if self._facts[weights].rank == 3 and self._shapes[column][2:] == (1,) else None


def _is_pointwise(node: Node) -> bool:
    """An op on integers may refuse a value, so it has to see them all."""
    is_float = [fact.dtype.is_floating for fact in node.facts or ()] == [True]
    return is_float and bool(registry.lookup(node.op).tags & Tag.POINTWISE)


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
        weights = [self._as_floats(first, column) for column in reads.weights]
        attrs = {"gap": encoder.gap, "reads_first": reads.reads_first, "reads_last": reads.reads_last}
        counts = {"T": self._facts[sequences].dtype, "N": len(masks), "M": len(weights)}
        self._padding = self._add(first, "_TlFindPadding", sequences, *masks, *weights, **attrs, **counts)

    def copy(self, node: Node, packed_places: Sequence[int]) -> None:
        """If it takes any input packed, its result is packed too."""
        inputs = [
            (self._as_packed if i in packed_places else self._as_whole)(node, x) for i, x in enumerate(node.inputs)
        ]
        self.nodes.append(dataclasses.replace(node, inputs=tuple(inputs)))
        if packed_places:
            *rows, width = self._facts[node.name, 0].shape or ()
            self.nodes[-1].facts = [Fact(dtypes.float32, (*[None] * len(rows), width))]
            self._packed[node.name, 0] = node.name, 0

    def _as_floats(self, reader: Node, x: Edge) -> Edge:
        dtype = self._facts[x].dtype
        return x if dtype is dtypes.float32 else self._add(reader, "Cast", x, SrcT=dtype, DstT=dtypes.float32)

    def _as_packed(self, reader: Node, x: Edge) -> Edge:
        if x not in self._packed:
            self._packed[x] = self._add(reader, "_TlPackTokens", x, self._padding, T=dtypes.float32)
        return self._packed[x]

    def _as_whole(self, reader: Node, x: Edge) -> Edge:
        if self._packed.get(x) == x and x not in self._whole:
            self._whole[x] = self._add(reader, "_TlUnpackTokens", x, self._padding, T=dtypes.float32)
            self.nodes[-1].facts = [self._facts[x]]
        return self._whole.get(x, x)

    def _add(self, reader: Node, op: str, *inputs: Edge, **attrs: Any) -> Edge:
        given, record = [self._facts[edge] for edge in inputs], registry.lookup(op)
        attrs = record.signature.complete(attrs)
        name = f"{reader.name}/padding_{len(self.nodes)}"
        [self._facts[name, 0]] = facts = inference.infer(record, given, attrs)
        self.nodes.append(Node(name, op, inputs, attrs, origin=reader.origin, facts=facts))
        return name, 0
