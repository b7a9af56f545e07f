"""Ops without a seed, which have no numbers of TensorFlow's to be compared with."""

import numpy as np
import pytest

import tensorlet as tl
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


@pytest.mark.parametrize(
    ("draw", "mean", "variance"),
    [
        (lambda shape: raw.RandomGamma(shape, 0.5), 0.5, 0.5),
        (lambda shape: raw.RandomGamma(shape, 9.0), 9, 9),
        (lambda shape: raw.RandomPoissonV2(shape, 3.0), 3, 3),
        (lambda shape: raw.RandomPoisson(shape, 40.0), 40, 40),
        (lambda shape: raw.ParameterizedTruncatedNormal(shape, 0.0, 1.0, 0.0, np.inf), 0.7979, 0.3634),
    ],
)
def test_unseeded_numbers_follow_their_parameters(draw, mean, variance):
    with oracle.numpy_mode():
        x = draw([20_000]).numpy()
    assert x.mean() == pytest.approx(mean, abs=variance**0.5 / 15)
    assert x.var() == pytest.approx(variance, rel=0.25)


def test_parameters_that_accept_no_sample_end_the_call():
    with oracle.numpy_mode():
        assert np.isnan(raw.RandomPoissonV2([1], np.nan, dtype="float32").numpy())
        assert np.isnan(raw.StatelessRandomBinomial([1], [1, 2], np.nan, 0.3, dtype="float32").numpy())
        with pytest.raises(errors.InvalidArgumentError, match="output type"):
            raw.RandomPoissonV2([1], 1e12, dtype="int32")


def test_the_mean_of_gamma_numbers_grows_as_alpha_does():
    alpha = tl.constant([0.5, 4.0])
    with tl.GradientTape() as tape:
        tape.watch(alpha)
        mean = tl.reduce_mean(raw.RandomGamma([4000], alpha, seed=1), 0)
    np.testing.assert_allclose(tape.gradient(mean, alpha), 1, rtol=0.05)


@pytest.mark.parametrize("noise", ["uniform", "gaussian"])
def test_a_glimpse_has_noise_like_the_image_only_outside_it(noise):
    image = np.arange(1, 17, dtype=np.float32).reshape(1, 4, 4, 1)
    attrs = {"centered": False, "normalized": False, "uniform_noise": False, "noise": noise}
    with oracle.numpy_mode():
        glimpse = raw.ExtractGlimpseV2(image, [6, 6], [[0.0, 0.0]], **attrs).numpy()
    np.testing.assert_array_equal(glimpse[:, :4, :4], image)
    assert 1 <= glimpse[:, 4:].min() < glimpse[:, 4:].max() <= 16


@pytest.mark.parametrize("deterministic", [False, True])
def test_unseeded_fractional_pools_keep_their_cells_only_if_deterministic(deterministic):
    x, attrs = np.zeros((1, 200, 2, 1), np.float32), {"pooling_ratio": [1, 1.5, 1, 1], "deterministic": deterministic}
    with oracle.numpy_mode():
        first, second = (raw.FractionalMaxPool(x, **attrs)[1].numpy() for _ in range(2))
    assert np.array_equal(first, second) == deterministic
