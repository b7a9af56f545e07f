"""Upgrades the tensor arrays of TensorFlow 0.x to V3, from which they become lists.

Their handles are strings, which become resources. Their flows start from constants, and then from the arrays.
"""

import dataclasses
from collections import defaultdict

from tensorlet.compiler.v1.building import FORWARDING, derive
from tensorlet.core import dtypes, ir
from tensorlet.core.ir import Edge, Function, Node

_WRITERS = ("Write", "Scatter", "Split")
_VERBS = ("", "Grad", "Read", "Gather", "Concat", "Size", "Close", *_WRITERS)
_UPGRADES = {f"TensorArray{verb}{version}": f"TensorArray{verb}V3" for verb in _VERBS for version in ("", "V2")}
# These take a resource as they are.
_KEPT = frozenset({"TensorArrayPack", "TensorArrayUnpack", "StackPush", "StackPop", "StackClose"})
_FRAME_STEPS = {"Enter": 1, "Exit": -1}


def _forwards(node: Node) -> bool:
    return node.op.removeprefix("Ref") in FORWARDING


def _handle_users(source: Node, consumers: dict[Edge, list[Node]], results: set[Edge]) -> dict[Node, int] | None:
    """The nodes that a handle reaches, with the frames that it enters on its way. None if it is used as a string."""
    edges, users = [((source.name, 0), 0)], dict[Node, int]()
    for edge, depth in edges:
        if edge in results:
            return None
        for node in consumers[edge]:
            if not _forwards(node) and (node.op not in _UPGRADES.keys() | _KEPT or edge in node.inputs[1:]):
                return None
            if node not in users and (_forwards(node) or node.op.startswith("TensorArrayGrad")):
                inner = depth + _FRAME_STEPS.get(node.op.removeprefix("Ref"), 0)
                edges += [((node.name, index), inner) for index in range(1 + node.op.endswith("Switch"))]
            users.setdefault(node, depth)
    return users


def _flow_start(user: Node, depth: int, nodes: dict[str, Node]) -> tuple[str, int] | None:
    """The node and the input at which the user's flow leaves a constant in the array's own frame."""
    node, place, seen = user, len(user.inputs) - 1, set()
    while (source := nodes.get(node.inputs[place][0])) and source not in seen:
        if source.op == "Const":
            return None if depth else (node.name, place)
        seen.add(node := source)
        if node.op in FORWARDING:
            depth -= _FRAME_STEPS.get(node.op, 0)
            ways_in = (
                at for at, (name, _) in enumerate(node.inputs) if name not in nodes or nodes[name].op != "NextIteration"
            )
            place = next(ways_in, 0)
        elif _UPGRADES.get(node.op, "").removeprefix("TensorArray").removesuffix("V3") in _WRITERS:
            place = len(node.inputs) - 1
        else:
            break
    return None


def upgrade(function: Function) -> Function:
    nodes, consumers = {node.name: node for node in function.body.nodes}, defaultdict[Edge, list[Node]](list)
    for node in nodes.values():
        for edge in node.inputs:
            consumers[edge].append(node)
    upgraded, starts = set[Node](), defaultdict[tuple[str, int], set[str]](set)
    for source in nodes.values():
        if source.op in ("TensorArray", "TensorArrayV2", "Stack"):
            users = _handle_users(source, consumers, set(function.body.results))
            upgraded.update(() if users is None else (source, *users))
            for user, depth in (users or {}).items():
                if user.op in _UPGRADES and len(user.inputs) > 1 and (start := _flow_start(user, depth, nodes)):
                    starts[start].add(source.name)
    for (name, place), (array, *others) in starts.items():
        if not others:
            inputs = (*nodes[name].inputs[:place], (array, 1), *nodes[name].inputs[place + 1 :])
            nodes[name] = dataclasses.replace(nodes[name], inputs=inputs)
    for old in upgraded:
        node = nodes[old.name]
        if _forwards(node) or node.op in _UPGRADES:
            attrs = {**node.attrs, "T": dtypes.resource} if _forwards(node) else node.attrs
            nodes[node.name] = derive(
                node, _UPGRADES.get(node.op) or node.op.removeprefix("Ref"), node.inputs, node.controls, **attrs
            )
    return function.with_body(ir.ordered(list(nodes.values())), function.body.results)
