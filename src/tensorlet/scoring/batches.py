"""Calls a function on batches of records, and cuts its outputs into one row for each."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.composites import RaggedTensor, describe
from tensorlet.core.dtypes import Array
from tensorlet.core.registry import Kind
from tensorlet.core.specs import TensorSpec
from tensorlet.model.signatures import Signature
from tensorlet.scoring.targets import Fed

# A batch is sized by its inputs and by the model's weights, which stand for the memory that a record needs. It does
# not depend on timing, so a run repeats to the last bit.
_MIN_BATCH, _MAX_BATCH = 8, 8192
_BATCH_BYTES, _MAX_BATCH_BYTES = 1 << 20, 32 << 20
_WEIGHT_BYTES_TIMES_BATCH = 1 << 33
_STRINGS_MEASURED = 64
_REFUSALS = errors.InvalidArgumentError, errors.OutOfRangeError


@dataclasses.dataclass(frozen=True)
class Output:
    rows: Array | RaggedTensor
    has_fixed_shape: bool
    """Whether every record's is expected to have the shape of these."""


@dataclasses.dataclass(frozen=True)
class Scored:
    """The outputs of the records from `start` to `stop`, or why the model refused the one record there."""

    start: int
    stop: int
    outputs: Mapping[str, Output] | errors.OpError


