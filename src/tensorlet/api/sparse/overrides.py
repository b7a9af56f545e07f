"""What the functions on plain tensors mean for sparse ones."""

from collections.abc import Callable
from typing import Any

from tensorlet.api import arrays, math
from tensorlet.api.dispatch import register, register_elementwise
from tensorlet.api.factories import one
from tensorlet.api.ragged.features import counted
from tensorlet.api.sparse.layout import map_values
from tensorlet.core import dtypes, errors, sizes
from tensorlet.core.composites import SparseTensor
from tensorlet.core.tensor import Tensor

# Those that TensorFlow applies to the stored values alone.
_OF_VALUES = {
    *("abs", "asin", "asinh", "atan", "atanh", "bessel_i0e", "bessel_i1e", "cast", "erf", "identity", "negative"),
    *("sign", "sin", "sqrt", "square", "stop_gradient", "tan", "tanh"),
}


@register_elementwise(SparseTensor)
def _elementwise(function: Callable[..., Any], *args: Any, **keywords: Any) -> SparseTensor:
    if function.__name__ not in _OF_VALUES:
        raise errors.BadValueError(f"{function.__name__} does not take a sparse tensor; see sparse.map_values")
    return map_values(function, *args, **keywords)


@register(arrays.shape, SparseTensor)
def _shape(input: SparseTensor, out_type: Any = None, name: str | None = None) -> Tensor:
    return one(name, "Cast", input.dense_shape, DstT=out_type or dtypes.int32)


@register(arrays.size, SparseTensor)
def _size(input: SparseTensor, out_type: Any = None, name: str | None = None) -> Tensor:
    return sizes.cast(one(name, "Prod", input.dense_shape, 0), dtypes.as_dtype(out_type or dtypes.int32))


@register(arrays.rank, SparseTensor)
def _rank(input: SparseTensor, name: str | None = None) -> Tensor:
    return one(name, "Size", input.dense_shape)


register(math.bincount, SparseTensor)(counted)
