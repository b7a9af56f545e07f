"""Linear algebra."""

import math
from collections.abc import Callable
from typing import Any

from keras.src import tree
from keras.src.backend.common.backend_utils import canonicalize_axes

from tensorlet.autodiff.tape import GradientTape
from tensorlet.core import dtypes
from tensorlet.core.apply import apply
from tensorlet.core.tensor import Tensor
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import creation, elementwise, reductions, shaping
from tensorlet.keras.backend.tensors import as_float, cast, convert_to_tensor, integers, op, rank


def _adjoint(x: Tensor) -> Tensor:
    return elementwise.conj(shaping.swapaxes(x, -2, -1))


def _identity_like(x: Tensor) -> Tensor:
    return shaping.broadcast_to(creation.eye(tensors.shape(x)[-1], dtype=x.dtype), tensors.shape(x))


def cholesky(a: Any, upper: bool = False) -> Tensor:
    lower = op("CheckNumerics", op("Cholesky", convert_to_tensor(a)), message="the matrix is not positive definite")
    return _adjoint(lower) if upper else lower


def cholesky_inverse(a: Any, upper: bool = False) -> Tensor:
    lower = _adjoint(convert_to_tensor(a)) if upper else convert_to_tensor(a)
    inverse = solve_triangular(lower, _identity_like(lower), lower=True)
    return _adjoint(inverse) @ inverse


def det(a: Any) -> Tensor:
    return op("MatrixDeterminant", convert_to_tensor(a))


def inv(a: Any) -> Tensor:
    return op("MatrixInverse", convert_to_tensor(a))


def eig(a: Any) -> Any:
    a = convert_to_tensor(a)
    return apply("Eig", a, Tout=dtypes.complex128 if a.dtype.real_dtype is dtypes.float64 else dtypes.complex64)


def eigh(a: Any) -> Any:
    return apply("SelfAdjointEigV2", convert_to_tensor(a))


def lu_factor(a: Any) -> tuple[Tensor, Tensor]:
    factors, order = apply("Lu", convert_to_tensor(a))
    return factors, op("InvertPermutation", order)


def qr(x: Any, mode: str = "reduced") -> Any:
    tensors.one_of("mode", mode, ("reduced", "complete"))
    return apply("Qr", convert_to_tensor(x), full_matrices=mode == "complete")


