"""Broadcasting of ragged and plain tensors against each other.

A uniform axis of size 1 stretches. A ragged axis never does, and equals a uniform one only if all its rows do.
"""

from collections.abc import Callable, Sequence
from typing import Any

from tensorlet.core import sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.composites.partitions import RowPartition, check_same
from tensorlet.core.composites.ragged import (
    METHODS,
    RaggedTensor,
    Values,
    as_values,
    count_rows,
    deepened,
    divided,
    flat_values_of,
    partitions_of,
    rank_of,
    splits_type_of,
    uniform_rows,
)
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import Operand, Tensor

_MISMATCH = "the shapes of these ragged tensors cannot be broadcast against each other"


class _Operand:
    """One operand, while the axes are walked from the outermost."""

    def __init__(self, x: Values, rank: int, depth: int, dtype: DType) -> None:
        # One more axis in front makes the first one a partition like the others.
        for _ in range(rank + 1 - rank_of(x)):
            x = uniform_rows(x, count_rows(x), 1, dtype) if isinstance(x, RaggedTensor) else x[None]
        x = deepened(x, depth + 1, dtype)
        self.partitions, self.flat_values = partitions_of(x), flat_values_of(x)
        self.picks: Tensor | None = None
        """For each row of the result on this axis, the row that it repeats. None until one is repeated."""

    def picked(self, rows: Tensor) -> Tensor:
        return rows if self.picks is None else raw.GatherV2(rows, self.picks, 0)

    def rows(self, axis: int) -> RowPartition:
        own = self.partitions[axis]
        return own if self.picks is None else RowPartition.from_row_lengths(self.picked(own.row_lengths()), False)

    def follow(self, axis: int, result: RowPartition, stretches: Any) -> None:
        if self.picks is not None or sizes.known(stretches) is not False:
            starts = raw.GatherV2(self.picked(self.partitions[axis].row_starts()), result.value_rowids(), 0)
            self.picks = starts + result.offsets_in_rows() * (1 - sizes.cast(stretches, result.dtype))


def _common_rows(operands: Sequence[_Operand], axis: int, count: Any, dtype: DType) -> RowPartition:
    """The result's partition of `count` rows on an axis. It moves the operands on to the next."""
    given = [operand.partitions[axis].uniform_row_length() for operand in operands]
    lengths = [None if length is None else sizes.settled(length) for length in given]
    ragged = [operand.rows(axis) for operand, length in zip(operands, lengths, strict=True) if length is None]
    uniform = [length for length in lengths if length is not None]
    size = None if ragged else next((length for length in uniform if isinstance(length, int) and length != 1), None)
    if size is None and not ragged:
        size = 1
        for length in uniform:
            size = sizes.settled(raw.SelectV2(length == 1, convert(size, dtype), length))
    result = ragged[0] if size is None else RowPartition.from_uniform_row_length(size, None, count, False, dtype)
    for rows in ragged[1:]:
        check_same(result, rows, _MISMATCH)
    for length in uniform:
        if sizes.known(length) != 1:
            sizes.require((length == 1) | (length == (result.row_lengths() if size is None else size)), _MISMATCH)
    for operand, length in zip(operands, lengths, strict=True):
        operand.follow(axis, result, length is not None and sizes.known(size) != 1 and length == 1)
    return result


def aligned(values: Sequence[Any]) -> tuple[list[RowPartition], list[Any]]:
    """The partitions of the broadcast result, and flat values for them, which still broadcast along inner axes."""
    ragged, dtype = [x for x in values if isinstance(x, RaggedTensor)], splits_type_of(values)
    # A Python scalar stays one, since the operation knows best which type it should take.
    values = [x if isinstance(x, int | float | complex | str | bytes) else _tensor(x, ragged[0].dtype) for x in values]
    plain = [x for x in values if isinstance(x, Tensor) and x.ndim != 0]
    if len(ragged) == 1 and not plain:
        return partitions_of(ragged[0]), list(map(flat_values_of, values))
    shaped: list[Values] = [*ragged, *plain]
    rank = max(map(rank_of, shaped))
    inner_rank = min(rank_of(x) - x.ragged_rank - 1 for x in ragged)
    walked = {id(x): x for x in shaped if rank_of(x) > inner_rank}
    layouts = {(rank_of(x), *(id(rows.row_splits()) for rows in partitions_of(x))) for x in walked.values()}
    if len(layouts) == 1:
        return partitions_of(ragged[0]), list(map(flat_values_of, values))
    depth = rank - inner_rank - 1
    operands = {key: _Operand(x, rank, depth, dtype) for key, x in walked.items()}
    partitions: list[RowPartition] = []
    count: Any = 1
    for axis in range(depth + 1):
        partitions.append(rows := _common_rows(list(operands.values()), axis, count, dtype))
        length = rows.uniform_row_length()
        count = rows.nvals() if length is None else count * sizes.settled(length)
    flats = {key: operand.picked(operand.flat_values) for key, operand in operands.items()}
    return partitions[1:], [flats.get(id(x), x) for x in values]


def _tensor(value: Any, dtype: DType) -> Any:
    """Python's numbers take the type of the ragged operand, where it holds them."""
    found = as_values(value)
    widens = found.dtype.is_integer or (found.dtype.is_floating and not dtype.is_integer)
    is_number = dtype.is_integer or dtype.is_floating or dtype.is_complex
    return convert(value, dtype) if widens and is_number and not isinstance(value, Operand | RaggedTensor) else found


def elementwise(function: Callable[..., Any], *values: Any) -> Any:
    """Applies a function of plain tensors to operands of which some are ragged."""
    partitions, flats = aligned(values)
    result = function(*flats)
    return divided(result, partitions) if isinstance(result, Tensor) and result.ndim != 0 else result


METHODS["elementwise"] = elementwise
