"""Inverses, determinants and linear systems."""

from typing import Any

import numpy as np

from tensorlet.core import errors, limits, shapes
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call, shape_of, unbroadcast
from tensorlet.core.registry import gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.linalg.matrices import TYPES, adjoint_array, conjugate, matrix_shape, product, square_shape, widened

_SINGULAR = "the matrix is not invertible"


@op("MatrixInverse(input: T) -> (output: T)", f"adjoint: bool = False; {TYPES}", shape=lambda x: square_shape(x.shape))
def matrix_inverse(x: Array, *, adjoint: bool) -> Array:
    square_shape(x.shape)
    try:
        return np.linalg.inv(widened(adjoint_array(x) if adjoint else x)).astype(x.dtype, copy=False)
    except np.linalg.LinAlgError:
        raise errors.InvalidArgumentError(_SINGULAR) from None


@gradient("MatrixInverse")
def _inverse_gradient(call: Call, grad: Tensor) -> Any:
    inverse = call.output
    if call.attrs["adjoint"]:
        return -product(inverse, product(grad, inverse, "a"))
    return -product(inverse, product(grad, inverse, "b"), "a")


def _batch_shape(x: Fact) -> Shape:
    shape = square_shape(x.shape)
    return None if shape is None else shape[:-2]


@op("MatrixDeterminant(input: T) -> (output: T)", TYPES, shape=_batch_shape)
def matrix_determinant(x: Array) -> Array:
    square_shape(x.shape)
    return np.asarray(np.linalg.det(widened(x)), x.dtype)


@op(
    "LogMatrixDeterminant(input: T) -> (sign: T, log_abs_determinant: T)",
    TYPES,
    shape=lambda x: [_batch_shape(x)] * 2,
)
def log_matrix_determinant(x: Array) -> tuple[Array, Array]:
    square_shape(x.shape)
    sign, logarithm = np.linalg.slogdet(widened(x))
    return np.asarray(sign, x.dtype), np.asarray(logarithm, x.dtype)


@gradient("LogMatrixDeterminant")
def _log_determinant_gradient(call: Call, _: Tensor, grad: Tensor) -> Any:
    """The adjoint of the pseudo-inverse, which a singular matrix has too."""
    s, u, v = raw.Svd(call.inputs[0])
    sizes = raw.Real(s, Tout=s.dtype.real_dtype) if s.dtype.is_complex else s
    cutoff = sizes[..., :1] * raw.Cast(shape_of(s)[-1], DstT=sizes.dtype) * float(np.finfo(sizes.dtype.numpy).eps)
    inverted = raw.DivNoNan(grad[..., None], s * raw.Cast(sizes > cutoff, DstT=s.dtype))
    return product(u * inverted[..., None, :], v, "b")


@gradient("MatrixDeterminant")
def _determinant_gradient(call: Call, grad: Tensor) -> Any:
    """The cofactors, from the singular values rather than the inverse, which may not exist."""
    s, u, v = raw.Svd(call.inputs[0])
    others = raw.Cumprod(s, -1, exclusive=True) * raw.Cumprod(s, -1, exclusive=True, reverse=True)
    factor = grad * conjugate(raw.MatrixDeterminant(u)) * raw.MatrixDeterminant(v)
    return product(u * (factor[..., None] * others)[..., None, :], v, "b")


def _solution_shape(matrix: Shape, rhs: Shape, broadcasts: bool) -> Shape:
    matrix, rhs = square_shape(matrix), matrix_shape(rhs)
    if matrix is None or rhs is None:
        return None if broadcasts else rhs
    batch = (shapes.broadcast if broadcasts else shapes.merge)(matrix[:-2], rhs[:-2])
    return (*(batch or ()), shapes.merge_dim(matrix[-1], rhs[-2]), rhs[-1])


@op(
    "MatrixSolve(matrix: T, rhs: T) -> (output: T)",
    f"adjoint: bool = False; {TYPES}",
    shape=lambda matrix, rhs: _solution_shape(matrix.shape, rhs.shape, False),
)
def matrix_solve(matrix: Array, rhs: Array, *, adjoint: bool) -> Array:
    _solution_shape(matrix.shape, rhs.shape, False)
    if not rhs.size:
        return rhs
    try:
        solution = np.linalg.solve(widened(adjoint_array(matrix) if adjoint else matrix), widened(rhs))
    except np.linalg.LinAlgError:
        raise errors.InvalidArgumentError(_SINGULAR) from None
    return solution.astype(rhs.dtype, copy=False)


def _substitute(lower: Array, x: Array) -> None:
    """Turns right-hand sides into solutions. Halving the system leaves most of the work to matrix products."""
    half = lower.shape[-1] // 2
    if not half:
        x /= lower
        return
    _substitute(lower[..., :half, :half], x[..., :half, :])
    x[..., half:, :] -= lower[..., half:, :half] @ x[..., :half, :]
    _substitute(lower[..., half:, half:], x[..., half:, :])


@op(
    "MatrixTriangularSolve(matrix: T, rhs: T) -> (output: T)",
    "lower: bool = True; adjoint: bool = False; T: floats|complex",
    shape=lambda matrix, rhs: _solution_shape(matrix.shape, rhs.shape, True),
)
def matrix_triangular_solve(matrix: Array, rhs: Array, *, lower: bool, adjoint: bool) -> Array:
    shape: Any = _solution_shape(matrix.shape, rhs.shape, True)
    limits.check_tensor(shape, rhs.itemsize)
    matrix = widened(adjoint_array(matrix) if adjoint else matrix)
    solution = np.broadcast_to(widened(rhs), shape)
    # An upper triangle, read backwards, is a lower one.
    order = slice(None, None, 1 if lower != adjoint else -1)
    solution = solution[..., order, :].copy()
    if solution.size:
        _substitute(np.ascontiguousarray(matrix[..., order, order]), solution)
    return np.ascontiguousarray(solution[..., order, :], rhs.dtype)


@gradient("MatrixSolve", "MatrixTriangularSolve")
def _solve_gradient(call: Call, grad: Tensor) -> list[Any]:
    matrix, rhs = call.inputs
    adjoint = call.attrs["adjoint"]
    to_rhs = getattr(raw, call.op.name)(matrix, grad, adjoint=not adjoint, **call.pick("lower"))
    to_matrix = None
    if call.needs[0]:
        to_matrix = -(product(call.output, to_rhs, "b") if adjoint else product(to_rhs, call.output, "b"))
        if "lower" in call.attrs:
            band = (-1, 0) if call.attrs["lower"] else (0, -1)
            to_matrix = unbroadcast(raw.MatrixBandPart(to_matrix, *band), matrix)
    return [to_matrix, unbroadcast(to_rhs, rhs)]
