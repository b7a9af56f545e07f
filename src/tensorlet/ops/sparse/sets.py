"""Sets and sequences that lie along the last axis of a tensor."""

import collections
import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.registry import op
from tensorlet.ops.arrays.common import zeros
from tensorlet.ops.sparse.common import check_dense_shape, check_sparse, order_of, sparse_shapes

Rows = dict[tuple[int, ...], list[Any]]
"""The values along the last axis, by their position on the other axes."""

_OPERATIONS = {"a-b": operator.sub, "b-a": lambda a, b: b - a, "intersection": operator.and_, "union": operator.or_}
_TYPES = "validate_indices: bool = True; T: signed|uint8|string|uint16"
_RESULTS = "(result_indices: int64, result_values: T, result_shape: int64)"


def _leading(shape: Sequence[int]) -> tuple[int, ...]:
    if len(shape) < 2:
        raise errors.InvalidArgumentError(f"expected at least two axes, got shape {shapes.show(tuple(shape))}")
    return tuple(shape[:-1])


def _dense_rows(x: Array) -> tuple[Rows, tuple[int, ...]]:
    leading = _leading(x.shape)
    return {place: x[place].tolist() for place in np.ndindex(leading) if x.size}, leading


def _sparse_rows(indices: Array, values: Array, shape: Array, validate: bool) -> tuple[Rows, tuple[int, ...]]:
    check_sparse(indices, values, shape)
    if ((indices < 0) | (indices >= shape))[:, : None if validate else -1].any():
        raise errors.InvalidArgumentError(f"an index lies outside the shape {shape.tolist()}")
    if validate and ((np.diff(order_of(indices)) != 1).any() or (indices[1:] == indices[:-1]).all(1).any()):
        raise errors.InvalidArgumentError("the indices must be in row-major order, without repeats")
    rows: Rows = collections.defaultdict(list)
    for place, value in zip(indices[:, :-1].tolist(), values.tolist(), strict=True):
        rows[tuple(place)].append(value)
    return rows, _leading(shape.tolist())


def _combine(*inputs: Array, set_operation: str, validate_indices: bool) -> tuple[Array, Array, Array]:
    """Applies a set operation to two operands, each a dense tensor or the three parts of a sparse one."""
    operation = _OPERATIONS.get(set_operation.lower())
    if operation is None:
        raise errors.InvalidArgumentError(f"set_operation must be one of {errors.choices(_OPERATIONS)}")
    split = 3 if len(inputs) == 6 else 1
    (first, leading), (second, other) = (
        _dense_rows(parts[0]) if len(parts) == 1 else _sparse_rows(parts[0], parts[1], parts[2], validate_indices)
        for parts in (inputs[:split], inputs[split:])
    )
    shapes.merge(leading, other)
    places = sorted(first.keys() | second.keys())
    sets = [sorted(operation(set(first.get(place, ())), set(second.get(place, ())))) for place in places]
    indices = [(*place, n) for place, members in zip(places, sets, strict=True) for n in range(len(members))]
    return (
        np.array(indices, np.int64).reshape(-1, len(leading) + 1),
        np.array(list(itertools.chain(*sets)), inputs[split // 3].dtype),
        np.array([*leading, max(map(len, sets), default=0)], np.int64),
    )


def _combined_shapes(*parts: Fact) -> Any:
    return sparse_shapes(shapes.size(parts[2].shape) if len(parts) == 6 else parts[0].rank)


def _sparse_operand(name: str) -> str:
    return f"{name}_indices: int64, {name}_values: T, {name}_shape: int64"


for _header in (
    "DenseToDenseSetOperation(set1: T, set2: T)",
    f"DenseToSparseSetOperation(set1: T, {_sparse_operand('set2')})",
    f"SparseToSparseSetOperation({_sparse_operand('set1')}, {_sparse_operand('set2')})",
):
    op(f"{_header} -> {_RESULTS}", f"set_operation: string; {_TYPES}", shape=_combined_shapes)(_combine)


@op(
    f"SetSize({_sparse_operand('set')}) -> (size: int32)",
    _TYPES,
    shape=lambda *parts: (s := parts[2].ints()) and s[:-1],
)
def set_size(indices: Array, values: Array, shape: Array, *, validate_indices: bool) -> Array:
    rows, leading = _sparse_rows(indices, values, shape, validate_indices)
    sizes = zeros(leading, np.dtype(np.int32))
    for place, members in rows.items():
        sizes[place] = len(set(members))
    return sizes


def _levenshtein(a: list[Any], b: list[Any]) -> int:
    steps, others = np.arange(len(b) + 1), np.array(b, object)
    costs = steps
    for count, item in enumerate(a, 1):
        costs = np.append(count, np.minimum(costs[1:] + 1, costs[:-1] + (others != np.array(item, object))))
        costs = np.minimum.accumulate(costs - steps) + steps  # Insertions carry a cost to the right.
    return int(costs[-1])


def _distances_shape(*parts: Fact) -> shapes.Shape:
    first, second = parts[2].known_ints(), parts[5].known_ints()
    if first and second and len(first) == len(second):
        return tuple(map(max, first[:-1], second[:-1]))
    return (sizes := parts[2].ints()) and (None,) * (len(sizes) - 1)


@op(
    f"EditDistance({_sparse_operand('hypothesis')}, {_sparse_operand('truth')}) -> (output: float32)",
    "normalize: bool = True; T: type",
    shape=_distances_shape,
)
def edit_distance(*parts: Array, normalize: bool) -> Array:
    check_dense_shape(np.append(parts[2], parts[5]))
    guesses, leading = _sparse_rows(parts[0], parts[1], parts[2], validate=False)
    truths, other = _sparse_rows(parts[3], parts[4], parts[5], validate=False)
    distances = zeros([max(pair) for pair in zip(leading, other, strict=True)], np.dtype(np.float32))
    for place in guesses.keys() | truths.keys():
        truth = truths.get(place, [])
        distances[place] = np.float32(_levenshtein(guesses.get(place, []), truth)) / (len(truth) if normalize else 1)
    return distances
