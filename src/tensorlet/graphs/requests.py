"""The fetches and feeds of a run, from the forms that users give to names and arrays."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.gradients import IndexedSlices
from tensorlet.core.registry import Kind
from tensorlet.core.tensor import Tensor, to_array
from tensorlet.formats.graph.nodes import parse_edge
from tensorlet.graphs.operation import Operation, Store, find_operation, find_tensor
from tensorlet.runtime.borrowing import Borrowed, may_borrow


def _tensor_name(store: Store, tensor: Any) -> str:
    """A name is taken as it is where it belongs to an op that we lack, so that such a tensor can be fed."""
    if isinstance(tensor, str) and not find_operation(store, tensor).is_understood:
        return "{}:{}".format(*parse_edge(tensor))
    return find_tensor(store, tensor).name


class Fetches:
    """The tensors, variables, operations and names that a run is asked for, as a flat list."""

    def __init__(self, store: Store, leaves: Sequence[Any]) -> None:
        tensors: dict[str, int] = {}
        targets: dict[str, None] = {}
        self._positions: list[list[int]] = []
        for leaf in leaves:
            if isinstance(leaf, Operation) or (isinstance(leaf, str) and parse_edge(leaf)[0] == leaf):
                targets[find_operation(store, leaf).name] = None
                self._positions.append([])
            else:
                parts = (leaf.values, leaf.indices, leaf.dense_shape) if isinstance(leaf, IndexedSlices) else (leaf,)
                self._positions.append([tensors.setdefault(_tensor_name(store, part), len(tensors)) for part in parts])
        self.tensors, self.targets = tuple(tensors), tuple(targets)

    def values(self, results: Sequence[Array]) -> list[Any]:
        """Takes the results for `tensors`. Gives a copy of each leaf's value, and None for an operation."""
        values = []
        for positions in self._positions:
            parts: list[Any] = []
            for position in positions:
                array = results[position]
                parts.append(array.copy() if array.ndim else array[()])
            values.append(parts[0] if len(parts) == 1 else IndexedSlices(*parts) if parts else None)
        return values


def feed_names(store: Store, keys: Collection[Any]) -> tuple[str, ...]:
    names = tuple(_tensor_name(store, key) for key in keys)
    if len(set(names)) < len(names):
        raise errors.BadValueError(f"a tensor is fed twice in {errors.choices(keys)}")
    return names


class Feed:
    """The check of one fed tensor. Values convert within their kind or upwards; if `strict`, only Python's do."""

    def __init__(self, store: Store, name: str, dtype: DType, *, strict: bool, casts: bool = False) -> None:
        self._name, self._dtype, self._strict, self._casts = name, dtype, strict, casts
        self._storage = None if dtype.numpy.hasobject else dtype.numpy
        op = find_operation(store, name)
        # TensorFlow's C layer lets a feed replace a computed tensor of another shape, and its clients do so.
        is_checked = (
            op.is_understood and dtype is not dtypes.resource and (not strict or op.node.kind is Kind.PLACEHOLDER)
        )
        self._tensor = find_tensor(store, name) if is_checked else None
        self._last_shape: object = None

    def accept(self, value: Any) -> Array | Borrowed:
        if type(value) is not np.ndarray or value.dtype is not self._storage:
            array: Array | Borrowed = self._convert(value)
        else:
            array = Borrowed(value) if may_borrow(value) else value.copy()
        if array.shape != self._last_shape:
            if self._tensor is not None and not shapes.compatible(shape := self._tensor.shape, array.shape):
                raise errors.BadValueError(
                    f"cannot feed {self._name!r}: it has the shape {shapes.show(shape)}, but the value has "
                    f"{shapes.show(array.shape)}"
                )
            self._last_shape = array.shape
        return array

    def _convert(self, value: Any) -> Array:
        dtype, is_tensor = self._dtype, isinstance(value, Tensor)
        try:
            if self._casts and self._storage is not None and not is_tensor:
                return np.array(value, self._storage)
            is_typed = is_tensor or (self._strict and hasattr(value, "dtype"))
            if is_typed and (found := value.dtype if is_tensor else to_array(value)[1]) is not dtype:
                raise errors.BadValueError(f"expected {dtype} values, got {found}")
            return value.host_array() if isinstance(value, Tensor) else to_array(value, dtype)[0]
        except errors.InvalidArgumentError as error:
            raise errors.BadValueError(f"cannot feed {self._name!r}: {error.message}") from None
