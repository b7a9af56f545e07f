"""Row partitions: how a ragged axis divides values into rows."""

from typing import Any, Self

import numpy as np

from tensorlet.core import dtypes, errors, sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import Operand, Tensor


def splits_type(dtype: Any) -> DType:
    found = dtypes.as_dtype(dtype)
    sizes.require(found in (dtypes.int32, dtypes.int64), f"a row partition must be int32 or int64, not {found}")
    return found


def _integers(value: Any, what: str, dtype: Any, dtype_hint: Any, rank: int = 1) -> Tensor:
    """Python's integers become int64 unless a type is asked for."""
    is_typed = isinstance(value, Operand) or (isinstance(value, np.ndarray) and value.dtype == np.int32)
    try:
        tensor = convert(value, splits_type(dtype or (value.dtype if is_typed else dtype_hint or dtypes.int64)))
    except errors.BadTypeError:
        raise errors.BadValueError(f"{what} must be int32 or int64") from None
    return sizes.check_rank(tensor if dtype is None else sizes.cast(tensor, splits_type(dtype)), what, rank, rank)


def _check_ascent(offsets: Tensor, what: str) -> None:
    sizes.require(offsets[:1] >= 0, f"{what} must not be negative")
    sizes.require(offsets[1:] >= offsets[:-1], f"{what} must be sorted")


def count_up(limit: Any, dtype: DType) -> Tensor:
    """0, 1, 2 and so on, below the limit."""
    return raw.Range(convert(0, dtype), sizes.cast(limit, dtype), 1)  # type: ignore[no-any-return]


def tally(ids: Tensor, limit: Any) -> Tensor:
    """How often each integer below the limit occurs."""
    return raw.DenseBincount(ids, sizes.cast(limit, ids.dtype), convert([], ids.dtype))  # type: ignore[no-any-return]


