"""`tl.load`, and the model that it gives."""

import contextlib
import math
from collections.abc import Iterable

from tensorlet import fs
from tensorlet.compiler import Options
from tensorlet.core import errors
from tensorlet.core.resources import Var
from tensorlet.formats.graph.nodes import parse_edge
from tensorlet.formats.model_file import open_model
from tensorlet.model.objects import ObjectGraph, RestoredObject
from tensorlet.model.residence import Declared, Residence
from tensorlet.model.saving.resaving import save_loaded
from tensorlet.model.signatures import Port, Signature, Signatures
from tensorlet.model.stored_model import StoredModel
from tensorlet.model.trust import ModelFiles
from tensorlet.runtime.variable import Variable


class Model(RestoredObject):
    """A loaded model. One from TF2 also has the attributes and functions of the object that was saved."""

    def __init__(self, stored: StoredModel) -> None:
        self._stored = stored
        self._has_objects = bool(stored.meta_graph.object_graph_def.nodes)
        self._residence = Residence(stored, self._declared_variables)
        objects = ObjectGraph(self._residence)
        super().__init__(objects, objects.children(0) if self._has_objects else {})
        self.signatures = Signatures(self._residence)
        if not self._residence.is_local:
            handles = list(map(objects.value, objects.ids("variable")))
            for number in objects.ids("resource"):
                # Files hold stand-ins that nothing can create. As on the CPU, only using one is an error.
                with contextlib.suppress(errors.InvalidArgumentError, errors.UnimplementedError):
                    handles.append(objects.value(number))
            for handle in [*handles, *stored.handles]:
                self._residence.place(handle)

    @property
    def variables(self) -> list[Variable]:
        """The saved object's own list, as Keras models have one, or else all of the model's variables."""
        return self._own_list("variables") or list(self._residence.variables.values())

    @property
    def trainable_variables(self) -> list[Variable]:
        if "trainable_variables" in self._children:
            return self._own_list("trainable_variables")
        return [variable for variable in self.variables if variable.trainable]

    def prune(
        self, feeds: str | Iterable[str], fetches: str | Iterable[str], *, targets: str | Iterable[str] = ()
    ) -> Signature:
        """The function from some tensors of the graph to others, which also runs the nodes in `targets`."""
        inputs, outputs = ({name: Port([name]) for name in _names(names)} for names in (feeds, fetches))
        signature = Signature(
            self._residence, "the pruned function", inputs, outputs, targets=_names(targets), positional=True
        )
        _ = signature._function  # A wrong name or a missing op is reported now.
        return signature

    def save(self, path: fs.AnyPath) -> None:
        """Writes a SavedModel with the present values. A model at that path is replaced once the new one is whole."""
        save_loaded(self._residence, self._objects, path)

    def _own_list(self, name: str) -> list[Variable]:
        saved = self._objects.restore(self._children[name], name) if name in self._children else None
        return [item for item in saved if isinstance(item, Variable)] if isinstance(saved, list | tuple) else []

    def _declared_variables(self) -> list[Declared]:
        if self._has_objects:
            return self._objects.declared_variables()
        stored = self._stored
        trainable = {parse_edge(v.variable_name)[0] for v in stored.listed_variables("trainable_variables")}
        has_lists = bool(trainable or stored.listed_variables("variables"))
        declared = []
        for node in stored.variable_nodes():
            var: Var = stored.handle(node).item()
            declared.append(Declared(var, node.name, node.name in trainable if has_lists else var.dtype.is_floating))
        return declared

    def __repr__(self) -> str:
        return f"<model {self._stored.file.path!r} with the signatures {errors.choices(self.signatures)}>"


def _names(names: str | Iterable[str]) -> list[str]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise errors.InvalidArgumentError(f'expected names such as "x:0", got {names!r:.80}')
    return listed


def open_stored(
    path: fs.AnyPath,
    tags: str | Iterable[str] | None = None,
    *,
    checkpoint: fs.AnyPath | None = None,
    backend: str = "auto",
    threads: int | None = None,
    timeout: float | None = None,
    allow_files: bool = False,
) -> StoredModel:
    """Reads the graph, and runs none of it."""
    options = Options(backend, threads)
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
        raise errors.InvalidArgumentError(f"timeout must be a positive number of seconds, not {timeout!r}")
    file = open_model(path, tags, checkpoint)
    files = ModelFiles(file, named_checkpoint=checkpoint is not None, allow_all=allow_files)
    return StoredModel(file, options, files, timeout)


def load(
    path: fs.AnyPath,
    tags: str | Iterable[str] | None = None,
    *,
    checkpoint: fs.AnyPath | None = None,
    backend: str = "auto",
    threads: int | None = None,
    timeout: float | None = None,
    allow_files: bool = False,
) -> Model:
    """Loads a SavedModel, a GraphDef or a MetaGraph onto the current device.

    `tags` chooses among several graphs, and `checkpoint` names weights other than the model's own. `timeout` bounds
    each call, in seconds. Without `allow_files`, the model's ops read only its own files and write none.
    """
    stored = open_stored(
        path, tags, checkpoint=checkpoint, backend=backend, threads=threads, timeout=timeout, allow_files=allow_files
    )
    stored.initialize()
    return Model(stored)
