"""SavedModels that TensorFlow makes of JAX functions."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorlet as tl

pytestmark = pytest.mark.filterwarnings("error::tensorlet.compiler.plan.EngineWarning")

ROWS = np.arange(12, dtype=np.float32).reshape(4, 3) / 10
WEIGHTS = np.random.default_rng(0).normal(size=(3, 5)).astype(np.float32)


def predict(weights, x):
    return jax.nn.softmax(jnp.tanh(x @ weights))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    tf = pytest.importorskip("tensorflow", reason="only TensorFlow can write this model")
    from jax.experimental import jax2tf

    converted = jax2tf.convert(
        predict, polymorphic_shapes=[None, "b, 3"], native_serialization_platforms=["cpu", "cuda"]
    )
    module = tf.Module()
    module.weights = tf.Variable(WEIGHTS)
    module.serve = tf.function(lambda x: {"y": converted(module.weights, x)}, [tf.TensorSpec([None, 3])])
    folder = tmp_path_factory.mktemp("exported")
    tf.saved_model.save(module, str(folder), signatures=module.serve)
    return folder


@pytest.mark.parametrize(("device", "backend"), [("CPU:0", "auto"), ("CPU:0", "xla"), ("GPU:0", "auto")])
def test_a_saved_model_from_jax_runs_at_any_batch_size(path, context, device, backend):
    with tl.device(device):
        model = tl.load(path, backend=backend)
    with jax.default_matmul_precision("highest"):
        for rows in (ROWS, ROWS[:1]):
            np.testing.assert_allclose(model.signatures["serving_default"](x=rows)["y"], predict(WEIGHTS, rows), 1e-5)


def test_a_saved_model_from_jax_has_gradients(path, on_gpu):
    model = tl.load(path)
    with tl.GradientTape() as tape:
        loss = tl.reduce_sum(tl.square(model.serve(ROWS)["y"]))
    with jax.default_matmul_precision("highest"):
        expected = jax.grad(lambda weights: jnp.square(predict(weights, ROWS)).sum())(WEIGHTS)
    np.testing.assert_allclose(tape.gradient(loss, model.weights), expected, rtol=1e-4, atol=1e-6)
