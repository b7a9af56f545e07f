import numpy as np

from tests.ops.samples import Case, Scenario, samples

# TensorFlow factorises single precision in single precision, and NumPy in double.
ROUNDING = 1e-4


def dtypes(draw):
    return np.float32, draw.pick(np.float64, np.complex64), np.complex128


def square(draw, dtype, batch=None):
    """Well conditioned, so that rounding stays small."""
    n = draw.int(1, 5)
    batch = draw.shape(draw.int(0, 2), least=1) if batch is None else batch
    return draw.floats((*batch, n, n), dtype, -0.3, 0.3) + np.diag(draw.rng.choice([-2, 2], n)).astype(dtype)


@samples("MatrixInverse", "MatrixDeterminant", "LogMatrixDeterminant")
def _(draw):
    for dtype in dtypes(draw):
        yield Case(square(draw, dtype), **({"adjoint": draw.bool()} if draw.op == "MatrixInverse" else {}))
    for shape in ((2, 0, 0), (0, 2, 2), (2, 3), (3,)):
        yield Case(draw.floats(shape))
    yield Case(np.ones((2, 2), np.float32), smooth=False)
    if draw.op != "MatrixInverse":
        yield Case(draw.awkward((20, 2, 2)), smooth=False)


@samples("MatrixSolve", "MatrixTriangularSolve")
def _(draw):
    for dtype in dtypes(draw):
        matrix = square(draw, dtype)
        rhs = draw.floats((*matrix.shape[:-1], draw.int(0, 3)), dtype)
        yield Case(matrix, rhs, adjoint=draw.bool(), **({} if draw.op == "MatrixSolve" else {"lower": draw.bool()}))
    matrix = square(draw, np.float32, (2, 1))
    yield Case(matrix, draw.floats((3, matrix.shape[-1], 2)))
    yield Case(matrix, draw.floats((2, 1, 6, 2)))
    yield Case(np.zeros((1, 1), np.float32), draw.floats((1, 1)), smooth=False)


@samples("Cholesky")
def _(draw):
    for dtype in dtypes(draw):
        x = square(draw, dtype)
        yield Case(np.tril(x @ x.conj().swapaxes(-1, -2)))
    # Where the factorisation fails, TensorFlow leaves the upper triangle uninitialised.
    yield Case(np.float32([[[4, 1], [1, 3]], [[1, 2], [2, 1]]]), smooth=False, canonical=lambda out: [np.tril(out[0])])
    yield Case(draw.floats((2, 3)))


def rectangle(draw, dtype):
    """With singular values that lie well apart."""
    rows, columns = draw.int(1, 4), draw.int(1, 4)
    diagonal = np.eye(rows, columns) * np.arange(1, columns + 1)
    return draw.floats((2, rows, columns), dtype, -0.2, 0.2) + diagonal.astype(dtype)


@samples("Qr")
def _(draw):
    for dtype in dtypes(draw):
        yield Case(rectangle(draw, dtype), full_matrices=draw.pick(False, False, True), tolerance=ROUNDING)
    yield Case(draw.floats((3,)))


def values_only(outputs):
    """TensorFlow leaves the outputs that it was not asked for uninitialised."""
    return outputs[:1]


@samples("SelfAdjointEigV2")
def _(draw):
    for dtype in dtypes(draw):
        n = draw.int(1, 4)
        x = draw.floats((2, n, n), dtype, -0.2, 0.2) + np.diag(np.arange(n)).astype(dtype)
        yield Case(x, compute_v=False, canonical=values_only, tolerance=ROUNDING)

        def recomposed(ops, x=x):
            e, v = ops.SelfAdjointEigV2(input=x)
            return e, ops.BatchMatMulV2(x=v * e[:, None], y=v, adj_y=True)

        yield Scenario(recomposed)
    yield Case(draw.floats((2, 3)))


@samples("Svd")
def _(draw):
    for dtype in dtypes(draw):
        x, full = rectangle(draw, dtype), draw.bool()
        yield Case(x, compute_uv=False, canonical=values_only, tolerance=ROUNDING)

        def recomposed(ops, x=x, full=full):
            s, u, v = ops.Svd(input=x, full_matrices=full)
            count = s.shape[-1]
            product = ops.BatchMatMulV2(x=u[..., :count] * s[:, None], y=v[..., :count], adj_y=True)
            return s, product, ops.BatchMatMulV2(x=u, y=u, adj_x=True), ops.BatchMatMulV2(x=v, y=v, adj_x=True)

        yield Scenario(recomposed)
    yield Case(np.float32([[np.nan, 1], [2, 3]]), compute_uv=False, canonical=values_only)


