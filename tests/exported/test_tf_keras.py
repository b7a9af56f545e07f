"""Every built-in layer of tf-keras, and a whole model as `save` writes it."""

import pytest
import tf_keras

from tests.exported import harness, layers

LEFT_OUT = {
    "Layer": "a base class",
    "Wrapper": "a base class",
    "AbstractRNNCell": "a base class",
    "InputLayer": "it makes no op",
    "SpectralNormalization": "it cannot be built in a process that also has Keras 3",
}


@pytest.mark.parametrize("group", layers.GROUPS, ids=lambda group: group.__name__)
def test_layers_give_tensorflows_results(group, tmp_path):
    harness.assert_matches_tensorflow(lambda: group(tf_keras.layers), tmp_path)


def test_no_layer_is_forgotten():
    assert layers.without_a_case(tf_keras.layers) == LEFT_OUT.keys()


def test_a_saved_model_gives_tensorflows_results(tmp_path):
    model = layers.text_classifier(tf_keras)
    harness.randomize(model.weights)
    model.save(tmp_path)
    harness.assert_saved_model_matches(tmp_path, harness.ints("B,T"))


def test_a_restored_model_is_called_as_hub_users_call_it(tmp_path):
    L = tf_keras.layers
    inputs = {"x": tf_keras.Input([4])}
    model = tf_keras.Model(inputs, {"y": L.BatchNormalization()(L.Dense(3)(inputs["x"]))})
    harness.randomize(model.weights)
    model.save(tmp_path)
    calls = [
        lambda model, x: model({"x": x})["y"],
        lambda model, x: model({"x": x}, training=True)["y"],
        lambda model, x: model({"x": x}, False, None)["y"],  # The call before moved the statistics.
        lambda model, x: getattr(model, "layer_with_weights-0")(x),
        lambda model, _: model.trainable_variables[0],
    ]
    harness.assert_objects_match(tmp_path, calls, harness.floats("B,4"))
