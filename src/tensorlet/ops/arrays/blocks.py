"""Moving blocks of the spatial axes into the batch or the channels, and back."""

import math
from typing import Any

from tensorlet.core import errors, shapes
from tensorlet.core.apply import apply, raw
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call
from tensorlet.core.registry import composite, gradient, op
from tensorlet.core.shapes import Dim, Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.arrays.common import times, total, vector
from tensorlet.ops.arrays.padding import margins, pad_with

_DEPTH_ATTRS = "T: type; block_size: int >= 2; data_format: 'NHWC'|'NCHW'|'NCHW_VECT_C' = 'NHWC'"


def _divided(size: Dim, block: int) -> Dim:
    if size is not None and size % block:
        raise errors.InvalidArgumentError(f"an axis of size {size} does not divide into blocks of {block}")
    return None if size is None else size // block


def _blocks(shape: Any, block_shape: Array) -> list[int]:
    blocks = vector(block_shape, "block_shape")
    if len(shape) <= len(blocks) or min(blocks, default=1) < 1:
        raise errors.InvalidArgumentError(f"the block shape {blocks} does not suit the shape {shapes.show(shape)}")
    return blocks


def _batched_shape(shape: Any, block_shape: Array, paddings: Array) -> Any:
    blocks = _blocks(shape, block_shape)
    spans = zip(shape[1:], margins(paddings, len(blocks)), blocks, strict=False)
    spatial = [_divided(total([size, *pair]), block) for size, pair, block in spans]
    return (times(shape[0], math.prod(blocks)), *spatial, *shape[1 + len(blocks) :])


def _unbatched_shape(shape: Any, block_shape: Array, crops: Array) -> Any:
    blocks = _blocks(shape, block_shape)
    spans = zip(shape[1:], margins(crops, len(blocks), "crops"), blocks, strict=False)
    spatial = [total([times(size, block), -sum(pair)]) for size, pair, block in spans]
    if any(size is not None and size < 0 for size in spatial):
        raise errors.InvalidArgumentError(f"the crops {crops.tolist()} are larger than the tensor")
    return (_divided(shape[0], math.prod(blocks)), *spatial, *shape[1 + len(blocks) :])


def _where_known(rule: Any) -> Any:
    def shape(x: Fact, blocks: Fact, amounts: Fact) -> Shape:
        if x.shape is not None and blocks.value is not None and amounts.value is not None:
            return rule(x.shape, blocks.value, amounts.value)  # type: ignore[no-any-return]
        if x.shape is not None and blocks.value is not None:
            moved = 1 + len(_blocks(x.shape, blocks.value))
            return (None,) * moved + x.shape[moved:]
        return shapes.unknown(x.rank)

    return shape


@op(
    "SpaceToBatchND(input: T, block_shape: Tblock_shape, paddings: Tpaddings) -> (output: T)",
    "T: type; Tblock_shape: indices = int32; Tpaddings: indices = int32",
    shape=_where_known(_batched_shape),
)
def space_to_batch_nd(x: Array, block_shape: Array, paddings: Array) -> Array:
    shape, count = _batched_shape(x.shape, block_shape, paddings), len(block_shape)
    padded = pad_with(x, [[0, 0], *paddings.tolist(), *[[0, 0]] * (x.ndim - 1 - count)])
    split = [size for pair in zip(shape[1:], block_shape.tolist(), strict=False) for size in pair]
    tiles = padded.reshape(len(x), *split, math.prod(shape[1 + count :]))
    return tiles.transpose(*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)).reshape(shape)


@op(
    "BatchToSpaceND(input: T, block_shape: Tblock_shape, crops: Tcrops) -> (output: T)",
    "T: type; Tblock_shape: indices = int32; Tcrops: indices = int32",
    shape=_where_known(_unbatched_shape),
)
def batch_to_space_nd(x: Array, block_shape: Array, crops: Array) -> Array:
    shape, blocks = _unbatched_shape(x.shape, block_shape, crops), block_shape.tolist()
    count = len(blocks)
    spatial, rest = x.shape[1 : 1 + count], x.shape[1 + count :]
    tiles = x.reshape(*blocks, shape[0], *spatial, math.prod(rest))
    woven = tiles.transpose(count, *(axis for i in range(count) for axis in (count + 1 + i, i)), 2 * count + 1)
    whole = woven.reshape(shape[0], *(size * block for size, block in zip(spatial, blocks, strict=True)), *rest)
    return whole[:, *(slice(start, start + size) for start, size in zip(crops[:, 0], shape[1:], strict=False))]


