"""Fine-tuning loaded models, against the same steps in TensorFlow."""

import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.ops import control_flow_util

import tensorlet as tl
from tests.support import benchmark_models
from tests.support.cases import ModelCase
from tests.support.shared import shared

TOLERANCE = 2e-3  # As a share of the change that a step makes.
pytestmark = pytest.mark.filterwarnings("error::tensorlet.compiler.plan.EngineWarning")
norm = np.linalg.norm


def served(t, model, inputs):
    return model.signatures["serving_default"](**{key: t.convert_to_tensor(value) for key, value in inputs.items()})


def outputs_of(t, model, inputs):
    return np.concatenate([y.numpy().ravel() for _, y in sorted(served(t, model, inputs).items())])


def loss_and_gradients(t, model, inputs):
    with t.GradientTape() as tape:
        loss = t.add_n([t.reduce_mean(t.square(y - 1)) for y in served(t, model, inputs).values()])
    grads = tape.gradient(loss, list(model.trainable_variables), unconnected_gradients="zero")
    return loss, [grad if t is tl else tf.convert_to_tensor(grad) for grad in grads]


def nudged(inputs, seed):
    """Moves each float to one of its two neighbours."""
    rng = np.random.default_rng(seed)
    return {
        key: np.nextafter(x, rng.choice([-np.inf, np.inf], x.shape).astype(x.dtype)) if x.dtype.kind == "f" else x
        for key, x in inputs.items()
    }


def check_training(case, folder):
    """Both take each step from the same weights, at a rate that should take a twentieth off the loss.

    Among millions of ReLUs, rounding moves a few across zero, and each switches a path of the gradient on or off. So
    the bound also allows for how far TensorFlow strays from its own step when the inputs change in their last bit,
    and our step may be taken from such inputs too. Which ReLUs flip changes with them; a wrong gradient would stay.
    """
    ours, theirs, optimizer = tl.load(case.path), tf.saved_model.load(str(case.path)), tl.optimizers.SGD()
    their_gradients = tf.function(lambda inputs: loss_and_gradients(tf, theirs, inputs), autograph=False)

    @tl.function
    def our_step(inputs):
        _, grads = loss_and_gradients(tl, ours, inputs)
        optimizer.apply_gradients(zip(grads, ours.trainable_variables, strict=True))

    def after_their_step(grads):
        for variable, start, grad in zip(theirs.trainable_variables, ours.trainable_variables, grads, strict=True):
            variable.assign(start.numpy() - rate * grad)
        outputs = outputs_of(tf, theirs, case.inputs)
        take_our_weights()
        return outputs

    def take_our_weights():
        for variable, source in zip(theirs.trainable_variables, ours.trainable_variables, strict=True):
            variable.assign(source.numpy())

    def after_our_step(inputs):
        for variable, start in zip(ours.trainable_variables, theirs.trainable_variables, strict=True):
            variable.assign(start.numpy())
        our_step({key: tl.constant(value) for key, value in inputs.items()})
        return outputs_of(tl, ours, case.inputs)

    has_floats = any(x.dtype.kind == "f" for x in case.inputs.values())
    neighbours = [nudged(case.inputs, seed) for seed in range(12 if has_floats else 0)]
    for _ in range(2):
        before, (loss, grads) = outputs_of(tf, theirs, case.inputs), their_gradients(case.inputs)
        optimizer.learning_rate = rate = 0.05 * float(loss) / sum(float(np.square(grad).sum()) for grad in grads)
        expected = after_their_step(grads)
        change = norm(expected - before)
        assert np.abs(expected - before).max() > 1e-3
        strays = [norm(after_their_step(their_gradients(inputs)[1]) - expected) for inputs in neighbours[:4]]
        bound = TOLERANCE * change + 2 * max(strays, default=0)
        assert any(norm(after_our_step(inputs) - expected) < bound for inputs in [case.inputs, *neighbours])
        take_our_weights()
    got = outputs_of(tl, ours, case.inputs)
    ours.save(folder)
    assert norm(outputs_of(tf, tf.saved_model.load(str(folder)), case.inputs) - got) / change < TOLERANCE


