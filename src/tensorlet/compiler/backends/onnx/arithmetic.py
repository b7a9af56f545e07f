"""Lowerings of elementwise ops, reductions and products."""

import functools
from collections.abc import Sequence

import numpy as np

from tensorlet.compiler.backends.onnx.engine import FLOAT, FLOATS, NUMBERS, lowering
from tensorlet.compiler.backends.onnx.graph import OnnxGraph, Operand, Value, int64s
from tensorlet.compiler.backends.running_sums import is_short_product, is_short_sum, sums_few_terms
from tensorlet.core import dtypes, shapes
from tensorlet.core.dtypes import DType
from tensorlet.core.facts import Fact
from tensorlet.ops.elementwise.casts import saturates
from tensorlet.ops.nn.activations import SELU_SCALE, SELU_SCALE_ALPHA
from tensorlet.proto import onnx

_SAME_NAME = {
    NUMBERS: "Abs Neg Sub Mul Less Greater",
    FLOATS: "Sqrt Exp Reciprocal Tanh Floor Ceil Round",
    FLOAT: "Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Relu Softplus Softsign IsInf",
}
_RENAMED = {
    NUMBERS: {"AddV2": "Add", "LessEqual": "LessOrEqual", "GreaterEqual": "GreaterOrEqual"},
    FLOATS: {"RealDiv": "Div", "IsNan": "IsNaN"},
    (dtypes.bool_,): {"LogicalAnd": "And", "LogicalOr": "Or", "LogicalNot": "Not"},
}
for _types, _names in [*((t, {n: n for n in names.split()}) for t, names in _SAME_NAME.items()), *_RENAMED.items()]:
    for _op, _kind in _names.items():
        lowering(_op, types=_types)(lambda g, *inputs, kind=_kind: g.op(kind, *inputs))


@lowering(
    "Equal", types=(*NUMBERS, dtypes.bool_), when=lambda x, y, *, incompatible_shape_error: incompatible_shape_error
)
def _equal(g: OnnxGraph, x: Value, y: Value) -> Operand:
    return g.op("Equal", x, y)


def _extreme(kind: str, comparison: str, g: OnnxGraph, x: Value, y: Value) -> Operand:
    # The engine's int64 Max and Min go wrong beyond 32 bits on some processors.
    return g.op("Where", g.op(comparison, x, y), x, y) if x.dtype is dtypes.int64 else g.op(kind, x, y)


lowering("Maximum", types=NUMBERS)(lambda g, x, y: _extreme("Max", "Greater", g, x, y))
lowering("Minimum", types=NUMBERS)(lambda g, x, y: _extreme("Min", "Less", g, x, y))


@lowering("Sign", types=NUMBERS)
def _sign(g: OnnxGraph, x: Value) -> Operand:
    sign = g.op("Sign", x)
    return g.op("Where", g.op("IsNaN", x), x, sign) if x.dtype.is_floating else sign


def _flushed(g: OnnxGraph, x: Value) -> Operand:
    """Gives zero for a denormal, which the C library's logarithm and power misread while denormals count as zero."""
    return g.op("Neg", g.op("Mul", x, x.number(-1)))  # The engine would drop a product with 1.


lowering("Log", types=FLOATS)(lambda g, x: g.op("Log", _flushed(g, x)))
lowering("Pow", types=FLOATS)(lambda g, x, y: g.op("Pow", _flushed(g, x), y))


@lowering("Sigmoid", types=FLOATS)
def _sigmoid(g: OnnxGraph, x: Value) -> Operand:
    """The engine's own Sigmoid has an absolute error of 1e-7, so it gives zero below -16."""
    return g.op("Reciprocal", g.op("Add", g.op("Exp", g.op("Neg", x)), x.number(1)))


