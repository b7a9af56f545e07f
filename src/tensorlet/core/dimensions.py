"""`Dimension`: TensorFlow 1's wrapper for the size of an axis."""

import operator
from collections.abc import Callable
from typing import Any

from tensorlet.core import errors


def size_of(value: Any) -> int | None:
    """The size that a Dimension, an integer or None stands for."""
    if value is None or isinstance(value, Dimension):
        return None if value is None else value.value
    try:
        size = operator.index(value)
    except TypeError:
        raise errors.BadTypeError(f"the size of an axis must be an integer or None, not {value!r:.80}") from None
    if size < 0:
        raise errors.BadValueError(f"{size} cannot be the size of an axis")
    return size


def _arithmetic(operation: Callable[[Any, Any], Any], *, reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: "Dimension", other: Any) -> Any:
        if not isinstance(other, Dimension | int | None):
            return NotImplemented
        pair = self.value, getattr(other, "value", other)
        if None in pair:
            return Dimension(None)
        result = operation(*(reversed(pair) if reflected else pair))
        return Dimension(result) if result >= 0 else result

    return method


class Dimension:
    """The size of an axis, or None. One that is known is also an `int`, so it serves wherever a size does."""

    value: int | None = None

    def __new__(cls, value: Any) -> "Dimension":
        size = size_of(value)
        dimension = object.__new__(_Unknown) if size is None else int.__new__(_Known, size)
        dimension.value = size
        return dimension

    def is_compatible_with(self, other: Any) -> bool:
        return self.value is None or size_of(other) in (None, self.value)

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise errors.BadValueError(f"sizes {self} and {other} must be equal")

    def merge_with(self, other: Any) -> "Dimension":
        self.assert_is_compatible_with(other)
        return Dimension(other if self.value is None else self)

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, reflected=True)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv), _arithmetic(operator.floordiv, reflected=True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, reflected=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dimension, (self.value,)

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"


class _Known(Dimension, int):
    pass


class _Unknown(Dimension):
    def _undecided(self, other: object) -> Any:
        return None

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _undecided

    def __bool__(self) -> bool:
        return False
