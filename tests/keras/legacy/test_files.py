"""Keras 2's files give the numbers that they gave when written. tf-keras writes them, and is the oracle."""

import json
import re
import shutil
import zipfile

import h5py
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_keras import layers

import tensorlet as tl
from tests.keras.legacy import old_models
from tests.keras.legacy.old_models import BUILDERS, parallel, randomized, sample
from tests.support.isolation import run_isolated

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FORMS = ("h5", "keras", "json", "checkpoint")
# tf-keras cannot write a vocabulary to HDF5.
CASES = [(name, form) for name in BUILDERS for form in FORMS if name != "text" or form == "keras"]

OPTIMIZERS = [
    *((source, "keras") for source in ("Adam(0.1, amsgrad=True)", "Nadam(0.1)", "SGD(0.1)")),
    *((source, "h5") for source in ("Adam(0.1)", "RMSprop(0.1, momentum=0.5, centered=True)", "Adamax(0.1)")),
    *((f"legacy.{source}", "h5") for source in ("Adam(0.1, amsgrad=True)", "Ftrl(0.1)", "Adadelta(9.0)")),
    *((f"legacy.{source}", "h5") for source in ("SGD(0.1, decay=0.5)", "RMSprop(0.1, momentum=0.5)")),
]


class Scale(layers.Layer):
    def __init__(self, factor, **others):
        super().__init__(**others)
        self.factor = factor

    def build(self, shape):
        self.offset = self.add_weight("offset", shape[-1:])

    def call(self, x):
        return x * self.factor + self.offset

    def get_config(self):
        return super().get_config() | {"factor": self.factor}


def cubed(x):
    return x * x * x


def outputs_of(model, x):
    return [np.asarray(output) for output in tf.nest.flatten(model(tf.constant(x), training=False))]


def edited(source, name, edit=lambda config: None, **attributes):
    """A copy of an HDF5 file with its config changed."""
    path = shutil.copy(source, source.with_name(name))
    with h5py.File(path, "a") as file:
        config = json.loads(file.attrs["model_config"])
        edit(config)
        file.attrs["model_config"] = json.dumps(config).encode()
        for group in (file, file["model_weights"]):
            group.attrs.update(attributes)
    return path


