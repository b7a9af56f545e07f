"""Writing nodes and functions as messages that TensorFlow runs."""

from collections.abc import Iterable, Mapping, Sequence

from tensorlet import proto
from tensorlet.core import ir, registry
from tensorlet.core.ir import Edge, Function, Node
from tensorlet.core.registry import STATEFUL, Tag
from tensorlet.formats.graph.attrs import encode_attr


def write_node(node: Node, inputs: Sequence[str] | None = None) -> proto.NodeDef:
    """`inputs` replaces the spelling of the edges that a GraphDef uses."""
    if inputs is None:
        inputs = [f"{name}:{index}" if index else name for name, index in node.inputs]
        inputs += [f"^{name}" for name in node.controls]
    attrs = dict(node.extras)
    if op := registry.find(node.op):
        for name, attr in op.signature.attrs.items():
            attrs[name] = encode_attr(attr, node.attrs[name], node.attrs.get("dtype"))
    return proto.NodeDef(name=node.name, op=node.op, input=inputs, device=node.device, attr=attrs)


def write_function(function: Function) -> proto.FunctionDef:
    """The definition that it was read from, or else a new one in which control edges keep the program order."""
    if function.definition is not None:
        return function.definition  # type: ignore[no-any-return]
    definition = proto.FunctionDef()
    header = definition.signature
    header.name, header.is_stateful = function.name, bool(function.tags)
    nodes = {node.name: node for node in function.body.nodes}
    for param in function.params:
        header.input_arg.add(name=param.name, type=param.fact.dtype.as_datatype_enum)
    last_effect: list[str] = []
    reads: list[str] = []
    for node in nodes.values():
        tags = ir.tags_of(registry.lookup(node.op), node.attrs) & STATEFUL
        after = [*node.controls, *(last_effect if tags else ()), *(reads if tags & Tag.EFFECT else ())]
        inputs = [_spell(edge, nodes) for edge in node.inputs] + [f"^{name}" for name in dict.fromkeys(after)]
        definition.node_def.append(write_node(node, inputs))
        if tags & Tag.EFFECT:
            last_effect, reads = [node.name], []
        elif tags:
            reads.append(node.name)
    for index, (edge, dtype) in enumerate(zip(function.body.results, function.result_dtypes, strict=True)):
        header.output_arg.add(name=f"result_{index}", type=dtype.as_datatype_enum)
        definition.ret[f"result_{index}"] = _spell(edge, nodes)
    for name in last_effect:
        header.control_output.append(name)
        definition.control_ret[name] = name
    return definition


def _spell(edge: Edge, nodes: Mapping[str, Node]) -> str:
    name, index = edge
    if name in nodes:
        for arg in registry.lookup(nodes[name].op).signature.outputs:
            if index < (count := arg.count(nodes[name].attrs)):
                return f"{name}:{arg.name}:{index}"
            index -= count
    return name


def write_library(functions: Iterable[Function]) -> proto.FunctionDefLibrary:
    """The functions and all that they may call."""
    found = {callee.name: callee for function in functions for callee in function.reachable()}
    return proto.FunctionDefLibrary(function=map(write_function, found.values()))
