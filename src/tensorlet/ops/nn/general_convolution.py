"""`Conv`, the convolution of any rank and any number of batch axes, in terms of the 2-D and 3-D ones."""

from typing import Any

from tensorlet.core import errors
from tensorlet.core.apply import raw
from tensorlet.core.registry import composite
from tensorlet.core.tensor import Tensor
from tensorlet.ops.arrays.common import join_sizes, size_along


def _convolve(x: Tensor, weights: Tensor, strides: list[int], dilations: list[int], padding: str) -> Any:
    """A convolution with the channels last."""
    if len(strides) == 3:
        strides, dilations = ([values[0], 1, *values[1:]] for values in (strides, dilations))
        return raw.Squeeze(_convolve(x[:, None], weights[None], strides, dilations, padding), squeeze_dims=[1])
    convolve = raw.Conv2D if len(strides) == 4 else raw.Conv3D
    return convolve(x, weights, strides=strides, dilations=dilations, padding=padding)


@composite(
    "Conv(input: T, filter: T) -> (output: T)",
    "T: floats|int32; strides: list(int); padding: 'SAME'|'VALID'|'EXPLICIT'; explicit_paddings: list(int) = []; "
    "data_format: 'CHANNELS_FIRST'|'CHANNELS_LAST' = 'CHANNELS_LAST'; dilations: list(int) = []; batch_dims: int = 1; "
    "groups: int = 1",
    ignores="groups",  # The shapes give it, as they do for Conv2D.
)
def _general_convolution(
    x: Tensor,
    weights: Tensor,
    *,
    strides: tuple[int, ...],
    padding: str,
    explicit_paddings: tuple[int, ...],
    data_format: str,
    dilations: tuple[int, ...],
    batch_dims: int,
) -> Any:
    rank, dilations = len(strides), dilations or (1,) * len(strides)
    if rank not in (3, 4, 5) or len(dilations) != rank or batch_dims < 0 or x.ndim not in (None, rank - 1 + batch_dims):
        raise errors.InvalidArgumentError("strides and dilations need a value for the batch and each later axis")
    if len(explicit_paddings) != 2 * rank * (padding == "EXPLICIT"):
        raise errors.InvalidArgumentError("explicit_paddings needs two values for each axis, and EXPLICIT padding")
    batch = raw.Shape(x)[:batch_dims]
    if batch_dims != 1:
        x = raw.Reshape(x, [raw.Prod(batch, 0), *(size_along(x, axis) for axis in range(1 - rank, 0))])
    if explicit_paddings:
        x, padding = raw.Pad(x, [explicit_paddings[at : at + 2] for at in range(0, 2 * rank, 2)]), "VALID"
    order = [0, *range(2, rank), 1] if data_format == "CHANNELS_FIRST" else list(range(rank))
    x = raw.Transpose(x, order)
    y = _convolve(x, weights, [strides[axis] for axis in order], [dilations[axis] for axis in order], padding)
    y = raw.Transpose(y, [order.index(axis) for axis in range(rank)])
    return y if batch_dims == 1 else raw.Reshape(y, join_sizes(batch, raw.Shape(y)[1:]))
