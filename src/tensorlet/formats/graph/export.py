"""Writing nodes and functions as messages that TensorFlow runs."""

import re
from collections.abc import Container, Sequence

from tensorlet import proto
from tensorlet.core import dtypes, errors, ir, registry
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Edge, Function, Node
from tensorlet.core.registry import STATEFUL, Tag
from tensorlet.core.tensor_proto import encode_shape
from tensorlet.formats.graph.attrs import Refer, encode_attr, refer_to

GRAPH_VERSION = 2474
"""The GraphDef version of the TensorFlow release whose behaviour we follow."""


def write_node(node: Node, inputs: Sequence[str] | None = None, refer: Refer = refer_to) -> proto.NodeDef:
    """`inputs` replaces the spelling of the edges that a GraphDef uses."""
    if inputs is None:
        inputs = [f"{name}:{index}" if index else name for name, index in node.inputs]
        inputs += [f"^{name}" for name in node.controls]
    attrs = dict(node.extras)
    for name, value in node.attrs.items():
        attr = registry.lookup(node.op).signature.attrs[name]
        if attr.kind == "tensor" and node.attrs.get("dtype") in (dtypes.resource, dtypes.variant):
            raise errors.InvalidArgumentError(f"{node.describe()} holds a live {node.attrs['dtype']}; no file can")
        if value is not None or attr.kind != "tensor":
            attrs[name] = encode_attr(attr, value, node.attrs.get("dtype"), refer)
    return proto.NodeDef(name=node.name, op=node.op, input=inputs, device=node.device, attr=attrs)


def argument_name(name: str) -> str:
    """The name in the only form that TensorFlow allows for a function's argument."""
    return re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]", "_", name.lower())) or "unknown"


def fresh_name(name: str, taken: Container[str]) -> str:
    candidate, number = name, 0
    while candidate in taken:
        candidate, number = f"{name}_{number}", number + 1
    return candidate


def output_name(node: Node, index: int) -> str:
    """An output as a function's body writes it after the node's name: `argument:index`."""
    for arg in registry.lookup(node.op).signature.outputs:
        if index < (count := arg.count(node.attrs)):
            return f"{arg.name}:{index}"
        index -= count
    raise errors.OutOfRangeError(f"{node.describe()} has too few outputs")


def write_function(function: Function, refer: Refer = refer_to) -> proto.FunctionDef:
    """The definition that it was read from, or else a new one in which control edges keep the program order."""
    if function.definition is not None:
        return function.definition  # type: ignore[no-any-return]
    definition = proto.FunctionDef()
    header = definition.signature
    header.name, header.is_stateful = function.name, bool(function.tags)
    nodes = {node.name: node for node in function.body.nodes}
    taken = set(nodes)
    params: dict[str, str] = {}
    for index, param in enumerate(function.params):
        taken.add(params.setdefault(param.name, fresh_name(argument_name(param.name), taken)))
        _add_argument(definition, index, params[param.name], param.fact)

    def spell(edge: Edge) -> str:
        return f"{edge[0]}:{output_name(nodes[edge[0]], edge[1])}" if edge[0] in nodes else params[edge[0]]

    last_effect: list[str] = []
    reads: list[str] = []
    for node in nodes.values():
        tags = ir.tags_of(registry.lookup(node.op), node.attrs) & STATEFUL
        after = [*node.controls, *(last_effect if tags else ()), *(reads if tags & Tag.EFFECT else ())]
        inputs = [*map(spell, node.inputs), *(f"^{name}" for name in dict.fromkeys(after) if name in nodes)]
        definition.node_def.append(write_node(node, inputs, refer))
        if tags & Tag.EFFECT:
            last_effect, reads = [node.name], []
        elif tags:
            reads.append(node.name)
    for index, (edge, dtype) in enumerate(zip(function.body.results, function.result_dtypes, strict=True)):
        taken.add(name := fresh_name(f"result_{index}", taken))
        header.output_arg.add(name=name, type=dtype.as_datatype_enum)
        definition.ret[name] = spell(edge)
    for name in last_effect:
        header.control_output.append(name)
        definition.control_ret[name] = name
    return definition


def _add_argument(definition: proto.FunctionDef, index: int, name: str, fact: Fact) -> None:
    """TensorFlow needs the shapes, and what each handle holds, to differentiate the function."""
    argument = definition.signature.input_arg.add(name=name, type=fact.dtype.as_datatype_enum)
    if fact.dtype is dtypes.resource and fact.element is not None:
        argument.handle_data.add(dtype=fact.element.dtype.as_datatype_enum, shape=encode_shape(fact.element.shape))
    elif fact.shape is not None:
        definition.arg_attr[index].attr["_output_shapes"].list.shape.append(encode_shape(fact.shape))
