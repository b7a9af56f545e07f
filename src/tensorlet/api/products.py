"""Products of matrices and of tensors."""

import string
from typing import Any

from tensorlet.api import arrays, dispatch
from tensorlet.api.arguments import all_axes, indices_of, static_int, static_ints
from tensorlet.api.factories import one
from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import apply, convert
from tensorlet.core.operators import operand_pair
from tensorlet.core.tensor import Tensor

__all__ = ["einsum", "matmul", "matvec", "tensordot"]


@dispatch.overridable
def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: Any = None,
    grad_a: bool = False,
    grad_b: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of matrices, or of batches of them. The hints `*_is_sparse` and `grad_*` change nothing."""
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise errors.BadValueError("a matrix can be transposed or adjoint, but not both")
    a, b = operand_pair(a, b)
    flip_a, flip_b = bool(transpose_a or adjoint_a), bool(transpose_b or adjoint_b)
    wider = {} if output_type is None or a.dtype is b.dtype is dtypes.as_dtype(output_type) else {"Tout": output_type}
    if a.ndim == b.ndim == 2 and not wider:
        return one(name, "MatMul", _conj(a, adjoint_a), _conj(b, adjoint_b), transpose_a=flip_a, transpose_b=flip_b)
    op = "BatchMatMulV3" if wider else "BatchMatMulV2"
    return one(name, op, _conj(a, transpose_a), _conj(b, transpose_b), adj_x=flip_a, adj_y=flip_b, **wider)


def _conj(x: Tensor, wanted: bool) -> Tensor:
    return one(None, "Conj", x) if wanted and x.dtype.is_complex else x


def matvec(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    return arrays.squeeze(matmul(a, arrays.expand_dims(b, -1), transpose_a, adjoint_a=adjoint_a), -1, name)


def einsum(equation: str, *inputs: Any, optimize: Any = "greedy", name: str | None = None) -> Tensor:
    """Sums products over labelled axes. Operands are contracted from left to right, whatever `optimize` says."""
    left, arrow, output = "".join(equation.split()).partition("->")
    terms, operands = left.split(","), list(inputs)
    if len(terms) != len(operands):
        raise errors.BadValueError(f"{equation!r} needs {len(terms)} operands, got {len(operands)}")
    if not arrow:
        output = "..." * ("..." in left) + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    while len(terms) > 2:
        pair, later = "".join(terms[:2]), "".join([*terms[2:], output])
        kept = "..." * ("..." in pair) + "".join(dict.fromkeys(c for c in pair if c.isalpha() and c in later))
        operands[:2] = [one(None, "Einsum", operands[:2], equation=f"{terms[0]},{terms[1]}->{kept}")]
        terms[:2] = [kept]
    return one(name, "Einsum", operands, equation=f"{','.join(terms)}->{output}")


def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Tensor:
    """Sums products over pairs of axes. A number stands for the last axes of `a` and the first of `b`."""
    a, b = operand_pair(a, b)
    if isinstance(axes, list | tuple) or convert(axes).ndim:
        if isinstance(axes, list | tuple) and len(axes) != 2:
            raise errors.BadValueError(f"axes must be a number or a pair of lists, not {axes}")
        of_a, of_b = (arrays.reshape(indices_of(axes[side]), [-1]) for side in (0, 1))
        shapes.merge(of_a.shape, of_b.shape)
    else:
        if (count := static_int(axes)) is not None and not 0 <= count <= (count if a.ndim is None else a.ndim):
            raise errors.BadValueError(f"axes is {count}, and must be between 0 and the rank of a")
        of_a, of_b = arrays.range(axes) - axes, arrays.range(axes)
    known_a, known_b = static_ints(of_a), static_ints(of_b)
    if a.ndim is None or b.ndim is None or known_a is None or known_b is None:
        (left, kept_a), (right, kept_b) = _as_matrix(a, of_a), _as_matrix(b, of_b)
        return arrays.reshape(matmul(left, right, transpose_b=True), arrays.concat([kept_a, kept_b], 0), name)
    labels_a, labels_b = string.ascii_lowercase[: a.ndim], list(string.ascii_uppercase[: b.ndim])
    for axis_a, axis_b in zip(known_a, known_b, strict=True):
        labels_b[shapes.axis(axis_b, b.ndim)] = labels_a[shapes.axis(axis_a, a.ndim)]
    output = [c for c in labels_a if c not in labels_b] + [c for c in labels_b if c not in labels_a]
    return einsum(f"{labels_a},{''.join(labels_b)}->{''.join(output)}", a, b, name=name)


def _as_matrix(x: Tensor, summed: Tensor) -> tuple[Tensor, Tensor]:
    """A matrix whose columns are the summed axes, and the sizes of the others."""
    summed = arrays.cast(summed, dtypes.int32) % arrays.rank(x)
    kept = apply("ListDiff", all_axes(x), summed)[0]
    sizes = [arrays.gather(arrays.shape(x), axes) for axes in (kept, summed)]
    ordered = arrays.transpose(x, arrays.concat([kept, summed], 0))
    return arrays.reshape(ordered, [one(None, "Prod", part, 0) for part in sizes]), sizes[0]
