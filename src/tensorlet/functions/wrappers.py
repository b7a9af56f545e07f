"""Objects that functions take and return as the one tensor that stands for them: datasets, iterators and optionals."""

from collections.abc import Iterator
from typing import Any

from tensorlet.core import composites, nest
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor


class Wrapper:
    """An object around a variant or a resource."""

    wrapped: Tensor

    def type_spec(self) -> "WrapperSpec":
        raise NotImplementedError


class WrapperSpec:
    """The spec of a wrapper. Equal ones share a trace."""

    tensor_spec: TensorSpec

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        raise NotImplementedError

    def wrap(self, tensor: Tensor) -> Wrapper:
        raise NotImplementedError


def flat_specs(structure: Any) -> list[TensorSpec]:
    """The specs of the plain tensors, in the order in which a function takes or gives them."""
    leaves = nest.flatten(structure)
    return composites.flat_specs([leaf.tensor_spec if isinstance(leaf, WrapperSpec) else leaf for leaf in leaves])


def fill(structure: Any, tensors: Iterator[Tensor]) -> Any:
    """The structure with tensors, composite tensors and wrappers in place of its specs."""
    if isinstance(structure, TensorSpec):
        return next(tensors)
    if isinstance(structure, WrapperSpec):
        return structure.wrap(next(tensors))
    if nest.is_nested(structure):
        return nest.map_children(fill, structure, tensors)
    return composites.fill(structure, tensors)


def components(value: Any) -> list[Any]:
    """The plain tensors that a function takes or returns for a value."""
    return [value.wrapped] if isinstance(value, Wrapper) else composites.components(value)


def spec_of(value: Any) -> composites.Spec | WrapperSpec:
    return value.type_spec() if isinstance(value, Wrapper) else composites.spec_of(value)
