"""Datasets that parse their records: tf.Example messages, and the rows of CSV files."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tensorlet.core import dtypes, errors, limits
from tensorlet.core.dtypes import Array, box
from tensorlet.core.environment import KernelContext
from tensorlet.core.registry import Tag
from tensorlet.core.signature import as_text
from tensorlet.formats.compression import check_compression
from tensorlet.ops.datasets.dataset import (
    DETERMINISTIC,
    ELEMENTS,
    Dataset,
    Element,
    Pull,
    Scope,
    Shapes,
    Types,
    check_types,
    dataset_of,
    dataset_op,
    flattened,
    pulling,
    scalar,
)
from tensorlet.ops.datasets.files import content, file_pass, paths_in
from tensorlet.ops.datasets.sources import rows
from tensorlet.ops.parsing import csv
from tensorlet.ops.parsing.examples import VALUE_TYPES, matched, parse_features, parse_ragged
from tensorlet.ops.parsing.features import read_records
from tensorlet.ops.ragged.variants import Ragged

_EXAMPLES = "(input_dataset: variant, num_parallel_calls: int64, dense_defaults: Tdense)"
_FEATURES = (
    f"sparse_keys: list(bytes) >= 0; dense_keys: list(bytes) >= 0; sparse_types: {VALUE_TYPES}; Tdense: {VALUE_TYPES}; "
    f"dense_shapes: list(shape) >= 0; {ELEMENTS}"
)
_RAGGED = (
    f"ragged_keys: list(bytes) >= 0 = []; ragged_value_types: {VALUE_TYPES} = []; "
    "ragged_split_types: list(indices) >= 0 = []"
)
_SLOPPY = "sloppy: bool = False"


@dataset_op(f"ExperimentalParseExampleDataset{_EXAMPLES}", f"{_FEATURES}; {_SLOPPY}", ignores="sloppy")
@dataset_op(f"ParseExampleDataset{_EXAMPLES}", f"{_FEATURES}; {_SLOPPY}; {_RAGGED}", ignores="sloppy")
@dataset_op(f"ParseExampleDatasetV2{_EXAMPLES}", f"{_FEATURES}; {DETERMINISTIC}; {_RAGGED}", ignores="deterministic")
def parse_example_dataset(
    input_dataset: Array,
    num_parallel_calls: Array,
    defaults: list[Array],
    *,
    sparse_keys: Sequence[bytes],
    dense_keys: Sequence[bytes],
    sparse_types: Types,
    dense_shapes: Shapes,
    output_types: Types,
    output_shapes: Shapes,
    ragged_keys: Sequence[bytes] = (),
    ragged_value_types: Types = (),
    ragged_split_types: Types = (),
) -> Dataset:
    """An element's features are in the order of their keys."""
    source, keys = dataset_of(input_dataset), (*sparse_keys, *dense_keys, *ragged_keys)
    sparse, dense = matched(sparse_keys, sparse_types), matched(dense_keys, dense_shapes, defaults)
    ragged, order = matched(ragged_keys, ragged_value_types, ragged_split_types), np.argsort(np.array(keys, object))
    types = [dtypes.variant] * len(keys)
    types[len(sparse) : len(sparse) + len(dense)] = [dtypes.from_numpy(default.dtype) for default in defaults]
    check_types("the records", source.types, [dtypes.string])
    check_types("the features", [types[index] for index in order], output_types)

    def parse(serialized: Array) -> Element:
        records = read_records(serialized)
        *triples, arrays = parse_features(records, True, sparse, dense)
        features = [
            *(np.fromiter(triple, object, 3) for triple in zip(*triples, strict=True)),
            *arrays,
            *(box(Ragged([splits], flat)) for flat, splits in zip(*parse_ragged(records, True, ragged), strict=True)),
        ]
        return [features[index] for index in order]

    def open(scope: Scope) -> Pull:
        upstream = source.open(scope)
        return lambda: None if (element := upstream()) is None else parse(element[0])

    return Dataset(open, output_types, output_shapes, source.cardinality)


_CSV = (
    "filenames: string, compression_type: string, buffer_size: int64, header: bool, field_delim: string, "
    "use_quote_delim: bool, na_value: string, select_cols: int64, record_defaults: output_types"
)
_COLUMNS = "output_types: list(indices|float32|float64|string) >= 1; output_shapes: list(shape) >= 1"
_ROWS_AT_ONCE = 256


