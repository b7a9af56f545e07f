"""Reading the arguments of public functions: sizes, axes, choices, and what a trace knows of a tensor."""

from collections.abc import Collection
from typing import Any

import numpy as np

from tensorlet.api.factories import one
from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import convert
from tensorlet.core.tensor import Operand, Tensor
from tensorlet.runtime.constants import cast_as_numpy_would, convert_to_tensor


def indices_of(value: Any) -> Tensor:
    """Sizes or axes. An empty list is a list of integers too, and NumPy's floats are truncated, as in TensorFlow."""
    value = cast_as_numpy_would(value, dtypes.int32)
    return convert_to_tensor(value, dtype_hint=None if hasattr(value, "dtype") else dtypes.int32)


def sizes_of(value: Any) -> Tensor:
    """A shape, where a lone size stands for a vector."""
    sizes = indices_of(value)
    return one(None, "Reshape", sizes, [1]) if sizes.ndim == 0 else sizes


def all_axes(x: Tensor) -> Tensor:
    if x.ndim is None:
        return one(None, "Range", 0, one(None, "Rank", x), 1)
    return convert(np.arange(x.ndim, dtype=np.int32))


def known_rank(x: Tensor, what: str) -> int:
    if x.ndim is None:
        raise errors.BadValueError(f"the rank of {what} must be known")
    return x.ndim


def dim(x: Tensor, axis: Any) -> Any:
    """The size of an axis: an int if it is known, and otherwise an int32 tensor."""
    if x.shape is not None and not isinstance(axis, Operand):
        size = x.shape[shapes.axis(axis, len(x.shape))]
        if size is not None:
            return size
    return one(None, "Shape", x)[axis]


def dims(x: Tensor, what: str = "the input") -> list[Any]:
    """`dim` of every axis."""
    return [dim(x, axis) for axis in range(known_rank(x, what))]


def positive_axis(axis: Any, x: Tensor) -> Any:
    """An axis counted from the front: an int if it is known, and otherwise a tensor."""
    known = static_int(axis)
    if known is not None and x.ndim is not None:
        return shapes.axis(known, x.ndim)
    if known is not None and known >= 0:
        return known
    return one(None, "Cast", axis, DstT=dtypes.int32) % one(None, "Rank", x)


def static_int(value: Any) -> int | None:
    """An integer's value, unless only a run can tell."""
    return value.as_tensor().fact.scalar() if isinstance(value, Operand) else int(value)


def static_ints(value: Any) -> tuple[int, ...] | None:
    """The elements of an integer or a list of them, unless only a run can tell."""
    return indices_of(value).fact.known_ints()


def choice(argument: str, value: Any, choices: Collection[Any]) -> None:
    if value not in choices:
        raise errors.BadValueError(f"{argument} must be one of {errors.choices(choices)}, not {value!r}")


def refuse(function: str, **arguments: Any) -> None:
    """Refuses those of these arguments that are not None."""
    for argument, value in arguments.items():
        if value is not None:
            raise errors.UnimplementedError(f"the argument {argument!r} of {function} is not supported")
