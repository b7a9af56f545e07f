"""A GraphDef, from which functions are cut by feeds and fetches. Only the nodes that they need are ever parsed."""

import dataclasses
import difflib
from collections.abc import Mapping, Sequence

from tensorlet import proto
from tensorlet.core import dtypes, errors, ir, registry
from tensorlet.core.dtypes import DType
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Body, Edge, Function, Node, Param
from tensorlet.formats.graph.library import Library, Normalize
from tensorlet.formats.graph.nodes import Wiring, op_types, output_types, parse_edge, require_ops

# Up to this producer version, a placeholder's empty shape meant an unknown one.
_LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS = 21
_PLACEHOLDERS = ("Placeholder", "PlaceholderWithDefault")


class StoredGraph:
    def __init__(self, message: proto.GraphDef, normalize: Normalize | None = None) -> None:
        self.message = message
        self.library = Library(message.library, normalize)
        self.definitions = {node.name: node for node in message.node}
        self._nodes: dict[str, Node] = {}
        if len(self.definitions) < len(message.node):
            twice = next(node.name for node in message.node if self.definitions[node.name] is not node)
            raise errors.InvalidArgumentError(f"the graph has two nodes named {twice!r}")

    def node(self, name: str) -> Node:
        if name not in self._nodes:
            message = self._definition(name)
            node = self.library.read_node(message)
            node.inputs = tuple(parse_edge(text) for text in message.input if not text.startswith("^"))
            node.controls = tuple(text[1:] for text in message.input if text.startswith("^"))
            is_old = self.message.versions.producer <= _LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS
            if is_old and node.op == "Placeholder" and node.attrs["shape"] == ():
                node.attrs = {**node.attrs, "shape": None}
            self._nodes[name] = node
        return self._nodes[name]

    def _definition(self, name: str) -> proto.NodeDef:
        if name not in self.definitions:
            near = difflib.get_close_matches(name, list(self.definitions)[:5000], 8, 0.5) or self.definitions
            raise errors.NotFoundError(f"the graph has no node {name!r}; it has {errors.choices(near)}")
        return self.definitions[name]

    def prune(
        self,
        feeds: Sequence[str],
        fetches: Sequence[str],
        targets: Sequence[str] = (),
        *,
        feed_dtypes: Mapping[str, DType] | None = None,
    ) -> Function:
        """The function from the feeds to the fetches that also runs the targets. Its parameters are `node:index`."""
        fed = {edge: f"{edge[0]}:{edge[1]}" for edge in map(parse_edge, feeds)}
        if len(fed) < len(feeds):
            raise errors.InvalidArgumentError(f"a tensor is fed twice in {errors.choices(feeds)}")
        results = [parse_edge(fetch) for fetch in fetches]
        nodes = self._needed(fed, results, [parse_edge(target.removeprefix("^"))[0] for target in targets])
        require_ops(op_types(nodes))
        hints = {parse_edge(name): dtype for name, dtype in (feed_dtypes or {}).items()}
        params = [Param(name, self._fed_fact(edge, name, nodes, hints.get(edge))) for edge, name in fed.items()]
        results = [(fed[edge], 0) if edge in fed else edge for edge in results]
        wiring = Wiring(params, nodes)
        wiring.check()
        result_dtypes = [wiring.type_of(edge)[0] for edge in results]
        return self.library.normalize(Function("graph", params, result_dtypes, Body(ir.ordered(nodes), results)))

    def _needed(self, fed: Mapping[Edge, str], results: Sequence[Edge], targets: Sequence[str]) -> list[Node]:
        """The nodes to run, in the file's order, with fed inputs turned into parameters."""
        replaced = {name for name, _ in fed if self._definition(name).op in _PLACEHOLDERS}
        queue = [edge[0] for edge in results if edge not in fed] + [name for name in targets if name not in replaced]
        for name in queue:
            self._definition(name)
        found: dict[str, Node] = {}
        for name in queue:
            if name in found:
                continue
            if name not in self.definitions:
                raise errors.InvalidArgumentError(f"the graph refers to a node {name!r} that it does not hold")
            node = self.node(name)
            controls = tuple(control for control in node.controls if control not in replaced)
            queue += [*(edge[0] for edge in node.inputs if edge not in fed), *controls]
            inputs = tuple((fed[edge], 0) if edge in fed else edge for edge in node.inputs)
            unchanged = inputs == node.inputs and controls == node.controls
            found[name] = node if unchanged else dataclasses.replace(node, inputs=inputs, controls=controls)
        return [found[name] for name in self.definitions if name in found]

    def _fed_fact(self, edge: Edge, param: str, nodes: Sequence[Node], hint: DType | None) -> Fact:
        source = self.node(edge[0])
        if registry.find(source.op):
            declared = output_types(source)
            if edge[1] >= len(declared):
                raise errors.InvalidArgumentError(f"cannot feed {param!r}: the node has {len(declared)} outputs")
            return Fact(declared[edge[1]][0], source.attrs["shape"] if source.op in _PLACEHOLDERS else None)
        # The source is of a type that we lack, so its readers or its attributes have to tell.
        for node in nodes:
            expected = registry.lookup(node.op).signature.input_dtypes(node.attrs)
            for (name, _), dtype in zip(node.inputs, expected, strict=False):
                if name == param:
                    return Fact(dtype)
        listed = [number for value in source.extras.values() for number in value.list.type]
        if hint is None and edge[1] >= len(listed):
            raise errors.UnimplementedError(f"cannot tell the dtype of {param!r}, an output of a {source.op!r} node")
        return Fact(hint or dtypes.from_number(listed[edge[1]]))


def read_graph(message: proto.GraphDef, normalize: Normalize | None = None) -> StoredGraph:
    return StoredGraph(message, normalize)
