"""Input pipelines, with the names of `tf.data`."""

import tensorlet.api.data.experimental as experimental
from tensorlet.api.data.dataset import Dataset, DatasetSpec
from tensorlet.api.data.experimental import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY
from tensorlet.api.data.iterators import Iterator, IteratorSpec, NumpyIterator
from tensorlet.api.data.options import Options, ThreadingOptions
from tensorlet.api.data.readers import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "Dataset",
    "DatasetSpec",
    "FixedLengthRecordDataset",
    "Iterator",
    "IteratorSpec",
    "NumpyIterator",
    "Options",
    "TFRecordDataset",
    "TextLineDataset",
    "ThreadingOptions",
    "experimental",
]
