"""NumPy's elementwise functions."""

import math
from collections.abc import Callable
from typing import Any

from tensorlet.core import dtypes
from tensorlet.core.gradients import IndexedSlices
from tensorlet.core.tensor import Tensor
from tensorlet.functions.control_flow import while_loop
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import indexing
from tensorlet.keras.backend.rows import on_rows
from tensorlet.keras.backend.tensors import as_float, cast, convert_to_tensor, op, promote

_Function = Callable[..., Any]


def _float_function(name: str) -> _Function:
    return lambda x: op(name, as_float(x))


def _arithmetic(name: str, to_float: bool = False) -> _Function:
    return lambda x1, x2: op(name, *promote(x1, x2, weak=True, to_float=to_float))


def _on_common_type(name: str, to_float: bool = False) -> _Function:
    return lambda x1, x2: op(name, *promote(x1, x2, to_float=to_float))


def _logical(name: str) -> _Function:
    return lambda *operands: op(name, *(cast(x, dtypes.bool_) for x in operands))


def _countable(x: Any) -> Tensor:
    x = convert_to_tensor(x)
    return cast(x, dtypes.int32) if x.dtype.is_bool else x


arccos, arccosh, arcsin, arcsinh = map(_float_function, ("Acos", "Acosh", "Asin", "Asinh"))
arctan, arctanh, cos, cosh = map(_float_function, ("Atan", "Atanh", "Cos", "Cosh"))
sin, sinh, tan, tanh = map(_float_function, ("Sin", "Sinh", "Tan", "Tanh"))
ceil, floor, exp, expm1 = map(_float_function, ("Ceil", "Floor", "Exp", "Expm1"))
log, log1p, reciprocal, i0 = map(_float_function, ("Log", "Log1p", "Reciprocal", "BesselI0"))
sqrt = on_rows(_float_function("Sqrt"))
subtract, maximum, minimum, power = map(_arithmetic, ("Sub", "Maximum", "Minimum", "Pow"))
divide = true_divide = on_rows(_arithmetic("RealDiv", to_float=True))
divide_no_nan = _arithmetic("DivNoNan", to_float=True)
arctan2 = _on_common_type("Atan2", to_float=True)
equal, not_equal, less, less_equal = map(_on_common_type, ("Equal", "NotEqual", "Less", "LessEqual"))
greater, greater_equal = map(_on_common_type, ("Greater", "GreaterEqual"))
bitwise_and, bitwise_or, bitwise_xor = map(_on_common_type, ("BitwiseAnd", "BitwiseOr", "BitwiseXor"))
logical_and, logical_or, logical_xor, logical_not = map(_logical, ("LogicalAnd", "LogicalOr", "NotEqual", "LogicalNot"))
_scale = on_rows(_arithmetic("Mul"))


def multiply(x1: Any, x2: Any) -> Any:
    return _scale(x2, x1) if isinstance(x2, IndexedSlices) else _scale(x1, x2)


def add(x1: Any, x2: Any) -> Tensor:
    x1, x2 = promote(x1, x2, weak=True)
    if x1.dtype is dtypes.string:
        return op("Add", x1, x2)
    # Layers add their biases with this function, and readers of an exported graph look for BiasAdd.
    channels = x1.shape[-1] if x1.dtype.is_floating and (x1.ndim or 0) > 1 else None
    if channels and x2.ndim in (1, x1.ndim) and x2.shape == (*[1] * (x2.ndim - 1), channels):
        return op("BiasAdd", x1, x2 if x2.ndim == 1 else op("Reshape", x2, [channels]))
    return op("AddV2", x1, x2)


def floor_divide(x1: Any, x2: Any) -> Tensor:
    x1, x2 = promote(x1, x2, weak=True)
    if not x1.dtype.is_floating:
        return x1 // x2
    # Rounding the quotient down would make 1.0 // 0.1 ten, although the remainder says that it is nine.
    x, y = tensors.widened(x1), tensors.widened(x2)
    whole = op("Round", (x - x % y) / y)
    return op("StopGradient", cast(op("SelectV2", y == 0, x / y, whole), x1.dtype))


def mod(x1: Any, x2: Any) -> Tensor:
    return op("FloorMod", *map(_countable, promote(x1, x2)))


