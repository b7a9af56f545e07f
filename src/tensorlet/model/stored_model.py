"""A model file brought to life: its graph, with variables restored and tables filled."""

import logging
from collections.abc import Iterable, Mapping, Sequence

from tensorlet import fs, proto
from tensorlet.compiler import Options, compiling_environment, with_constants
from tensorlet.compiler.v1 import normalize
from tensorlet.core import dtypes, errors, registry
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.environment import FilePolicy
from tensorlet.core.ir import Function
from tensorlet.core.kernels import bind_kernel, interpreting_environment
from tensorlet.core.resources import Var
from tensorlet.core.signature import as_bytes
from tensorlet.formats.checkpoint import open_checkpoint
from tensorlet.formats.graph import read_graph
from tensorlet.formats.graph.nodes import parse_edge
from tensorlet.formats.model_file import ModelFile

_log = logging.getLogger(__name__)

_INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op", "serving_init_op", "table_initializer")


class StoredModel:
    def __init__(self, file: ModelFile, options: Options, files: FilePolicy) -> None:
        self.file = file
        self.meta_graph = file.meta_graph or proto.MetaGraphDef()
        self.graph = read_graph(file.graph_def, normalize)
        self.graph.library.object_graph = self.meta_graph.object_graph_def
        self.env = compiling_environment(options, files=files)
        self.assets = dict(self._read_assets())
        """The path to feed to each tensor that names an asset."""
        # What runs only once is not worth compiling.
        self._interpreter = interpreting_environment(resources=self.env.resources, files=files)
        self._interpreter.node_state = self.env.node_state

    def initialize(self) -> None:
        if self.file.checkpoint is not None:
            self._restore(self.file.checkpoint)
        for target in self._initializers():
            self._run_what_can(target, {})

    def prune(
        self,
        feeds: Sequence[str],
        fetches: Sequence[str],
        targets: Sequence[str] = (),
        *,
        feed_dtypes: Mapping[str, DType] | None = None,
    ) -> Function:
        """As the graph's own `prune`, with the assets' paths filled in."""
        fed = set(map(parse_edge, feeds))
        assets = {name: path for name, path in self.assets.items() if parse_edge(name) not in fed}
        function = self.graph.prune([*feeds, *assets], fetches, targets, feed_dtypes=feed_dtypes)
        paths = {len(feeds) + n: dtypes.box(as_bytes(path)) for n, path in enumerate(assets.values())}
        return with_constants(function, paths) if paths else function

    def run_once(self, feeds: Mapping[str, Array], fetches: Sequence[str], targets: Sequence[str] = ()) -> list[Array]:
        return self._interpreter.prepare(self.prune(list(feeds), fetches, targets))(*feeds.values())

    def collection(self, name: str) -> proto.CollectionDef:
        collections = self.meta_graph.collection_def
        return collections[name] if name in collections else proto.CollectionDef()

    def _read_assets(self) -> Iterable[tuple[str, str]]:
        listed = self.collection("saved_model_assets").any_list.value
        for asset in self.meta_graph.asset_file_def or [proto.AssetFileDef.FromString(item.value) for item in listed]:
            yield asset.tensor_info.name, fs.join(self.file.folder, "assets", asset.filename)

    def _restore(self, prefix: str) -> None:
        saver = self.meta_graph.saver_def
        if saver.restore_op_name:
            self._run_what_can(saver.restore_op_name, {saver.filename_tensor_name: dtypes.box(as_bytes(prefix))})
            return
        # Without a saver, as in TF1 Hub modules and plain graphs, the checkpoint's keys are the variables' names.
        policy = self.env.files
        stored = open_checkpoint(prefix, permit=None if prefix in policy.checkpoints else policy.check_read)
        stored.prefetch()
        for name, node in self.graph.definitions.items():
            if node.op in ("VarHandleOp", "VariableV2", "Variable") and name in stored:
                variable = self.variable(name)
                if stored.dtype(name) is not variable.dtype:
                    raise errors.InvalidArgumentError(
                        f"{name!r} is {stored.dtype(name)} in {prefix!r}, not {variable.dtype}"
                    )
                variable.assign(stored[name])

    def variable(self, node_name: str) -> Var:
        """The variable that a node of the graph stands for."""
        node = self.graph.node(node_name)
        handle = bind_kernel(registry.lookup(node.op), node.attrs, self.env, node)()[0]
        return handle.item()  # type: ignore[no-any-return]

    def _initializers(self) -> Sequence[str]:
        if _INIT_SIGNATURE in self.meta_graph.signature_def:
            return [output.name for output in self.meta_graph.signature_def[_INIT_SIGNATURE].outputs.values()]
        return next(filter(None, (self.collection(name).node_list.value for name in _INIT_COLLECTIONS)), [])

    def _run_what_can(self, target: str, feeds: Mapping[str, Array]) -> None:
        """An initialiser with ops that we lack is left out, so that the parts of the model without them still work."""
        try:
            function = self.prune(list(feeds), [], [target])
        except errors.UnimplementedError as error:
            node = self.graph.node(parse_edge(target)[0])
            if node.op != "NoOp":
                _log.warning("the initialiser %r was not run: %s", target, error.message)
            for control in node.controls if node.op == "NoOp" else ():
                self._run_what_can(control, feeds)
            return
        self._interpreter.prepare(function)(*feeds.values())
