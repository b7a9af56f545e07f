"""Cholesky, QR, eigenvalue and singular value decompositions.

Eigenvectors and singular vectors are only defined up to a sign or phase, and LAPACK's choice may not be TensorFlow's.
"""

from typing import Any

import numpy as np

from tensorlet.core import errors, limits, shapes
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call, shape_of
from tensorlet.core.registry import gradient, op
from tensorlet.core.shapes import Dim, Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.linalg.matrices import (
    TYPES,
    adjoint_array,
    adjoint_of,
    hermitian_sum,
    lower_half,
    matrix_shape,
    product,
    square_shape,
)
from tensorlet.ops.nn.precision import widen


@op("Cholesky(input: T) -> (output: T)", TYPES, shape=lambda x: square_shape(x.shape))
def cholesky(x: Array) -> Array:
    """The Cholesky factors. A matrix that is not positive definite gives NaN, and leaves the others alone."""
    square_shape(x.shape)
    try:
        return np.linalg.cholesky(widen(x)).astype(x.dtype, copy=False)
    except np.linalg.LinAlgError:
        return np.tril(np.full_like(x, np.nan)) if x.ndim == 2 else np.stack([cholesky(part) for part in x])


def _divide_by_adjoint(x: Tensor, triangle: Tensor, lower: bool) -> Any:
    """x times the inverse of the triangle's adjoint."""
    return adjoint_of(raw.MatrixTriangularSolve(triangle, adjoint_of(x), lower=lower))


@gradient("Cholesky")
def _cholesky_gradient(call: Call, grad: Tensor) -> Any:
    factor = call.output
    half_solved = raw.MatrixTriangularSolve(factor, lower_half(product(factor, grad, "a")), adjoint=True)
    return hermitian_sum(raw.MatrixTriangularSolve(factor, adjoint_of(half_solved), adjoint=True)) * 0.5


def _smaller(rows: Dim, columns: Dim) -> Dim:
    return None if rows is None or columns is None else min(rows, columns)


def _qr_shapes(x: Fact, *, full_matrices: bool) -> list[Shape]:
    if (shape := matrix_shape(x.shape)) is None:
        return [None, None]
    *batch, rows, columns = shape
    inner = rows if full_matrices else _smaller(rows, columns)
    return [(*batch, rows, inner), (*batch, inner, columns)]


def _check_full_size(x: Array, side: int) -> None:
    limits.check_tensor((*x.shape[:-2], side, side), x.itemsize)


@op("Qr(input: T) -> (q: T, r: T)", f"full_matrices: bool = False; {TYPES}", shape=_qr_shapes)
def qr(x: Array, *, full_matrices: bool) -> tuple[Array, Array]:
    matrix_shape(x.shape)
    _check_full_size(x, x.shape[-2] * full_matrices)
    q, r = np.linalg.qr(widen(x), "complete" if full_matrices else "reduced")
    return q.astype(x.dtype, copy=False), r.astype(x.dtype, copy=False)


def _tall_qr_gradient(q: Tensor, r: Tensor, to_q: Tensor, to_r: Tensor) -> Any:
    mixing = hermitian_sum(lower_half(product(r, to_r, "b") - product(to_q, q, "a")))
    return _divide_by_adjoint(to_q + product(q, mixing), r, lower=False)


@gradient("Qr")
def _qr_gradient(call: Call, to_q: Tensor, to_r: Tensor) -> Any:
    (x,), (q, r) = call.inputs, call.outputs
    sizes = shapes.known(None if x.shape is None else x.shape[-2:])
    if sizes is None or (call.attrs["full_matrices"] and sizes[0] > sizes[1]):
        raise errors.UnimplementedError("the gradient of Qr needs known sizes, and no full_matrices for tall inputs")
    rows, columns = sizes
    if rows >= columns:
        return _tall_qr_gradient(q, r, to_q, to_r)
    to_q += product(x[..., rows:], to_r[..., rows:], "b")
    to_square = _tall_qr_gradient(q, r[..., :rows], to_q, to_r[..., :rows])
    return raw.ConcatV2([to_square, product(q, to_r[..., rows:])], -1)


def eigen_shapes(x: Fact, *, compute_v: bool) -> list[Shape]:
    shape = square_shape(x.shape)
    return [None if shape is None else shape[:-1], shape if compute_v else (0,)]


@op("SelfAdjointEigV2(input: T) -> (e: T, v: T)", f"compute_v: bool = True; {TYPES}", shape=eigen_shapes)
def self_adjoint_eig(x: Array, *, compute_v: bool) -> tuple[Array, Array]:
    square_shape(x.shape)
    if x.shape[-1] > 1 and not np.isfinite(np.tril(x)).all():  # LAPACK may return finite values for it.
        raise errors.InvalidArgumentError("the matrix holds NaN or an infinity, so it has no eigenvalues")
    values, vectors = np.linalg.eigh(widen(x)) if compute_v else (np.linalg.eigvalsh(widen(x)), np.zeros(0))
    return values.astype(x.dtype, copy=False), vectors.astype(x.dtype, copy=False)