class RowPartition:
    """A division of values into rows, which may be known to have one length. Make one with a factory."""

    __slots__ = ("_length", "_rowids", "_splits")

    def __init__(
        self, row_splits: Tensor, *, value_rowids: Tensor | None = None, uniform_row_length: Tensor | None = None
    ) -> None:
        self._splits, self._rowids, self._length = row_splits, value_rowids, uniform_row_length

    @classmethod
    def from_row_splits(cls, row_splits: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None) -> Self:
        splits = _integers(row_splits, "row_splits", dtype, dtype_hint)
        sizes.require(splits.fact.shape != (0,), "row_splits must not be empty")
        if validate:
            sizes.require(raw.Equal(splits[0], 0), "row_splits must start with 0")
            _check_ascent(splits, "row_splits")
        return cls(splits)

    @classmethod
    def from_row_lengths(
        cls, row_lengths: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> Self:
        lengths = _integers(row_lengths, "row_lengths", dtype, dtype_hint)
        if validate:
            sizes.require(lengths >= 0, "row_lengths must not be negative")
        return cls(sizes.pad(raw.Cumsum(lengths, 0), 0, 1, 0))

    @classmethod
    def from_row_starts(
        cls, row_starts: Any, nvals: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> Self:
        starts = _integers(row_starts, "row_starts", dtype, dtype_hint)
        return cls.from_row_splits(raw.ConcatV2([starts, sizes.vector([nvals], starts.dtype)], 0), validate)

    @classmethod
    def from_row_limits(cls, row_limits: Any, validate: bool = True, dtype: Any = None, dtype_hint: Any = None) -> Self:
        return cls.from_row_splits(sizes.pad(_integers(row_limits, "row_limits", dtype, dtype_hint), 0, 1, 0), validate)

    @classmethod
    def from_value_rowids(
        cls, value_rowids: Any, nrows: Any = None, validate: bool = True, dtype: Any = None, dtype_hint: Any = None
    ) -> Self:
        """From the row of each value. Without `nrows`, the last value is in the last row."""
        rowids = _integers(
            value_rowids, "value_rowids", dtype, nrows.dtype if isinstance(nrows, Tensor) else dtype_hint
        )
        needed = sizes.settled(sizes.pad(rowids[-1:] + 1, 0, 0, 1)[0])
        count = needed if nrows is None else sizes.settled(_integers(nrows, "nrows", rowids.dtype, None, rank=0))
        if validate or (isinstance(count, int) and isinstance(needed, int)):
            sizes.require((count >= needed) & (count >= 0), "nrows must be greater than every one of value_rowids")
        if validate:
            _check_ascent(rowids, "value_rowids")
        splits = cls.from_row_lengths(tally(rowids, count), validate=False).row_splits()
        return cls(splits, value_rowids=rowids)

    @classmethod
    def from_uniform_row_length(
        cls,
        uniform_row_length: Any,
        nvals: Any = None,
        nrows: Any = None,
        validate: bool = True,
        dtype: Any = None,
        dtype_hint: Any = None,
    ) -> Self:
        """Rows of one length. It needs the number of values or of rows, and for rows of no length the latter."""
        sizes.require(nvals is not None or nrows is not None, "a uniform partition needs nvals or nrows")
        length = _integers(uniform_row_length, "uniform_row_length", dtype, dtype_hint, rank=0)
        size = sizes.settled(length)
        total, count = (n if n is None else sizes.settled(sizes.cast(n, length.dtype)) for n in (nvals, nrows))
        count = total // sizes.larger(size, 1) if count is None else count
        if validate:
            sizes.require((size >= 0) & (count >= 0), "uniform_row_length and nrows must not be negative")
            sizes.require(total is None or count * size == total, "the rows must hold all the values, and no more")
        return cls(count_up(count + 1, length.dtype) * length, uniform_row_length=length)

    @property
    def dtype(self) -> DType:
        return self._splits.dtype

    def with_dtype(self, dtype: Any) -> "RowPartition":
        wanted = splits_type(dtype)
        if wanted is self.dtype:
            return self
        length = None if self._length is None else sizes.cast(self._length, wanted)
        return RowPartition(sizes.cast(self._splits, wanted), uniform_row_length=length)

    def row_splits(self) -> Tensor:
        return self._splits

    def row_starts(self) -> Tensor:
        return self._splits[:-1]

    def row_limits(self) -> Tensor:
        return self._splits[1:]

    def row_lengths(self) -> Tensor:
        return self.row_limits() - self.row_starts()

    def value_rowids(self) -> Tensor:
        """The row of each value."""
        if self._rowids is not None:
            return self._rowids
        rows_ending = tally(self.row_limits(), self.nvals())
        return raw.Cumsum(rows_ending, 0)  # type: ignore[no-any-return]

    def offsets_in_rows(self) -> Tensor:
        """The column of each value."""
        return raw.RaggedRange(convert(0, self.dtype), self.row_lengths(), 1)[1]  # type: ignore[no-any-return]

    def nrows(self) -> Tensor:
        return convert(sizes.along(self._splits, 0, self.dtype) - 1, self.dtype)

    def nvals(self) -> Tensor:
        return self._splits[-1]

    def uniform_row_length(self) -> Tensor | None:
        return self._length

    def is_uniform(self) -> bool:
        return self._length is not None

    @property
    def static_nrows(self) -> int | None:
        [count] = self._splits.fact.shape or [None]
        return count and count - 1

    @property
    def static_nvals(self) -> int | None:
        return self.nvals().fact.scalar()

    @property
    def static_uniform_row_length(self) -> int | None:
        return None if self._length is None else self._length.fact.scalar()

    def __repr__(self) -> str:
        return f"RowPartition(row_splits={self._splits})"


def check_same(a: RowPartition, b: RowPartition, message: str) -> None:
    if a.row_splits() is not b.row_splits():
        if a.static_nrows is not None and b.static_nrows is not None:
            sizes.require(a.static_nrows == b.static_nrows, message)
        sizes.require(a.nrows() == sizes.cast(b.nrows(), a.dtype), message)
        sizes.require(a.row_splits() == sizes.cast(b.row_splits(), a.dtype), message)
