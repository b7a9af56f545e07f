"""Lowerings of elementwise ops, reductions and products."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlet.compiler.backends.running_sums import is_short_product
from tensorlet.compiler.backends.xla.table import (
    COMPLEX,
    FLOATS,
    INTEGERS,
    NUMBERS,
    REALS,
    SIGNED,
    Value,
    XlaBuilder,
    are_inline,
    ints,
    lowering,
    sizes,
    widened,
)
from tensorlet.core import dtypes
from tensorlet.core.dtypes import DType
from tensorlet.core.facts import Fact
from tensorlet.ops.elementwise.casts import saturates


def _opaque(x: Value) -> Value:
    """Gives x, hidden from XLA's algebra but not from its fusion.

    That algebra holds only for finite numbers: it turns log(exp(x)) into x, and a product with a mask into a choice.
    """
    info = jnp.finfo(x.dtype)
    return lax.reduce_precision(x, info.nexp, info.nmant)


def _divide(x: Value, y: Value) -> Value:
    """XLA multiplies by the reciprocal of a constant or broadcast divisor, so this one is made to depend on x."""
    return _opaque(x / jnp.where(jnp.isnan(x), x, y))


def _softplus(x: Value) -> Value:
    return jnp.maximum(x, 0) + jnp.log1p(jnp.exp(-jnp.abs(x)))


_POINTWISE: dict[tuple[DType, ...], dict[str, Any]] = {
    NUMBERS: {"AddV2": jnp.add, "Sub": jnp.subtract, "Mul": jnp.multiply, "Neg": jnp.negative},
    REALS: {
        "Abs": jnp.abs,
        "Sign": jnp.sign,
        "Maximum": jnp.maximum,
        "Minimum": jnp.minimum,
        "Less": jnp.less,
        "LessEqual": jnp.less_equal,
        "Greater": jnp.greater,
        "GreaterEqual": jnp.greater_equal,
        "Relu": lambda x: jnp.maximum(x, 0),
        "Relu6": lambda x: jnp.clip(x, 0, 6),
    },
    FLOATS: {
        "RealDiv": _divide,
        "Reciprocal": lambda x: _opaque(1 / _opaque(x)),
        # The C library would misread a denormal, which compares as zero.
        "Pow": lambda x, y: _opaque(jnp.power(jnp.where(x == 0, jnp.copysign(jnp.zeros_like(x), x), x), y)),
        "Sqrt": lambda x: jnp.sqrt(_opaque(x)),
        "Rsqrt": lax.rsqrt,
        "Exp": lambda x: _opaque(jnp.exp(x)),
        "Expm1": jnp.expm1,
        "Log": jnp.log,
        "Log1p": jnp.log1p,
        "Sin": jnp.sin,
        "Cos": jnp.cos,
        "Tan": jnp.tan,
        "Asin": jnp.arcsin,
        "Acos": jnp.arccos,
        "Atan": jnp.arctan,
        "Atan2": jnp.arctan2,
        "Sinh": jnp.sinh,
        "Cosh": jnp.cosh,
        "Tanh": jnp.tanh,
        "Asinh": jnp.arcsinh,
        "Acosh": jnp.arccosh,
        "Atanh": jnp.arctanh,
        "Erf": lax.erf,
        "Erfc": lax.erfc,
        "Floor": jnp.floor,
        "Ceil": jnp.ceil,
        "Round": jnp.rint,
        "IsNan": jnp.isnan,
        "IsInf": jnp.isinf,
        "Sigmoid": jax.nn.sigmoid,
        "Elu": jax.nn.elu,
        "Selu": jax.nn.selu,
        "Softplus": _softplus,
    },
    INTEGERS: {
        "BitwiseAnd": jnp.bitwise_and,
        "BitwiseOr": jnp.bitwise_or,
        "BitwiseXor": jnp.bitwise_xor,
        "Invert": jnp.invert,
    },
    (dtypes.bool_,): {"LogicalAnd": jnp.logical_and, "LogicalOr": jnp.logical_or, "LogicalNot": jnp.logical_not},
    COMPLEX: {"Conj": jnp.conj},
}
for _types, _functions in _POINTWISE.items():
    for _op, _function in _functions.items():
        lowering(_op, types=_types)(lambda b, *inputs, function=_function: function(*map(widened, inputs)))

for _op, _function in (("Real", jnp.real), ("Imag", jnp.imag), ("ComplexAbs", jnp.abs)):
    lowering(_op, when=lambda x, *, Tout: x.dtype.real_dtype is Tout)(lambda b, x, function=_function: function(x))
lowering("Complex", when=lambda x, y, *, Tout: Tout.real_dtype is x.dtype)(
    lambda b, x, y: lax.complex(*jnp.broadcast_arrays(x, y))
)


def _can_broadcast(x: Fact, y: Fact) -> bool:
    return all(m == n or 1 in (m, n) for m, n in zip(reversed(x.shape or ()), reversed(y.shape or ()), strict=False))


lowering("Equal", when=_can_broadcast)(lambda b, x, y: jnp.equal(x, y))
lowering("SelectV2")(lambda b, condition, x, y: jnp.where(condition, x, y))
lowering("LeakyRelu", types=FLOATS)(lambda b, x, *, alpha: jnp.where(x > 0, x, jnp.multiply(x, alpha)))
lowering("Softmax", types=FLOATS, when=lambda x: x.rank)(lambda b, x: jax.nn.softmax(widened(x)))
lowering("LogSoftmax", types=FLOATS, when=lambda x: x.rank)(lambda b, x: jax.nn.log_softmax(widened(x)))


@lowering("Cast", when=lambda x, *, Truncate: not Truncate)
def _cast(b: XlaBuilder, x: Value, *, SrcT: DType, DstT: DType) -> Value:
    x = jnp.asarray(x).real if SrcT.is_complex and not DstT.is_complex else jnp.asarray(x)
    if saturates(SrcT, DstT):
        # XLA saturates by itself, but a processor takes NaN and all that is beyond int32 for the least integer.
        x = jnp.where(widened(x) < 2.0**31, x, -jnp.inf)
    elif DstT.is_integer and DstT.size < 8 and DstT is not dtypes.int32 and not (SrcT.is_integer or SrcT.is_bool):
        x = x.astype(jnp.int64)  # XLA saturates, where a processor wraps around.
    return _opaque(x.astype(DstT.numpy)) if SrcT.is_bool and DstT.is_floating else x.astype(DstT.numpy)


def _is_float(x: Value) -> bool:
    return bool(jnp.issubdtype(x.dtype, jnp.floating))


def _divisor(b: XlaBuilder, y: Value) -> Value:
    """Gives y, but leaves the call to NumPy if it holds a zero, as which a denormal counts."""
    if not (isinstance(y, np.ndarray) and y.all()):
        b.fail_if(y == 0)
    return y


def _rounded_quotient(x: Value, y: Value) -> Value:
    """A GPU's division of float32 is approximate, which can put a whole quotient just below its value."""
    return _divide(jnp.asarray(x, jnp.float64), jnp.asarray(y, jnp.float64)).astype(x.dtype)


