"""The ops that parse tf.SequenceExample: a context, as in tf.Example, and lists with a feature for each step."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlet.core import errors, limits, shapes
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.registry import no_gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.ops.parsing import examples
from tensorlet.ops.parsing.examples import VALUE_TYPES, Outputs, Types, matched, sparse_outputs
from tensorlet.ops.parsing.features import Features, gather, read_records, read_steps
from tensorlet.ops.strings.common import items, show, sparse_rows, splits_of


class _FeatureList:
    """One feature list of all the records, with a row for each step."""

    def __init__(self, records: list[Features], key: bytes, dtype: DType, required: bool = False) -> None:
        if required and not all(key in record for record in records):
            raise errors.InvalidArgumentError(f"the feature list {show(key)} is required, but a record lacks it")
        lists = [read_steps(key, record.get(key, b"")) for record in records]
        self.lengths = list(map(len, lists))
        self.steps = gather(key, list(itertools.chain.from_iterable(lists)), dtype)

    def sparse(self) -> tuple[Array, Array, Array]:
        (step_indices, outer), (indices, values, inner) = sparse_rows(self.lengths), self.steps.sparse()
        return np.hstack([step_indices[indices[:, 0]], indices[:, 1:]]), values, np.append(outer, inner[1])

    def dense(self, shape: Shape) -> Array:
        sizes, dtype = shapes.known(shape), self.steps.values.dtype
        if sizes is None:
            raise errors.InvalidArgumentError(f"the steps of {show(self.steps.key)} need a known shape")
        if set(self.steps.counts) - {math.prod(sizes)}:
            raise errors.InvalidArgumentError(f"a step of {show(self.steps.key)} does not fill the shape {list(sizes)}")
        indices, outer = sparse_rows(self.lengths)
        limits.check_tensor((*outer, *sizes), dtype.itemsize)
        result = np.full((*outer, *sizes), b"" if dtype.kind == "O" else 0, dtype)
        result[indices[:, 0], indices[:, 1]] = self.steps.values.reshape(len(indices), *sizes)
        return result


def _parse_lists(
    records: list[Features],
    batched: bool,
    sparse: list[tuple[bytes, DType]],
    dense: list[tuple[bytes, DType, Shape, bool]],
) -> Outputs:
    """The sparse indices, values and shapes, and the dense values and lengths."""
    triples = [_FeatureList(records, key, dtype).sparse() for key, dtype in sparse]
    lists = [(_FeatureList(records, key, dtype, not optional), shape) for key, dtype, shape, optional in dense]
    arrays = [each.dense(shape) for each, shape in lists]
    lengths = [np.array(each.lengths, np.int64) for each, _ in lists]
    if not batched:
        triples = [examples.unbatched(*triple) for triple in triples]
        arrays, lengths = [array[0] for array in arrays], [length.reshape(()) for length in lengths]
    return (*examples.unzip(triples), arrays, lengths)


def _facts(
    serialized: Fact,
    *inputs: Any,
    context_sparse_types: Types,
    context_dense_shapes: Sequence[Shape],
    feature_list_sparse_types: Types,
    feature_list_dense_shapes: Sequence[Shape],
    context_ragged_value_types: Types = (),
    feature_list_ragged_value_types: Types = (),
) -> list[Shape | Fact]:
    batch = serialized.shape
    return [
        *examples.sparse_facts(batch, len(context_sparse_types)),
        *examples.dense_facts(batch, context_dense_shapes),
        *examples.ragged_facts(batch, len(context_ragged_value_types)),
        *examples.sparse_facts(batch, len(feature_list_sparse_types), inner_rank=2),
        *examples.dense_facts(None if batch is None else (*batch, None), feature_list_dense_shapes),
        *[batch] * len(feature_list_dense_shapes),
        *examples.ragged_facts(batch, len(feature_list_ragged_value_types)),
        *[(None,)] * len(feature_list_ragged_value_types),
    ]


def _single_facts(
    *inputs: Any,
    context_sparse_types: Types,
    context_dense_shapes: Sequence[Shape],
    feature_list_sparse_types: Types,
    feature_list_dense_shapes: Sequence[Shape],
) -> list[Shape | Fact]:
    return [
        *examples.sparse_facts((), len(context_sparse_types)),
        *context_dense_shapes,
        *examples.sparse_facts((), len(feature_list_sparse_types), inner_rank=2),
        *examples.dense_facts((None,), feature_list_dense_shapes),
    ]


_CONTEXT = (
    f"{sparse_outputs('context_sparse', 'Ncontext_sparse', 'context_sparse_types')}, "
    "context_dense_values: Tcontext_dense"
)
_LISTS = (
    f"{sparse_outputs('feature_list_sparse', 'Nfeature_list_sparse', 'feature_list_sparse_types')}, "
    "feature_list_dense_values: feature_list_dense_types"
)
_LENGTHS = "feature_list_dense_lengths: Nfeature_list_dense * int64"
_ATTRS = (
    "Ncontext_sparse: int >= 0 = 0; Nfeature_list_sparse: int >= 0 = 0; Nfeature_list_dense: int >= 0 = 0; "
    f"context_sparse_types: {VALUE_TYPES} = []; Tcontext_dense: {VALUE_TYPES} = []; "
    f"feature_list_sparse_types: {VALUE_TYPES} = []; feature_list_dense_types: {VALUE_TYPES} = []; "
    "context_dense_shapes: list(shape) >= 0 = []; feature_list_dense_shapes: list(shape) >= 0 = []"
)


@op(
    "ParseSequenceExampleV2(serialized: string, debug_name: string, context_sparse_keys: string, "
    "context_dense_keys: string, context_ragged_keys: string, feature_list_sparse_keys: string, "
    "feature_list_dense_keys: string, feature_list_ragged_keys: string, "
    "feature_list_dense_missing_assumed_empty: bool, context_dense_defaults: Tcontext_dense) -> "
    f"({_CONTEXT}, context_ragged_values: context_ragged_value_types, "
    f"context_ragged_row_splits: context_ragged_split_types, {_LISTS}, {_LENGTHS}, "
    "feature_list_ragged_values: feature_list_ragged_value_types, "
    "feature_list_ragged_outer_splits: feature_list_ragged_split_types, "
    "feature_list_ragged_inner_splits: feature_list_ragged_split_types)",
    f"{_ATTRS}; context_ragged_value_types: {VALUE_TYPES} = []; context_ragged_split_types: list(indices) >= 0 = []; "
    f"feature_list_ragged_value_types: {VALUE_TYPES} = []; feature_list_ragged_split_types: list(indices) >= 0 = []",
    shape=_facts,
)
def parse_sequence_example_v2(
    serialized: Array,
    names: Array,
    sparse_keys: Array,
    dense_keys: Array,
    ragged_keys: Array,
    sparse_list_keys: Array,
    dense_list_keys: Array,
    ragged_list_keys: Array,
    optional: Array,
    defaults: list[Array],
    *,
    context_sparse_types: Types,
    context_dense_shapes: Sequence[Shape],
    context_ragged_value_types: Types,
    context_ragged_split_types: Types,
    feature_list_sparse_types: Types,
    feature_list_dense_types: Types,
    feature_list_dense_shapes: Sequence[Shape],
    feature_list_ragged_value_types: Types,
    feature_list_ragged_split_types: Types,
) -> Outputs:
    contexts, lists, batched = read_records(serialized), read_records(serialized, "feature_lists"), serialized.ndim == 1
    sparse = matched(items(sparse_keys), context_sparse_types)
    dense = matched(items(dense_keys), context_dense_shapes, defaults)
    ragged = matched(items(ragged_keys), context_ragged_value_types, context_ragged_split_types)
    sparse_lists = matched(items(sparse_list_keys), feature_list_sparse_types)
    dense_lists = matched(items(dense_list_keys), feature_list_dense_types, feature_list_dense_shapes, items(optional))
    ragged_lists = [
        (_FeatureList(lists, key, dtype), split_type.numpy)
        for key, dtype, split_type in matched(
            items(ragged_list_keys), feature_list_ragged_value_types, feature_list_ragged_split_types
        )
    ]
    return (
        *examples.parse_features(contexts, batched, sparse, dense),
        *examples.parse_ragged(contexts, batched, ragged),
        *_parse_lists(lists, batched, sparse_lists, dense_lists),
        [each.steps.values for each, _ in ragged_lists],
        [splits_of(each.lengths, dtype) for each, dtype in ragged_lists],
        [splits_of(each.steps.counts, dtype) for each, dtype in ragged_lists],
    )


@op(
    "ParseSequenceExample(serialized: string, debug_name: string, context_dense_defaults: Tcontext_dense) -> "
    f"({_CONTEXT}, {_LISTS}, {_LENGTHS})",
    f"{_ATTRS}; Ncontext_dense: int >= 0 = 0; feature_list_dense_missing_assumed_empty: list(bytes) >= 0; "
    "context_sparse_keys: list(bytes) >= 0; context_dense_keys: list(bytes) >= 0; "
    "feature_list_sparse_keys: list(bytes) >= 0; feature_list_dense_keys: list(bytes) >= 0",
    shape=_facts,
)
def parse_sequence_example(
    serialized: Array,
    names: Array,
    defaults: list[Array],
    *,
    Ncontext_dense: int,
    feature_list_dense_missing_assumed_empty: Sequence[bytes],
    context_sparse_keys: Sequence[bytes],
    context_dense_keys: Sequence[bytes],
    feature_list_sparse_keys: Sequence[bytes],
    feature_list_dense_keys: Sequence[bytes],
    context_sparse_types: Types,
    context_dense_shapes: Sequence[Shape],
    feature_list_sparse_types: Types,
    feature_list_dense_types: Types,
    feature_list_dense_shapes: Sequence[Shape],
) -> Outputs:
    contexts, lists, batched = read_records(serialized), read_records(serialized, "feature_lists"), serialized.ndim == 1
    if Ncontext_dense != len(context_dense_keys):
        raise errors.InvalidArgumentError(f"Ncontext_dense is {Ncontext_dense}, for {len(context_dense_keys)} keys")
    if not serialized.size and any(not default.size for default in defaults):
        raise errors.InvalidArgumentError("an empty batch needs a default for each dense context feature")
    optional = [key in feature_list_dense_missing_assumed_empty for key in feature_list_dense_keys]
    sparse = matched(context_sparse_keys, context_sparse_types)
    dense = matched(context_dense_keys, context_dense_shapes, defaults)
    sparse_lists = matched(feature_list_sparse_keys, feature_list_sparse_types)
    dense_lists = matched(feature_list_dense_keys, feature_list_dense_types, feature_list_dense_shapes, optional)
    context = examples.parse_features(contexts, batched, sparse, dense)
    return context + _parse_lists(lists, batched, sparse_lists, dense_lists)


@op(
    "ParseSingleSequenceExample(serialized: string, feature_list_dense_missing_assumed_empty: string, "
    "context_sparse_keys: Ncontext_sparse * string, context_dense_keys: Ncontext_dense * string, "
    "feature_list_sparse_keys: Nfeature_list_sparse * string, feature_list_dense_keys: Nfeature_list_dense * string, "
    f"context_dense_defaults: Tcontext_dense, debug_name: string) -> ({_CONTEXT}, {_LISTS})",
    f"{_ATTRS}; Ncontext_dense: int >= 0 = 0",
    shape=_single_facts,
)
def parse_single_sequence_example(
    serialized: Array,
    optional: Array,
    sparse_keys: list[Array],
    dense_keys: list[Array],
    sparse_list_keys: list[Array],
    dense_list_keys: list[Array],
    defaults: list[Array],
    name: Array,
    *,
    context_sparse_types: Types,
    context_dense_shapes: Sequence[Shape],
    feature_list_sparse_types: Types,
    feature_list_dense_types: Types,
    feature_list_dense_shapes: Sequence[Shape],
) -> Outputs:
    shapes.with_rank(serialized.shape, 0)
    return parse_sequence_example(
        serialized,
        name,
        defaults,
        Ncontext_dense=len(dense_keys),
        feature_list_dense_missing_assumed_empty=items(optional),
        context_sparse_keys=[key.item() for key in sparse_keys],
        context_dense_keys=[key.item() for key in dense_keys],
        feature_list_sparse_keys=[key.item() for key in sparse_list_keys],
        feature_list_dense_keys=[key.item() for key in dense_list_keys],
        context_sparse_types=context_sparse_types,
        context_dense_shapes=context_dense_shapes,
        feature_list_sparse_types=feature_list_sparse_types,
        feature_list_dense_types=feature_list_dense_types,
        feature_list_dense_shapes=feature_list_dense_shapes,
    )[:-1]


no_gradient("ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample")
