"""Pooling by a ratio that is no whole number, over cells of two sizes in a random order (Graham, 2014)."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array
from tensorlet.core.environment import KernelContext
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call, shape_of
from tensorlet.core.registry import Tag, gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.arrays.common import vector, zeros
from tensorlet.ops.random.bits import Philox, Stream, Unseeded
from tensorlet.ops.random.distributions import shuffled
from tensorlet.ops.random.scalars import Scalars
from tensorlet.ops.random.seeded import SEEDS

_SEQUENCES = "row_pooling_sequence: int64, col_pooling_sequence: int64"
_ATTRS = "overlapping: bool = False; T: indices|float32|float64"


def _shapes(x: Fact | Array, *, pooling_ratio: tuple[float, ...]) -> list[Shape]:
    if len(pooling_ratio) != 4 or not all(ratio >= 1 for ratio in pooling_ratio):
        raise errors.InvalidArgumentError(f"pooling_ratio must be four numbers of at least 1, not {pooling_ratio}")
    if pooling_ratio[0] != 1 or pooling_ratio[3] != 1:
        raise errors.UnimplementedError("fractional pooling across the batch or the channels is not supported")
    pairs = zip(shapes.with_rank(x.shape, 4), pooling_ratio, strict=True)
    pooled = tuple(None if size is None else int(np.float32(size) / np.float32(ratio)) for size, ratio in pairs)
    return [pooled, *((None if cells is None else cells + 1,) for cells in pooled[1:3])]


def _edges(size: int, cells: int, stream: Stream, pseudo_random: bool) -> Array:
    least, ratio = size // cells, size / cells
    if not pseudo_random:
        source = stream.reserve((cells + 3) // 4)
        return np.append(0, shuffled(least + (np.arange(cells) < size % cells), lambda blocks: source).cumsum())
    # The phase is bounded so that the first and the last cell have one of the two sizes too.
    phase = Scalars(stream.reserve(1)).float64() * min((least + 2) / ratio - 1, (size + 1 - least) / ratio - cells + 1)
    return np.array([0, *(math.ceil(ratio * (cell + phase)) - 1 for cell in range(1, cells)), size], np.int64)


class _Cells:
    """The pixels of each cell, as one index for each place within a cell. A smaller cell repeats its last pixel."""

    def __init__(self, shape: tuple[int, ...], rows: Array, columns: Array, overlapping: bool) -> None:
        spans = []
        for edges, size in zip((rows, columns), shapes.with_rank(shape, 4)[1:3], strict=True):
            shapes.with_rank(edges.shape, 1)
            first, last = edges[:-1], np.minimum(edges[1:] - (not overlapping), (size or 0) - 1)
            if not first.size or first.min() < 0 or (last < first).any():
                raise errors.InvalidArgumentError(f"{edges.tolist()} does not cut an axis of size {size} into cells")
            spans.append([(np.minimum(first + k, last), first + k <= last) for k in range((last - first).max() + 1)])
        self.taps: list[tuple[Any, Array]] = [
            ((slice(None), row[:, None], column), (has_row[:, None] & has_column)[..., None])
            for row, has_row in spans[0]
            for column, has_column in spans[1]
        ]
        """For each place: its index, and which cells have it."""
        self.areas = sum(present for _, present in self.taps)
        self.pooled_shape = (shape[0], len(rows) - 1, len(columns) - 1, shape[3])


def _maximum(x: Array, cells: _Cells) -> Any:
    result = x[cells.taps[0][0]]
    for index, _ in cells.taps[1:]:
        np.maximum(result, x[index], out=result)
    return result


def _average(x: Array, cells: _Cells) -> Any:
    total: Any = sum(np.where(present, x[index], 0) for index, present in cells.taps)
    mean = total / cells.areas if x.dtype.kind == "f" else np.sign(total) * (np.abs(total) // cells.areas)
    return mean.astype(x.dtype)


def _define(name: str, pool: Callable[[Array, _Cells], Any]) -> None:
    @op(
        f"{name}(value: T) -> (output: T, {_SEQUENCES})",
        f"pooling_ratio: list(float) >= 4; pseudo_random: bool = False; deterministic: bool = False; {SEEDS}; {_ATTRS}",
        shape=_shapes,
        tags=Tag.RANDOM,
    )
    def _(
        x: Array,
        *,
        pooling_ratio: tuple[float, ...],
        pseudo_random: bool,
        overlapping: bool,
        deterministic: bool,
        seed: int,
        seed2: int,
        ctx: KernelContext,
    ) -> tuple[Array, Array, Array]:
        pooled: Any = _shapes(x, pooling_ratio=pooling_ratio)[0]
        if 0 in pooled or ((seed or seed2) and not deterministic):
            raise errors.InvalidArgumentError("the ratios must not exceed the sizes, and seeds need deterministic=True")
        start = Philox.of(seed, 0, seed2) if seed or seed2 else Unseeded().start(0)
        stream = Stream(ctx.state(lambda: start) if deterministic else start)
        rows, columns = (_edges(x.shape[axis], pooled[axis], stream, pseudo_random) for axis in (1, 2))
        return pool(x, _Cells(x.shape, rows, columns, overlapping)), rows, columns


_define("FractionalMaxPool", _maximum)
_define("FractionalAvgPool", _average)


@op(
    f"FractionalMaxPoolGrad(orig_input: T, orig_output: T, out_backprop: T, {_SEQUENCES}) -> (output: T)",
    _ATTRS,
    shape=lambda x, *others: x.shape,
)
def max_backward(x: Array, y: Array, grad: Array, rows: Array, columns: Array, *, overlapping: bool) -> Array:
    cells = _Cells(x.shape, rows, columns, overlapping)
    shapes.merge(shapes.merge(y.shape, grad.shape), cells.pooled_shape)
    if not x.size:
        raise errors.InvalidArgumentError("the input must not be empty")
    if not np.array_equal(_maximum(x, cells), y):
        raise errors.InvalidArgumentError("orig_output is not the pool of orig_input")
    result, is_open = np.zeros_like(x), np.ones(y.shape, bool)
    for index, _ in cells.taps:
        wins = is_open & (x[index] == y)
        np.add.at(result, index, np.where(wins, grad, 0))
        is_open &= ~wins
    return result


@op(
    f"FractionalAvgPoolGrad(orig_input_tensor_shape: int64, out_backprop: T, {_SEQUENCES}) -> (output: T)",
    _ATTRS,
    shape=lambda sizes, *others: shapes.with_rank(sizes.ints(), 4),
)
def average_backward(sizes: Array, grad: Array, rows: Array, columns: Array, *, overlapping: bool) -> Array:
    result = zeros(vector(sizes, "orig_input_tensor_shape"), np.dtype(np.float64))
    cells = _Cells(result.shape, rows, columns, overlapping)
    shapes.merge(grad.shape, cells.pooled_shape)
    for index, present in cells.taps:
        np.add.at(result, index, np.where(present, grad / cells.areas, 0))
    return result.astype(grad.dtype)


@gradient("FractionalMaxPool")
def _max_gradient(call: Call, grad: Tensor, *_: Any) -> Any:
    y, *edges = call.outputs
    return raw.FractionalMaxPoolGrad(call.inputs[0], y, grad, *edges, **call.pick("overlapping"))


@gradient("FractionalAvgPool")
def _average_gradient(call: Call, grad: Tensor, *_: Any) -> Any:
    sizes = shape_of(call.inputs[0], dtypes.int64)
    return raw.FractionalAvgPoolGrad(sizes, grad, *call.outputs[1:], **call.pick("overlapping"))
