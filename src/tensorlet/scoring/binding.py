"""Makes a function's inputs from records, and sets aside the records that cannot give them."""

import concurrent.futures
import contextlib
import contextvars
import dataclasses
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensorlet import fs
from tensorlet.core import dtypes, errors, limits
from tensorlet.core.locations import parse
from tensorlet.scoring import cells, examples, media, numbers
from tensorlet.scoring.cells import Values
from tensorlet.scoring.columns import Choice, Columns, column
from tensorlet.scoring.readers import CONTENT, FILES_AT_A_TIME
from tensorlet.scoring.records import BadCellsError, Problem, Records, refuse
from tensorlet.scoring.targets import Fed, Target

_FILE_BYTES_AT_A_TIME = 64 << 20


@dataclasses.dataclass(frozen=True)
class Bound:
    records: Records
    """Those that are fit to be scored."""
    inputs: Mapping[str, Fed]
    problems: list[Problem]


class Binder:
    def __init__(self, columns: Columns, files: media.Media, takes_serialized: bool, constant_features: bytes) -> None:
        self._columns = columns
        self._media = files
        self._takes_serialized = takes_serialized
        self._constant_features = constant_features
        self._files_at_a_time = 4
        """It follows the size of the latest files, as they were decoded."""

    def bind(self, records: Records) -> Iterator[Bound]:
        if not len(records) and not (records.has_header and records.unit):
            yield Bound(records, {}, list(records.problems))
        elif records.serialized is not None and self._takes_serialized:
            target = self._columns.targets[0]
            fed = Fed(records.serialized.to_numpy(zero_copy_only=False), target.spec.shape != ())
            yield Bound(records, {target.input: _as_examples(fed, target)}, list(records.problems))
        else:
            chosen = self._columns.choose(records)
            self._settle(records, chosen)
            decodes = any(self._is_files(target, choice, records) for target, choice in chosen.items())
            problems = list(records.problems)
            while decodes and len(records) > (step := self._files_at_a_time):
                part, records = records[:step], records[step:]
                count = sum(problem.place < records.places[0] for problem in problems)
                yield self._bind(part, chosen, problems[:count])
                del problems[:count]
            yield self._bind(records, chosen, problems)

    def _settle(self, records: Records, chosen: Mapping[Target, Choice]) -> None:
        notation = records.notation
        if not notation.is_settled:
            numeric = [choice for target, choice in chosen.items() if target.dtype is not dtypes.string]
            held = [column(records, name)[1] for choice in numeric if not choice.are_paths for name in choice.headers]
            if texts := [each for each in held if each.type == pa.string()]:
                numbers.settle(notation, pa.concat_arrays(texts))

    def _bind(self, records: Records, chosen: Mapping[Target, Choice], problems: list[Problem]) -> Bound:
        while len(records):
            try:
                return Bound(records, self._inputs(records, chosen), problems)
            except BadCellsError as error:
                problems += [records.problem(row, error.reason(row), error.column) for row in error.rows.tolist()]
                records = records[~np.isin(np.arange(len(records)), error.rows)]
        return Bound(records, {}, problems)

    def _inputs(self, records: Records, chosen: Mapping[Target, Choice]) -> dict[str, Fed]:
        inputs: dict[str, Fed] = {}
        features: dict[str, dict[str, Values]] = {
            target.input: {} for target in self._columns.targets if target.feature
        }
        for target, choice in chosen.items():
            with _in_column(column(records, choice.headers[0])[0] if len(choice.headers) == 1 else None):
                if self._is_files(target, choice, records) and target.dtype is not dtypes.string:
                    inputs[target.input] = self._decoded(target, choice, records)
                    continue
                target.check(values := self._values(target, choice, records))
                if target.feature:
                    features[target.input][target.name] = values
                else:
                    inputs[target.input] = target.arrange(values)
        for key, held in features.items():
            target = next(target for target in self._columns.targets if target.input == key)
            serialized = examples.serialize(held, len(records), self._constant_features)
            inputs[key] = _as_examples(Fed(serialized, target.spec.shape != ()), target)
        return inputs

    def _is_files(self, target: Target, choice: Choice, records: Records) -> bool:
        """Whether the cells name files, or hold their bytes for a numeric input."""
        if choice.are_paths or target.dtype is dtypes.string or len(choice.headers) > 1:
            return choice.are_paths
        return cells.is_bytes(cells.plain(column(records, choice.headers[0])[1][:0]).type)

    def _values(self, target: Target, choice: Choice, records: Records) -> Values:
        if choice.are_paths:
            contents = pa.array(_each(lambda read: read(), _readers(choice, records)), pa.large_binary())
            self._adapt(contents.nbytes // len(contents))
            return cells.convert(contents, dtypes.string, records.notation, takes_lists=False)
        if len(choice.headers) == 1:
            held, is_text = column(records, choice.headers[0])[1], target.dtype is dtypes.string
            if records.is_untyped and is_text and not target.is_required and cells.is_text(held.type):
                held = pc.if_else(pc.equal(held, ""), None, held)
            takes_lists = not is_text or (target.size != 1 and target.shape is not None)
            return cells.convert(held, target.dtype, records.notation, takes_lists=takes_lists)
        return _gathered(target, [column(records, name) for name in choice.headers], records)

    def _decoded(self, target: Target, choice: Choice, records: Records) -> Fed:
        if target.feature:
            raise errors.InvalidArgumentError(f"{target} is {target.dtype}; only a feature of bytes takes a file")
        decoded = _each(lambda read: self._media.decode(read(), target.name, target.spec), _readers(choice, records))
        self._adapt(max(each.array.nbytes for each in decoded))
        return Fed([each.array for each in decoded], decoded[0].is_batched)

    def _adapt(self, file_size: int) -> None:
        self._files_at_a_time = min(_FILE_BYTES_AT_A_TIME // (file_size + 1) + 1, FILES_AT_A_TIME)


def _gathered(target: Target, columns: Sequence[tuple[str, pa.Array]], records: Records) -> Values:
    """A vector with one value from each column. Neighbours of one type are converted together, end to end."""
    count, parts = len(records), []
    for _, group in itertools.groupby(columns, lambda each: each[1].type):
        headers, held = zip(*group, strict=True)
        try:
            part = cells.convert(pa.concat_arrays(held), target.dtype, records.notation, takes_lists=False)
            refuse(part.counts != 1, lambda row: f"{target} needs one value from it")
        except BadCellsError as error:
            raise _in_first_column(error, headers, count) from None
        parts.append(part.flat)
    if target.dtype is dtypes.string:
        flat = pa.concat_arrays(parts).take(np.arange(len(columns) * count).reshape(-1, count).T.ravel())
    else:
        flat = np.concatenate(parts).reshape(-1, count).T.ravel()
    return Values(flat, np.full((count, 1), len(columns)), np.zeros(count, bool))


def _in_first_column(error: BadCellsError, headers: Sequence[str], count: int) -> BadCellsError:
    """Of the bad cells of columns that lie end to end, those in the first column that has any."""
    index = int(error.rows[0]) // count
    start = index * count
    rows = error.rows[error.rows < start + count] - start
    return BadCellsError(rows, lambda row: error.reason(start + row), headers[index])


def _as_examples(fed: Fed, target: Target) -> Fed:
    """An input such as string[?,1] has an axis more than the records."""
    assert isinstance(fed.values, np.ndarray)
    return fed._replace(values=fed.values.reshape(-1, *[1] * (len(target.spec.shape or [None]) - 1)))


def _readers(choice: Choice, records: Records) -> list[Any]:
    """For each record, a function that gives the bytes of its file."""
    in_hand = not records.unit and CONTENT in records.headers
    held = cells.plain(records.table[CONTENT] if in_hand else column(records, choice.headers[0])[1])
    refuse(held.is_null(), lambda row: "it is empty, and a file is needed")
    if in_hand or not choice.are_paths:
        return [cell.as_py for cell in held]
    folder = fs.dirname(records.source) if records.unit else ""
    return [lambda path=path: _read(folder, path) for path in held.cast(pa.string()).to_pylist()]


def _read(folder: str, path: str) -> bytes:
    """A relative path in a table starts from the table's folder."""
    path = path if os.path.isabs(path) or parse(path)[0] or not folder else fs.join(folder, path)
    try:
        limits.TENSOR_BYTES.check(fs.size(path), f"the size in bytes of {path!r}")
        return fs.read_bytes(path)
    except (errors.UnavailableError, errors.UnauthenticatedError):
        raise
    except errors.OpError as error:
        raise media.UnreadableError(error.message) from None


def _each(work: Any, items: Sequence[Any]) -> list[Any]:
    """Reads or decodes files side by side. Codecs and networks release the GIL."""
    with concurrent.futures.ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        futures = [pool.submit(contextvars.copy_context().run, work, item) for item in items]
    failures = [future.exception() for future in futures]
    refuse([isinstance(failure, media.UnreadableError) for failure in failures], lambda row: str(failures[row]))
    return [future.result() for future in futures]


@contextlib.contextmanager
def _in_column(header: str | None) -> Iterator[None]:
    try:
        yield
    except BadCellsError as error:
        error.column = error.column or header
        raise
