"""Parsing serialised Examples and SequenceExamples."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorlet.api.io.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)
from tensorlet.api.io.partitions import partitioned
from tensorlet.api.sparse.layout import merge
from tensorlet.core import dtypes, errors, shapes, sizes
from tensorlet.core.apply import apply_named, convert
from tensorlet.core.composites import RaggedTensor, SparseTensor
from tensorlet.core.dtypes import DType
from tensorlet.core.shapes import Dims
from tensorlet.core.tensor import Tensor

__all__ = ["parse_example", "parse_sequence_example", "parse_single_example", "parse_single_sequence_example"]

_Features = Mapping[str, Any]


class _Dense(NamedTuple):
    shape: Dims
    dtype: DType
    default: Any
    may_be_missing: bool

    def default_tensor(self) -> Tensor:
        """It has no values if the feature is required, and one to pad with if the length is open."""
        if self.shape[:1] == (None,):
            zero = b"" if self.dtype is dtypes.string else 0
            return sizes.reshape(convert(zero if self.default is None else self.default, self.dtype), [])
        if self.default is None:
            return convert(np.empty(0, self.dtype.numpy), self.dtype)
        return sizes.reshape(convert(self.default, self.dtype), self.shape)


class _Request:
    """The lists that an op is to parse for some features, by key."""

    def __init__(self, features: _Features | None, kinds: tuple[type, ...], *, are_lists: bool = False) -> None:
        self.features = dict(sorted((features or {}).items()))
        self.sparse: dict[str, DType] = {}
        self.dense: dict[str, _Dense] = {}
        self.ragged: dict[str, tuple[DType, DType]] = {}
        for key, feature in self.features.items():
            if not isinstance(feature, kinds):
                wanted = errors.choices(kind.__name__ for kind in kinds)
                raise errors.BadValueError(f"feature {key!r} must be one of {wanted}, not {feature!r:.80}")
            self._add(key, feature, are_lists)

    def _enter(self, table: dict[str, Any], key: str, entry: Any) -> None:
        is_elsewhere = any(key in other for other in (self.sparse, self.dense, self.ragged) if other is not table)
        if is_elsewhere or (table.setdefault(key, entry) is not entry and table[key] != entry):
            raise errors.BadValueError(f"the features read the key {key!r} in two different ways")

    def _add(self, key: str, feature: Any, are_lists: bool) -> None:
        dtype = dtypes.as_dtype(feature.dtype)
        if isinstance(feature, VarLenFeature):
            self._enter(self.sparse, key, dtype)
        elif isinstance(feature, SparseFeature):
            for index_key in _index_keys(feature):
                self._enter(self.sparse, index_key, dtypes.int64)
            self._enter(self.sparse, feature.value_key, dtype)
        elif isinstance(feature, RaggedFeature):
            self._enter(self.ragged, feature.value_key or key, (dtype, feature.row_splits_dtype))
            for partition in feature.partitions:
                if not isinstance(partition, RaggedFeature.UniformRowLength):
                    self._enter(self.ragged, partition.key, (dtypes.int64, feature.row_splits_dtype))
        else:
            shape: Any = shapes.known(shapes.as_shape(feature.shape))
            sizes.require(shape is not None, f"the shape of feature {key!r} must be fully known")
            is_sequence = isinstance(feature, FixedLenSequenceFeature)
            if are_lists:
                sizes.require(feature.default_value is None, f"feature list {key!r} cannot have a default")
            elif is_sequence:
                sizes.require(feature.allow_missing, f"in an Example, the sequence {key!r} needs allow_missing=True")
                shape = (None, *shape)
            self._enter(
                self.dense, key, _Dense(shape, dtype, feature.default_value, is_sequence and feature.allow_missing)
            )

    def keys(self) -> list[list[str]]:
        return [list(self.sparse), list(self.dense), list(self.ragged)]

    def defaults(self) -> list[Tensor]:
        return [entry.default_tensor() for entry in self.dense.values()]

    def attrs(self, prefix: str = "") -> dict[str, Any]:
        return {
            f"{prefix}sparse_types": list(self.sparse.values()),
            f"{prefix}dense_shapes": [entry.shape for entry in self.dense.values()],
            f"{prefix}ragged_value_types": [values for values, _ in self.ragged.values()],
            f"{prefix}ragged_split_types": [splits for _, splits in self.ragged.values()],
        }

    def results(self, sparse: Sequence[Any], dense: Sequence[Tensor], ragged: Sequence[Any]) -> dict[str, Any]:
        """The value of each feature, from the op's outputs."""
        parsed: dict[str, Any] = dict(
            zip([*self.sparse, *self.dense, *self.ragged], [*map(SparseTensor, *sparse), *dense, *ragged], strict=True)
        )

        def value(key: str, feature: Any) -> Any:
            if isinstance(feature, SparseFeature):
                size = [feature.size] if isinstance(feature.index_key, str) else feature.size
                ids = [parsed[index_key] for index_key in _index_keys(feature)]
                return merge(ids, parsed[feature.value_key], size, feature.already_sorted)
            if isinstance(feature, RaggedFeature):
                return partitioned(parsed[feature.value_key or key], feature, parsed)
            return parsed[key]

        return {key: value(key, feature) for key, feature in self.features.items()}


