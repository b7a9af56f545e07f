"""Adding the nodes and functions of a GraphDef to a graph, all or none."""

import dataclasses
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tensorlet import proto
from tensorlet.core import device_names, errors, ir, registry
from tensorlet.core.ir import Edge, Node
from tensorlet.core.registry import Kind
from tensorlet.formats.graph import StoredGraph
from tensorlet.formats.graph.export import GRAPH_VERSION
from tensorlet.formats.graph.messages import as_message
from tensorlet.formats.graph.nodes import Wiring, parse_edge, parse_inputs
from tensorlet.graphs import attributes
from tensorlet.graphs.names import check_node_name
from tensorlet.graphs.operation import GraphMode, GraphTensor, Operation, Store, find_operation, find_tensor
from tensorlet.graphs.store import infer, input_facts
from tensorlet.runtime.stacks import UserStack


class Merged(NamedTuple):
    elements: list[GraphTensor | Operation]
    """One for each of `return_elements`."""
    unused_inputs: list[str]
    """The keys of `input_map` that name nothing in the GraphDef."""


def merge(
    graph: GraphMode,
    graph_def: Any,
    *,
    prefix: str = "",
    input_map: Mapping[str, Any] | None = None,
    return_elements: Iterable[str] = (),
    control_inputs: Iterable[Any] = (),
    default_device: str = "",
    rename_prefix: bool = False,
    rename_nodes: bool = False,
    may_lack: Callable[[str], bool] = lambda op_type: False,
    defer_faults: bool = False,
) -> Merged:
    """`Graph.merge`, with two more options.

    An unknown op type is an error, unless `may_lack` says that it is to fail only the runs that need it. With
    `defer_faults`, that holds for all that may be wrong with a node.
    """
    store, message = graph.store, as_message(proto.GraphDef, graph_def)
    _check_versions(message.versions)
    wanted, default_device = list(return_elements), str(device_names.parse(default_device))
    with store.lock:
        stored = StoredGraph(message)
        stored.library = store.library.joined(stored.library)
        ops = _read_tolerantly(store, stored) if defer_faults else _read(store, stored, may_lack)
        names = _choose_names(store, list(ops), prefix.rstrip("/"), rename_prefix, rename_nodes)
        mapping = _Mapping(store, input_map or {}, ops)
        controls = [find_operation(store, item).name for item in control_inputs]
        for op in ops.values():
            if defer_faults:  # Tools that cut a graph often leave these dangling, and only TensorFlow reads them.
                op.node.extras = {key: value for key, value in op.node.extras.items() if key != "_class"}
            op.node = _placed(op.node, names, mapping, controls, prefix, default_device)
        if not defer_faults:
            _check(store, list(ops.values()), mapping)
        elements = [_element(name, ops, mapping) for name in wanted]
        _commit(store, stored, ops.values())
    return Merged(elements, mapping.unused)


def fill(store: Store, stored: StoredGraph) -> None:
    """Gives an empty graph a model's nodes. What is wrong with one of them fails only the runs that need it."""
    _commit(store, stored, _read_tolerantly(store, stored).values())


def _read_tolerantly(store: Store, stored: StoredGraph) -> dict[str, Operation]:
    ops = {}
    for name, message in stored.definitions.items():
        try:
            ops[name] = Operation(store, stored.node(name), message.op)
        except errors.OpError as fault:
            edges, controls = parse_inputs(message.input)
            node = Node(name, message.op, edges, {}, controls, extras=dict(message.attr))
            ops[name] = Operation(store, node, None, fault)
    return ops


def _commit(store: Store, stored: StoredGraph, ops: Iterable[Operation]) -> None:
    store.library = stored.library
    mine, theirs = store.versions, stored.message.versions
    if stored.message.HasField("versions"):
        mine.producer = min(mine.producer, theirs.producer)
        mine.min_consumer = max(mine.min_consumer, theirs.min_consumer)
        mine.bad_consumers[:] = sorted({*mine.bad_consumers, *theirs.bad_consumers})
    for op in ops:
        store.insert(op)
        store.foreign.add(op.name)


def _check_versions(versions: proto.VersionDef) -> None:
    if versions.min_consumer > GRAPH_VERSION or GRAPH_VERSION in versions.bad_consumers:
        raise errors.BadValueError(
            f"the GraphDef rules out readers of version {GRAPH_VERSION}: min_consumer is {versions.min_consumer}, "
            f"bad_consumers are {list(versions.bad_consumers)}"
        )


