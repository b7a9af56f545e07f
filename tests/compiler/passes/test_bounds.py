import math

import numpy as np
import pytest

import tensorlet as tl
from tensorlet.compiler.passes.bounds import Bounds
from tensorlet.core import ir
from tests.support.encoders import EMBEDDING, WIDTH, WORDS, normalized
from tests.support.plans import Compiled, random_floats

IDS = np.arange(WORDS, dtype=np.int32).reshape(2, -1)


def heads(x, order):
    return tl.transpose(tl.reshape(x, [2, -1, 2, WIDTH // 2]), order)


def product_of_heads(x):
    scores = heads(x @ random_floats(WIDTH, WIDTH), [0, 2, 1, 3]) @ heads(x, [0, 2, 3, 1])
    return tl.reshape(tl.transpose(scores[..., :4], [0, 2, 1, 3]), x.shape)


STEPS = [
    *(normalized, product_of_heads, tl.nn.gelu, tl.nn.elu, tl.tanh, tl.sigmoid, tl.cos, tl.negative),
    lambda x: x @ random_floats(WIDTH, WIDTH),
    lambda x: tl.matmul(x, np.ones((WIDTH, WIDTH), np.float32), transpose_b=True),
    lambda x: x + x[..., :1],
    lambda x: x - 3,
    lambda x: tl.where(x > 0, x, -7.0),
    lambda x: tl.concat([x[..., :3] * 5, x[..., 3:]], -1),
    lambda x: tl.split(x @ random_floats(WIDTH, 20), [3, WIDTH, 9], -1)[1],
    lambda x: tl.one_hot(tl.argmax(x, -1), WIDTH, 4.0, -1.0),
    lambda x: x * x,
    lambda x: x / random_floats(WIDTH),
    lambda x: x * tl.cast(x > 0, tl.float32),
    lambda x: tl.reshape(tl.transpose(x, [0, 2, 1]), x.shape),
    lambda x: tl.tile(x[..., :1], [1, 1, WIDTH]),
]


def bound_and_peak(*steps):
    def python(ids):
        x = tl.gather(EMBEDDING, ids)
        for step in steps:
            x = step(x)
        return x

    plan = Compiled(python, IDS, backend="native").plan
    body = plan.program.body
    bounds = Bounds({node.name: node for node in body.nodes}, ir.facts_by_edge(plan.program))
    return bounds.peak(body.results[0]), np.abs(plan.run(IDS)[0]).max()


@pytest.mark.parametrize("seed", range(60))
def test_no_value_exceeds_its_bound(seed):
    bound, peak = bound_and_peak(*np.random.default_rng(seed).choice(STEPS, 3))
    assert peak <= bound * 1.0001 < math.inf


@pytest.mark.parametrize(
    "step", [tl.math.log, lambda x: 1 / x, lambda x: x / 0.0, lambda x: tl.sin(x * 1e30), lambda x: x + np.nan]
)
def test_what_may_be_infinite_or_nan_has_no_bound_even_once_it_is_normalised(step):
    assert bound_and_peak(step, normalized)[0] == math.inf


@pytest.mark.parametrize("shrink", [lambda x: x @ random_floats(WIDTH, WIDTH, scale=1e-25), lambda x: x / 3e38])
def test_what_underflows_in_a_bound_may_grow_again(shrink):
    bound, peak = bound_and_peak(lambda x: x * 100, tl.abs, shrink, *[tl.abs, lambda x: x * 1e12] * 2)
    assert 0 < peak <= bound


def test_a_very_long_chain_has_no_bound():
    assert bound_and_peak(*[tl.sin] * 1500)[0] == math.inf
