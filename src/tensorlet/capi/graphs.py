"""`TF_Graph`: its life, its contents, shapes, constants and gradients."""

import dataclasses
from collections.abc import Sequence

from tensorlet import proto
from tensorlet.capi import tensors
from tensorlet.capi.ports import NO_PORT, Dims, NoPort, Port, dims_of, name_of, port_of, shape_of, tensor_of
from tensorlet.core import apply, dtypes, errors, ir, registry, shapes
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Node
from tensorlet.core.registry import Kind
from tensorlet.core.tensor_proto import decode_shape, encode_shape
from tensorlet.formats.graph.messages import as_message
from tensorlet.graphs import Graph, Operation, Session
from tensorlet.graphs.operation import GraphTensor, find_operation


def _check_name(name: str) -> None:
    """As in TensorFlow, a new node may have a name that an import would refuse. It must not read as an edge."""
    if not name or not name.isprintable() or name.startswith("^") or ":" in name:
        raise errors.InvalidArgumentError(f"{name!r} cannot name a node: it must be text without ':' or a first '^'")


class CGraph(Graph):
    """A graph that is emptied when the client and the last session have let go. Its cycles would keep its weights."""

    def __init__(self) -> None:
        super().__init__()
        self.store.check_name = _check_name
        self.full_types: dict[str, proto.FullTypeDef] = {}
        """By node name. They are only carried."""
        self._listed: list[Operation] = []
        self._holders = 1

    def hold(self) -> None:
        with self.store.lock:
            self._holders += 1

    def release(self) -> None:
        with self.store.lock:
            self._holders -= 1
            if not self._holders:
                self.store.clear()

    def operation_at(self, position: int) -> Operation | None:
        if len(self._listed) <= position < len(self.store.entries):
            self._listed = self.get_operations()
        return self._listed[position] if position < len(self._listed) else None

    def with_full_type(self, node: proto.NodeDef) -> proto.NodeDef:
        if node.name in self.full_types:
            node.experimental_type.CopyFrom(self.full_types[node.name])
        return node


def TF_NewGraph() -> CGraph:
    return CGraph()


def TF_DeleteGraph(graph: CGraph) -> None:
    graph.release()


def TF_GraphOperationByName(graph: CGraph, name: str) -> Operation | None:
    return graph.get(name)


def TF_GraphNextOperation(graph: CGraph, position: int) -> tuple[Operation | None, int]:
    op = graph.operation_at(position)
    return op, position + (op is not None)


def TF_GraphToGraphDef(graph: CGraph) -> bytes:
    message = graph.as_graph_def()
    for node in message.node if graph.full_types else ():
        graph.with_full_type(node)
    return message.SerializeToString()


def TF_GraphDebugString(graph: CGraph) -> tuple[bytes, int]:
    text = str(graph.as_graph_def()).encode()
    return text, len(text)


def TF_GraphGetOpDef(graph: CGraph, op_type: str) -> bytes:
    return graph.get_op_def(op_type).SerializeToString()


def TF_GraphVersions(graph: CGraph) -> bytes:
    return graph.store.versions.SerializeToString()


def _shape(graph: CGraph, output: Port) -> Sequence[int | None] | None:
    """What is inferred, with what the program that wrote the graph knew. The latter never decides a run."""
    op, index = find_operation(graph.store, output[0]), output[1]
    inferred = tensor_of(graph, output).fact.shape if op.is_understood else None
    listed = op.node.extras.get("_output_shapes", proto.AttrValue()).list.shape
    stored = decode_shape(listed[index]) if 0 <= index < len(listed) else None
    return shapes.merge(inferred, stored) if shapes.compatible(inferred, stored) else inferred


def TF_GraphGetTensorNumDims(graph: CGraph, output: Port) -> int:
    shape = _shape(graph, output)
    return -1 if shape is None else len(shape)