@lowering("FloorDiv", types=REALS)
def _floor_div(b: XlaBuilder, x: Value, y: Value) -> Value:
    return jnp.floor(_rounded_quotient(x, y)) if _is_float(x) else jnp.floor_divide(x, _divisor(b, y))


lowering("FloorMod", types=REALS)(lambda b, x, y: jnp.mod(x, _divisor(b, y)))
lowering("Mod", "TruncateMod", types=REALS)(lambda b, x, y: jnp.fmod(x, _divisor(b, y)))
lowering("TruncateDiv", types=SIGNED)(lambda b, x, y: lax.div(*jnp.broadcast_arrays(x, _divisor(b, y))))


def _has_known_axes(x: Fact, axes: Fact) -> bool:
    return are_inline(axes)


def _has_one_axis(x: Fact, axis: Fact) -> bool:
    return (
        are_inline(axis) and axis.rank == 0 and bool(x.rank) and -(x.rank or 0) <= (axis.scalar() or 0) < (x.rank or 0)
    )


def _reduce(function: Any, b: XlaBuilder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    return function(widened(x), tuple(ints(axes)), keepdims=keep_dims)


for _op, _function, _types in (
    ("Sum", functools.partial(jnp.sum, promote_integers=False), NUMBERS),
    ("Prod", functools.partial(jnp.prod, promote_integers=False), REALS),
    ("Mean", jnp.mean, FLOATS),
    ("Max", jnp.max, REALS),
    ("Min", jnp.min, REALS),
    ("All", jnp.all, (dtypes.bool_,)),
    ("Any", jnp.any, (dtypes.bool_,)),
):
    lowering(_op, types=_types, when=_has_known_axes)(functools.partial(_reduce, _function))


def _arg_extreme(find: Any, worst: float, b: XlaBuilder, x: Value, axis: Value) -> Value:
    """TensorFlow passes over NaN."""
    return find(jnp.where(jnp.isnan(x), worst, x) if _is_float(x) else x, int(axis))


lowering("ArgMax", types=REALS, when=_has_one_axis)(functools.partial(_arg_extreme, jnp.argmax, -math.inf))
lowering("ArgMin", types=REALS, when=_has_one_axis)(functools.partial(_arg_extreme, jnp.argmin, math.inf))


def _accumulate(
    scan: Any, neutral: int, b: XlaBuilder, x: Value, axis: Value, *, exclusive: bool, reverse: bool
) -> Value:
    along = int(axis) % x.ndim
    if exclusive:
        shift = [((-1, 1, 0) if reverse else (1, -1, 0)) if n == along else (0, 0, 0) for n in range(x.ndim)]
        x = lax.pad(x, np.array(neutral, x.dtype), shift)
    return scan(x, along, reverse=reverse)


# TensorFlow rounds each running total to half precision, which a parallel scan cannot imitate.
_SCANNED = (dtypes.float32, dtypes.float64, *INTEGERS)
lowering("Cumsum", types=_SCANNED, when=_has_one_axis)(functools.partial(_accumulate, lax.cumsum, 0))
lowering("Cumprod", types=_SCANNED, when=_has_one_axis)(functools.partial(_accumulate, lax.cumprod, 1))


@lowering("TopKV2", types=REALS, when=lambda x, k: are_inline(k) and k.rank == 0 and x.rank)
def _top_k(b: XlaBuilder, x: Value, k: Value) -> list[Value]:
    if not _is_float(x):
        return list(lax.top_k(x, int(k)))
    b.fail_if(jnp.isnan(x))  # XLA ranks NaN first, and -0 below 0.
    indices = lax.top_k(jnp.where(x == 0, 0, x), int(k))[1]
    return [jnp.take_along_axis(x, indices, -1), indices]


@lowering("BatchMatMulV2", types=(*FLOATS, *COMPLEX, dtypes.int32, dtypes.int64))
def _matmul(b: XlaBuilder, x: Value, y: Value, *, adj_x: bool, adj_y: bool) -> Value:
    x, y = (jnp.conj(jnp.swapaxes(m, -1, -2)) if adjoint else m for m, adjoint in ((x, adj_x), (y, adj_y)))
    if b.platform == "cpu" and _is_float(x) and not is_short_product(x.shape[-1:]):
        x, y = (jnp.asarray(factor, jnp.float64) for factor in (x, y))
    return jnp.matmul(x, y, precision=b.precision)


@lowering("RFFT", when=lambda x, length, *, Tcomplex: are_inline(length) and Tcomplex.real_dtype is x.dtype)
def _real_fft(b: XlaBuilder, x: Value, length: Value, *, out: Sequence[Fact]) -> Value:
    (count,) = ints(length)
    if count > x.shape[-1]:
        b.fail_if(True)
    return jnp.fft.rfft(x, count).reshape(sizes(out))


lowering("FFT", when=lambda x: x.rank)(lambda b, x: jnp.fft.fft(x))
lowering("IFFT", when=lambda x: x.rank)(lambda b, x: jnp.fft.ifft(x))
