"""Joins requests for the same endpoint along their first axis, and parts the results again."""

import asyncio
import collections
import contextlib
import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tensorlet.core import errors, limits, logs, shapes
from tensorlet.core.dtypes import Array
from tensorlet.serving.configs import Batching
from tensorlet.serving.runner import Runner
from tensorlet.serving.servable import Arrays, Endpoint
from tensorlet.serving.status import code_of


class _Part(NamedTuple):
    """A request, or a piece of a large one."""

    inputs: Arrays
    rows: int
    result: "asyncio.Future[Arrays]"


@dataclass(eq=False)
class _Batch:
    endpoint: Endpoint
    config: Batching
    key: Hashable
    parts: list[_Part] = field(default_factory=list)
    rows: int = 0
    is_full: asyncio.Event = field(default_factory=asyncio.Event)
    task: "asyncio.Task[None] | None" = None


class Batcher:
    """A batch takes requests until it is full, or its time is up and one of the batch threads is free."""

    def __init__(self, runner: Runner, max_running: int) -> None:
        self._runner = runner
        self._slots = asyncio.Semaphore(max_running)
        self._open: dict[Hashable, _Batch] = {}
        self._enqueued = collections.Counter[Endpoint]()

    async def run(self, endpoint: Endpoint, inputs: Arrays, config: Batching) -> Arrays:
        rows = _rows(inputs)
        if rows > config.max_request_size:
            raise errors.InvalidArgumentError(
                f"the request has {rows} rows, over the max_batch_size of {config.max_request_size}"
            )
        if not rows or not _may_join(endpoint, inputs, config):
            return await self._runner.run(endpoint, inputs)
        if self._enqueued[endpoint] + rows > config.max_enqueued_rows:
            raise errors.UnavailableError("the queue of batches is full (max_enqueued_batches)")
        size = config.max_batch_size
        if rows <= size:
            pieces = [inputs]
        else:
            pieces = [{key: x[start : start + size] for key, x in inputs.items()} for start in range(0, rows, size)]
        joined = [self._join(endpoint, piece, config) for piece in pieces]
        try:
            results = [await result for _, result in joined]
        except BaseException:
            for batch, result in joined:
                self._leave(batch, result)
            raise
        finally:
            del joined
        return results[0] if len(results) == 1 else _rejoin(endpoint, results)

    def _join(self, endpoint: Endpoint, inputs: Arrays, config: Batching) -> tuple[_Batch, "asyncio.Future[Arrays]"]:
        rows = len(next(iter(inputs.values())))
        key = endpoint, frozenset([(name, x.ndim if config.pads_inputs else x.shape[1:]) for name, x in inputs.items()])
        batch = self._open.get(key)
        if batch is None or batch.rows + rows > config.max_batch_size:
            if batch is not None:
                batch.is_full.set()
            batch = self._open[key] = _Batch(endpoint, config, key)
            batch.task = asyncio.create_task(self._process(batch))
        result = asyncio.get_running_loop().create_future()
        batch.parts.append(_Part(inputs, rows, result))
        batch.rows += rows
        self._enqueued[endpoint] += rows
        if batch.rows == config.max_batch_size:
            batch.is_full.set()
        return batch, result

    def _leave(self, batch: _Batch, result: "asyncio.Future[Arrays]") -> None:
        """A batch that nobody waits for any more is stopped."""
        if not result.cancel() and not result.cancelled():
            result.exception()  # Only the first failure of a request's pieces is reported.
        if batch.task is not None and all(part.result.done() for part in batch.parts):
            self._close(batch)
            batch.task.cancel()

    def _close(self, batch: _Batch) -> None:
        """Takes it out of the queue."""
        if self._open.get(batch.key) is batch:
            del self._open[batch.key]
        self._enqueued -= {batch.endpoint: batch.rows}
        batch.rows = 0

    async def _process(self, batch: _Batch) -> None:
        try:
            if batch.config.timeout:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(batch.config.timeout):
                        await batch.is_full.wait()
            async with self._slots:
                self._close(batch)
                await self._execute(batch, [part for part in batch.parts if not part.result.done()])
        finally:
            batch.task, batch.parts = None, []

    async def _execute(self, batch: _Batch, parts: Sequence[_Part], is_retry: bool = False) -> None:
        rows = sum([part.rows for part in parts])
        padded = rows if is_retry else next((size for size in batch.config.allowed_sizes if size >= rows), rows)
        is_alone = len(parts) == 1 and padded == rows
        try:
            inputs = parts[0].inputs if is_alone else _merge(parts, padded)
            outputs = await self._runner.run(batch.endpoint, inputs)
            results = [outputs] if is_alone else _split(outputs, parts, padded)
        except Exception as error:
            for part in parts:
                if part.result.done():
                    continue
                if batch.endpoint.is_repeatable and not is_alone:  # One bad request must not fail the others.
                    await self._execute(batch, [part], True)
                else:
                    part.result.set_exception(_unshared(error) if len(parts) > 1 else error)
            return
        for part, result in zip(parts, results, strict=True):
            if not part.result.done():
                part.result.set_result(result)


