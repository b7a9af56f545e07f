"""Cutting a function into parts, and running parts side by side."""

import contextvars
import dataclasses
import queue
import threading
from collections.abc import Callable, Collection, Sequence

from tensorlet.core import errors
from tensorlet.core.cancellation import CancellationManager, Step, current_step
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Body, Edge, Function, Node, Param
from tensorlet.formats.graph.nodes import output_types


@dataclasses.dataclass(eq=False)
class Part:
    run: Callable[[], object]
    after: Collection[int] = ()
    """The positions of the parts that must have ended before it starts."""


def run_parts(parts: Sequence[Part]) -> None:
    """The first failure cancels the other parts, and is raised once all have stopped."""
    manager = CancellationManager()
    ended: queue.SimpleQueue[tuple[int, BaseException | None]] = queue.SimpleQueue()
    blockers = [len(part.after) for part in parts]
    followers: list[list[int]] = [[] for _ in parts]
    for index, part in enumerate(parts):
        for earlier in part.after:
            followers[earlier].append(index)

    def run(index: int) -> None:
        try:
            with Step(cancellation=manager):
                parts[index].run()
        except BaseException as error:
            ended.put((index, error))
        else:
            ended.put((index, None))

    ready, running = [index for index, count in enumerate(blockers) if not count], 0
    failures: list[BaseException] = []
    with current_step().on_cancel(manager.cancel):
        try:
            while ready or running:
                if len(ready) == 1 and not running:  # Nothing can happen meanwhile, so it needs no thread.
                    run(ready[0])
                else:
                    for index in ready:
                        arguments = (run, index)
                        target = contextvars.copy_context().run
                        threading.Thread(target=target, args=arguments, name="tensorlet-part", daemon=True).start()
                running, ready = running + len(ready) - 1, []
                index, error = ended.get()
                if error is not None:
                    failures.append(error)
                    manager.cancel()
                for follower in () if failures else followers[index]:
                    blockers[follower] -= 1
                    if not blockers[follower]:
                        ready.append(follower)
        except BaseException:
            manager.cancel()
            raise
    if failures:
        raise next((error for error in failures if not isinstance(error, errors.CancelledError)), failures[0])


@dataclasses.dataclass(frozen=True)
class Piece:
    """Some nodes of a function as a function of their own, with the edges that it takes and gives."""

    function: Function
    inputs: Sequence[Edge]
    outputs: Sequence[Edge]
    after: Collection[int]


def cut(function: Function, groups: Sequence[Sequence[Node]]) -> list[Piece]:
    """One piece per group. A constant that is in no group is copied into each piece that reads it."""
    body = function.body
    owner = {node.name: index for index, group in enumerate(groups) for node in group}
    constants = {node.name: node for node in body.nodes if node.name not in owner}
    dtypes = {(param.name, 0): param.fact.dtype for param in function.params}
    dtypes |= {(node.name, n): dtype for node in body.nodes for n, (dtype, _) in enumerate(output_types(node))}
    crossing = [
        list(dict.fromkeys(edge for node in group for edge in node.inputs if owner.get(edge[0]) != index))
        for index, group in enumerate(groups)
    ]
    exported: list[list[Edge]] = [[] for _ in groups]
    for edge in dict.fromkeys([*(edge for edges in crossing for edge in edges), *body.results]):
        if edge[0] in owner:
            exported[owner[edge[0]]].append(edge)

    pieces = []
    for index, group in enumerate(groups):
        inputs = [edge for edge in crossing[index] if edge[0] not in constants]
        params = [Param(f"part_input_{number}", Fact(dtypes[edge])) for number, edge in enumerate(inputs)]
        renamed = {edge: (param.name, 0) for edge, param in zip(inputs, params, strict=True)}
        nodes = [
            dataclasses.replace(
                node,
                inputs=tuple(renamed.get(edge, edge) for edge in node.inputs),
                controls=tuple(name for name in node.controls if owner.get(name) == index),
                device="",
            )
            for node in [*(constants[name] for name, _ in crossing[index] if name in constants), *group]
        ]
        needs = {name for name, _ in inputs} | {name for node in group for name in node.controls}
        results = exported[index]
        part = Function(f"{function.name}_part", params, [dtypes[edge] for edge in results], Body(nodes, results))
        pieces.append(Piece(part, inputs, results, {owner[name] for name in needs if name in owner} - {index}))
    return pieces
