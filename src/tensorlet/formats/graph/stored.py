"""A GraphDef, from which functions are cut by feeds and fetches. Only the nodes that they need are ever parsed."""

from tensorlet import proto
from tensorlet.core import errors
from tensorlet.core.ir import Node
from tensorlet.formats.graph.library import Library, Normalize
from tensorlet.formats.graph.nodes import parse_inputs
from tensorlet.formats.graph.pruning import Prunable, no_such_node

# Up to this producer version, a placeholder's empty shape meant an unknown one.
_LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS = 21


class StoredGraph(Prunable):
    def __init__(self, message: proto.GraphDef, normalize: Normalize | None = None) -> None:
        self.message = message
        self.library = Library(message.library, normalize)
        self.definitions = {node.name: node for node in message.node}
        self._nodes: dict[str, Node] = {}
        super().__init__(self.definitions, self.library.normalize)
        if len(self.definitions) < len(message.node):
            twice = next(node.name for node in message.node if self.definitions[node.name] is not node)
            raise errors.InvalidArgumentError(f"the graph has two nodes named {twice!r}")

    def node(self, name: str) -> Node:
        if name not in self._nodes:
            message = self._definition(name)
            node = self.library.read_node(message)
            node.inputs, node.controls = parse_inputs(message.input)
            is_old = self.message.versions.producer <= _LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS
            if is_old and node.op == "Placeholder" and node.attrs["shape"] == ():
                node.attrs = {**node.attrs, "shape": None}
            self._nodes[name] = node
        return self._nodes[name]

    def op_type(self, name: str) -> str:
        return self._definition(name).op

    def _definition(self, name: str) -> proto.NodeDef:
        if name not in self.definitions:
            raise no_such_node(name, self.definitions)
        return self.definitions[name]


def read_graph(message: proto.GraphDef, normalize: Normalize | None = None) -> StoredGraph:
    return StoredGraph(message, normalize)