@on_rows
def absolute(x: Any) -> Tensor:
    x = convert_to_tensor(x)
    return x if x.dtype.is_unsigned or x.dtype.is_bool else x.__abs__()


abs = absolute


@on_rows
def negative(x: Any) -> Tensor:
    return op("Neg", convert_to_tensor(x))


@on_rows
def square(x: Any) -> Tensor:
    return op("Square", _countable(x))


def sign(x: Any) -> Tensor:
    x = convert_to_tensor(x)
    return cast(x != 0, x.dtype) if x.dtype.is_unsigned else op("Sign", x)


def signbit(x: Any) -> Tensor:
    x = convert_to_tensor(x)
    if x.dtype.is_floating:
        x = op("Bitcast", cast(x, dtypes.float32), type=dtypes.int32)
    return _countable(x) < 0


def copysign(x1: Any, x2: Any) -> Tensor:
    x1, x2 = promote(x1, x2, to_float=True)
    return op("SelectV2", signbit(x2), -absolute(x1), absolute(x1))


@on_rows
def clip(x: Any, x_min: Any, x_max: Any) -> Tensor:
    x = _countable(x)
    return op("Maximum", op("Minimum", x, cast(x_max, x.dtype)), cast(x_min, x.dtype))


def round(x: Any, decimals: int = 0) -> Tensor:
    x = convert_to_tensor(x)
    if x.dtype.is_integer and decimals >= 0:
        return x
    if not decimals:
        return op("Round", x)
    return cast(op("Round", as_float(x) * 10.0**decimals) / 10.0**decimals, x.dtype)


def trunc(x: Any) -> Tensor:
    x = convert_to_tensor(x)
    return op("SelectV2", x < 0, ceil(x), floor(x)) if x.dtype.is_floating else x


def log2(x: Any) -> Tensor:
    return log(x) / math.log(2)


def log10(x: Any) -> Tensor:
    return log(x) / math.log(10)


def _log_of_sum(x1: Any, x2: Any, log_base: float) -> Tensor:
    x1, x2 = promote(x1, x2, to_float=True)
    is_ordinary = isfinite(x1) & isfinite(x2)
    # Infinities are kept out of the arithmetic, where they would turn the other elements' gradients into NaN.
    a, b = (op("SelectV2", is_ordinary, x, 0) for x in (x1, x2))
    shift = op("StopGradient", maximum(a, b))
    ordinary = shift + log(exp((a - shift) * log_base) + exp((b - shift) * log_base)) / log_base
    return where(is_ordinary, ordinary, where(isnan(x1) | isnan(x2), x1 + x2, maximum(x1, x2)))


def logaddexp(x1: Any, x2: Any) -> Tensor:
    return _log_of_sum(x1, x2, 1.0)


def logaddexp2(x1: Any, x2: Any) -> Tensor:
    return _log_of_sum(x1, x2, math.log(2))


def sinc(x: Any) -> Tensor:
    angle = as_float(x) * math.pi
    return op("SelectV2", angle == 0, 1, sin(angle) / angle)


def heaviside(x1: Any, x2: Any) -> Tensor:
    x1, x2 = promote(x1, x2, to_float=True)
    return op("SelectV2", x1 == 0, x2, op("SelectV2", isnan(x1), x1, cast(x1 > 0, x1.dtype)))


def ldexp(x1: Any, x2: Any) -> Tensor:
    x, exponent = as_float(x1), convert_to_tensor(x2)
    if not exponent.dtype.is_integer:
        raise TypeError(f"the exponents of `ldexp` must be integers, not {exponent.dtype}")
    factor = op("Pow", 2, cast(exponent, x.dtype))
    return op("SelectV2", isinf(x) | (isinf(factor) & (x == 0)), x, x * factor)


def nextafter(x1: Any, x2: Any) -> Tensor:
    x, goal = promote(x1, x2, to_float=True)
    if x.dtype.size > 2:
        return op("NextAfter", x, goal)
    # Floats of one sign are ordered as their bits are. A zero first takes the sign of the goal.
    start = op("SelectV2", x == 0, op("SelectV2", goal < 0, cast(-0.0, x.dtype), 0), x)
    grows = cast(logical_xor(goal > x, signbit(start)), dtypes.int16)
    moved = op("Bitcast", op("Bitcast", start, type=dtypes.int16) + (2 * grows - 1), type=x.dtype)
    return op("SelectV2", isnan(x) | isnan(goal), math.nan, op("SelectV2", equal(x, goal), goal, moved))


