"""Tells an optimiser's variables from a model's weights."""

import re

from tensorlet import proto
from tensorlet.formats.graph.nodes import parse_edge
from tensorlet.model.stored_model import StoredModel

_UPDATE = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]\w*")
_OPTIMIZERS = ("optimizer", "_optimizer")


def optimizer_variables(stored: StoredModel) -> set[str]:
    """The names of the variables that hold an optimiser's state: its slots, counters and rates."""
    return _of_objects(stored) | _of_updates(stored)


def _of_objects(stored: StoredModel) -> set[str]:
    """In TensorFlow 2: the slots, and whatever only an attribute `optimizer` leads to."""
    objects = stored.meta_graph.object_graph_def.nodes
    weights = [0] if objects else []
    seen = set(weights)
    for parent in weights:
        for child in objects[parent].children:
            if child.node_id not in seen and 0 <= child.node_id < len(objects) and child.local_name not in _OPTIMIZERS:
                seen.add(child.node_id)
                weights.append(child.node_id)
    own = {objects[number].variable.name for number in weights}
    others = {node.variable.name for node in objects} - own
    definitions = stored.graph.definitions.items()
    return {name for name, node in definitions if "shared_name" in node.attr and _shared_name(node) in others}


def _shared_name(node: proto.NodeDef) -> str:
    return node.attr["shared_name"].s.decode(errors="replace")


def _of_updates(stored: StoredModel) -> set[str]:
    """In TensorFlow 1: the variables that an update op takes besides the one that it trains."""
    definitions, trained, others = stored.graph.definitions, set[str](), set[str]()

    def source(text: str) -> str:
        node = definitions.get(name := parse_edge(text.removeprefix("^"))[0])
        is_read = node is not None and node.op in ("Identity", "ReadVariableOp") and node.input
        return parse_edge(node.input[0].removeprefix("^"))[0] if node and is_read else name

    for node in definitions.values():
        if node.input and _UPDATE.fullmatch(node.op):
            trained.add(source(node.input[0]))
            others.update(map(source, node.input[1:]))
    return others - trained