def _read(store: Store, stored: StoredGraph, may_lack: Callable[[str], bool]) -> dict[str, Operation]:
    """The operations under their names in the GraphDef."""
    stack, ops = UserStack(), {}
    for name, message in stored.definitions.items():
        check_node_name(name)
        node = stored.node(name)
        if registry.find(node.op) is None and not may_lack(node.op):
            raise errors.NotFoundError(f"node {name!r} has the type {node.op!r}, which is neither an op nor a function")
        node.stack = stack
        ops[name] = Operation(store, node, message.op)
    return ops


def _choose_names(
    store: Store, names: Sequence[str], prefix: str, rename_prefix: bool, rename_nodes: bool
) -> dict[str, str]:
    if prefix:
        check_node_name(prefix)
        if store.has_prefix(prefix):
            if not rename_prefix:
                raise errors.BadValueError(f"the prefix {prefix!r} is in use; rename_prefix=True picks another")
            prefix = store.used_names.suggest(prefix)
        return {name: f"{prefix}/{name}" for name in names}
    clashes = [name for name in names if name in store.entries]
    if clashes and not rename_nodes:
        raise errors.BadValueError(
            f"the graph already has nodes named {errors.choices(clashes)}; give a prefix or rename_nodes=True"
        )
    used = store.used_names.copy()
    chosen = {name: used.take(name) for name in names}
    return chosen | {name: used.take(used.suggest(name)) for name in clashes}


class _Mapping:
    """An input map, by the GraphDef's names."""

    def __init__(self, store: Store, given: Mapping[str, Any], ops: Mapping[str, Operation]) -> None:
        self.tensors: dict[Edge, GraphTensor] = {}
        self.controls: dict[str, str] = {}
        self.unused: list[str] = []
        for key, value in given.items():
            name, index = parse_edge(key.removeprefix("^"))
            if key.startswith("^"):
                self.controls[name] = find_operation(store, value).name
            else:
                self.tensors[name, index] = find_tensor(store, value)
            if name not in ops or (key[:1] != "^" and ops[name].is_understood and index >= len(ops[name].outputs)):
                self.unused.append(key)


def _placed(
    node: Node, names: Mapping[str, str], mapping: _Mapping, extra_controls: Sequence[str], prefix: str, device: str
) -> Node:
    """The node with the names, the edges and the device that it has in the graph."""

    def renamed(name: str, relation: str = "reads") -> str:
        if name not in names:
            raise errors.BadValueError(f"{node.describe()} {relation} {name!r}, which the GraphDef lacks")
        return names[name]

    tensors = mapping.tensors
    inputs = [tensors[edge].edge if edge in tensors else (renamed(edge[0]), edge[1]) for edge in node.inputs]
    controls = [mapping.controls.get(name) or renamed(name) for name in node.controls]
    kept = sum(edge not in tensors for edge in node.inputs) + sum(c not in mapping.controls for c in node.controls)
    if not kept:
        controls += extra_controls
    attrs, extras = node.attrs, dict(node.extras)
    if "_class" in extras:
        groups = [group.decode(errors="replace") for group in extras["_class"].list.s]
        groups = [f"loc:@{renamed(g[5:], 'is colocated with')}" if g.startswith("loc:@") else g for g in groups]
        extras["_class"] = attributes.to_message("_class", groups)
    if node.kind is Kind.ENTER and prefix:
        attrs = {**attrs, "frame_name": names[node.name].removesuffix(node.name) + attrs["frame_name"]}
    return dataclasses.replace(
        node,
        name=names[node.name],
        inputs=tuple(inputs),
        controls=tuple(dict.fromkeys(controls)),
        attrs=attrs,
        extras=extras,
        device=node.device or device,
    )


def _check(store: Store, ops: Sequence[Operation], mapping: _Mapping) -> None:
    nodes = ir.ordered([op.node for op in ops])
    for tensor in mapping.tensors.values():
        store.infer_up_to(tensor.op)
    lacking = {op.name for op in ops if not op.is_understood}
    nodes = [node for node in nodes if node.name not in lacking]
    checked = [node for node in nodes if lacking.isdisjoint(name for name, _ in node.inputs)] if lacking else nodes
    Wiring((), checked, [*(tensor.op.node for tensor in mapping.tensors.values()), *(nodes if lacking else ())]).check()
    known = ChainMap({op.name: op for op in ops}, store.entries)
    for node in nodes:
        known[node.name].facts = infer(node, input_facts(node, known))


def _element(text: str, ops: Mapping[str, Operation], mapping: _Mapping) -> GraphTensor | Operation:
    name, index = edge = parse_edge(text)
    if name != text and edge in mapping.tensors:
        return mapping.tensors[edge]
    if name not in ops or (name != text and index >= len(ops[name].outputs)):
        raise errors.BadValueError(f"cannot return {text!r}, which the GraphDef lacks")
    return ops[name] if name == text else ops[name].outputs[index]
