"""Adding an operation to a graph, and changing one that is there."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from tensorlet import proto
from tensorlet.capi.graphs import CGraph
from tensorlet.capi.lacking import refuse_if_lacking
from tensorlet.capi.ports import Port, name_of, tensor_of
from tensorlet.core import errors, registry
from tensorlet.formats.graph.messages import as_message
from tensorlet.graphs import Operation
from tensorlet.graphs.operation import find_operation


@dataclasses.dataclass
class Description:
    """An operation that is being described. Nothing is checked until it is finished."""

    graph: CGraph
    op_type: str
    name: str
    device: str = ""
    inputs: list[Port | list[Port]] = dataclasses.field(default_factory=list)
    controls: list[Operation] = dataclasses.field(default_factory=list)
    attrs: dict[str, bytes] = dataclasses.field(default_factory=dict)

    def set_attr(self, name: str, value: bytes) -> None:
        self.attrs[name] = value


TF_NewOperation = TF_NewOperationLocked = Description


def TF_SetDevice(description: Description, device: str) -> None:
    description.device = device


def TF_AddInput(description: Description, source: Port) -> None:
    description.inputs.append(source)


def TF_AddInputList(description: Description, sources: Sequence[Port]) -> None:
    description.inputs.append(list(sources))


def TF_AddControlInput(description: Description, op: Operation) -> None:
    description.controls.append(op)


def TF_ColocateWith(description: Description, op: Operation) -> None:
    groups = {*proto.AttrValue.FromString(description.attrs.get("_class", b"")).list.s, f"loc:@{op.name}".encode()}
    description.attrs["_class"] = proto.AttrValue(list=proto.AttrValue.ListValue(s=sorted(groups))).SerializeToString()


def TF_FinishOperation(description: Description) -> Operation:
    graph = description.graph
    refuse_if_lacking(description.op_type)
    attrs = {name: proto.AttrValue.FromString(value) for name, value in description.attrs.items()}
    attrs = {name: value for name, value in attrs.items() if name != "_class" or value.list.s}
    with graph.store.lock, graph.control_dependencies(description.controls):
        op = graph.create_op(description.op_type, _inputs(description), name=f"{description.name}/", attrs=attrs)
        op.node.device = description.device  # It reads back as it was written, and a session checks it.
    return op


TF_FinishOperationLocked = TF_FinishOperation


def _inputs(description: Description) -> list[Any]:
    """One item for each of the op's arguments if they were given so, and else all the tensors in a row."""

    def find(port: Port) -> Any:
        return description.graph.get_tensor_by_name(name_of(description.graph, port))

    op, given = registry.find(description.op_type), description.inputs
    if op is not None and [isinstance(item, list) for item in given] == [arg.is_list for arg in op.signature.inputs]:
        return [list(map(find, item)) if isinstance(item, list) else find(item) for item in given]
    return [find(port) for item in given for port in (item if isinstance(item, list) else [item])]


def TF_UpdateEdge(graph: CGraph, source: Port, target: Port) -> None:
    find_operation(graph.store, target[0]).update_input(target[1], tensor_of(graph, source))


def _change(graph: CGraph, op: Operation, **fields: Any) -> None:
    graph.store.change(op, dataclasses.replace(find_operation(graph.store, op).node, **fields))


def TF_AddOperationControlInput(graph: CGraph, op: Operation, control: Operation) -> None:
    find_operation(graph.store, op).add_control_input(control)


def TF_RemoveAllControlInputs(graph: CGraph, op: Operation) -> None:
    _change(graph, op, controls=())


def TF_SetRequestedDevice(graph: CGraph, op: Operation, device: str) -> None:
    _change(graph, op, device=device)


def TF_AddWhileInputHack(graph: CGraph, source: Port, op: Operation) -> None:
    """The caller has set the loop's attributes to match."""
    if op.node.kind is not registry.Kind.WHILE:
        raise errors.InvalidArgumentError(f"{op!r} is not a loop, so it takes no further input")
    _change(graph, op, inputs=(*op.node.inputs, tensor_of(graph, source).edge))


def TF_SetAttr(graph: CGraph, op: Operation, name: str, serialized: bytes) -> None:
    find_operation(graph.store, op).set_attr(name, as_message(proto.AttrValue, serialized))


def TF_ClearAttr(graph: CGraph, op: Operation, name: str) -> None:
    find_operation(graph.store, op).set_attr(name, None)


def TF_SetFullType(graph: CGraph, op: Operation, serialized: bytes) -> None:
    graph.full_types[op.name] = as_message(proto.FullTypeDef, serialized)