def safe_reciprocal(x: Tensor) -> Any:
    """1 / x, but zero at zero, so that repeated values give no NaN."""
    return x / (x * x + 1e-20)


def gaps(values: Tensor) -> Any:
    return values[..., None, :] - values[..., None]


@gradient("SelfAdjointEigV2")
def _eigen_gradient(call: Call, to_values: Tensor, to_vectors: Tensor) -> Any:
    values, vectors = call.outputs if call.attrs["compute_v"] else raw.SelfAdjointEigV2(call.inputs[0])
    middle = raw.MatrixDiag(to_values)
    if call.attrs["compute_v"]:
        middle += safe_reciprocal(gaps(values)) * product(vectors, to_vectors, "a")
    return lower_half(hermitian_sum(product(vectors, product(middle, vectors, "b"))))  # Only that triangle is read.


def _svd_shapes(x: Fact, *, compute_uv: bool, full_matrices: bool) -> list[Shape]:
    if (shape := matrix_shape(x.shape)) is None:
        return [None] * 3
    *batch, rows, columns = shape
    count = _smaller(rows, columns)
    return [
        (*batch, count),
        *((*batch, size, size if full_matrices else count) if compute_uv else (0,) for size in (rows, columns)),
    ]


@op(
    "Svd(input: T) -> (s: T, u: T, v: T)",
    f"compute_uv: bool = True; full_matrices: bool = False; {TYPES}",
    shape=_svd_shapes,
)
def svd(x: Array, *, compute_uv: bool, full_matrices: bool) -> tuple[Array, ...]:
    matrix_shape(x.shape)
    _check_full_size(x, max(x.shape[-2:]) * (compute_uv and full_matrices))
    # LAPACK fails, or never returns, where TensorFlow gives NaN.
    broken = np.asarray(~np.isfinite(x).all((-2, -1)))
    finite = widen(np.where(broken[..., None, None], 0, x))
    if compute_uv:
        u, s, v = np.linalg.svd(finite, full_matrices)
        s[broken] = u[broken] = v[broken] = np.nan
        v = adjoint_array(v)
    else:
        s, u, v = np.linalg.svd(finite, compute_uv=False), np.zeros(0), np.zeros(0)
        s[broken] = np.nan
    return tuple(np.ascontiguousarray(part, x.dtype) for part in (s, u, v))


def _off_span(vectors: Tensor, grad: Tensor, count: Any, full: bool) -> Any:
    """The part of the gradient of the leading singular vectors that points out of the space that they span."""
    leading, to_leading = vectors[..., :count], grad[..., :count]
    outward = to_leading - product(leading, product(leading, to_leading, "a"))
    return outward - product(vectors[..., count:], product(grad[..., count:], leading, "a")) if full else outward


@gradient("Svd")
def _svd_gradient(call: Call, to_s: Tensor, to_u: Tensor, to_v: Tensor) -> Any:
    if not call.attrs["compute_uv"]:
        _, u, v = raw.Svd(call.inputs[0])
        return product(u * to_s[..., None, :], v, "b")
    (s, u, v), full = call.outputs, call.attrs["full_matrices"]
    count = s.shape[-1] if s.shape and s.shape[-1] is not None else shape_of(s)[-1]
    inverse = safe_reciprocal(s)[..., None, :]
    out_u, out_v = _off_span(u, to_u, count, full) * inverse, _off_span(v, to_v, count, full) * inverse
    u, v, to_u, to_v = (part[..., :count] for part in (u, v, to_u, to_v))
    coupling, turn_u, turn_v = safe_reciprocal(gaps(s * s)), product(u, to_u, "a"), product(v, to_v, "a")
    middle = raw.MatrixDiag(to_s) + hermitian_sum(coupling * turn_u) * s[..., None, :]
    middle += s[..., None] * hermitian_sum(coupling * turn_v)
    if s.dtype.is_complex:
        # Either side gives the same phase term unless the loss depends on phases; TensorFlow takes the longer one.
        rows, columns = (call.inputs[0].shape or (0, 0))[-2:]
        phase = turn_u if (rows or 0) > (columns or 0) else adjoint_of(turn_v)
        middle += raw.MatrixBandPart(phase - adjoint_of(phase), 0, 0) * inverse * 0.5
    return product(product(u, middle) + out_u, v, "b") + product(u, out_v, "b")
