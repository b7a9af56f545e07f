"""Diagonals, bands, transposes and norms."""

import math as builtin_math
from typing import Any

from tensorlet.api import arrays, math
from tensorlet.api.arguments import all_axes
from tensorlet.api.arrays.shaping import swap_with_last
from tensorlet.api.factories import name_functions, named, of_input, one
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import apply, convert
from tensorlet.core.tensor import Tensor

__all__ = [
    "adjoint",
    "band_part",
    "cross",
    "diag",
    "diag_part",
    "matrix_transpose",
    "norm",
    "normalize",
    "set_diag",
    "tensor_diag",
    "tensor_diag_part",
    "trace",
]

tensor_diag_part = of_input("DiagPart")
name_functions(globals())


def tensor_diag(diagonal: Any, name: str | None = None) -> Tensor:
    return one(name, "Diag", diagonal)


def _padding(value: Any, x: Tensor) -> Any:
    return bool(value) if x.dtype.is_bool and isinstance(value, int) else value


def diag(
    diagonal: Any,
    name: str | None = "diag",
    k: Any = 0,
    num_rows: Any = -1,
    num_cols: Any = -1,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    x = convert(diagonal)
    return one(name, "MatrixDiagV3", x, k, num_rows, num_cols, _padding(padding_value, x), align=align)


def diag_part(
    input: Any, name: str | None = "diag_part", k: Any = 0, padding_value: Any = 0, align: str = "RIGHT_LEFT"
) -> Tensor:
    x = convert(input)
    return one(name, "MatrixDiagPartV3", x, k, _padding(padding_value, x), align=align)


def set_diag(input: Any, diagonal: Any, name: str | None = "set_diag", k: Any = 0, align: str = "RIGHT_LEFT") -> Tensor:
    return one(name, "MatrixSetDiagV3", input, diagonal, k, align=align)


def band_part(input: Any, num_lower: Any, num_upper: Any, name: str | None = None) -> Tensor:
    return one(name, "MatrixBandPart", input, num_lower, num_upper)


def trace(x: Any, name: str | None = None) -> Tensor:
    return math.reduce_sum(diag_part(x), -1, name=name)


def cross(a: Any, b: Any, name: str | None = None) -> Tensor:
    return one(name, "Cross", a, b)


def matrix_transpose(a: Any, name: str | None = "matrix_transpose", conjugate: bool = False) -> Tensor:
    a = convert(a)
    if a.ndim is not None and a.ndim < 2:
        raise errors.BadValueError(f"a must be a matrix or a batch of them, not of shape {a.shape}")
    return swap_with_last(math.conj(a) if conjugate and a.dtype.is_complex else a, -2, name)


def adjoint(matrix: Any, name: str | None = None) -> Tensor:
    return matrix_transpose(matrix, name, conjugate=True)


def norm(
    tensor: Any, ord: Any = "euclidean", axis: Any = None, keepdims: bool | None = None, name: str | None = None
) -> Tensor:
    """The norm of all elements as one vector, of the vectors along an axis, or of the matrices along two."""
    x = convert(tensor)
    axes = None if axis is None else list(axis) if isinstance(axis, list | tuple) else [axis]
    if axes is not None and not (len(set(axes)) == len(axes) in (1, 2) and all(isinstance(a, int) for a in axes)):
        raise errors.BadValueError(f"axis must be None, an integer, or two distinct ones, not {axis}")
    is_matrix = axes is not None and len(axes) == 2
    orders = ("euclidean", "fro", 1, 2, builtin_math.inf) if is_matrix else ("euclidean",)
    if ord not in orders and (is_matrix or isinstance(ord, str) or ord <= 0):
        raise errors.BadValueError(f"there is no {'matrix' if is_matrix else 'vector'} norm of order {ord!r}")
    if axes and is_matrix and ord == 2:
        result = _spectral_norm(x, axes)
    elif ord in ("euclidean", "fro", 2):
        result = math.sqrt(math.reduce_sum(x * math.conj(x), axes, keepdims=True))
    elif axes and is_matrix:
        summed, largest = axes if ord == 1 else axes[::-1]
        result = math.reduce_max(math.reduce_sum(math.abs(x), summed, keepdims=True), largest, keepdims=True)
    elif ord == builtin_math.inf:
        result = math.reduce_max(math.abs(x), axes, keepdims=True)
    elif ord == 1:
        result = math.reduce_sum(math.abs(x), axes, keepdims=True)
    else:
        result = math.reduce_sum(math.abs(x) ** ord, axes, keepdims=True) ** (1 / ord)
    return named(result, name) if keepdims else arrays.squeeze(result, axes, name)


def _spectral_norm(x: Tensor, axes: list[int]) -> Tensor:
    is_matrix_axis = math.reduce_any(all_axes(x)[:, None] == convert(axes) % arrays.rank(x), 1)
    order = arrays.argsort(arrays.cast(is_matrix_axis, dtypes.int32))
    values = apply("Svd", arrays.transpose(x, order), compute_uv=False)[0]
    largest = math.reduce_max(math.abs(values), -1, keepdims=True)[..., None]
    return arrays.transpose(largest, math.invert_permutation(order))


def normalize(tensor: Any, ord: Any = "euclidean", axis: Any = None, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The tensor over its norm, and the norm."""
    x = convert(tensor)
    length = arrays.cast(norm(x, ord, axis, keepdims=True), x.dtype)
    return math.divide(x, length, name), length
