"""Shapes that may be partly known: None stands for an unknown size, or for the whole shape when its rank is unknown."""

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

from tensorlet.core import errors

Dim: TypeAlias = int | None
Dims: TypeAlias = tuple[Dim, ...]
Shape: TypeAlias = Dims | None


class TensorShape(tuple[Dim, ...]):
    """A shape as users get it: a tuple that also equals a list, and answers to TensorFlow's methods."""

    __slots__ = ()

    @property
    def rank(self) -> int:
        return len(self)

    ndims = rank

    def as_list(self) -> list[Dim]:
        return list(self)

    def num_elements(self) -> Dim:
        return size(self)

    def is_fully_defined(self) -> bool:
        return None not in self

    def is_compatible_with(self, other: Iterable[Dim] | None) -> bool:
        return compatible(self, as_shape(other))

    def __getitem__(self, key: Any) -> Any:
        item = tuple.__getitem__(self, key)
        return TensorShape(item) if type(key) is slice else item

    def __add__(self, other: Iterable[Any]) -> "TensorShape":
        return TensorShape((*self, *other))

    def __radd__(self, other: Iterable[Dim]) -> "TensorShape":
        return TensorShape((*other, *self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


def public(shape: Shape) -> TensorShape | None:
    return None if shape is None else TensorShape(shape)


def as_shape(sizes: Iterable[int | None] | None) -> Shape:
    """Reads a shape as users write it, where -1 also means unknown."""
    if sizes is None:
        return None
    return tuple(None if size is None or size == -1 else _checked_size(size) for size in sizes)


def _checked_size(size: int) -> int:
    if size < 0 or size != int(size):
        raise errors.BadValueError(f"{size} cannot be the size of an axis")
    return int(size)


def known(shape: Shape) -> tuple[int, ...] | None:
    """The shape if every size is known, else None."""
    return None if shape is None or None in shape else shape  # type: ignore[return-value]


def size(shape: Shape) -> Dim:
    """The number of elements, if that is known."""
    if shape is not None and 0 in shape:
        return 0
    sizes = known(shape)
    return None if sizes is None else math.prod(sizes)


def unknown(rank: int | None) -> Shape:
    return None if rank is None else (None,) * rank


def show(shape: Shape) -> str:
    return "<unknown>" if shape is None else f"[{','.join('?' if dim is None else str(dim) for dim in shape)}]"


def compatible(a: Shape, b: Shape) -> bool:
    """Whether one tensor could have both shapes."""
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(x is None or y is None or x == y for x, y in zip(a, b, strict=True))


def merge(a: Shape, b: Shape) -> Shape:
    """All that is known of a tensor that has both shapes."""
    if a is None or b is None:
        return b if a is None else a
    if not compatible(a, b):
        raise errors.BadValueError(f"shapes {show(a)} and {show(b)} are incompatible")
    return tuple(y if x is None else x for x, y in zip(a, b, strict=True))


def merge_dim(a: Dim, b: Dim) -> Dim:
    if a is not None and b is not None and a != b:
        raise errors.BadValueError(f"sizes {a} and {b} must be equal")
    return b if a is None else a


def relax(a: Shape, b: Shape) -> Shape:
    """What is known of a tensor that has either shape."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else None for x, y in zip(a, b, strict=True))


def with_rank(shape: Shape, rank: int) -> Dims:
    """The shape as a tuple of this length; any other rank is an error."""
    if shape is None:
        return (None,) * rank
    if len(shape) != rank:
        raise errors.BadValueError(f"expected rank {rank}, got shape {show(shape)}")
    return shape


def broadcast(*shapes: Shape) -> Shape:
    """The shape of an elementwise result under NumPy's rules."""
    ranked = [shape for shape in shapes if shape is not None]
    if len(ranked) < len(shapes):
        return None
    result: list[Dim] = []
    for back in range(max(map(len, ranked), default=0), 0, -1):
        sizes = {shape[-back] for shape in ranked if len(shape) >= back} - {1}
        fixed = sizes - {None}
        if len(fixed) > 1:
            raise errors.BadValueError(f"incompatible shapes: {' vs. '.join(map(show, ranked))}")
        result.append(fixed.pop() if fixed else None if sizes else 1)
    return tuple(result)


def axis(index: int, rank: int) -> int:
    """An axis counted from the front."""
    if not -rank <= index < rank:
        raise errors.BadValueError(f"axis {index} is not in [{-rank}, {rank})")
    return int(index) % rank
