"""Sparse tensors."""

from typing import Any

from tensorlet.core import dtypes, errors, shapes, sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.dtypes import DType
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import CompositeTensor, HostTensor, Tensor


class SparseTensor(CompositeTensor):
    """The `values` at the `indices` of a tensor of shape `dense_shape`, which is otherwise zero."""

    _promised: Shape = None

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        self.indices = convert(indices, dtypes.int64)
        self.values = convert(values)
        if isinstance(dense_shape, list | tuple):  # TensorFlow casts the sizes that it packs.
            dense_shape = [raw.Cast(n, DstT=dtypes.int64) if isinstance(n, Tensor) else n for n in dense_shape]
        self.dense_shape = convert(dense_shape, dtypes.int64)
        parts = self.indices, self.values, self.dense_shape
        # Asking a tensor on another device for its shape could wait.
        if all(isinstance(part, HostTensor) or not part.device for part in parts):
            self._check()

    def _check(self) -> None:
        if self.indices.dtype is not dtypes.int64 or self.dense_shape.dtype is not dtypes.int64:
            raise errors.BadValueError("the indices and the dense shape of a sparse tensor must be int64")
        [count], [rank] = shapes.with_rank(self.values.shape, 1), shapes.with_rank(self.dense_shape.shape, 1)
        if not shapes.compatible(self.indices.shape, (count, rank)):
            found, wanted = shapes.show(self.indices.shape), shapes.show((count, rank))
            raise errors.BadValueError(f"the indices of this sparse tensor must have the shape {wanted}, not {found}")

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> "SparseTensor":
        """A sparse tensor for anything that has the three parts."""
        parts = [getattr(sparse_tensor_value, name, None) for name in ("indices", "values", "dense_shape")]
        if any(part is None for part in parts):
            raise errors.BadTypeError(f"expected a sparse tensor, not {sparse_tensor_value!r:.80}")
        return sparse_tensor_value if isinstance(sparse_tensor_value, SparseTensor) else cls(*parts)

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    @shapes.attribute
    def shape(self) -> Shape:
        """What is known of `dense_shape`."""
        return shapes.merge(self.dense_shape.fact.ints(), self._promised)

    @shapes.attribute
    def get_shape(self) -> Shape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Adds to what is known of its shape. Where all is known, it only checks."""
        self._promised = shapes.merge(shapes.as_shape(self.shape), shapes.as_shape(shape))

    def with_values(self, new_values: Any) -> "SparseTensor":
        """Other values in the same places."""
        sparse = SparseTensor(self.indices, new_values, self.dense_shape)
        sparse._promised = self._promised
        return sparse

    def __mul__(self, dense: Any) -> "SparseTensor":
        return self.with_values(raw.SparseDenseCwiseMul(self.indices, self.values, self.dense_shape, dense))

    __rmul__ = __mul__

    def __truediv__(self, dense: Any) -> "SparseTensor":
        values, divisor = self.values, convert(dense, self.dtype)
        if values.dtype.is_integer and divisor.dtype is values.dtype:
            wide = dtypes.float32 if values.dtype.size <= 2 else dtypes.float64
            values, divisor = sizes.cast(values, wide), sizes.cast(divisor, wide)
        return self.with_values(raw.SparseDenseCwiseDiv(self.indices, values, self.dense_shape, divisor))

    def __repr__(self) -> str:
        return f"SparseTensor(indices={self.indices}, values={self.values}, dense_shape={self.dense_shape})"
