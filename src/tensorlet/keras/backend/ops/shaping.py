"""NumPy's functions that reshape, reorder, join and split."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from keras.src.backend.common.backend_utils import (
    canonicalize_axes,
    canonicalize_axis,
    normalize_shift_and_axis,
    to_tuple_or_list,
)

from tensorlet.api import arrays
from tensorlet.core import dtypes
from tensorlet.core.tensor import Tensor
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.tensors import cast, convert_to_tensor, integers, op, promote, rank


def ndim(x: Any) -> int | None:
    return convert_to_tensor(x).ndim


def size(x: Any) -> Any:
    x = convert_to_tensor(x)
    return op("Size", x) if x.shape is None or None in x.shape else math.prod(tensors.shape(x))


def reshape(x: Any, newshape: Any) -> Tensor:
    return op("Reshape", convert_to_tensor(x), integers(newshape))


def ravel(x: Any) -> Tensor:
    return reshape(x, [-1])


def along(x: Any, axis: int | None) -> tuple[Tensor, int]:
    """A tensor and an axis counted from the front. No axis means the only one of the flattened tensor."""
    x = ravel(x) if axis is None else convert_to_tensor(x)
    return x, canonicalize_axis(axis or 0, rank(x))


def expand_dims(x: Any, axis: Any) -> Tensor:
    x, axes = convert_to_tensor(x), to_tuple_or_list(axis)
    for position in sorted(canonicalize_axes(axes, rank(x) + len(axes))):
        x = op("ExpandDims", x, position)
    return x


def squeeze(x: Any, axis: Any = None) -> Tensor:
    x = convert_to_tensor(x)
    axes = [] if axis is None else list(canonicalize_axes(to_tuple_or_list(axis), rank(x)))
    if any(tensors.static_shape(x)[position] not in (1, None) for position in axes):
        raise ValueError(f"only axes of size 1 can be squeezed, not {axis} of the shape {x.shape}")
    return op("Squeeze", x, squeeze_dims=axes) if axes or axis is None else x


def transpose(x: Any, axes: Any = None) -> Tensor:
    x = convert_to_tensor(x)
    unchanged = list(range(rank(x)))
    order = unchanged[::-1] if axes is None else list(canonicalize_axes(to_tuple_or_list(axes), rank(x)))
    if sorted(order) != unchanged:
        raise ValueError(f"the axes {axes} are not an order of those of the shape {x.shape}")
    return x if order == unchanged else op("Transpose", x, order)


def swapaxes(x: Any, axis1: int, axis2: int) -> Tensor:
    x = convert_to_tensor(x)
    order = list(range(rank(x)))
    first, second = canonicalize_axes((axis1, axis2), len(order))
    order[first], order[second] = second, first
    return transpose(x, order)


def moveaxis(x: Any, source: Any, destination: Any) -> Tensor:
    x = convert_to_tensor(x)
    sources, places = (canonicalize_axes(to_tuple_or_list(axes), rank(x)) for axes in (source, destination))
    moved = dict(zip(places, sources, strict=True))
    others = (axis for axis in range(rank(x)) if axis not in sources)
    return transpose(x, [moved[place] if place in moved else next(others) for place in range(rank(x))])


def flip(x: Any, axis: Any = None) -> Tensor:
    x = convert_to_tensor(x)
    return op("ReverseV2", x, integers(range(rank(x)) if axis is None else canonicalize_axes(axis, rank(x))))


def rot90(array: Any, k: int = 1, axes: Sequence[int] = (0, 1)) -> Tensor:
    x = convert_to_tensor(array)
    if len(set(plane := canonicalize_axes(tuple(axes), rank(x)))) != 2 or len(plane) != 2:
        raise ValueError(f"`rot90` needs two different axes, not {axes}")
    if k % 2 == 0:
        return flip(x, plane) if k % 4 else x
    return swapaxes(flip(x, plane[k % 4 == 1]), *plane)


def roll(x: Any, shift: Any, axis: Any = None) -> Tensor:
    x = convert_to_tensor(x)
    if axis is None:
        return reshape(op("Roll", ravel(x), shift, 0), tensors.shape(x))
    return op("Roll", x, *map(integers, normalize_shift_and_axis(shift, axis)))


def broadcast_to(x: Any, shape: Any) -> Tensor:
    return op("BroadcastTo", convert_to_tensor(x), integers(shape))


def _with_rank(x: Tensor, wanted: int) -> Tensor:
    return expand_dims(x, tuple(range(wanted - rank(x))))


def tile(x: Any, repeats: Any) -> Tensor:
    counts = list(repeats) if isinstance(repeats, list | tuple) else list(integers(repeats))
    x = _with_rank(convert_to_tensor(x), len(counts))
    return op("Tile", x, integers([1] * (rank(x) - len(counts)) + counts))


def repeat(x: Any, repeats: Any, axis: int | None = None) -> Tensor:
    x, axis = along(x, axis)
    counts, sizes = integers(repeats), list(tensors.shape(x))
    if counts.shape != (1,):
        ends = op("Cumsum", counts, 0)
        places = op("Range", 0, op("Sum", counts, 0), 1)
        return op("GatherV2", x, op("UpperBound", ends[None], places[None])[0], axis)
    count = repeats if isinstance(repeats, int) else counts[0]
    copies = op(
        "Tile", op("ExpandDims", x, axis + 1), integers([*[1] * (axis + 1), count, *[1] * len(sizes[axis + 1 :])])
    )
    sizes[axis] *= count
    return reshape(copies, sizes)


def pad(x: Any, pad_width: Any, mode: str = "constant", constant_values: Any = None) -> Tensor:
    tensors.one_of("mode", mode.lower(), ("constant", "reflect", "symmetric"))
    x = convert_to_tensor(x)
    if constant_values is not None and mode != "constant":
        raise ValueError(f"`constant_values` has no meaning in the mode {mode!r}")
    widths = cast([pad_width[0]] * rank(x) if len(pad_width) == 1 else pad_width, dtypes.int32)
    return arrays.pad(x, widths, mode, 0 if constant_values is None else cast(constant_values, x.dtype))


def concatenate(xs: Any, axis: int | None = 0) -> Tensor:
    parts = promote(*xs)
    return arrays.concat(list(map(ravel, parts)) if axis is None else parts, axis or 0)


def append(x1: Any, x2: Any, axis: int | None = None) -> Tensor:
    return concatenate([x1, x2], axis)


def stack(x: Any, axis: int = 0) -> Tensor:
    return op("Pack", promote(*x, weak=True), axis=axis)


def hstack(xs: Any) -> Tensor:
    parts = [_with_rank(part, 1) for part in promote(*xs)]
    return concatenate(parts, int(rank(parts[0]) > 1))


def vstack(xs: Any) -> Tensor:
    return concatenate([_with_rank(part, 2) for part in promote(*xs)])


def column_stack(xs: Any) -> Tensor:
    return concatenate([reshape(part, [-1, 1]) if rank(part) < 2 else part for part in promote(*xs)], 1)


def unstack(x: Any, num: int | None = None, axis: int = 0) -> list[Tensor]:
    return arrays.unstack(convert_to_tensor(x), num, axis)


def split(x: Any, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    x, cuts = convert_to_tensor(x), indices_or_sections
    if not isinstance(cuts, list | tuple) and not getattr(cuts, "ndim", 0):
        return arrays.split(x, int(cuts), axis)
    edges = [0, *cuts, tensors.shape(x)[axis]]
    sizes = [stop - start for start, stop in itertools.pairwise(edges)]
    return arrays.split(x, integers(sizes), axis, num=len(sizes))


def meshgrid(*x: Any, indexing: str = "xy") -> list[Tensor]:
    tensors.one_of("indexing", indexing, ("xy", "ij"))
    vectors, axes = list(map(ravel, x)), list(range(len(x)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    sizes = [tensors.shape(vectors[axis])[0] for axis in axes]
    return [
        broadcast_to(reshape(vector, [-1 if other == axis else 1 for other in range(len(x))]), sizes)
        for vector, axis in zip(vectors, axes, strict=True)
    ]


def view(x: Any, dtype: Any = None) -> Tensor:
    x = convert_to_tensor(x)
    new = x.dtype if dtype is None else tensors.dtype_of(dtype)
    if new.size == x.dtype.size:
        return op("Bitcast", x, type=new)
    *outer, last = tensors.shape(x) or [None]
    if last is None or (isinstance(last, int) and last * x.dtype.size % new.size):
        raise ValueError(f"the last axis of {x.fact} does not hold a whole number of {new} values")
    count = last * x.dtype.size // new.size
    pieces = reshape(x, [*outer, count, new.size // x.dtype.size]) if new.size > x.dtype.size else x
    return reshape(op("Bitcast", pieces, type=new), [*outer, count])
