"""`tl.data.experimental`: the names of `tf.data.experimental` that programs still use."""

from collections.abc import Callable, Sequence
from typing import Any

from tensorlet.api.data import elements
from tensorlet.api.data.dataset import Dataset, Name, int64
from tensorlet.api.data.iterators import Iterator, Optional
from tensorlet.api.data.options import (
    AutoShardPolicy,
    AutotuneOptions,
    DistributeOptions,
    OptimizationOptions,
    ThreadingOptions,
)
from tensorlet.api.data.readers import CsvDataset
from tensorlet.api.data.tables import DatasetInitializer, index_table_from_dataset, table_from_dataset
from tensorlet.api.io.examples import parse_example
from tensorlet.core import errors
from tensorlet.core.apply import raw
from tensorlet.ops.datasets.dataset import AUTOTUNE
from tensorlet.ops.datasets.dataset import INFINITE as INFINITE_CARDINALITY
from tensorlet.ops.datasets.dataset import UNKNOWN as UNKNOWN_CARDINALITY

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "AutoShardPolicy",
    "AutotuneOptions",
    "Counter",
    "CsvDataset",
    "DatasetInitializer",
    "DistributeOptions",
    "OptimizationOptions",
    "Optional",
    "RandomDataset",
    "ThreadingOptions",
    "assert_cardinality",
    "bucket_by_sequence_length",
    "cardinality",
    "choose_from_datasets",
    "dense_to_ragged_batch",
    "dense_to_sparse_batch",
    "enumerate_dataset",
    "from_list",
    "get_next_as_optional",
    "get_single_element",
    "get_structure",
    "group_by_window",
    "ignore_errors",
    "index_table_from_dataset",
    "load",
    "map_and_batch",
    "parallel_interleave",
    "parse_example_dataset",
    "rejection_resample",
    "sample_from_datasets",
    "save",
    "scan",
    "shuffle_and_repeat",
    "snapshot",
    "table_from_dataset",
    "take_while",
    "unbatch",
    "unique",
]

Transformation = Callable[[Dataset], Dataset]


def _for_apply(method: Callable[..., Dataset]) -> Callable[..., Transformation]:
    def transformation(*args: Any, **keywords: Any) -> Transformation:
        return lambda dataset: method(dataset, *args, **keywords)

    transformation.__doc__ = f"`Dataset.{method.__name__}`, as an argument for `Dataset.apply`."
    return transformation


bucket_by_sequence_length = _for_apply(Dataset.bucket_by_sequence_length)
dense_to_ragged_batch = _for_apply(Dataset.ragged_batch)
dense_to_sparse_batch = _for_apply(Dataset.sparse_batch)
enumerate_dataset = _for_apply(Dataset.enumerate)
group_by_window = _for_apply(Dataset.group_by_window)
ignore_errors = _for_apply(Dataset.ignore_errors)
rejection_resample = _for_apply(Dataset.rejection_resample)
scan = _for_apply(Dataset.scan)
snapshot = _for_apply(Dataset.snapshot)
take_while = _for_apply(Dataset.take_while)
unbatch = _for_apply(Dataset.unbatch)
unique = _for_apply(Dataset.unique)

load, save = Dataset.load, Dataset.save
Counter, RandomDataset = Dataset.counter, Dataset.random
sample_from_datasets = Dataset.sample_from_datasets
get_next_as_optional = Iterator.get_next_as_optional


def cardinality(dataset: Dataset) -> Any:
    return dataset.cardinality()


def get_single_element(dataset: Dataset) -> Any:
    return dataset.get_single_element()


def get_structure(dataset_or_iterator: Dataset | Iterator) -> Any:
    return dataset_or_iterator.element_spec


def choose_from_datasets(
    datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = False
) -> Dataset:
    return Dataset.choose_from_datasets(datasets, choice_dataset, stop_on_empty_dataset)


def assert_cardinality(expected_cardinality: Any) -> Transformation:
    """Gives a dataset a known length, and fails the pass that finds another."""

    def transform(dataset: Dataset) -> Dataset:
        spec = dataset.element_spec
        variant = raw.AssertCardinalityDataset(dataset.wrapped, int64(expected_cardinality), **elements.attrs(spec))
        return Dataset(variant, spec).with_options(dataset.options())

    return transform


def from_list(elements: Sequence[Any], name: Name = None) -> Dataset:
    """These elements, whose shapes may differ."""
    if not (parts := list(map(Dataset.from_tensors, elements))):
        raise errors.BadValueError("elements must not be empty")
    while len(parts) > 1:  # In pairs, since each join copies a list of its parts.
        parts = [*map(Dataset.concatenate, parts[::2], parts[1::2]), *parts[len(parts) // 2 * 2 :]]
    return parts[0]


def map_and_batch(
    map_func: Callable[..., Any],
    batch_size: Any,
    num_parallel_batches: Any = None,
    drop_remainder: Any = False,
    num_parallel_calls: Any = None,
) -> Transformation:
    return lambda dataset: dataset.map(map_func, num_parallel_calls).batch(batch_size, drop_remainder)


def parse_example_dataset(
    features: Any, num_parallel_calls: Any = 1, deterministic: bool | None = None
) -> Transformation:
    return lambda dataset: dataset.map(lambda records: parse_example(records, features), num_parallel_calls)


def shuffle_and_repeat(buffer_size: Any, count: Any = None, seed: Any = None) -> Transformation:
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


def parallel_interleave(
    map_func: Callable[..., Dataset],
    cycle_length: Any,
    block_length: Any = 1,
    sloppy: bool | None = False,
    buffer_output_elements: Any = None,
    prefetch_input_elements: Any = None,
) -> Transformation:
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length)