@lowering("Log1p", types=FLOATS)
def _log1p(g: OnnxGraph, x: Value) -> Operand:
    """log(u) * x / (u - 1), for u = 1 + x, cancels the rounding of u."""
    u = g.op("Add", x, x.number(1))
    corrected = g.op("Mul", g.op("Log", u), g.op("Div", x, g.op("Sub", u, x.number(1))))
    is_plain = g.op("Or", g.op("Equal", u, x.number(1)), g.op("Equal", u, x.number(np.inf)))
    return g.op("Where", is_plain, x, corrected)


@lowering("Expm1", types=FLOATS)
def _expm1(g: OnnxGraph, x: Value) -> Operand:
    """(u - 1) * x / log(u), for u = exp(x), cancels the rounding of u."""
    u = g.op("Exp", x)
    plain = g.op("Sub", u, x.number(1))
    corrected = g.op("Where", g.op("Equal", u, x.number(1)), x, g.op("Mul", plain, g.op("Div", x, g.op("Log", u))))
    return g.op("Where", g.op("Less", g.op("Abs", x), x.number(0.5)), corrected, plain)


def _exponential_linear(scale: float, negative_scale: float, g: OnnxGraph, x: Value) -> Operand:
    """The engine's Elu and Selu subtract 1 from an exponential, which loses small inputs."""
    negative = g.op("Mul", _expm1(g, x), x.number(negative_scale))
    return g.op("Where", g.op("Less", x, x.number(0)), negative, g.op("Mul", x, x.number(scale)))


lowering("Elu", types=FLOAT)(functools.partial(_exponential_linear, 1, 1))
lowering("Selu", types=FLOAT)(functools.partial(_exponential_linear, SELU_SCALE, SELU_SCALE_ALPHA))


def _divides_safely(x: Fact, y: Fact) -> bool:
    """The processor traps on an integer division by zero, or of the lowest value by -1."""
    return x.dtype.is_floating or (y.value is not None and bool((y.value > 0).all()))


@lowering("FloorDiv", types=NUMBERS, when=_divides_safely)
def _floor_div(g: OnnxGraph, x: Value, y: Value) -> Operand:
    quotient = g.op("Div", x, y)
    if x.dtype.is_floating:
        return g.op("Floor", quotient)
    return g.op("Sub", quotient, g.cast(g.op("Less", x, g.op("Mul", quotient, y)), x.dtype))


@lowering("FloorMod", types=NUMBERS, when=_divides_safely)
def _floor_mod(g: OnnxGraph, x: Value, y: Value) -> Operand:
    if not x.dtype.is_floating:
        return g.op("Mod", x, y)
    rest, zero = g.op("Mod", x, y, fmod=1), x.number(0)
    rest = g.op("Where", g.op("Equal", y, zero), x.number(float("nan")), rest)  # Its own keeps a denormal divisor.
    differs = g.op("Xor", g.op("Less", rest, zero), g.op("Less", y, zero))
    return g.op("Where", g.op("And", differs, g.op("Not", g.op("Equal", rest, zero))), g.op("Add", rest, y), rest)


@lowering("SelectV2", types=(*NUMBERS, dtypes.bool_))
def _select(g: OnnxGraph, condition: Value, x: Value, y: Value) -> Operand:
    if x.dtype.is_bool:
        return g.op("Or", g.op("And", condition, x), g.op("And", g.op("Not", condition), y))
    return g.op("Where", condition, x, y)


@lowering("Cast", when=lambda x, *, Truncate, DstT: not Truncate and not (x.dtype.is_floating and DstT.is_unsigned))
def _cast(g: OnnxGraph, x: Value, *, SrcT: DType, DstT: DType) -> Operand:
    if saturates(SrcT, DstT):
        clamped = g.op("Clip", g.cast(x, dtypes.int32), np.array(DstT.min, np.int32), np.array(DstT.max, np.int32))
        return g.cast(clamped, DstT)
    return g.cast(x, DstT)


