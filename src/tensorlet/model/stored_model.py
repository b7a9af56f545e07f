"""The state of a loaded model: its graph, with variables restored and tables filled."""

import functools
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from tensorlet import fs, proto
from tensorlet.compiler import Options, compiling_environment
from tensorlet.compiler.v1 import normalize
from tensorlet.core import dtypes, errors, logs, registry
from tensorlet.core.cancellation import Step
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.environment import Environment, FilePolicy
from tensorlet.core.ir import Function, Node
from tensorlet.core.kernels import KERNEL_ERRORS, bind_kernel, explain, interpreting_environment
from tensorlet.core.registry import Kind, Tag, kind_of
from tensorlet.core.resources import Var
from tensorlet.core.signature import as_bytes
from tensorlet.formats.assets import declared_assets
from tensorlet.formats.checkpoint import Checkpoint, OpenCheckpoints
from tensorlet.formats.graph import read_graph
from tensorlet.formats.graph.export import GRAPH_VERSION
from tensorlet.formats.graph.inlining import InlinedGraph, is_inside_call
from tensorlet.formats.graph.nodes import parse_edge, require_ops
from tensorlet.formats.model_file import ModelFile
from tensorlet.model import sharing
from tensorlet.model.closure import Closure, lift
from tensorlet.model.snapshot import Snapshot

_INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op", "serving_init_op")
_MIN_RELEASED_BYTES = 1 << 16  # Less is not worth a walk through the restore op.


class Links(NamedTuple):
    """Which resource each name in an initialised model stands for."""

    by_node: dict[str, Array]
    by_key: dict[str, Array]
    by_object: dict[int, Array]
    by_shared_name: dict[tuple[str, str], Any]
    checkpoint: Checkpoint | None
    refusals: dict[str, str]
    is_complete: bool
    """Whether no resource was left out."""


