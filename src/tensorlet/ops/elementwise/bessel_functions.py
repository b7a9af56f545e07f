"""The Bessel functions J, Y and K of orders 0 and 1: power series near zero, and other forms beyond.

Below zero, where Y and K are not real, they give an infinity, as in TensorFlow.
"""

import functools
import math
from typing import Any

import numpy as np

from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array
from tensorlet.ops.elementwise.define import derivatives, in_float64, unary
from tensorlet.ops.elementwise.series import polynomial

_TERMS = 36
# From here on, the asymptotic series of J and Y loses fewer digits than the power series.
_FAR = 13


def _series(order: int, x: Array, sign: int) -> tuple[Any, Any]:
    """J and pi Y / 2 for the sign -1. For the sign 1, I and K, which at order 0 comes negated."""
    weights = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(_TERMS)]
    harmonic = np.append(0, np.cumsum(1 / np.arange(1, _TERMS + 1)))
    digammas = (harmonic[:_TERMS] + harmonic[order : _TERMS + order]) / 2 - np.euler_gamma
    square, power = sign * x * x / 4, (x / 2) ** order
    first = power * polynomial(weights, square)
    second = np.log(x / 2) * first - power * polynomial((weights * digammas).tolist(), square)
    return first, second + sign / x if order else second


def _hankel(order: int, x: Array) -> Any:
    """J + iY, for a large x."""
    weights = np.cumprod([1, *((4 * order**2 - (2 * k - 1) ** 2) / (8 * k) for k in range(1, 2 * _FAR))])
    turn = (np.cos(x) + 1j * np.sin(x)) * np.exp(-1j * math.pi * (order / 2 + 0.25))
    return np.sqrt(2 / math.pi / x) * turn * polynomial(weights.tolist(), 1j / x)


def _j(order: int, x: Array) -> Any:
    size = np.abs(x)
    return np.where(size < _FAR, _series(order, size, -1)[0], _hankel(order, size).real) * np.sign(x) ** order


def _y(order: int, x: Array) -> Any:
    near = _series(order, x, -1)[1] * (2 / math.pi)
    return np.select([x <= 0, x < _FAR], [-np.inf, near], _hankel(order, x).imag)


def _scaled_k(order: int, x: Array) -> Any:
    """exp(x) K(x). Beyond 2 it is an integral under a bell curve, which the midpoint rule gives in full."""
    squares = ((np.arange(26) + 0.5) / 4) ** 2
    far = sum(math.exp(-s) * (1 + order * s / x) / np.sqrt(2 * x + s) for s in squares.tolist()) / 2
    return np.select([x <= 0, x < 2], [np.inf, _series(order, x, 1)[1] * (2 * order - 1) * np.exp(x)], far)


def _k(order: int, x: Array) -> Any:
    return _scaled_k(order, x) * np.exp(-x)


for _order in (0, 1):
    for _name, _function in (("J{}", _j), ("Y{}", _y), ("K{}", _k), ("K{}e", _scaled_k)):
        unary("Bessel" + _name.format(_order), "floats")(in_float64(functools.partial(_function, _order)))

derivatives("BesselJ0", lambda g, x, y: -g * raw.BesselJ1(x))
derivatives("BesselJ1", lambda g, x, y: g * (raw.BesselJ0(x) - raw.SelectV2(x == 0, 0.5, raw.DivNoNan(y, x))))
derivatives("BesselY0", lambda g, x, y: -g * raw.BesselY1(x))
derivatives("BesselY1", lambda g, x, y: g * (raw.BesselY0(x) - y / x))
derivatives("BesselK0", lambda g, x, y: -g * raw.BesselK1(x))
derivatives("BesselK1", lambda g, x, y: -g * (raw.BesselK0(x) + y / x))
derivatives("BesselK0e", lambda g, x, y: g * (y - raw.BesselK1e(x)))
derivatives("BesselK1e", lambda g, x, y: g * (y * (1 - 1 / x) - raw.BesselK0e(x)))