def _shift(name: str) -> _Function:
    return lambda x, y: op(name, *promote(x, y, weak=True))


bitwise_left_shift = left_shift = _shift("LeftShift")
bitwise_right_shift = right_shift = _shift("RightShift")


def bitwise_invert(x: Any) -> Tensor:
    return ~convert_to_tensor(x)


bitwise_not = bitwise_invert


def _test(test: Callable[[Tensor], Tensor], otherwise: bool) -> _Function:
    """A test of floats, whose answer for any other type is known."""

    def function(x: Any) -> Tensor:
        x = convert_to_tensor(x)
        return test(x) if x.dtype.is_floating else op("Fill", op("Shape", x), otherwise)

    return function


isfinite = _test(lambda x: op("IsFinite", x), otherwise=True)
isinf = _test(lambda x: op("IsInf", x), otherwise=False)
isnan = _test(lambda x: op("IsNan", x), otherwise=False)
isposinf = _test(lambda x: x == math.inf, otherwise=False)
isneginf = _test(lambda x: x == -math.inf, otherwise=False)


def isclose(x1: Any, x2: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Tensor:
    x1, x2 = promote(x1, x2)
    close = equal(x1, x2)
    if x1.dtype.is_floating:
        close |= isfinite(x1) & isfinite(x2) & (absolute(x1 - x2) <= atol + rtol * absolute(x2))
    return close | (isnan(x1) & isnan(x2)) if equal_nan else close


def nan_to_num(x: Any, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Tensor:
    x = result = convert_to_tensor(x)
    if x.dtype.is_floating:
        limits = [x.dtype.max if posinf is None else posinf, x.dtype.min if neginf is None else neginf]
        for test, value in zip((isnan, isposinf, isneginf), (nan, *limits), strict=True):
            result = op("SelectV2", test(x), cast(value, x.dtype), result)
    return result


def real(x: Any) -> Tensor:
    x = convert_to_tensor(x)
    return op("Real", x, Tout=x.dtype.real_dtype) if x.dtype.is_complex else x


def imag(x: Any) -> Tensor:
    x = convert_to_tensor(x)
    return op("Imag", x, Tout=x.dtype.real_dtype) if x.dtype.is_complex else op("ZerosLike", x)


def isreal(x: Any) -> Tensor:
    return _countable(imag(x)) == 0


def conjugate(x: Any) -> Tensor:
    x = convert_to_tensor(x)
    return op("Conj", x) if x.dtype.is_complex else x


conj = conjugate


def copy(x: Any) -> Tensor:
    return op("Identity", convert_to_tensor(x))


def where(condition: Any, x1: Any = None, x2: Any = None) -> Any:
    if (x1 is None) != (x2 is None):
        raise ValueError("`where` needs both `x1` and `x2`, or neither")
    if x1 is None:
        return indexing.nonzero(condition)
    return op("SelectV2", cast(condition, dtypes.bool_), *promote(x1, x2, weak=True))


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Tensor:
    *choices, result = promote(*choicelist, default, weak=True)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        result = where(condition, choice, result)
    return result


def lcm(x1: Any, x2: Any) -> Tensor:
    x1, x2 = map(absolute, promote(x1, x2))
    return x1 * (x2 // maximum(gcd(x1, x2), 1))


def gcd(x1: Any, x2: Any) -> Tensor:
    x1, x2 = map(absolute, promote(x1, x2))
    if not x1.dtype.is_integer:
        raise TypeError(f"`gcd` and `lcm` take integers, not {x1.dtype}")

    def euclid(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        return where(b == 0, a, b), a % maximum(b, 1)

    start = x1 + op("ZerosLike", x2), x2 + op("ZerosLike", x1)
    return while_loop(lambda a, b: op("Any", op("Reshape", b != 0, [-1]), 0), euclid, start)[0]
