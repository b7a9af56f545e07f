"""A pickled model is whole, independent of its folder and of other copies, and compiled once in a process."""

import concurrent.futures
import copy
import gc
import multiprocessing
import pickle
import shutil
import weakref

import joblib
import numpy as np
import pytest

import tensorlet as tl
from tensorlet.compiler import CompilingEnvironment
from tests.support.cases import ModelCase
from tests.support.shared import shared

X = np.array([1.0, 2.0], np.float32)


def case_of(name):
    return ModelCase(shared("models", name))


def again(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    import tensorflow as tf

    def signature(function, *specs):
        return tf.function(function, input_signature=specs)

    model, text = tf.Module(), tf.TensorSpec([], tf.string)
    model.scale = tf.Variable([2.0, 3.0])
    model.unused = tf.Variable(5)
    model.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    model.dense = tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, "", "$")
    model.__call__ = signature(lambda x: x * model.scale, tf.TensorSpec([2]))
    model.find = signature(lambda key: [model.table.lookup(key), model.dense.lookup(key)], text)
    model.put = signature(lambda key: [model.table.insert(key, 7), model.dense.insert(key, 8)] and key, text)
    model.read = signature(lambda path: tf.io.read_file(path), text)
    model.spin = signature(
        lambda x: tf.while_loop(lambda v: v >= 0, lambda v: [tf.abs(tf.sin(v))], [x]), tf.TensorSpec([])
    )
    path = tmp_path_factory.mktemp("pickling") / "model"
    tf.saved_model.save(model, str(path), signatures=model.__call__)
    return path


@pytest.mark.parametrize(
    "name",
    [
        "tfx_penguin_keras",
        "tfx_taxi_estimator",  # Vocabularies in assets.
        "mly_text_vectorization",  # Tables in the checkpoint.
        "serving_session_bundle",  # A V1 checkpoint.
        "tfdeploy_mnist_pbtxt",
        "foam_turbulence",
    ],
)
def test_a_copy_needs_nothing_of_the_folder(name, tmp_path):
    case = ModelCase(shutil.copytree(shared("models", name), tmp_path / name))
    model = case.load()
    shutil.rmtree(case.folder)
    case.check(again(case.function(model))(case.inputs))
    twice = again(again(model))
    case.check(case.function(twice)(case.inputs))
    twice.save(tmp_path / "saved")
    case.check(case.function(tl.load(tmp_path / "saved"))(case.inputs))


def test_variables_and_tables_are_those_of_the_moment(folder):
    model = tl.load(folder)
    model.scale.assign([10.0, 20.0])
    model.unused.assign(6)
    model.put("a")
    data = pickle.dumps(model)
    model.scale.assign([0.0, 0.0])
    other = pickle.loads(data)
    assert other(X).numpy().tolist() == [10, 40]
    assert other.signatures["serving_default"](x=X)["output_0"].numpy().tolist() == [10, 40]
    assert (other.unused.numpy(), [int(value) for value in other.find("a")]) == (6, [7, 8])


def test_a_counter_goes_on_from_where_it_was():
    model = case_of("serving_counter").load()
    model.signatures["incr_counter_by"](delta=3.0)
    data = pickle.dumps(model.signatures)
    assert [float(pickle.loads(data)["incr_counter_by"](delta=1.0)["output"]) for _ in range(2)] == [4, 4]


def test_copies_are_independent(folder):
    data = pickle.dumps(tl.load(folder))
    changed, filled, closed, kept = (pickle.loads(data) for _ in range(4))
    for model in (changed, filled, closed, kept):
        assert (model(X).numpy().tolist(), int(model.find("a")[0])) == ([2, 6], -1)
    changed.scale[0].assign(1.0)
    filled.put("a")
    closed.close()
    assert (changed(X).numpy().tolist(), int(filled.find("a")[0])) == ([1, 6], 7)
    for model in (kept, pickle.loads(data)):
        assert (model(X).numpy().tolist(), int(model.find("a")[0])) == ([2, 6], -1)
    with pytest.raises(tl.errors.FailedPreconditionError, match="closed"):
        closed(X)
    with pytest.raises(tl.errors.FailedPreconditionError, match="closed"):
        pickle.dumps(closed)


def test_a_model_and_its_signature_stay_together_and_can_be_trained(folder):
    model = tl.load(folder)
    other, signature = copy.deepcopy((model, model.signatures["serving_default"]))
    with tl.GradientTape() as tape:
        loss = tl.reduce_sum(signature(x=X)["output_0"])
    other.scale.assign_sub(tape.gradient(loss, other.scale))
    assert (signature(x=X)["output_0"].numpy().tolist(), model(X).numpy().tolist()) == ([1, 2], [2, 6])


def test_a_process_compiles_once(monkeypatch):
    case = case_of("zoltar_iris_estimator")
    data, compiled, compile = pickle.dumps(case.function(case.load())), [], CompilingEnvironment.compile
    monkeypatch.setattr(CompilingEnvironment, "compile", lambda *args: compiled.append(1) or compile(*args))
    for _ in range(3):
        case.check(pickle.loads(data)(case.inputs))
    assert len(compiled) == 1


def test_a_dropped_copy_is_freed_at_once(folder):
    gc.disable()
    try:
        other = again(tl.load(folder))
        other(X)
        call = weakref.ref(other.signatures["serving_default"].bound_call)
        other.signatures["serving_default"](x=X)
        del other
        assert call() is None
    finally:
        gc.enable()


def test_options_and_file_rules_go_along(folder, tmp_path):
    (secret := tmp_path / "secret").write_text("text")
    with pytest.raises(tl.errors.PermissionDeniedError):
        again(tl.load(folder)).read(str(secret))
    assert again(tl.load(folder, allow_files=True)).read(str(secret)).numpy() == b"text"
    with pytest.raises(tl.errors.DeadlineExceededError):
        again(tl.load(folder, timeout=0.05, backend="numpy")).spin(1.0)


def test_a_keras_file_pickles(tmp_path):
    keras = pytest.importorskip("keras")
    layers = keras.Sequential([keras.Input([2]), keras.layers.Dense(1, kernel_initializer="ones")])
    layers.save(path := tmp_path / "model.keras")
    data = pickle.dumps(tl.load(path))
    path.unlink()
    [output] = pickle.loads(data).signatures["serving_default"](X[None]).values()
    assert output.numpy().tolist() == [[3]]


def test_other_processes_call_it_as_it_is():
    case = case_of("tfx_taxi_estimator")
    signature = case.function(case.load())
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        case.check(pool.submit(signature, case.inputs).result())
    for outputs in joblib.Parallel(2)(joblib.delayed(signature)(case.inputs) for _ in range(3)):
        case.check(outputs)
    joblib.externals.loky.get_reusable_executor().shutdown()
