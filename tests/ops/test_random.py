"""Ops without a seed, which have no numbers of TensorFlow's to be compared with."""

import numpy as np
import pytest

from tensorlet.core import errors
from tensorlet.core.apply import raw
from tests.support import oracle


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("name", "mean", "deviation", "bound"),
    [("RandomUniform", 0.5, 12**-0.5, 1), ("RandomStandardNormal", 0, 1, 6), ("TruncatedNormal", 0, 0.8796, 2)],
)
def test_unseeded_numbers_follow_their_distribution(name, mean, deviation, bound, dtype):
    with oracle.numpy_mode():
        x = getattr(raw, name)([40_000], dtype=dtype).numpy()
    # Ten standard errors.
    assert (x.mean(), x.std()) == pytest.approx((mean, deviation), abs=deviation / 20)
    assert np.abs(x).max() < bound


def test_unseeded_numbers_differ_between_calls_and_environments():
    drawn = set()
    for _ in range(2):
        with oracle.numpy_mode():
            drawn |= {raw.RandomUniform([8], dtype="float32").numpy().tobytes() for _ in range(2)}
    assert len(drawn) == 4


def test_a_huge_shape_is_refused_before_anything_is_drawn():
    with oracle.numpy_mode(), pytest.raises(errors.ResourceExhaustedError):
        raw.RandomUniform([2**30, 2**30], dtype="float32")
