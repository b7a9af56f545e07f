"""Specs: what a function needs or promises of a tensor."""

import functools
from collections.abc import Iterable
from typing import Any

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.conventions import caller_expects_tensorflow
from tensorlet.core.facts import Fact
from tensorlet.core.tensor import Tensor


class TensorSpec:
    """The shape and dtype of a tensor. None stands for any size or, as the whole shape, for any rank."""

    __slots__ = ("_shape", "dtype", "name")

    def __init__(
        self, shape: Iterable[int | None] | None, dtype: Any = dtypes.float32, name: str | None = None
    ) -> None:
        self._shape = shapes.as_shape(shape)
        self.dtype = dtypes.as_dtype(dtype)
        self.name = name

    @property
    @shapes.attribute
    def shape(self) -> shapes.Shape:
        return self._shape

    @property
    def value_type(self) -> type:
        return Tensor

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> "TensorSpec":
        return cls(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: "TensorSpec", name: str | None = None) -> "TensorSpec":
        return cls(spec.shape, spec.dtype, name or spec.name)

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        return self.dtype == spec_or_tensor.dtype and shapes.compatible(self._shape, spec_or_tensor.shape)

    def is_subtype_of(self, other: Any) -> bool:
        return isinstance(other, TensorSpec) and self.most_specific_common_supertype([other]) == other

    def most_specific_common_supertype(self, others: Iterable[Any]) -> "TensorSpec | None":
        specs = [self, *others]
        if not all(isinstance(spec, TensorSpec) and spec.dtype is self.dtype for spec in specs):
            return None
        name = self.name if all(spec.name == self.name for spec in specs) else None
        return TensorSpec(functools.reduce(shapes.relax, (spec.fact.shape for spec in specs)), self.dtype, name)

    def most_specific_compatible_type(self, other: Any) -> "TensorSpec":
        if (common := self.most_specific_common_supertype([other])) is None:
            raise errors.BadValueError(f"no spec describes both {self!r} and {other!r}")
        return common

    @property
    def fact(self) -> Fact:
        return Fact(self.dtype, self._shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorSpec) and (self.fact.key(), self.name) == (other.fact.key(), other.name)

    def __hash__(self) -> int:
        return hash((self._shape, self.dtype))

    def __repr__(self) -> str:
        shape, package = (shapes.TensorShape(self._shape), "tf") if caller_expects_tensorflow() else (self._shape, "tl")
        return f"TensorSpec(shape={shape}, dtype={package}.{self.dtype}, name={self.name!r})"


class HandleSpec(TensorSpec):
    """The spec of a variable's handle or of a tensor list, which also says what that holds."""

    __slots__ = ("element",)

    def __init__(self, shape: shapes.Shape, dtype: dtypes.DType, element: Fact | None) -> None:
        super().__init__(shape, dtype)
        self.element = element

    @property
    def fact(self) -> Fact:
        return Fact(self.dtype, super().fact.shape, element=self.element)
