"""The eigenvalues of general matrices, and the functions of a matrix that act on them: square root and logarithm."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.core import errors
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call, shape_of
from tensorlet.core.registry import gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.arrays.common import join_sizes
from tensorlet.ops.linalg.factorisations import eigen_shapes, gaps, safe_reciprocal
from tensorlet.ops.linalg.matrices import TYPES, adjoint_array, adjoint_of, product, square_shape
from tensorlet.ops.nn.precision import cast, widen

_MAX_ROOTS = 64
_PADE_DEGREE = 8


def _eig_shapes(x: Fact, *, compute_v: bool) -> list[Shape]:
    values, vectors = eigen_shapes(x, compute_v=True)
    return [values, vectors if compute_v else ()]


@op(
    "Eig(input: T) -> (e: Tout, v: Tout)",
    "compute_v: bool = True; T: complex|float32|float64; Tout: complex",
    shape=_eig_shapes,
)
def eig(x: Array, *, compute_v: bool, Tout: DType) -> tuple[Array, Array]:
    """Eigenvalues and unit vectors. As in TensorFlow, only those of complex matrices are in the order of magnitude."""
    square_shape(x.shape)
    if not np.isfinite(x).all():
        raise errors.InvalidArgumentError("the matrix holds NaN or an infinity, so it has no eigenvalues")
    values, vectors = np.linalg.eig(x) if compute_v else (np.linalg.eigvals(x), np.zeros(()))
    if x.dtype.kind == "c":
        order = np.abs(values).argsort(stable=True)
        values = np.take_along_axis(values, order, -1)
        vectors = np.take_along_axis(vectors, order[..., None, :], -1) if compute_v else vectors
    return values.astype(Tout.numpy), vectors.astype(Tout.numpy)


@gradient("Eig")
def _eig_gradient(call: Call, to_values: Tensor, to_vectors: Tensor) -> Any:
    (x,), has_vectors = call.inputs, call.attrs["compute_v"]
    values, vectors = call.outputs if has_vectors else raw.Eig(x, Tout=to_values.dtype)
    adjoint, middle = adjoint_of(vectors), raw.MatrixDiag(to_values)
    if has_vectors:
        turn = product(adjoint, to_vectors)
        stretch = raw.MatrixDiagPart(turn + raw.Conj(turn)) / 2  # A unit vector cannot grow along itself.
        middle += raw.Conj(safe_reciprocal(gaps(values))) * (turn - product(adjoint, vectors) * stretch[..., None, :])
    return cast(raw.MatrixSolve(adjoint, product(middle, adjoint)), x.dtype)


def _schur(x: Array) -> tuple[Array, Array]:
    """A unitary Q and a triangular T with x = Q T Q*, which NumPy lacks.

    Orthogonalised eigenvectors give them, up to the first that repeats a direction. The rest is then treated alike.
    """
    unitary, triangle, done = np.eye(len(x), dtype=np.complex128), x.astype(np.complex128), 0
    negligible = np.finfo(np.float64).eps * len(x) * np.linalg.norm(triangle)
    while done < len(x) - 1:
        rest = triangle[done:, done:]
        turn = np.linalg.qr(np.linalg.eig(rest if rest.imag.any() else rest.real).eigenvectors).Q
        unitary[:, done:] = unitary[:, done:] @ turn
        triangle[:, done:] = triangle[:, done:] @ turn
        triangle[done:] = adjoint_array(turn) @ triangle[done:]
        is_unfinished = np.abs(np.tril(triangle, -1)).max(0)[done + 1 :] > negligible
        done += 1 + int(np.append(is_unfinished, True).argmax())
    # Rounding must not decide on which side of the branch cut a negative eigenvalue lies.
    diagonal = triangle.diagonal()
    np.fill_diagonal(triangle, np.where(np.abs(diagonal.imag) > negligible, diagonal, diagonal.real))
    return unitary, np.triu(triangle)


def _triangular_root(triangle: Array) -> Array:
    """Björck and Hammarling's recurrence, a diagonal at a time."""
    root, size = np.diag(np.sqrt(triangle.diagonal())), len(triangle)
    for offset in range(1, size):
        i, j = np.arange(size - offset), np.arange(offset, size)
        rest = triangle[i, j] - np.einsum("ik,ki->i", root[:-offset], root[:, offset:])
        root[i, j] = np.where(rest == 0, 0, rest / (root[i, i] + root[j, j]))
    return root


def _triangular_logarithm(triangle: Array) -> Any:
    """Takes roots until the matrix is near the identity, where a Padé approximant is exact."""
    unit, roots = np.eye(len(triangle)), 0
    if not triangle.diagonal().all():
        return triangle * np.nan
    while np.linalg.norm(triangle - unit, 1) > 0.25 and roots < _MAX_ROOTS:
        triangle, roots = _triangular_root(triangle), roots + 1
    nodes, weights = np.polynomial.legendre.leggauss(_PADE_DEGREE)
    terms = np.linalg.solve(unit + (nodes[:, None, None] + 1) / 2 * (triangle - unit), (triangle - unit)[None])
    return np.tensordot(weights, terms, 1) * 2.0 ** (roots - 1)


def _of_each_matrix(function: Callable[[Array], Array], x: Array) -> Array:
    square_shape(x.shape)
    result = np.full(x.shape, complex(np.nan, np.nan))
    for index in np.ndindex(x.shape[:-2]):
        if x.size and np.isfinite(x[index]).all():
            unitary, triangle = _schur(widen(x[index]))
            result[index] = unitary @ function(triangle) @ adjoint_array(unitary)
    return result


@op("MatrixLogarithm(input: T) -> (output: T)", "T: complex", shape=lambda x: square_shape(x.shape))
def logarithm(x: Array) -> Array:
    return _of_each_matrix(_triangular_logarithm, x).astype(x.dtype)


@op("MatrixSquareRoot(input: T) -> (output: T)", TYPES, shape=lambda x: square_shape(x.shape))
def square_root(x: Array) -> Array:
    """The principal root. A real matrix with a negative eigenvalue has no real one, and gives NaN."""
    root = _of_each_matrix(_triangular_root, x)
    if x.dtype.kind != "c":
        imaginary, whole = (np.abs(part).max((-2, -1), keepdims=True, initial=0) for part in (root.imag, root))
        root = np.where(imaginary > 1e-6 * whole, np.nan, root.real)
    return root.astype(x.dtype)


@gradient("MatrixSquareRoot")
def _square_root_gradient(call: Call, grad: Tensor) -> Any:
    """Solves the Sylvester equation R* G + G R* = grad as one linear system in the elements of G."""
    root, sizes = adjoint_of(call.output), shape_of(grad)
    unit, count = raw.MatrixDiag(raw.OnesLike(root[..., 0])), sizes[-1] * sizes[-1]
    system = sum(raw.Einsum(pair, equation="...ik,...lj->...ijkl") for pair in ([root, unit], [unit, root]))
    matrix = raw.Reshape(system, join_sizes(sizes[:-2], [count, count]))
    return raw.Reshape(raw.MatrixSolve(matrix, raw.Reshape(grad, join_sizes(sizes[:-2], [count, 1]))), sizes)
