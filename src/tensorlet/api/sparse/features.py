"""Crossing and counting categorical values."""

from collections.abc import Sequence
from typing import Any

from tensorlet.api.ragged.features import DEFAULT_HASH_KEY, categories, weights_of
from tensorlet.core import dtypes, errors, sizes
from tensorlet.core.apply import apply_named, convert, raw
from tensorlet.core.composites import Composite, RaggedTensor, SparseTensor
from tensorlet.core.tensor import Tensor

__all__ = ["bincount", "cross", "cross_hashed"]


def _columns(inputs: Sequence[Any]) -> list[list[Tensor]]:
    """The indices, values and shapes of the sparse inputs, and the plain inputs."""
    if not isinstance(inputs, list | tuple) or not all(isinstance(x, SparseTensor | Tensor) for x in inputs):
        raise errors.BadTypeError("the inputs must be a list of sparse and plain tensors")
    sparse = [x for x in inputs if isinstance(x, SparseTensor)]
    plain = [categories(x) for x in inputs if isinstance(x, Tensor)]
    return [[x.indices for x in sparse], [categories(x.values) for x in sparse], [x.dense_shape for x in sparse], plain]


def cross(inputs: Sequence[Any], name: str | None = None, separator: Any = None) -> SparseTensor:
    """In each row, every combination of one value from each matrix, joined by "_X_" or `separator`."""
    return SparseTensor(
        *apply_named(name, "SparseCrossV2", *_columns(inputs), "_X_" if separator is None else separator)
    )


def cross_hashed(
    inputs: Sequence[Any], num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> SparseTensor:
    """As `cross`, with a hash for each combination, modulo `num_buckets` unless that is 0."""
    columns = _columns(inputs)
    is_text = all(x.dtype is dtypes.string for x in [*columns[1], *columns[3]])
    types = {"out_type": dtypes.int64, "internal_type": dtypes.string if is_text else dtypes.int64}
    hashing = {"hashed_output": True, "num_buckets": num_buckets, "hash_key": hash_key or DEFAULT_HASH_KEY}
    return SparseTensor(*apply_named(name, "SparseCross", *columns, **types, **hashing))


def bincount(
    values: Any,
    weights: Any = None,
    axis: int | None = 0,
    minlength: int | None = None,
    maxlength: int | None = None,
    binary_output: bool = False,
    name: str | None = None,
) -> SparseTensor:
    """How often each integer occurs, in all or, with `axis=-1`, in each row."""
    x = values if isinstance(values, Composite) else convert(values)
    factors = weights_of(x, weights, axis, binary_output)
    limits = {"minlength": -1 if minlength is None else minlength, "maxlength": -1 if maxlength is None else maxlength}
    if isinstance(x, RaggedTensor) and axis:
        op, inputs = "RaggedCountSparseOutput", [sizes.cast(x.row_splits, dtypes.int64), x.values]
    elif isinstance(x, SparseTensor) and axis:
        op, inputs = "SparseCountSparseOutput", [x.indices, x.values, x.dense_shape]
    else:
        flat = x.flat_values if isinstance(x, RaggedTensor) else x.values if isinstance(x, SparseTensor) else x
        op, inputs = "DenseCountSparseOutput", [flat if axis else raw.Reshape(flat, [-1])]
        factors = factors if axis or factors is None else raw.Reshape(factors, [-1])
    factors = convert([], x.dtype) if factors is None else factors
    return SparseTensor(*apply_named(name, op, *inputs, factors, binary_output=binary_output, **limits))