def svd(x: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    values, left, right = apply("Svd", convert_to_tensor(x), full_matrices=full_matrices, compute_uv=compute_uv)
    return (left, elementwise.real(values), _adjoint(right)) if compute_uv else elementwise.real(values)


def _solution(name: str, a: Any, b: Any, **attrs: Any) -> Tensor:
    a, b = tensors.promote(a, b)
    return op(name, a, b[..., None], **attrs)[..., 0] if rank(b) == rank(a) - 1 else op(name, a, b, **attrs)


def solve(a: Any, b: Any) -> Tensor:
    return _solution("MatrixSolve", a, b)


def solve_triangular(a: Any, b: Any, lower: bool = False) -> Tensor:
    return _solution("MatrixTriangularSolve", a, b, lower=lower)


def _rounding_error(x: Tensor) -> Tensor:
    """The singular value, relative to the largest, that rounding alone could cause."""
    dtype = x.dtype.real_dtype
    return cast(reductions.max(integers(tensors.shape(x)[-2:])), dtype) * float(dtypes.type_info(dtype.numpy).eps)


def pinv(x: Any, rcond: Any = None) -> Tensor:
    x = convert_to_tensor(x)
    left, values, right = svd(x, full_matrices=False)
    relative = 10 * _rounding_error(x) if rcond is None else cast(rcond, values.dtype)
    is_kept = values > relative[..., None] * reductions.max(values, -1, keepdims=True)
    return _adjoint(right) / cast(op("SelectV2", is_kept, values, math.inf)[..., None, :], x.dtype) @ _adjoint(left)


def lstsq(a: Any, b: Any, rcond: float | None = None) -> Tensor:
    a, b = tensors.promote(a, b)
    if rank(a) != 2 or rank(b) not in (1, 2) or tensors.static_shape(a)[0] != tensors.static_shape(b)[0]:
        raise ValueError(f"`lstsq` takes a matrix, and a vector or matrix with as many rows, not {a.shape}, {b.shape}")
    if rcond is not None and rcond < 0:
        rcond = float(dtypes.type_info(a.dtype.numpy).eps)
    inverse = pinv(a, _rounding_error(a) if rcond is None else rcond)
    return inverse @ b if rank(b) == 2 else (inverse @ b[:, None])[:, 0]


def matrix_rank(x: Any, tol: Any = None) -> Tensor:
    x = convert_to_tensor(x)
    values = svd(x, compute_uv=False)
    least = _rounding_error(x) * reductions.max(values, -1, keepdims=True) if tol is None else cast(tol, values.dtype)
    return reductions.sum(values > least, -1)


def matrix_power(a: Any, n: int) -> Tensor:
    a = convert_to_tensor(a)
    if n <= 1:
        return a if n == 1 else _identity_like(a) if n == 0 else matrix_power(inv(a), -n)
    half = matrix_power(a @ a, n // 2)
    return half @ a if n % 2 else half


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    x = as_float(x)
    axes = tuple(range(rank(x))) if axis is None else canonicalize_axes(axis, rank(x))
    if len(axes) not in (1, 2):
        raise ValueError(f"a norm is taken over one axis or two, not over {len(axes)}")
    if ord is None or ord == (2 if len(axes) == 1 else "fro"):
        return op("Sqrt", reductions.sum(x * elementwise.conj(x), axes, keepdims))
    found = _vector_norm(abs(x), ord, axes) if len(axes) == 1 else _matrix_norm(x, ord, axes)
    return found if keepdims else shaping.squeeze(found, axes)


def _vector_norm(sizes: Tensor, ord: Any, axes: tuple[int, ...]) -> Tensor:
    if isinstance(ord, str):
        raise ValueError(f"a vector has no norm {ord!r}")
    if math.isinf(ord):
        return (reductions.max if ord > 0 else reductions.min)(sizes, axes, keepdims=True)
    if ord == 0:
        return reductions.sum(cast(sizes != 0, sizes.dtype), axes, keepdims=True)
    return reductions.sum(sizes**ord, axes, keepdims=True) ** (1 / ord)


def _matrix_norm(x: Tensor, ord: Any, axes: tuple[int, ...]) -> Tensor:
    tensors.one_of("ord", ord, ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf))
    reduce = reductions.sum if ord == "nuc" else reductions.max if ord > 0 else reductions.min
    if ord in ("nuc", 2, -2):
        return shaping.expand_dims(reduce(svd(shaping.moveaxis(x, axes, (-2, -1)), compute_uv=False), -1), axes)
    summed, compared = axes[::-1] if math.isinf(ord) else axes
    return reduce(reductions.sum(abs(x), summed, keepdims=True), compared, keepdims=True)


def jvp(fun: Callable[..., Any], primals: Any, tangents: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """The backward pass is linear in its seeds, so its own gradient with respect to them is the forward derivative."""
    inputs = list(map(elementwise.copy, tree.flatten(primals)))
    with GradientTape() as forward:
        forward.watch(inputs)
        result = fun(*tree.pack_sequence_as(primals, inputs))
    outputs, *aux = result if has_aux else [result]
    seeds = list(map(creation.ones_like, tree.flatten(outputs)))
    with GradientTape() as backward:
        backward.watch(seeds)
        pulled = list(map(convert_to_tensor, forward.gradient(tree.flatten(outputs), inputs, seeds, "zero")))
    directions = [cast(tangent, x.dtype) for tangent, x in zip(tree.flatten(tangents), inputs, strict=True)]
    pushed = list(map(convert_to_tensor, backward.gradient(pulled, seeds, directions, "zero")))
    return outputs, tree.pack_sequence_as(outputs, pushed), *aux
