"""Sizes for code written in ops: a Python integer where one is known, else a scalar tensor."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import convert, raw
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import Operand, Tensor


def known(value: Any) -> Any:
    """A number, a list or a tensor as Python values. None if it will only be known when it is computed."""
    if isinstance(value, list | tuple):
        items = [known(item) for item in value]
        return None if any(item is None for item in items) else items
    if isinstance(value, Operand):
        value = convert(value).fact.value
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def settled(value: Any) -> Any:
    """As `known`, but what is not known stays a tensor."""
    found = known(value)
    return convert(value) if found is None else found


def cast(x: Any, dtype: DType) -> Tensor:
    """A Python number becomes `dtype` directly, so that it loses no digits on the way."""
    if isinstance(x, int) or (isinstance(x, float) and not dtype.is_integer):
        return convert(x, dtype)
    tensor = convert(x)
    return tensor if tensor.dtype is dtype else raw.Cast(tensor, DstT=dtype)


def rank_of(x: Tensor, what: str) -> int:
    """The rank, which must be known."""
    if x.fact.rank is None:
        raise errors.BadValueError(f"the rank of {what} must be known; `set_shape` can give it")
    return x.fact.rank


def check_rank(x: Tensor, what: str, low: int, high: int | None = None) -> Tensor:
    """The tensor, unless its rank is known to lie outside these bounds."""
    rank = x.fact.rank
    if rank is not None and (rank < low or (high is not None and rank > high)):
        wanted = f"at least {low}" if high is None else low if low == high else f"{low} to {high}"
        raise errors.BadValueError(f"{what} must have rank {wanted}, not the shape {shapes.show(x.fact.shape)}")
    return x


def scalar(value: Any, what: str) -> Any:
    """One integer, as a size."""
    return value if isinstance(value, int) else settled(cast(check_rank(convert(value), what, 0, 0), dtypes.int32))


def along(x: Tensor, axis: int, dtype: DType = dtypes.int32) -> Any:
    """The size of one axis."""
    shape = x.fact.shape
    size = None if shape is None else shape[axis]
    return raw.Shape(x, out_type=dtype)[axis] if size is None else size


def of(x: Tensor, start: int | None = None, stop: int | None = None, dtype: DType = dtypes.int32) -> list[Any]:
    """The sizes of a run of axes. If the rank is not known, the one item is a vector of them, which `vector` takes."""
    if x.fact.rank is None:
        return [raw.Shape(x, out_type=dtype)[start:stop]]
    return [along(x, axis, dtype) for axis in range(x.fact.rank)[start:stop]]


def vector(sizes: Iterable[Any], dtype: DType = dtypes.int32) -> Tensor:
    """Sizes, and vectors of them, end to end."""
    items = [cast(size, dtype) if isinstance(size, Operand) else size for size in sizes]
    if not any(isinstance(item, Tensor) and item.ndim == 1 for item in items):
        return convert(items, dtype)
    parts = [item if isinstance(item, Tensor) and item.ndim == 1 else convert([item], dtype) for item in items]
    return parts[0] if len(parts) == 1 else raw.ConcatV2(parts, 0)


def larger(a: Any, b: Any) -> Any:
    return raw.Maximum(a, b) if isinstance(a, Operand) or isinstance(b, Operand) else max(a, b)


def smaller(a: Any, b: Any) -> Any:
    return raw.Minimum(a, b) if isinstance(a, Operand) or isinstance(b, Operand) else min(a, b)


def reshape(x: Tensor, sizes: Iterable[Any]) -> Tensor:
    return raw.Reshape(x, vector(sizes, dtypes.int64))  # type: ignore[no-any-return]


def pad(x: Tensor, axis: int, before: Any, after: Any, value: Any = None) -> Tensor:
    """Lengthens one axis, with zeros by default."""
    if known([before, after]) == [0, 0]:
        return x
    shape = x.fact.shape
    rank = raw.Rank(x) if shape is None else len(shape)
    amounts = raw.OneHot(axis % rank, rank, 1, 0)[:, None] * vector([before, after])
    padded: Tensor = raw.Pad(x, amounts) if value is None else raw.PadV2(x, amounts, value)
    if shape is not None:
        padded.set_shape([None if index == axis % rank else size for index, size in enumerate(shape)])
    return padded


def require(condition: Any, message: str) -> None:
    """Refuses an argument: at once if the condition is Python's, else when its tensors are computed."""
    if not isinstance(condition, Operand):
        if not condition:
            raise errors.BadValueError(message)
        return
    holds = convert(condition)
    if holds.fact.value is None or not holds.fact.value.all():
        raw.Assert(holds if holds.ndim == 0 else raw.All(raw.Reshape(holds, [-1]), 0), [message])
