"""Gathering the window around each voxel into its channels, as video transformers do."""

import math

from tensorlet.core import limits, shapes
from tensorlet.core.dtypes import Array
from tensorlet.core.registry import op
from tensorlet.core.shapes import Dims, Shape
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
