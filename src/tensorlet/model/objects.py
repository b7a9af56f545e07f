"""The object graph of a TF2 SavedModel: its nodes, and the resources and constants that they stand for."""

import functools
import threading
from collections.abc import Sequence
from typing import NamedTuple

from tensorlet import proto
from tensorlet.core import dtypes, errors, forks
from tensorlet.core.dtypes import Array
from tensorlet.core.ir import Node
from tensorlet.core.registry import Kind
from tensorlet.core.resources import Var
from tensorlet.core.tensor_proto import decode_shape
from tensorlet.formats.graph.nodes import parse_edge
from tensorlet.model import sharing
from tensorlet.model.closure import Closure
from tensorlet.model.stored_model import StoredModel


class Declared(NamedTuple):
    """A variable as the file declares it. `name` is without the ":0"."""

    storage: Var
    name: str
    trainable: bool


class ObjectGraph:
    """The saved objects by id. A model from TF1 has none."""

    def __init__(self, stored: StoredModel) -> None:
        self.stored = stored
        self._saved = stored.meta_graph.object_graph_def
        self.is_empty = not self._saved.nodes
        self._lock = threading.RLock()
        self._values = stored.object_values
        forks.reset_in_children(self)

    def reset_after_fork(self) -> None:
        self._lock = threading.RLock()

    def children(self, object_id: int) -> dict[str, int]:
        return {child.local_name: child.node_id for child in self.node(object_id).children}

    def kind(self, object_id: int) -> str:
        return self.node(object_id).WhichOneof("kind") or ""

    def ids(self, kind: str) -> list[int]:
        return [object_id for object_id, node in enumerate(self._saved.nodes) if node.WhichOneof("kind") == kind]

    def declared_variables(self) -> list[Declared]:
        if not self.is_empty:
            saved = {object_id: self.node(object_id).variable for object_id in self.ids("variable")}
            return [Declared(self.value(key).item(), v.name or "Variable", v.trainable) for key, v in saved.items()]
        stored = self.stored
        trainable = {parse_edge(v.variable_name)[0] for v in stored.listed_variables("trainable_variables")}
        has_lists = bool(trainable or stored.listed_variables("variables"))
        found = {node.name: stored.handle(node).item() for node in stored.variable_nodes()}
        return [Declared(v, name, name in trainable if has_lists else v.dtype.is_floating) for name, v in found.items()]

    def node(self, object_id: int) -> proto.SavedObject:
        if not 0 <= object_id < len(self._saved.nodes):
            raise errors.DataLossError(f"{self.stored.file.path!r} refers to an object {object_id} that it lacks")
        return self._saved.nodes[object_id]

    def concrete(self, name: str) -> proto.SavedConcreteFunction:
        if name not in self._saved.concrete_functions:
            raise errors.DataLossError(f"{self.stored.file.path!r} refers to a function {name!r} that it lacks")
        return self._saved.concrete_functions[name]

    def closure(self, name: str) -> Closure:
        function = self.stored.graph.library.get(name)
        closure = Closure(function, [self.value(captured) for captured in self.concrete(name).bound_inputs])
        storage = [param.fact.dtype.numpy for param in function.params[closure.arity :]]
        if closure.arity < 0 or storage != [value.dtype for value in closure.captures]:
            raise errors.InvalidArgumentError(f"{function!r} does not take the objects that it captured")
        self.stored.require_initialized(closure.captures)
        return closure

    def value(self, object_id: int) -> Array:
        """What a function that captured the object is passed: a handle, a constant or a path."""
        with self._lock:
            if object_id not in self._values:
                self._values[object_id] = self._find_value(object_id)
            return self._values[object_id]

    def _find_value(self, object_id: int) -> Array:
        node, kind = self.node(object_id), self.kind(object_id)
        if kind == "constant" and (constant := self.stored.graph.node(node.constant.operation)).kind is Kind.CONSTANT:
            return constant.attrs["value"]  # type: ignore[no-any-return]
        if kind == "asset" and 0 <= node.asset.asset_file_def_index < len(self.stored.assets):
            return self.stored.assets[node.asset.asset_file_def_index][1]
        if kind not in ("variable", "resource"):
            raise errors.UnimplementedError(f"a function captured object {object_id}, a {kind} without a value")
        source = self._passed_to_calls.get(object_id)
        handle = None if source is None else self.stored.handle(source)
        if handle is None and (key := self.checkpoint_keys.get(object_id)):
            handle = self.stored.restored_by_key.get(key, self.stored.restored_by_key.get(f"{key}-keys"))
        if kind == "variable":
            is_shared = handle is not None and isinstance(handle.item(), Var)
            return handle if handle is not None and is_shared else self._own_variable(object_id)
        return self._own_resource(object_id) if handle is None else handle

    def _own_variable(self, object_id: int) -> Array:
        """Storage for a variable that the graph does not know of."""
        saved, checkpoint = self.node(object_id).variable, self.stored.checkpoint
        var = Var(saved.name, dtypes.from_number(saved.dtype), decode_shape(saved.shape))
        key = self.checkpoint_keys.get(object_id)
        if key and checkpoint and key in checkpoint and checkpoint.dtype(key) is var.dtype:
            var.assign(checkpoint[key])
        return dtypes.box(var)

    def _own_resource(self, object_id: int) -> Array:
        """Makes a table that the graph does not know of, with the functions that were saved with it."""
        children = self.children(object_id)
        self._values[object_id] = dtypes.box(None)  # Its own creator must not be able to ask for it for ever.
        try:
            made = self._call_without_arguments(children.get("_create_resource"))
        finally:
            del self._values[object_id]
        if len(made) != 1:
            raise errors.UnimplementedError(f"the resource {object_id} was saved without a way to create it")
        self._values[object_id] = made[0]
        try:
            self._call_without_arguments(children.get("_initialize"))
        finally:
            del self._values[object_id]
        return made[0]

    def _call_without_arguments(self, object_id: int | None) -> Sequence[Array]:
        names = () if object_id is None else self.node(object_id).function.concrete_functions
        if not names or (closure := self.closure(names[0])).arity:
            return []
        return self.stored.run_once(closure.function, *closure.captures)

    @functools.cached_property
    def _passed_to_calls(self) -> dict[int, Node]:
        return sharing.passed_to_calls(self.stored.graph)

    @functools.cached_property
    def checkpoint_keys(self) -> dict[int, str]:
        return sharing.checkpoint_keys(self._saved.nodes, self.stored.checkpoint)