class Cases:
    """The calls for the other process, and what each should give."""

    def __init__(self, root):
        self.root, self.calls, self.expected = root, {}, {}

    def add(self, key, expected, *call):
        self.calls[key], self.expected[key] = call, expected

    def saved(self, model, name):
        model.save(path := self.root / name)
        return path

    def built_in_layers(self, name, build):
        model = randomized(build())
        x = sample(model)
        expected = outputs_of(model, x)
        self.add((name, "keras"), expected, "whole", self.saved(model, f"{name}.keras"), x)
        if (name, "h5") in CASES:
            self.add((name, "h5"), expected, "whole", self.saved(model, f"{name}.h5"), x)
            for form, file in (("json", f"{name}_weights.h5"), ("checkpoint", f"{name}_checkpoint")):
                model.save_weights(self.root / file)
                self.add((name, form), expected, "from_json", model.to_json(), self.root / file, x)
        return model, x, expected

    def other_routes(self, name, model, x, expected):
        path = self.root / f"{name}.h5"
        self.add((name, "from_config"), expected, "from_config", model.to_json(), path, x)
        self.add((name, "saved again"), expected, "saved_again", path, x)
        self.add((name, "odd name"), expected, "whole", shutil.copy(path, self.root / f"{name}.model"), x)
        for file in (f"{name}.keras", shutil.copy(self.root / f"{name}_weights.h5", self.root / "old.weights.h5").name):
            self.add(
                (name, f"weights of .{file.partition('.')[2]}"),
                expected,
                "from_json",
                model.to_json(),
                self.root / file,
                x,
            )

    def keras_2_0(self):
        """Its Sequential is a list without an input layer, its GRU has no `reset_after`, and Theano flips kernels."""
        gru = layers.GRU(2, reset_after=False, recurrent_activation="hard_sigmoid")
        model = randomized(tf_keras.Sequential([layers.Embedding(3, 4, input_length=6), layers.Conv1D(3, 2), gru]))
        x, path = sample(model), self.saved(model, "new.h5")

        def to_2_0(config):
            config["config"] = config["config"]["layers"][1:]
            embedding, convolution, recurrent = (layer["config"] for layer in config["config"])
            embedding["dtype"] = "int32"
            scaling = {"scale": 1.0, "mode": "fan_avg", "distribution": "normal", "seed": None, "dtype": "float32"}
            convolution["kernel_initializer"] = {"class_name": "VarianceScaling", "config": scaling}
            del recurrent["reset_after"], recurrent["time_major"], convolution["groups"]

        self.add("2.0", outputs_of(model, x), "whole", edited(path, "2.0.h5", to_2_0, keras_version=b"2.0.8"), x)
        model.layers[1].kernel.assign(model.layers[1].kernel[::-1])
        self.add("theano", outputs_of(model, x), "whole", edited(path, "theano.h5", to_2_0, backend=b"theano"), x)
        self.add("1.2", "Keras 1.2.2", "refusal", "whole", edited(path, "1.2.h5", keras_version="1.2.2"), x)

    def cudnn(self):
        model, on_cpu = old_models.cudnn()
        on_cpu.load_weights(path := self.saved(randomized(model), "cudnn.h5"))
        self.add("cudnn", outputs_of(on_cpu, sample(model)), "whole", path, sample(model))

    def op_layers(self):
        model = parallel((3,), lambda x: tf.multiply(x, 2.5))
        x, path = sample(model), self.saved(model, "op.h5")

        def calling(**arguments):
            return lambda config: config["config"]["layers"][1]["config"].update(arguments)

        def running(op, **attr):
            return calling(node_def={"name": "n", "op": op, "attr": attr}, constants={"1": 2.5})

        self.add("node", [x * 2.5], "whole", edited(path, "node.h5", running("Mul", T={"type": "DT_FLOAT"})), x)
        for number, symbol in enumerate(["io.write_file", "numpy_function", "raw_ops.ReadFile", "math.os"]):
            self.add(
                symbol, f"tf.{symbol}", "refusal", "whole", edited(path, f"{number}.h5", calling(function=symbol)), x
            )
        self.add("WriteFile", "WriteFile", "refusal", "whole", edited(path, "write.h5", running("WriteFile")), x)

    def custom_objects(self):
        model = randomized(parallel((3,), Scale(3.0), layers.Dense(2, cubed)))
        x = sample(model)
        for name in ("custom.h5", "custom.keras", "custom"):
            self.add(name, outputs_of(model, x), "custom", self.saved(model, name), x)
        self.add("tl.load", outputs_of(model, x)[::-1], "with_load", self.root / "custom.h5", x)
        self.add("graph", outputs_of(model, x), "whole", self.root / "custom", x)
        self.add("unknown", "Scale", "refusal", "whole", self.root / "custom.h5", x)
        model = parallel((3,), layers.Lambda(lambda x, power: x**power + np.float32(1), arguments={"power": 2}))
        for name in ("lambda.h5", "lambda.keras"):
            self.add(name, outputs_of(model, x), "whole", self.saved(model, name), x, {"safe_mode": False})
            self.add(f"safe {name}", "safe_mode=False", "refusal", "whole", self.root / name, x)

    def training(self):
        model = randomized(tf_keras.Sequential([layers.Dense(3, "softmax", input_shape=(4,))]))
        optimizer = tf_keras.optimizers.legacy.SGD(0.5, 0.9, decay=0.3)
        model.compile(optimizer, tf_keras.losses.SparseCategoricalCrossentropy(), ["accuracy"])
        x, y, path = sample(model), np.arange(3), self.saved(model, "compiled.h5")
        self.add("training", model.fit(x, y, epochs=3, shuffle=False, verbose=0).history, "trained", path, x, y)

    def optimizers(self):
        def step(model):
            weights = model.trainable_weights
            model.optimizer.apply_gradients(zip([weight * 1 for weight in weights], weights, strict=True))
            return [weight.numpy() for weight in weights]

        for number, (source, form) in enumerate(OPTIMIZERS):
            # The square weights would fit each other's slots.
            inner = tf_keras.Sequential([layers.Dense(2, input_shape=(2,)), layers.Dense(2, trainable=False)])
            model = randomized(parallel((2,), layers.Dense(2), lambda x, inner=inner: layers.Dense(2)(inner(x))))
            model.compile(eval(source, vars(tf_keras.optimizers)), "mse")
            step(model), step(model)
            path = self.saved(model, f"optimizer_{number}.{form}")
            self.add((source, form), step(model), "after_a_step", path)
        model.layers[-1].trainable = False
        self.add("refrozen", "starts afresh", "refusal", "after_a_step", self.saved(model, "refrozen.h5"))

    def bad_files(self):
        whole, x = (self.root / "core.h5").read_bytes(), np.zeros(1)
        contents = {
            "damaged, cut short": whole[: len(whole) // 2],
            "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
            "holds weights but no model": (self.root / "core_weights.h5").read_bytes(),
        }
        for number, (message, content) in enumerate(contents.items()):
            (path := self.root / f"bad_{number}.h5").write_bytes(content)
            self.add(message, message, "refusal", "whole", path, x)
        self.add("does not exist", "does not exist", "refusal", "whole", self.root / "absent.h5", x)
        text = parallel((5,), layers.Dense(3, name="out")).to_json()
        self.add(
            "other shape", r"'kernel' of the layer 'out'", "refusal", "from_json", text, self.root / "compiled.h5", x
        )


ROUTES = ("from_config", "saved again", "odd name", "weights of .keras", "weights of .weights.h5")


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    cases = Cases(tmp_path_factory.mktemp("keras_2"))
    built = {name: cases.built_in_layers(name, build) for name, build in BUILDERS.items()}
    cases.other_routes("inner_models", *built["inner_models"])
    for name in ("time_major", "functions_of_tensors", "windows_1D"):
        cases.add((name, "saved again"), built[name][2], "saved_again", cases.root / f"{name}.h5", built[name][1])
    for add in (cases.keras_2_0, cases.cudnn, cases.op_layers, cases.custom_objects, cases.training, cases.bad_files):
        add()
    cases.optimizers()
    cases.classes = {type(layer) for model, _, _ in built.values() for layer in model._flatten_layers()}
    cases.results = run_isolated("tests.keras.legacy.readers", cases.calls)
    return cases


def check(cases, key):
    for got, expected in zip(cases.results[key], cases.expected[key], strict=True):
        assert got.shape == expected.shape
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)


