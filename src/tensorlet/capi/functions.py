"""`TF_Function`."""

from collections.abc import Sequence

from tensorlet import proto
from tensorlet.capi.graphs import CGraph
from tensorlet.capi.ports import Port, name_of
from tensorlet.core import errors
from tensorlet.formats.graph.messages import as_message
from tensorlet.graphs import Operation


class CFunction:
    """A definition alone. As in TensorFlow, the client copies the functions that it calls too."""

    def __init__(self, definition: proto.FunctionDef) -> None:
        self.definition = definition
        self.name = definition.signature.name


def TF_GraphToFunction(
    graph: CGraph,
    name: str,
    append_hash: bool,
    body: Sequence[Operation] | None,
    inputs: Sequence[Port],
    outputs: Sequence[Port],
    output_names: Sequence[str] | None,
    description: str | None,
) -> CFunction:
    return TF_GraphToFunctionWithControlOutputs(
        graph, name, append_hash, body, inputs, outputs, output_names, (), None, description
    )


def TF_GraphToFunctionWithControlOutputs(
    graph: CGraph,
    name: str,
    append_hash: bool,
    body: Sequence[Operation] | None,
    inputs: Sequence[Port],
    outputs: Sequence[Port],
    output_names: Sequence[str] | None,
    controls: Sequence[Operation],
    control_names: Sequence[str] | None,
    description: str | None,
) -> CFunction:
    definition = graph.to_function(
        name,
        [name_of(graph, port) for port in inputs],
        [name_of(graph, port) for port in outputs],
        body=body,
        output_names=output_names,
        control_outputs=controls,
        description=description or "",
        append_hash=append_hash,
    ).function_def
    if control_names:
        if len(set(control_names)) < len(control_names):
            raise errors.InvalidArgumentError(f"function {name!r} has two control outputs of one name")
        nodes = [definition.control_ret.pop(op.name) for op in controls]
        definition.control_ret.update(dict(zip(control_names, nodes, strict=True)))
        definition.signature.control_output[:] = control_names
    return CFunction(definition)


def TF_FunctionImportFunctionDef(serialized: bytes) -> CFunction:
    return CFunction(as_message(proto.FunctionDef, serialized))


def TF_FunctionToFunctionDef(function: CFunction) -> bytes:
    return function.definition.SerializeToString()


def TF_FunctionDebugString(function: CFunction) -> tuple[bytes, int]:
    text = str(function.definition).encode()
    return text, len(text)


def TF_FunctionName(function: CFunction) -> str:
    return function.name


def TF_FunctionSetAttrValueProto(function: CFunction, name: str, serialized: bytes) -> None:
    value = as_message(proto.AttrValue, serialized)
    function.definition.attr[name].CopyFrom(value)


def TF_FunctionGetAttrValueProto(function: CFunction, name: str) -> bytes:
    if name not in (attrs := function.definition.attr):
        raise errors.InvalidArgumentError(
            f"function {function.name!r} has no attribute {name!r}; it has {errors.choices(attrs)}"
        )
    return attrs[name].SerializeToString()


def TF_GraphCopyFunction(graph: CGraph, function: CFunction, gradient: CFunction | None) -> None:
    graph.add_function(function.definition, gradient and gradient.definition)


def TF_GraphNumFunctions(graph: CGraph) -> int:
    return len(graph.store.library.definitions)


def TF_GraphGetFunctions(graph: CGraph, room: int) -> tuple[int, list[CFunction]]:
    found = [CFunction(function.function_def) for function in list(graph.functions.values())[: max(room, 0)]]
    return len(found), found
