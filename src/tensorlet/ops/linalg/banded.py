"""Products and systems of matrices that are given by a few diagonals. Time and memory are linear in their size."""

from typing import Any

import numpy as np

from tensorlet.core import errors, limits, shapes
from tensorlet.core.apply import raw
from tensorlet.core.cancellation import current_step
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call, conjugate, shape_of, unbroadcast
from tensorlet.core.registry import gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.linalg.matrices import TYPES, adjoint_of, matrix_shape
from tensorlet.ops.nn.precision import widen

_TRIDIAGONAL_TYPES = "T: complex|float32|float64"


def _next_rows(x: Tensor) -> Any:
    return raw.ConcatV2([x[..., 1:, :], raw.ZerosLike(x[..., :1, :])], -2)


def _previous_rows(x: Tensor) -> Any:
    return raw.ConcatV2([raw.ZerosLike(x[..., :1, :]), x[..., :-1, :]], -2)


def _fit(diagonals: Shape, count: int, rhs: Shape) -> Shape:
    """The shape of the right-hand sides, which must go with so many diagonals."""
    if (shape := matrix_shape(rhs)) is not None:
        shapes.merge(diagonals, (*shape[:-2], count, shape[-2]))
    return shape


def _band_gradients(left: Tensor, right: Tensor) -> list[Any]:
    """The three middle diagonals of the product of `left` and the adjoint of `right`, from the top."""
    right = conjugate(right)
    return [raw.Sum(left * rows, -1) for rows in (_next_rows(right), right, _previous_rows(right))]


def _adjoint_bands(diagonals: Tensor) -> list[Any]:
    columns = adjoint_of(diagonals)
    return [_next_rows(columns)[..., 2], columns[..., 1], _previous_rows(columns)[..., 0]]


@op(
    "TridiagonalMatMul(superdiag: T, maindiag: T, subdiag: T, rhs: T) -> (output: T)",
    _TRIDIAGONAL_TYPES,
    shape=lambda above, middle, below, rhs: _fit(middle.shape, 1, rhs.shape),
)
def tridiagonal_product(above: Array, middle: Array, below: Array, rhs: Array) -> Any:
    for diagonal in (above, middle, below):
        _fit(diagonal.shape, 1, rhs.shape)
    result = middle[..., 0, :, None] * rhs
    result[..., :-1, :] += above[..., 0, :-1, None] * rhs[..., 1:, :]
    result[..., 1:, :] += below[..., 0, 1:, None] * rhs[..., :-1, :]
    return result


@gradient("TridiagonalMatMul")
def _tridiagonal_product_gradient(call: Call, grad: Tensor) -> list[Any]:
    *diagonals, rhs = call.inputs
    adjoint = (band[..., None, :] for band in _adjoint_bands(raw.ConcatV2(diagonals, -2)))
    return [*(band[..., None, :] for band in _band_gradients(grad, rhs)), raw.TridiagonalMatMul(*adjoint, grad)]


@op(
    "TridiagonalSolve(diagonals: T, rhs: T) -> (output: T)",
    f"partial_pivoting: bool = True; perturb_singular: bool = False; {_TRIDIAGONAL_TYPES}",
    shape=lambda diagonals, rhs: _fit(diagonals.shape, 3, rhs.shape),
)
def tridiagonal_solve(diagonals: Array, rhs: Array, *, partial_pivoting: bool, perturb_singular: bool) -> Array:
    """Gaussian elimination on all the systems at once. A singular one gives NaN."""
    _fit(diagonals.shape, 3, rhs.shape)
    if perturb_singular and not partial_pivoting:
        raise errors.InvalidArgumentError("perturb_singular needs partial_pivoting")
    if not rhs.size:
        return rhs
    size, step = rhs.shape[-2], current_step()
    # Row i has three coefficients from column i - 1 on, then its right-hand sides. Elimination moves them left by one.
    rows = np.concatenate([diagonals[..., ::-1, :].swapaxes(-1, -2), rhs], -1).reshape(-1, size, 3 + rhs.shape[-1])
    rows = np.ascontiguousarray(rows.swapaxes(0, 1))
    rows[-1, :, 2] = 0
    for i, row in enumerate(rows):
        step.check()
        if i:
            if partial_pivoting and (swaps := np.abs(row[:, 0]) > np.abs(rows[i - 1, :, 0])).any():
                rows[i - 1, swaps], row[swaps] = row[swaps], rows[i - 1, swaps]
            row -= np.where(row[:, :1] == 0, 0, row[:, :1] / rows[i - 1, :, :1]) * rows[i - 1]
        row[:, :2], row[:, 2] = row[:, 1:3], 0
    pivots = rows[..., :1]
    if perturb_singular:
        scale = np.nan_to_num(np.abs(rows[..., :3]), posinf=0).max((0, 2))[:, None]
        least = np.finfo(rhs.dtype).eps * np.where(scale == 0, 1, scale)
        pivots = np.where(np.abs(pivots) < least, np.where(pivots.real < 0, -least, least), pivots)
    x = np.zeros((size + 2, *rows[0, :, 3:].shape), rhs.dtype)
    for i in reversed(range(size)):
        x[i] = (rows[i, :, 3:] - rows[i, :, 1:2] * x[i + 1] - rows[i, :, 2:3] * x[i + 2]) / pivots[i]
    x[:, (pivots == 0).any((0, 2))] = np.nan
    return x[:size].swapaxes(0, 1).reshape(rhs.shape)


