"""Functions that an integral defines: the exponential integral, Dawson's, Fresnel's and Spence's."""

import math
from typing import Any

import numpy as np

from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array
from tensorlet.ops.elementwise.define import derivatives, in_float64, unary
from tensorlet.ops.elementwise.series import polynomial

# The integral of exp(t * t) from 0 to x is x times this series in x * x.
_GAUSSIAN = [1 / (math.factorial(k) * (2 * k + 1)) for k in range(120)]

# From here on, TensorFlow gives the limit of the Fresnel integrals.
_FRESNEL_FLAT = 36974


@unary("Expint", "floats")
@in_float64
def exponential_integral(x: Array) -> Any:
    near = np.euler_gamma + np.log(x) + x * polynomial([1 / (k * math.factorial(k)) for k in range(1, 120)], x)
    far = np.exp(x) / x * polynomial([float(math.factorial(k)) for k in range(36)], 1 / x)
    return np.where(x < 40, near, far)


@unary("Dawsn", "floats")
@in_float64
def dawson(x: Array) -> Any:
    far = polynomial([float(math.prod(range(1, 2 * k, 2))) for k in range(30)], 0.5 / (x * x)) / (2 * x)
    return np.where(np.abs(x) < 6, x * np.exp(-x * x) * polynomial(_GAUSSIAN, x * x), far)


def _fresnel(x: Array) -> Any:
    """C + iS. Far from zero, what it lacks of its limit is the continued fraction of erfc."""
    size, angle = np.abs(x), 0.5j * math.pi * x * x
    fraction = z = math.sqrt(math.pi) / 2 * (1 - 1j) * size
    for k in range(40, 0, -1):
        fraction = z + k / 2 / fraction
    far = (0.5 + 0.5j) * (1 - np.where(size > _FRESNEL_FLAT, 0, np.exp(angle) / (math.sqrt(math.pi) * fraction)))
    return np.where(size < 2.5, x * polynomial(_GAUSSIAN[:50], angle), np.sign(x) * far)


unary("FresnelCos", "floats")(in_float64(lambda x: _fresnel(x).real))
unary("FresnelSin", "floats")(in_float64(lambda x: _fresnel(x).imag))


@unary("Spence", "floats")
@in_float64
def spence(x: Array) -> Any:
    """The dilogarithm of 1 - x. Two reflections bring its argument into [0, 1/2]."""
    inner = np.where(x > 1, 1 / x, x)
    least = np.minimum(inner, 1 - inner)
    series = least * polynomial([1 / k**2 for k in range(1, 48)], least)
    product = np.where(inner == 0, 0, np.log(inner) * np.log1p(-inner))
    value = np.where(inner < 0.5, math.pi**2 / 6 - product - series, series)
    return np.select([x == np.inf, x > 1], [np.nan, -value - np.log(x) ** 2 / 2], value)


derivatives("Expint", lambda g, x, y: g * raw.Exp(x) / x)
derivatives("Dawsn", lambda g, x, y: g * (1 - 2 * x * y))
derivatives("FresnelCos", lambda g, x, y: g * raw.Cos(math.pi / 2 * x * x))
derivatives("FresnelSin", lambda g, x, y: g * raw.Sin(math.pi / 2 * x * x))
derivatives("Spence", lambda g, x, y: g * raw.SelectV2(x == 1, -1.0, raw.DivNoNan(raw.Log(x), 1 - x)))
