"""Optionals: some tensors, or nothing. Branches hand their intermediate values to a gradient in them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.gradients import Call
from tensorlet.core.registry import gradient, no_gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.lists import values


@dataclass(frozen=True, slots=True, eq=False)
class Optional:
    components: tuple[Array, ...] = ()

    def zeros_like(self) -> "Optional":
        return Optional(tuple(map(values.zeros_like, self.components)))

    def __add__(self, other: "Optional") -> "Optional":
        if not isinstance(other, Optional) or len(self.components) != len(other.components):
            raise errors.InvalidArgumentError("cannot add optionals that hold different numbers of tensors")
        return Optional(tuple(map(values.add, self.components, other.components)))


def _components(optional: Array) -> tuple[Array, ...]:
    held = optional.item()
    if not isinstance(held, Optional):
        raise errors.InvalidArgumentError(f"expected an optional, got a {type(held).__name__}")
    return held.components


@op("OptionalNone() -> (optional: variant)", shape=lambda: ())
@op(
    "OptionalFromValue(components: Toutput_types) -> (optional: variant)",
    "Toutput_types: list(type) >= 1",
    shape=lambda components: (),
)
def from_value(components: list[Array] | None = None) -> Optional:
    return Optional(tuple(components or ()))


@op("OptionalHasValue(optional: variant) -> (has_value: bool)", shape=lambda optional: ())
def has_value(optional: Array) -> Array:
    return np.array(bool(_components(optional)))


@op(
    "OptionalGetValue(optional: variant) -> (components: output_types)",
    "output_types: list(type) >= 1; output_shapes: list(shape) >= 1",
    shape=lambda optional, *, output_shapes: list(output_shapes),
)
def get_value(optional: Array, *, output_types: tuple[DType, ...], output_shapes: tuple[Shape, ...]) -> list[Array]:
    components = _components(optional)
    if len(components) != len(output_types):
        raise errors.InvalidArgumentError(f"the optional holds {len(components)} tensors, not {len(output_types)}")
    for component, dtype, shape in zip(components, output_types, output_shapes, strict=True):
        if component.dtype != dtype.numpy:
            raise errors.InvalidArgumentError(f"the optional holds {component.dtype}, not {dtype}")
        shapes.merge(shape, component.shape)
    return list(components)


no_gradient("OptionalNone", "OptionalHasValue")


@gradient("OptionalFromValue")
def _from_value_gradient(call: Call, grad: Tensor) -> Any:
    types, sizes = [x.dtype for x in call.inputs], [x.shape for x in call.inputs]
    return raw.OptionalGetValue(grad, output_types=types, output_shapes=sizes)


@gradient("OptionalGetValue")
def _get_value_gradient(call: Call, *grads: Tensor | None) -> Any:
    filled = [raw.ZerosLike(y) if grad is None else grad for y, grad in zip(call.outputs, grads, strict=True)]
    return raw.OptionalFromValue(filled)
