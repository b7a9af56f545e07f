"""Arithmetic, comparisons and special functions, element by element."""

import math
from typing import Any

from tensorlet.api import arrays, dispatch
from tensorlet.api.clipping import map_values
from tensorlet.api.factories import activation, binary, name_functions, named, one, unary
from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import convert
from tensorlet.core.operators import operand_pair
from tensorlet.core.tensor import OPERATORS, Tensor
from tensorlet.runtime.constants import convert_to_tensor

__all__ = [
    "abs",
    "accumulate_n",
    "acos",
    "acosh",
    "add",
    "add_n",
    "angle",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bessel_i0",
    "bessel_i0e",
    "bessel_i1",
    "bessel_i1e",
    "betainc",
    "ceil",
    "conj",
    "cos",
    "cosh",
    "digamma",
    "divide",
    "divide_no_nan",
    "equal",
    "erf",
    "erfc",
    "erfcinv",
    "erfinv",
    "exp",
    "expm1",
    "floor",
    "floordiv",
    "floormod",
    "greater",
    "greater_equal",
    "igamma",
    "igammac",
    "imag",
    "is_finite",
    "is_inf",
    "is_nan",
    "less",
    "less_equal",
    "lgamma",
    "log",
    "log1p",
    "log_sigmoid",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "multiply_no_nan",
    "ndtri",
    "negative",
    "nextafter",
    "not_equal",
    "polygamma",
    "polyval",
    "pow",
    "real",
    "reciprocal",
    "reciprocal_no_nan",
    "rint",
    "round",
    "rsqrt",
    "scalar_mul",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softplus",
    "softsign",
    "sqrt",
    "square",
    "squared_difference",
    "subtract",
    "tan",
    "tanh",
    "truediv",
    "xdivy",
    "xlog1py",
    "xlogy",
    "zeta",
]

negative = unary("Neg")
square = unary("Square")
sqrt = unary("Sqrt")
rsqrt = unary("Rsqrt")
reciprocal = unary("Reciprocal")
exp = unary("Exp")
expm1 = unary("Expm1")
log = unary("Log")
log1p = unary("Log1p")
sin = unary("Sin")
cos = unary("Cos")
tan = unary("Tan")
asin = unary("Asin")
acos = unary("Acos")
atan = unary("Atan")
sinh = unary("Sinh")
cosh = unary("Cosh")
tanh = unary("Tanh")
asinh = unary("Asinh")
acosh = unary("Acosh")
atanh = unary("Atanh")
sigmoid = unary("Sigmoid")
erf = unary("Erf")
erfc = unary("Erfc")
erfinv = unary("Erfinv")
ndtri = unary("Ndtri")
lgamma = unary("Lgamma")
digamma = unary("Digamma")
bessel_i0 = unary("BesselI0")
bessel_i0e = unary("BesselI0e")
bessel_i1 = unary("BesselI1")
bessel_i1e = unary("BesselI1e")
floor = unary("Floor")
ceil = unary("Ceil")
round = unary("Round")
rint = unary("Rint")
is_nan = unary("IsNan")
is_inf = unary("IsInf")
is_finite = unary("IsFinite")
logical_not = unary("LogicalNot")
softplus = activation("Softplus")
softsign = activation("Softsign")

subtract = binary("Sub")
multiply = binary("Mul")
multiply_no_nan = binary("MulNoNan")
realdiv = binary("RealDiv")
floordiv = binary("FloorDiv")
floormod = binary("FloorMod")
truncatediv = binary("TruncateDiv")
truncatemod = binary("TruncateMod")
pow = binary("Pow")
maximum = binary("Maximum")
minimum = binary("Minimum")
squared_difference = binary("SquaredDifference")
xdivy = binary("Xdivy")
xlogy = binary("Xlogy")
xlog1py = binary("Xlog1py")
equal = binary("Equal")
not_equal = binary("NotEqual")
less = binary("Less")
less_equal = binary("LessEqual")
greater = binary("Greater")
greater_equal = binary("GreaterEqual")
logical_and = binary("LogicalAnd")
logical_or = binary("LogicalOr")
name_functions(globals())
mod = floormod


@dispatch.elementwise
def abs(x: Any, name: str | None = None) -> Tensor:
    return named(OPERATORS["abs"](x), name)


@dispatch.elementwise
def sign(x: Any, name: str | None = None) -> Tensor:
    x = convert(x)
    if x.dtype.is_complex:
        return one(name, "DivNoNan", x, arrays.cast(abs(x), x.dtype))
    return one(name, "Sign", x)


@dispatch.elementwise
def add(x: Any, y: Any, name: str | None = None) -> Tensor:
    if name is None:
        return OPERATORS["add"](x, y)
    x, y = operand_pair(x, y)
    return one(name, "Add" if x.dtype is dtypes.string else "AddV2", x, y)


