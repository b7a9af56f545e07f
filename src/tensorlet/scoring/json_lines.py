"""Reads JSON lines. Arrow parses the blocks whose keys each keep one type, and Python the others."""

import base64
import contextlib
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import json as arrow_json

from tensorlet.core import errors
from tensorlet.scoring import sources
from tensorlet.scoring.names import Wanted
from tensorlet.scoring.records import LINE, Notation, Problem, Records, batch_of

_VALUE = "value"
"""The column of the lines that are not objects."""
_MAX_DOCUMENT_SIZE = 64 << 20
_DOCUMENT = re.compile(r'\s*(\[\s*\{|[\[{] *\n|\{\s*"instances"\s*:\s*\[)')


def read(name: str, blocks: Iterator[str], wanted: Wanted, decimal: str | None) -> Iterator[Records]:
    first, line, notation = next(blocks, ""), 1, Notation(decimal or ".", is_settled=decimal is not None)
    if _DOCUMENT.match(first) or (sources.suffix_of(name) == "json" and first.lstrip().startswith("[")):
        items = _document(name, itertools.chain([first], blocks))
        places = np.arange(1, len(items) + 1)
        yield Records(name, _table(items, wanted), places, "record", notation=notation, has_header=False)
        return
    for block in itertools.chain([first], blocks):
        count, problems = block.count("\n"), list[Problem]()
        table, lines = _parse_regular(block, wanted, count), line + np.arange(count)
        if table is None:
            items, lines, problems = _parse_lines(name, block, line)
            table = _table(items, wanted)
        yield Records(name, table, lines, LINE, problems, notation, has_header=False)
        line += count


def _parse_regular(block: str, wanted: Wanted, count: int) -> pa.RecordBatch | None:
    def parse(fields: list[pa.Field]) -> pa.Table:
        options = arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        return arrow_json.read_json(io.BytesIO(data), options, arrow_json.ParseOptions(pa.schema(fields)))

    if block.count("}\n") != count or block.count("\n{") != count - 1:
        return None
    try:
        data = block.encode()
        table = parse([])
        names = [table.column_names[index] for index in wanted.select(table.column_names)]
        types = [table.schema.field(name).type for name in names]
        if types != (plain := list(map(_without_times, types))):
            table = parse(list(map(pa.field, names, plain)))
    except (UnicodeEncodeError, pa.ArrowException):
        return None
    batch = batch_of(names, [table[name] for name in names])
    return batch if len(table) == count and not any(map(_may_be_rounded, batch.columns)) else None


def _may_be_rounded(column: pa.Array) -> bool:
    """Arrow takes integers for floats if one has more than 63 bits or a fraction, and long ones then lose digits."""
    if pa.types.is_list(column.type):
        return _may_be_rounded(column.flatten())
    if pa.types.is_struct(column.type):
        return any(map(_may_be_rounded, column.flatten()))
    return pa.types.is_floating(column.type) and bool((np.abs(column.to_numpy(zero_copy_only=False)) >= 2**53).any())


def _without_times(kind: pa.DataType) -> pa.DataType:
    """Arrow takes text that looks like a date for one."""
    if pa.types.is_list(kind):
        return pa.list_(_without_times(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _without_times(field.type)) for field in kind])
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {next(key for key in found if keys.count(key) > 1)!r} is given twice")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_unique)


def _parse_lines(name: str, block: str, first: int) -> tuple[list[Any], Any, list[Problem]]:
    items, lines, problems = [], [], []
    for line, text in enumerate(block.split("\n"), first):
        if not (text := text.lstrip("\ufeff")).strip():  # Files that were joined each bring their own mark.
            continue
        try:
            item = _DECODER.decode(text)
            if not sources.is_unicode(json.dumps(item, ensure_ascii=False) if "\\u" in text else text):
                raise ValueError(sources.NOT_UTF8)
        except json.JSONDecodeError as error:
            problems.append(Problem(name, line, LINE, None, f"it is not JSON: {error.msg}, at character {error.colno}"))
        except (ValueError, RecursionError) as error:
            problems.append(Problem(name, line, LINE, None, str(error)))
        else:
            items.append(item)
            lines.append(line)
    return items, np.array(lines, int), problems


def _document(name: str, blocks: Iterable[str]) -> list[Any]:
    """The records of a file that is one list, a serving request, or objects on several lines. It is read whole."""
    text = ""
    for block in blocks:
        if len(text := text + block) > _MAX_DOCUMENT_SIZE:
            limit = f"{_MAX_DOCUMENT_SIZE >> 20} MiB"
            raise errors.ResourceExhaustedError(f"{name!r} is JSON of more than {limit}; write one record to a line")
    if not sources.is_unicode(text):
        raise errors.InvalidArgumentError(f"{name!r}: {sources.NOT_UTF8}")
    items, end, start = [], 0, re.compile(r"\S")
    try:
        while match := start.search(text, end):
            item, end = _DECODER.raw_decode(text, match.start())
            items.append(item)
    except (ValueError, RecursionError) as error:
        raise errors.InvalidArgumentError(f"{name!r} is not JSON: {error}") from None
    match items:
        case [list(records)] | [{"instances": list(records)}]:
            return records
    return items


def _table(items: list[Any], wanted: Wanted) -> pa.RecordBatch:
    rows = [item if isinstance(item, dict) else {_VALUE: item} for item in items]
    keys = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
    names = [keys[index] for index in wanted.select(keys)]
    return batch_of(names, [_column([row.get(name) for row in rows]) for name in names])


def _column(values: list[Any]) -> pa.Array:
    """Where some values are lists or {"b64": ...}, the others become so too. Any other mix is text, as in CSV."""
    if any(isinstance(value, dict) and value.keys() == {"b64"} for value in values):
        values = [{"b64": base64.b64encode(v.encode()).decode()} if isinstance(v, str) else v for v in values]
    elif any(isinstance(value, list) for value in values):
        with contextlib.suppress(pa.ArrowException, OverflowError):
            return pa.array([value if value is None or isinstance(value, list) else [value] for value in values])
    with contextlib.suppress(pa.ArrowException, OverflowError):
        return pa.array(values)
    spelled = [v if v is None or isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values]
    return pa.array(spelled, pa.string())
