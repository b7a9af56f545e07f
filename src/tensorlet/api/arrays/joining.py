"""Joining, splitting, repeating, padding and turning tensors along their axes."""

from typing import Any

from tensorlet.api import dispatch
from tensorlet.api.arguments import choice, dim, indices_of, positive_axis, static_ints
from tensorlet.api.arrays import creation, shaping
from tensorlet.api.arrays.casting import cast
from tensorlet.api.arrays.shaping import reshape
from tensorlet.api.factories import named, one
from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import apply_named, convert
from tensorlet.core.tensor import Operand, Tensor

__all__ = [
    "concat",
    "pad",
    "parallel_stack",
    "repeat",
    "reverse",
    "reverse_sequence",
    "roll",
    "split",
    "stack",
    "tile",
    "unstack",
]


@dispatch.overridable
def concat(values: Any, axis: Any, name: str | None = "concat") -> Tensor:
    values = values if isinstance(values, list | tuple) else [values]
    return one(name, "Identity", values[0]) if len(values) == 1 else one(name, "ConcatV2", values, axis)


@dispatch.overridable
def stack(values: Any, axis: int = 0, name: str | None = "stack") -> Tensor:
    if axis == 0 and (hasattr(values, "dtype") or not any(isinstance(value, Operand) for value in values)):
        return named(convert(values), name)
    values = list(values)
    if values and (rank := convert(values[0]).ndim) is not None:
        shapes.axis(axis, rank + 1)
    return one(name, "Pack", values, axis=int(axis))


def parallel_stack(values: Any, name: str | None = "parallel_stack") -> Tensor:
    return stack(values, 0, name)


def _static_size(x: Tensor, axis: int) -> int:
    count = None if x.shape is None else x.shape[shapes.axis(axis, len(x.shape))]
    if count is None:
        raise errors.BadValueError(f"the size of axis {axis} of shape {shapes.show(x.shape)} is not known; give `num`")
    return int(count)


def unstack(value: Any, num: int | None = None, axis: int = 0, name: str | None = "unstack") -> list[Tensor]:
    value = convert(value)
    return list(apply_named(name, "Unpack", value, num=_static_size(value, axis) if num is None else num, axis=axis))


@dispatch.overridable
def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str | None = "split"
) -> list[Tensor]:
    if not isinstance(num_or_size_splits, list | tuple) and getattr(num_or_size_splits, "ndim", 0) == 0:
        return list(apply_named(name, "Split", axis, value, num_split=int(num_or_size_splits)))
    sizes = convert(num_or_size_splits)
    return list(apply_named(name, "SplitV", value, sizes, axis, num_split=num or _static_size(sizes, 0)))


@dispatch.overridable
def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    return one(name, "Tile", input, indices_of(multiples))


def repeat(input: Any, repeats: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Repeats each slice along an axis, or with no axis each element, by one count or by its own."""
    x, counts = convert(input), cast(indices_of(repeats), dtypes.int32)
    if axis is None or x.ndim == 0:
        x, axis = reshape(x, [-1]), 0
    if (counts.ndim or 0) > 1:
        raise errors.BadValueError(f"repeats must be a scalar or a vector, not of shape {counts.shape}")
    axis = positive_axis(axis, x)
    if shapes.size(counts.shape) == 1:
        count, before, after = reshape(counts, []), shaping.shape(x)[:axis], shaping.shape(x)[axis + 1 :]
        tiled = tile(shaping.expand_dims(x, axis + 1), creation.one_hot(axis + 1, shaping.rank(x) + 1, count, 1))
        return reshape(tiled, concat([before, [dim(x, axis) * count], after], 0), name)
    if counts.shape:
        shapes.merge_dim(counts.shape[0], x.shape[axis] if x.shape and isinstance(axis, int) else None)
    counts = shaping.broadcast_to(counts, [dim(x, axis)])
    ends, known = one(None, "Cumsum", counts, 0), static_ints(counts)
    positions = creation.range(one(None, "Sum", counts, 0) if known is None else sum(known))
    return one(name, "GatherV2", x, one(None, "UpperBound", ends[None], positions[None])[0], axis)


def pad(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0, name: str | None = None
) -> Tensor:
    choice("mode", mode.upper(), ("CONSTANT", "REFLECT", "SYMMETRIC"))
    if mode.upper() != "CONSTANT":
        return one(name, "MirrorPad", tensor, paddings, mode=mode.upper())
    if isinstance(constant_values, int | float) and constant_values == 0:
        return one(name, "Pad", tensor, paddings)
    return one(name, "PadV2", tensor, paddings, constant_values)


@dispatch.overridable
def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    return one(name, "ReverseV2", tensor, indices_of(axis))


def reverse_sequence(
    input: Any, seq_lengths: Any, seq_axis: int | None = None, batch_axis: int | None = None, name: str | None = None
) -> Tensor:
    return one(name, "ReverseSequence", input, seq_lengths, seq_dim=seq_axis, batch_dim=batch_axis or 0)


def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Tensor:
    return one(name, "Roll", input, shift, axis)
