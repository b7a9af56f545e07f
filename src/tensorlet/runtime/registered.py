"""The functions that a context knows by name."""

import threading
from dataclasses import dataclass
from typing import Any

from tensorlet import proto
from tensorlet.compiler import v1
from tensorlet.core import errors, registry
from tensorlet.core.ir import Function
from tensorlet.formats.graph import Library, write_function
from tensorlet.formats.graph.library import Bindings
from tensorlet.formats.graph.messages import as_message


@dataclass
class _Entry:
    definition: proto.FunctionDef
    function: Function | None
    """None for one that came as a FunctionDef: it is read at the call, when its callees are there too."""
    count: int = 1


class RegisteredFunctions:
    """The function registry of a context. `name in functions` says whether it has one; `Context.run` calls it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._entries: dict[str, _Entry] = {}
        self._library = Library(normalize=v1.normalize)

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def add(self, function: Any) -> str:
        """Registers a FunctionDef, its bytes, a concrete function or a graph's function, and returns its name.

        Adding the same definition again is counted, and needs one more `remove`.
        """
        entry = _entry(function)
        name: str = entry.definition.signature.name
        with self._lock:
            if not name or registry.find(name):
                raise errors.InvalidArgumentError(f"a function cannot be named {name!r}: it is empty or names an op")
            present = self._entries.setdefault(name, entry)
            if present.definition != entry.definition:
                raise errors.InvalidArgumentError(f"a different function is already registered as {name!r}")
            present.count += present is not entry
            self._library.definitions[name] = present.definition
        return name

    def remove(self, name: str) -> None:
        with self._lock:
            if name not in self._entries:
                raise errors.InvalidArgumentError(f"there is no function {name!r} to remove")
            self._entries[name].count -= 1
            if not self._entries[name].count:
                del self._entries[name]
                self._library = Library(normalize=v1.normalize)  # Forgets what it has parsed under that name.
                self._library.definitions.update((key, entry.definition) for key, entry in self._entries.items())

    def function_def(self, name: str) -> proto.FunctionDef:
        return proto.FunctionDef.FromString(self._lookup(name).definition.SerializeToString())

    def stack_traces(self, name: str) -> dict[str, str]:
        """Where each node was made, by node name. A FunctionDef holds no stacks."""
        function = self._lookup(name).function
        stacks = {node.name: (node.origin or node).stack for node in function.body.nodes} if function else {}
        return {node: str(stack) for node, stack in stacks.items() if stack is not None}

    def _lookup(self, name: str) -> _Entry:
        entry = self._entries.get(name)
        if entry is None:
            raise errors.NotFoundError(f"{name!r} is neither an op nor a registered function")
        return entry

    def get(self, name: str, attrs: Bindings | None = None) -> Function:
        return self._lookup(name).function or self._library.get(name, attrs)


def _entry(source: Any) -> _Entry:
    function = getattr(source, "ir_function", source)
    if isinstance(function, Function):
        return _Entry(write_function(function), function)
    return _Entry(as_message(proto.FunctionDef, source), None)
