"""The specs of composite tensors, and taking structures of specs and tensors apart."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from tensorlet.core import dtypes, errors, nest, shapes
from tensorlet.core.apply import convert
from tensorlet.core.composites.partitions import RowPartition
from tensorlet.core.composites.ragged import RaggedTensor
from tensorlet.core.composites.sparse import SparseTensor
from tensorlet.core.conventions import caller_expects_tensorflow
from tensorlet.core.specs import HandleSpec, TensorSpec
from tensorlet.core.tensor import HostTensor, Tensor


class _ShapeField:
    """A field for a shape. One of unknown rank reads as None, or as TensorFlow's callers expect it."""

    def __get__(self, spec: Any, owner: type) -> Any:
        if spec is None:
            return None
        shape = vars(spec)["shape"]
        return shapes.UNKNOWN if shape is None and caller_expects_tensorflow() else shape

    def __set__(self, spec: Any, shape: Any) -> None:
        vars(spec)["shape"] = shape


@dataclass(frozen=True)
class _Spec:
    """What both kinds of spec answer. Two that differ in more than their shapes describe nothing in common."""

    shape: Any = _ShapeField()
    dtype: Any = dtypes.float32

    @classmethod
    def from_value(cls, value: Any) -> Any:
        return spec_of(value)

    def _is_alike(self, other: Any) -> bool:
        return type(other) is type(self) and (vars(other) | {"shape": None}) == (vars(self) | {"shape": None})

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        other = spec_of(spec_or_value) if isinstance(spec_or_value, Composite) else spec_or_value
        return self._is_alike(other) and shapes.compatible(self.shape, other.shape)

    def is_subtype_of(self, other: Any) -> bool:
        return bool(self.most_specific_common_supertype([other]) == other)

    def most_specific_common_supertype(self, others: Iterable[Any]) -> Self | None:
        specs = list(others)
        if not all(map(self._is_alike, specs)):
            return None
        return dataclasses.replace(self, shape=functools.reduce(shapes.relax, (s.shape for s in specs), self.shape))

    def most_specific_compatible_type(self, other: Any) -> Self:
        if (common := self.most_specific_common_supertype([other])) is None:
            raise errors.BadValueError(f"no spec describes both {self!r} and {other!r}")
        return common


@dataclass(frozen=True)
class SparseTensorSpec(_Spec):
    """The dense shape and the dtype of a sparse tensor."""

    value_type = SparseTensor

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
            sparse.set_shape(self.shape)
        return sparse


@dataclass(frozen=True)
class RaggedTensorSpec(_Spec):
    """The shape and dtype of a ragged tensor. By default every axis but the first is ragged."""

    ragged_rank: Any = None
    row_splits_dtype: Any = dtypes.int64
    flat_values_spec: dataclasses.InitVar[TensorSpec | None] = None

    def __post_init__(self, flat_values_spec: TensorSpec | None) -> None:
        if flat_values_spec is not None:
            raise errors.UnimplementedError(
                "flat_values_spec is not supported; the shape and dtype describe the values"
            )
        shape = shapes.public(shapes.as_shape(self.shape))
        rank = len(shape) - 1 if self.ragged_rank is None and shape else self.ragged_rank
        if rank is None or rank < 0 or (shape is not None and rank >= len(shape)):
            raise errors.BadValueError(f"a ragged spec of shape {shape} cannot have ragged_rank={rank}")
        types = {name: dtypes.as_dtype(getattr(self, name)) for name in ("dtype", "row_splits_dtype")}
        vars(self).update(types, shape=shape, ragged_rank=rank)

    @property
    def value_type(self) -> type:
        return RaggedTensor if self.ragged_rank else Tensor

    @property
    def _uniform_lengths(self) -> Sequence[int | None]:
        """For each ragged axis, the length of all its rows, if the shape gives one."""
        return [None] * self.ragged_rank if self.shape is None else tuple(self.shape)[1 : self.ragged_rank + 1]

    @property
    def components(self) -> dict[str, TensorSpec]:
        values = None if self.shape is None else (None, *self.shape[self.ragged_rank + 1 :])
        rows = None if self.shape is None or self.shape[0] is None else self.shape[0] + 1
        splits = (TensorSpec([None if axis else rows], self.row_splits_dtype) for axis in range(self.ragged_rank))
        return {"flat_values": TensorSpec(values, self.dtype)} | {f"row_splits_{n}": s for n, s in enumerate(splits)}

    def split(self, value: Any) -> list[Any]:
        """Takes a ragged tensor or nested lists."""
        values, *nested = self._parts(value)
        for splits, length in zip(nested, self._uniform_lengths, strict=True):
            known = None if length is None else convert(splits).fact.value
            if known is not None and (np.diff(known) != length).any():
                raise errors.InvalidArgumentError(f"expected a ragged tensor of shape {shapes.show(self.shape)}")
        return [values, *nested]

    def _parts(self, value: Any) -> list[Any]:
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
        for splits, length in zip(reversed(parts[1:]), reversed(self._uniform_lengths), strict=True):
            uniform = None if length is None else convert(length, splits.dtype)
            joined = RaggedTensor(joined, RowPartition(splits, uniform_row_length=uniform))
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
