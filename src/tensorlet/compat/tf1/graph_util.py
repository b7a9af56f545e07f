"""`tf.compat.v1.graph_util`: cutting and freezing GraphDefs."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from tensorlet import proto
from tensorlet.compat.missing import refuse
from tensorlet.core import dtypes, errors
from tensorlet.core.registry import Kind, kind_of
from tensorlet.core.tensor import to_array
from tensorlet.core.tensor_proto import encode_tensor
from tensorlet.formats.graph.export import fresh_name
from tensorlet.formats.graph.nodes import parse_edge


def _source(text: str) -> str:
    return parse_edge(text.removeprefix("^"))[0]


def _with_nodes(graph_def: Any, nodes: Iterable[Any]) -> proto.GraphDef:
    return proto.GraphDef(node=nodes, library=graph_def.library, versions=graph_def.versions)


def extract_sub_graph(graph_def: Any, dest_nodes: Collection[str]) -> proto.GraphDef:
    """The named nodes and all that they need."""
    if isinstance(dest_nodes, str):
        raise errors.BadTypeError("dest_nodes must be a list of names")
    by_name = {node.name: node for node in graph_def.node}
    if absent := [name for name in dest_nodes if name not in by_name]:
        raise AssertionError(f"{absent[0]} is not in graph")
    queue, kept = list(dest_nodes), set(dest_nodes)
    for name in queue:
        node = by_name[name]
        colocated = (
            [text.decode().removeprefix("loc:@") for text in node.attr["_class"].list.s]
            if "_class" in node.attr
            else []
        )
        queue += (new := {*map(_source, node.input), *colocated} & by_name.keys() - kept)
        kept |= new
    return _with_nodes(graph_def, (node for node in graph_def.node if node.name in kept))


def _constant(name: str, value: Any, dtype: dtypes.DType) -> proto.NodeDef:
    tensor = proto.AttrValue(tensor=encode_tensor(to_array(value, dtype)[0], dtype))
    return proto.NodeDef(
        name=name, op="Const", attr={"dtype": proto.AttrValue(type=dtype.as_datatype_enum), "value": tensor}
    )


def convert_variables_to_constants(
    sess: Any,
    input_graph_def: Any,
    output_node_names: Collection[str],
    variable_names_whitelist: Collection[str] | None = None,
    variable_names_blacklist: Collection[str] | None = None,
) -> proto.GraphDef:
    """What the outputs need, with the session's values in place of the variables."""
    graph_def = extract_sub_graph(input_graph_def, output_node_names)
    names = [node.name for node in graph_def.node if kind_of(node.op) is Kind.VARIABLE]
    names = [name for name in names if variable_names_whitelist is None or name in variable_names_whitelist]
    graph, spared = sess.graph, variable_names_blacklist or ()
    variables = {
        name: graph.variable_class.of_node(graph.get_operation_by_name(name)) for name in names if name not in spared
    }
    values, taken, nodes = sess.run(variables), {node.name for node in graph_def.node}, []
    handles = {name for name, variable in variables.items() if not variable.handle.is_ref}
    for node in graph_def.node:
        if node.name in variables:
            node = _constant(node.name, values[node.name], variables[node.name].dtype)
        elif handles.intersection(map(_source, (text for text in node.input if text[0] != "^"))):
            nodes += _read_constant(node, taken)
        nodes.append(node)
    return _with_nodes(graph_def, nodes)


def _read_constant(node: proto.NodeDef, taken: set[str]) -> list[proto.NodeDef]:
    """Changes a node that took a variable's handle to take its value, and gives the nodes that it needs for that."""
    if node.op not in ("ReadVariableOp", "ResourceGather"):
        refuse(f"freezing a variable that the {node.op} node {node.name!r} takes", "export a SavedModel instead")
    node.attr["T" if node.op == "ReadVariableOp" else "Tparams"].CopyFrom(node.attr["dtype"])
    for key in {"dtype", "validate_indices"}.intersection(node.attr):
        del node.attr[key]
    if node.op == "ReadVariableOp":
        node.op = "Identity"
        return []
    taken.add(axis := fresh_name(f"{node.name}/axis", taken))
    node.op, node.attr["Taxis"].type = "GatherV2", proto.DT_INT32
    node.input.insert(2, axis)
    return [_constant(axis, np.int32(node.attr["batch_dims"].i), dtypes.int32)]


def remove_training_nodes(input_graph: Any, protected_nodes: Collection[str] | None = None) -> proto.GraphDef:
    """Splices out CheckNumerics and Identity nodes, unless they are protected or control edges involve them."""
    nodes = _with_nodes(input_graph, input_graph.node).node
    controlled = {_source(text) for node in nodes for text in node.input if text[0] == "^"}
    colocated = {text.decode()[5:] for node in nodes if "_class" in node.attr for text in node.attr["_class"].list.s}
    kept = {*(protected_nodes or ()), *controlled, *colocated}
    passing = [node for node in nodes if node.op in ("Identity", "CheckNumerics") and len(node.input) == 1]
    spliced = {node.name: node.input[0] for node in passing if node.name not in kept}
    for node in nodes:
        for position in range(len(node.input)):
            for _ in range(len(spliced)):
                if (source := _source(node.input[position])) not in spliced:
                    break
                node.input[position] = spliced[source]
    return _with_nodes(input_graph, (node for node in nodes if node.name not in spliced))