def _unshared(error: Exception) -> errors.OpError:
    """The message may quote another request's values."""
    logs.get_logger(__name__).warning("A batch failed: %.500r", str(error))
    return errors.from_code(code_of(error), "the batch that held this request failed; the server's log says why")


def _rows(inputs: Arrays) -> int:
    """The first size that the inputs share, or else 0."""
    sizes = {array.shape[:1] for array in inputs.values()}
    return sizes.pop()[0] if len(sizes) == 1 and () not in sizes else 0


def _may_join(endpoint: Endpoint, inputs: Arrays, config: Batching) -> bool:
    if not endpoint.has_rows or len(inputs) != len(endpoint.inputs):
        return False
    if not config.pads_inputs:
        return True
    # Padding would hide that an input is too short.
    declared = [(endpoint.inputs[key].shape, array.shape) for key, array in inputs.items()]
    return all(shape is None or shapes.compatible(shape[1:], given[1:]) for shape, given in declared)


def _merge(parts: Sequence[_Part], padded: int) -> Arrays:
    """Spare rows repeat the first, which the model is known to be given anyway."""
    merged, spare = {}, padded - sum([part.rows for part in parts])
    for key in parts[0].inputs:
        arrays = [part.inputs[key] for part in parts]
        if len(rests := {array.shape[1:] for array in arrays}) > 1:
            rest = tuple(map(max, *rests))
            limits.check_tensor((padded, *rest), arrays[0].itemsize)
            arrays = [_pad(array, rest) for array in arrays]
        merged[key] = np.concatenate([*arrays, arrays[0][:1].repeat(spare, 0)] if spare else arrays)
    return merged


def _pad(array: Array, rest: tuple[int, ...]) -> Array:
    padded = np.full((len(array), *rest), b"" if array.dtype.hasobject else 0, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded


def _split(outputs: Arrays, parts: Sequence[_Part], padded: int) -> list[Arrays]:
    for key, array in outputs.items():
        if array.shape[:1] != (padded,):
            raise errors.FailedPreconditionError(
                f"the output {key!r} has the shape {list(array.shape)} for a batch of {padded}, so it cannot be batched"
            )
    bounds = itertools.pairwise(itertools.accumulate([part.rows for part in parts], initial=0))
    return [{key: array[start:end] for key, array in outputs.items()} for start, end in bounds]


def _rejoin(endpoint: Endpoint, pieces: Sequence[Arrays]) -> Arrays:
    try:
        return {key: np.concatenate([piece[key] for piece in pieces]) for key in pieces[0]}
    except ValueError:
        raise errors.FailedPreconditionError(
            f"the outputs of {endpoint.name!r} for the pieces of a split request differ in shape, so cannot be joined"
        ) from None
