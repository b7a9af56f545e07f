import numpy as np
import pytest

import tensorlet as tl
from tensorlet.compiler import cost
from tests.support.plans import Compiled, random_floats

X = random_floats(2, 9, 8)
OPEN = (None, None, 8)
READERS = {
    "first": lambda y: y[:, 0],
    "last": lambda y: y[:, -1, :],
    "first, kept": lambda y: y[:, 0:1, :],
    "last, kept": lambda y: y[..., -1:, None, 2:5],
    "first example": lambda y: y[0],
}


def normalized(x):
    mean, variance = tl.nn.moments(x, [-1], keepdims=True)
    return (x - mean) * tl.math.rsqrt(variance + 1e-5) * random_floats(8) + 1


def block(x, skipped=None):
    x = normalized((x if skipped is None else skipped) + x @ random_floats(8, 8, scale=0.3))
    x += tl.nn.gelu(x @ random_floats(8, 32, scale=0.3) + 1) @ random_floats(32, 8, scale=0.3)
    return x * tl.math.rsqrt(tl.reduce_mean(x * x, -1, keepdims=True) + 1e-5)


def work(python, **options):
    return cost.total_operations(Compiled(python, X, backend="native", **options).check().plan.program)


@pytest.mark.parametrize("reader", READERS)
def test_the_layers_before_a_reader_of_one_position_compute_only_that(reader):
    assert work(lambda x: READERS[reader](block(x))) < 0.6 * work(block)


@pytest.mark.parametrize("backend", ["native", "onnxruntime", "xla"])
@pytest.mark.parametrize("reader", READERS)
def test_open_lengths_broadcast_as_before(reader, backend):
    compiled = Compiled(lambda x, y: READERS[reader](block(x, y)), X, X, shapes=[OPEN, OPEN], backend=backend)
    for lengths in (9, 9), (1, 4), (4, 1):
        compiled.check(*(random_floats(2, length, 8, seed=seed) for seed, length in enumerate(lengths)))


@pytest.mark.parametrize("lengths", [(3, 4), (0, 0), (0, 1)])
def test_lengths_that_do_not_broadcast_or_leave_no_position_are_still_refused(lengths):
    compiled = Compiled(lambda x, y: block(x, y)[:, 0], X, X, shapes=[OPEN, OPEN], backend="native")
    with pytest.raises(tl.errors.InvalidArgumentError):
        compiled.plan.run(*(np.ones((2, length, 8), np.float32) for length in lengths))


@pytest.mark.parametrize("other", [lambda y: y, lambda y: y[:, -1], lambda y: y[:, 1], lambda y: y[:, :2]])
def test_a_reader_of_other_positions_keeps_the_layers_whole(other):
    assert work(lambda x: ((y := block(x))[:, 0], other(y))) >= work(block)


@pytest.mark.parametrize(
    "mixed",
    [
        lambda y: y - tl.reduce_mean(y, 1, keepdims=True),
        lambda y: y * random_floats(9, 1),
        lambda y: tl.matmul(y, random_floats(9, 8), transpose_a=True),
        lambda y: tl.matmul(y, y, transpose_b=True),
    ],
)
def test_ops_that_mix_or_tell_apart_the_positions_give_the_same(mixed):
    Compiled(lambda x: mixed(block(x))[:, -1], X, backend="native").check()
