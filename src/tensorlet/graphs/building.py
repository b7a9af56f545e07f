"""Adding one node to a graph. Everything is checked before anything is changed."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from tensorlet import proto
from tensorlet.core import apply, dtypes, errors, registry, signature
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Node
from tensorlet.core.registry import Op
from tensorlet.core.tensor import HostTensor, Tensor
from tensorlet.formats.graph.library import call_attrs
from tensorlet.graphs import attributes
from tensorlet.graphs.operation import GraphTensor, Operation, Store, find_tensor
from tensorlet.graphs.store import infer
from tensorlet.runtime.stacks import UserStack


def _in_scope(store: Store, node: Node, name: str) -> Node:
    """Gives the node the name that it wants, and all that the enclosing scopes ask for."""
    scopes = store.scopes
    node.name = name if name.endswith("/") else scopes.prefix + name
    node.controls, node.device, node.stack = scopes.controls, apply.state.device, UserStack()
    if scopes.colocation:
        groups = sorted({f"loc:@{other}" for other in scopes.colocation})
        node.extras = {"_class": attributes.to_message("_class", groups), **node.extras}
    return node


def loose_constant(store: Store, value: Array, dtype: DType, name: str | None = None) -> GraphTensor:
    """A constant that is not in the graph until it is first used."""
    op = Operation(store, _in_scope(store, Node("", "Const", attrs={"value": value, "dtype": dtype}), name or "Const"))
    op.facts = [Fact.of(value, dtype)]
    return op.outputs[0]


def _local(store: Store, tensor: Tensor) -> GraphTensor:
    if isinstance(tensor, HostTensor) and tensor.dtype not in (dtypes.resource, dtypes.variant):
        return loose_constant(store, tensor.host_array(), tensor.dtype)
    return find_tensor(store, tensor)


def add(
    store: Store,
    node: Node,
    inputs: Sequence[Tensor],
    op_type: str | None = None,
    fault: errors.OpError | None = None,
) -> Operation:
    """Takes a node with its op and attributes, and inputs of the right number and dtypes."""
    sources = [_local(store, tensor) for tensor in inputs]
    op = Operation(store, _in_scope(store, node, store.scopes.name or (op_type or node.op).lstrip("_")), op_type, fault)
    arguments = [arg for arg in registry.lookup(node.op).signature.inputs for _ in range(arg.count(node.attrs))]
    for arg, source in zip(arguments, sources, strict=True):
        if arg.is_ref and not source.is_ref and source.dtype is not dtypes.resource:
            raise errors.BadValueError(f"{node.op}: input {arg.name!r} must be a reference to a variable")
    if fault is None:
        op.facts = infer(node, [source.fact for source in sources])
    with store.lock:
        store.unused_name(node.name)
        node.inputs = tuple(source.edge for source in sources)
        store.add(op)
    return op


def create(store: Store, op_type: str, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> Operation:
    """Adds a node of an op type or of one of the graph's functions. The graph must be the current mode."""
    library, op = store.library, registry.find(op_type)
    if op is None and op_type not in library.definitions:
        raise errors.BadValueError(f"{op_type!r} is neither an op nor one of the graph's functions")
    if op is None:
        return _create_call(store, op_type, inputs, attrs)
    declared = op.signature.attrs
    open_names = [name for name, value in attrs.items() if getattr(value, "placeholder", "") and name in declared]
    extras = {name: attributes.to_message(name, attrs[name]) for name in attrs if name[:1] == "_" or name in open_names}
    given = {name: value for name, value in attrs.items() if name not in extras}
    for name in given.keys() & declared.keys():
        given[name] = attributes.to_standard(declared[name], given[name], library.get, attrs.get("dtype"))
    with store.scopes.setting("name", None):
        tensors, complete = apply.bind(_without(op, open_names), _grouped(op, inputs, given), given)
    fault = None
    if open_names:
        fault = errors.InvalidArgumentError(f"{op_type}: attribute {open_names[0]!r} has a value only in a function")
    return add(store, Node("", op_type, attrs=complete, extras=extras), tensors, fault=fault)


def _create_call(store: Store, name: str, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> Operation:
    extras = {key: attributes.to_message(key, value) for key, value in attrs.items()}
    header: proto.OpDef = store.library.definitions[name].signature
    declared = {attr.name: attr for attr in header.attr}
    if unknown := [key for key in extras if key not in declared and not key.startswith("_")]:
        raise errors.BadValueError(f"function {name!r} has no attribute {errors.choices(unknown)}")
    with store.scopes.setting("name", None):
        for arg, value in zip(header.input_arg, inputs, strict=False):
            if arg.type_attr and arg.type_attr not in extras:
                extras[arg.type_attr] = attributes.to_message(arg.type_attr, apply.convert(value).dtype)
        if missing := [
            key for key, attr in declared.items() if key not in extras and not attr.HasField("default_value")
        ]:
            raise errors.BadValueError(f"function {name!r}: attribute {missing[0]!r} is missing")
        call = call_attrs(store.library.get(name, extras))
        tensors, _ = apply.bind(registry.lookup("StatefulPartitionedCall"), [list(inputs)], dict(call))
    return add(store, Node("", "StatefulPartitionedCall", attrs=call, extras=extras), tensors, name)


def _without(op: Op, names: Sequence[str]) -> Op:
    """The op as if it lacked the attributes that are placeholders."""
    if not names:
        return op
    for arg in (*op.signature.inputs, *op.signature.outputs):
        if deciding := {arg.type_attr, arg.count_attr, arg.types_attr}.intersection(names):
            raise errors.BadValueError(f"{op.name}: {deciding.pop()!r} decides a dtype or a count, so it needs a value")
    reduced = copy.copy(op)
    kept = {name: attr for name, attr in op.signature.attrs.items() if name not in names}
    reduced.signature = op.signature._replace(attrs=kept)
    return reduced


def _grouped(op: Op, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> Sequence[Any]:
    """One item per argument. The caller may give that, or all the tensors in a row as a NodeDef lists them."""
    declared = op.signature.inputs
    lists = [arg for arg in declared if arg.is_list]
    pairs = zip(declared, inputs, strict=False)
    if not lists or (len(inputs) == len(declared) and all(isinstance(v, list | tuple) for a, v in pairs if a.is_list)):
        return inputs
    counts = dict(attrs)
    unknown = [arg for arg in lists if (arg.count_attr or arg.types_attr) not in attrs]
    spare = len(inputs) - sum(arg.count(attrs) for arg in declared if arg not in unknown)
    if len({arg.count_attr or arg.types_attr for arg in unknown}) == 1 and spare >= 0:
        each = spare // len(unknown)
        counts[unknown[0].count_attr or unknown[0].types_attr or ""] = each if unknown[0].count_attr else [None] * each
    elif unknown:
        raise errors.BadValueError(f"{op.name}: give a list for each of {errors.choices(a.name for a in lists)}")
    if (count := sum(arg.count(counts) for arg in declared)) != len(inputs):
        raise errors.BadValueError(f"{op.name}: expected {count} inputs, got {len(inputs)}")
    return signature.group(declared, counts, inputs)
