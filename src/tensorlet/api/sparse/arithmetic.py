"""Sums, products and reductions of sparse tensors."""

from typing import Any

from tensorlet.api import arrays
from tensorlet.api.arguments import indices_of
from tensorlet.api.factories import one
from tensorlet.api.sparse.layout import as_sparse, shaped
from tensorlet.core import dtypes, errors, shapes, sizes
from tensorlet.core.apply import apply_named, convert, raw
from tensorlet.core.composites import SparseTensor, components
from tensorlet.core.composites.partitions import count_up
from tensorlet.core.tensor import Tensor
from tensorlet.runtime.constants import convert_to_tensor

__all__ = [
    "add",
    "maximum",
    "minimum",
    "reduce_max",
    "reduce_sum",
    "sampled_addmm",
    "segment_mean",
    "segment_sqrt_n",
    "segment_sum",
    "softmax",
    "sparse_dense_matmul",
]


def add(a: Any, b: Any, threshold: Any = 0) -> Any:
    """A plain tensor if one operand is plain. A sparse sum drops what is smaller in magnitude than `threshold`."""
    if not isinstance(a, SparseTensor):
        a, b = b, a
    if not isinstance(a, SparseTensor):
        raise errors.BadTypeError("one of the operands must be a sparse tensor")
    if not isinstance(b, SparseTensor):
        return raw.SparseTensorDenseAdd(*components(a), b)
    indices, values, shape = raw.SparseAdd(*components(a), *components(b), convert(threshold, a.dtype.real_dtype))
    return shaped(indices, values, shape, shapes.merge(a.shape, b.shape))


def _extreme(op: str, a: SparseTensor, b: SparseTensor, name: str | None) -> SparseTensor:
    return SparseTensor(*apply_named(name, op, *components(a), *components(b)), a.dense_shape)  # type: ignore[call-arg]


def maximum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    return _extreme("SparseSparseMaximum", as_sparse(sp_a), as_sparse(sp_b), name)


def minimum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    return _extreme("SparseSparseMinimum", as_sparse(sp_a), as_sparse(sp_b), name)


def _reduce(op: str, x: SparseTensor, axis: Any, keepdims: bool | None, is_sparse: bool, name: str | None) -> Any:
    axes = count_up(sizes.along(x.dense_shape, 0), dtypes.int32) if axis is None else indices_of(axis)
    result = apply_named(name, op + "Sparse" * is_sparse, *components(x), axes, keep_dims=bool(keepdims))
    return SparseTensor(*result) if is_sparse else result


def reduce_sum(
    sp_input: Any,
    axis: Any = None,
    keepdims: bool | None = None,
    output_is_sparse: bool = False,
    name: str | None = None,
) -> Any:
    return _reduce("SparseReduceSum", as_sparse(sp_input), axis, keepdims, output_is_sparse, name)


def reduce_max(
    sp_input: Any,
    axis: Any = None,
    keepdims: bool | None = None,
    output_is_sparse: bool = False,
    name: str | None = None,
) -> Any:
    """The greatest of the stored values, or zero where there are none."""
    return _reduce("SparseReduceMax", as_sparse(sp_input), axis, keepdims, output_is_sparse, name)


def softmax(sp_input: Any, name: str | None = None) -> SparseTensor:
    """Softmax over the stored values along the last axis."""
    x = as_sparse(sp_input)
    return x.with_values(one(name, "SparseSoftmax", *components(x)))


def sparse_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    """The product of two matrices, of which either one is sparse."""
    if not isinstance(b, SparseTensor):
        a = as_sparse(sp_a)
        return one(name, "SparseTensorDenseMatMul", *components(a), b, adjoint_a=adjoint_a, adjoint_b=adjoint_b)
    flipped = sparse_dense_matmul(b, convert(sp_a, b.dtype), not adjoint_b, not adjoint_a)
    return one(name, "ConjugateTranspose" if b.dtype.is_complex else "Transpose", flipped, [1, 0])


def sampled_addmm(
    indices: Any,
    values: Any,
    dense_shape: Any,
    mat1: Any,
    mat2: Any,
    beta: Any = 1.0,
    alpha: Any = 1.0,
    output_type: Any = dtypes.float32,
) -> tuple[Tensor, Tensor, Tensor]:
    """`alpha * (mat1 @ mat2) + beta * values` at these indices alone. It gives the indices, values and shape."""
    values, left, right = (convert_to_tensor(x, output_type) for x in (values, mat1, mat2))
    places, shape = convert(indices), convert_to_tensor(dense_shape, dtypes.int32)
    fits = sizes.settled(raw.All(shape == sizes.vector([sizes.along(left, -2), sizes.along(right, -1)]), 0))
    sizes.require(fits, "dense_shape must be the shape of the product")
    batch = sizes.rank_of(left, "mat1") - 2
    columns = arrays.transpose(right, [*range(batch), batch + 1, batch])
    pairs = (raw.GatherV2(x, places[..., k], batch, batch_dims=batch) for x, k in ((left, -2), (columns, -1)))
    return places, raw.Sum(raw.Mul(*pairs), -1) * alpha + values * beta, shape


def _by_segment(op: str, inputs: tuple[Any, ...], num_segments: Any, name: str | None, sparse_gradient: bool) -> Tensor:
    if num_segments is None:
        return one(name, op, *inputs, sparse_gradient=sparse_gradient)
    return one(name, f"{op}WithNumSegments", *inputs, num_segments, sparse_gradient=sparse_gradient)


def segment_sum(
    data: Any,
    indices: Any,
    segment_ids: Any,
    num_segments: Any = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """The sum, for each of the sorted segments, of the rows that `indices` names."""
    return _by_segment("SparseSegmentSum", (data, indices, segment_ids), num_segments, name, sparse_gradient)


def segment_mean(
    data: Any,
    indices: Any,
    segment_ids: Any,
    num_segments: Any = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Tensor:
    return _by_segment("SparseSegmentMean", (data, indices, segment_ids), num_segments, name, sparse_gradient)


def segment_sqrt_n(
    data: Any,
    indices: Any,
    segment_ids: Any,
    num_segments: Any = None,
    name: str | None = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """As `segment_sum`, divided by the square root of the number of rows."""
    return _by_segment("SparseSegmentSqrtN", (data, indices, segment_ids), num_segments, name, sparse_gradient)
