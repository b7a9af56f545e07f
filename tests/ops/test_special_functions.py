"""Relative precision, which the comparison with TensorFlow does not see in small results."""

import math
import statistics

import numpy as np
import pytest

from tests.ops.samples import Case
from tests.support import oracle

TINY = 10.0 ** -np.arange(1, 30)


def run(name, x):
    return oracle.ours(name, Case(x))[0]


@pytest.mark.parametrize(("dtype", "precision"), [(np.float32, 6e-7), (np.float64, 2e-14)])
@pytest.mark.parametrize(
    ("name", "reference", "points"),
    [
        ("Erf", math.erf, np.r_[np.linspace(-7, 7, 2001), TINY, 1e30, np.inf]),
        ("Erfc", math.erfc, np.r_[np.linspace(-7, 9, 2001), TINY, 1e30]),
        ("Lgamma", math.lgamma, np.r_[np.linspace(3, 200, 500), np.linspace(-30.25, -5.25, 51), TINY, 1, 2, 1e30]),
        ("Ndtri", statistics.NormalDist().inv_cdf, np.r_[np.linspace(0.001, 0.999, 501), TINY]),
    ],
)
def test_agrees_with_the_standard_library_to_the_last_digits(name, reference, points, dtype, precision):
    x = points.astype(dtype)
    np.testing.assert_allclose(run(name, x), [reference(value) for value in x.tolist()], rtol=precision)


def test_erfc_keeps_its_digits_in_the_far_tail():
    x = np.linspace(9, 26, 300)
    np.testing.assert_allclose(run("Erfc", x), [math.erfc(value) for value in x], rtol=2e-14)


def test_erfinv_undoes_erf():
    y = np.r_[np.linspace(-0.999, 0.999, 500), TINY, 1e-300]
    np.testing.assert_allclose([math.erf(x) for x in run("Erfinv", y)], y, rtol=2e-14)


def test_erf_never_leaves_its_range():
    x = np.linspace(4, 50, 999, dtype=np.float32)
    assert run("Erf", x).max() == run("Erf", np.float32(6)) == 1


def test_digamma_obeys_its_recurrence_on_both_sides_of_zero():
    x = np.linspace(-20.1, 20.1, 100)
    np.testing.assert_allclose(run("Digamma", x + 1) - run("Digamma", x), 1 / x, atol=1e-11)
