"""Running one task's part of a function that TensorFlow has partitioned, with `_Send` and `_Recv` at its cut edges.

Only the sender knows when a tensor will come, and it may first need one of ours. So nodes are grouped by the receives
that they depend on, and each group is compiled by itself and starts as soon as those have arrived.
"""

import functools
from collections.abc import Sequence

from tensorlet.compiler import v1
from tensorlet.core import errors, ir, registry
from tensorlet.core.ir import Edge, Function, Node
from tensorlet.core.replay import check_arguments
from tensorlet.core.tensor import Tensor
from tensorlet.distributed.cluster.parts import Part, cut, run_parts
from tensorlet.formats.graph.library import call_attrs
from tensorlet.formats.graph.nodes import require_ops
from tensorlet.runtime.devices import Device

_RECEIVES = ("_Recv", "_HostRecv")
_TRANSFERS = (*_RECEIVES, "_Send", "_HostSend")


class Component:
    def __init__(self, function: Function) -> None:
        """`function` still has its TF1 control flow, and all its control edges."""
        require_ops(function.op_types)
        self._function = function
        self._pieces = cut(function, _groups(function.body.nodes))
        self._calls = [call_attrs(v1.normalize(piece.function)) for piece in self._pieces]

    def run(self, device: Device, inputs: Sequence[Tensor]) -> list[Tensor]:
        function = self._function
        check_arguments(function, inputs)
        values: dict[Edge, Tensor] = {(p.name, 0): tensor for p, tensor in zip(function.params, inputs, strict=True)}

        def run(index: int) -> None:
            piece, call = self._pieces[index], registry.lookup("StatefulPartitionedCall")
            outputs = device.execute(call, [values[edge] for edge in piece.inputs], self._calls[index], None)
            values.update(zip(piece.outputs, outputs, strict=True))

        run_parts([Part(functools.partial(run, index), piece.after) for index, piece in enumerate(self._pieces)])
        return [values[edge] for edge in function.body.results]


def _groups(nodes: Sequence[Node]) -> list[list[Node]]:
    unit = _control_flow_units(nodes)
    before: dict[str, set[str]] = {name: set() for name in unit.values()}
    for node in nodes:
        if node.op in _TRANSFERS and unit[node.name] != node.name:
            raise errors.UnimplementedError(
                f"{node.describe()} is in a branch or loop that TensorFlow has spread over several tasks, which is not "
                "supported; place the call on a worker, which then spreads it itself"
            )
        before[unit[node.name]].update(unit[name] for name in _predecessors(node) if name in unit)
    receives = {node.name for node in nodes if node.op in _RECEIVES}
    awaited: dict[str, frozenset[str]] = {}
    for stand_in in ir.ordered([Node(name, "", controls=tuple(names - {name})) for name, names in before.items()]):
        own = frozenset({stand_in.name} & receives)
        awaited[stand_in.name] = own.union(*(awaited[name] for name in stand_in.controls))
    groups: dict[frozenset[str], list[Node]] = {}
    for node in nodes:
        groups.setdefault(awaited[unit[node.name]], []).append(node)
    return list(groups.values())


def _predecessors(node: Node) -> list[str]:
    return [*(name for name, _ in node.inputs), *node.controls]


def _control_flow_units(nodes: Sequence[Node]) -> dict[str, str]:
    """For each node, one that stands for the outermost branch or loop which holds it; or else the node itself."""
    ops = {node.name: node.op.removeprefix("Ref") for node in nodes}
    parents = {node.name: node.name for node in nodes}
    depths: dict[str, int] = {}

    def root(name: str) -> str:
        while parents[name] != name:
            parents[name] = parents[parents[name]]
            name = parents[name]
        return name

    for node in nodes:
        inside = [name for name in _predecessors(node) if depths.get(name, 0) > 0]
        of_loop = any(ops.get(name) in ("NextIteration", "LoopCond") for name, _ in node.inputs)
        change = (
            0 if of_loop else {"Enter": 1, "Switch": 1, "_SwitchN": 1, "Exit": -1, "Merge": -1}.get(ops[node.name], 0)
        )
        depths[node.name] = max((depths[name] for name in inside), default=0) + change
        for name in inside:
            parents[root(node.name)] = root(name)
    return {name: root(name) for name in parents}
