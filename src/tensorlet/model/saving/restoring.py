"""Restoring an object-based checkpoint: its tree of objects is matched to the program's by the names of the edges.

A saved value whose variable does not exist yet waits, and is restored before that variable is first used.
"""

import contextlib
import threading
import weakref
from typing import Any

from google.protobuf.message import DecodeError

from tensorlet import proto
from tensorlet.core import errors, logs
from tensorlet.core.apply import using
from tensorlet.formats.checkpoint import Checkpoint
from tensorlet.model.saving import trackables, tree
from tensorlet.model.sharing import OBJECT_GRAPH_KEY
from tensorlet.runtime.context import current_context
from tensorlet.runtime.variable import FIRST_USE_HOOKS, Variable

_waiting: list["Restoration"] = []
_lock = threading.RLock()


def retry_restorations() -> None:
    """Gives waiting values to the variables that have appeared since."""
    if _waiting:
        with _lock:
            waiting, _waiting[:] = list(_waiting), []  # Assigning uses variables, which would come back here.
            try:
                for restoration in waiting:
                    restoration.advance()
            finally:
                _waiting[:0] = [restoration for restoration in waiting if restoration.is_waiting]
                FIRST_USE_HOOKS[:] = [retry_restorations] if _waiting else []


class Restoration:
    """The progress of one restore."""

    def __init__(self, checkpoint: Checkpoint, root: Any) -> None:
        self._checkpoint = checkpoint
        self._is_by_name = OBJECT_GRAPH_KEY not in checkpoint
        self._nodes = (_flat_tree if self._is_by_name else saved_tree)(checkpoint).nodes
        self._parents: dict[int, list[int]] = {}
        for parent, node in enumerate(self._nodes):
            for child in node.children:
                self._parents.setdefault(child.node_id, []).append(parent)
        self._unused = {number for number in range(len(self._nodes)) if _keys(self._nodes, {number})}
        self.restored = weakref.WeakValueDictionary[int, Variable]()
        """By `id`."""
        self._owners = [(weakref.ref(root), 0)]
        """The matched objects under which a value may still find its variable."""
        self.advance()
        self.expect_partial = weakref.finalize(self, _log_unused, checkpoint.prefix, self._nodes, self._unused).detach
        """Calling it drops the warning about values that no variable took."""
        with _lock:
            if self.is_waiting:
                _waiting.append(self)
                FIRST_USE_HOOKS[:] = [retry_restorations]

    @property
    def is_waiting(self) -> bool:
        return any(owner() is not None for owner, _ in self._owners)

    @property
    def unused_keys(self) -> list[str]:
        return _keys(self._nodes, self._unused)

    def advance(self) -> None:
        wanted = self._above_unused()
        queue = [(value, number) for owner, number in self._owners if (value := owner()) is not None]
        seen = {(id(value), number) for value, number in queue}
        for value, number in queue:
            if isinstance(value, Variable):
                self._assign(value, number)
                continue
            if isinstance(value, trackables.MutableTable):
                self._fill(value, number)
            parts = (_by_name if self._is_by_name else trackables.restorable_members)(value)
            for child in self._nodes[number].children:
                part = parts.get(child.local_name)
                if part is not None and child.node_id in wanted and (key := (id(part), child.node_id)) not in seen:
                    seen.add(key)
                    queue.append((part, child.node_id))
        wanted, self._owners = self._above_unused(), []
        for value, number in queue:
            if number in wanted and not isinstance(value, Variable):
                with contextlib.suppress(TypeError):  # A list or a dict is reached again through its owner.
                    self._owners.append((weakref.ref(value), number))

    def _above_unused(self) -> set[int]:
        found, queue = set(self._unused), list(self._unused)
        for number in queue:
            queue += (new := set(self._parents.get(number, ())) - found)
            found |= new
        return found

    def _assign(self, variable: Variable, number: int) -> None:
        keys = [value.checkpoint_key for value in self._nodes[number].attributes if value.name == "VARIABLE_VALUE"]
        if keys and number in self._unused and id(variable) not in self.restored:
            self._unused.remove(number)
            self.restored[id(variable)] = variable
            assign_saved(variable, self._checkpoint, keys[0])

    def _fill(self, table: trackables.MutableTable, number: int) -> None:
        keys = [value.checkpoint_key for value in self._nodes[number].attributes if value.name == "table"]
        if keys and number in self._unused:
            self._unused.remove(number)
            with using(current_context()):
                table.restore(self._checkpoint[f"{keys[0]}-keys"], self._checkpoint[f"{keys[0]}-values"])


def saved_tree(checkpoint: Checkpoint) -> proto.TrackableObjectGraph:
    with contextlib.suppress(DecodeError, KeyError, TypeError, ValueError):
        graph = proto.TrackableObjectGraph.FromString(checkpoint[OBJECT_GRAPH_KEY].item())
        if graph.nodes and all(
            0 <= child.node_id < len(graph.nodes) for node in graph.nodes for child in node.children
        ):
            return graph
    raise errors.DataLossError(f"the tree of objects in {checkpoint.prefix!r} is damaged")


def _flat_tree(checkpoint: Checkpoint) -> proto.TrackableObjectGraph:
    """For a checkpoint from TensorFlow 1, whose keys are the names of variables."""
    root: Any = {"children": [{"node_id": number, "local_name": key} for number, key in enumerate(checkpoint, 1)]}
    leaves: Any = [{"attributes": [{"name": "VARIABLE_VALUE", "checkpoint_key": key}]} for key in checkpoint]
    return proto.TrackableObjectGraph(nodes=[root, *leaves])


def _by_name(root: Any) -> dict[str, Variable]:
    return {variable.name.removesuffix(":0"): variable for variable in variables_under(root)}


def _keys(nodes: Any, numbers: set[int]) -> list[str]:
    values = (value for number in sorted(numbers) for value in nodes[number].attributes)
    return [value.checkpoint_key for value in values if value.name != "OBJECT_CONFIG_JSON"]


def _log_unused(prefix: str, nodes: Any, unused: set[int]) -> None:
    if keys := [key for key in _keys(nodes, unused) if not key.startswith("save_counter/")]:
        message = "No variable took these values of %r, which `expect_partial()` accepts: %s"
        logs.get_logger(__name__).warning(message, prefix, errors.choices(keys))


def assign_saved(variable: Variable, checkpoint: Checkpoint, key: str) -> None:
    value, dtype = checkpoint[key], checkpoint.dtype(key)
    if dtype is not variable.dtype or not (variable.shape is None or variable.shape.is_compatible_with(value.shape)):
        raise errors.BadValueError(
            f"{key!r} is {dtype}{list(value.shape)} in {checkpoint.prefix!r}, which does not fit the variable "
            f"{variable.name!r} of {variable.dtype} and shape {variable.shape}"
        )
    with using(current_context()):
        variable.assign(value)


def variables_under(root: Any) -> list[Variable]:
    return [item.value for item in tree.walk(root, trackables.members) if isinstance(item.value, Variable)]
