"""Filling a table from a dataset. It stands apart so that other tables do not load the datasets."""

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.core.registry import Tag, op
from tensorlet.ops.datasets.batching import stack
from tensorlet.ops.datasets.dataset import Scope, dataset_of
from tensorlet.ops.tables.access import static_table


@op("InitializeTableFromDataset(table_handle: resource, dataset: variant)", tags=Tag.EFFECT | Tag.BLOCKS)
def initialize_from_dataset(handle: Array, dataset: Array) -> None:
    source = dataset_of(dataset)
    if len(source.types) != 2 or any(source.shapes):
        raise errors.InvalidArgumentError("a table's dataset must give pairs of a scalar key and a scalar value")
    table = static_table(handle, *source.types)
    if not (entries := list(iter(source.open(Scope()), None))):
        raise errors.OutOfRangeError("the table's dataset has no elements")
    table.load(*(stack(index, parts) for index, parts in enumerate(zip(*entries, strict=True))))
