"""Graphs that users build, import and cut into functions, and the sessions that run them."""

from tensorlet.runtime.graphs.defaults import (
    control_dependencies,
    global_variables_initializer,
    import_graph_def,
    name_scope,
    placeholder,
)
from tensorlet.runtime.graphs.functions import GraphFunction
from tensorlet.runtime.graphs.graph import Graph
from tensorlet.runtime.graphs.operation import Operation
from tensorlet.runtime.graphs.session import Session

__all__ = [
    "Graph",
    "GraphFunction",
    "Operation",
    "Session",
    "control_dependencies",
    "global_variables_initializer",
    "import_graph_def",
    "name_scope",
    "placeholder",
]
