"""Fused elementwise ops: any graph of them with any broadcasting, and the accuracy of each function."""

import numpy as np
import pytest
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorlet.core import dtypes
from tensorlet.core.apply import apply, raw
from tests.compiler.backends.native.support import (
    assert_matches_numpy,
    instructions_of,
    kernels_of,
    numbers,
    run_natively,
)

# All are exactly rounded, so fusing them must change no bit.
STEPS = [
    lambda x, y: x + y,
    lambda x, y: x - y,
    lambda x, y: x * y,
    lambda x, y: x * 0.5,
    raw.Maximum,
    lambda x, y: abs(x),
    lambda x, y: raw.SelectV2(x < y, y, -x),
    lambda x, y: raw.Cast(raw.Cast(x, DstT=dtypes.float64) * 3, DstT=dtypes.float32),
    lambda x, y: raw.Cast((x > 0) & (y > 0), DstT=dtypes.float32),
    lambda x, y: raw.ReverseV2(x, [-1]),
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from([1, 2, 3, 7, 16, 33, 300, 700]), min_size=1, max_size=4), st.data())
def test_any_graph_gives_numpys_bits(sizes, data):
    while np.prod(sizes) > 200_000:
        sizes.remove(max(sizes))
    shapes = st.tuples(*(st.sampled_from([size, size, 1]) for size in sizes))
    arrays = [
        numbers(shape[data.draw(st.integers(0, len(sizes) - 1)) :], seed=seed)
        for seed, shape in enumerate(data.draw(st.lists(shapes, min_size=1, max_size=20)))
    ]
    picks = st.integers(0, 8)
    steps = data.draw(st.lists(st.tuples(st.sampled_from(STEPS), picks, st.integers(0, 60)), min_size=1, max_size=60))
    kept = data.draw(st.lists(picks, max_size=8))

    def python(*values):
        values = [-x for x in values]
        for step, first, second in steps:
            values.append(step(values[~first % len(values)], values[second % len(values)]))
        return [values[~index % len(values)] for index in (0, *kept)]

    assert_matches_numpy(python, *arrays)


def test_a_chain_of_ops_is_one_instruction():
    x = numbers((4, 8))
    assert kernels_of(lambda x, y: [square := x * x, raw.Tanh(square + y) / 2], x, x) == ["pointwise"]


FUNCTIONS = {
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Log": np.log,
    "Log1p": np.log1p,
    "Tanh": np.tanh,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softplus": lambda x: np.maximum(x, 0) + np.log1p(np.exp(-abs(x))),
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Erf": lambda x: scipy.special.erf(x.astype(np.float64)),
    "Erfc": lambda x: scipy.special.erfc(x.astype(np.float64)),
}


@pytest.mark.parametrize("op", FUNCTIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_function_keeps_its_relative_accuracy_over_its_whole_range(op, dtype):
    info = np.finfo(dtype)
    edge = np.log(info.max)
    x = np.concatenate([np.geomspace(info.tiny * 4, info.max / 2, 4001), np.linspace(0, 1.1 * edge, 20001)])
    x = np.concatenate([x, -x, [np.nan, np.inf, -np.inf, 1, -1, edge * (1 - 1e-5)]]).astype(dtype)
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[op](x.astype(np.longdouble)).astype(dtype)
    [got] = run_natively(lambda x: apply(op, x), x)
    # The square in erfc's exponent is rounded, as is its argument in any model.
    units = 5 + (op == "Erfc") * np.minimum(abs(np.nan_to_num(x)), 30) ** 2
    is_finite = np.isfinite(expected)
    np.testing.assert_array_equal(got[~is_finite], expected[~is_finite])
    errors = abs(got[is_finite] - expected[is_finite])
    assert (errors <= (units * info.eps * abs(expected))[is_finite] + 2 * info.tiny).all()


def test_a_shift_that_is_read_on_both_sides_of_a_product_is_not_stored():
    def python(x, mean, weights):
        centered = x - mean
        scale = raw.Sum(centered * centered, [0])
        return centered * raw.Sum(raw.MatMul(x * scale, weights), [0])

    arrays = numbers((600, 16)), numbers((16,)), numbers((16, 16))
    assert_matches_numpy(python, *arrays, tolerance=1e-5)
    first = instructions_of(python, *arrays)[0]
    assert (first.kernel, first.args[2]) == ("reduce_pointwise", False)
    assert len(first.outputs) == 2