def _csv_records(chunks: Iterator[bytes], delimiter: bytes, quotes: bool, path: str) -> Iterator[bytes]:
    """A record ends at a line break outside quotes. A quote counts only at the start of a field."""
    mark = re.escape(delimiter)
    field = rb'(?:"(?:[^"]++|"")*+"|(?!"))' * quotes + rb"[^%s\r\n]*+" % mark
    # A carriage return at the end of what has been read may be half of a break.
    record = re.compile(rb"(%s(?:%s%s)*+)(?:\r?\n|\r(?!\Z))" % (field, mark, field))
    held, wanted = bytearray(), 0
    for chunk in itertools.chain(filter(None, chunks), [b""]):
        held += chunk
        if chunk and len(held) < wanted:
            continue
        text, start = bytes(held), 0
        while match := record.match(text, start):
            yield match[1]
            start = match.end()
        del held[:start]
        limits.TENSOR_BYTES.check(len(held), f"the size of a record of {path!r}")
        wanted = 2 * len(held)  # So that a long record is not scanned again for each chunk.
    if held:
        yield bytes(held).removesuffix(b"\r")


def _parsed_in_blocks(next_record: Pull, parse: Callable[[list[bytes]], Element]) -> Pull:
    """Parses many records at a time. Those of a block with a bad one go singly, so that only that one fails."""
    singles: list[bytes] = []
    failures: list[errors.OpError] = []

    def next_block() -> Pull | None:
        if singles:
            return pulling(rows(parse([singles.pop()])))
        if failures:
            raise failures.pop()
        block: list[bytes] = []
        try:
            for (record,) in itertools.islice(iter(next_record, None), _ROWS_AT_ONCE):
                block.append(record.item())
        except errors.OpError as error:
            if not block:
                raise
            if not isinstance(error, errors.CancelledError | errors.DeadlineExceededError):
                failures.append(error)
        try:
            return pulling(rows(parse(block))) if block else None
        except errors.InvalidArgumentError:
            singles.extend(reversed(block))
            return next_block()

    return flattened(next_block)


@dataset_op(f"ExperimentalCSVDataset({_CSV})", _COLUMNS, tags=Tag.FILES)
@dataset_op(f"CSVDataset({_CSV})", _COLUMNS, tags=Tag.FILES)
@dataset_op(f"CSVDatasetV2({_CSV}, exclude_cols: int64)", _COLUMNS, tags=Tag.FILES)
def csv_dataset(
    filenames: Array,
    compression_type: Array,
    buffer_size: Array,
    header: Array,
    field_delim: Array,
    use_quote_delim: Array,
    na_value: Array,
    select_cols: Array,
    defaults: list[Array],
    exclude_cols: Array | None = None,
    *,
    output_types: Types,
    ctx: KernelContext,
) -> Dataset:
    paths, policy, skipped = paths_in(filenames), ctx.env.files, int(scalar(header, "header"))
    check_compression(kind := as_text(scalar(compression_type, "compression_type")))
    chosen = tuple(select_cols.reshape(-1).tolist())
    if exclude_cols is not None and exclude_cols.size:
        if chosen:
            raise errors.InvalidArgumentError("give select_cols or exclude_cols, not both")
        chosen = tuple(np.setdiff1d(np.arange(len(defaults) + exclude_cols.size), exclude_cols).tolist())
    delimiter, quotes = scalar(field_delim, "field_delim"), scalar(use_quote_delim, "use_quote_delim")
    dialect = csv.Dialect(defaults, delimiter, quotes, scalar(na_value, "na_value"), chosen)

    def records(path: str) -> Iterator[Element]:
        found = _csv_records(content(path, kind, policy), delimiter, quotes, path)
        if skipped and next(found, None) is None:
            raise errors.InvalidArgumentError(f"{path!r} has no header")
        yield from zip(map(box, found))

    def parse(block: list[bytes]) -> Element:
        return dialect.columns([dialect.fields(record) if record else [b""] for record in block])

    def open(_: Scope) -> Pull:
        passes = (_parsed_in_blocks(file_pass(functools.partial(records, path)), parse) for path in paths)
        return flattened(functools.partial(next, passes, None))

    return Dataset(open, output_types, ((),) * len(output_types))
