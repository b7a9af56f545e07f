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


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x: tl.raw_ops.MatrixSquareRoot(input=x + 4 * np.eye(3)), (3, 3)),
        (lambda x: tl.raw_ops.TridiagonalSolve(diagonals=x, rhs=np.ones((4, 2), complex)), (3, 4)),
        (lambda x: tl.raw_ops.BandedTriangularSolve(matrix=x, rhs=np.ones((4, 2), complex)), (1, 4)),
        (lambda x: tl.abs(tl.raw_ops.Eig(input=x, Tout=tl.complex128)[1]) ** 3, (3, 3)),
    ],
)
def test_complex_gradients_match_finite_differences(function, shape):
    def loss(x):
        return tl.abs(function(tl.raw_ops.Complex(real=x[0], imag=x[1], Tout=tl.complex128)) + 1)

    x = tl.constant(np.random.default_rng(0).normal(size=(2, *shape)))
    with tl.GradientTape() as tape:
        tape.watch(x)
        y = loss(x)
    np.testing.assert_allclose(tape.gradient(y, x), tl.check_gradient(loss, [x], 0), rtol=1e-5, atol=1e-6)


def test_a_real_matrix_has_tensorflows_eigenvalues_in_some_order():
    x = np.random.default_rng(0).normal(size=(3, 6, 6))
    values, vectors = (part.numpy() for part in tl.raw_ops.Eig(input=x, Tout=tl.complex128))
    np.testing.assert_allclose(np.sort(values), np.sort(tf.linalg.eigvals(x)))
    np.testing.assert_allclose(x @ vectors, vectors * values[:, None], atol=1e-12)


def test_a_perturbed_singular_system_points_along_its_null_space():
    diagonals = np.float64([[1, 0], [1, 1], [0, 1]])
    x = tl.raw_ops.TridiagonalSolve(diagonals=diagonals, rhs=np.float64([[1], [2]]), perturb_singular=True).numpy()
    assert np.isfinite(x).all()
    np.testing.assert_allclose(x[0], -x[1])
