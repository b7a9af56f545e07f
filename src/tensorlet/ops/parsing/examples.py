"""The ops that parse tf.Example."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.registry import no_gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.ops.parsing.features import Features, column, read_records
from tensorlet.ops.strings.common import items, splits_of

Types: TypeAlias = Sequence[DType]
Outputs: TypeAlias = tuple[list[Array], ...]

VALUE_TYPES = "list(float32|string|int64) >= 0"
_SHARED = f"sparse_types: {VALUE_TYPES}; Tdense: {VALUE_TYPES}; dense_shapes: list(shape) >= 0"


def sparse_outputs(prefix: str, count: str, types: str) -> str:
    return f"{prefix}_indices: {count} * int64, {prefix}_values: {types}, {prefix}_shapes: {count} * int64"


def matched(keys: Sequence[bytes], *descriptions: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Each key with its types, shapes or defaults."""
    if any(len(each) != len(keys) for each in descriptions):
        raise errors.InvalidArgumentError(f"{len(keys)} features are named, but another number is described")
    return list(zip(keys, *descriptions, strict=True))


def unzip(triples: list[tuple[Array, Array, Array]]) -> Outputs:
    return tuple([triple[part] for triple in triples] for part in range(3))


def unbatched(indices: Array, values: Array, shape: Array) -> tuple[Array, Array, Array]:
    return np.ascontiguousarray(indices[:, 1:]), values, shape[1:]


def parse_features(
    records: list[Features],
    batched: bool,
    sparse: list[tuple[bytes, DType]],
    dense: list[tuple[bytes, Shape, Array]],
) -> Outputs:
    """The sparse indices, values and shapes, and the dense values."""
    triples = [column(records, key, dtype).sparse() for key, dtype in sparse]
    arrays = [column(records, key, dtypes.from_numpy(fill.dtype)).dense(shape, fill) for key, shape, fill in dense]
    if not batched:
        triples, arrays = [unbatched(*triple) for triple in triples], [array[0, ...] for array in arrays]
    return (*unzip(triples), arrays)


def parse_ragged(records: list[Features], batched: bool, ragged: list[tuple[bytes, DType, DType]]) -> Outputs:
    columns = [(column(records, key, dtype), split_type) for key, dtype, split_type in ragged]
    splits = [splits_of(each.counts, dtype.numpy) if batched else np.zeros(0, dtype.numpy) for each, dtype in columns]
    return [each.values for each, _ in columns], splits


def sparse_facts(batch: Shape, count: int, inner_rank: int = 1) -> list[Shape | Fact]:
    if batch is None:
        return [*[(None, None)] * count, *[(None,)] * (2 * count)]
    dims = batch + (None,) * inner_rank
    return [*[(None, len(dims))] * count, *[(None,)] * count, *[Fact(dtypes.int64, (len(dims),), partial=dims)] * count]


def dense_facts(batch: Shape, dense_shapes: Sequence[Shape]) -> list[Shape]:
    return [None if batch is None or shape is None else batch + shape for shape in dense_shapes]


def ragged_facts(batch: Shape, count: int) -> list[Shape]:
    rows = shapes.size(batch) if batch else None
    return [(None,)] * count + [(None if rows is None else rows + 1,)] * count


def _facts(
    serialized: Fact, *inputs: Any, sparse_types: Types, dense_shapes: Sequence[Shape], ragged_value_types: Types = ()
) -> list[Shape | Fact]:
    batch = serialized.shape
    return [
        *sparse_facts(batch, len(sparse_types)),
        *dense_facts(batch, dense_shapes),
        *ragged_facts(batch, len(ragged_value_types)),
    ]


def _check_names(names: Array, serialized: Array) -> None:
    if names.size and names.shape != serialized.shape:
        raise errors.InvalidArgumentError(f"there are {serialized.size} records, but {names.size} names for them")


@op(
    "ParseExampleV2(serialized: string, names: string, sparse_keys: string, dense_keys: string, ragged_keys: string, "
    f"dense_defaults: Tdense) -> ({sparse_outputs('sparse', 'num_sparse', 'sparse_types')}, dense_values: Tdense, "
    "ragged_values: ragged_value_types, ragged_row_splits: ragged_split_types)",
    f"{_SHARED}; num_sparse: int >= 0; ragged_value_types: {VALUE_TYPES}; ragged_split_types: list(indices) >= 0",
    shape=_facts,
)
def parse_example_v2(
    serialized: Array,
    names: Array,
    sparse_keys: Array,
    dense_keys: Array,
    ragged_keys: Array,
    defaults: list[Array],
    *,
    sparse_types: Types,
    dense_shapes: Sequence[Shape],
    ragged_value_types: Types,
    ragged_split_types: Types,
) -> Outputs:
    _check_names(names, serialized)
    records, batched = read_records(serialized), serialized.ndim == 1
    sparse, dense = matched(items(sparse_keys), sparse_types), matched(items(dense_keys), dense_shapes, defaults)
    ragged = matched(items(ragged_keys), ragged_value_types, ragged_split_types)
    return parse_features(records, batched, sparse, dense) + parse_ragged(records, batched, ragged)


@op(
    "ParseExample(serialized: string, names: string, sparse_keys: Nsparse * string, dense_keys: Ndense * string, "
    f"dense_defaults: Tdense) -> ({sparse_outputs('sparse', 'Nsparse', 'sparse_types')}, dense_values: Tdense)",
    f"{_SHARED}; Nsparse: int >= 0; Ndense: int >= 0",
    shape=_facts,
)
def parse_example(
    serialized: Array,
    names: Array,
    sparse_keys: list[Array],
    dense_keys: list[Array],
    defaults: list[Array],
    *,
    sparse_types: Types,
    dense_shapes: Sequence[Shape],
) -> Outputs:
    shapes.with_rank(serialized.shape, 1)
    _check_names(names, serialized)
    sparse = matched([key.item() for key in sparse_keys], sparse_types)
    dense = matched([key.item() for key in dense_keys], dense_shapes, defaults)
    return parse_features(read_records(serialized), True, sparse, dense)


@op(
    "ParseSingleExample(serialized: string, dense_defaults: Tdense) -> "
    f"({sparse_outputs('sparse', 'num_sparse', 'sparse_types')}, dense_values: Tdense)",
    f"{_SHARED}; num_sparse: int >= 0; sparse_keys: list(bytes) >= 0; dense_keys: list(bytes) >= 0",
    shape=_facts,
)
def parse_single_example(
    serialized: Array,
    defaults: list[Array],
    *,
    sparse_keys: Sequence[bytes],
    dense_keys: Sequence[bytes],
    sparse_types: Types,
    dense_shapes: Sequence[Shape],
) -> Outputs:
    shapes.with_rank(serialized.shape, 0)
    sparse, dense = matched(sparse_keys, sparse_types), matched(dense_keys, dense_shapes, defaults)
    return parse_features(read_records(serialized), False, sparse, dense)


no_gradient("ParseExample", "ParseExampleV2", "ParseSingleExample")
