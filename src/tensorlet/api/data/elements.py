"""Elements as programs see them, and as the flat tensors that the dataset ops pass on.

Tuples and mappings give structure. As in TensorFlow, a list does not: it becomes one tensor. A sparse or ragged tensor
travels as variants, which batching stacks like any other tensor.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from tensorlet.core import composites, dtypes, errors, nest, shapes
from tensorlet.core.apply import convert, raw
from tensorlet.core.composites import (
    Composite,
    CompositeSpec,
    RaggedTensor,
    RaggedTensorSpec,
    SparseTensor,
    SparseTensorSpec,
)
from tensorlet.core.facts import Fact
from tensorlet.core.shapes import Dim, Shape
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.functions.wrappers import Wrapper, WrapperSpec, flat_specs


class ContainerSpec(WrapperSpec):
    """The spec of a dataset, an iterator or an optional, which says what its elements are."""

    tensor_spec = TensorSpec((), dtypes.variant)

    def __init__(self, element_spec: Any) -> None:
        self.element_spec = element_spec

    @classmethod
    def from_value(cls, value: Any) -> Self:
        return cls(value.element_spec)

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        return fits(spec_or_value.type_spec() if isinstance(spec_or_value, Wrapper) else spec_or_value, self)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.element_spec == self.element_spec

    def __hash__(self) -> int:
        return hash((type(self), nest.outline(self.element_spec)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.element_spec!r})"


@dataclasses.dataclass(frozen=True)
class NoneTensorSpec:
    """The spec of a None in an element."""


def normalized(value: Any, spec: Any = None) -> Any:
    """The element with tensors for its Python values. They take their dtypes from the spec, if there is one."""
    if spec is not None:
        return nest.pack_sequence_as(spec, map(_leaf, leaves_like(spec, value), nest.flatten(spec)))
    return nest.map_children(normalized, value, None) if isinstance(value, tuple | Mapping) else _leaf(value, None)


def _leaf(value: Any, spec: Any) -> Any:
    if value is None or isinstance(value, Composite | Wrapper):
        return value
    return convert(value, getattr(spec, "dtype", None))


def leaves_like(structure: Any, value: Any) -> list[Any]:
    """The parts of a value at the leaves of a structure. They may be lists."""
    if isinstance(structure, Mapping):
        if not isinstance(value, Mapping) or set(value) != set(structure):
            raise errors.BadTypeError(f"expected a dict with the keys {errors.choices(structure)}, got {value!r:.200}")
        return [leaf for key in sorted(structure) for leaf in leaves_like(structure[key], value[key])]
    if isinstance(structure, tuple) and not isinstance(structure, shapes.TensorShape):
        if not isinstance(value, tuple | list) or len(value) != len(structure):
            raise errors.BadTypeError(f"expected a tuple of {len(structure)}, got {value!r:.200}")
        return [leaf for pair in zip(structure, value, strict=True) for leaf in leaves_like(*pair)]
    return [value]


def spec_of(element: Any) -> Any:
    """The spec of a normalised element."""

    def leaf_spec(value: Any) -> Any:
        if isinstance(value, Wrapper):
            return value.type_spec()
        if isinstance(value, Tensor):
            return TensorSpec(value.fact.shape, value.dtype)
        return NoneTensorSpec() if value is None else composites.spec_of(value)

    return nest.map_structure(leaf_spec, element)


def _with_shape(spec: Any, shape: Shape, more_ragged_axes: int = 0) -> Any:
    if isinstance(spec, RaggedTensorSpec):
        return RaggedTensorSpec(shape, spec.dtype, spec.ragged_rank + more_ragged_axes, spec.row_splits_dtype)
    return SparseTensorSpec(shape, spec.dtype) if isinstance(spec, SparseTensorSpec) else TensorSpec(shape, spec.dtype)


def _reshaped(structure: Any, change: Callable[[shapes.Dims], shapes.Dims], axes: int) -> Any:
    def reshape(spec: Any) -> Any:
        if isinstance(spec, NoneTensorSpec):
            return spec
        if isinstance(spec, ContainerSpec):
            raise errors.BadTypeError("datasets and optionals cannot be batched or sliced; flat_map joins windows")
        shape = shapes.as_shape(spec.shape)
        if axes < 0 and shape == ():
            raise errors.BadValueError("a scalar has no first axis to slice along")
        return _with_shape(spec, None if shape is None else change(shape), axes)

    return nest.map_structure(reshape, structure)


def batched(spec: Any, size: Dim) -> Any:
    return _reshaped(spec, lambda shape: (size, *shape), 1)


def unbatched(spec: Any) -> Any:
    return _reshaped(spec, lambda shape: shape[1:], -1)


def relaxed(first: Any, second: Any) -> Any:
    """The spec of an element that has either spec."""

    def relax(a: Any, b: Any) -> Any:
        if isinstance(a, ContainerSpec) and type(a) is type(b):
            return type(a)(relaxed(a.element_spec, b.element_spec))
        if type(a) is not type(b) or any(getattr(a, n, 0) != getattr(b, n, 0) for n in ("dtype", "ragged_rank")):
            raise errors.BadTypeError(f"the elements must be of one type, but are {a} and {b}")
        if isinstance(a, NoneTensorSpec):
            return a
        return _with_shape(a, shapes.relax(shapes.as_shape(a.shape), shapes.as_shape(b.shape)))

    if nest.outline(first) != nest.outline(second):
        raise errors.BadTypeError(f"the elements must be nested alike, but are {first} and {second}")
    return nest.map_structure(relax, first, second)


def fits(found: Any, spec: Any) -> bool:
    """Whether one element could have both specs."""

    def leaf_fits(a: Any, b: Any) -> bool:
        if isinstance(a, ContainerSpec):
            return fits(a.element_spec, b.element_spec)
        return isinstance(a, NoneTensorSpec) or shapes.compatible(shapes.as_shape(a.shape), shapes.as_shape(b.shape))

    try:
        relaxed(found, spec)
    except errors.BadTypeError:
        return False
    return all(map(leaf_fits, nest.flatten(found), nest.flatten(spec)))


def is_dense(spec: Any) -> bool:
    return not any(isinstance(leaf, CompositeSpec) for leaf in nest.flatten(spec))


def facts(spec: Any) -> list[Fact]:
    """What is known of the flat tensors."""
    return [
        Fact(dtypes.variant) if isinstance(leaf, CompositeSpec) else flat_specs(leaf)[0].fact
        for leaf in nest.flatten(spec)
        if not isinstance(leaf, NoneTensorSpec)
    ]


def attrs(spec: Any) -> dict[str, Any]:
    """The attributes by which an op describes such elements."""
    flat = facts(spec)
    if not flat:
        raise errors.BadValueError("an element needs at least one tensor")
    return {"output_types": [fact.dtype for fact in flat], "output_shapes": [fact.shape for fact in flat]}


def encode(element: Any, spec: Any, *, by_rows: bool = False) -> list[Tensor]:
    """The flat tensors of a normalised element. With `by_rows`, all can be sliced along their first axis."""
    pairs = zip(nest.flatten(element), nest.flatten(spec), strict=True)
    return [_encode(value, leaf, by_rows) for value, leaf in pairs if value is not None]


def _encode(value: Any, spec: Any, by_rows: bool) -> Any:
    if isinstance(value, SparseTensor):
        serialize = raw.SerializeManySparse if by_rows else raw.SerializeSparse
        return serialize(value.indices, value.values, value.dense_shape, out_type=dtypes.variant)
    if isinstance(spec, RaggedTensorSpec):
        *splits, values = (*value.nested_row_splits, value.flat_values) if isinstance(value, RaggedTensor) else (value,)
        return raw.RaggedTensorToVariant(splits, values, batched_input=by_rows, Tsplits=spec.row_splits_dtype)
    return value.wrapped if isinstance(value, Wrapper) else value


def decode(spec: Any, tensors: Iterator[Tensor]) -> Any:
    """The element that flat tensors stand for."""
    if type(spec) is TensorSpec:
        return next(tensors)
    if nest.is_nested(spec):
        return nest.map_children(decode, spec, tensors)
    if isinstance(spec, NoneTensorSpec):
        return None
    if isinstance(spec, ContainerSpec):
        return spec.wrap(next(tensors))
    if isinstance(spec, SparseTensorSpec):
        return _joined(spec, raw.DeserializeSparse(next(tensors), dtype=spec.dtype))
    if isinstance(spec, RaggedTensorSpec):
        types = {"Tvalues": spec.dtype, "Tsplits": spec.row_splits_dtype}
        splits, values = raw.RaggedTensorFromVariant(
            next(tensors), input_ragged_rank=-1, output_ragged_rank=spec.ragged_rank, **types
        )
        return _joined(spec, [values, *splits])
    return next(tensors)


def _joined(spec: SparseTensorSpec | RaggedTensorSpec, parts: Sequence[Tensor]) -> Any:
    known = [part.shape for part in spec.components.values()]
    if isinstance(spec, RaggedTensorSpec) and not spec.ragged_rank:
        known = [spec.shape]
    for part, shape in zip(parts, known, strict=True):
        if part.fact.value is None:
            part.set_shape(shape)
    return spec.join(parts)


def arguments(element: Any) -> tuple[Any, ...]:
    """How a function gets an element: a plain tuple as several arguments, and anything else as one."""
    return element if type(element) is tuple else (element,)
