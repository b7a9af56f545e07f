"""The variables that a rewritten block assigns, and how two sets of their values become one set of tensors.

A variable that cannot be merged is deleted. That does no harm unless the program reads it later, and then the
NameError says that the function cannot be traced. So no analysis has to tell which variables are live.
"""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sequence
from types import CellType
from typing import Any, NamedTuple

import numpy as np

from tensorlet.core import dtypes, errors, nest
from tensorlet.core.composites import Composite
from tensorlet.core.tensor import Operand, to_array
from tensorlet.functions.autograph.jumps import RESULT
from tensorlet.functions.tensor_array import TensorArray

UNSET: Any = object()

_PLAIN = (bool, int, float, complex, str, bytes)
_lost = contextvars.ContextVar[dict[str, str]]("lost")
"""The names of the variables that the present trace has deleted, and why."""
_UNTRACKED: dict[str, str] = {}


class MismatchError(Exception):
    """Two values cannot be one tensor, or one structure of tensors."""


class Slot(NamedTuple):
    """A variable, an attribute or an item."""

    name: str
    read: Callable[[], Any]
    write: Callable[[Any], None]
    is_variable: bool = False

    @classmethod
    def of_cell(cls, name: str, cell: CellType) -> "Slot":
        def write(value: Any) -> None:
            if value is UNSET:
                del cell.cell_contents
            else:
                cell.cell_contents = value

        return cls(name, lambda: cell.cell_contents, write, name != RESULT)

    def get(self) -> Any:
        try:
            return self.read()
        except (ValueError, NameError, AttributeError, LookupError):
            return UNSET

    def set(self, value: Any) -> None:
        if self.get() is not value:
            self.write(value)

    def give_up(self, reason: str) -> None:
        """Notes that no tensor can stand for it."""
        if not self.is_variable:
            raise errors.OperatorNotAllowedInGraphError(
                f"{'the result' if self.name == RESULT else self.name} {reason}"
            )
        _lost.get(_UNTRACKED)[self.name] = reason

    @property
    def was_lost(self) -> bool:
        return self.name in _lost.get(_UNTRACKED)


class State:
    """The slots of one statement. `variables` is a closure over those that are variables."""

    def __init__(self, variables: Any, places: Sequence[Any], read_elsewhere: Sequence[str], jumps: bool) -> None:
        cells = map(Slot.of_cell, variables.__code__.co_freevars, variables.__closure__ or ())
        self.slots = [*cells, *(Slot(*place) for place in places)]
        self.read_elsewhere = read_elsewhere
        self.jumps = jumps
        """Whether a path through the statement may skip the code after it."""

    def get(self) -> list[Any]:
        return [slot.get() for slot in self.slots]

    def set(self, values: Sequence[Any]) -> None:
        for slot, value in zip(self.slots, values, strict=True):
            slot.set(value)


@contextlib.contextmanager
def tracking_losses() -> Iterator[None]:
    """Turns the NameError for a deleted variable into the error that says why it was deleted."""
    lost: dict[str, str] = {}
    token = _lost.set(lost)
    try:
        yield
    except NameError as error:
        if (name := next((name for name in lost if f"'{name}'" in str(error)), None)) is None:
            raise
        raise errors.OperatorNotAllowedInGraphError(f"the variable {name!r} {lost[name]}") from error
    finally:
        _lost.reset(token)


def needs_values(error: BaseException | None) -> bool:
    """Whether a trace failed for want of a tensor's value, even if a library has wrapped the error in its own."""
    while error is not None and not isinstance(error, errors.OperatorNotAllowedInGraphError):
        error = error.__cause__ if error.__suppress_context__ else error.__context__
    return error is not None


def can_be_tensor(leaf: Any) -> bool:
    if isinstance(leaf, np.ndarray | np.generic):
        return leaf.dtype.kind != "O" or all(isinstance(item, bytes) for item in leaf.flat)
    return isinstance(leaf, Operand | Composite | TensorArray) or type(leaf) in _PLAIN


def are_same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and type(a) in _PLAIN and a == b)


def leaves_of_both(a: Any, b: Any) -> list[tuple[Any, Any]]:
    if a is UNSET or b is UNSET:
        raise MismatchError("has no value")
    if nest.outline(a) != nest.outline(b):
        raise MismatchError("has another structure")
    return list(zip(nest.flatten(a), nest.flatten(b), strict=True))


def typed_alike(a: Any, b: Any) -> tuple[Any, Any]:
    """Two leaves that give tensors of one dtype. A Python value takes that of the other."""
    kinds = {type(leaf) if isinstance(leaf, Composite | TensorArray) else None for leaf in (a, b)}
    if not (can_be_tensor(a) and can_be_tensor(b)) or len(kinds) > 1:
        raise MismatchError(f"is {type(a).__name__} or {type(b).__name__}")
    typed = [leaf for leaf in (a, b) if type(leaf) not in _PLAIN]
    try:
        found = {
            leaf.dtype if isinstance(leaf.dtype, dtypes.DType) else dtypes.from_numpy(leaf.dtype) for leaf in typed
        }
        [dtype] = found or {to_array(b if isinstance(b, float) else a)[1]}
        a, b = (to_array(leaf, dtype)[0] if type(leaf) in _PLAIN else leaf for leaf in (a, b))
    except (ValueError, TypeError):
        raise MismatchError("has another dtype") from None
    return a, b


def filler(value: Any) -> Any:
    """Something like the value, for a path on which the program will not read it."""

    def like(leaf: Any) -> Any:
        if not isinstance(leaf, Operand):
            if isinstance(leaf, Composite | TensorArray):
                raise MismatchError("has no value")
            return leaf
        shape = [size or 0 for size in getattr(leaf, "shape", None) or ()]
        return np.full(shape, b"" if leaf.dtype is dtypes.string else 0, leaf.dtype.numpy)

    return nest.map_structure(like, value)