def test_the_models_hold_every_built_in_layer(cases):
    built_in = {kind for kind in vars(layers).values() if isinstance(kind, type) and issubclass(kind, layers.Layer)}
    # Base classes, one that is tested apart, and one that holds feature columns, which TensorFlow has withdrawn.
    others = {"Layer", "Wrapper", "AbstractRNNCell", "Lambda", "DenseFeatures"}
    assert {kind.__name__ for kind in built_in - cases.classes} == others


@pytest.mark.parametrize(("name", "form"), CASES)
def test_built_in_layers_give_their_old_numbers(cases, name, form):
    check(cases, (name, form))


@pytest.mark.parametrize("route", ROUTES)
def test_a_file_is_read_by_its_content_on_every_route(cases, route):
    check(cases, ("inner_models", route))


@pytest.mark.parametrize("name", ["time_major", "functions_of_tensors", "windows_1D"])
def test_an_upgraded_model_can_be_saved_and_loaded_again(cases, name):
    check(cases, (name, "saved again"))


@pytest.mark.parametrize("key", ["2.0", "theano", "cudnn", "node"])
def test_what_only_earlier_releases_wrote_gives_its_old_numbers(cases, key):
    check(cases, key)


@pytest.mark.parametrize("key", ["custom.h5", "custom.keras", "custom", "tl.load", "lambda.h5", "lambda.keras"])
def test_the_callers_own_code_is_used_when_it_is_asked_for(cases, key):
    check(cases, key)


def test_a_saved_model_whose_classes_are_not_given_runs_its_graph(cases):
    check(cases, "graph")


def test_a_compiled_model_trains_with_its_old_loss_and_decay(cases):
    assert cases.results["training"].keys() == cases.expected["training"].keys()
    np.testing.assert_allclose(cases.results["training"]["loss"], cases.expected["training"]["loss"], rtol=1e-5)


@pytest.mark.parametrize(("source", "form"), OPTIMIZERS)
def test_an_optimizer_goes_on_from_its_stored_state(cases, source, form):
    check(cases, (source, form))


def test_a_stored_state_that_does_not_fit_is_reported(cases):
    assert cases.expected["refrozen"] in cases.results["refrozen"][1]


@pytest.mark.parametrize(
    "key",
    [
        *("safe lambda.h5", "safe lambda.keras", "io.write_file", "numpy_function", "raw_ops.ReadFile", "math.os"),
        *("WriteFile", "unknown", "1.2", "damaged, cut short", "Git LFS", "holds weights but no model", "other shape"),
    ],
)
def test_code_in_a_file_and_bad_files_are_refused_with_the_cause(cases, key):
    assert re.search(cases.expected[key], cases.results[key][1])


def test_a_missing_file_is_an_os_error(cases):
    assert OSError in cases.results["does not exist"][0]


def test_load_takes_a_keras_file_while_this_process_has_keras_on_tensorflow(cases, tmp_path):
    _, path, x = cases.calls["sequential", "h5"]
    [expected] = cases.expected["sequential", "h5"]
    assert tf.keras.backend.backend() == "tensorflow"
    model = tl.load(path)
    signature = model.signatures["serving_default"]
    [source], [result] = signature.structured_input_signature[1], signature.structured_outputs
    assert re.fullmatch(r"embedding.*_input", source)
    assert result.startswith("dense")
    np.testing.assert_allclose(signature(x[:2])[result], expected[:2], atol=1e-6)
    np.testing.assert_allclose(model(x), expected, atol=1e-6)
    assert len(model.variables) == len(model.trainable_variables) == 8
    assert str(path) in repr(model)

    model.variables[-1].assign([0.0, 0.0, 100.0])
    model.save(tmp_path / "saved")
    again = tf.saved_model.load(str(tmp_path / "saved"))
    np.testing.assert_allclose(again.signatures["serving_default"](tf.constant(x))[result], [[0, 0, 1]] * 3, atol=1e-6)


def test_load_refuses_bytecode_and_names_a_packed_keras_file(cases, tmp_path):
    with pytest.raises(tl.errors.InvalidArgumentError, match="safe_mode=False"):
        tl.load(cases.root / "lambda.keras")
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as archive:
        archive.write(cases.root / "op.h5", "op.h5")
    with pytest.raises(tl.errors.UnimplementedError, match=r"'op\.h5'; unpack"):
        tl.load(tmp_path / "packed.zip")