@lowering("_TlRound")
def _round(g: OnnxGraph, x: Value, *, to: DType) -> Operand:
    half = onnx.TensorProto.FLOAT16 if to is dtypes.float16 else onnx.TensorProto.BFLOAT16
    return g.cast(g.op("Cast", x, to=half), dtypes.float32)


@lowering("Relu6", types=FLOAT)
def _relu6(g: OnnxGraph, x: Value) -> Operand:
    return g.op("Clip", x, x.number(0), x.number(6))


@lowering("LeakyRelu", types=FLOAT)
def _leaky_relu(g: OnnxGraph, x: Value, *, alpha: float) -> Operand:
    return g.op("LeakyRelu", x, alpha=alpha)


@lowering("Softmax", types=FLOAT, when=lambda x: x.rank)
def _softmax(g: OnnxGraph, x: Value) -> Operand:
    if is_short_sum(x.shape[-1:]):
        return g.op("Softmax", x, axis=-1)
    powers = g.op("Exp", _minus_maximum(g, x))
    return g.op("Div", powers, _wide_reduce("ReduceSum", g, powers, [-1], True))


@lowering("LogSoftmax", types=FLOAT, when=lambda x: x.rank)
def _log_softmax(g: OnnxGraph, x: Value) -> Operand:
    shifted = _minus_maximum(g, x)
    return g.op("Sub", shifted, g.op("Log", _wide_reduce("ReduceSum", g, g.op("Exp", shifted), [-1], True)))


def _minus_maximum(g: OnnxGraph, x: Value) -> Operand:
    return g.op("Sub", x, _reduce("ReduceMax", g, x, [-1], True))


def has_known_axes(x: Fact, axes: Fact) -> bool:
    return axes.known_ints() is not None


def _has_one_axis(x: Fact, axis: Fact) -> bool:
    return axis.rank == 0 and axis.value is not None


def _axes(x: Value, axes: Value) -> list[int]:
    return sorted({shapes.axis(axis, x.rank) for axis in axes.known})


def _reduce(kind: str, g: OnnxGraph, x: Operand, axes: Sequence[int], keep_dims: bool) -> Operand:
    return g.op(kind, x, int64s(axes), keepdims=keep_dims) if axes else x


def _wide_reduce(kind: str, g: OnnxGraph, x: Operand, axes: Sequence[int], keep_dims: bool) -> Operand:
    """Reduces float32 in float64, where the engine's running sum cannot drift far enough to show."""
    return g.cast(_reduce(kind, g, g.cast(x, dtypes.float64), axes, keep_dims), dtypes.float32)


def _add_up(kind: str, g: OnnxGraph, x: Value, axes: Value, keep_dims: bool) -> Operand:
    return (_reduce if sums_few_terms(x.fact, axes.fact) else _wide_reduce)(kind, g, x, _axes(x, axes), keep_dims)


def _can_add_up(x: Fact, axes: Fact) -> bool:
    """Float64 has no wider type, so NumPy takes its long sums."""
    return has_known_axes(x, axes) and (x.dtype is not dtypes.float64 or sums_few_terms(x, axes))


@lowering("Sum", types=NUMBERS, when=_can_add_up)
def _sum(g: OnnxGraph, x: Value, axes: Value, *, keep_dims: bool) -> Operand:
    if x.dtype.is_floating:
        return _add_up("ReduceSum", g, x, axes, keep_dims)
    # The engine reduces integers through floating point, but its running sums are exact.
    total: Operand = x
    for axis in reversed(_axes(x, axes)):
        total = g.op("Gather", g.op("CumSum", total, int64s(axis)), int64s([-1] if keep_dims else -1), axis=axis)
    return total


def _can_multiply(x: Fact, axes: Fact) -> bool:
    """Integers are multiplied one by one, which suits a shape."""
    return has_known_axes(x, axes) and (x.dtype.is_floating or (x.rank == 1 and 0 < (shapes.size(x.shape) or 0) <= 8))


