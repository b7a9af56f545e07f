from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

import tensorlet as tl
from tests.model.saving.examples import Dense, X, expected, served
from tests.support.cases import ModelCase
from tests.support.shared import shared

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(params=["tensorlet", "tensorflow"])
def load(request):
    return tl.load if request.param == "tensorlet" else lambda path: tf.saved_model.load(str(path))


def session_outputs(path, feeds, signature="serving_default"):
    """What TensorFlow Serving would give: it reads only the graph half."""
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        definition = tf.compat.v1.saved_model.load(session, ["serve"], str(path)).signature_def[signature]
        fetches = {key: info.name for key, info in definition.outputs.items()}
        return session.run(fetches, {definition.inputs[key].name: value for key, value in feeds.items()})


def test_objects_and_signatures_share_their_variables(load, tmp_path):
    tl.save(Dense(2), tmp_path)
    model = load(tmp_path)
    np.testing.assert_allclose(model(X), expected(2))
    assert (model.kernel.trainable, model.extras["calls"].trainable, hasattr(model, "notes")) == (True, False, False)
    assert model.extras["bias/0."][1].numpy().tolist() == [0.5, -0.5]
    model.kernel.assign(model.kernel * 2)
    np.testing.assert_allclose(model.signatures["serving_default"](x=X)["output_0"], expected(4))
    np.testing.assert_allclose(session_outputs(tmp_path, {"x": X})["output_0"], expected(2))


def test_traces_control_flow_and_captures_survive(load, tmp_path):
    total, offset = tl.Variable(0.0), tl.constant([10.0, 20.0])

    @tl.function
    def step(inputs, training=False, *, turns=2):
        x = tl.cond(tl.reduce_sum(inputs["x"]) > 0, lambda: inputs["x"] + offset, lambda: -inputs["x"])
        if training:
            tl.while_loop(lambda i: i < turns, lambda i: (total.assign_add(1.0), i + 1)[1], [0])
        return {"x": x, "more": (total * 1, None)}

    for training in False, True:
        step.get_concrete_function({"x": tl.TensorSpec([2])}, training)
    add = tl.function(lambda b, a: {"sum": a + 2 * b + total}, [tl.TensorSpec([]), tl.TensorSpec([])])
    tl.save(SimpleNamespace(step=step), tmp_path, signatures={"add": add})
    model = load(tmp_path)
    assert model.step({"x": X[0]})["x"].numpy().tolist() == [11, 22]
    result = model.step({"x": X[1]}, training=True)
    assert (result["x"].numpy().tolist(), float(result["more"][0]), result["more"][1]) == ([-3, 4], 2, None)
    assert float(model.signatures["add"](a=np.float32(1), b=np.float32(10))["sum"]) == 23


def test_tensorflow_can_train_and_save_what_we_export(tmp_path):
    tl.save(Dense(1), tmp_path / "ours")
    model = tf.saved_model.load(str(tmp_path / "ours"))
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(model(X))
    assert tape.gradient(loss, model.kernel).numpy().tolist() == [[4, 4], [-2, -2]]
    tf.saved_model.save(model, str(tmp_path / "theirs"), model.signatures)
    np.testing.assert_allclose(served(tmp_path / "theirs"), expected(1))


@pytest.mark.parametrize("name", ["tfnet_keras_lstm", "mlnet_mnist_conv", "mly_text_vectorization"])
def test_a_new_head_on_a_loaded_model(load, name, tmp_path):
    case = ModelCase(shared("models", name))
    base, scale, key = case.load(), tl.Variable(3.0), case.spec["outputs"][0]
    inner = case.function(base)

    def serve(**inputs):
        return {"y": scale * tl.cast(inner(**inputs)[key], tl.float32)}

    signature = tl.function(serve).get_concrete_function(**inner.structured_input_signature[1])
    tl.save({"base": base, "scale": scale}, tmp_path, signature)
    model = load(tmp_path)
    inputs = {key: tf.constant(value) if load is not tl.load else value for key, value in case.inputs.items()}
    for outputs in model.signatures["serving_default"](**inputs), session_outputs(tmp_path, case.inputs):
        np.testing.assert_allclose(outputs["y"], 3 * case.expected[key], rtol=1e-4, atol=1e-4)
    assert len(getattr(model.base, "variables", ())) == len(base.variables)


def test_two_loaded_models_keep_their_own_functions(load, tmp_path):
    tl.save(Dense(1), tmp_path / "one")
    first, second = tl.load(tmp_path / "one"), tl.load(tmp_path / "one")
    second.kernel.assign(second.kernel * 5)
    tl.save(SimpleNamespace(parts=[first, second]), tmp_path / "both")
    model = load(tmp_path / "both")
    np.testing.assert_allclose([part(X) for part in model.parts], [expected(1), expected(5)])


@pytest.mark.parametrize(
    ("root", "signatures", "cause"),
    [
        (object(), None, "holds no"),
        (Dense(1), tl.function(lambda x: x), "input_signature"),
        (Dense(1), tl.function(lambda: {"a": [1, 2]}, []), "one tensor"),
        (SimpleNamespace(signatures=tl.Variable(1)), None, "reserved"),
    ],
)
def test_what_cannot_be_saved_is_refused_before_anything_is_written(root, signatures, cause, tmp_path):
    with pytest.raises(tl.errors.InvalidArgumentError, match=cause):
        tl.save(root, tmp_path / "model", signatures)
    assert not list(tmp_path.iterdir())


def test_files_from_the_first_release_still_load(load):
    model = load(FIXTURES / "dense")
    np.testing.assert_allclose(model(X), expected(2))
    np.testing.assert_allclose(model.signatures["serving_default"](x=X)["output_0"], expected(2))
    stored = tl.read_checkpoint(FIXTURES / "weights")
    assert (stored["x"].tolist(), stored["text"].tolist()) == (X.tolist(), [b"a", b""])


def test_a_checkpoint_is_replaced_while_it_is_mapped(tmp_path):
    prefix, earlier = tmp_path / "new" / "weights", []
    for turn in range(3):
        tl.write_checkpoint(prefix, {"v": tl.Variable(X * turn), "text": "é", "wide": np.float64(turn)})
        earlier.append(tl.read_checkpoint(prefix)["v"])
        theirs = tf.train.load_checkpoint(str(prefix))
        assert (theirs.get_tensor("text"), theirs.get_tensor("wide")) == ("é".encode(), turn)
        np.testing.assert_array_equal(theirs.get_tensor("v"), X * turn)
    np.testing.assert_array_equal(earlier, [X * turn for turn in range(3)])
    with pytest.raises(tl.errors.InvalidArgumentError):
        tl.write_checkpoint(prefix, {"v": X, "bad": object()})
    assert sorted(path.name for path in prefix.parent.iterdir()) == ["weights.data-00000-of-00001", "weights.index"]


def test_a_loaded_model_is_saved_with_other_signatures(load, tmp_path):
    case = ModelCase(shared("models", "serving_half_plus_two_tf2"))
    model = case.load()
    tl.save(model, tmp_path, {"renamed": case.function(model)})
    case.check(load(tmp_path).signatures["renamed"](**case.inputs))
