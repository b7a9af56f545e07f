"""NumPy's products of vectors, matrices and tensors."""

import math
from collections.abc import Callable
from typing import Any

from keras.src.backend.common.backend_utils import canonicalize_axes, to_tuple_or_list

from tensorlet.api import math as api_math
from tensorlet.core import dtypes
from tensorlet.core.apply import apply
from tensorlet.core.tensor import Tensor
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import shaping
from tensorlet.keras.backend.tensors import cast, op, promote, rank


def _product(multiply: Callable[..., Tensor], *operands: Tensor, widens_int8: bool = False) -> Tensor:
    """Multiplies operands of one dtype. Few kernels take booleans or short integers, so those go as int32."""
    dtype = operands[0].dtype
    if dtype.is_floating or dtype.is_complex:
        return multiply(*operands)
    wide = dtypes.int32 if dtype.size < 4 or dtype is dtypes.int32 else dtypes.int64
    result = multiply(*(cast(x, wide) for x in operands))
    return result if widens_int8 and dtype is dtypes.int8 else cast(result, dtype)


def _contract(x: Tensor, y: Tensor, x_axes: Any, y_axes: Any) -> Tensor:
    """Sums products over pairs of axes, as one product of matrices."""
    x_axes, y_axes = canonicalize_axes(x_axes, rank(x)), canonicalize_axes(y_axes, rank(y))
    x_free, y_free = ([a for a in range(rank(t)) if a not in axes] for t, axes in ((x, x_axes), (y, y_axes)))
    x_sizes, y_sizes = tensors.shape(x), tensors.shape(y)

    def as_matrix(t: Tensor, sizes: Any, rows: Any, columns: Any) -> Tensor:
        ordered = shaping.transpose(t, [*rows, *columns])
        if len(rows) == len(columns) == 1:
            return ordered
        return shaping.reshape(ordered, [math.prod(sizes[axis] for axis in axes) for axes in (rows, columns)])

    matrices = as_matrix(x, x_sizes, x_free, x_axes), as_matrix(y, y_sizes, y_axes, y_free)
    product = op("MatMul", *matrices)
    if len(x_free) == len(y_free) == 1:
        return product
    return shaping.reshape(product, [*(x_sizes[axis] for axis in x_free), *(y_sizes[axis] for axis in y_free)])


def tensordot(x1: Any, x2: Any, axes: Any = 2) -> Tensor:
    pairs = (tuple(range(-axes, 0)), tuple(range(axes))) if isinstance(axes, int) else map(to_tuple_or_list, axes)
    return _product(lambda x, y: _contract(x, y, *pairs), *promote(x1, x2))


def dot(x1: Any, x2: Any) -> Tensor:
    x, y = promote(x1, x2)
    return tensordot(x, y, (-1, max(rank(y) - 2, 0)) if rank(x) and rank(y) else 0)


def inner(x1: Any, x2: Any) -> Tensor:
    x, y = promote(x1, x2)
    return tensordot(x, y, (-1, -1) if rank(x) and rank(y) else 0)


def vdot(x1: Any, x2: Any) -> Tensor:
    return dot(shaping.ravel(x1), shaping.ravel(x2))


def outer(x1: Any, x2: Any) -> Tensor:
    x, y = promote(x1, x2)
    return _product(Tensor.__mul__, shaping.reshape(x, [-1, 1]), shaping.ravel(y))


def matmul(x1: Any, x2: Any) -> Tensor:
    x, y = promote(x1, x2)
    if 1 in (x.ndim, y.ndim):
        return dot(x, y)
    if y.ndim == 2 and (x.ndim or 0) > 2:
        return _product(lambda a, b: _contract(a, b, -1, 0), x, y, widens_int8=True)
    return _product(api_math.matmul, x, y, widens_int8=True)


def einsum(subscripts: str, *operands: Any, **kwargs: Any) -> Tensor:
    """The keywords only choose an order of contraction."""
    return _product(lambda *parts: api_math.einsum(subscripts, *parts), *promote(*operands), widens_int8=True)


def kron(x1: Any, x2: Any) -> Tensor:
    x, y = promote(x1, x2, weak=True)
    count = max(rank(x), rank(y))
    x_sizes, y_sizes = ((1,) * (count - rank(t)) + tensors.shape(t) for t in (x, y))
    blocks = shaping.reshape(x, [n for size in x_sizes for n in (size, 1)])
    within = shaping.reshape(y, [n for size in y_sizes for n in (1, size)])
    return shaping.reshape(blocks * within, [a * b for a, b in zip(x_sizes, y_sizes, strict=True)])


def cross(x1: Any, x2: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None) -> Tensor:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = (shaping.unstack(x, axis=position) for x, position in zip(promote(x1, x2), (axisa, axisb), strict=True))
    if not {len(a), len(b)} <= {2, 3}:
        raise ValueError(f"a cross product takes vectors of 2 or 3 elements, not of {len(a)} and {len(b)}")
    if len(a) == len(b) == 2:
        return a[0] * b[1] - a[1] * b[0]
    a, b = ([*parts, op("ZerosLike", parts[0])][:3] for parts in (a, b))
    return shaping.stack([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)], axisc)


def slogdet(x: Any) -> tuple[Tensor, Tensor]:
    return apply("LogMatrixDeterminant", tensors.convert_to_tensor(x))