def with_smooth_relus(path, folder):
    """A copy of a SavedModel with ELUs, whose slope has no jump, in place of its ReLUs."""
    message = saved_model_pb2.SavedModel.FromString((path / "saved_model.pb").read_bytes())
    for function in message.meta_graphs[0].graph_def.library.function:
        for node in function.node_def:
            if node.op in ("Relu", "Relu6"):
                node.op = "Elu"
    shutil.copytree(path, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    (folder / "saved_model.pb").write_bytes(message.SerializeToString())
    return folder


@pytest.mark.parametrize("name", ["mobilenetv2", "resnet50"])
def test_without_jumps_each_variable_of_a_deep_model_gets_tensorflows_gradient(name, benchmark_case, tmp_path):
    case = benchmark_case(name)
    path = with_smooth_relus(case.path, tmp_path)
    ours, theirs = tl.load(path), tf.saved_model.load(str(path))
    _, found = tl.function(lambda: loss_and_gradients(tl, ours, case.inputs))()
    _, expected = tf.function(lambda: loss_and_gradients(tf, theirs, case.inputs), autograph=False)()
    for variable, got, wanted in zip(ours.trainable_variables, found, expected, strict=True):
        assert norm(got.numpy() - wanted) < 5e-4 * norm(wanted), variable.name


@pytest.mark.parametrize("name", ["basic_pitch", "tfnet_keras_lstm"])
def test_a_real_model_trains_as_in_tensorflow_which_then_loads_it(name, tmp_path):
    check_training(ModelCase(shared(f"models/{name}")), tmp_path)


@pytest.mark.parametrize("name", benchmark_models.NAMES)
def test_a_benchmark_model_trains_as_in_tensorflow_which_then_loads_it(name, benchmark_case, tmp_path):
    check_training(benchmark_case(name), tmp_path)


def test_the_custom_gradients_that_a_file_stores_are_used(tmp_path):
    module = tf.Module()
    module.scale = tf.Variable(3.0)

    @tf.custom_gradient
    def odd(x):
        only_for_the_gradient = tf.exp(x)
        return x * 2, lambda upstream: upstream * only_for_the_gradient * x

    module.f = tf.function(lambda x: odd(x * module.scale) * x, input_signature=[tf.TensorSpec([2])])
    tf.saved_model.save(module, str(tmp_path))
    found = []
    for t, model in ((tl, tl.load(tmp_path)), (tf, module)):
        x = t.constant([0.1, 0.2])
        with t.GradientTape() as tape:
            tape.watch(x)
            y = model.f(x)
        found.append(np.append(*tape.gradient(y, [x, model.scale])))
    np.testing.assert_allclose(*found, rtol=1e-5)


@pytest.mark.parametrize("from_keras", [False, True])
def test_the_example_learns_the_digits(from_keras, tmp_path, capsys):
    if from_keras:
        tf.keras.utils.set_random_seed(0)
        layers = [tf.keras.Input((64,)), tf.keras.layers.Dense(128, "relu"), tf.keras.layers.Dense(10)]
        tf.keras.Sequential(layers).export(str(tmp_path / "old"), verbose=False)
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "fine_tune_digits.py"))
    example["main"]([str(tmp_path / "old")] * from_keras + ["--save", str(tmp_path / "new")])
    before, after = map(float, re.findall(r"([\d.]+)% (?:before|after)", capsys.readouterr().out))
    assert before < 60 < 90 < after
    assert example["accuracy"](tl.load(tmp_path / "new"), *example["digits"]()[1]) > 0.9


def test_a_tf1_loop_trains_under_a_tape_and_by_its_own_train_op(tmp_path, monkeypatch):
    v1, batch = tf.compat.v1, np.random.default_rng(0).normal(size=(5, 2, 3)).astype(np.float32)
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False)
    with v1.Session(graph=tf.Graph()) as theirs:
        x, weights = v1.placeholder(tf.float32, [5, None, 3], "x"), v1.Variable(tf.eye(3) / 2, use_resource=False)
        rows = tf.TensorArray(tf.float32, 5).unstack(x)

        def turn(i, state, states):
            state = tf.tanh(state @ weights + rows.read(i))
            return i + 1, state, states.write(i, state)

        states = tf.while_loop(lambda i, *_: i < 5, turn, (0, tf.zeros_like(x[0]), tf.TensorArray(tf.float32, 5)))[2]
        loss = tf.reduce_sum(states.stack() ** 2, name="loss")
        v1.train.AdamOptimizer(0.1).minimize(loss, name="train")
        assert "Enter" in {op.type for op in theirs.graph.get_operations()}
        theirs.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(theirs, str(tmp_path / "model"), {"x": x}, {"loss": loss})
        gradient, _ = theirs.run(tf.gradients(loss, weights)[0], {x: batch}), theirs.run("train", {x: batch})
        loss_after = theirs.run(loss, {x: batch})
    model = tl.load(tmp_path / "model")
    with tl.GradientTape() as tape:
        found = model.signatures["serving_default"](x=batch)["loss"]
    np.testing.assert_allclose(tape.gradient(found, model.trainable_variables)[0], gradient, rtol=1e-4, atol=1e-5)
    with tl.load_session(tmp_path / "model") as ours:
        ours.run("train", {"x:0": batch})
        assert ours.run("loss:0", {"x:0": batch}) == pytest.approx(loss_after, rel=1e-4)


def test_a_graphs_own_train_op_runs_as_in_tensorflow():
    case = ModelCase(shared("models/mlnet_mnist_conv"))
    rng = np.random.default_rng(0)
    batch = {"Features:0": rng.random((8, 28, 28, 1), np.float32), "DropoutProb:0": 1.0}
    feeds = {**batch, "Label:0": np.arange(8), "learning_rate:0": 0.001}
    with tf.compat.v1.Session(graph=tf.Graph()) as theirs:
        signature = tf.compat.v1.saved_model.load(theirs, ["serve"], str(case.path)).signature_def["serving_default"]
        output = signature.outputs["Prediction"].name
        before = theirs.run(output, batch)
        theirs.run("MomentumOp", feeds), theirs.run("MomentumOp", feeds)
        expected = theirs.run(output, batch)
    with tl.load_session(case.path) as ours:
        ours.run("MomentumOp", feeds), ours.run("MomentumOp", feeds)
        got = ours.run(output, batch)
    assert np.abs(expected - before).max() > 1e-2
    np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-5)
