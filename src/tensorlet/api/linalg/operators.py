"""Linear operators: batches of matrices that are given by their structure, and those that are made of others."""

import functools
from typing import Any

from tensorlet.api import arrays, math
from tensorlet.api.arguments import dims
from tensorlet.api.linalg import decompositions, matrices, solvers
from tensorlet.api.products import matmul
from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import convert
from tensorlet.core.dimensions import Dimension
from tensorlet.core.tensor import Operand, Tensor
from tensorlet.runtime.constants import convert_to_tensor

__all__ = [
    "LinearOperator",
    "LinearOperatorAdjoint",
    "LinearOperatorBlockDiag",
    "LinearOperatorComposition",
    "LinearOperatorDiag",
    "LinearOperatorFullMatrix",
    "LinearOperatorIdentity",
    "LinearOperatorInversion",
    "LinearOperatorKronecker",
    "LinearOperatorLowerTriangular",
    "LinearOperatorScaledIdentity",
]


class LinearOperator:
    """A subclass gives `_to_dense`, and overrides whatever its structure makes cheaper."""

    def __init__(
        self,
        dtype: Any,
        graph_parents: Any = None,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str | None = None,
        parameters: Any = None,
    ) -> None:
        self.dtype, self.name = dtypes.as_dtype(dtype), name or type(self).__name__
        self.is_self_adjoint, self.is_positive_definite = is_self_adjoint, is_positive_definite
        self.is_non_singular = is_positive_definite or is_non_singular
        self._is_square = True if self.is_non_singular or is_self_adjoint else is_square
        if (is_positive_definite and is_non_singular is False) or (self._is_square and is_square is False):
            raise errors.BadValueError("the hints contradict each other")

    def _to_dense(self) -> Tensor:
        raise errors.UnimplementedError(f"{type(self).__name__} must define _to_dense")

    def _shape_tensor(self) -> Tensor:
        return arrays.shape(self._to_dense())

    def _matmul(self, x: Tensor, adjoint: bool) -> Tensor:
        return matmul(self._to_dense(), x, adjoint_a=adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool) -> Tensor:
        matrix = self._to_dense()
        batch = arrays.broadcast_dynamic_shape(arrays.shape(matrix)[:-2], arrays.shape(rhs)[:-2])
        matrix, rhs = (arrays.broadcast_to(x, arrays.concat([batch, arrays.shape(x)[-2:]], 0)) for x in (matrix, rhs))
        return solvers.solve(matrix, rhs, adjoint)

    def _determinant(self) -> Tensor:
        return decompositions.det(self._to_dense())

    def _log_abs_determinant(self) -> Tensor:
        return decompositions.slogdet(self._to_dense())[1]  # type: ignore[no-any-return]

    def _diag_part(self) -> Tensor:
        return matrices.diag_part(self._to_dense())

    @property
    def shape(self) -> shapes.TensorShape:
        return shapes.TensorShape(self._shape_tensor().fact.ints())

    @property
    def batch_shape(self) -> Any:
        return self.shape[:-2]

    @property
    def tensor_rank(self) -> int | None:
        return self.shape.rank

    @property
    def domain_dimension(self) -> Dimension:
        return Dimension(self.shape[-1])

    @property
    def range_dimension(self) -> Dimension:
        return Dimension(self.shape[-2])

    @property
    def is_square(self) -> bool | None:
        rows, columns = self.shape[-2], self.shape[-1]
        return self._is_square if rows is None or columns is None else bool(rows == columns)

    def shape_tensor(self, name: str = "shape_tensor") -> Tensor:
        return self._shape_tensor()

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        return self.shape_tensor()[:-2]

    def tensor_rank_tensor(self, name: str = "tensor_rank_tensor") -> Tensor:
        return arrays.size(self._shape_tensor())

    def domain_dimension_tensor(self, name: str = "domain_dimension_tensor") -> Tensor:
        return self.shape_tensor()[-1]

    def range_dimension_tensor(self, name: str = "range_dimension_tensor") -> Tensor:
        return self.shape_tensor()[-2]

    def _operand(self, x: Any, is_adjoint: bool, axis: int) -> Tensor:
        operand: Tensor = convert_to_tensor(x, self.dtype)
        operand = matrices.adjoint(operand) if is_adjoint else operand
        if operand.shape:
            shapes.merge_dim(self.shape[axis], operand.shape[-2])
        return operand

    def _require_square(self, what: str) -> None:
        if self.is_square is False:
            raise errors.UnimplementedError(f"{what} needs a square operator, not one of shape {self.shape}")

    def to_dense(self, name: str = "to_dense") -> Tensor:
        return self._to_dense()

    def matmul(self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul") -> Any:
        if isinstance(x, LinearOperator):
            return LinearOperatorComposition([self.H if adjoint else self, x.H if adjoint_arg else x])
        return self._matmul(self._operand(x, adjoint_arg, -2 if adjoint else -1), adjoint)

    def __matmul__(self, other: Any) -> Any:
        return self.matmul(other)

    def matvec(self, x: Any, adjoint: bool = False, name: str = "matvec") -> Any:
        return self.matmul(convert(x, self.dtype)[..., None], adjoint)[..., 0]

    def solve(self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve") -> Any:
        self._require_square("solve")
        if isinstance(rhs, LinearOperator):
            return self.inverse().matmul(rhs, adjoint, adjoint_arg)
        return self._solve(self._operand(rhs, adjoint_arg, -1), adjoint)

    def solvevec(self, rhs: Any, adjoint: bool = False, name: str = "solve") -> Any:
        return self.solve(convert(rhs, self.dtype)[..., None], adjoint)[..., 0]

    def determinant(self, name: str = "det") -> Tensor:
        self._require_square("determinant")
        return self._determinant()

    def log_abs_determinant(self, name: str = "log_abs_det") -> Tensor:
        self._require_square("log_abs_determinant")
        return self._log_abs_determinant()

    def diag_part(self, name: str = "diag_part") -> Tensor:
        return self._diag_part()

    def trace(self, name: str = "trace") -> Tensor:
        return math.reduce_sum(self._diag_part(), -1)

    def add_to_tensor(self, x: Any, name: str = "add_to_tensor") -> Tensor:
        return self._to_dense() + convert(x, self.dtype)

    def eigvals(self, name: str = "eigvals") -> Tensor:
        if not self.is_self_adjoint:
            raise errors.UnimplementedError("eigvals needs an operator with is_self_adjoint=True")
        return decompositions.eigvalsh(self._to_dense())

    def cond(self, name: str = "cond") -> Tensor:
        values = decompositions.svd(self._to_dense(), compute_uv=False)
        return math.reduce_max(values, -1) / math.reduce_min(values, -1)

    def adjoint(self, name: str = "adjoint") -> "LinearOperator":
        return self if self.is_self_adjoint else LinearOperatorAdjoint(self)

    H = property(adjoint)

    def inverse(self, name: str = "inverse") -> "LinearOperator":
        if self.is_square is False or self.is_non_singular is False:
            raise errors.BadValueError("only a square operator that is not singular has an inverse")
        return LinearOperatorInversion(self)

    def cholesky(self, name: str = "cholesky") -> "LinearOperator":
        if not (self.is_self_adjoint and self.is_positive_definite):
            raise errors.BadValueError("cholesky needs is_self_adjoint=True and is_positive_definite=True")
        return LinearOperatorLowerTriangular(decompositions.cholesky(self._to_dense()), is_non_singular=True)


def _with_batch(batch: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return arrays.concat([batch, arrays.stack([rows, columns])], 0)


def _hints(operator: LinearOperator, *given: bool | None) -> dict[str, Any]:
    """The hints of an adjoint or an inverse, which are those of its operator."""
    names = "is_non_singular", "is_self_adjoint", "is_positive_definite", "is_square"
    return {name: getattr(operator, name) if hint is None else hint for name, hint in zip(names, given, strict=True)}


class LinearOperatorAdjoint(LinearOperator):
    def __init__(
        self,
        operator: LinearOperator,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str | None = None,
    ) -> None:
        self.operator = operator
        super().__init__(
            operator.dtype,
            **_hints(operator, is_non_singular, is_self_adjoint, is_positive_definite, is_square),
            name=name,
        )

    def _to_dense(self) -> Tensor:
        return matrices.adjoint(self.operator.to_dense())

    def _shape_tensor(self) -> Tensor:
        sizes = self.operator.shape_tensor()
        return _with_batch(sizes[:-2], sizes[-1], sizes[-2])

    def _matmul(self, x: Tensor, adjoint: bool) -> Any:
        return self.operator.matmul(x, not adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool) -> Any:
        return self.operator.solve(rhs, not adjoint)


class LinearOperatorInversion(LinearOperator):
    def __init__(
        self,
        operator: LinearOperator,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str | None = None,
    ) -> None:
        self.operator = operator
        super().__init__(
            operator.dtype, **_hints(operator, True, is_self_adjoint, is_positive_definite, True), name=name
        )

    def _to_dense(self) -> Tensor:
        return self._matmul(arrays.eye(self.domain_dimension_tensor(), dtype=self.dtype), False)  # type: ignore[no-any-return]

    def _shape_tensor(self) -> Tensor:
        return self.operator.shape_tensor()

    def _matmul(self, x: Tensor, adjoint: bool) -> Any:
        return self.operator.solve(x, adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool) -> Any:
        return self.operator.matmul(rhs, adjoint)

    def _log_abs_determinant(self) -> Tensor:
        return -self.operator.log_abs_determinant()


class _Combination(LinearOperator):
    def __init__(
        self,
        operators: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str | None = None,
    ) -> None:
        self.operators: list[LinearOperator] = list(operators)
        if not self.operators:
            raise errors.BadValueError("there must be at least one operator")
        if len({operator.dtype for operator in self.operators}) > 1:
            raise errors.BadTypeError("the operators must have one dtype")
        is_non_singular = all(operator.is_non_singular for operator in self.operators) or is_non_singular
        super().__init__(
            self.operators[0].dtype, None, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )


class LinearOperatorComposition(_Combination):
    def _to_dense(self) -> Tensor:
        return functools.reduce(matmul, (operator.to_dense() for operator in self.operators))

    def _shape_tensor(self) -> Tensor:
        each = [operator.shape_tensor() for operator in self.operators]
        batch = functools.reduce(arrays.broadcast_dynamic_shape, (sizes[:-2] for sizes in each))
        return _with_batch(batch, each[0][-2], each[-1][-1])

    def _matmul(self, x: Tensor, adjoint: bool) -> Tensor:
        for operator in self.operators if adjoint else reversed(self.operators):
            x = operator.matmul(x, adjoint)
        return x


class LinearOperatorKronecker(_Combination):
    def _to_dense(self) -> Tensor:
        def product(a: Tensor, b: Tensor) -> Tensor:
            sizes = arrays.shape(blocks := a[..., None, :, None] * b[..., None, :, None, :])
            return arrays.reshape(blocks, _with_batch(sizes[:-4], sizes[-4] * sizes[-3], sizes[-2] * sizes[-1]))

        return functools.reduce(product, (operator.to_dense() for operator in self.operators))


class LinearOperatorBlockDiag(_Combination):
    def __init__(
        self,
        operators: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = True,
        name: str | None = None,
    ) -> None:
        super().__init__(operators, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name)

    def _to_dense(self) -> Tensor:
        def joined(a: Tensor, b: Tensor) -> Tensor:
            (*batch_a, rows_a, columns_a), (*batch_b, rows_b, columns_b) = dims(a), dims(b)
            above = arrays.pad(a, [[0, 0]] * len(batch_a) + [[0, rows_b], [0, columns_b]])
            return above + arrays.pad(b, [[0, 0]] * len(batch_b) + [[rows_a, 0], [columns_a, 0]])

        return functools.reduce(joined, (operator.to_dense() for operator in self.operators))


def _kept(value: Any) -> Any:
    """A variable stays one, so that the operator follows it and tapes see it."""
    return value if isinstance(value, Operand) else convert(value)


class LinearOperatorFullMatrix(LinearOperator):
    def __init__(
        self,
        matrix: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str | None = "LinearOperatorFullMatrix",
    ) -> None:
        self._matrix = _kept(matrix)
        if (rank := convert(self._matrix).ndim) is not None and rank < 2:
            raise errors.BadValueError(f"the matrix must have at least two axes, not {rank}")
        super().__init__(
            self._matrix.dtype, None, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )

    def _to_dense(self) -> Tensor:
        return convert(self._matrix)


class _Triangular(LinearOperator):
    def _determinant(self) -> Tensor:
        return math.reduce_prod(self._diag_part(), -1)

    def _log_abs_determinant(self) -> Tensor:
        return arrays.cast(math.reduce_sum(math.log(math.abs(self._diag_part())), -1), self.dtype)

    def eigvals(self, name: str = "eigvals") -> Tensor:
        return self._diag_part()


class LinearOperatorLowerTriangular(_Triangular, LinearOperatorFullMatrix):
    def __init__(
        self,
        tril: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str | None = "LinearOperatorLowerTriangular",
    ) -> None:
        super().__init__(tril, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name)

    def _to_dense(self) -> Tensor:
        return matrices.band_part(self._matrix, -1, 0)

    def _solve(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return solvers.triangular_solve(self._matrix, rhs, adjoint=adjoint)


class _Diagonal(_Triangular):
    def _to_dense(self) -> Tensor:
        return matrices.diag(self._diag_part())

    def _shape_tensor(self) -> Tensor:
        sizes = arrays.shape(self._diag_part())
        return _with_batch(sizes[:-1], sizes[-1], sizes[-1])

    def _column(self, adjoint: bool) -> Tensor:
        return (math.conj(self._diag_part()) if adjoint else self._diag_part())[..., None]

    def _matmul(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._column(adjoint) * x

    def _solve(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return rhs / self._column(adjoint)


class LinearOperatorDiag(_Diagonal):
    def __init__(
        self,
        diag: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str | None = "LinearOperatorDiag",
    ) -> None:
        self.diag = _kept(diag)
        is_self_adjoint = not self.diag.dtype.is_complex or is_self_adjoint
        super().__init__(self.diag.dtype, None, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name)

    def _diag_part(self) -> Tensor:
        return convert(self.diag)


class LinearOperatorScaledIdentity(_Diagonal):
    def __init__(
        self,
        num_rows: Any,
        multiplier: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = True,
        assert_proper_shapes: bool = False,
        name: str | None = "LinearOperatorScaledIdentity",
    ) -> None:
        self._num_rows, self.multiplier = num_rows, _kept(multiplier)
        is_self_adjoint = not self.multiplier.dtype.is_complex or is_self_adjoint
        super().__init__(
            self.multiplier.dtype, None, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )

    def _diag_part(self) -> Tensor:
        return self.multiplier[..., None] * arrays.ones([self._num_rows], self.dtype)  # type: ignore[no-any-return]

    def add_to_tensor(self, mat: Any, name: str = "add_to_tensor") -> Tensor:
        """TensorFlow has another name for the argument in this class."""
        return super().add_to_tensor(mat, name)


class LinearOperatorIdentity(LinearOperatorScaledIdentity):
    def __init__(
        self,
        num_rows: Any,
        batch_shape: Any = None,
        dtype: Any = None,
        is_non_singular: bool = True,
        is_self_adjoint: bool = True,
        is_positive_definite: bool = True,
        is_square: bool = True,
        assert_proper_shapes: bool = False,
        name: str | None = "LinearOperatorIdentity",
    ) -> None:
        ones = arrays.ones([] if batch_shape is None else batch_shape, dtype or dtypes.float32)
        super().__init__(num_rows, ones, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name=name)
