"""Shapes that may be partly known: None stands for an unknown size, or for the whole shape when its rank is unknown."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn, TypeAlias

from tensorlet.core import errors
from tensorlet.core.conventions import Offered, caller_expects_tensorflow
from tensorlet.core.dimensions import Dimension, size_of

Dim: TypeAlias = int | None
Dims: TypeAlias = tuple[Dim, ...]
Shape: TypeAlias = Dims | None


class TensorShape(tuple[Dim, ...]):
    """A shape as users get it: a tuple that also equals a list, and answers to TensorFlow's methods."""

    __slots__ = ()

    def __new__(cls, dims: Any = ()) -> "TensorShape":
        if isinstance(dims, TensorShape):
            return dims
        if dims is None or getattr(dims, "unknown_rank", False):
            return UNKNOWN
        if hasattr(dims, "unknown_rank"):
            dims = [None if dim.size == -1 else dim.size for dim in dims.dim]
        is_one_size = not isinstance(dims, Iterable) or getattr(dims, "ndim", None) == 0
        return from_sizes(map(size_of, [dims] if is_one_size else dims))

    @property
    def rank(self) -> int | None:
        return None if self is UNKNOWN else len(self)

    ndims = rank

    @property
    def dims(self) -> list[Dimension] | None:
        return None if self is UNKNOWN else list(map(Dimension, self))

    def as_list(self) -> list[Dim]:
        return list(map(size_of, self))

    def as_proto(self) -> Any:
        from tensorlet import proto

        dims: Any = [{"size": -1 if size is None else size} for size in as_shape(self) or ()]
        return proto.TensorShapeProto(dim=dims, unknown_rank=self is UNKNOWN)

    def num_elements(self) -> Dim:
        return size(as_shape(self))

    def is_fully_defined(self) -> bool:
        return known(as_shape(self)) is not None

    def is_compatible_with(self, other: Any) -> bool:
        return compatible(as_shape(self), as_shape(other))

    def is_subtype_of(self, other: Any) -> bool:
        return relax(as_shape(self), as_shape(other)) == as_shape(other)

    def merge_with(self, other: Any) -> "TensorShape":
        return self._like(merge(as_shape(self), as_shape(other)))

    def most_specific_compatible_shape(self, other: Any) -> "TensorShape":
        return self._like(relax(as_shape(self), as_shape(other)))

    def most_specific_common_supertype(self, others: Iterable[Any]) -> "TensorShape":
        return functools.reduce(TensorShape.most_specific_compatible_shape, others, self)

    def concatenate(self, other: Any) -> "TensorShape":
        return self + TensorShape(other)

    def with_rank(self, rank: int) -> "TensorShape":
        return self._like(with_rank(as_shape(self), rank))

    def with_rank_at_least(self, rank: int) -> "TensorShape":
        self._require(self is UNKNOWN or len(self) >= rank, f"have rank {rank} or more")
        return self

    def with_rank_at_most(self, rank: int) -> "TensorShape":
        self._require(self is UNKNOWN or len(self) <= rank, f"have rank {rank} or less")
        return self

    def assert_has_rank(self, rank: int) -> None:
        self.with_rank(rank)

    def assert_same_rank(self, other: Any) -> None:
        self.merge_with(unknown(TensorShape(other).rank))

    def assert_is_compatible_with(self, other: Any) -> None:
        self.merge_with(other)

    def assert_is_fully_defined(self) -> None:
        self._require(self.is_fully_defined(), "be fully known")

    def _require(self, holds: bool, what: str) -> None:
        if not holds:
            raise errors.BadValueError(f"the shape {show(as_shape(self))} must {what}")

    def _like(self, shape: Iterable[Any] | None) -> "TensorShape":
        return UNKNOWN if shape is None else tuple.__new__(TensorShape if self is UNKNOWN else type(self), shape)

    def __getitem__(self, key: Any) -> Any:
        item = tuple.__getitem__(self, key)
        return tuple.__new__(type(self), item) if type(key) is slice else item

    def __add__(self, other: Iterable[Any]) -> "TensorShape":
        return self._like(None if self is UNKNOWN or other is UNKNOWN else map(_unwrapped, (*self, *other)))

    def __radd__(self, other: Iterable[Dim]) -> "TensorShape":
        return self._like(None if self is UNKNOWN else map(_unwrapped, (*other, *self)))

    def __eq__(self, other: object) -> bool:
        if self is UNKNOWN or other is UNKNOWN:
            return self is other or other is None
        if isinstance(other, list | tuple):
            return tuple.__eq__(self, other if isinstance(other, tuple) else tuple(other))
        return type(other) is int and caller_expects_tensorflow() and self == (other,)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __bool__(self) -> bool:
        """To TensorFlow a scalar's shape is true, as its rank is known."""
        return self is not UNKNOWN and (len(self) > 0 or caller_expects_tensorflow())

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (as_shape(self),)

    def __str__(self) -> str:
        return "<unknown>" if self is UNKNOWN else tuple.__repr__(self)

    def __repr__(self) -> str:
        if self is UNKNOWN or caller_expects_tensorflow():
            return f"TensorShape({None if self is UNKNOWN else list(self)})"
        return tuple.__repr__(self)


class _UnknownShape(TensorShape):
    __slots__ = ()

    def __len__(self) -> NoReturn:
        raise errors.BadValueError("the rank of this shape is unknown; set_shape or tf.ensure_shape can give it")

    __iter__ = __len__

    def __getitem__(self, key: Any) -> Any:
        return self if type(key) is slice else None


class _ShapeOfDimensions(TensorShape):
    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        return map(Dimension, tuple.__iter__(self))

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key) if type(key) is slice else Dimension(super().__getitem__(key))


UNKNOWN: TensorShape = tuple.__new__(_UnknownShape)
"""TensorFlow's shape of unknown rank. Only programs on `tensorlet.compat` see it: within this package that is None."""

from_sizes = functools.partial(tuple.__new__, TensorShape)
"""A TensorShape of sizes that need no check."""


def _unwrapped(size: Any) -> Any:
    return size.value if isinstance(size, Dimension) else size


def public(shape: Shape) -> TensorShape | None:
    return None if shape is None else from_sizes(shape)


def as_in_tensorflow(shape: Shape) -> TensorShape:
    """The shape as a program on `tensorlet.compat` gets it."""
    kind = _ShapeOfDimensions if Offered.dimensions else TensorShape
    return UNKNOWN if shape is None else tuple.__new__(kind, shape)


def attribute(read: Callable[[Any], Shape]) -> Callable[[Any], TensorShape | None]:
    """Turns a method that gives a shape into one that gives it in the form which its caller expects."""

    @functools.wraps(read)
    def getter(self: Any) -> TensorShape | None:
        shape = read(self)
        if (shape is None or Offered.dimensions) and caller_expects_tensorflow():
            return as_in_tensorflow(shape)
        return None if shape is None else from_sizes(shape)

    return getter


def as_shape(sizes: Iterable[int | None] | None) -> Shape:
    """Reads a shape as users write it, where -1 also means unknown."""
    if sizes is None or sizes is UNKNOWN:
        return None
    if isinstance(sizes, TensorShape):
        return tuple(tuple.__iter__(sizes))
    if not isinstance(sizes, list | tuple) and (isinstance(sizes, int) or hasattr(sizes, "unknown_rank")):
        return as_shape(TensorShape(sizes))
    return tuple(None if size is None or size == -1 else _checked_size(size) for size in map(_unwrapped, sizes))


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
