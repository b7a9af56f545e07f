"""Helpers of the TF1 rewrites: making nodes and functions with fresh names, and finding the dtypes of edges."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tensorlet.core import dtypes, registry
from tensorlet.core.dtypes import DType
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Body, Edge, Function, Node, Param
from tensorlet.core.subgraph import rewire

FORWARDING = frozenset({"Switch", "Merge", "Enter", "Exit", "NextIteration", "Identity"})
CONTROL_FLOW = FORWARDING - {"Identity"} | {"LoopCond", "ControlTrigger"}

# Deeper nesting is interpreted, which needs no recursion.
MAX_NESTED = 24

_serial = itertools.count()


class UnstructuredError(Exception):
    """The control flow has no equivalent in If and While."""

    def __init__(self, node: Node, reason: str) -> None:
        super().__init__(f"{node.describe()} {reason}")


def derive(source: Node, op: str, inputs: Iterable[Edge], controls: Iterable[str] = (), /, **attrs: Any) -> Node:
    """A node that takes the place and the name of the source."""
    return Node(
        source.name,
        op,
        tuple(inputs),
        registry.lookup(op).signature.complete(attrs),
        tuple(controls),
        source.device,
        scope=source.scope,
        origin=source.origin or source,
    )


def rewired(nodes: Sequence[Node], edges: Mapping[Edge, Edge]) -> list[Node]:
    """The nodes with their inputs replaced, and without the control edges that lead elsewhere."""
    names = {node.name for node in nodes}
    return [rewire(node, edges, names) for node in nodes]


class NodeFactory:
    """Adds nodes to one function and to those that are cut from it."""

    def __init__(self, function: Function) -> None:
        self._dtypes = {param.name: [param.fact.dtype] for param in function.params}
        self._nodes = {node.name: node for node in function.body.nodes}

    def dtype(self, edge: Edge) -> DType:
        name, index = edge
        if name not in self._dtypes:
            node = self._nodes[name]
            self._dtypes[name] = registry.lookup(node.op).signature.output_dtypes(node.attrs)
        return self._dtypes[name][index]

    def _fresh(self, stem: str) -> str:
        names = (f"{stem}_{number}" for number in _serial)
        return next(name for name in names if name not in self._nodes and name not in self._dtypes)

    def node(self, source: Node, op: str, inputs: Iterable[Edge], controls: Iterable[str] = (), **attrs: Any) -> Node:
        """A further node that does part of the source's work."""
        node = derive(source, op, inputs, controls, **attrs)
        node.name = self._fresh(op.lstrip("_"))
        self._nodes[node.name] = node
        return node

    def ints(self, source: Node, value: Any, controls: Iterable[str] = ()) -> Node:
        return self.node(source, "Const", (), controls, value=np.array(value, np.int32), dtype=dtypes.int32)

    def parameter(self, dtype: DType) -> Edge:
        name = self._fresh("arg")
        self._dtypes[name] = [dtype]
        return name, 0

    def function(self, role: str, params: Sequence[Edge], body: Body) -> Function:
        declared = [Param(edge[0], Fact(self.dtype(edge))) for edge in params]
        return Function(self._fresh(role), declared, list(map(self.dtype, body.results)), body)
