"""Looking up rows of embeddings, alone or in bags."""

from typing import Any

from tensorlet.api import arrays, dispatch, math
from tensorlet.api.arguments import choice, indices_of
from tensorlet.api.clipping import clip_by_norm
from tensorlet.api.factories import named, one
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import apply
from tensorlet.core.composites import RaggedTensor, SparseTensor
from tensorlet.core.tensor import Tensor

__all__ = ["embedding_lookup", "embedding_lookup_sparse", "safe_embedding_lookup_sparse"]


@dispatch.overridable
def embedding_lookup(params: Any, ids: Any, max_norm: Any = None, name: str | None = None) -> Tensor:
    """A list of `params` stands for their concatenation."""
    ids = indices_of(ids)
    if isinstance(params, list | tuple) and not params:
        raise errors.BadValueError("params must have at least one tensor")
    if isinstance(params, list) or (isinstance(params, tuple) and hasattr(params[0], "dtype")):
        params = params[0] if len(params) == 1 else arrays.concat(params, 0)
    rows = arrays.gather(params, ids)
    if max_norm is not None:
        rows = clip_by_norm(rows, max_norm, arrays.range(arrays.rank(ids), arrays.rank(rows)))
    return named(rows, name)


def _bags(ids: Any) -> tuple[Tensor, Tensor]:
    """The ids of a sparse or ragged matrix, and the row of each."""
    if isinstance(ids, SparseTensor):
        return ids.values, ids.indices[:, 0]
    if not isinstance(ids, RaggedTensor):
        raise errors.BadTypeError(f"ids and weights must be sparse or ragged tensors, not a {type(ids).__name__}")
    lengths = ids.row_splits[1:] - ids.row_splits[:-1]
    return ids.flat_values, arrays.repeat(arrays.range(arrays.size(lengths, dtypes.int64)), lengths)


def _combined(params: Any, ids: Tensor, rows: Tensor, weights: Tensor | None, combiner: str, max_norm: Any) -> Tensor:
    choice("combiner", combiner, ("mean", "sqrtn", "sum"))
    found = embedding_lookup(params, ids, max_norm)
    wide = arrays.cast(found, dtypes.float32) if found.dtype in (dtypes.float16, dtypes.bfloat16) else found
    weights = arrays.ones_like(ids, wide.dtype) if weights is None else arrays.cast(weights, wide.dtype)
    weights = arrays.reshape(weights, arrays.one_hot(0, arrays.rank(wide), -1, 1))
    total = math.segment_sum(wide * weights, rows)
    if combiner == "mean":
        total = math.divide_no_nan(total, math.segment_sum(weights, rows))
    elif combiner == "sqrtn":
        total = math.divide_no_nan(total, math.sqrt(math.segment_sum(math.square(weights), rows)))
    return arrays.cast(total, found.dtype)


def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    combiner: str | None = None,
    max_norm: Any = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """The "mean", "sum" or "sqrtn" of the embeddings in each row of `sp_ids`."""
    weights = None if sp_weights is None else _bags(sp_weights)[0]
    return named(_combined(params, *_bags(sp_ids), weights, combiner or "mean", max_norm), name)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str = "mean",
    default_id: Any = None,
    max_norm: Any = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """As `embedding_lookup_sparse` along the last axis, without negative ids. Empty rows get `default_id`, or zeros."""
    if isinstance(sparse_ids, SparseTensor):
        outer = sparse_ids.dense_shape[:-1]
        strides = math.cumprod(outer, exclusive=True, reverse=True)
        ids, rows = sparse_ids.values, math.reduce_sum(sparse_ids.indices[:, :-1] * strides, 1)
    else:
        ids, rows = _bags(sparse_ids)
        outer = arrays.shape(sparse_ids.row_splits, dtypes.int64) - 1
    weights = arrays.ones_like(ids, dtypes.float32) if sparse_weights is None else _bags(sparse_weights)[0]
    kept = ids >= 0 if combiner == "sum" else (ids >= 0) & (weights > 0)
    ids, rows, weights = (arrays.boolean_mask(x, arrays.reshape(kept, [-1])) for x in (ids, rows, weights))
    places, sizes = arrays.stack([rows, arrays.zeros_like(rows)], 1), [math.reduce_prod(outer), 1]
    filled, ids, is_empty, _ = apply("SparseFillEmptyRows", places, ids, sizes, default_id or 0)
    weights = apply("SparseFillEmptyRows", places, weights, sizes, 1)[1]
    found = _combined(embedding_weights, ids, filled[:, 0], weights, combiner or "mean", max_norm)
    if default_id is None:
        found = one(None, "Select", is_empty, arrays.zeros_like(found), found)
    return arrays.reshape(found, arrays.concat([outer, arrays.shape(found, dtypes.int64)[1:]], 0), name)