@dispatch.overridable
def add_n(inputs: Any, name: str | None = None) -> Tensor:
    if not (inputs := list(inputs)):
        raise errors.BadValueError("add_n needs at least one tensor")
    return one(name, "AddN", inputs)


def accumulate_n(inputs: Any, shape: Any = None, tensor_dtype: Any = None, name: str | None = None) -> Tensor:
    total = add_n(inputs, name)
    total.set_shape(shapes.as_shape(shape))
    return convert_to_tensor(total, tensor_dtype)


@dispatch.elementwise
def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Any:
    def scaled(values: Tensor) -> Tensor:
        factor = convert_to_tensor(scalar, values.dtype)
        if factor.ndim != 0:
            raise errors.BadValueError(f"scalar must be a scalar, not of shape {factor.shape}")
        return multiply(factor, values, name)

    return map_values(scaled, x)


@dispatch.elementwise
def divide(x: Any, y: Any, name: str | None = None) -> Tensor:
    """As `x / y`: integers give floats."""
    return named(OPERATORS["truediv"](x, y), name)


truediv = divide


@dispatch.elementwise
def divide_no_nan(x: Any, y: Any, name: str | None = None) -> Tensor:
    """As `divide`, but zero where `y` is zero."""
    x, y = operand_pair(x, y)
    if x.dtype.is_integer and y.dtype is x.dtype:
        wide = dtypes.float32 if x.dtype.size <= 2 else dtypes.float64
        x, y = arrays.cast(x, wide), arrays.cast(y, wide)
    return one(name, "DivNoNan", x, y)


@dispatch.elementwise
def reciprocal_no_nan(x: Any, name: str | None = None) -> Tensor:
    return one(name, "DivNoNan", 1, convert(x))


@dispatch.elementwise
def logical_xor(x: Any, y: Any, name: str | None = "LogicalXor") -> Tensor:
    return one(name, "NotEqual", x, y, T=dtypes.bool_)


@dispatch.elementwise
def log_sigmoid(x: Any, name: str | None = None) -> Tensor:
    return negative(softplus(-convert(x)), name)


@dispatch.elementwise
def erfcinv(x: Any, name: str | None = None) -> Tensor:
    return multiply(ndtri(0.5 * convert(x)), -math.sqrt(0.5), name)


@dispatch.elementwise
def atan2(y: Any, x: Any, name: str | None = None) -> Tensor:
    return one(name, "Atan2", y, x)


@dispatch.elementwise
def nextafter(x1: Any, x2: Any, name: str | None = None) -> Tensor:
    return one(name, "NextAfter", x1, x2)


def igamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    return one(name, "Igamma", a, x)


def igammac(a: Any, x: Any, name: str | None = None) -> Tensor:
    return one(name, "Igammac", a, x)


def polygamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    return one(name, "Polygamma", a, x)


@dispatch.elementwise
def zeta(x: Any, q: Any, name: str | None = None) -> Tensor:
    return one(name, "Zeta", x, q)


def betainc(a: Any, b: Any, x: Any, name: str | None = None) -> Tensor:
    return one(name, "Betainc", a, b, x)


def polyval(coeffs: Any, x: Any, name: str | None = None) -> Tensor:
    """A polynomial, by Horner's rule. The coefficient of the highest power comes first."""
    if not isinstance(coeffs, list):
        raise errors.BadValueError(f"coeffs must be a list, not a {type(coeffs).__name__}")
    x = convert(x)
    total = convert(coeffs[0]) if coeffs else arrays.zeros_like(x)
    for coefficient in coeffs[1:]:
        total = convert(coefficient) + total * x
    return named(total, name)


@dispatch.elementwise
def real(input: Any, name: str | None = None) -> Tensor:
    x = convert(input)
    return one(name, "Real", x, Tout=x.dtype.real_dtype) if x.dtype.is_complex else x


@dispatch.elementwise
def imag(input: Any, name: str | None = None) -> Tensor:
    x = convert(input)
    return one(name, "Imag", x, Tout=x.dtype.real_dtype) if x.dtype.is_complex else arrays.zeros_like(x, name=name)


@dispatch.elementwise
def angle(input: Any, name: str | None = None) -> Tensor:
    x = convert(input)
    if x.dtype.is_complex:
        return one(name, "Angle", x, Tout=x.dtype.real_dtype)
    return arrays.where(x < 0, math.pi, arrays.zeros_like(x), name)


@dispatch.elementwise
def conj(x: Any, name: str | None = None) -> Tensor:
    x = convert(x)
    if not (x.dtype.is_complex or x.dtype.is_floating or x.dtype.is_integer):
        raise errors.BadTypeError(f"conj needs numbers, not {x.dtype}")
    return one(name, "Conj", x) if x.dtype.is_complex else x
