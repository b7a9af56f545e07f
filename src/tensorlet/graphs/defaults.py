"""The functions that work on whichever graph is being built."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from tensorlet import proto
from tensorlet.core import apply, errors
from tensorlet.core.tensor import Tensor
from tensorlet.formats.graph.messages import as_message
from tensorlet.formats.graph.nodes import parse_edge
from tensorlet.graphs import importing
from tensorlet.graphs.graph import Graph
from tensorlet.graphs.operation import Operation


def _graph(caller: str) -> Graph:
    if not isinstance(graph := apply.current_mode(), Graph):
        raise errors.FailedPreconditionError(f"tl.{caller} needs a graph: call it inside `with graph.as_default():`")
    return graph


def placeholder(dtype: Any, shape: Iterable[int | None] | None = None, name: str | None = None) -> Tensor:
    """A tensor that each run has to feed."""
    return _graph("placeholder").create_op("Placeholder", name=name, attrs={"dtype": dtype, "shape": shape}).outputs[0]


def name_scope(name: str | None) -> contextlib.AbstractContextManager[str]:
    """Puts a graph's new nodes under a prefix. Elsewhere it does nothing."""
    graph = apply.current_mode()
    return graph.name_scope(name) if isinstance(graph, Graph) else contextlib.nullcontext(f"{name}/" if name else "")


def control_dependencies(control_inputs: Iterable[Any] | None) -> contextlib.AbstractContextManager[None]:
    """Makes a graph's new nodes run after these. Elsewhere ops run in program order anyway."""
    graph = apply.current_mode()
    return graph.control_dependencies(control_inputs) if isinstance(graph, Graph) else contextlib.nullcontext()


def global_variables_initializer() -> Operation:
    """An operation that initialises every `tl.Variable` made in the graph so far."""
    graph = _graph("global_variables_initializer")
    with graph.control_dependencies(variable.initializer for variable in graph.get_collection("variables")):
        return graph.create_op("NoOp", name="init")


def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Iterable[str] | None = None,
    name: str | None = None,
    op_dict: Any = None,
    producer_op_list: Any = None,
) -> list[Any] | None:
    """Imports a GraphDef under a unique prefix, by default "import". `Graph.merge` has more options."""
    if producer_op_list is not None:
        raise errors.UnimplementedError("the argument 'producer_op_list' of import_graph_def is not supported")
    return import_in_scope(graph_def, input_map, return_elements, name, defer_faults=False)


def import_in_scope(
    graph_def: Any,
    input_map: Mapping[str, Any] | None,
    return_elements: Iterable[str] | None,
    name: str | None,
    *,
    defer_faults: bool,
) -> list[Any] | None:
    graph, message = _graph("import_graph_def"), as_message(proto.GraphDef, graph_def)
    present = {node.name for node in message.node}
    if unknown := [key for key in input_map or () if parse_edge(key.removeprefix("^"))[0] not in present]:
        raise errors.BadValueError(f"input_map names {errors.choices(unknown)}, which the GraphDef lacks")
    mapped = {key: v if key.startswith("^") else apply.convert(v) for key, v in (input_map or {}).items()}
    merged = importing.merge(
        graph,
        message,
        prefix="" if name == "" else graph.store.scopes.prefix + (name or "import"),
        input_map=mapped,
        return_elements=return_elements or (),
        control_inputs=graph.store.scopes.controls,
        default_device=apply.state.device,
        rename_prefix=True,
        rename_nodes=True,
        defer_faults=defer_faults,
    )
    return None if return_elements is None else list(merged.elements)
