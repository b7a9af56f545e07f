"""The compiler's own ops for leaving a batch's padding out of its layers. `compiler/passes/padding.py` places them."""

from collections.abc import Sequence

import numpy as np

from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.registry import op
from tensorlet.core.shapes import Shape


def _open_rows(x: Fact, padding: Fact) -> Shape:
    return x.shape and (*[None] * (len(x.shape) - 1), x.shape[-1])


@op(
    "_TlFindPadding(x: T, masks: N * float32, weights: M * float32) -> (padding: bool)",
    "T: type; N: int >= 1; M: int >= 0; gap: float; reads_first: bool; reads_last: bool",
    shape=lambda x, masks, weights: x.shape and x.shape[:2],
)
def _find_padding(
    x: Array, masks: Sequence[Array], weights: Sequence[Array], *, gap: float, reads_first: bool, reads_last: bool
) -> Array:
    """The tokens that no result depends on, for an x whose first axes are the batch and the position.

    Masks are added to attention scores, and hide a key where they are `-gap` or less. Weights pool the tokens. No
    token is padding if either would broadcast x, or if a query's mask has no finite maximum and so gives NaN.
    """
    batch, length = x.shape[:2]
    masks_fit = {mask.shape[1:] for mask in masks} <= {(1, 1, length), (1, length, length)}
    weights_fit = {each.shape[1:] for each in weights} <= {(length, 1)}
    batches_fit = {*map(len, masks), *map(len, weights)} <= {1, batch}
    can_skip = masks_fit and weights_fit and batches_fit and length > 1  # A sum of one token keeps a zero's sign.
    if not (can_skip and all(np.isfinite(mask.max(3)).all() for mask in masks)):
        return np.zeros((batch, length), bool)
    padding = np.ones((batch, length), bool)
    padding[:, 0] &= not reads_first
    padding[:, -1] &= not reads_last
    for mask in masks:
        padding &= (mask <= -gap).all((1, 2))
    for each in weights:
        padding &= each[..., 0] == 0
    for mask in masks:  # A query that sees no key attends to them all.
        padding &= (padding | (mask.max((1, 3)) >= 0)).all(1, keepdims=True)
    return padding


@op("_TlPackTokens(x: T, padding: bool) -> (y: T)", "T: type", shape=_open_rows)
def _pack_tokens(x: Array, padding: Array) -> Array:
    """The rows of x that are not padding, as one sequence. Without any padding it is x, whatever its shape."""
    if not padding.any():
        return x
    return x.reshape(*[1] * (x.ndim - 2), padding.size, x.shape[-1])[..., ~padding.ravel(), :]


@op("_TlUnpackTokens(x: T, padding: bool) -> (y: T)", "T: type", shape=_open_rows)
def _unpack_tokens(x: Array, padding: Array) -> Array:
    """Undoes `_TlPackTokens`, with zeros for the padding. A matrix has the batch and the position in one axis."""
    if not padding.any():
        return x
    y = np.zeros((*padding.shape, x.shape[-1]), x.dtype)
    y[~padding] = x.reshape(x.shape[-2:])
    return y if x.ndim == 3 else y.reshape(padding.size, x.shape[-1])
