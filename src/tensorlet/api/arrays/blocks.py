"""Moving blocks of an image or a volume to the batch or to the channels, and back."""

from typing import Any

from tensorlet.api.arrays.creation import zeros_like
from tensorlet.api.arrays.joining import stack
from tensorlet.api.factories import one
from tensorlet.core import dtypes
from tensorlet.core.tensor import Tensor
from tensorlet.runtime.constants import convert_to_tensor

__all__ = [
    "batch_to_space",
    "extract_volume_patches",
    "required_space_to_batch_paddings",
    "space_to_batch",
    "space_to_batch_nd",
]


def space_to_batch(input: Any, block_shape: Any, paddings: Any, name: str | None = None) -> Tensor:
    return one(name, "SpaceToBatchND", input, block_shape, paddings)


space_to_batch_nd = space_to_batch


def batch_to_space(input: Any, block_shape: Any, crops: Any, name: str | None = None) -> Tensor:
    """An integer `block_shape` stands for a square."""
    return one(name, "BatchToSpaceND", input, [block_shape] * 2 if isinstance(block_shape, int) else block_shape, crops)


def required_space_to_batch_paddings(
    input_shape: Any, block_shape: Any, base_paddings: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The paddings that make the sizes multiples of the block's, and the crops that undo what that added."""
    sizes, block = convert_to_tensor(input_shape, dtypes.int32), convert_to_tensor(block_shape, dtypes.int32)
    before = after = none = zeros_like(block)
    if base_paddings is not None:
        base = convert_to_tensor(base_paddings, dtypes.int32)
        before, after = base[:, 0], base[:, 1]
    extra = -(sizes + before + after) % block
    return stack([before, after + extra], 1, name), stack([none, extra], 1, name)


def extract_volume_patches(input: Any, ksizes: Any, strides: Any, padding: str, name: str | None = None) -> Tensor:
    return one(name, "ExtractVolumePatches", input, ksizes=ksizes, strides=strides, padding=padding)
