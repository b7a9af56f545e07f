"""Factors of matrices, and what follows from them: determinants, ranks and functions of a matrix."""

import math as builtin_math
from typing import Any

from tensorlet.api import arrays, math
from tensorlet.api.arguments import choice, dim, refuse
from tensorlet.api.factories import name_functions, named, of_input, one, several
from tensorlet.api.linalg.matrices import band_part, diag, diag_part, set_diag
from tensorlet.api.products import matmul
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import apply_named, convert
from tensorlet.core.tensor import Tensor
from tensorlet.functions.control_flow import while_loop

__all__ = [
    "cholesky",
    "det",
    "eig",
    "eigh",
    "eigh_tridiagonal",
    "eigvals",
    "eigvalsh",
    "expm",
    "logdet",
    "logm",
    "lu",
    "lu_reconstruct",
    "matrix_rank",
    "pinv",
    "qr",
    "slogdet",
    "svd",
]

cholesky = of_input("Cholesky")
det = of_input("MatrixDeterminant")
logm = of_input("MatrixLogarithm")
name_functions(globals())

# The degree of the Padé approximant for the exponential, and the largest 1-norm for which it is exact to rounding:
# Higham, "The scaling and squaring method for the matrix exponential revisited", 2005.
_PADE = {dtypes.float32: (7, 3.925724783138660), dtypes.float64: (13, 5.371920351148152)}


def slogdet(input: Any, name: str | None = None) -> Any:
    """The `sign` and the `log_abs_determinant`."""
    return several(name, "LogMatrixDeterminant", input)


def logdet(matrix: Any, name: str | None = None) -> Tensor:
    """The logarithm of the determinant of a Hermitian positive definite matrix."""
    return math.multiply(2, math.reduce_sum(math.log(math.real(diag_part(cholesky(matrix)))), -1), name)


def qr(input: Any, full_matrices: bool = False, name: str | None = None) -> Any:
    return several(name, "Qr", input, full_matrices=full_matrices)


def lu(input: Any, output_idx_type: Any = dtypes.int32, name: str | None = None) -> Any:
    """Both triangular factors in one matrix `lu`, and the permutation `p` of the rows."""
    return several(name, "Lu", input, output_idx_type=output_idx_type)


def unit_lower(lower_upper: Tensor) -> Tensor:
    return set_diag(band_part(lower_upper, -1, 0), arrays.ones_like(diag_part(lower_upper)))


def lu_reconstruct(lower_upper: Any, perm: Any, validate_args: bool = False, name: str | None = None) -> Tensor:
    factors = convert(lower_upper)
    product = matmul(unit_lower(factors), band_part(factors, 0, -1))
    return matmul(arrays.one_hot(perm, dim(factors, -1), dtype=factors.dtype), product, transpose_a=True, name=name)


def svd(tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None) -> Any:
    """The singular values, then `u` and `v`: unlike in NumPy, `v` is not conjugated or transposed."""
    s, u, v = apply_named(name, "Svd", tensor, compute_uv=compute_uv, full_matrices=full_matrices)
    return (math.real(s), u, v) if compute_uv else math.real(s)


