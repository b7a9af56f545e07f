"""Elementwise functions and products of ragged tensors."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from tensorlet.api import arrays, math, products
from tensorlet.api.dispatch import register, register_elementwise
from tensorlet.api.nn import activations, embeddings, experimental
from tensorlet.api.ragged.mapping import map_flat_values
from tensorlet.core import sizes
from tensorlet.core.apply import raw
from tensorlet.core.composites.broadcasting import elementwise
from tensorlet.core.composites.partitions import check_same
from tensorlet.core.composites.ragged import (
    RaggedTensor,
    Values,
    as_values,
    count_rows,
    deepened,
    partitions_of,
    rank_of,
    splits_type_of,
)
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import Tensor

# A function with one of these as its second parameter has two operands, which broadcast.
_SECOND_OPERANDS = {"x", "y", "x2", "q", "imag"}

_UNEVEN = "the rows of one matrix must have the same length"

_signature = functools.cache(inspect.signature)


@register_elementwise(RaggedTensor)
def _elementwise(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    arguments = _signature(function).bind(*args, **keywords).arguments
    names = list(_signature(function).parameters)[:2]
    if len(names) < 2 or names[1] not in _SECOND_OPERANDS:
        return map_flat_values(function, *args, **keywords)
    operands = [arguments.pop(name) for name in names]
    return elementwise(functools.partial(function, **arguments), *operands)


def _flat_without_noise_shape(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    noise_shape = _signature(function).bind(*args, **keywords).arguments.get("noise_shape")
    sizes.require(noise_shape is None, "dropout takes no noise_shape with a ragged tensor")
    return map_flat_values(function, *args, **keywords)


for _function in (math.add_n, arrays.bitcast, embeddings.embedding_lookup):
    register(_function, RaggedTensor)(functools.partial(map_flat_values, _function))
for _dropout in (activations.dropout, experimental.stateless_dropout):
    register(_dropout, RaggedTensor)(functools.partial(_flat_without_noise_shape, _dropout))


@register(arrays.one_hot, RaggedTensor)
def _one_hot(
    indices: RaggedTensor,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> RaggedTensor:
    if axis is not None and axis >= 0:
        sizes.require(axis > indices.ragged_rank, "the new axis must come after the ragged ones")
        axis -= indices.ragged_rank
    return indices.with_flat_values(arrays.one_hot(indices.flat_values, depth, on_value, off_value, axis, dtype, name))


def _whole_matrix(x: Values) -> Tensor:
    if isinstance(x, Tensor):
        return x
    sizes.require(x.row_lengths() == x.bounding_shape(1), _UNEVEN)
    return x.to_tensor()


def _padded_matrices(x: Values, is_flipped: bool, dtype: DType) -> tuple[Any, Any, Any]:
    """A batch of matrices padded with zeros, and the rows and columns of each as the product takes it."""
    matrices = deepened(x, 2, dtype)
    lengths, owners = matrices.values.row_lengths(), matrices.value_rowids()
    columns = raw.Maximum(raw.UnsortedSegmentMax(lengths, owners, matrices.nrows()), 0)
    if matrices.values.uniform_row_length is not None:
        columns = raw.ZerosLike(columns) + matrices.values.uniform_row_length
    sizes.require(lengths == raw.GatherV2(columns, owners, 0), _UNEVEN)
    extents = (columns, matrices.row_lengths()) if is_flipped else (matrices.row_lengths(), columns)
    return matrices.to_tensor(), *extents


def _products(multiply: Callable[..., Any], a: Values, b: Values, flips: tuple[bool, bool], dtype: DType) -> Any:
    if rank_of(a) == 2:
        return multiply(_whole_matrix(a), _whole_matrix(b))
    sizes.require(count_rows(a) == count_rows(b), "the two batches of matrices must have the same shape")
    if rank_of(a) > 3:
        left, right = deepened(a, 1, dtype), deepened(b, 1, dtype)
        check_same(left.row_partition, right.row_partition, "the two batches of matrices must have the same shape")
        return left.with_values(_products(multiply, left.values, right.values, flips, dtype))
    (left, heights, inner), (right, other_inner, widths) = map(_padded_matrices, (a, b), flips, (dtype, dtype))
    sizes.require((inner == other_inner) | (heights == 0), "the inner sizes of the matrices must be equal")
    rows = RaggedTensor.from_tensor(multiply(left, right), heights, row_splits_dtype=dtype)
    if len(partitions_of(b)) < (1 if flips[1] else 2):
        return rows
    return rows.with_values(
        RaggedTensor.from_tensor(rows.values, raw.GatherV2(widths, rows.value_rowids(), 0), row_splits_dtype=dtype)
    )


@register(products.matmul, RaggedTensor)
def _matmul(a: Any, b: Any, *args: Any, **keywords: Any) -> Any:
    given = _signature(products.matmul).bind(a, b, *args, **keywords).arguments
    flips = [bool(given.get(f"transpose_{side}") or given.get(f"adjoint_{side}")) for side in "ab"]
    left, right = as_values(a), as_values(b)
    sizes.require(rank_of(left) == rank_of(right) >= 2, "a ragged product needs two tensors of one rank, at least 2")
    dtype = splits_type_of([left, right])
    return _products(lambda x, y: products.matmul(x, y, *args, **keywords), left, right, (flips[0], flips[1]), dtype)
