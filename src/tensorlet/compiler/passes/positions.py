"""Where only the first or the last position of a sequence is read, computes only that one in the layers before.

A classifier reads its first token, and a decoder its last. What follows the last attention works on each token alone.
"""

import collections
import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorlet.core import dtypes, errors, ir, registry
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Edge, Function, Node
from tensorlet.core.registry import Tag
from tensorlet.ops.arrays.slicing import index_of, masks_of, spell_out


class Position(NamedTuple):
    axis: int
    """Counted from the end, as broadcasting does. It is never the last axis."""
    is_last: bool


def skip_unread_positions(program: Function) -> Function:
    """The facts of the changed nodes are stale, so the result has to be replayed."""
    facts = ir.facts_by_edge(program)
    if not (narrowed := _narrowed_nodes(program, facts)):
        return program
    writer, sources = _Writer(facts), dict[Edge, list[Edge]]()
    for node in program.body.nodes:
        inputs = list(node.inputs)
        if position := narrowed.get(node.name):
            found = []
            for place in _sequence_inputs(node, facts, position.axis) or ():
                found += sources.get(edge := inputs[place], [edge])
                inputs[place] = edge if edge in sources else writer.pick(node, edge, position)
            sources[node.name, 0] = list(dict.fromkeys(found))
        elif inputs and len(whole := sources.get(inputs[0], ())) > 1:
            inputs[0] = writer.checked(node, inputs[0], whole, narrowed[inputs[0][0]].axis)
        writer.nodes.append(dataclasses.replace(node, inputs=tuple(inputs)))
    return program.with_body(writer.nodes, program.body.results)


def position_read_by(node: Node, facts: Mapping[Edge, Fact]) -> Position | None:
    """For a slice that gives the same if its input has only that position."""
    if node.op != "StridedSlice":
        return None
    x, begin, end, strides = (facts[edge] for edge in node.inputs)
    if x.rank is None or begin.value is None or end.value is None or strides.value is None:
        return None
    try:
        index = spell_out(index_of(begin.value, end.value, strides.value, masks_of(node.attrs)), x.rank)
    except errors.OpError:
        return None
    items = [item for item in index if item is not None]
    for axis in range(-2, -x.rank - 1, -1):
        if items[axis] in (0, slice(0, 1, 1), slice(None, 1, 1), -1, slice(-1, None, 1)) and _varies(x, axis):
            return Position(axis, items[axis] in (-1, slice(-1, None, 1)))
    return None


def _varies(fact: Fact, axis: int) -> bool:
    return fact.shape is not None and len(fact.shape) >= -axis and fact.shape[axis] != 1


def _sequence_inputs(node: Node, facts: Mapping[Edge, Fact], axis: int) -> list[int] | None:
    """The places of the inputs that vary along the axis, if the node works on each position by itself."""
    given, results = [facts[edge] for edge in node.inputs], node.facts or ()
    # An op on integers may refuse a value, so it has to see them all.
    if len(results) != 1 or not results[0].dtype.is_floating or any(fact.rank is None for fact in given):
        return None
    if node.op == "BatchMatMulV2":
        return [0] if given[1].rank == 2 and not node.attrs["adj_x"] else None
    if node.op in ("Mean", "Sum", "Max"):
        last_axis = [-1], [len(given[0].shape or ()) - 1]
        is_alone = given[1].value is not None and given[1].value.ravel().tolist() in last_axis
        return [0] if is_alone and node.attrs["keep_dims"] else None
    if node.op == "_TlLayerNorm" or registry.lookup(node.op).tags & Tag.POINTWISE:
        return [place for place, fact in enumerate(given) if _varies(fact, axis)]
    return None


def _narrowed_nodes(program: Function, facts: Mapping[Edge, Fact]) -> dict[str, Position]:
    """The nodes that need give only one position."""
    read_at: dict[Edge, set[Position | None]] = collections.defaultdict(set, {e: {None} for e in program.body.results})
    narrowed = {}
    for node in reversed(program.body.nodes):
        wanted = read_at[node.name, 0]
        position = next(iter(wanted)) if len(wanted) == 1 else None
        if position and (places := _sequence_inputs(node, facts, position.axis)):
            narrowed[node.name] = position
        else:
            position, places = position_read_by(node, facts), [0]
        for place, edge in enumerate(node.inputs):
            read_at[edge].add(position if place in places else None)
    for node in program.body.nodes:  # Little is gained unless a product comes first.
        if node.name in narrowed and node.op != "BatchMatMulV2" and not any(n in narrowed for n, _ in node.inputs):
            del narrowed[node.name]
    return narrowed


class _Writer:
    """Collects the nodes of the new program."""

    def __init__(self, facts: Mapping[Edge, Fact]) -> None:
        self.nodes: list[Node] = []
        self._dtypes = {edge: fact.dtype for edge, fact in facts.items()}
        self._numbers = itertools.count()

    def pick(self, reader: Node, x: Edge, position: Position) -> Edge:
        stop = None if position.is_last else self._constant(reader, [1] * (1 - position.axis))
        return self._slice(reader, x, position.axis, -position.is_last, stop)

    def checked(self, reader: Node, x: Edge, sequences: Sequence[Edge], axis: int) -> Edge:
        """Gives x, if the lengths of the sequences that it was made of broadcast. Single positions always do."""
        bounds = [self._constant(reader, [bound]) for bound in (axis, axis + 1, 1)]
        lengths = [self._add(reader, "StridedSlice", self._add(reader, "Shape", s), *bounds) for s in sequences]
        length = lengths.pop()
        for other in lengths:
            length = self._add(reader, "BroadcastArgs", length, other)
        return self._slice(reader, x, axis, 0, self._add(reader, "Tile", length, self._constant(reader, [1 - axis])))

    def _slice(self, reader: Node, x: Edge, axis: int, start: int, stop: Edge | None) -> Edge:
        """As `x[..., start:stop, :]`, with a whole slice for each later axis."""
        begin, strides = (self._constant(reader, [value] * (1 - axis)) for value in (start, 1))
        whole = (1 << 1 - axis) - 4
        masks = {"ellipsis_mask": 1, "begin_mask": whole, "end_mask": whole if stop else whole | 2}
        return self._add(reader, "StridedSlice", x, begin, stop or begin, strides, **masks)

    def _constant(self, reader: Node, values: list[int]) -> Edge:
        return self._add(reader, "Const", value=np.array(values, np.int32), dtype=dtypes.int32)

    def _add(self, reader: Node, op: str, *inputs: Edge, **attrs: Any) -> Edge:
        signature = registry.lookup(op).signature
        name = f"{reader.name}/position_{next(self._numbers)}"
        if inputs:
            index = {"Index": dtypes.int32} if op == "StridedSlice" else {}
            attrs = signature.complete({**attrs, **index, "T": self._dtypes[inputs[0]]})
        self.nodes.append(Node(name, op, inputs, attrs, origin=reader.origin))
        self._dtypes[name, 0] = signature.output_dtypes(attrs)[0]
        return name, 0
