"""Datasets of the records in files. `filenames` is a path, several, or a dataset of them."""

from collections.abc import Callable, Sequence
from typing import Any

from tensorlet.api.data.dataset import Dataset, Name, int64, paths
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import convert, device, raw
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor

_RECORD = TensorSpec((), dtypes.string)


def _records(filenames: Any, num_parallel_reads: Any, read: Callable[[Tensor], Dataset]) -> Dataset:
    """All files' records. With parallel reads, so many files take turns."""
    with device(None):
        if not isinstance(filenames, Dataset):
            listed = raw.Reshape(paths(filenames), [-1])
            if num_parallel_reads is None:
                return read(listed)
            filenames = Dataset.from_tensor_slices(listed)
    if not (isinstance(filenames.element_spec, TensorSpec) and _RECORD.is_compatible_with(filenames.element_spec)):
        raise errors.BadTypeError(f"a dataset of file names must hold single strings, not {filenames.element_spec}")
    cycle = 1 if num_parallel_reads is None else num_parallel_reads
    return Dataset.interleave(filenames, read, cycle)


def _or(value: Any, default: Any) -> Any:
    return default if value is None else value


class _DelimitedRecords(Dataset):
    _OP: str

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: Name = None,
    ) -> None:
        def read(files: Tensor) -> Dataset:
            return self._make(self._OP, _RECORD, files, _or(compression_type, ""), int64(_or(buffer_size, 0)))

        self._become(_records(filenames, num_parallel_reads, read))


class TFRecordDataset(_DelimitedRecords):
    """The records of TFRecord files, as strings. `compression_type` may be "GZIP" or "ZLIB"."""

    _OP = "TFRecordDataset"


class TextLineDataset(_DelimitedRecords):
    """The lines of text files, without their endings. `compression_type` may be "GZIP" or "ZLIB"."""

    _OP = "TextLineDataset"


class FixedLengthRecordDataset(Dataset):
    """Records of `record_bytes` each, between a header and a footer that are left out."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: Any,
        header_bytes: Any = None,
        footer_bytes: Any = None,
        buffer_size: Any = None,
        compression_type: Any = None,
        num_parallel_reads: Any = None,
        name: Name = None,
    ) -> None:
        def read(files: Tensor) -> Dataset:
            sizes = [int64(_or(size, 0)) for size in (header_bytes, record_bytes, footer_bytes, buffer_size)]
            return self._make("FixedLengthRecordDatasetV2", _RECORD, files, *sizes, _or(compression_type, ""))

        self._become(_records(filenames, num_parallel_reads, read))


class CsvDataset(Dataset):
    """The rows of CSV files, as tuples. Each column has a default, or only a dtype if its field is required."""

    def __init__(
        self,
        filenames: Any,
        record_defaults: Sequence[Any],
        compression_type: Any = None,
        buffer_size: Any = None,
        header: Any = False,
        field_delim: Any = ",",
        use_quote_delim: Any = True,
        na_value: Any = "",
        select_cols: Any = None,
        exclude_cols: Any = None,
    ) -> None:
        defaults = [convert([], x) if isinstance(x, dtypes.DType) else convert(x) for x in record_defaults]
        spec = tuple(TensorSpec((), default.dtype) for default in defaults)
        files = paths(filenames), _or(compression_type, ""), int64(_or(buffer_size, 4 << 20))
        dialect = header, field_delim, use_quote_delim, na_value
        selected, excluded = int64(_or(select_cols, [])), int64(_or(exclude_cols, []))
        self._become(self._make("CSVDatasetV2", spec, *files, *dialect, selected, defaults, excluded))
