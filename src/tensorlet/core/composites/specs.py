"""Composite tensors, sparse and ragged, which functions take and return as several plain tensors."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tensorlet.core import dtypes, errors, nest, shapes
from tensorlet.core.apply import convert
from tensorlet.core.dtypes import DType
from tensorlet.core.shapes import Shape, TensorShape
from tensorlet.core.specs import HandleSpec, TensorSpec
from tensorlet.core.tensor import HostTensor, Tensor


class SparseTensor:
    """The `values` at the `indices` of a tensor of shape `dense_shape`, which is otherwise zero."""

    _promised: Shape = None

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        self.indices = convert(indices, dtypes.int64)
        self.values = convert(values)
        self.dense_shape = convert(dense_shape, dtypes.int64)

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def shape(self) -> TensorShape | None:
        """What is known of `dense_shape`."""
        return shapes.public(shapes.merge(self.dense_shape.fact.ints(), self._promised))

    def __repr__(self) -> str:
        return f"SparseTensor(indices={self.indices}, values={self.values}, dense_shape={self.dense_shape})"


class RaggedTensor:
    """Rows of different lengths: row `i` is `values[row_splits[i]:row_splits[i + 1]]`. The values may be ragged."""

    def __init__(self, values: Any, row_splits: Any) -> None:
        self.values: Tensor | RaggedTensor = values if isinstance(values, RaggedTensor) else convert(values)
        self.row_splits = convert(row_splits, dtypes.int64)

    @classmethod
    def from_row_splits(cls, values: Any, row_splits: Any) -> "RaggedTensor":
        return cls(values, row_splits)

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def shape(self) -> TensorShape | None:
        """The number of rows, None for each ragged axis, and the shape of one flat value."""
        inner, [count] = self.values.shape, self.row_splits.shape or [None]
        return None if inner is None else TensorShape((count and count - 1, None, *inner[1:]))

    @property
    def flat_values(self) -> Tensor:
        return self.values.flat_values if isinstance(self.values, RaggedTensor) else self.values

    @property
    def nested_row_splits(self) -> tuple[Tensor, ...]:
        """The row splits of each ragged axis, outermost first."""
        return self.row_splits, *(self.values.nested_row_splits if isinstance(self.values, RaggedTensor) else ())

    def to_list(self) -> list[Any]:
        items = self.values.to_list() if isinstance(self.values, RaggedTensor) else self.values.numpy().tolist()
        return [items[start:stop] for start, stop in itertools.pairwise(self.row_splits.numpy())]

    def __repr__(self) -> str:
        return f"RaggedTensor(values={self.values}, row_splits={self.row_splits})"


@dataclass(frozen=True)
class SparseTensorSpec:
    """The dense shape and the dtype of a sparse tensor."""

    shape: Any = None
    dtype: Any = dtypes.float32

    def __post_init__(self) -> None:
        vars(self).update(shape=shapes.public(shapes.as_shape(self.shape)), dtype=dtypes.as_dtype(self.dtype))

    @property
    def components(self) -> dict[str, TensorSpec]:
        rank = None if self.shape is None else len(self.shape)
        return {
            "indices": TensorSpec([None, rank], dtypes.int64),
            "values": TensorSpec([None], self.dtype),
            "dense_shape": TensorSpec([rank], dtypes.int64),
        }

    def split(self, value: Any) -> list[Any]:
        """Takes anything with the three parts as attributes or keys."""
        parts = [value.get(n) if isinstance(value, Mapping) else getattr(value, n, None) for n in self.components]
        if any(part is None for part in parts):
            raise errors.InvalidArgumentError("expected a sparse tensor, with indices, values and dense_shape")
        return parts

    def join(self, parts: Sequence[Tensor]) -> SparseTensor:
        sparse = SparseTensor(*parts)
        if not isinstance(sparse.dense_shape, HostTensor):
            sparse._promised = self.shape
        return sparse


@dataclass(frozen=True)
class RaggedTensorSpec:
    """The shape and dtype of a ragged tensor. By default every axis but the first is ragged."""

    shape: Any = None
    dtype: Any = dtypes.float32
    ragged_rank: Any = None
    row_splits_dtype: Any = dtypes.int64

    def __post_init__(self) -> None:
        shape = shapes.public(shapes.as_shape(self.shape))
        rank = len(shape) - 1 if self.ragged_rank is None and shape else self.ragged_rank
        if rank is None or rank < 0 or (shape is not None and rank >= len(shape)):
            raise errors.InvalidArgumentError(f"a ragged spec of shape {shape} cannot have ragged_rank={rank}")
        types = {name: dtypes.as_dtype(getattr(self, name)) for name in ("dtype", "row_splits_dtype")}
        vars(self).update(types, shape=shape, ragged_rank=rank)

    @property
    def components(self) -> dict[str, TensorSpec]:
        values = None if self.shape is None else (None, *self.shape[self.ragged_rank + 1 :])
        rows = None if self.shape is None or self.shape[0] is None else self.shape[0] + 1
        splits = (TensorSpec([None if axis else rows], self.row_splits_dtype) for axis in range(self.ragged_rank))
        return {"flat_values": TensorSpec(values, self.dtype)} | {f"row_splits_{n}": s for n, s in enumerate(splits)}

    def split(self, value: Any) -> list[Any]:
        """Takes a ragged tensor or nested lists."""
        if hasattr(value, "nested_row_splits"):
            if len(value.nested_row_splits) != self.ragged_rank:
                raise errors.InvalidArgumentError(f"expected a ragged tensor with {self.ragged_rank} ragged axes")
            return [value.flat_values, *map(self._as_splits, value.nested_row_splits)]
        rows, splits = value, []
        for _ in range(self.ragged_rank):
            if not (_has_rows(rows) and all(map(_has_rows, rows))):
                raise errors.InvalidArgumentError("expected a ragged tensor or nested lists")
            splits.append(np.cumsum([0, *map(len, rows)]))
            rows = [item for row in rows for item in row]
        inner = shapes.known((self.shape or ())[self.ragged_rank + 1 :]) or ()
        return [rows or np.empty((0, *inner), self.dtype.numpy), *splits]

    def _as_splits(self, splits: Any) -> Any:
        return splits if splits.dtype is self.row_splits_dtype else np.asarray(splits)

    def join(self, parts: Sequence[Tensor]) -> Tensor | RaggedTensor:
        joined: Tensor | RaggedTensor = parts[0]
        for splits in reversed(parts[1:]):
            joined = RaggedTensor(joined, splits)
        return joined


def _has_rows(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


Composite: TypeAlias = SparseTensor | RaggedTensor
CompositeSpec: TypeAlias = SparseTensorSpec | RaggedTensorSpec
Spec: TypeAlias = TensorSpec | CompositeSpec


def describe(spec: Spec) -> str:
    kind = "sparse " if isinstance(spec, SparseTensorSpec) else "ragged " if isinstance(spec, RaggedTensorSpec) else ""
    return f"{kind}{spec.dtype}{'[...]' if spec.shape is None else shapes.show(spec.shape)}"


def spec_of(value: Tensor | Composite) -> Spec:
    if isinstance(value, SparseTensor):
        return SparseTensorSpec(value.shape, value.dtype)
    if isinstance(value, RaggedTensor):
        return RaggedTensorSpec(value.shape, value.dtype, len(value.nested_row_splits), value.row_splits.dtype)
    if value.dtype is dtypes.resource or value.dtype is dtypes.variant:
        return HandleSpec(value.fact.shape, value.dtype, value.fact.element)
    return TensorSpec(value.fact.shape, value.dtype)


def components(value: Any) -> list[Any]:
    """The plain tensors of a composite one. Any other value is its own one component."""
    if isinstance(value, SparseTensor):
        return [value.indices, value.values, value.dense_shape]
    return [value.flat_values, *value.nested_row_splits] if isinstance(value, RaggedTensor) else [value]


def flat_specs(structure: Any) -> list[TensorSpec]:
    """The specs of the plain tensors in a structure of specs, in the order in which a function takes or gives them."""
    specs: list[TensorSpec] = []
    for leaf in nest.flatten(structure):
        if isinstance(leaf, CompositeSpec):
            specs += leaf.components.values()
        elif isinstance(leaf, TensorSpec):
            specs.append(leaf)
    return specs


def fill(structure: Any, tensors: Iterator[Tensor]) -> Any:
    """The structure with tensors in place of its specs."""
    if isinstance(structure, TensorSpec):
        return next(tensors)
    if isinstance(structure, CompositeSpec):
        return structure.join([next(tensors) for _ in structure.components])
    return nest.map_children(fill, structure, tensors) if nest.is_nested(structure) else structure