def TF_GraphGetTensorShape(graph: CGraph, output: Port, rank: int) -> list[int]:
    if (actual := TF_GraphGetTensorNumDims(graph, output)) != rank:
        raise errors.InvalidArgumentError(f"{name_of(graph, output)!r} has the rank {actual}, not {rank}")
    return dims_of(_shape(graph, output) or ())


def TF_GraphSetTensorShape(graph: CGraph, output: Port, dims: Dims) -> None:
    tensor_of(graph, output).set_shape(shape_of(dims))


def TF_GetHandleShapeAndType(graph: CGraph, output: Port) -> bytes | None:
    from tensorlet.proto.capi import HandleData

    if (held := tensor_of(graph, output).fact.element) is None:
        return None
    described = HandleData.Held(shape=encode_shape(held.shape), dtype=held.dtype.as_datatype_enum)
    return HandleData(is_set=True, shape_and_type=[described]).SerializeToString()


def TF_SetHandleShapeAndType(graph: CGraph, output: Port, serialized: bytes) -> None:
    from tensorlet.proto.capi import HandleData

    described, tensor = as_message(HandleData, serialized).shape_and_type, tensor_of(graph, output)
    held = next((Fact(dtypes.from_number(item.dtype), decode_shape(item.shape)) for item in described), None)
    changed = dataclasses.replace(tensor.fact, element=held)
    tensor.op.facts = [changed if index == output[1] else fact for index, fact in enumerate(tensor.op.facts or ())]


def TF_SetRequireShapeInferenceFns(graph: CGraph, require: bool) -> None:
    """There is nothing to switch: every op has shapes, if only unknown ones."""


def TF_TryEvaluateConstant(graph: CGraph, output: Port) -> tuple[bool, tensors.Outgoing | None]:
    tensor = tensor_of(graph, output)
    if (value := tensor.fact.value) is None:
        if not all(map(_is_constant, graph.store.needed({}, [tensor.edge], []))):
            return False, None
        with Session(graph, backend="numpy", soft_placement=True) as session:
            [value] = session.prepare([], [tensor.name], []).run([])
    return True, tensors.give(value, tensor.dtype)


def _is_constant(node: Node) -> bool:
    op = registry.find(node.op)
    return op is not None and op.kind is not Kind.PLACEHOLDER and not ir.tags_of(op, node.attrs) & registry.STATEFUL


def TF_AddGradients(
    graph: CGraph, ys: Sequence[Port], xs: Sequence[Port], seeds: Sequence[Port] | None
) -> list[Port | NoPort]:
    return TF_AddGradientsWithPrefix(graph, None, ys, xs, seeds)


def TF_AddGradientsWithPrefix(
    graph: CGraph, prefix: str | None, ys: Sequence[Port], xs: Sequence[Port], seeds: Sequence[Port] | None
) -> list[Port | NoPort]:
    """An x whose every path to the ys stops gradients gets no operation."""
    from tensorlet.autodiff.graphs import gradients

    targets, sources, starts = ([tensor_of(graph, port) for port in ports] for ports in (ys, xs, seeds or ()))
    with graph.store.lock:
        _check_sources(graph, targets, sources)
        prefix = graph.store.used_names.suggest("gradients") if prefix is None else prefix
        found = gradients(targets, sources, starts or None, prefix=prefix)
        with graph.as_default(), graph.name_scope(f"{prefix.rstrip('/')}/"):
            # Each gets a node of its own, as it may be a seed, and a run cannot fetch what it feeds.
            return [NO_PORT if gradient is None else port_of(apply.raw.Identity(gradient)) for gradient in found]


def _check_sources(graph: CGraph, targets: Sequence[GraphTensor], sources: Sequence[GraphTensor]) -> None:
    nodes = ir.needed([op.node for op in graph], [target.op.name for target in targets])
    read = {target.edge for target in targets}.union(*(node.inputs for node in nodes))
    for source in sources:
        if source.edge not in read:
            raise errors.InvalidArgumentError(f"no y depends on {source.name!r}")
        if source.dtype.is_integer:
            raise errors.UnimplementedError(f"{source.name!r} holds integers, which have no gradient here")
