"""Gathering the window around each voxel into its channels, as video transformers do."""

import math
from typing import Any

from tensorlet.core import limits, shapes
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array
from tensorlet.core.gradients import Call, shape_of
from tensorlet.core.registry import gradient, op
from tensorlet.core.shapes import Dims, Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.nn.windows import sliding_of

Sizes = tuple[int, ...]


def _patches_dims(shape: Shape, ksizes: Sizes, strides: Sizes, padding: str) -> Dims:
    sliding = sliding_of(strides, padding, "NDHWC", ksize=ksizes)
    batch, sizes, channels = sliding.split(shape)
    return sliding.join(batch, sliding.place(sizes).outputs, channels and channels * math.prod(ksizes))


@op(
    "ExtractVolumePatches(input: T) -> (patches: T)",
    "ksizes: list(int) >= 5; strides: list(int) >= 5; T: reals; padding: 'SAME'|'VALID'",
    shape=lambda x, *, ksizes, strides, padding: _patches_dims(x.shape, ksizes, strides, padding),
)
def extract_volume_patches(x: Array, *, ksizes: Sizes, strides: Sizes, padding: str) -> Array:
    dims = shapes.known(_patches_dims(x.shape, ksizes, strides, padding)) or ()
    limits.check_tensor(dims, x.itemsize)
    return sliding_of(strides, padding, "NDHWC", ksize=ksizes).place(x.shape[1:4]).patches(x).reshape(dims)


@gradient("ExtractVolumePatches")
def _patches_gradient(call: Call, grad: Tensor) -> Any:
    shape = shape_of(call.inputs[0])
    batch, *sizes, depth = raw.Unpack(shape, num=5)
    count = sizes[0] * sizes[1] * sizes[2]
    # The patches of a volume of voxel numbers say where each gradient belongs. Padding gives -1, which is dropped.
    numbers = raw.Reshape(raw.Range(1, count + 1, 1), [1, *sizes, 1])
    sources = raw.Reshape(raw.ExtractVolumePatches(numbers, **call.pick("ksizes", "strides", "padding")) - 1, [-1])
    parts = raw.Transpose(raw.Reshape(grad, [batch, raw.Size(sources), depth]), [1, 0, 2])
    return raw.Reshape(raw.Transpose(raw.UnsortedSegmentSum(parts, sources, count), [1, 0, 2]), shape)
