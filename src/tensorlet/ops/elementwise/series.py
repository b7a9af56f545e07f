"""Evaluating polynomials."""

from collections.abc import Sequence
from typing import Any

from tensorlet.core.dtypes import Array


def polynomial(coefficients: Sequence[float], x: Array) -> Any:
    """Horner's rule, from the constant term up. Unlike NumPy's it works in place and keeps float32."""
    total = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total += coefficient
        total *= x
    total += coefficients[0]
    return total
