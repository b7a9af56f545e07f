"""Splits a program into as few engine regions as its dependencies allow, with NumPy nodes between them."""

import collections
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from tensorlet.compiler import cost
from tensorlet.compiler.backends import Backend
from tensorlet.compiler.options import Options
from tensorlet.core import dtypes, ir, registry
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Edge, Function, Node
from tensorlet.core.registry import STATEFUL, Kind, Tag
from tensorlet.core.subgraph import Cutter

_BARRIERS = Tag.FILES | Tag.NETWORK | Tag.BLOCKS
_LARGE_TABLE_BYTES = 16 << 20


@dataclass(frozen=True)
class Region:
    """A pure function that one engine runs. It holds its own constants."""

    backend: Backend
    function: Function
    inputs: Sequence[Edge]
    outputs: Sequence[Edge]


def partition(program: Function, backend: Backend | None, options: Options) -> list[Node | Region]:
    """The steps of a plan, in order. Constants are not steps."""
    nodes = [node for node in program.body.nodes if node.kind is not Kind.CONSTANT]
    if backend is None:
        return list(nodes)
    facts = ir.facts_by_edge(program)
    taken = backend.takes(nodes, facts)
    # Even stages are NumPy's and odd ones the engine's. A node takes the first of its kind that its inputs allow.
    stage_of: dict[str, int] = {}
    stages: dict[int, list[Node]] = collections.defaultdict(list)
    for node, after in zip(nodes, _state_order(nodes, facts), strict=True):
        earliest = max((stage_of.get(name, 0) for name in (*(edge[0] for edge in node.inputs), *after)), default=0)
        inputs = [facts[edge] for edge in node.inputs]
        in_engine = node.name in taken and (backend.takes_large_tables or not _reads_large_table(node, inputs))
        stage_of[node.name] = earliest + (earliest % 2 != in_engine)
        stages[stage_of[node.name]].append(node)

    ordered = sorted(stages.items())
    cutter = Cutter(program, [members for _, members in ordered], facts)
    steps: list[Node | Region] = []
    takes_any_region = options.keep_small_regions or backend.takes_small_regions
    for index, (stage, members) in enumerate(ordered):
        if stage % 2 and (takes_any_region or cost.is_worth_an_engine(members, facts)):
            cut = cutter.subgraph(index)
            steps.append(Region(backend, cut.function, cut.inputs, cut.outputs))
        else:
            steps += members
    return steps


def _reads_large_table(node: Node, inputs: Sequence[Fact]) -> bool:
    """An engine would copy a whole embedding table, where NumPy reads only the rows that it needs."""
    return node.op == "GatherV2" and inputs[0].value is not None and inputs[0].value.nbytes > _LARGE_TABLE_BYTES


def _state_order(nodes: Sequence[Node], facts: Mapping[Edge, Fact]) -> Iterator[list[str]]:
    """For each node, the earlier ones that it must not overtake. Uses of different known resources commute.

    An effect also follows the nodes that take what was read from its resource, so that it can work in place.
    """
    keys_read: dict[str, list[int]] = {}
    takers: dict[Hashable, list[str]] = collections.defaultdict(list)
    last_barrier: list[str] = []
    effects: list[str] = []
    users: dict[Hashable, list[str]] = {}
    for node in nodes:
        op = registry.lookup(node.op)
        tags = ir.tags_of(op, node.attrs) & STATEFUL
        handles = [facts[edge].value for edge in node.inputs if facts[edge].dtype is dtypes.resource] if tags else []
        if not tags:
            for key in (key for name, _ in node.inputs for key in keys_read.get(name, ())):
                takers[key].append(node.name)
            yield []
        elif op.function_attrs or op.tags & _BARRIERS or any(handle is None for handle in handles):
            yield [*last_barrier, *effects, *(name for names in (*users.values(), *takers.values()) for name in names)]
            takers.clear()
            last_barrier, effects, users = [node.name], [], {}
        else:
            keys = [id(handle.flat[0]) for handle in handles if handle is not None]
            after = [*last_barrier, *(name for key in keys for name in users.get(key, ()))]
            if tags & Tag.EFFECT:
                # Effects stay in program order, so that a failed assertion stops the updates after it.
                after += [*effects, *(name for key in keys for name in takers.pop(key, ()))]
            else:
                keys_read[node.name] = keys
            yield after
            users.update({key: [node.name] for key in keys})
            effects = [node.name] if tags & Tag.EFFECT else effects
