"""Writes the results as CSV, TSV, JSON lines, Parquet or .npz, a table at a time."""

import contextlib
import itertools
import math
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.scoring import cells, spelling

Write = Callable[[pa.RecordBatch], None]

_MAX_COLUMNS = 16384  # As in a spreadsheet. A larger output is one cell of JSON.
_ROW_GROUP_BYTES = 16 << 20


@contextlib.contextmanager
def writer(format: str, file: IO[bytes]) -> Iterator[Write]:
    """Takes tables with the same columns. The file is whole only if the block ends without an error."""
    match format:
        case "csv" | "tsv":
            yield _Delimited(file, "," if format == "csv" else "\t").write
        case "jsonl":
            yield lambda table: _write_lines(file, spelling.object_pieces(table.schema.names, table.columns))
        case _:
            with contextlib.closing(_Parquet(file) if format == "parquet" else _Npz(file)) as held:
                yield held.write
                held.finish()


def _write_lines(file: IO[bytes], pieces: list[Any]) -> None:
    if len(lines := spelling.joined(*pieces, "\n")):
        file.write(spelling.content(lines))


def _fixed_shape(kind: pa.DataType) -> tuple[tuple[int, ...], pa.DataType]:
    if not pa.types.is_fixed_size_list(kind):
        return (), kind
    shape, item = _fixed_shape(kind.value_type)
    return (kind.list_size, *shape), item


def _changed(name: str, before: object, after: object) -> errors.OpError:
    return errors.InvalidArgumentError(f"{name!r} is {before} in some records and {after} in others; write JSON lines")


def _aligned(table: pa.RecordBatch, names: list[str]) -> list[pa.Array]:
    """The columns in the order of the first table. Those that this one lacks are empty."""
    if extra := [name for name in table.schema.names if name not in names]:
        raise _changed(extra[0], "absent", "present")
    return [table[name] if name in table.schema.names else pa.nulls(len(table)) for name in names]


class _Delimited:
    """An output of a fixed shape gets a column for each element: `y_0`, `y_1`, or `y_0_0` for a matrix."""

    def __init__(self, file: IO[bytes], delimiter: str) -> None:
        self._file, self._delimiter = file, delimiter
        self._shapes: dict[str, tuple[int, ...]] = {}

    def write(self, table: pa.RecordBatch) -> None:
        if not self._shapes:
            self._shapes = {field.name: self._shape(field.type) for field in table.schema}
            headers = pa.array([header for name, shape in self._shapes.items() for header in _headers(name, shape)])
            line = self._delimiter.join(spelling.as_cells(headers, self._delimiter).to_pylist())
            self._file.write(f"{line}\n".encode())
        pieces: list[Any] = []
        for (name, shape), column in zip(self._shapes.items(), _aligned(table, list(self._shapes)), strict=True):
            if self._shape(column.type) != shape:
                raise _changed(name, f"of shape {list(shape)}", list(self._shape(column.type)))
            pieces += [self._delimiter, self._cells(column, shape)]
        if len(pieces) == 2:  # An empty line would be no record.
            pieces[1] = pc.if_else(pc.equal(pieces[1], ""), pa.scalar('""', pieces[1].type), pieces[1])
        _write_lines(self._file, pieces[1:])

    def _shape(self, kind: pa.DataType) -> tuple[int, ...]:
        shape, _ = _fixed_shape(kind)
        return shape if math.prod(shape) <= _MAX_COLUMNS else ()

    def _cells(self, column: pa.Array, shape: tuple[int, ...]) -> pa.Array:
        for size in shape:  # Unlike `flatten`, this keeps the places of a list that is null.
            column = column.values[column.offset * size : (column.offset + len(column)) * size]
        text = spelling.as_cells(column, self._delimiter)
        if (size := math.prod(shape)) == 1:
            return text
        rows = pa.LargeListArray.from_arrays(np.arange(0, len(text) + 1, size), text)
        return pc.binary_join(rows, pa.scalar(self._delimiter, text.type))


def _headers(name: str, shape: tuple[int, ...]) -> Iterator[str]:
    for index in itertools.product(*(range(size) for size in shape if size != 1)):
        yield "_".join([name, *map(str, index)])


