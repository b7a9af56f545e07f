"""Ragged tensors."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from tensorlet.core import dtypes, errors, shapes, sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.composites.partitions import RowPartition, count_up, splits_type
from tensorlet.core.composites.sparse import SparseTensor
from tensorlet.core.conventions import caller_expects_tensorflow
from tensorlet.core.dtypes import DType
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import CompositeTensor, HostTensor, Tensor

Values: TypeAlias = "Tensor | RaggedTensor"

METHODS: dict[str, Callable[..., Any]] = {}
"""Filled by `indexing` and `broadcasting`, which need this module."""


def _unary(name: str) -> Callable[[Any], Any]:
    return lambda self: self.with_flat_values(getattr(operator, name)(self.flat_values))


def _binary(name: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: METHODS["elementwise"](getattr(operator, name), self, other)


def _reflected(name: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: METHODS["elementwise"](getattr(operator, name), other, self)


class RaggedTensor(CompositeTensor):
    """Rows of different lengths: row `i` is `values[row_splits[i]:row_splits[i + 1]]`. The values may be ragged.

    The constructor checks nothing; the factories do, unless `validate` is false.
    """

    def __init__(self, values: Any, row_splits: Any) -> None:
        self.values: Tensor | RaggedTensor = as_values(values)
        is_partition = isinstance(row_splits, RowPartition)
        self.row_partition: RowPartition = (
            row_splits if is_partition else RowPartition(convert(row_splits, dtypes.int64))
        )

    @classmethod
    def _from(
        cls, factory: Callable[..., RowPartition], values: Any, validate: bool, *partition: Any
    ) -> "RaggedTensor":
        if not isinstance(validate, bool):
            raise errors.BadTypeError(f"validate must be a bool, not {validate!r}")
        values = as_values(values)
        sizes.require(values.shape != (), "the values of a ragged tensor must have at least one axis")
        hint = values.row_splits.dtype if isinstance(values, RaggedTensor) else None
        rows = factory(*partition, validate=validate, dtype_hint=hint)
        sizes.require(
            hint in (None, rows.dtype), f"a partition of {rows.dtype} cannot divide rows with splits of {hint}"
        )
        if validate:
            sizes.require(
                rows.nvals() == count_rows(values, rows.dtype), "the rows must hold all the values, and no more"
            )
        return cls(values, rows)

    @classmethod
    def from_row_splits(
        cls, values: Any, row_splits: Any, name: str | None = None, validate: bool = True
    ) -> "RaggedTensor":
        return cls._from(RowPartition.from_row_splits, values, validate, row_splits)

    @classmethod
    def from_row_lengths(
        cls, values: Any, row_lengths: Any, name: str | None = None, validate: bool = True
    ) -> "RaggedTensor":
        return cls._from(RowPartition.from_row_lengths, values, validate, row_lengths)

    @classmethod
    def from_row_starts(
        cls, values: Any, row_starts: Any, name: str | None = None, validate: bool = True
    ) -> "RaggedTensor":
        values = as_values(values)
        return cls._from(RowPartition.from_row_starts, values, validate, row_starts, count_rows(values))

    @classmethod
    def from_row_limits(
        cls, values: Any, row_limits: Any, name: str | None = None, validate: bool = True
    ) -> "RaggedTensor":
        return cls._from(RowPartition.from_row_limits, values, validate, row_limits)

    @classmethod
    def from_value_rowids(
        cls, values: Any, value_rowids: Any, nrows: Any = None, name: str | None = None, validate: bool = True
    ) -> "RaggedTensor":
        """From the row of each value. Without `nrows`, the last value is in the last row."""
        ragged = cls._from(RowPartition.from_value_rowids, values, validate, value_rowids, nrows)
        shapes.merge(ragged.value_rowids().shape, (static_rows(ragged.values),))
        return ragged

    @classmethod
    def from_uniform_row_length(
        cls, values: Any, uniform_row_length: Any, nrows: Any = None, validate: bool = True, name: str | None = None
    ) -> "RaggedTensor":
        """Rows of one length, which the shape then shows."""
        values = as_values(values)
        count = count_rows(values)
        return cls._from(RowPartition.from_uniform_row_length, values, validate, uniform_row_length, count, nrows)

    @classmethod
    def from_nested_row_splits(
        cls, flat_values: Any, nested_row_splits: Sequence[Any], name: str | None = None, validate: bool = True
    ) -> Any:
        for splits in reversed(_levels(nested_row_splits)):
            flat_values = cls.from_row_splits(flat_values, splits, validate=validate)
        return flat_values

    @classmethod
    def from_nested_row_lengths(
        cls, flat_values: Any, nested_row_lengths: Sequence[Any], name: str | None = None, validate: bool = True
    ) -> Any:
        for lengths in reversed(_levels(nested_row_lengths)):
            flat_values = cls.from_row_lengths(flat_values, lengths, validate=validate)
        return flat_values

    @classmethod
    def from_nested_value_rowids(
        cls,
        flat_values: Any,
        nested_value_rowids: Sequence[Any],
        nested_nrows: Sequence[Any] | None = None,
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        levels = _levels(nested_value_rowids)
        counts = [None] * len(levels) if nested_nrows is None else _levels(nested_nrows)
        sizes.require(len(counts) == len(levels), "nested_nrows must be as long as nested_value_rowids")
        for rowids, count in zip(reversed(levels), reversed(counts), strict=True):
            flat_values = cls.from_value_rowids(flat_values, rowids, count, validate=validate)
        return flat_values

    @classmethod
    def from_tensor(
        cls,
        tensor: Any,
        lengths: Any = None,
        padding: Any = None,
        ragged_rank: int = 1,
        name: str | None = None,
        row_splits_dtype: Any = dtypes.int64,
    ) -> "RaggedTensor":
        """The rows of a plain tensor, whole, cut to `lengths`, or without the `padding` at their ends."""
        sizes.require(lengths is None or padding is None, "give lengths or padding, but not both")
        sizes.require(ragged_rank > 0, "ragged_rank must be positive")
        dtype, x = splits_type(row_splits_dtype), sizes.check_rank(convert(tensor), "the tensor", ragged_rank + 1)
        if isinstance(lengths, list | tuple) and lengths and np.ndim(sizes.known(lengths[0]) or lengths[0]):
            sizes.require(ragged_rank in (1, len(lengths)), "nested lengths must be as many as the ragged axes")
            places = cls.from_nested_row_lengths(count_up(raw.Sum(lengths[-1], 0), dtype), lengths, validate=False)
            return places.with_flat_values(raw.GatherNd(x, places.to_sparse().indices))  # type: ignore[no-any-return]
        rows, columns = sizes.along(x, 0, dtype), sizes.along(x, 1, dtype)
        if ragged_rank > 1 or (lengths is None and padding is None):
            values: Any = sizes.reshape(x, [rows * columns, *sizes.of(x, 2)])
            if ragged_rank > 1:
                values = cls.from_tensor(values, lengths, padding, ragged_rank - 1, row_splits_dtype=dtype)
            return cls(values, RowPartition.from_uniform_row_length(columns, None, rows, False, dtype))
        positions = count_up(columns, dtype)
        if padding is not None:
            padding = convert(padding, x.dtype)
            shapes.merge(padding.shape, x.shape and x.shape[2:])
            is_kept = raw.Any(raw.NotEqual(x, padding), raw.Range(2, raw.Rank(x), 1))
            lengths = raw.Max(sizes.cast(is_kept, dtype) * (positions + 1), 1)
        lengths = sizes.check_rank(sizes.cast(convert(lengths, dtype), dtype), "lengths", 1, 1)
        shapes.merge(lengths.shape, (sizes.known(rows),))
        lengths = raw.Maximum(raw.Minimum(lengths, columns), 0)
        kept = raw.GatherNd(x, raw.Where(positions < lengths[:, None]))
        return cls(kept, RowPartition.from_row_lengths(lengths, validate=False))

    @classmethod
    def from_sparse(
        cls, st_input: Any, name: str | None = None, row_splits_dtype: Any = dtypes.int64
    ) -> "RaggedTensor":
        """The rows of a sparse matrix, in each of which the values must fill the first columns in order."""
        sparse = SparseTensor.from_value(st_input)
        sizes.require(2 in [*(sparse.dense_shape.shape or ()), *(sparse.indices.shape or ())[1:]], "expected a matrix")
        rowids, columns, message = sparse.indices[:, 0], sparse.indices[:, 1], "the sparse tensor is not right-ragged"
        sizes.require(rowids[1:] >= rowids[:-1], message)
        count = static_rows(sparse) or sparse.dense_shape[0]
        rows = RowPartition.from_value_rowids(rowids, count, validate=False)
        sizes.require(columns == rows.offsets_in_rows(), message)
        return cls(sparse.values, rows.with_dtype(row_splits_dtype))

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    @shapes.attribute
    def shape(self) -> Shape:
        """The number of rows, None for each ragged axis, and the shape of one flat value."""
        inner, rows = self.values.shape, self.row_partition
        return None if inner is None else (rows.static_nrows, rows.static_uniform_row_length, *inner[1:])

    @shapes.attribute
    def get_shape(self) -> Shape:
        return self.shape

    @property
    def ragged_rank(self) -> int:
        return len(partitions_of(self))

    @property
    def flat_values(self) -> Tensor:
        return self.values.flat_values if isinstance(self.values, RaggedTensor) else self.values

    @property
    def row_splits(self) -> Tensor:
        return self.row_partition.row_splits()

    @property
    def nested_row_splits(self) -> tuple[Tensor, ...]:
        """The row splits of each ragged axis, outermost first."""
        return self.row_splits, *(self.values.nested_row_splits if isinstance(self.values, RaggedTensor) else ())

    @property
    def uniform_row_length(self) -> Tensor | None:
        return self.row_partition.uniform_row_length()

    def nrows(self, out_type: Any = None, name: str | None = None) -> Tensor:
        return sizes.cast(self.row_partition.nrows(), dtypes.as_dtype(out_type or self.row_splits.dtype))

    def row_starts(self, name: str | None = None) -> Tensor:
        return self.row_partition.row_starts()

    def row_limits(self, name: str | None = None) -> Tensor:
        return self.row_partition.row_limits()

    def value_rowids(self, name: str | None = None) -> Tensor:
        return self.row_partition.value_rowids()

    def nested_value_rowids(self, name: str | None = None) -> tuple[Tensor, ...]:
        return tuple(rows.value_rowids() for rows in partitions_of(self))

    def nested_row_lengths(self, name: str | None = None) -> tuple[Tensor, ...]:
        return tuple(rows.row_lengths() for rows in partitions_of(self))

    def row_lengths(self, axis: int = 1, name: str | None = None) -> Any:
        """The lengths along an axis, in the shape of the axes before it."""
        axis, dtype = positive_axis(axis, self), self.row_splits.dtype
        if axis <= 1:
            return self.row_partition.row_lengths() if axis else self.nrows()
        if isinstance(self.values, RaggedTensor):
            return self.with_values(self.values.row_lengths(axis - 1))
        length = convert(sizes.along(self.values, axis - 1, dtype), dtype)
        return self.with_values(raw.Fill(sizes.vector(sizes.of(self.values, 0, axis - 1)), length))

    def bounding_shape(self, axis: Any = None, name: str | None = None, out_type: Any = None) -> Tensor:
        """The shape of the least plain tensor that could hold it, or the sizes of some axes."""
        longest = [raw.Maximum(raw.Max(lengths, 0), 0) for lengths in self.nested_row_lengths()]
        dtype = dtypes.as_dtype(out_type or self.row_splits.dtype)
        shape = sizes.vector([self.nrows(), *longest, *sizes.of(self.flat_values, 1)], dtype)
        if isinstance(axis, int):
            return shape[axis]
        return shape if axis is None else raw.GatherV2(shape, axis, 0)

    def with_values(self, new_values: Any) -> "RaggedTensor":
        """Other values in the same rows."""
        values = as_values(new_values)
        sizes.require(values.shape != (), "the values of a ragged tensor must have at least one axis")
        shapes.merge_dim(static_rows(self.values), static_rows(values))
        if isinstance(values, RaggedTensor):
            splits_type_of([self, values])
        return RaggedTensor(values, self.row_partition)

    def with_flat_values(self, new_values: Any) -> "RaggedTensor":
        is_nested = isinstance(self.values, RaggedTensor)
        return self.with_values(self.values.with_flat_values(new_values) if is_nested else new_values)  # type: ignore[union-attr]

    def with_row_splits_dtype(self, dtype: Any) -> "RaggedTensor":
        return divided(self.flat_values, [rows.with_dtype(dtype) for rows in partitions_of(self)])  # type: ignore[no-any-return]

    def merge_dims(self, outer_axis: int, inner_axis: int) -> Any:
        """Flattens the axes from one to the other, both included, into one."""
        outer, inner = positive_axis(outer_axis, self), positive_axis(inner_axis, self)
        sizes.require(outer <= inner, "outer_axis must not come after inner_axis")
        return _merged(self, outer, inner)

    def to_tensor(self, default_value: Any = None, name: str | None = None, shape: Any = None) -> Tensor:
        """Pads the rows, or cuts them to `shape`, in which None stands for the longest."""
        if default_value is None:
            default_value = b"" if self.dtype is dtypes.string else np.zeros((), self.dtype.numpy)
        if isinstance(shape, Tensor):
            wanted = sizes.cast(shape, dtypes.int64)
        else:
            own = self.shape
            given = own if getattr(shape, "rank", shape) is None else list(shape)
            sizes.require(own is None or len(given) == len(own), "the shape must have the rank of the ragged tensor")  # type: ignore[arg-type]
            dims = [a if a is not None else b for a, b in zip(given or (), own or itertools.repeat(None), strict=False)]
            wanted = sizes.vector([-1 if n is None else n for n in dims], dtypes.int64) if dims else convert(-1)
        types = ["ROW_SPLITS"] * self.ragged_rank
        fill, splits = convert(default_value, self.dtype), self.nested_row_splits
        return raw.RaggedTensorToTensor(wanted, self.flat_values, fill, splits, row_partition_types=types)  # type: ignore[no-any-return]

    def to_sparse(self, name: str | None = None) -> SparseTensor:
        return SparseTensor(*raw.RaggedTensorToSparse(self.nested_row_splits, self.flat_values))

    def to_list(self) -> list[Any]:
        items = self.values.to_list() if isinstance(self.values, RaggedTensor) else self.values.numpy().tolist()
        return [items[start:stop] for start, stop in itertools.pairwise(self.row_splits.numpy())]

    def numpy(self) -> Any:
        """An array of the rows. Where their lengths differ, it is an array of arrays."""
        values = self.values.numpy()
        rows = [values[start:stop] for start, stop in itertools.pairwise(self.row_splits.numpy())]
        if len(set(map(len, rows))) > 1:
            return np.fromiter(rows, object, len(rows))
        return values.reshape(len(rows), len(rows[0]) if rows else 0, *values.shape[1:])

    __neg__, __abs__, __invert__ = _unary("neg"), _unary("abs"), _unary("invert")
    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("sub"), _reflected("sub")
    __mul__, __rmul__ = _binary("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _binary("truediv"), _reflected("truediv")
    __floordiv__, __rfloordiv__ = _binary("floordiv"), _reflected("floordiv")
    __mod__, __rmod__ = _binary("mod"), _reflected("mod")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __and__, __rand__ = _binary("and_"), _reflected("and_")
    __or__, __ror__ = _binary("or_"), _reflected("or_")
    __xor__, __rxor__ = _binary("xor"), _reflected("xor")
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")
    __hash__ = object.__hash__

    def _compare(self, op: str, other: object) -> Any:
        """What cannot be broadcast against it is unequal."""
        try:
            return METHODS["elementwise"](getattr(raw, op), self, other)
        except errors.InvalidArgumentError:
            return op == "NotEqual"

    def __eq__(self, other: object) -> Any:
        return False if other is None else self._compare("Equal", other)

    def __ne__(self, other: object) -> Any:
        return True if other is None else self._compare("NotEqual", other)

    def __bool__(self) -> bool:
        raise errors.BadTypeError("a ragged tensor is neither true nor false")

    def __getitem__(self, key: Any) -> Any:
        return METHODS["getitem"](self, key)

    def __iter__(self) -> Iterator[Any]:
        if (count := self.row_partition.static_nrows) is None:
            raise errors.BadTypeError("a ragged tensor with an unknown number of rows cannot be iterated")
        return (self[row] for row in range(count))

    def __repr__(self) -> str:
        is_at_hand = all(isinstance(part, HostTensor) for part in (self.flat_values, *self.nested_row_splits))
        if is_at_hand and caller_expects_tensorflow():
            with np.printoptions(formatter={"all": _shown}):
                return f"<tf.RaggedTensor {_shown(self.numpy())}>"
        return f"RaggedTensor(values={self.values}, row_splits={self.row_splits})"


def _shown(item: Any) -> str:
    if not isinstance(item, np.ndarray):
        return str(item)
    return np.array2string(item, separator=", ") if item.size else repr(item.tolist())


def _levels(nested: Sequence[Any]) -> Sequence[Any]:
    if isinstance(nested, Tensor):
        raise errors.BadTypeError("nested row partitions must be a list of tensors, not one tensor")
    return nested


def as_values(value: Any, dtype: DType | None = None) -> Any:
    """A ragged tensor as it is, and anything else as a plain tensor."""
    return value if isinstance(value, RaggedTensor) else convert(value, dtype)


def rank_of(x: Values) -> int:
    if x.shape is None:
        raise errors.BadValueError("the rank of the ragged tensor must be known")
    return len(x.shape)


def positive_axis(axis: Any, x: Values, new_axes: int = 0) -> int:
    """An axis counted from the front, in a result that has so many more than `x`."""
    index = sizes.known(axis)
    if not isinstance(index, int):
        raise errors.BadTypeError(f"an axis of a ragged tensor must be a constant integer, not {axis!r}")
    return index if index >= 0 and x.shape is None else shapes.axis(index, rank_of(x) + new_axes)


def static_rows(x: "Values | SparseTensor") -> int | None:
    """The size of the first axis, if it is known."""
    return x.shape[0] if x.shape else None


def count_rows(x: Values, dtype: DType = dtypes.int64) -> Any:
    """The size of the first axis, as `sizes.along` gives it."""
    if isinstance(x, RaggedTensor):
        return sizes.along(x.row_splits, 0, dtype) - 1
    return sizes.along(sizes.check_rank(x, "the values of a ragged tensor", 1), 0, dtype)


def partitions_of(x: Values) -> list[RowPartition]:
    """The partition of each ragged axis, outermost first."""
    return [x.row_partition, *partitions_of(x.values)] if isinstance(x, RaggedTensor) else []


def flat_values_of(x: Values) -> Tensor:
    return x.flat_values if isinstance(x, RaggedTensor) else x


def divided(values: Values, partitions: Sequence[RowPartition]) -> Any:
    """The inverse of `partitions_of` and `flat_values_of`."""
    return functools.reduce(RaggedTensor, reversed(partitions), values)


def splits_type_of(values: Sequence[Any]) -> DType:
    """The type of row splits that the ragged ones among these have in common."""
    found = {x.row_splits.dtype for x in values if isinstance(x, RaggedTensor)} or {dtypes.int64}
    sizes.require(len(found) == 1, "these ragged tensors have row splits of different types; see with_row_splits_dtype")
    return found.pop()


def uniform_rows(values: Values, length: Any, count: Any, dtype: DType) -> RaggedTensor:
    """`count` rows of one length, unchecked."""
    return RaggedTensor(values, RowPartition.from_uniform_row_length(length, None, count, False, dtype))


def deepened(x: Values, ragged_rank: int, dtype: DType) -> Any:
    """The same values with at least so many ragged axes. The new ones are uniform."""
    if ragged_rank <= 0:
        return x
    if isinstance(x, RaggedTensor):
        return RaggedTensor(deepened(x.values, ragged_rank - 1, dtype), x.row_partition)
    return RaggedTensor.from_tensor(x, ragged_rank=ragged_rank, row_splits_dtype=dtype)


def _merged(x: Values, outer: int, inner: int) -> Any:
    if outer == inner:
        return x
    if isinstance(x, Tensor):
        size = sizes.settled(raw.Prod(sizes.vector(sizes.of(x, outer, inner + 1), dtypes.int64), 0))
        return sizes.reshape(x, [*sizes.of(x, 0, outer), size, *sizes.of(x, inner + 1)])
    if outer == 0:
        return _merged(x.values, 0, inner - 1)
    if outer > 1:
        return x.with_values(_merged(x.values, outer - 1, inner - 1))
    rows = deepened(x.values, 1, x.row_splits.dtype)
    return _merged(RaggedTensor(rows.values, raw.GatherV2(rows.row_splits, x.row_splits, 0)), 1, inner - 1)