class Caller:
    def __init__(
        self, function: Signature, constants: Mapping[str, Any], fetches: Sequence[str], batch_size: int | None
    ) -> None:
        self._function, self._constants, self._batch_size = function, constants, batch_size
        self._inputs = function.structured_input_signature[1]
        self._outputs = {name: function.structured_outputs[name] for name in fetches or function.structured_outputs}
        for name, spec in self._outputs.items():
            is_plain = isinstance(spec, TensorSpec) or spec.value_type is RaggedTensor
            if not is_plain or spec.dtype.is_complex or spec.dtype in (dtypes.resource, dtypes.variant):
                raise errors.UnimplementedError(
                    f"output {name!r} is {describe(spec)}, which no table holds; --fetch others"
                )
        self._max_batch = min(_WEIGHT_BYTES_TIMES_BATCH // (_weight_bytes(function) + 1), _MAX_BATCH)
        self._rankless = {key for key, spec in self._inputs.items() if spec.shape is None}
        """The inputs that do not tell whether they take a batch, until a call has shown it."""
        self._unbatched: set[str] = set()
        self._whole: set[str] = set()
        """The outputs that have no row for each record of a batch. If there are any, records go one at a time."""

    def score(self, inputs: Mapping[str, Fed], count: int) -> Iterator[Scored]:
        """The results in order. Only neighbours of one shape share a batch, as padding could change a result."""
        listed = [fed.values for fed in inputs.values() if isinstance(fed.values, list)]
        changes = [
            row for row in range(1, count if listed else 0) if any(v[row].shape != v[row - 1].shape for v in listed)
        ]
        for first, end in itertools.pairwise([0, *changes, count]):
            size = self._size(inputs, first, end)
            for start in range(first, end, size):
                yield from self._score(inputs, start, min(start + size, end))

    def _is_batched(self, key: str, inputs: Mapping[str, Fed]) -> bool:
        return inputs[key].is_batched and key not in self._unbatched

    def _fixed_size(self, inputs: Mapping[str, Fed]) -> int | None:
        sizes = [(self._inputs[key].shape or [None])[0] if self._is_batched(key, inputs) else 1 for key in inputs]
        return min(filter(None, sizes), default=None)

    def _size(self, inputs: Mapping[str, Fed], first: int, end: int) -> int:
        if size := self._fixed_size(inputs) or self._batch_size:
            return size
        rows = range(first, end, -((first - end) // _STRINGS_MEASURED))
        held = sum(_bytes(fed.values[row]) for fed in inputs.values() for row in rows) // len(rows)
        least = min(_MAX_BATCH_BYTES // (held + 1) + 1, _MIN_BATCH)
        size = max(min(_BATCH_BYTES // (held + 1), self._max_batch), least)
        return 1 << (size.bit_length() - 1)

    def _score(self, inputs: Mapping[str, Fed], start: int, stop: int) -> Iterator[Scored]:
        step = 1
        if stop - start == 1 or not (self._whole or self._unbatched):
            try:
                outputs = self._call_either_way(inputs, start, stop)
            except _REFUSALS as error:
                if stop - start == 1:
                    yield Scored(start, stop, error.copy())
                    return
                step = (stop - start + 1) // 2  # Halving finds the records at fault.
            else:
                if outputs is not None:
                    yield Scored(start, stop, outputs)
                    return
        for first in range(start, stop, step):
            yield from self._score(inputs, first, min(first + step, stop))

    def _call_either_way(self, inputs: Mapping[str, Fed], start: int, stop: int) -> dict[str, Output] | None:
        """An input of unknown rank that refuses a batch of one record is tried on that record alone."""
        try:
            outputs = self._call(inputs, start, stop)
        except _REFUSALS as as_batch:
            if stop - start > 1 or self._rankless.isdisjoint(inputs):
                raise
            self._unbatched = self._rankless
            try:
                outputs = self._call(inputs, start, stop)
            except _REFUSALS as alone:
                self._unbatched = set()
                if alone.message == as_batch.message:
                    raise
                raise errors.InvalidArgumentError(f"in a batch, {as_batch.message}; alone, {alone.message}") from None
        self._rankless = set()
        return outputs

    def _call(self, inputs: Mapping[str, Fed], start: int, stop: int) -> dict[str, Output] | None:
        """None if an output turns out to have no row for each record."""
        count, arguments = stop - start, dict(self._constants)
        is_batched = any(self._is_batched(key, inputs) for key in inputs)
        size = max(self._fixed_size(inputs) or count, count)
        for key, fed in inputs.items():
            rows = np.asarray(fed.values[start:stop])
            if size > count:
                rows = rows[np.minimum(np.arange(size), count - 1)]
            arguments[key] = rows if self._is_batched(key, inputs) else rows[0, ...]
        results = self._function(arguments)
        values = {name: _host(results[name]) for name in self._outputs}
        self._whole |= {name for name, value in values.items() if not self._has_rows(name, value, size, is_batched)}
        if self._whole and size > 1:
            if self._fixed_size(inputs):
                listed = errors.choices(sorted(self._whole))
                raise errors.UnimplementedError(
                    f"{listed} has no row for each of a batch's {size} records; --fetch others"
                )
            return None
        is_open = any(None in (self._inputs[key].shape or ())[fed.is_batched :] for key, fed in inputs.items())
        return {name: self._output(name, value, count, is_open) for name, value in values.items()}

    def _has_rows(self, name: str, value: Array | RaggedTensor, size: int, is_batched: bool) -> bool:
        """Without a batch, a first axis is the record's own, as a detector's boxes are, unless it is declared as 1."""
        if isinstance(value, RaggedTensor):
            return is_batched and int(value.nrows()) == size
        declared = self._outputs[name].shape
        first = declared[0] if declared else None
        is_batch_axis = first in (None, size) if is_batched else first == 1
        return is_batch_axis and value.ndim > 0 and len(value) == size

    def _output(self, name: str, value: Array | RaggedTensor, count: int, is_open: bool) -> Output:
        is_whole, declared = name in self._whole, self._outputs[name].shape
        if isinstance(value, RaggedTensor):
            return Output(RaggedTensor.from_row_lengths(value, [value.nrows()]) if is_whole else value[:count], False)
        if declared is None:
            is_fixed = not (is_whole or is_open) or value.ndim == (not is_whole)
        else:
            is_fixed = shapes.known(tuple(declared)[not is_whole :]) is not None
        return Output(value[None] if is_whole else value[:count], is_fixed)


def _host(value: Any) -> Array | RaggedTensor:
    return value if isinstance(value, RaggedTensor) else np.asarray(value)


def _bytes(record: Any) -> int:
    if isinstance(record, bytes):
        return len(record)
    return sum(map(len, record.flat)) if record.dtype.hasobject else int(record.nbytes)


def _weight_bytes(function: Signature) -> int:
    call = function.bound_call
    nodes = [node for each in call.function.reachable() for node in each.body.nodes if node.kind is Kind.CONSTANT]
    variables = sum((shapes.size(variable.shape) or 0) * variable.dtype.size for variable in call.variables())
    return variables + sum(node.attrs["value"].nbytes for node in nodes)
