"""Reading nodes, and checking that they fit together."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tensorlet.core import dtypes, errors, registry
from tensorlet.core.dtypes import DType
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Edge, Function, Node, Param
from tensorlet.formats.graph.advice import advice_for


def parse_edge(text: str) -> Edge:
    """Reads `node` or `node:index`."""
    name, colon, index = text.rpartition(":")
    return (name, int(index)) if colon and index.isascii() and index.isdigit() and len(index) < 10 else (text, 0)


def parse_inputs(inputs: Sequence[str]) -> tuple[tuple[Edge, ...], tuple[str, ...]]:
    """The data edges and the control inputs of a GraphDef's node."""
    edges = tuple(parse_edge(text) for text in inputs if not text.startswith("^"))
    return edges, tuple(text[1:] for text in inputs if text.startswith("^"))


def require_ops(op_types: Iterable[str]) -> None:
    """Refuses, in one error, every op type that is lacking."""
    missing = sorted(name for name in set(op_types) if registry.find(name) is None)
    if missing:
        advice = advice_for(missing)
        listed = errors.choices(missing, limit=len(missing))
        raise errors.UnimplementedError(" ".join([f"these op types are needed but not supported: {listed}.", *advice]))


def op_types(nodes: Sequence[Node]) -> set[str]:
    """The op types of the nodes and of all that they may call."""
    called: set[Function] = {function for node in nodes for function in node.functions()}
    return {node.op for node in nodes}.union(*(function.op_types for function in called))


def declared_facts(function: Function) -> dict[Edge, Fact]:
    """The dtype of every tensor in a function, as its nodes declare them."""
    facts = {(param.name, 0): Fact(param.fact.dtype) for param in function.params}
    for node in function.body.nodes:
        facts.update(((node.name, index), Fact(dtype)) for index, (dtype, _) in enumerate(output_types(node)))
    return facts


def output_types(node: Node) -> list[tuple[DType, bool]]:
    """The declared dtype of each output, and whether it is a reference."""
    outputs = registry.lookup(node.op).signature.outputs
    return [(dtype, arg.is_ref) for arg in outputs for dtype in arg.declared_dtypes(node.attrs)]


class Wiring:
    """The types of all the tensors in a body whose ops are known."""

    def __init__(
        self, params: Sequence[Param], nodes: Sequence[Node], around: Iterable[Node] = (), *, is_function: bool = False
    ) -> None:
        """`around` holds other nodes that they read. In a function that we wrote, a reference serves as a handle."""
        self._is_function = is_function
        self._nodes = nodes
        self._types: Mapping[str, Sequence[tuple[DType, bool]]] = {
            **{param.name: [(param.fact.dtype, False)] for param in params},
            **{node.name: output_types(node) for node in (*around, *nodes)},
        }

    def type_of(self, edge: Edge) -> tuple[DType, bool]:
        name, index = edge
        if name not in self._types:
            raise errors.InvalidArgumentError(f"there is no node {name!r}")
        if not self._types[name]:
            raise errors.InvalidArgumentError(f"node {name!r} has no outputs; to run it, list it among the targets")
        if index >= len(self._types[name]):
            raise errors.InvalidArgumentError(f"node {name!r} has {len(self._types[name])} outputs, so no {index}")
        return self._types[name][index]

    def gives(self, edge: Edge, wanted: DType) -> bool:
        dtype, is_ref = self.type_of(edge)
        return dtype is wanted or (is_ref and wanted is dtypes.resource and self._is_function)

    def check(self) -> None:
        for node in self._nodes:
            try:
                self._check_inputs(node)
            except errors.InvalidArgumentError as error:
                raise errors.InvalidArgumentError(f"{node.describe()}: {error.message}") from None

    def _check_inputs(self, node: Node) -> None:
        declared = registry.lookup(node.op).signature.inputs
        if (count := sum(arg.count(node.attrs) for arg in declared)) != len(node.inputs):
            raise errors.InvalidArgumentError(f"expected {count} inputs, got {len(node.inputs)}")
        expected: list[Any] = [(arg, dtype) for arg in declared for dtype in arg.declared_dtypes(node.attrs)]
        for (arg, wanted), edge in zip(expected, node.inputs, strict=True):
            dtype, is_ref = self.type_of(edge)
            if arg.is_ref and not is_ref and dtype is not dtypes.resource:
                raise errors.InvalidArgumentError(f"input {arg.name!r} must be a reference to a variable")
            if not self.gives(edge, wanted) and not (arg.is_ref and dtype is dtypes.resource):
                raise errors.InvalidArgumentError(f"input {arg.name!r} must be {wanted}, but {edge[0]!r} is {dtype}")
