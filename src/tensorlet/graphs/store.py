"""The node store: what a graph holds, below the classes that users see."""

import contextlib
import dataclasses
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

from tensorlet import proto
from tensorlet.compiler import v1
from tensorlet.core import dtypes, errors, registry, shapes
from tensorlet.core.environment import FilePolicy
from tensorlet.core.facts import Fact
from tensorlet.core.inference import infer_with_values
from tensorlet.core.ir import Node, tags_of
from tensorlet.core.registry import Tag
from tensorlet.formats.graph import Library, LibraryWriter
from tensorlet.formats.graph.attrs import Refer, refer_to
from tensorlet.formats.graph.export import GRAPH_VERSION, write_node
from tensorlet.formats.graph.nodes import output_types, parse_edge
from tensorlet.formats.graph.pruning import Prunable, no_such_node
from tensorlet.graphs.names import Names, check_node_name


class NodeEntry:
    """A node with what its graph knows of it."""

    def __init__(self, node: Node, type: str | None = None, fault: errors.OpError | None = None) -> None:
        self.node = node
        self.type = type or node.op
        """The op type. Where that is a function's name, the node is a call of the function."""
        self.fault = fault
        """Why it cannot run, if that is known already."""
        self.facts: Sequence[Fact] | None = None
        """What is known of its outputs. For a loaded model it is worked out only when someone asks."""
        self.promised: dict[int, shapes.Shape] = {}
        """The shapes that users have set, by output."""
        self.position: int | None = None
        """None until it is in the graph."""

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def is_understood(self) -> bool:
        """False only for a node of a loaded model whose op type, or whose attributes, we do not support."""
        return registry.find(self.node.op) is not None and (self.fault is None or bool(self.node.attrs))

    def runnable(self) -> Node:
        if self.fault is not None:
            raise self.fault.copy()
        return self.node

    def output_fact(self, index: int) -> Fact | None:
        if self.facts is None or index >= len(self.facts):
            return None
        fact, promised = self.facts[index], self.promised.get(index)
        if promised is None or not shapes.compatible(fact.shape, promised):
            return fact
        return dataclasses.replace(fact, shape=shapes.merge(fact.shape, promised))

    def write_node_def(self, inputs: Sequence[str] | None = None, refer: Refer = refer_to) -> proto.NodeDef:
        is_call = self.node.op != self.type
        return write_node(
            dataclasses.replace(self.node, op=self.type, attrs={}) if is_call else self.node, inputs, refer
        )


class Scopes(threading.local):
    """What the enclosing `with` blocks of this thread ask of new nodes."""

    prefix = ""
    name: str | None = None
    controls: tuple[str, ...] = ()
    colocation: tuple[str, ...] = ()
    sessions: tuple[Any, ...] = ()

    @contextlib.contextmanager
    def setting(self, field: str, value: Any) -> Iterator[None]:
        outer = getattr(self, field)
        setattr(self, field, value)
        try:
            yield
        finally:
            setattr(self, field, outer)


E = TypeVar("E", bound=NodeEntry)


