"""Reading the scalar inputs that give an op an axis or a size."""

from tensorlet.core import errors, shapes
from tensorlet.core.dtypes import Array


def scalar(value: Array, name: str) -> int:
    if value.ndim:
        raise errors.InvalidArgumentError(f"{name} must be a scalar, not of shape {shapes.show(value.shape)}")
    return int(value)


def count(value: Array, name: str) -> int:
    number = scalar(value, name)
    if number < 0:
        raise errors.InvalidArgumentError(f"{name} must not be negative, got {number}")
    return number