class _Parquet:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._writer: Any = None
        self._held: list[pa.RecordBatch] = []
        self._size = 0

    def write(self, table: pa.RecordBatch) -> None:
        self._held.append(table)
        self._size += table.nbytes
        if self._size >= _ROW_GROUP_BYTES:
            self.finish()

    def finish(self) -> None:
        """Writes a row group. The first settles each column's type."""
        from pyarrow import parquet

        if self._writer is None:
            schema = pa.schema(map(self._field, dict.fromkeys(n for t in self._held for n in t.schema.names)))
            words = [field.name for field in schema if cells.is_text(field.type)]
            self._writer = parquet.ParquetWriter(self._file, schema, use_dictionary=words)
        schema = self._writer.schema
        tables = [list(map(_cast, _aligned(table, schema.names), schema)) for table in self._held]
        self._writer.write_table(pa.Table.from_batches([pa.record_batch(each, schema) for each in tables], schema))
        self._held, self._size = [], 0

    def _field(self, name: str) -> pa.Field:
        own = [pa.schema([table.schema.field(name)]) for table in self._held if name in table.schema.names]
        try:
            field = pa.unify_schemas(own, promote_options="permissive")[0]
        except pa.ArrowException:
            field = own[0][0] if pa.types.is_nested(own[0][0].type) else pa.field(name, pa.string())
        return field.with_type(pa.string()) if pa.types.is_null(field.type) else field

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


def _cast(column: pa.Array, field: pa.Field) -> pa.Array:
    try:
        return column.cast(field.type)
    except pa.ArrowException:
        raise _changed(field.name, field.type, column.type) from None


class _Npz:
    """An array's header holds its length and its longest string, so each column waits in a temporary file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._spool = tempfile.TemporaryFile(prefix="tensorlet-")  # noqa: SIM115
        self._pieces: dict[str, list[tuple[int, np.dtype[Any], int]]] = {}
        """The offset, dtype and size in bytes of each."""
        self._kinds: dict[str, tuple[np.dtype[Any], tuple[int, ...]]] = {}
        self._count = 0

    def write(self, table: pa.RecordBatch) -> None:
        names = list(self._kinds) or table.schema.names
        for name, column in zip(names, _aligned(table, names), strict=True):
            array = _array(name, column)
            dtype, shape = self._kinds.get(name, (array.dtype, array.shape[1:]))
            if shape != array.shape[1:]:
                raise _changed(name, f"of shape {list(shape)}", list(array.shape[1:]))
            self._kinds[name] = np.result_type(dtype, array.dtype), shape
            self._pieces.setdefault(name, []).append((self._spool.tell(), array.dtype, array.nbytes))
            self._spool.write(array.tobytes())
        self._count += len(table)

    def finish(self) -> None:
        with zipfile.ZipFile(self._file, "w") as archive:
            for name, (dtype, shape) in self._kinds.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    header = {"descr": dtype.str, "fortran_order": False, "shape": (self._count, *shape)}
                    np.lib.format.write_array_header_1_0(member, header)
                    for offset, own, size in self._pieces[name]:
                        self._spool.seek(offset)
                        member.write(np.frombuffer(self._spool.read(size), own).astype(dtype).tobytes())

    def close(self) -> None:
        self._spool.close()


def _array(name: str, column: pa.Array) -> Array:
    """Strings are bytes, as `tensorlet run` writes them, and a missing one is empty."""
    if column.null_count and not (cells.is_text(column.type) or cells.is_bytes(column.type)):
        raise errors.InvalidArgumentError(f"{name!r} is missing in some records, which NumPy cannot say; write Parquet")
    shape = [len(column)]
    while cells.is_list(column.type):
        declared = getattr(column.type, "list_size", 0)
        lengths = pc.list_value_length(column).fill_null(0).unique().to_pylist() or [declared]
        if len(lengths) > 1:
            raise _changed(name, f"of length {lengths[0]}", lengths[1])
        shape, column = [*shape, lengths[0]], column.flatten()
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        array: Array = column.to_numpy(zero_copy_only=False)
        return array.reshape(shape)
    if not cells.is_bytes(column.type):
        column = spelling.as_json(column) if pa.types.is_nested(column.type) else column.cast(pa.large_string())
    column = column.cast(pa.large_binary()).fill_null(b"")
    if pc.any(pc.ends_with(column, "\0")).as_py():
        raise errors.InvalidArgumentError(f"NumPy's files would drop the NUL bytes that end {name!r}; write Parquet")
    array = column.to_numpy(zero_copy_only=False).astype(bytes)
    return array.reshape(shape)
