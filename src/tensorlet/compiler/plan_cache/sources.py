"""Everything that a program is made from, and the hashes that stand for it."""

import functools
import hashlib
import platform
import string
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tensorlet.compiler.passes.builder import is_named_handle
from tensorlet.core import dtypes, registry
from tensorlet.core.dtypes import Array
from tensorlet.core.environment import Environment
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Edge, Function, Node, Param
from tensorlet.core.kernels import bind_kernel
from tensorlet.core.resources import Var
from tensorlet.ops.lists.values import TensorList

_HASHED_BYTES_PER_SECOND = 1.5e9


class UncacheableError(Exception):
    """The program holds something that cannot be written down, or depends on something that cannot be hashed."""


class Sources:
    """An entry refers to these resources and arrays by position, rather than hold copies."""

    def __init__(self, function: Function, facts: Sequence[Fact], env: Environment, backend: str) -> None:
        self.resources: list[Any] = []
        self.arrays: list[Array] = []
        self._env = env
        self._positions: dict[int, int] = {}
        self._versions: dict[Var, int] = {}
        if any(fact.dtype in (dtypes.resource, dtypes.variant) for fact in facts):
            raise UncacheableError
        functions = function.reachable()
        self._functions = {callee: position for position, callee in enumerate(functions)}
        digest = hashlib.sha256(repr((_installation(), backend, facts)).encode())
        for callee in functions:
            digest.update(ascii(self._function(callee)).encode())
        self.structure = digest.hexdigest()[:32]

    def _function(self, function: Function) -> Any:
        """Edges go by position, since the names that the TF1 passes make up differ from one load to the next."""
        body = function.body
        items: list[Param | Node] = [*function.params, *body.nodes]
        numbers = {item.name: number for number, item in enumerate(items)}

        def numbered(edges: Sequence[Edge]) -> Any:
            return [(numbers.get(name), index) for name, index in edges]

        nodes = [(numbered(node.inputs), self._node(node)) for node in body.nodes]
        return [param.fact for param in function.params], nodes, numbered(body.results)

    def _node(self, node: Node) -> Any:
        op, source = registry.lookup(node.op), node.origin or node
        held = None
        if is_named_handle(op, node.inputs, node.attrs):
            held = self._resource(bind_kernel(op, node.attrs, self._env, source)()[0].item())
        # A stateful node's name finds its state. Another's shows only in errors.
        name = (source.scope, source.name) if op.stateful else source.name.rstrip(string.digits)
        return name, node.op, held, [self._attr(value) for value in node.attrs.values()]

    def _attr(self, value: Any) -> Any:
        if isinstance(value, Function):
            return self._functions[value]
        if isinstance(value, np.ndarray):
            return self._array(value)
        return (
            list(map(self._attr, value))
            if isinstance(value, tuple) and value and isinstance(value[0], Function)
            else value
        )

    def _array(self, array: Array) -> Any:
        if not array.dtype.hasobject:
            self.arrays.append(array)
            return array.dtype.str, array.shape
        return array.shape, [item if isinstance(item, bytes) else self._resource(item) for item in array.flat]

    def _resource(self, resource: Any) -> Any:
        if id(resource) in self._positions:
            return self._positions[id(resource)]
        self._positions[id(resource)] = len(self.resources)
        self.resources.append(resource)
        if not isinstance(resource, Var):
            if isinstance(resource, TensorList):  # The passes would look at its items.
                raise UncacheableError
            return type(resource).__name__, getattr(resource, "element", None)
        with resource.lock:
            if resource.volatile or resource.value is None:
                raise UncacheableError
            self._versions[resource] = resource.version
            return resource.dtype, resource.shape, self._array(resource.read())

    def position_of(self, resource: Any) -> int:
        if id(resource) not in self._positions:
            raise UncacheableError
        return self._positions[id(resource)]

    @property
    def hashing_seconds(self) -> float:
        return sum(array.nbytes for array in self.arrays) / _HASHED_BYTES_PER_SECOND

    @functools.cached_property
    def key(self) -> str:
        """Stands for the structure and the arrays' contents."""
        digest = hashlib.sha256()
        for array in self.arrays:
            digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        return f"{self.structure}-{digest.hexdigest()[:32]}"

    def are_unchanged(self) -> bool:
        return all(var.version == version for var, version in self._versions.items())


@functools.cache
def _installation() -> Any:
    """Folded constants depend on this package's code, on NumPy's, and on the vector units that NumPy uses."""
    files = sorted(Path(__file__).parents[2].rglob("*.py"))
    stamps = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]
    # The files may be those of an upgrade that came after this process started, or all bear one fixed time.
    running = sys.modules["tensorlet"].__version__
    return running, stamps, np.__version__, platform.machine(), np.show_config("dicts").get("SIMD Extensions")