@gradient("TridiagonalSolve")
def _tridiagonal_gradient(call: Call, grad: Tensor) -> list[Any]:
    adjoint = raw.Pack(_adjoint_bands(call.inputs[0]), axis=-2)
    to_rhs = raw.TridiagonalSolve(adjoint, grad, **call.pick("partial_pivoting", "perturb_singular"))
    return [-raw.Pack(_band_gradients(to_rhs, call.output), axis=-2), to_rhs]


def _banded_shape(bands: Fact | Array, rhs: Fact | Array) -> Shape:
    left, right = matrix_shape(bands.shape), matrix_shape(rhs.shape)
    if left is None or right is None:
        return None
    return (*(shapes.broadcast(left[:-2], right[:-2]) or ()), shapes.merge_dim(left[-1], right[-2]), right[-1])


@op(
    "BandedTriangularSolve(matrix: T, rhs: T) -> (output: T)",
    f"lower: bool = True; adjoint: bool = False; {TYPES}",
    shape=_banded_shape,
)
def banded_solve(bands: Array, rhs: Array, *, lower: bool, adjoint: bool) -> Array:
    shape: Any = _banded_shape(bands, rhs)
    count, size = bands.shape[-2:]
    if not bands.size or not rhs.size:
        raise errors.InvalidArgumentError("the inputs must not be empty")
    if (bands[..., 0 if lower else -1, :] == 0).any():
        raise errors.InvalidArgumentError("the matrix is not invertible")
    limits.check_tensor(shape, rhs.itemsize)
    # Band k, at place i, becomes the coefficient in row i of the unknown that was solved k steps before.
    bands = widen(bands if lower else bands[..., ::-1, ::-1])
    if adjoint:
        bands = np.stack([np.roll(bands[..., k, ::-1], k, -1) for k in range(count)], -2).conj()
    order, step = slice(None, None, 1 if lower != adjoint else -1), current_step()
    x = np.broadcast_to(widen(rhs), shape)[..., order, :].copy()
    for i in range(size):
        step.check()
        reach = min(i, count - 1)
        known = (bands[..., reach:0:-1, i, None] * x[..., i - reach : i, :]).sum(-2)
        x[..., i, :] = (x[..., i, :] - known) / bands[..., 0, i, None]
    return np.ascontiguousarray(x[..., order, :], rhs.dtype)


@gradient("BandedTriangularSolve")
def _banded_gradient(call: Call, grad: Tensor) -> list[Any]:
    (bands, rhs), lower, adjoint = call.inputs, call.attrs["lower"], call.attrs["adjoint"]
    to_rhs = raw.BandedTriangularSolve(bands, grad, lower=lower, adjoint=not adjoint)
    left, right = (call.output, to_rhs) if adjoint else (to_rhs, call.output)
    count, size = shape_of(bands)[-2], shape_of(bands)[-1]
    offsets = -raw.Range(0, count, 1) if lower else raw.Range(count - 1, -1, -1)
    columns = offsets[:, None] + raw.Range(0, size, 1)
    is_inside = raw.Cast(raw.LogicalAnd(columns >= 0, columns < size), DstT=grad.dtype)
    partners = raw.GatherV2(conjugate(right), raw.ClipByValue(columns, 0, size - 1), -2)
    to_bands = -raw.Sum(left[..., None, :, :] * partners, -1) * is_inside
    return [unbroadcast(to_bands, bands), unbroadcast(to_rhs, rhs)]
