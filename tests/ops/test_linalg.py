"""Gradients through eigenvectors and singular vectors, whose signs are not unique."""

import numpy as np
import pytest
import tensorflow as tf

import tensorlet as tl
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


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("shape", [(5, 2), (2, 5)])
def test_the_gradient_of_complex_least_squares_matches_finite_differences(shape, fast):
    def loss(a, b):
        x = tl.raw_ops.MatrixSolveLs(
            matrix=tl.raw_ops.Complex(real=a[0], imag=a[1], Tout=tl.complex128),
            rhs=tl.raw_ops.Complex(real=b[0], imag=b[1], Tout=tl.complex128),
            l2_regularizer=np.float64(0.5),
            fast=fast,
        )
        return tl.abs(x + 1)

    rng = np.random.default_rng(0)
    inputs = [tl.constant(rng.normal(size=(2, *size))) for size in (shape, (shape[0], 3))]
    with tl.GradientTape() as tape:
        tape.watch(inputs)
        y = loss(*inputs)
    for index, grad in enumerate(tape.gradient(y, inputs)):
        np.testing.assert_allclose(grad, tl.check_gradient(loss, inputs, index), rtol=1e-5, atol=1e-7)
