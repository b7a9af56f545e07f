"""Scaled dot-product attention."""

from typing import Any

from tensorlet.core import dtypes
from tensorlet.core.tensor import Tensor
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import creation, shaping
from tensorlet.keras.backend.tensors import cast, op

# The score of a masked key. It is finite, so that a query with no keys at all averages the values.
_MASKED = -0.7 * float(dtypes.float32.max)


def dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    bias: Any = None,
    mask: Any = None,
    scale: Any = None,
    is_causal: bool = False,
    flash_attention: bool | None = None,
    attn_logits_soft_cap: float | None = None,
) -> Tensor:
    """The axes are batch, position, head and feature. `flash_attention` is a hint, and changes nothing here."""
    query, key, value = tensors.promote(query, key, value)
    if {query.ndim, key.ndim, value.ndim} != {4}:
        raise ValueError(f"attention takes tensors of rank 4, not {query.shape}, {key.shape} and {value.shape}")
    (_, queries, heads, _), (_, keys, key_heads, width) = tensors.shape(query), tensors.shape(key)
    if isinstance(heads, int) and isinstance(key_heads, int) and heads > key_heads:
        key, value = (shaping.repeat(x, heads // key_heads, axis=2) for x in (key, value))
    scores = tensors.widened(op("Einsum", [query, key], equation="bqhf,bkhf->bhqk"))
    scores *= 1 / op("Sqrt", cast(width, scores.dtype)) if scale is None else cast(scale, scores.dtype)
    if bias is not None:
        scores += cast(cast(bias, query.dtype), scores.dtype)
    if attn_logits_soft_cap is not None:
        scores = op("Tanh", scores / attn_logits_soft_cap) * attn_logits_soft_cap
    if mask is not None:
        scores = op("SelectV2", cast(mask, dtypes.bool_), scores, _MASKED)
    if is_causal:
        scores = op("SelectV2", creation.tri(queries, keys, dtype=dtypes.bool_), scores, _MASKED)
    return op("Einsum", [cast(op("Softmax", scores), value.dtype), value], equation="bhqk,bkhf->bqhf")
