"""The engine's sigmoid is exact to 1e-7, so below -16 it gives zero. That suits a gate, but not a score to rank."""

import numpy as np

from tensorlet.compiler.backends.onnx.graph import Graph
from tensorlet.proto import onnx

_GATING = frozenset(("Mul", "Sub", "Split"))


def sharpen_sigmoids(g: Graph, graph: onnx.GraphProto) -> None:
    """Spells out as 1 / (1 + exp(-x)) each sigmoid that is more than a gate."""
    scores = {name for node in graph.node if node.op_type not in _GATING for name in node.input}
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                sharpen_sigmoids(g, attribute.g)
        if node.op_type == "Sigmoid" and node.output[0] in scores:
            with g.subgraph() as steps:
                total = g.op("Add", g.op("Exp", g.op("Neg", node.input[0])), np.ones((), np.float32))
            node.op_type, node.input[0] = "Reciprocal", total
            for step in reversed(steps.node):
                graph.node.insert(index, step)