@lowering("Prod", types=NUMBERS, when=_can_multiply)
def _prod(g: OnnxGraph, x: Value, axes: Value, *, keep_dims: bool) -> Operand:
    if x.dtype.is_floating or not axes.known:
        return _reduce("ReduceProd", g, x, _axes(x, axes), keep_dims)
    factors = [g.op("Gather", x, int64s([index] if keep_dims else index)) for index in range(x.shape[0] or 0)]
    return functools.reduce(functools.partial(g.op, "Mul"), factors)


def _arg_extreme(kind: str, g: OnnxGraph, x: Value, axis: Value, *, output_type: DType) -> Operand:
    """TensorFlow passes over NaN."""
    worst = x.number(-np.inf if kind == "ArgMax" else np.inf) if x.dtype.is_floating else None
    numbers = x if worst is None else g.op("Where", g.op("IsNaN", x), worst, x)
    return g.cast(g.op(kind, numbers, axis=axis.known[0], keepdims=0), output_type)


for _op in ("ArgMax", "ArgMin"):
    lowering(_op, types=(dtypes.float32, dtypes.int32), when=_has_one_axis)(functools.partial(_arg_extreme, _op))


@lowering("Mean", types=FLOATS, when=_can_add_up)
def _mean(g: OnnxGraph, x: Value, axes: Value, *, keep_dims: bool) -> Operand:
    is_open = any(x.shape[axis] is None for axis in _axes(x, axes))  # The engine's mean of nothing is 0, not NaN.
    return _add_up("ReduceMean", g, g.at_least(x, [1] * x.rank) if is_open else x, axes, keep_dims)


def _reduce_extreme(kind: str, g: OnnxGraph, x: Value, axes: Value, *, keep_dims: bool) -> Operand:
    extreme = _reduce(kind, g, x, _axes(x, axes), keep_dims)
    if not x.dtype.is_floating:
        return extreme
    # The engine skips NaN. Adding up what is neither a number nor infinite brings it back.
    nans = _reduce("ReduceSum", g, g.op("Where", g.op("IsNaN", x), x, x.number(0)), _axes(x, axes), keep_dims)
    return g.op("Add", extreme, nans)


for _op in ("Max", "Min"):
    lowering(_op, types=(*FLOATS, dtypes.int32), when=has_known_axes)(
        lambda g, x, axes, *, keep_dims, kind=f"Reduce{_op}": _reduce_extreme(kind, g, x, axes, keep_dims=keep_dims)
    )


def _reduce_truth(kind: str, g: OnnxGraph, x: Value, axes: Value, keep_dims: bool) -> Operand:
    extreme = _reduce(kind, g, g.cast(x, dtypes.int32), _axes(x, axes), keep_dims)
    return g.op("Greater", extreme, np.array(0, np.int32))


lowering("All", when=has_known_axes)(lambda g, x, axes, *, keep_dims: _reduce_truth("ReduceMin", g, x, axes, keep_dims))
lowering("Any", when=has_known_axes)(lambda g, x, axes, *, keep_dims: _reduce_truth("ReduceMax", g, x, axes, keep_dims))


@lowering("Cumsum", types=NUMBERS, when=_has_one_axis)
def _cumsum(g: OnnxGraph, x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Operand:
    return g.op("CumSum", x, axis, exclusive=exclusive, reverse=reverse)


@lowering("BatchMatMulV2", types=FLOATS)
def _matmul(g: OnnxGraph, x: Value, y: Value, *, adj_x: bool, adj_y: bool) -> Operand:
    def swapped(value: Value) -> Operand:
        return g.transpose(value, [*range(value.rank - 2), value.rank - 1, value.rank - 2])

    factors = swapped(x) if adj_x else x, swapped(y) if adj_y else y
    if is_short_product([x.shape[-2 if adj_x else -1] or y.shape[-1 if adj_y else -2]]):
        return g.op("MatMul", *factors)
    return g.cast(g.op("MatMul", *(g.cast(factor, dtypes.float64) for factor in factors)), x.dtype)