@samples("MatrixSolveLs")
def _(draw):
    for rows, columns in ((5, 2), (2, 5)):
        dtype = draw.pick(np.float64, np.complex128)
        matrix, rhs = draw.floats((2, rows, columns), dtype), draw.floats((2, rows, 3), dtype)
        yield Case(matrix, rhs, np.float64(draw.pick(0, 0.5)), fast=draw.bool())
        yield Case(matrix.real, rhs.real, np.float64(draw.pick(0, 0.5)))
    yield Case(np.ones((3, 2)), draw.floats((3, 1), np.float64), np.float64(0), fast=False)
    yield Case(draw.floats((3, 2)), draw.floats((2, 1)), np.float64(0))


@samples("Lu")
def _(draw):
    yield Case(draw.floats((2, 4, 4), draw.pick(np.float32, np.float64)), output_idx_type=draw.pick("int32", "int64"))
    yield Case(np.zeros((2, 2)))


def with_spectrum(draw, values, dtype):
    """Matrices with these eigenvalues, and eigenvectors that are far from parallel."""
    vectors = draw.floats((2, len(values), len(values)), dtype, -0.2, 0.2) + np.eye(len(values))
    return (vectors * values @ np.linalg.inv(vectors)).astype(dtype)


@samples("Eig")
def _(draw):
    for dtype, result in ((np.float32, "complex64"), (np.float64, "complex128"), (np.complex128, "complex128")):
        # The order of a real matrix's values is unspecified beyond two.
        x = with_spectrum(draw, [3, -1, 0.5, -2][: draw.int(1, 4 if dtype is np.complex128 else 2)], dtype)
        yield Case(x, Tout=result, compute_v=False, canonical=lambda outputs: outputs[:1])  # It leaves v unset.
        yield Scenario(
            lambda ops, x=x, result=result: [
                ops.ComplexAbs(x=part, Tout=x.real.dtype.name) for part in ops.Eig(input=x, Tout=result)
            ]
        )
    yield Case(draw.floats((2, 3)), Tout="complex64")


@samples("MatrixLogarithm", "MatrixSquareRoot")
def _(draw):
    for dtype in (np.complex64, np.complex128, *[np.float32, np.float64] * (draw.op == "MatrixSquareRoot")):
        yield Case(with_spectrum(draw, [9, 1, 0.5, 2][: draw.int(1, 4)], dtype))
    yield Case(np.array([[2, 1, 0], [0, 2, 1], [0, 0, 2]], dtype).T)  # It has one eigenvector.
    yield Case(np.array([[1, -2], [2, 1]], dtype))
    yield Case(draw.floats((2, 3), dtype))


BANDED_TYPES = (np.float32, np.float64, np.complex128)


@samples("TridiagonalMatMul")
def _(draw):
    for dtype in BANDED_TYPES:
        batch, size = draw.shape(draw.int(0, 2), least=1), draw.int(1, 5)
        diagonals = [draw.floats((*batch, 1, size), dtype) for _ in range(3)]
        yield Case(*diagonals, draw.floats((*batch, size, 2), dtype))
    yield Case(*diagonals, draw.floats((*batch, size + 1, 2), dtype))


@samples("TridiagonalSolve")
def _(draw):
    for dtype in BANDED_TYPES:
        batch, size = draw.shape(draw.int(0, 2), least=1), draw.int(1, 6)
        diagonals, rhs = draw.floats((*batch, 3, size), dtype, -1, 1), draw.floats((*batch, size, 2), dtype)
        diagonals[..., 1, :] += 4
        yield Case(diagonals, rhs, partial_pivoting=draw.bool())
        yield Case(diagonals, rhs, perturb_singular=True)
    needs_pivots = draw.floats((2, 3, 4), np.float64, 2, 3) * [[1], [0], [1]]
    yield Case(needs_pivots, draw.floats((2, 4, 1), np.float64))
    yield Case(np.zeros((3, 3), np.float32), draw.floats((3, 1)), smooth=False)
    yield Case(draw.floats((2, 3)), draw.floats((3, 1)))


@samples("BandedTriangularSolve")
def _(draw):
    for dtype in BANDED_TYPES:
        size, lower = draw.int(2, 6), draw.bool()
        left, right = draw.broadcastable(least=1)
        bands = draw.floats((*left[-2:], draw.int(2, size), size), dtype, -1, 1)
        bands[..., 0 if lower else -1, :] += 4
        yield Case(bands, draw.floats((*right[-2:], size, 2), dtype), lower=lower, adjoint=draw.bool())
    yield Case(draw.floats((3, 2)), draw.floats((3, 1)))
    for count in (1, 3):  # TensorFlow's gradient has the wrong shape for these.
        inputs = {"matrix": draw.floats((count, 2), low=1), "rhs": draw.floats((2, 1)), "adjoint": draw.bool()}
        yield Scenario(lambda ops, inputs=inputs: ops.BandedTriangularSolve(**inputs))
