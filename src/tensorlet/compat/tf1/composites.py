"""The functions on sparse and ragged tensors that only TensorFlow 1 has."""

from collections.abc import Sequence
from typing import Any

from tensorlet.api.sparse import layout
from tensorlet.compat.namespaces import tf, v1
from tensorlet.core import dtypes
from tensorlet.core.apply import using
from tensorlet.core.composites import RaggedTensor, components
from tensorlet.runtime.context import current_context


def merge(sp_ids: Any, sp_values: Any, vocab_size: Any, name: str | None = None, already_sorted: bool = False) -> Any:
    """A sparse tensor in which the ids replace the last index of each value."""
    ids, size = (sp_ids, vocab_size) if isinstance(vocab_size, Sequence) else ([sp_ids], [vocab_size])
    return layout.merge(list(map(layout.as_sparse, ids)), layout.as_sparse(sp_values), size, already_sorted)


def placeholder(dtype: Any, ragged_rank: int, value_shape: Any = None, name: str | None = None) -> Any:
    if ragged_rank == 0:
        return v1.placeholder(dtype, value_shape, name)
    with tf.name_scope(name or "RaggedPlaceholder"):
        values = v1.placeholder(dtype, None if value_shape is None else [None, *value_shape], "flat_values")
        for axis in reversed(range(ragged_rank)):
            values = RaggedTensor(values, v1.placeholder(dtypes.int64, [None], f"row_splits_{axis}"))
    return values


def constant_value(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    row_splits_dtype: Any = "int64",
) -> Any:
    """As `ragged.constant`, but of arrays, to be fed to a session. Python's numbers take NumPy's types."""
    with using(current_context()):
        if dtype is None:
            found = tf.ragged.constant(pylist, None, ragged_rank, inner_shape).dtype
            dtype = {dtypes.int32: dtypes.int64, dtypes.float32: dtypes.float64}.get(found, found)
        ragged = tf.ragged.constant(pylist, dtype, ragged_rank, inner_shape, row_splits_dtype=row_splits_dtype)
    value, *nested_splits = (part.numpy() for part in components(ragged))
    for splits in reversed(nested_splits):
        value = v1.ragged.RaggedTensorValue(value, splits)
    return value
