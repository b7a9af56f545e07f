"""Crossing and counting categorical values."""

from collections.abc import Sequence
from typing import Any

from tensorlet.api import math
from tensorlet.api.dispatch import register
from tensorlet.api.factories import one
from tensorlet.core import dtypes, errors, sizes
from tensorlet.core.apply import apply_named, convert, raw
from tensorlet.core.composites import Composite, RaggedTensor, SparseTensor, components
from tensorlet.core.composites.ragged import static_rows
from tensorlet.core.tensor import Tensor

__all__ = ["cross", "cross_hashed"]

DEFAULT_HASH_KEY = 0xDECAFCAFFE


def categories(x: Tensor) -> Tensor:
    """Values as the crossing ops take them: strings, or int64."""
    return x if x.dtype is dtypes.string else sizes.cast(x, dtypes.int64)


def _cross(inputs: Sequence[Any], name: str | None, out_values_type: dtypes.DType, **hashing: Any) -> RaggedTensor:
    if not isinstance(inputs, list | tuple):
        raise errors.BadTypeError("the inputs must be a list of tensors")
    columns: list[Any] = [x if isinstance(x, Composite) else convert(x) for x in inputs]
    sizes.require(
        all(x.dtype.is_integer or x.dtype is dtypes.string for x in columns), "only strings and integers cross"
    )
    ragged = [x for x in columns if isinstance(x, RaggedTensor)]
    sparse = [x for x in columns if isinstance(x, SparseTensor)]
    sizes.require(all(x.ragged_rank == 1 for x in ragged), "the tensors to be crossed must be matrices")
    is_narrow = ragged and all(x.row_splits.dtype is dtypes.int32 for x in ragged)
    values, splits = apply_named(
        name,
        "RaggedCross",
        *([categories(x.flat_values) for x in ragged], [x.row_splits for x in ragged]),
        *([x.indices for x in sparse], [categories(x.values) for x in sparse], [x.dense_shape for x in sparse]),
        [categories(x) for x in columns if isinstance(x, Tensor)],
        input_order="".join({RaggedTensor: "R", SparseTensor: "S"}.get(type(x), "D") for x in columns),
        out_values_type=out_values_type,
        out_row_splits_type=dtypes.int32 if is_narrow else dtypes.int64,
        **hashing,
    )
    counts = [rows for x in columns if (rows := static_rows(x)) is not None]
    splits.set_shape([counts[0] + 1 if counts else None])
    return RaggedTensor(values, splits)


def cross(inputs: Sequence[Any], name: str | None = None) -> RaggedTensor:
    """In each row, every combination of one value from each matrix, joined by "_X_"."""
    return _cross(inputs, name, dtypes.string, hashed_output=False, num_buckets=0, hash_key=DEFAULT_HASH_KEY)


def cross_hashed(
    inputs: Sequence[Any], num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> RaggedTensor:
    """As `cross`, with a hash for each combination, modulo `num_buckets` unless that is 0."""
    key = DEFAULT_HASH_KEY if hash_key is None else hash_key - 2**64 * (hash_key >= 2**63)
    return _cross(inputs, name, dtypes.int64, hashed_output=True, num_buckets=num_buckets, hash_key=key)


def _stored(x: Any) -> Tensor:
    return x.flat_values if isinstance(x, RaggedTensor) else x.values if isinstance(x, SparseTensor) else convert(x)


def weights_of(x: Any, weights: Any, axis: int | None, binary_output: bool) -> Tensor | None:
    """The weight of each stored value, once the arguments of a count have been checked."""
    sizes.require(axis in (None, 0, -1), "values are counted in all, with axis=0, or by rows, with axis=-1")
    if weights is None:
        return None
    sizes.require(not binary_output, "binary_output cannot be weighted")
    message = "the weights must be the same kind of tensor as the values, with the same entries"
    sizes.require(type(weights) is type(x) if isinstance(x, Composite) else not isinstance(weights, Composite), message)
    for own, other in zip(components(x), components(weights), strict=False):
        if isinstance(x, Composite) and own is not _stored(x):
            sizes.require(raw.Shape(own) == raw.Shape(other), message)
            sizes.require(own == other, message)
    return _stored(weights)


@register(math.bincount, RaggedTensor)
def counted(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    """`math.bincount` of a sparse or a ragged tensor."""
    factors, values = weights_of(arr, weights, axis, binary_output), _stored(arr)
    values = values if values.dtype.is_integer else sizes.cast(values, dtypes.int32)
    is_sparse = isinstance(arr, SparseTensor)
    size = raw.Max(sizes.pad(raw.Reshape(values, [-1]) + 1, 0, 1, 0), 0)
    size = size if minlength is None else raw.Maximum(size, sizes.cast(minlength, size.dtype))
    size = size if maxlength is None else raw.Minimum(size, sizes.cast(maxlength, size.dtype))
    factors = convert([], dtypes.as_dtype(dtype)) if factors is None else factors
    if not axis:
        flat = raw.Reshape(values, [-1]), size, raw.Reshape(factors, [-1])
        return one(name, "DenseBincount", *flat, binary_output=binary_output)
    if is_sparse:
        return one(
            name, "SparseBincount", arr.indices, values, arr.dense_shape, size, factors, binary_output=binary_output
        )
    splits = sizes.cast(arr.row_splits, dtypes.int64)
    return one(name, "RaggedBincount", splits, values, size, factors, binary_output=binary_output)