class StoredModel:
    def __init__(self, file: ModelFile, options: Options, files: FilePolicy, timeout: float | None = None) -> None:
        versions = file.graph_def.versions
        if versions.min_consumer > GRAPH_VERSION or GRAPH_VERSION in versions.bad_consumers:
            raise errors.InvalidArgumentError(
                f"{file.path!r} needs a reader of graph version {versions.min_consumer} or later that it does not "
                f"list as bad, and this one has version {GRAPH_VERSION}; upgrade Tensorlet"
            )
        self.file = file
        self.timeout = timeout
        self.meta_graph = file.meta_graph or proto.MetaGraphDef()
        self.graph = read_graph(file.graph_def, normalize)
        self.graph.library.object_graph = self.meta_graph.object_graph_def
        self.graph.library.keeps_devices = False
        weakref.finalize(self, self.graph.library.clear_cache).atexit = False
        self.env = compiling_environment(options, files=files)
        # An iterator there holds functions that were compiled for this environment, and perhaps threads.
        weakref.finalize(self, self.env.node_state.clear).atexit = False
        self.assets = list(self._read_assets())
        """Each tensor that names an asset, with the path to feed to it."""
        # What runs only once is not worth compiling.
        self._interpreter = interpreting_environment(resources=self.env.resources, files=files)
        self._interpreter.node_state = self.env.node_state
        self._interpreter.services[Environment] = self.env  # But a dataset that it makes goes on calling functions.
        self._handles: dict[str, Array] = {}
        self._refusals: dict[str, str] = {}
        """For the nodes behind an initialiser that could not run, the reason."""
        self.restorers: list[Closure] = []
        """The functions that restored the checkpoint."""
        self.object_values: dict[int, Array] = {}
        """By id, what the saved objects that have been used so far stand for."""

    @functools.cached_property
    def snapshot(self) -> Snapshot:
        """The model's weights and assets, in memory. Its files are not read again."""
        snapshot = Snapshot(self.file, self.env.files)
        self.env.files.assets = snapshot.readable_assets
        return snapshot

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self.snapshot.checkpoint

    def initialize(self) -> None:
        saver, checkpoint = self.meta_graph.saver_def, self.checkpoint
        if checkpoint is not None and saver.restore_op_name:
            prefix = {saver.filename_tensor_name: dtypes.box(as_bytes(checkpoint.prefix))}
            self._interpreter.services[OpenCheckpoints] = OpenCheckpoints({checkpoint.prefix: checkpoint})
            self.restorers = self._run_supported(saver.restore_op_name, prefix)
        elif checkpoint is not None:
            self._restore_by_name(checkpoint)
        self._restore_from_objects()
        if checkpoint is not None:
            checkpoint.hand_over(held for handle in self.handles if isinstance(held := handle.item(), Var))
            self._release_decoded(checkpoint)
        for target in self._initializers():
            self._run_supported(target, {})

    @functools.cached_property
    def restored_by_key(self) -> dict[str, Array]:
        """The handles that the restore op filled, by checkpoint key."""
        return sharing.restored_by_key(self.restorers)

    def links(self, is_kept: Callable[[object], bool]) -> Links:
        """The links to those resources that `is_kept` accepts."""

        def kept(handles: Mapping[Any, Array]) -> dict[Any, Array]:
            return {key: held for key, held in list(handles.items()) if held.shape == () and is_kept(held.item())}

        by_node = kept(self._handles)
        return Links(
            by_node,
            kept(self.restored_by_key),
            kept(self.object_values),
            {key: resource for key, resource in self.env.resources.items().items() if is_kept(resource)},
            None if self.checkpoint is None else self.checkpoint.detached(),
            self._refusals,
            is_complete=len(by_node) == len(self._handles),
        )

    def resume(self, snapshot: Snapshot, links: Links) -> None:
        """In place of `initialize`, takes over another's resources. The initialisers make those that were left out."""
        self.snapshot, snapshot.checkpoint = snapshot, links.checkpoint
        self._handles, self.restored_by_key, self.object_values = links.by_node, links.by_key, links.by_object
        self._refusals = links.refusals
        for key, resource in links.by_shared_name.items():
            self.env.resources.get_or_create(*key, dtypes.box(resource).item)
        for target in () if links.is_complete else self._initializers():
            self._run_supported(target, {})

    def prune(
        self,
        feeds: Sequence[str],
        fetches: Sequence[str],
        targets: Sequence[str] = (),
        *,
        feed_dtypes: Mapping[str, DType] | None = None,
    ) -> Closure:
        """As the graph's own `prune`, with its variables, its tables and the paths of its assets captured."""
        fed = set(map(parse_edge, feeds))
        assets = {name: path for name, path in self.assets if parse_edge(name) not in fed}
        names = [*feeds, *assets, *fetches, *targets]
        graph = InlinedGraph(self.graph, names) if is_inside_call(self.graph, names) else self.graph
        function = graph.prune([*feeds, *assets], fetches, targets, feed_dtypes=feed_dtypes)
        closure = lift(function, list(assets.values()), self.handle)
        self.require_initialized(closure.captures)
        return closure

    def require_initialized(self, captures: Sequence[Array]) -> None:
        """Refuses resources whose initialiser could not run."""
        captured = set(map(id, captures))
        for name, reason in self._refusals.items():
            if id(self._handles.get(name)) in captured:
                raise errors.UnimplementedError(f"{name!r} could not be initialised: {reason}")

    def with_advice(self, error: errors.FailedPreconditionError) -> errors.OpError:
        """A graph that was copied without its weights fails only when it reads a variable."""
        if self.file.checkpoint is not None or "uninitialized" not in error.message:
            return error
        weights = "variables folder" if self.file.kind == "saved_model" else "checkpoint"
        return errors.FailedPreconditionError(
            f"{error.message}. There is no {weights} beside {self.file.path!r}; name the weights with checkpoint="
        )

    def run_once(self, function: Function, *arrays: Array) -> list[Array]:
        """Reading weights and vocabularies takes as long as it takes. The timeout applies to what may never end."""
        require_ops(function.op_types)
        ops = map(registry.lookup, function.op_types if self.timeout else ())
        may_loop = any(op.tags & Tag.BLOCKS or (op.function_attrs and op.kind is not Kind.CALL) for op in ops)
        with Step(self.timeout if may_loop else None):
            return self._interpreter.prepare(function)(*arrays)

    def handle(self, node: Node) -> Array:
        """The resource that a node of the graph stands for."""
        if node.name not in self._handles:
            op = registry.lookup(node.op)
            if node.inputs or op.function_attrs:
                [handle] = self.run_once(self.graph.prune([], [node.name]))
            else:
                try:
                    [handle] = bind_kernel(op, node.attrs, self._interpreter, node)()
                except KERNEL_ERRORS as error:
                    raise explain(error, op, node) from None
            self._handles.setdefault(node.name, handle)
        return self._handles[node.name]

    @property
    def handles(self) -> list[Array]:
        """The resources that have been used so far, which includes all that were initialised."""
        return list(self._handles.values())

    def variable_nodes(self) -> list[Node]:
        graph = self.graph
        return [graph.node(name) for name, node in graph.definitions.items() if kind_of(node.op) is Kind.VARIABLE]

    def collection(self, name: str) -> proto.CollectionDef:
        collections = self.meta_graph.collection_def
        return collections[name] if name in collections else proto.CollectionDef()

    def listed_variables(self, collection: str) -> list[proto.VariableDef]:
        try:
            return [proto.VariableDef.FromString(data) for data in self.collection(collection).bytes_list.value]
        except DecodeError:
            raise errors.DataLossError(f"the collection {collection!r} of {self.file.path!r} is damaged") from None

    def _read_assets(self) -> Iterator[tuple[str, Array]]:
        for asset in declared_assets(self.meta_graph, self.file.path):
            yield asset.tensor_info.name, dtypes.box(as_bytes(fs.join(self.file.assets_folder, asset.filename)))

    def named_variables(self) -> Iterator[tuple[Node, str, str]]:
        """Each variable with its key and slice in the checkpoint of a graph that has no saver."""
        slices = {parse_edge(v.variable_name)[0]: v.save_slice_info_def for v in self.listed_variables("variables")}
        for node in self.variable_nodes():
            if (info := slices.get(node.name)) and info.full_name:
                extents = ":".join(map("{},{}".format, info.var_offset, info.var_shape))
                yield node, info.full_name, " ".join([*map(str, info.full_shape), extents])
            else:
                yield node, node.name, ""

    def _restore_by_name(self, stored: Checkpoint) -> None:
        for node, key, part in self.named_variables():
            if key in stored:
                variable = self.handle(node).item()
                if stored.dtype(key) is not variable.dtype:
                    raise errors.InvalidArgumentError(
                        f"{key!r} is {stored.dtype(key)} in {stored.prefix!r}, not {variable.dtype}"
                    )
                variable.assign(stored.read(key, part))

    def _restore_from_objects(self) -> None:
        """Restores the variables that signatures read and the restore op left out, as the object graph keys them.

        Keras 3 gives each weight two nodes, of which the saver knows one. Here the two become one variable.
        """
        nodes = self.graph.definitions
        left_out = {name for name, node in nodes.items() if node.op == "VarHandleOp" and name not in self._handles}
        objects = self.meta_graph.object_graph_def.nodes
        if not left_out or not objects or (checkpoint := self.checkpoint) is None:
            return
        keys, restored = sharing.checkpoint_keys(objects, checkpoint), self.restored_by_key
        for object_id, node in sharing.passed_to_calls(self.graph).items():
            key = keys.get(object_id)
            if node.name not in left_out or key is None or key not in checkpoint:
                continue
            if checkpoint.dtype(key) is not node.attrs["dtype"]:
                raise errors.InvalidArgumentError(f"{key!r} is {checkpoint.dtype(key)}, not {node.attrs['dtype']}")
            if key in restored and isinstance(restored[key].item(), Var):
                name = node.attrs["shared_name"] or node.name
                self.env.resources.get_or_create(node.attrs["container"], name, restored[key].item)
                self._handles[node.name] = restored[key]
            else:
                self.handle(node).item().assign(checkpoint[key])

    def _release_decoded(self, checkpoint: Checkpoint) -> None:
        """Frees the stored bytes of string variables and tables, which hold their own copy and are saved from it."""
        large = set(checkpoint.held(_MIN_RELEASED_BYTES)) - {sharing.OBJECT_GRAPH_KEY}
        if large and self.meta_graph.saver_def.save_tensor_name:
            checkpoint.release(large.intersection(self.restored_by_key))

    def _initializers(self) -> Sequence[str]:
        """The model's own init op or else, as in TensorFlow's loader, those of its local variables and tables."""
        if _INIT_SIGNATURE in self.meta_graph.signature_def:
            return [output.name for output in self.meta_graph.signature_def[_INIT_SIGNATURE].outputs.values()]
        for name in _INIT_COLLECTIONS:
            if listed := self.collection(name).node_list.value:
                return listed
        local = [variable.initializer_name for variable in self.listed_variables("local_variables")]
        # A training graph may expect its user to feed an initialiser.
        targets = [name for name in [*local, *self.collection("table_initializer").node_list.value] if name]
        return [name for name in targets if not self._needs_feeds(name)]

    def _needs_feeds(self, target: str) -> bool:
        assets = {parse_edge(name)[0] for name, _ in self.assets}
        names = [n.name for n in self.upstream(target) if kind_of(n.op) is Kind.PLACEHOLDER and n.name not in assets]
        return any(not self.graph.node(name).inputs for name in names)

    def upstream(self, target: str) -> list[proto.NodeDef]:
        found: dict[str, proto.NodeDef] = {}
        queue = [target]
        for text in queue:
            name = parse_edge(text.removeprefix("^"))[0]
            if name not in found and name in self.graph.definitions:
                found[name] = self.graph.definitions[name]
                queue += found[name].input
        return list(found.values())

    def _run_supported(self, target: str, feeds: Mapping[str, Array]) -> list[Closure]:
        """An initialiser with ops that we lack is left out, and only what needs its resources is refused later."""
        try:
            closure = self.prune(list(feeds), [], [target])
        except errors.UnimplementedError as error:
            node = self.graph.node(parse_edge(target)[0])
            if node.op == "NoOp":
                return [closure for control in node.controls for closure in self._run_supported(control, feeds)]
            logs.get_logger(__name__).info("The initialiser %r was not run: %s", target, error.message)
            self._refusals.update((message.name, error.message) for message in self.upstream(target))
            return []
        self.run_once(closure.function, *feeds.values(), *closure.captures)
        return [closure]