def eigh(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    values, vectors = apply_named(name, "SelfAdjointEigV2", tensor)
    return values, vectors


def eigvalsh(tensor: Any, name: str | None = None) -> Tensor:
    return several(name, "SelfAdjointEigV2", tensor, compute_v=False).e  # type: ignore[no-any-return]


def _eig(tensor: Any, compute_v: bool, name: str | None) -> tuple[Tensor, Tensor]:
    x = convert(tensor)
    wide = dtypes.complex128 if x.dtype.real_dtype is dtypes.float64 else dtypes.complex64
    values, vectors = apply_named(name, "Eig", x, compute_v=compute_v, Tout=wide)
    return values, vectors


def eig(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    return _eig(tensor, True, name)


def eigvals(tensor: Any, name: str | None = None) -> Tensor:
    return _eig(tensor, False, name)[0]


def eigh_tridiagonal(
    alpha: Any,
    beta: Any,
    eigvals_only: bool = True,
    select: str = "a",
    select_range: Any = None,
    tol: Any = None,
    name: str | None = None,
) -> Any:
    """The eigenvalues for a diagonal and the one above it: "a"ll, those of a range of "i"ndices, or of "v"alues."""
    choice("select", select, ("a", "i", "v"))
    refuse("eigh_tridiagonal", tol=tol)
    values, vectors = eigh(diag(alpha) + diag(beta, k=1) + diag(math.conj(beta), k=-1), name)
    values = math.real(values)
    if select == "i":
        span = slice(select_range[0], select_range[1] + 1)
        values, vectors = values[span], vectors[:, span]
    elif select == "v":
        kept = (select_range[0] < values) & (values <= select_range[1])
        values, vectors = arrays.boolean_mask(values, kept), arrays.boolean_mask(vectors, kept, 1)
    return values if eigvals_only else (values, vectors)


def _epsilon(x: Tensor) -> float:
    return float(dtypes.type_info(x.dtype.numpy).eps)


def _longer_side(x: Tensor) -> Tensor:
    return arrays.cast(math.reduce_max(arrays.shape(x)[-2:]), x.dtype)


def _real_matrix(a: Tensor) -> Tensor:
    if not a.dtype.is_floating:
        raise errors.BadTypeError(f"a must have a floating-point dtype, not {a.dtype}")
    if a.ndim is not None and a.ndim < 2:
        raise errors.BadValueError(f"a must be a matrix or a batch of them, not of shape {a.shape}")
    return a


def matrix_rank(a: Any, tol: Any = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    s = svd(a := _real_matrix(convert(a)), compute_uv=False)
    tol = _epsilon(a) * _longer_side(a) * math.reduce_max(s, -1, keepdims=True) if tol is None else tol
    return math.count_nonzero(s > tol, -1, dtype=dtypes.int32, name=name)


def pinv(a: Any, rcond: Any = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    """The pseudo-inverse. Singular values up to `rcond` times the largest count as zero."""
    s, u, v = svd(a := _real_matrix(convert(a)))
    rcond = 10 * _longer_side(a) * _epsilon(a) if rcond is None else rcond
    s = arrays.where(s > (math.reduce_max(s, -1) * rcond)[..., None], s, builtin_math.inf)
    return matmul(v / s[..., None, :], u, adjoint_b=True, name=name)


def expm(input: Any, name: str | None = None) -> Tensor:
    """The exponential of a matrix, by scaling and squaring."""
    x = convert(input)
    if x.dtype.real_dtype not in _PADE:
        raise errors.BadValueError(f"expm does not take {x.dtype}")
    degree, limit = _PADE[x.dtype.real_dtype]
    size = arrays.stop_gradient(math.reduce_max(math.reduce_sum(math.abs(x), -2, keepdims=True), -1, keepdims=True))
    halvings = math.maximum(math.ceil(math.log(size / limit) / builtin_math.log(2)), 0)
    halvings = arrays.where(math.is_finite(halvings), halvings, 0)
    x = x / arrays.cast(2**halvings, x.dtype)
    power = even = diag(arrays.ones_like(diag_part(x)))
    odd = arrays.zeros_like(x)
    for k in range(1, degree + 1):
        power = matmul(power, x) * ((degree - k + 1) / (k * (2 * degree - k + 1)))
        even, odd = (even, odd + power) if k % 2 else (even + power, odd)

    def squared(done: Tensor, result: Tensor) -> tuple[Tensor, Tensor]:
        return done + 1, arrays.where(done < halvings, matmul(result, result), result)

    start = arrays.zeros([], size.dtype), one(None, "MatrixSolve", even - odd, even + odd)
    return named(while_loop(lambda done, _: done < math.reduce_max(halvings), squared, start)[1], name)