def _index_keys(feature: SparseFeature) -> list[str]:
    return [feature.index_key] if isinstance(feature.index_key, str) else list(feature.index_key)


def _batched(serialized: Tensor, values: Sequence[Any], splits: Sequence[Tensor]) -> list[Any]:
    """Ragged features have one row for each example, unless there is just one."""
    is_batch = values and sizes.rank_of(serialized, "the serialised examples")
    return list(map(RaggedTensor, values, splits) if is_batch else values)


def _single(serialized: Any) -> Tensor:
    x = sizes.check_rank(convert(serialized, dtypes.string), "a single serialised example", 0, 0)
    return x if x.ndim == 0 else apply_named(None, "EnsureShape", x, shape=[])


def parse_example(
    serialized: Any, features: _Features, example_names: Any = None, name: str | None = None
) -> dict[str, Any]:
    """The features of one Example or of a vector of them, by name."""
    sizes.require(bool(features), "there are no features to parse")
    kinds = FixedLenFeature, FixedLenSequenceFeature, VarLenFeature, SparseFeature, RaggedFeature
    request, x = _Request(features, kinds), convert(serialized, dtypes.string)
    inputs = x, [] if example_names is None else example_names, *request.keys(), request.defaults()
    *sparse, dense, values, splits = apply_named(
        name, "ParseExampleV2", *inputs, num_sparse=len(request.sparse), **request.attrs()
    )
    return request.results(sparse, dense, _batched(x, values, splits))


def parse_single_example(
    serialized: Any, features: _Features, example_names: Any = None, name: str | None = None
) -> dict[str, Any]:
    return parse_example(_single(serialized), features, example_names, name)


def parse_sequence_example(
    serialized: Any,
    context_features: _Features | None = None,
    sequence_features: _Features | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Tensor]]:
    """The context features, the feature lists, and the lengths of the dense ones among those."""
    sizes.require(bool(context_features or sequence_features), "there are no features to parse")
    context = _Request(context_features, (FixedLenFeature, VarLenFeature, RaggedFeature))
    lists = _Request(sequence_features, (FixedLenSequenceFeature, VarLenFeature, RaggedFeature), are_lists=True)
    x, names = convert(serialized, dtypes.string), [] if example_names is None else example_names
    outputs = apply_named(
        name,
        "ParseSequenceExampleV2",
        *(x, names, *context.keys(), *lists.keys()),
        [entry.may_be_missing for entry in lists.dense.values()],
        context.defaults(),
        Ncontext_sparse=len(context.sparse),
        Nfeature_list_sparse=len(lists.sparse),
        Nfeature_list_dense=len(lists.dense),
        feature_list_dense_types=[entry.dtype for entry in lists.dense.values()],
        **context.attrs("context_"),
        **lists.attrs("feature_list_"),
    )
    *sparse, dense, lengths, values, outer_splits, inner_splits = outputs[6:]
    return (
        context.results(outputs[:3], outputs[3], _batched(x, *outputs[4:6])),
        lists.results(sparse, dense, _batched(x, list(map(RaggedTensor, values, inner_splits)), outer_splits)),
        dict(zip(lists.dense, lengths, strict=True)),
    )


def parse_single_sequence_example(
    serialized: Any,
    context_features: _Features | None = None,
    sequence_features: _Features | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The context features and the feature lists of one SequenceExample."""
    return parse_sequence_example(_single(serialized), context_features, sequence_features, example_name, name)[:2]
