"""Building a TF1 loop, a frame between Enter and Exit nodes, from the graphs of its condition and its body."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorlet import proto
from tensorlet.core import dtypes, errors, shapes
from tensorlet.formats.graph.nodes import parse_edge
from tensorlet.graphs import attributes
from tensorlet.graphs.graph import Graph
from tensorlet.graphs.operation import GraphTensor


class Part(NamedTuple):
    """A condition or a body: a whole graph, in which placeholders stand for the loop's variables."""

    inputs: Sequence[GraphTensor]
    outputs: Sequence[GraphTensor]


def add_loop(graph: Graph, name: str, starts: Sequence[GraphTensor], cond: Part, body: Part) -> list[GraphTensor]:
    """Adds the loop under the prefix `name`, all or none of it, and gives the last values of its variables."""
    [condition] = cond.outputs
    if condition.dtype is not dtypes.bool_ or not shapes.compatible(condition.shape, ()):
        raise errors.InvalidArgumentError(f"the condition of loop {name!r} must be one boolean, not {condition!r}")
    message = proto.GraphDef()

    def add(op: str, index: int, *inputs: str, **attrs: Any) -> str:
        attrs = {"T": starts[index].dtype, **attrs} if op != "LoopCond" else attrs
        encoded = {key: attributes.to_message(key, value) for key, value in attrs.items()}
        return message.node.add(name=_numbered(op, index), op=op, input=inputs, attr=encoded).name

    numbers = range(len(starts))
    entered = [add("Enter", index, f"start_{index}", frame_name="frame") for index in numbers]
    merged = [add("Merge", index, entered[index], _numbered("NextIteration", index), N=2) for index in numbers]
    goes_on = add("LoopCond", 0, *_copy(message, "cond", cond, merged))
    switched = [add("Switch", index, merged[index], goes_on) for index in numbers]
    current = [add("Identity", index, f"{switched[index]}:1") for index in numbers]
    for index, result in enumerate(_copy(message, "body", body, current)):
        add("NextIteration", index, result)
    ends = [f"{add('Exit', index, switched[index])}:0" for index in numbers]
    input_map = {f"start_{index}:0": start for index, start in enumerate(starts)}
    found = graph.merge(message, prefix=name, input_map=input_map, return_elements=ends).elements
    return [tensor for tensor in found if isinstance(tensor, GraphTensor)]


def _numbered(op: str, index: int) -> str:
    return f"{op}_{index}" if index else op


def _copy(message: proto.GraphDef, scope: str, part: Part, values: Sequence[str]) -> list[str]:
    """Adds a part's nodes, which read `values` in place of its inputs, and gives the names of its outputs."""
    source: proto.GraphDef = part.inputs[0].graph.as_graph_def()
    replaced = {tensor.op.name: value for tensor, value in zip(part.inputs, values, strict=True)}

    def moved(text: str) -> str:
        mark, plain = ("^", text[1:]) if text.startswith("^") else ("", text)
        return mark + replaced.get(parse_edge(plain)[0], f"{scope}/{plain}")

    for node in source.node:
        if node.name not in replaced:
            node.name = f"{scope}/{node.name}"
            node.input[:] = list(map(moved, node.input)) or [f"^{values[0]}"]  # That puts a constant into the frame.
            node.attr.pop("_class", None)
            message.node.append(node)
    message.library.MergeFrom(source.library)
    return [moved(tensor.name) for tensor in part.outputs]
