"""What the tests of old files do with Keras on Tensorlet, in a process of its own."""

import json
import sys
import warnings

import numpy as np

import tensorlet as tl
from tensorlet.keras import load_keras

keras = load_keras()
warnings.filterwarnings("error", "the model is loaded")


class Scale(keras.Layer):
    def __init__(self, factor, **others):
        super().__init__(**others)
        self.factor = factor

    def build(self, shape):
        self.offset = self.add_weight(shape[-1:], name="offset")

    def call(self, x):
        return x * self.factor + self.offset


def cubed(x):
    return x * x * x


CUSTOM = {"Scale": Scale, "cubed": cubed}


def _predictions(model, x):
    outputs = model.predict(tl.constant(x) if x.dtype.kind == "U" else x, verbose=0)
    assert "tensorflow" not in sys.modules
    return [np.asarray(output) for output in keras.tree.flatten(outputs)]


def whole(path, x, options=None):
    return _predictions(keras.models.load_model(path, **(options or {})), x)


def custom(path, x):
    return whole(path, x, {"custom_objects": CUSTOM})


def from_json(text, weights, x):
    model = keras.models.model_from_json(text)
    model.load_weights(weights)
    return _predictions(model, x)


def from_config(text, weights, x):
    config = json.loads(text)
    model = getattr(keras, config["class_name"].replace("Functional", "Model")).from_config(config["config"])
    model.load_weights(weights, by_name=True)
    return _predictions(model, x)


def saved_again(path, x):
    keras.models.load_model(path).save(again := path.with_name("again.keras"))
    return whole(again, x)


def trained(path, x, y):
    model = keras.models.load_model(path)
    return model.fit(x, y, epochs=3, shuffle=False, verbose=0).history


def after_a_step(path):
    """The weights after the loaded optimiser has applied the weights themselves as gradients."""
    model = keras.models.load_model(path)
    model.optimizer.apply([weight * 1 for weight in model.trainable_weights], model.trainable_weights)
    return [weight.numpy() for weight in model.trainable_weights]


def with_load(path, x):
    model = tl.load(path, custom_objects=CUSTOM)
    return [output.numpy() for output in model.signatures["serving_default"](x).values()]


def refusal(name, *arguments):
    try:
        globals()[name](*arguments)
    except Exception as error:
        return type(error).__mro__, str(error)
    return (), "it was not refused"
