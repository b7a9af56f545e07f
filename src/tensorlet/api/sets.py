"""Operations on the sets that the last axis of a dense or sparse tensor holds."""

from typing import Any

from tensorlet.api.factories import one
from tensorlet.core import composites, errors
from tensorlet.core.apply import apply
from tensorlet.core.composites import SparseTensor
from tensorlet.core.tensor import Tensor

__all__ = ["difference", "intersection", "size", "union"]


def _combined(a: Any, b: Any, operation: str, validate_indices: bool) -> SparseTensor:
    if isinstance(a, SparseTensor) and not isinstance(b, SparseTensor):  # The op takes the dense one first.
        a, b, operation = b, a, {"a-b": "b-a", "b-a": "a-b"}.get(operation, operation)
    op = "To".join("Sparse" if isinstance(x, SparseTensor) else "Dense" for x in (a, b)) + "SetOperation"
    parts = *composites.components(a), *composites.components(b)
    return SparseTensor(*apply(op, *parts, set_operation=operation, validate_indices=validate_indices))


def intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    return _combined(a, b, "intersection", validate_indices)


def union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    return _combined(a, b, "union", validate_indices)


def difference(a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    return _combined(a, b, "a-b" if aminusb else "b-a", validate_indices)


def size(a: Any, validate_indices: bool = True) -> Tensor:
    if not isinstance(a, SparseTensor):
        raise errors.BadTypeError(f"a must be a sparse tensor, not a {type(a).__name__}")
    return one(None, "SetSize", *composites.components(a), validate_indices=validate_indices)