class NodeStore(Prunable, Generic[E]):
    """The nodes and functions of one graph, which is its `owner`. Functions are cut from it by feeds and fetches."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner
        self.lock = threading.RLock()
        self.entries: dict[str, E] = {}
        self.readers: defaultdict[str, dict[E, None]] = defaultdict(dict)
        """The entries that have a data or control input from a node, by its name."""
        self.used_names = Names()
        self.check_name = check_node_name
        self.library = Library(normalize=v1.normalize)
        self.versions = proto.VersionDef(producer=GRAPH_VERSION)
        self.scopes = Scopes()
        self.variables: dict[str, Any] = {}
        """The variables that were made in it or listed for it, by the name of their node."""
        self.borrowed: dict[str, Any] = {}
        """The storage of eager variables that every session shares, by the name of their node."""
        self.foreign: set[str] = set()
        """The nodes that came from a GraphDef. They are a stranger's, and reach only the files in `permitted`."""
        self.permitted = FilePolicy()
        self.is_finalized = False
        self.changes: list[E] = []
        """The entries that were changed after they were added, for sessions to check."""
        super().__init__(self.entries, v1.normalize)

    def entry(self, name: str) -> E:
        if name not in self.entries:
            raise errors.BadKeyError(no_such_node(name, self.entries).message)
        return self.entries[name]

    def node(self, name: str) -> Node:
        return self.entry(name).runnable()

    def op_type(self, name: str) -> str:
        return self.entry(name).type

    def foreign_nodes_reach_files(self, feeds: Sequence[str], fetches: Sequence[str], targets: Sequence[str]) -> bool:
        nodes = self.needed({parse_edge(name): name for name in feeds}, list(map(parse_edge, fetches)), targets)
        foreign = (node for node in nodes if node.name in self.foreign or self.op_type(node.name) != node.op)
        return any(tags_of(registry.lookup(node.op), node.attrs) & Tag.FILES for node in foreign)

    def has_prefix(self, prefix: str) -> bool:
        """Whether a node has this name, or lies under it."""
        return any(name == prefix or name.startswith(f"{prefix}/") for name in self.entries)

    def unused_name(self, wanted: str) -> str:
        name = wanted[:-1] if wanted.endswith("/") else self.used_names.suggest(wanted)
        self.check_name(name)
        if name in self.entries:
            raise errors.BadValueError(f"the graph already has a node named {name!r}")
        return name

    def add(self, entry: E) -> None:
        """Adds an entry under a name made from the one that it wants, unless it is in the graph already."""
        with self.lock:
            if entry.position is None:
                entry.node.name = self.unused_name(entry.name)
                self.insert(entry)

    def insert(self, entry: E) -> None:
        if self.is_finalized:
            raise errors.BadStateError("the graph is finalized, so it takes no more nodes")
        entry.position = len(self.entries)
        self.entries[self.used_names.take(entry.name)] = entry
        self._link(entry)

    def _link(self, entry: E) -> None:
        for name in (*(name for name, _ in entry.node.inputs), *entry.node.controls):
            self.readers[name][entry] = None

    def change(self, entry: E, node: Node) -> None:
        with self.lock:
            stale = [entry] if node.inputs != entry.node.inputs or node.attrs is not entry.node.attrs else []
            entry.node = node
            self._link(entry)
            self.changes.append(entry)
            for changed in stale:
                if changed.facts is not None:
                    changed.facts = None
                    stale += self.readers[changed.name]

    def clear(self) -> None:
        """Frees the nodes now, which would otherwise wait for the collector. Its entries are of no use afterwards."""
        with self.lock:
            for entry in self.entries.values():
                vars(entry).clear()
            self.entries.clear()
            self.library.clear_cache()
            self.library = Library()

    def infer_up_to(self, target: E) -> None:
        """Fills in an entry's facts. It never fails: shapes that cannot be right are reported by the run."""
        pending, seen = [target], {target}
        while target.facts is None:
            entry = pending[-1]
            sources = (self.entries[name] for name, _ in entry.node.inputs if name in self.entries)
            if (source := next((s for s in sources if s.facts is None and s not in seen), None)) is not None:
                seen.add(source)
                pending.append(source)
                continue
            pending.pop()
            try:
                entry.facts = (
                    infer(entry.runnable(), input_facts(entry.node, self.entries)) if entry.is_understood else ()
                )
            except errors.OpError:
                entry.facts = [Fact(dtype) for dtype, _ in output_types(entry.node)]

    def export(self, writer: LibraryWriter) -> proto.GraphDef:
        with self.lock:
            writer.copy_all(self.library)
            nodes = [entry.write_node_def(refer=writer.refer) for entry in self.entries.values()]
            return proto.GraphDef(node=nodes, library=writer.message, versions=self.versions)


def input_facts(node: Node, entries: Mapping[str, NodeEntry]) -> list[Fact | None]:
    """None stands for a loop's back edge, or for an output of an op that we lack."""
    return [entries[name].output_fact(index) if name in entries else None for name, index in node.inputs]


def infer(node: Node, inputs: Sequence[Fact | None]) -> list[Fact]:
    """The facts of a node's outputs. A reference has its variable's, and of an input that is None nothing is known."""
    op = registry.lookup(node.op)
    declared = [(dtype, arg.is_ref) for arg in op.signature.inputs for dtype in arg.declared_dtypes(node.attrs)]
    if len(declared) != len(inputs):
        raise errors.BadValueError(f"{node.describe()}: expected {len(declared)} inputs, got {len(inputs)}")
    given = []
    for fact, (dtype, is_ref) in zip(inputs, declared, strict=True):
        fact = fact or Fact(dtype)
        given.append(Fact(dtypes.resource, (), element=fact) if is_ref and fact.dtype is not dtypes.resource else fact)
    try:
        facts = infer_with_values(op, given, node.attrs)
    except errors.OpError as error:
        raise errors.BadValueError(f"node {node.name.removesuffix('/')!r}: {error.message}") from None
    pairs = zip(facts, output_types(node), strict=True)
    return [fact.element or Fact(dtype) if is_ref else fact for fact, (dtype, is_ref) in pairs]
