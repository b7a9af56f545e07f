"""What to parse from an Example, feature by feature."""

import collections
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from tensorlet.core import dtypes, errors, sizes
from tensorlet.core.composites.partitions import splits_type

__all__ = ["FixedLenFeature", "FixedLenSequenceFeature", "RaggedFeature", "SparseFeature", "VarLenFeature"]


class FixedLenFeature(NamedTuple):
    """Values of one shape in every example. Without a default, the feature is required."""

    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(NamedTuple):
    """Any number of values of one shape. In a batch, `default_value` pads the shorter ones."""

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """Any number of values, as a sparse tensor."""

    dtype: Any


class SparseFeature(NamedTuple):
    """A sparse tensor of this size whose values are one feature, and whose indices are one more for each axis."""

    index_key: Any
    value_key: str
    dtype: Any
    size: Any
    already_sorted: bool = False


class RaggedFeature(collections.namedtuple("RaggedFeature", "dtype value_key partitions row_splits_dtype validate")):
    """Any number of values, as a ragged tensor. Each of `partitions`, outermost first, adds an axis."""

    RowSplits = collections.namedtuple("RowSplits", "key")
    RowLengths = collections.namedtuple("RowLengths", "key")
    RowStarts = collections.namedtuple("RowStarts", "key")
    RowLimits = collections.namedtuple("RowLimits", "key")
    ValueRowIds = collections.namedtuple("ValueRowIds", "key")
    UniformRowLength = collections.namedtuple("UniformRowLength", "length")

    def __new__(
        cls,
        dtype: Any,
        value_key: str | None = None,
        partitions: Sequence[Any] = (),
        row_splits_dtype: Any = dtypes.int32,
        validate: bool = False,
    ) -> Self:
        dtype = dtypes.as_dtype(dtype)
        sizes.require(dtype in (dtypes.int64, dtypes.float32, dtypes.string), f"an Example holds no {dtype}")
        sizes.require(value_key is None or (isinstance(value_key, str) and value_key), "value_key must be a name")
        kinds = cls.RowSplits, cls.RowLengths, cls.RowStarts, cls.RowLimits, cls.ValueRowIds, cls.UniformRowLength
        if not all(isinstance(partition, kinds) for partition in partitions):
            raise errors.BadTypeError(f"partitions must be a list of {errors.choices(k.__name__ for k in kinds)}")
        return super().__new__(cls, dtype, value_key, tuple(partitions), splits_type(row_splits_dtype), validate)
