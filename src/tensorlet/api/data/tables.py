"""Static tables that are filled from datasets."""

from typing import Any

from tensorlet.api.data.dataset import Dataset, Name
from tensorlet.api.effects import effect
from tensorlet.api.lookup.initializers import Initializer
from tensorlet.api.lookup.tables import StaticHashTable, StaticVocabularyTable
from tensorlet.core import dtypes, errors
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.graphs import Operation


class DatasetInitializer(Initializer):
    """Fills a table from a dataset of pairs of a scalar key and a scalar value."""

    def __init__(self, dataset: Dataset) -> None:
        match dataset.element_spec:
            case TensorSpec() as key, TensorSpec() as value if not (key.fact.shape or value.fact.shape):
                super().__init__(key.dtype, value.dtype)
            case spec:
                raise errors.BadValueError(f"the dataset must give pairs of scalars, not {spec}")
        self.dataset = dataset

    def _fill(self, handle: Tensor) -> Operation | None:
        return effect(None, "InitializeTableFromDataset", handle, self.dataset.wrapped)


def table_from_dataset(
    dataset: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: Any = None,
    hasher_spec: Any = None,
    key_dtype: Any = dtypes.string,
    name: Name = None,
) -> StaticHashTable | StaticVocabularyTable:
    """A table of the dataset's pairs, or of its first `vocab_size`. Other keys are hashed into the buckets, if any."""
    if hasher_spec is not None:
        raise errors.UnimplementedError("only the default hasher is supported")
    initializer = DatasetInitializer(dataset if vocab_size is None else dataset.take(vocab_size))
    if num_oov_buckets:
        return StaticVocabularyTable(initializer, num_oov_buckets, key_dtype, name)
    if default_value is None:
        if initializer.value_dtype is dtypes.string:
            raise errors.BadValueError("a table of strings needs a default_value")
        default_value = -1
    return StaticHashTable(initializer, default_value, name)


def index_table_from_dataset(
    dataset: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: Any = -1,
    hasher_spec: Any = None,
    key_dtype: Any = dtypes.string,
    name: Name = None,
) -> StaticHashTable | StaticVocabularyTable:
    """A table from each element to its position."""
    pairs = dataset.enumerate().map(lambda index, key: (key, index))
    return table_from_dataset(pairs, num_oov_buckets, vocab_size, default_value, hasher_spec, key_dtype, name)
