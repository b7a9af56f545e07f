"""The incomplete gamma and beta functions and the scaled Bessel functions, on which probability distributions rest."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array
from tensorlet.ops.elementwise.define import derivatives, in_float64, pointwise, unary
from tensorlet.ops.elementwise.gamma_functions import digamma, lgamma

_MAX_TERMS = 2000
_PRECISION = 1e-15
_TINY = 1e-300
_IMAGINARY_STEP = 1e-20


def _continued_fraction(first: Array, term: Callable[[int], tuple[Any, Any]]) -> Any:
    """first + a1 / (b1 + a2 / (b2 + ...)) for `term(n) = (an, bn)`, by Lentz's method."""

    def nonzero(x: Array) -> Any:
        return np.where(x == 0, _TINY, x)

    value = upper = nonzero(first)
    lower = np.zeros_like(first)
    for n in range(1, _MAX_TERMS):
        a, b = term(n)
        upper, lower = nonzero(b + a / upper), 1 / nonzero(b + a * lower)
        factor = upper * lower
        value = value * factor
        if not (np.abs(factor.real - 1) + np.abs(factor.imag) / _IMAGINARY_STEP / 100 > _PRECISION).any():
            break
    return value


def _gamma_fraction(a: Array, x: Array, is_low: Array) -> Any:
    """The divisor of the share below x, or else above it. Each fraction gets NaN where the other converges faster."""
    low, high = np.where(is_low, x, np.nan), np.where(is_low, np.nan, x)
    below = _continued_fraction(
        np.where(is_low, a, np.nan), lambda n: ((-a - n // 2 if n % 2 else n // 2) * low, a + n)
    )
    above = _continued_fraction(high + 1 - a, lambda n: (n * (a - n), high + 2 * n + 1 - a))
    return np.where(is_low, below, above)


def _is_at_infinity(a: Array, x: Array) -> Any:
    return (a > 0) & (x >= 0) & (np.maximum(a, x) == np.inf)


def _gamma_shares(a: Array, x: Array) -> tuple[Any, Any]:
    """The shares of the gamma integral below and above x."""
    a, x = np.broadcast_arrays(np.where(a > 0, a, np.nan), x)
    is_low = x < a + 1
    share = np.exp(a * np.log(x) - x - lgamma(a)) / _gamma_fraction(a, x, is_low)
    share = np.where(_is_at_infinity(a, x), 0, share)
    # As in TensorFlow, the share below is 0 at x = 0 for any a, and where both are infinite.
    below = np.where((x == 0) | ((a == np.inf) & (x == np.inf)), 0, np.where(is_low, share, 1 - share))
    return below, np.where(is_low, 1 - share, share)


def _gamma_share_slope(a: Array, x: Array) -> Any:
    """The slope in a of the share below x. An imaginary step gives that of the fraction, with no cancellation."""
    a, x = np.broadcast_arrays(np.where(a > 0, a, np.nan), x)
    is_low = x < a + 1
    fraction = _gamma_fraction(a + _IMAGINARY_STEP * 1j, x, is_low)
    share = np.exp(a * np.log(x) - x - lgamma(a)) / fraction.real
    slope = share * (np.log(x) - digamma(a) - fraction.imag / fraction.real / _IMAGINARY_STEP)
    return np.where((x == 0) | _is_at_infinity(a, x), 0, np.where(is_low, slope, -slope))


def _gamma_sample_slope(a: Array, x: Array) -> Any:
    """How a sample x moves with a while the share below it stays: that share's slope in a over its slope in x."""
    a, x = np.broadcast_arrays(np.where(a > 0, a, np.nan), x)
    is_low = x < a + 1
    fraction = _gamma_fraction(a + _IMAGINARY_STEP * 1j, x, is_low)
    slope = x / fraction.real * (np.log(x) - digamma(a) - fraction.imag / fraction.real / _IMAGINARY_STEP)
    return np.where((x == 0) | _is_at_infinity(a, x), 0, np.where(is_low, -slope, slope))


def _beta_share(a: Array, b: Array, x: Array) -> Any:
    """The regularised incomplete beta function. Of its edge cases, the first in TensorFlow's order decides."""
    undefined = ((a == 0) & (b == 0)) | (a < 0) | (b < 0) | (x < 0) | (x > 1)
    return np.select([undefined, a == 0, b == 0, x == 0, x == 1], [np.nan, 1, 0, 0, 1], _inner_beta_share(a, b, x))


def _inner_beta_share(a: Array, b: Array, x: Array) -> Any:
    a, b, x = np.broadcast_arrays(np.where((a > 0) & (b > 0), a, np.nan), b, x)
    mirrored = x > (a + 1) / (a + b + 2)
    a, b, x = np.where(mirrored, b, a), np.where(mirrored, a, b), np.where(mirrored, 1 - x, x)

    def term(n: int) -> tuple[Any, Any]:
        m = n // 2
        return (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) * x / ((a + n - 1) * (a + n)), 1

    weight = np.exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * np.log(x) + b * np.log1p(-x))
    share = weight / (a * _continued_fraction(np.ones_like(x), term))
    return np.where(mirrored, 1 - share, share)


def _scaled_bessel(order: int, x: Array) -> Any:
    """exp(-|x|) I(x): the power series near zero, and the asymptotic one beyond."""
    size = np.abs(x)
    near = term = (size / 2) ** order
    for k in range(1, 50):
        term = term * size * size / (4 * k * (k + order))
        near = near + term
    far = term = 1 / np.sqrt(2 * math.pi * size)
    for k in range(1, 25):
        term = term * ((2 * k - 1) ** 2 - 4 * order**2) / (8 * k * size)
        far = far + term
    return np.where(size < 20, near * np.exp(-size), far) * np.sign(x) ** order


pointwise("Igamma(a: T, x: T) -> (z: T)", "T: floats")(in_float64(lambda a, x: _gamma_shares(a, x)[0]))
pointwise("Igammac(a: T, x: T) -> (z: T)", "T: floats")(in_float64(lambda a, x: _gamma_shares(a, x)[1]))
pointwise("IgammaGradA(a: T, x: T) -> (z: T)", "T: float32|float64")(in_float64(_gamma_share_slope))
pointwise("RandomGammaGrad(alpha: T, sample: T) -> (output: T)", "T: float32|float64")(in_float64(_gamma_sample_slope))
pointwise("Betainc(a: T, b: T, x: T) -> (z: T)", "T: float32|float64")(in_float64(_beta_share))
unary("BesselI0e", "floats")(in_float64(lambda x: _scaled_bessel(0, x)))
unary("BesselI1e", "floats")(in_float64(lambda x: _scaled_bessel(1, x)))
unary("BesselI0", "floats")(in_float64(lambda x: _scaled_bessel(0, x) * np.exp(np.abs(x))))
unary("BesselI1", "floats")(in_float64(lambda x: _scaled_bessel(1, x) * np.exp(np.abs(x))))


def _beta_density(a: Any, b: Any, x: Any) -> Any:
    return raw.Exp(raw.Xlogy(a - 1, x) + raw.Xlog1py(b - 1, -x) + raw.Lgamma(a + b) - raw.Lgamma(a) - raw.Lgamma(b))


def _over(y: Any, x: Any) -> Any:
    """I1(x) / x, which is a half at zero."""
    return raw.SelectV2(x == 0, 0.5, raw.DivNoNan(y, x))


def _gamma_density(a: Any, x: Any) -> Any:
    return raw.Exp(raw.Xlogy(a - 1, x) - x - raw.Lgamma(a))


derivatives("Igamma", lambda g, a, x, z: g * raw.IgammaGradA(a, x), lambda g, a, x, z: g * _gamma_density(a, x))
derivatives("Igammac", lambda g, a, x, z: -g * raw.IgammaGradA(a, x), lambda g, a, x, z: -g * _gamma_density(a, x))
derivatives("Betainc", None, None, lambda g, a, b, x, z: g * _beta_density(a, b, x))
derivatives("BesselI0", lambda g, x, y: g * raw.BesselI1(x))
derivatives("BesselI1", lambda g, x, y: g * (raw.BesselI0(x) - _over(y, x)))
derivatives("BesselI0e", lambda g, x, y: g * (raw.BesselI1e(x) - raw.Sign(x) * y))
derivatives("BesselI1e", lambda g, x, y: g * (raw.BesselI0e(x) - raw.Sign(x) * y - _over(y, x)))
