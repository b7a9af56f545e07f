"""Gradients through eigenvectors and singular vectors, whose signs are not unique."""

import numpy as np
import pytest
import tensorflow as tf

from tensorlet.core import registry
from tensorlet.core.apply import bind
from tensorlet.core.gradients import Call
from tests.support import oracle


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize(
    ("name", "size", "attrs"),
    [
        ("SelfAdjointEigV2", (4, 4), {}),
        *(("Svd", size, {"full_matrices": full}) for size in ((3, 3), (3, 4), (4, 3)) for full in (False, True)),
        ("Svd", (5, 2), {}),
    ],
)
def test_rule_gives_tensorflows_gradient_at_tensorflows_vectors(name, size, attrs, dtype):
    rng = np.random.default_rng(0)

    def draw(shape, imaginary=True):
        return rng.normal(size=shape) + (1j * rng.normal(size=shape) if imaginary and dtype is np.complex128 else 0)

    x = tf.constant(draw((2, *size)))
    with tf.GradientTape() as tape:
        tape.watch(x)
        outputs = list(oracle.their_call(name, [x], attrs))
    seeds = [draw(output.shape, imaginary=index > 0).astype(dtype) for index, output in enumerate(outputs)]
    expected = tape.gradient(outputs, x, list(map(tf.constant, seeds))).numpy()

    op = registry.lookup(name)
    with oracle.numpy_mode():
        inputs, complete = bind(op, [oracle.host_tensor(x.numpy())], attrs)
        call = Call(op, inputs, complete, [oracle.host_tensor(output.numpy()) for output in outputs], [True])
        got = op.gradient.rule(call, *map(oracle.host_tensor, seeds)).numpy()
    oracle.assert_same_array(got, expected)
