"""Every built-in layer of Keras 3, and whole models as `export` writes them."""

import keras
import pytest

from tests.exported import harness, layers

LEFT_OUT = {
    "Layer": "a base class",
    "Wrapper": "a base class",
    "InputLayer": "it makes no op",
    "FlaxLayer": "it exports XlaCallModule, which has tests of its own",
    "JaxLayer": "it exports XlaCallModule, which has tests of its own",
    "TorchModuleWrapper": "it needs the PyTorch back end of Keras",
    "TFSMLayer": "it wraps an exported model, which the test of whole models does",
}


@pytest.mark.parametrize("group", layers.GROUPS, ids=lambda group: group.__name__)
def test_layers_give_tensorflows_results(group, tmp_path):
    harness.assert_matches_tensorflow(lambda: group(keras.layers), tmp_path)


def test_no_layer_is_forgotten():
    assert layers.without_a_case(keras.layers) == LEFT_OUT.keys()


def test_an_exported_model_inside_another_gives_tensorflows_results(tmp_path):
    model = layers.text_classifier(keras)
    harness.randomize(model.weights)
    model.export(tmp_path / "inner", verbose=False)
    harness.assert_saved_model_matches(tmp_path / "inner", harness.ints("B,T"))
    harness.assert_objects_match(tmp_path / "inner", [lambda model, x: model.serve(x)], harness.ints("B,T"))
    outer = keras.Sequential([keras.Input([None], dtype="int32"), keras.layers.TFSMLayer(str(tmp_path / "inner"))])
    outer.export(tmp_path / "outer", verbose=False)
    harness.assert_saved_model_matches(tmp_path / "outer", harness.ints("B,T"))
