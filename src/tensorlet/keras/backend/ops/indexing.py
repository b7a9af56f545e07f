"""NumPy's functions that pick, search, sort and count."""

from typing import Any

import numpy as np

from tensorlet.core import dtypes
from tensorlet.core.apply import apply
from tensorlet.core.tensor import Tensor
from tensorlet.functions.control_flow import while_loop
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import creation, shaping
from tensorlet.keras.backend.tensors import cast, convert_to_tensor, op, promote, rank


def as_indices(indices: Any) -> Tensor:
    indices = convert_to_tensor(indices)
    return indices if indices.dtype is dtypes.int64 else cast(indices, dtypes.int32)


def _from_the_front(indices: Any, length: tensors.Size) -> Tensor:
    indices = as_indices(indices)
    return op("SelectV2", indices < 0, indices + cast(length, indices.dtype), indices)


def take(x: Any, indices: Any, axis: int | None = None) -> Tensor:
    x, axis = shaping.along(x, axis)
    return op("GatherV2", x, _from_the_front(indices, tensors.shape(x)[axis]), axis)


def take_along_axis(x: Any, indices: Any, axis: int | None = None) -> Tensor:
    (x, axis), indices = shaping.along(x, axis), convert_to_tensor(indices)
    if rank(indices) != rank(x):
        raise ValueError(f"the indices, of shape {indices.shape}, must have as many axes as the shape {x.shape}")
    x, indices = (shaping.swapaxes(part, axis, -1) for part in (x, indices))
    (*outer, length), (*other, count) = tensors.shape(x), tensors.shape(indices)
    common = list(map(_broadcast_size, outer, other))
    x, indices = shaping.broadcast_to(x, [*common, length]), shaping.broadcast_to(indices, [*common, count])
    picked = op("GatherV2", x, _from_the_front(indices, length), len(common), batch_dims=len(common))
    return shaping.swapaxes(picked, axis, -1)


def _broadcast_size(a: tensors.Size, b: tensors.Size) -> tensors.Size:
    for size, other in ((a, b), (b, a)):
        if isinstance(size, int):
            return other if size == 1 else size
    return op("SelectV2", a == 1, b, a)


def nonzero(x: Any) -> list[Tensor]:
    x = cast(x, dtypes.bool_)
    return shaping.unstack(cast(op("Where", x), dtypes.int32), rank(x), axis=1)


def unravel_index(indices: Any, shape: Any) -> tuple[Tensor, ...]:
    if None in shape:
        raise ValueError(f"`unravel_index` needs every size, not {shape}")
    rest, places = convert_to_tensor(indices), []
    for size in reversed(shape):
        places.append(rest % size)
        rest = rest // size
    return tuple(reversed(places))


def argsort(x: Any, axis: int | None = -1) -> Tensor:
    x = convert_to_tensor(x)
    x, axis = shaping.along(x, axis if x.ndim else None)
    x = shaping.swapaxes(x, axis, -1)
    # TopKV2 is stable, and puts the largest first. Inverting an integer's bits cannot overflow, as negating it can.
    keys = -x if x.dtype.is_floating else ~(cast(x, dtypes.uint8) if x.dtype.is_bool else x)
    return shaping.swapaxes(apply("TopKV2", keys, tensors.shape(x)[-1])[1], axis, -1)


def sort(x: Any, axis: int | None = -1) -> Tensor:
    x, axis = shaping.along(x, axis)
    x = shaping.swapaxes(x, axis, -1)
    return shaping.swapaxes(op("GatherV2", x, argsort(x), rank(x) - 1, batch_dims=rank(x) - 1), axis, -1)


def searchsorted(sorted_sequence: Any, values: Any, side: str = "left") -> Tensor:
    tensors.one_of("side", side, ("left", "right"))
    sequence, values = promote(sorted_sequence, values)
    if sequence.ndim != 1:
        raise ValueError(f"`searchsorted` searches a vector, not the shape {sequence.shape}")
    found = op("LowerBound" if side == "left" else "UpperBound", sequence[None], shaping.reshape(values, [1, -1]))
    return shaping.reshape(found, tensors.shape(values))


def digitize(x: Any, bins: Any) -> Tensor:
    x = tensors.widened(convert_to_tensor(x))
    x = x if x.dtype.is_floating else cast(x, dtypes.int64)
    if tensors.is_tensor(bins):
        return searchsorted(bins, x, side="right")
    return op("Bucketize", x, boundaries=np.asarray(bins, float).tolist())


def isin(x1: Any, x2: Any, assume_unique: bool = False, invert: bool = False) -> Tensor:
    x1, x2 = promote(x1, x2)
    found = op("Any", op("Equal", x1[..., None], shaping.ravel(x2)), -1)
    return ~found if invert else found


def bincount(x: Any, weights: Any = None, minlength: Any = 0, sparse: bool = False) -> Any:
    x = convert_to_tensor(x)
    dtype = dtypes.int32 if weights is None else tensors.result_type(x.dtype, convert_to_tensor(weights).dtype)
    x = as_indices(x)
    amounts = tensors.widened(cast([] if weights is None else weights, dtype))
    length = op("Maximum", op("Max", shaping.ravel(x), 0) + 1, cast(minlength or 0, x.dtype))
    counts = cast(op("DenseBincount", x, length, amounts if amounts.dtype.size >= 4 else as_indices(amounts)), dtype)
    return tensors.as_sparse(counts) if sparse else counts


def _row_order(rows: Tensor) -> Tensor:
    """The order that sorts the rows of a matrix by their first column, then by their second, and so on."""
    count, columns = tensors.shape(rows)

    def refine(column: Tensor, order: Tensor) -> tuple[Tensor, Tensor]:
        return column - 1, op("GatherV2", order, argsort(op("GatherV2", rows[:, column], order, 0)), 0)

    return while_loop(lambda column, _: column >= 0, refine, (columns - 1, creation.arange(count, dtype="int32")))[1]


def unique(
    x: Any,
    sorted: bool = True,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    size: int | None = None,
    fill_value: Any = None,
) -> Any:
    whole = convert_to_tensor(x)
    x, position = shaping.along(whole, axis)
    values, inverse, counts = apply("UniqueWithCountsV2", x, [position])
    values = shaping.moveaxis(values, position, 0)
    found = tensors.shape(values)[0]
    firsts = op("UnsortedSegmentMin", creation.arange(tensors.shape(x)[position], dtype="int32"), inverse, found)
    if sorted:
        order = argsort(values) if rank(x) == 1 else _row_order(shaping.reshape(values, [found, -1]))
        values, firsts, counts = (op("GatherV2", part, order, 0) for part in (values, firsts, counts))
        inverse = op("GatherV2", op("InvertPermutation", order), inverse, 0)
    if size is not None:
        values, firsts, counts = map(_fitted, (values, firsts, counts), [size] * 3, (fill_value or 0, 1, 0))
    inverse = shaping.reshape(inverse, tensors.shape(whole)) if axis is None else inverse
    extras = [(firsts, return_index), (inverse, return_inverse), (counts, return_counts)]
    results = shaping.moveaxis(values, 0, position), *(extra for extra, is_wanted in extras if is_wanted)
    return results if len(results) > 1 else results[0]


def _fitted(x: Tensor, size: int, fill_value: Any) -> Tensor:
    """Cut or padded to this many rows."""
    padded = shaping.pad(x, [(0, size), *[(0, 0)] * (rank(x) - 1)], constant_values=fill_value)
    return shaping.reshape(padded[:size], [size, *tensors.shape(x)[1:]])
