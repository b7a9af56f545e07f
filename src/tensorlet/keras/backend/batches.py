"""The batches of an epoch, from arrays, datasets, generators and Keras's other sources."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.trainers import data_adapters
from keras.src.trainers.data_adapters import array_data_adapter, array_slicing, data_adapter_utils
from keras.src.trainers.data_adapters.data_adapter import DataAdapter
from keras.src.trainers.epoch_iterator import EpochIterator

from tensorlet.core.dtypes import Array
from tensorlet.keras.backend import adaptation, random, tensors


def with_text_as_tensors(arrays: Any) -> Any:
    """Keras refuses arrays of strings on any back end but TensorFlow's."""

    def convert(x: Any) -> Any:
        if data_adapter_utils.is_pandas_series(x) and x.dtype.kind == "O":
            x = x.to_numpy(object)[:, None]
        return tensors.convert_to_tensor(x) if isinstance(x, np.ndarray) and x.dtype.kind in "OSUT" else x

    return tree.map_structure(convert, arrays)


class _Arrays(array_data_adapter.ArrayDataAdapter):
    """Arrays in memory. They are shuffled as on TensorFlow, into the same order in every epoch."""

    def _order(self, rows: range) -> Array:
        return np.asarray(random.permuted(np.asarray(rows), [0, 0]))

    def get_numpy_iterator(self) -> Iterator[Any]:
        def sliceable(x: Any) -> Any:
            inner = array_slicing.convert_to_sliceable(x, target_backend="numpy")
            return (
                array_slicing.NumpySliceable(tensors.convert_to_numpy(inner.array))
                if tensors.is_tensor(inner.array)
                else inner
            )

        sources, size = (
            tree.map_structure(sliceable, tree.lists_to_tuples(self._inputs), none_is_leaf=False),
            self._batch_size,
        )
        order = self._order(range(self._num_samples)) if self._shuffle and self._shuffle != "batch" else None
        for start in range(0, self._num_samples, size):
            rows: Any = slice(start, start + size)
            if self._shuffle:
                rows = self._order(range(self._num_samples)[rows]) if order is None else order[rows]
            yield tree.map_structure(lambda x, rows=rows: x.convert_to_numpy(x[rows]), sources, none_is_leaf=False)


class _Dataset(DataAdapter):
    """A `tl.data.Dataset`, or one of TensorFlow's."""

    def __init__(self, dataset: Any, class_weight: Any) -> None:
        self._dataset, self._class_weight = dataset, class_weight

    @property
    def num_batches(self) -> int | None:
        count = int(self._dataset.cardinality())
        return count if count >= 0 else None

    def get_numpy_iterator(self) -> Iterator[Any]:
        return map(self._weighted, self._dataset) if self._class_weight else iter(self._dataset)

    def _weighted(self, batch: Any) -> tuple[Any, ...]:
        x, y, sample_weight = data_adapter_utils.unpack_x_y_sample_weight(batch)
        if sample_weight is not None or y is None or tree.is_nested(y):
            raise ValueError("`class_weight` needs batches with one target and no sample weights")
        return x, y, data_adapter_utils.class_weight_to_sample_weights(np.asarray(y), self._class_weight)


class Epochs(EpochIterator):
    """Iterating over it gives one epoch: for each execution, its first step, its last step and its batches."""

    def __init__(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        batch_size: int | None = None,
        steps: int | None = None,
        shuffle: Any = False,
        class_weight: Any = None,
        steps_per_execution: int = 1,
    ) -> None:
        if adaptation.is_dataset(x):
            if y is not None or sample_weight is not None:
                raise ValueError("a dataset holds its own targets and weights, so `y` and `sample_weight` must be None")
            adapter = _Dataset(x, class_weight)
        elif array_data_adapter.can_convert_arrays((x, y, sample_weight)):
            adapter = _Arrays(*with_text_as_tensors((x, y)), sample_weight, batch_size, steps, shuffle, class_weight)
        else:
            adapter = data_adapters.get_data_adapter(x, y, sample_weight, batch_size, steps, shuffle, class_weight)
        super().__init__(adapter, steps_per_epoch=steps, steps_per_execution=steps_per_execution)
        self.batch_size_varies = isinstance(adapter, _Arrays) and adapter.has_partial_batch and adapter.num_batches > 1
