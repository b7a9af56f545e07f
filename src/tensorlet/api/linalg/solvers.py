"""Linear systems: full, triangular, banded and overdetermined."""

from typing import Any

from tensorlet.api import arrays, math
from tensorlet.api.arguments import choice, dim
from tensorlet.api.factories import one
from tensorlet.api.linalg.decompositions import unit_lower
from tensorlet.api.linalg.matrices import diag_part, matrix_transpose
from tensorlet.api.products import matmul
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import convert
from tensorlet.core.operators import operand_pair
from tensorlet.core.tensor import Tensor

__all__ = [
    "banded_triangular_solve",
    "cholesky_solve",
    "inv",
    "lstsq",
    "lu_matrix_inverse",
    "lu_solve",
    "solve",
    "triangular_solve",
    "tridiagonal_matmul",
    "tridiagonal_solve",
]


def inv(input: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    return one(name, "MatrixInverse", input, adjoint=adjoint)


def solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    return one(name, "MatrixSolve", matrix, rhs, adjoint=adjoint)


def triangular_solve(
    matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    return one(name, "MatrixTriangularSolve", matrix, rhs, lower=lower, adjoint=adjoint)


def banded_triangular_solve(
    bands: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    return one(name, "BandedTriangularSolve", bands, rhs, lower=lower, adjoint=adjoint)


def cholesky_solve(chol: Any, rhs: Any, name: str | None = None) -> Tensor:
    return triangular_solve(chol, triangular_solve(chol, rhs), adjoint=True, name=name)


def lstsq(matrix: Any, rhs: Any, l2_regularizer: Any = 0.0, fast: bool = True, name: str | None = None) -> Tensor:
    return one(
        name,
        "MatrixSolveLs",
        matrix,
        rhs,
        arrays.cast(convert(l2_regularizer, dtypes.float64), dtypes.float64),
        fast=fast,
    )


def lu_solve(lower_upper: Any, perm: Any, rhs: Any, validate_args: bool = False, name: str | None = None) -> Tensor:
    factors, rhs = operand_pair(lower_upper, rhs)
    permuted = matmul(arrays.one_hot(perm, dim(factors, -1), dtype=factors.dtype), rhs)
    return triangular_solve(factors, triangular_solve(unit_lower(factors), permuted), lower=False, name=name)


def lu_matrix_inverse(lower_upper: Any, perm: Any, validate_args: bool = False, name: str | None = None) -> Tensor:
    factors = convert(lower_upper)
    return lu_solve(factors, perm, arrays.eye(dim(factors, -1), dtype=factors.dtype), name=name)


def _compact(diagonals: Any, diagonals_format: str) -> Tensor:
    """The diagonals above, on and below the main one, as three rows with unused elements at the two corners."""
    choice("diagonals_format", diagonals_format, ("compact", "sequence", "matrix"))
    if diagonals_format == "compact":
        return convert(diagonals)
    if diagonals_format == "matrix":
        return diag_part(diagonals, k=(-1, 1), align="LEFT_RIGHT")
    if not isinstance(diagonals, list | tuple) or len(diagonals) != 3:
        raise errors.BadValueError("diagonals in the format 'sequence' must be three tensors")
    above, main, below = map(convert, diagonals)
    zero, size = arrays.zeros_like(main[..., :1]), dim(main, -1)
    above, below = arrays.concat([above, zero], -1)[..., :size], arrays.concat([zero, below], -1)[..., -size:]
    return arrays.stack([above, main, below], -2)


def tridiagonal_matmul(diagonals: Any, rhs: Any, diagonals_format: str = "compact", name: str | None = None) -> Tensor:
    return one(name, "TridiagonalMatMul", *arrays.split(_compact(diagonals, diagonals_format), 3, -2), rhs)


def tridiagonal_solve(
    diagonals: Any,
    rhs: Any,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: str | None = None,
    partial_pivoting: bool = True,
    perturb_singular: bool = False,
) -> Tensor:
    if perturb_singular and not partial_pivoting:
        raise errors.BadValueError("perturb_singular needs partial_pivoting")
    rows, rhs = operand_pair(_compact(diagonals, diagonals_format), rhs)
    is_vector = rows.ndim is not None and rhs.ndim == rows.ndim - 1
    rhs = math.conj(rhs) if conjugate_rhs else rhs
    rhs = rhs[..., None] if is_vector else matrix_transpose(rhs) if transpose_rhs else rhs
    attrs = {"partial_pivoting": partial_pivoting, "perturb_singular": perturb_singular}
    solution = one(name, "TridiagonalSolve", rows, rhs, **attrs)
    return solution[..., 0] if is_vector else solution
