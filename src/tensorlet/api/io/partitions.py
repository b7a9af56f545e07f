"""Dividing the values of a `RaggedFeature` by the features that partition them."""

from collections.abc import Mapping
from typing import Any

from tensorlet.api.io.features import RaggedFeature
from tensorlet.core import sizes
from tensorlet.core.apply import raw
from tensorlet.core.composites.partitions import check_same
from tensorlet.core.composites.ragged import RaggedTensor, Values, divided, partitions_of
from tensorlet.core.dtypes import DType

_MISALIGNED = "the values and the partitions of a ragged feature do not match"
_FACTORIES: dict[type, Any] = {
    RaggedFeature.RowSplits: RaggedTensor.from_row_splits,
    RaggedFeature.RowLengths: RaggedTensor.from_row_lengths,
    RaggedFeature.RowStarts: RaggedTensor.from_row_starts,
    RaggedFeature.RowLimits: RaggedTensor.from_row_limits,
    RaggedFeature.ValueRowIds: RaggedTensor.from_value_rowids,
}


def _uniform(values: Values, length: int, validate: bool) -> Values:
    if isinstance(values, RaggedTensor):
        return RaggedTensor.from_uniform_row_length(values, length, validate=validate)
    return sizes.reshape(values, [-1, length, *sizes.of(values, 1)])


def _within_rows(rows: RaggedTensor, kind: type, given: RaggedTensor, validate: bool) -> RaggedTensor:
    """Divides each row by its own partition, which counts from the start of that row."""
    if kind is RaggedFeature.ValueRowIds:
        counts = raw.Maximum(raw.UnsortedSegmentMax(given.values + 1, given.value_rowids(), given.nrows()), 0)
        rowids = given + raw.Cumsum(counts, 0, exclusive=True)[:, None]
        inner = RaggedTensor.from_value_rowids(rows.values, rowids.values, validate=validate)
        return RaggedTensor.from_row_lengths(inner, counts, validate=validate)
    if kind is RaggedFeature.RowSplits:
        kind, given = RaggedFeature.RowLimits, given[:, 1:]
    if kind is not RaggedFeature.RowLengths:
        given += rows.row_starts()[:, None]
    elif validate:
        sizes.require(
            raw.UnsortedSegmentSum(given.values, given.value_rowids(), given.nrows()) == rows.row_lengths(), _MISALIGNED
        )
    return RaggedTensor(_FACTORIES[kind](rows.values, given.values, validate=validate), given.row_partition)


def _with_type(x: Values, dtype: DType) -> Any:
    return x.with_flat_values(sizes.cast(x.flat_values, dtype)) if isinstance(x, RaggedTensor) else sizes.cast(x, dtype)


def partitioned(values: Any, feature: RaggedFeature, parsed: Mapping[str, Any]) -> Values:
    """The feature's value, from its values as they were parsed: for one example, a batch, or a batch of sequences."""
    validate, is_batch, outer = feature.validate, isinstance(values, RaggedTensor), partitions_of(values)[:-1]
    values = values.values if outer else values
    for partition in reversed(feature.partitions):
        if isinstance(partition, RaggedFeature.UniformRowLength):
            inner = _uniform(values.values if is_batch else values, partition.length, validate)
            if is_batch:
                sizes.require(values.row_splits % partition.length == 0, _MISALIGNED)
            values = RaggedTensor(inner, values.row_splits // partition.length) if is_batch else inner
            continue
        given = _with_type(parsed[partition.key], feature.row_splits_dtype)
        if outer and validate:
            check_same(outer[0], given.row_partition, _MISALIGNED)
        if is_batch:
            values = _within_rows(values, type(partition), given.values if outer else given, validate)
        else:
            values = _FACTORIES[type(partition)](values, given, validate=validate)
    return divided(values, outer)  # type: ignore[no-any-return]