def _image(x: Tensor) -> Tensor:
    shapes.with_rank(x.shape, 4)
    return x


@composite(
    "SpaceToBatch(input: T, paddings: Tpaddings) -> (output: T)",
    "T: type; Tpaddings: indices = int32; block_size: int >= 2",
)
def space_to_batch(x: Tensor, paddings: Tensor, *, block_size: int) -> Any:
    return raw.SpaceToBatchND(_image(x), [block_size] * 2, paddings)


@composite("BatchToSpace(input: T, crops: Tidx) -> (output: T)", "T: type; block_size: int >= 2; Tidx: indices = int32")
def batch_to_space(x: Tensor, crops: Tensor, *, block_size: int) -> Any:
    return raw.BatchToSpaceND(_image(x), [block_size] * 2, crops)


def _image_sizes(shape: Shape, data_format: str) -> Any:
    """Batch, height, width and channels."""
    if data_format == "NCHW_VECT_C":
        raise errors.UnimplementedError("the data format NCHW_VECT_C is not supported")
    sizes = shapes.with_rank(shape, 4)
    return tuple(sizes[data_format.index(axis)] for axis in "NHWC")


def _in_format(data_format: str, *sizes: Dim) -> Any:
    return tuple(sizes["NHWC".index(axis)] for axis in data_format)


def _deeper_shape(x: Fact | Array, *, block_size: int, data_format: str) -> Any:
    n, h, w, c = _image_sizes(x.shape, data_format)
    return _in_format(data_format, n, _divided(h, block_size), _divided(w, block_size), times(c, block_size**2))


def _wider_shape(x: Fact | Array, *, block_size: int, data_format: str) -> Any:
    n, h, w, c = _image_sizes(x.shape, data_format)
    return _in_format(data_format, n, times(h, block_size), times(w, block_size), _divided(c, block_size**2))


@op("SpaceToDepth(input: T) -> (output: T)", _DEPTH_ATTRS, shape=_deeper_shape)
def space_to_depth(x: Array, *, block_size: int, data_format: str) -> Array:
    shape, b = _deeper_shape(x, block_size=block_size, data_format=data_format), block_size
    n, h, w, c = _image_sizes(x.shape, data_format)
    if data_format == "NCHW":
        return x.reshape(n, c, h // b, b, w // b, b).transpose(0, 3, 5, 1, 2, 4).reshape(shape)
    return x.reshape(n, h // b, b, w // b, b * c).swapaxes(2, 3).reshape(shape)


@op("DepthToSpace(input: T) -> (output: T)", _DEPTH_ATTRS, shape=_wider_shape)
def depth_to_space(x: Array, *, block_size: int, data_format: str) -> Array:
    shape, b = _wider_shape(x, block_size=block_size, data_format=data_format), block_size
    n, h, w, c = _image_sizes(x.shape, data_format)
    if data_format == "NCHW":
        return x.reshape(n, b, b, c // b**2, h, w).transpose(0, 3, 4, 1, 5, 2).reshape(shape)
    return x.reshape(n, h, w, b, c // b).swapaxes(2, 3).reshape(shape)


_INVERSES = {"SpaceToBatchND": "BatchToSpaceND", "SpaceToBatch": "BatchToSpace", "SpaceToDepth": "DepthToSpace"}
_INVERSES |= {inverse: name for name, inverse in _INVERSES.items()}


@gradient(*_INVERSES)
def _move_back(call: Call, grad: Tensor) -> Any:
    return apply(_INVERSES[call.op.name], grad, *call.inputs[1:], **call.pick("block_size", "data_format"))
