"""Reductions, running totals and normalisations along axes."""

from typing import Any, Protocol

from tensorlet.api import arrays, dispatch
from tensorlet.api.arguments import all_axes, indices_of
from tensorlet.api.arrays.shaping import swap_with_last
from tensorlet.api.factories import described, name_functions, named, one
from tensorlet.api.math import elementwise
from tensorlet.api.math.elementwise import exp, lgamma, log, square
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import convert
from tensorlet.core.tensor import Tensor

__all__ = [
    "argmax",
    "argmin",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "cumulative_logsumexp",
    "is_non_decreasing",
    "is_strictly_increasing",
    "l2_normalize",
    "lbeta",
    "log_softmax",
    "reduce_all",
    "reduce_any",
    "reduce_euclidean_norm",
    "reduce_logsumexp",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_std",
    "reduce_sum",
    "reduce_variance",
    "softmax",
    "zero_fraction",
]


class _Reduction(Protocol):
    def __call__(
        self, input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Tensor: ...


class _Scan(Protocol):
    def __call__(
        self, x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
    ) -> Tensor: ...


def _reduction(op: str, dtype: dtypes.DType | None = None) -> _Reduction:
    def reduce(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
        x = convert(input_tensor, dtype)
        result = one(name, op, x, all_axes(x) if axis is None else indices_of(axis), keep_dims=bool(keepdims))
        if axis is None and x.ndim is None and not keepdims:
            result.set_shape(())
        return result

    return dispatch.overridable(described(reduce, op))


def _scan(op: str) -> _Scan:
    def scan(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None) -> Tensor:
        return one(name, op, x, axis, exclusive=exclusive, reverse=reverse)

    return dispatch.overridable(described(scan, op))


reduce_sum = _reduction("Sum")
reduce_mean = _reduction("Mean")
reduce_prod = _reduction("Prod")
reduce_max = _reduction("Max")
reduce_min = _reduction("Min")
reduce_all = _reduction("All", dtypes.bool_)
reduce_any = _reduction("Any", dtypes.bool_)
reduce_euclidean_norm = _reduction("EuclideanNorm")
cumsum = _scan("Cumsum")
cumprod = _scan("Cumprod")
cumulative_logsumexp = _scan("CumulativeLogsumexp")
name_functions(globals())


@dispatch.overridable
def reduce_variance(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    x = convert(input_tensor)
    if x.dtype.is_integer:
        raise errors.BadTypeError(f"a variance needs real or complex numbers, not {x.dtype}")
    deviation = x - reduce_mean(x, axis, keepdims=True)
    return reduce_mean(_squared_magnitude(deviation), axis, keepdims, name)


def _squared_magnitude(x: Tensor) -> Tensor:
    return square(elementwise.real(x)) + square(elementwise.imag(x)) if x.dtype.is_complex else square(x)


@dispatch.overridable
def reduce_std(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    return elementwise.sqrt(reduce_variance(convert(input_tensor), axis, keepdims), name)


def reduce_logsumexp(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    x = convert(input_tensor)
    largest = reduce_max(x, axis, keepdims=True)
    shift = arrays.stop_gradient(arrays.where(elementwise.is_finite(largest), largest, 0))
    result = log(reduce_sum(exp(x - shift), axis, keepdims))
    return elementwise.add(result, arrays.reshape(shift, arrays.shape(result)), name)


def count_nonzero(
    input: Any, axis: Any = None, keepdims: bool | None = None, dtype: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """An empty string counts as zero."""
    x = convert(input)
    is_set = elementwise.not_equal(x, arrays.zeros([], x.dtype))
    return arrays.cast(reduce_sum(arrays.cast(is_set, dtypes.int64), axis, bool(keepdims)), dtype, name)


def zero_fraction(value: Any, name: str | None = None) -> Tensor:
    size = arrays.size(value := convert(value), dtypes.int64)
    return named(arrays.cast(size - count_nonzero(value), dtypes.float32) / arrays.cast(size, dtypes.float32), name)


def argmax(input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
    """As in TensorFlow, and unlike NumPy, no axis means axis 0."""
    return one(name, "ArgMax", input, 0 if axis is None else axis, output_type=output_type)


def argmin(input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
    """As in TensorFlow, and unlike NumPy, no axis means axis 0."""
    return one(name, "ArgMin", input, 0 if axis is None else axis, output_type=output_type)


def is_non_decreasing(x: Any, name: str | None = None) -> Tensor:
    flat = arrays.reshape(x, [-1])
    return reduce_all(flat[:-1] <= flat[1:], name=name)


def is_strictly_increasing(x: Any, name: str | None = None) -> Tensor:
    flat = arrays.reshape(x, [-1])
    return reduce_all(flat[:-1] < flat[1:], name=name)


def lbeta(x: Any, name: str | None = None) -> Tensor:
    """The logarithm of the beta function of the last axis."""
    x = convert(x)
    return elementwise.subtract(reduce_sum(lgamma(x), -1), lgamma(reduce_sum(x, -1)), name)


def l2_normalize(x: Any, axis: Any = None, epsilon: Any = 1e-12, name: str | None = None, dim: Any = None) -> Tensor:
    """`dim` is the old name of `axis`."""
    if axis is not None and dim is not None:
        raise errors.BadValueError("l2_normalize takes axis or dim, not both")
    x = convert(x)
    squares = reduce_sum(_squared_magnitude(x), dim if axis is None else axis, keepdims=True)
    return elementwise.multiply(x, arrays.cast(elementwise.rsqrt(elementwise.maximum(squares, epsilon)), x.dtype), name)


def _along_axis(op: str, logits: Any, axis: Any, name: str | None) -> Tensor:
    """Applies an op that works on the last axis to another one."""
    x = convert(logits)
    if axis is None or (isinstance(axis, int) and axis in (-1, (x.ndim or 0) - 1)):
        return one(name, op, x)
    return swap_with_last(one(None, op, swap_with_last(x, axis)), axis, name)


@dispatch.overridable
def softmax(logits: Any, axis: Any = None, name: str | None = None) -> Tensor:
    return _along_axis("Softmax", logits, axis, name)


def log_softmax(logits: Any, axis: Any = None, name: str | None = None) -> Tensor:
    return _along_axis("LogSoftmax", logits, axis, name)
