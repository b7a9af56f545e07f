"""The columns of the output: those kept from the input, and the model's outputs."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from tensorlet.core.composites import RaggedTensor
from tensorlet.core.dtypes import Array
from tensorlet.scoring import cells, columns
from tensorlet.scoring.batches import Output
from tensorlet.scoring.records import FILE, LINE, Records, batch_of


def output_columns(outputs: Mapping[str, Output]) -> dict[str, pa.Array]:
    return {name: _nested(output.rows, output.has_fixed_shape) for name, output in outputs.items()}


def _nested(rows: Array | RaggedTensor, is_fixed: bool) -> pa.Array:
    if isinstance(rows, RaggedTensor):
        values = rows.values if isinstance(rows.values, RaggedTensor) else np.asarray(rows.values)
        return pa.LargeListArray.from_arrays(np.asarray(rows.row_splits, np.int64), _nested(values, is_fixed))
    column = as_column(rows.ravel())
    for axis in reversed(range(1, rows.ndim)):
        if is_fixed and rows.shape[axis]:
            column = pa.FixedSizeListArray.from_arrays(column, rows.shape[axis])
        else:
            ends = np.arange(np.prod(rows.shape[:axis]) + 1) * rows.shape[axis]
            column = pa.LargeListArray.from_arrays(ends, column)
    return column


def as_column(values: Array) -> pa.Array:
    if values.dtype.hasobject:
        data = pa.array(values, pa.binary())
        try:
            return data.cast(pa.string())
        except pa.ArrowInvalid:
            return data
    return pa.array(values.astype(np.float32) if values.dtype.name in ("float16", "bfloat16") else values)


def kept_columns(records: Records, kept: Sequence[str], *, must_exist: bool) -> list[tuple[str, pa.Array]]:
    """The input's columns, under the names by which they were asked for. `file` and `line` need not be in it."""
    headers, found = records.headers, []
    for text in kept:
        if text == columns.ALL:
            found += [(header, each) for header, each in zip(headers, records.table.columns, strict=True) if header]
            continue
        for name in columns.expand(text, records):
            if name in (FILE, LINE) and not headers.find(name):
                found.append(
                    (name, pa.array(records.places) if name == LINE else pa.repeat(records.source, len(records)))
                )
            elif must_exist and not headers.find(name):
                raise columns.no_columns(records, [name])
            else:
                found.append((name, columns.column(records, name)[1]))
    return [(name, cells.plain(each) if pa.types.is_dictionary(each.type) else each) for name, each in found]


def table_of(kept: Sequence[tuple[str, pa.Array]], outputs: Mapping[str, pa.Array]) -> pa.RecordBatch:
    """A kept column that has the name of another column gets `input_` before it."""
    headers: list[str] = []
    for name, _ in kept:
        while name in outputs or name in headers:
            name = f"input_{name}"
        headers.append(name)
    return batch_of([*headers, *outputs], [*(each for _, each in kept), *outputs.values()])
