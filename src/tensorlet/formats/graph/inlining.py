"""A graph with some of its calls opened, so that it can be cut at the tensors inside them.

As in TensorFlow's inliner, the node `n` of the function that the node `call` calls is named `call/n`.
"""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence

from tensorlet.core import errors, ir, limits, registry
from tensorlet.core.dtypes import DType
from tensorlet.core.facts import Fact
from tensorlet.core.inference import infer_with_values
from tensorlet.core.ir import Edge, Function, Node
from tensorlet.core.registry import STATEFUL, Kind
from tensorlet.core.replay import nested_call
from tensorlet.formats.graph.nodes import output_types, parse_edge
from tensorlet.formats.graph.pruning import Prunable, no_such_node
from tensorlet.formats.graph.stored import StoredGraph


class InlinedGraph(Prunable):
    def __init__(self, graph: StoredGraph, roots: Iterable[str]) -> None:
        """Holds what the named nodes need. A name inside a call stands for that call."""
        self._nodes: dict[str, Node] = {}
        self._sources: dict[Edge, Edge] = {}
        """For each output of an opened call, the tensor inside that it is."""
        super().__init__(self._nodes, graph.normalize)
        nodes = ir.ordered(graph.needed({}, [], [_outermost(graph, name) for name in roots]))
        if any(node.kind in (Kind.SWITCH, Kind.ENTER) for node in nodes):
            self._nodes.update((node.name, node) for node in nodes)  # An opened call would leave its frame or branch.
        else:
            self._add(nodes, "", ())

    def _add(self, nodes: Sequence[Node], prefix: str, after: tuple[str, ...]) -> None:
        """`after` holds the control inputs of the enclosing calls, which matter only to nodes that touch state."""
        for node in nodes:
            name, op = prefix + node.name, registry.find(node.op)
            inputs = tuple(self._source((prefix + source, index)) for source, index in node.inputs)
            controls = tuple(prefix + control for control in node.controls)
            if op is None or ir.tags_of(op, node.attrs) & STATEFUL:
                controls += after
            if name in self._nodes:
                raise errors.InvalidArgumentError(f"two nodes are named {name!r} once the calls are opened")
            if node.kind is Kind.CALL and node.gradient is None:
                self._open(name, node.attrs["f"], inputs, controls)
            else:
                origin = node.origin or node
                self._nodes[name] = dataclasses.replace(
                    node, name=name, inputs=inputs, controls=controls, origin=origin
                )
            limits.INLINED_NODES.check(len(self._nodes), "the number of nodes, with those of called functions")

    def _open(self, name: str, function: Function, inputs: Sequence[Edge], controls: tuple[str, ...]) -> None:
        prefix, (nodes, results) = f"{name}/", function.body
        self._sources.update(
            ((prefix + param.name, 0), edge) for param, edge in zip(function.params, inputs, strict=True)
        )
        with nested_call:
            self._add(nodes, prefix, controls)
        self._sources.update(
            ((name, n), self._source((prefix + node, index))) for n, (node, index) in enumerate(results)
        )
        effects = tuple(prefix + node.name for node in nodes if ir.has_effect(node))
        self._nodes[name] = Node(name, "NoOp", controls=effects)

    def _source(self, edge: Edge) -> Edge:
        return self._sources.get(edge, edge)

    def _resolved(self, name: str) -> str:
        return "{}:{}".format(*self._source(parse_edge(name)))

    def node(self, name: str) -> Node:
        if name not in self._nodes:
            raise no_such_node(name, self._nodes)
        return self._nodes[name]

    def prune(
        self,
        feeds: Sequence[str],
        fetches: Sequence[str],
        targets: Sequence[str] = (),
        *,
        feed_dtypes: Mapping[str, DType] | None = None,
    ) -> Function:
        return super().prune([*map(self._resolved, feeds)], [*map(self._resolved, fetches)], targets)

    def facts(self) -> dict[str, Fact]:
        """What is known of each tensor, by name, in the order in which they are computed."""
        facts: dict[Edge, Fact] = {}
        for node in self._nodes.values():
            if registry.find(node.op):
                facts.update(((node.name, index), fact) for index, fact in enumerate(_infer(node, facts)))
        calls = {
            edge: facts[source] for edge, source in self._sources.items() if edge[0] in self._nodes and source in facts
        }
        return {f"{name}:{index}": fact for (name, index), fact in (facts | calls).items()}


def _infer(node: Node, facts: Mapping[Edge, Fact]) -> list[Fact]:
    declared = output_types(node)
    if any(is_reference for _, is_reference in declared):  # It stands for the variable's value here.
        return [Fact(dtype, node.attrs.get("shape")) for dtype, _ in declared]
    try:
        return infer_with_values(registry.lookup(node.op), [facts[edge] for edge in node.inputs], node.attrs)
    except (KeyError, errors.OpError):  # It reads a loop's back edge or an op that we lack, or it cannot run.
        return [Fact(dtype) for dtype, _ in declared]


def is_inside_call(graph: StoredGraph, names: Collection[str]) -> bool:
    """Whether any of these tensors or nodes lies in a called function."""
    return any(_outermost(graph, name) != parse_edge(name.removeprefix("^"))[0] for name in names)


def _outermost(graph: StoredGraph, name: str) -> str:
    """The node of the graph itself that a name is, or is inside."""
    name = call = parse_edge(name.removeprefix("^"))[0]
    while call and call not in graph.definitions:
        call = call.rpartition("/")[0]
    return call if call and (call == name or graph.node(call).kind is Kind.CALL) else name
