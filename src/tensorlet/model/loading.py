"""`tl.load`, and the model that it gives."""

import contextlib
import copyreg
import math
from collections.abc import Iterable
from typing import Any

from tensorlet import fs
from tensorlet.compiler import Options
from tensorlet.core import errors
from tensorlet.core.dtypes import resource
from tensorlet.core.specs import TensorSpec
from tensorlet.formats.graph.inlining import InlinedGraph, is_inside_call
from tensorlet.formats.model_file import open_model
from tensorlet.model.placement import ResourcePlacement
from tensorlet.model.restored import RestoredObject, Restorer, saved_child
from tensorlet.model.signatures import Port, Signature, Signatures
from tensorlet.model.stored_model import StoredModel
from tensorlet.model.trust import ModelFiles
from tensorlet.runtime.variable import Variable

_MAX_READS = 3


def _reduce(placement: ResourcePlacement) -> tuple[Any, ...]:
    from tensorlet.model import pickling

    return pickling.reduce(placement)


copyreg.pickle(ResourcePlacement, _reduce)


class Model(RestoredObject):
    """A loaded model. One from TF2 also has the attributes and functions of the object that was saved."""

    def __init__(self, source: StoredModel | ResourcePlacement) -> None:
        self._placement = ResourcePlacement(source) if isinstance(source, StoredModel) else source
        objects = self._placement.objects
        super().__init__(Restorer(self._placement), {} if objects.is_empty else objects.children(0))
        for name in self._children.keys() & {"close", "tensors"}:
            vars(self)[name] = saved_child(self, name)  # The saved object's own comes first. `with` still closes.
        self.signatures = Signatures(self._placement)
        if not self._placement.is_local:
            handles = list(map(objects.value, objects.ids("variable")))
            for number in objects.ids("resource"):
                # Files hold stand-ins that nothing can create. As on the CPU, only using one is an error.
                with contextlib.suppress(errors.InvalidArgumentError, errors.UnimplementedError):
                    handles.append(objects.value(number))
            for handle in [*handles, *objects.stored.handles]:
                self._placement.place(handle)

    @property
    def variables(self) -> list[Variable]:
        """The saved object's own list, as Keras models have one, or else all of the model's variables."""
        return self._own_list("variables") or list(self._placement.variables.values())

    @property
    def trainable_variables(self) -> list[Variable]:
        """Those that were trainable when the model was saved, without those that have been frozen since."""
        is_listed = "trainable_variables" in self._children
        return [v for v in (self._own_list("trainable_variables") if is_listed else self.variables) if v.trainable]

    def tensors(self, signature: str = "serving_default") -> dict[str, TensorSpec]:
        """The tensors that a signature computes, in order, with those inside its calls. `prune` takes these names."""
        return self._specs(self.signatures[signature].fetches)

    def _specs(self, roots: Iterable[str]) -> dict[str, TensorSpec]:
        facts = InlinedGraph(self._placement.stored.graph, roots).facts().items()
        return {name: TensorSpec(fact.shape, fact.dtype, name) for name, fact in facts if fact.dtype is not resource}

    def prune(
        self, feeds: str | Iterable[str], fetches: str | Iterable[str], *, targets: str | Iterable[str] = ()
    ) -> Signature:
        """The function from some tensors of the graph to others, which also runs the nodes in `targets`."""
        fed, fetched = _names(feeds), _names(fetches)
        specs = self._specs([*fed, *fetched]) if is_inside_call(self._placement.stored.graph, [*fed, *fetched]) else {}
        inputs, outputs = ({name: Port([name], specs.get(name)) for name in names} for names in (fed, fetched))
        signature = Signature(
            self._placement, "the pruned function", inputs, outputs, targets=_names(targets), positional=True
        )
        _ = signature.bound_call  # A wrong name or a missing op is reported now.
        return signature

    def save(self, path: fs.AnyPath) -> None:
        """Writes a SavedModel with the present values. It replaces a model at that path, and no other file."""
        from tensorlet.model.saving.resaving import save_loaded

        save_loaded(self._placement, path)

    def close(self) -> None:
        """Frees its weights, plans and files now. Its functions and variables fail from then on."""
        self._placement.close()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *exception: object) -> None:
        self._placement.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._placement,)

    def _own_list(self, name: str) -> list[Variable]:
        saved = saved_child(self, name) if name in self._children else None
        return [item for item in saved if isinstance(item, Variable)] if isinstance(saved, list | tuple) else []

    def __repr__(self) -> str:
        kind = "closed model" if self._placement.is_closed else "model"
        return f"<{kind} {self._placement.path!r} with the signatures {errors.choices(self.signatures)}>"


def stored_model(model: Model) -> StoredModel:
    """The graph and state behind a model. Not a member, as those share their names with the saved attributes."""
    return model._placement.stored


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
    graph_only: bool = False,
) -> StoredModel:
    """Reads a model's files, and runs none of it. With `graph_only`, the weights and assets wait for `initialize`."""
    options = Options(backend, threads)
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
        raise errors.InvalidArgumentError(f"timeout must be a positive number of seconds, not {timeout!r}")

    def read() -> StoredModel:
        file = open_model(path, tags, checkpoint)
        files = ModelFiles(file, named_checkpoint=checkpoint is not None, allow_all=allow_files)
        stored = StoredModel(file, options, files, timeout)
        if not graph_only:
            _ = stored.snapshot
        return stored

    for _ in range(_MAX_READS - 1):
        with contextlib.suppress(errors.AbortedError):  # The model was replaced meanwhile.
            return read()
    return read()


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
