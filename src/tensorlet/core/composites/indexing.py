"""Python's indexing and slicing of ragged tensors."""

from collections.abc import Sequence
from typing import Any

from tensorlet.core import errors, sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.composites.partitions import count_up
from tensorlet.core.composites.ragged import METHODS, RaggedTensor, Values, count_rows, rank_of, uniform_rows
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import Tensor

_ALL = slice(None)


def take_rows(x: Values, indices: Tensor) -> Any:
    """The rows that a plain tensor of indices names."""
    if not isinstance(x, RaggedTensor):
        return raw.GatherV2(x, indices, 0)
    depth = sizes.rank_of(indices, "the indices") + x.ragged_rank - 1
    splits, values = raw.RaggedGather(x.nested_row_splits, x.flat_values, indices, OUTPUT_RAGGED_RANK=depth)
    for level in reversed(splits):
        values = RaggedTensor(values, level)
    return values


def with_new_axis(x: Values, axis: int, dtype: DType) -> Any:
    if not isinstance(x, RaggedTensor):
        return raw.ExpandDims(x, axis)
    if axis > 1:
        return x.with_values(with_new_axis(x.values, axis - 1, dtype))
    count = count_rows(x, dtype)
    return uniform_rows(x, 1, count, dtype) if axis else uniform_rows(x, count, 1, dtype)


def _integer(value: Any, dtype: DType) -> Any:
    tensor = convert(value)
    if not tensor.dtype.is_integer or tensor.ndim:
        raise errors.BadTypeError(f"an index of a ragged tensor must be an integer, not {value!r:.80}")
    return sizes.settled(sizes.cast(tensor, dtype))


def _choose(condition: Any, yes: Any, no: Any, dtype: DType) -> Any:
    if isinstance(condition, bool):
        return yes if condition else no
    return raw.SelectV2(condition, convert(yes, dtype), convert(no, dtype))


def _bounds(key: slice, length: Any, dtype: DType) -> tuple[Any, Any, Any]:
    """As `slice.indices`, for a size or a vector of them."""
    step = 1 if key.step is None else _integer(key.step, dtype)
    lowest = _choose(step < 0, -1, 0, dtype)
    highest = length + lowest

    def bound(given: Any, forwards: Any, backwards: Any) -> Any:
        if given is None:
            return _choose(step < 0, backwards, forwards, dtype)
        index = _integer(given, dtype)
        return _choose(index < 0, sizes.larger(index + length, lowest), sizes.smaller(index, highest), dtype)

    return bound(key.start, lowest, highest), bound(key.stop, highest, lowest), step


def _is_whole(key: slice) -> bool:
    return key.start is None and key.stop is None and key.step is None


def _slice_rows(x: RaggedTensor, key: slice) -> RaggedTensor:
    if _is_whole(key):
        return x
    dtype = x.row_splits.dtype
    start, stop, step = _bounds(key, count_rows(x, dtype), dtype)
    if sizes.known(step) == 1:
        splits = x.row_splits[start : sizes.larger(start, stop) + 1]
        rows = RaggedTensor(x.values[splits[0] : splits[-1]], splits - splits[0])
    else:
        rows = take_rows(x, count_up(x.nrows(), dtype)[key])
    length = x.uniform_row_length
    return rows if length is None else uniform_rows(rows.values, length, count_rows(rows), dtype)


def _slice_columns(x: RaggedTensor, key: slice) -> RaggedTensor:
    if _is_whole(key):
        return x
    dtype, starts = x.row_splits.dtype, x.row_starts()
    first, last, step = _bounds(key, x.row_lengths(), dtype)
    splits, picks = raw.RaggedRange(starts + first, starts + last, step, Tsplits=dtype)
    values, length = take_rows(x.values, picks), x.uniform_row_length
    if length is None:
        return RaggedTensor(values, splits)
    return uniform_rows(values, count_rows(count_up(length, dtype)[key]), count_rows(x), dtype)


def _from_axis_1(x: Values, keys: Sequence[Any]) -> Any:
    if not keys:
        return x
    if not isinstance(x, RaggedTensor):
        return x[_ALL, *keys]
    key, *rest = keys
    dtype = x.row_splits.dtype
    if key is None:
        return with_new_axis(_from_axis_1(x, rest), 1, dtype)
    if isinstance(key, slice):
        columns = _slice_columns(x, key)
        return RaggedTensor(_from_axis_1(columns.values, rest), columns.row_partition)
    if (length := x.uniform_row_length) is None:
        raise errors.BadValueError("a ragged axis can be sliced but not indexed, since some rows may be too short")
    index = _integer(key, dtype)
    sizes.require((index >= -length) & (index < length), "the index lies outside the rows of the ragged tensor")
    return _from_axis_1(take_rows(x.values, x.row_starts() + index % length), rest)


def _from_axis_0(x: Values, keys: Sequence[Any]) -> Any:
    if not keys:
        return x
    if not isinstance(x, RaggedTensor):
        return x[*keys]
    key, *rest = keys
    dtype = x.row_splits.dtype
    if key is None:
        return with_new_axis(_from_axis_0(x, rest), 0, dtype)
    if isinstance(key, slice):
        return _from_axis_1(_slice_rows(x, key), rest)
    index, count = _integer(key, dtype), x.row_partition.static_nrows
    if isinstance(index, int) and count is not None and not -count <= index < count:
        raise errors.BadIndexError(f"row {index} is not in a ragged tensor of {count} rows")
    return _from_axis_0(x.values[x.row_starts()[index] : x.row_limits()[index]], rest)


def _getitem(x: RaggedTensor, key: Any) -> Any:
    keys = list(key) if isinstance(key, list | tuple) else [key]
    for position, item in reversed(list(enumerate(keys))):
        if item is Ellipsis:
            spare = rank_of(x) - sum(other is not None and other is not Ellipsis for other in keys)
            if spare < 0:
                raise errors.BadIndexError(f"too many indices for a ragged tensor of rank {rank_of(x)}")
            keys[position : position + 1] = [_ALL] * spare
    return _from_axis_0(x, keys)


METHODS["getitem"] = _getitem
