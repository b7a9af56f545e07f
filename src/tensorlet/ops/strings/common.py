"""Moving between string tensors and flat lists of `bytes`, on which kernels do their work."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.shapes import Shape


def items(array: Array) -> list[Any]:
    return array.ravel().tolist()


def vector(texts: Iterable[bytes]) -> Array:
    return np.fromiter(texts, object)


def each(function: Callable[[Any], Any], array: Array, dtype: Any = object) -> Array:
    """Applies a function to every element."""
    return np.fromiter(map(function, array.ravel().tolist()), dtype, array.size).reshape(array.shape)


def scalar(array: Array, name: str) -> Any:
    if array.ndim:
        raise errors.InvalidArgumentError(f"{name} must be a scalar, not of shape {list(array.shape)}")
    return array.item()


def vector_items(array: Array, name: str) -> list[Any]:
    if array.ndim != 1:
        raise errors.InvalidArgumentError(f"{name} must be a vector, not of shape {list(array.shape)}")
    return array.tolist()  # type: ignore[no-any-return]


def splits_of(counts: Iterable[int], dtype: Any = np.int64) -> Array:
    """The row splits of a ragged tensor whose rows have these lengths."""
    return np.array([0, *counts], dtype).cumsum(dtype=dtype)


def row_bounds(splits: Array, size: int) -> list[tuple[int, int]]:
    """Where each row of a ragged tensor starts and ends."""
    edges = items(splits)
    if edges and (edges[0] != 0 or edges[-1] != size or edges != sorted(edges)):
        raise errors.InvalidArgumentError(f"row splits must rise from 0 to {size}, but are {errors.choices(edges)}")
    return list(itertools.pairwise(edges))


def sparse_rows(counts: list[int]) -> tuple[Array, Array]:
    """The indices and dense shape of a sparse matrix whose rows are filled from the left."""
    total, widest = sum(counts), max(counts, default=0)
    indices = np.zeros((total, 2), np.int64)
    if len(counts) == 1:
        indices[:, 1] = np.arange(total)
    elif widest == 1 and total == len(counts):
        indices[:, 0] = np.arange(total)
    elif total:
        lengths = np.array(counts)
        indices[:, 0] = np.arange(len(counts)).repeat(lengths)
        indices[:, 1] = np.arange(total) - (lengths.cumsum() - lengths).repeat(lengths)
    return indices, np.array([len(counts), widest], np.int64)


def show(text: bytes) -> str:
    """The start of a string, quoted for a message."""
    return repr(text[:100].decode(errors="replace"))


def same_shape(first: Fact, *others: Fact) -> Shape:
    return first.shape


def scalar_shape(*inputs: Any) -> Shape:
    return ()


def splits_shape(rows: Fact) -> Shape:
    """The shape of the splits that give each element a row."""
    count = shapes.size(rows.shape)
    return (None if count is None else count + 1,)
