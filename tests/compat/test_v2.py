"""The types, modules and checkpoints of `tensorlet.compat`, held to TensorFlow's."""

import gc

import numpy as np
import pytest
import tensorflow

import tensorlet.compat as tf
from tests.compat import programs_v1, programs_v2
from tests.compat.test_v1 import assert_same, run


@pytest.mark.parametrize("program", programs_v2.PROGRAMS, ids=lambda program: program.__name__)
def test_a_program_gives_tensorflows_results(program, tmp_path):
    assert_same(program(tf, tmp_path), program(tensorflow, tmp_path))


@pytest.mark.parametrize("writer", [tf, tensorflow], ids=["tensorlet", "tensorflow"])
def test_each_runtime_restores_the_others_checkpoint_into_variables_made_later(writer, tmp_path):
    programs_v2.write_checkpoints(writer, folder := tmp_path / "run")
    assert_same(programs_v2.read_checkpoints(tf, folder), programs_v2.read_checkpoints(tensorflow, folder))


def test_values_that_no_variable_took_are_logged_unless_expected(tmp_path, caplog):
    path = tf.train.Checkpoint(a=tf.Variable(1), b=tf.Variable(2)).write(tmp_path / "c")
    for expects, logged in [(True, False), (False, True)]:
        status = tf.train.Checkpoint(a=tf.Variable(0)).read(path)
        _ = expects and status.expect_partial()
        del status
        gc.collect()
        tf.Module()  # Any assignment drops the restores that nothing waits for.
        assert ("b/.ATTRIBUTES" in caplog.text) is logged


def test_a_checkpoint_from_tensorflow_1_is_restored_by_name(tmp_path):
    path = tf.compat.v1.train.Saver([tf.Variable(3.0, name="w")]).save(None, tmp_path / "c")
    tf.train.Checkpoint(other=(weight := tf.Variable(0.0, name="w"))).read(path).assert_consumed()
    assert weight == 3


def test_a_model_from_tensorflow_1_is_pruned_as_in_tensorflow(tmp_path):
    run(tf.compat.v1, programs_v1.write_files, tmp_path)

    def pruned(module):
        model = module.saved_model.load(f"{tmp_path}/export")
        function = model.prune("x:0", {"y": [model.graph.get_tensor_by_name("model/y:0")]})
        return function(module.constant([1]))["y"][0].numpy()

    assert_same(pruned(tf), pruned(tensorflow))


def test_assets_are_saved_with_a_model_and_found_by_every_loader(tmp_path):
    model = tf.Module()
    for name in "ab":
        (path := tmp_path / name / "words").parent.mkdir()
        path.write_text(name)
        setattr(model, name, tf.saved_model.Asset(path))
    model.read = tf.function(lambda: tf.io.read_file(model.a) + tf.io.read_file(model.b.asset_path), [])
    tf.saved_model.save(model, folder := str(tmp_path / "saved"))
    for name in "ab":
        (tmp_path / name / "words").unlink()
    for module in tf, tensorflow:
        loaded = module.saved_model.load(folder)
        assert [loaded.read().numpy(), module.io.read_file(loaded.b).numpy()] == [b"ab", b"b"]
        with module.compat.v1.Session(graph=module.Graph()) as session:
            signature = module.compat.v1.saved_model.load(session, ["serve"], folder).signature_def["serving_default"]
            assert session.run(signature.outputs["output_0"].name) == b"ab"


def test_a_module_that_uses_only_tl_keeps_its_types(python):
    code = """
        import numpy as np
        import tensorlet as tl
        __import__("tensorlet.compat")
        assert type(tl.constant("a").numpy()) is np.ndarray and tl.TensorSpec(None).shape is None
        assert repr(tl.constant(1)).startswith("Tensor(") and not tl.constant(1).shape
        import tensorlet.compat as tf
        assert tl.constant("a").numpy().item() == tf.constant("a").numpy() == b"a"
    """
    python("app.py", code=code)


def test_keras_layers_take_the_checkpoints_of_keras_2_and_run_beside_a_graph(python, tmp_path):
    import tf_keras

    source = """
        class Net(keras.Model):
            def __init__(self):
                super().__init__()
                layers = keras.layers
                self.body = keras.Sequential([layers.Embedding(5, 4), layers.Dropout(0.1), layers.LSTM(3)])
                self.heads = [layers.BatchNormalization(), layers.Dense(2)]

            def call(self, x):
                return self.heads[1](self.heads[0](self.body(x)))
    """.replace("\n        ", "\n")
    exec(source, namespace := {"keras": tf_keras})
    model, x = namespace["Net"](), np.array([[1, 2, 4]])
    model(x)
    model.set_weights([np.abs(programs_v1.numbers(*w.shape, seed=n)) for n, w in enumerate(model.get_weights())])
    tensorflow.train.Checkpoint(net=model).save(tmp_path / "old")
    code = f"""import numpy as np, tensorflow as tf
from tensorflow import keras
{source}
x, first, second = np.array([[1, 2, 4]]), Net(), Net()
status = tf.train.Checkpoint(net=first).restore("old-1")
print(*np.ravel(first(x)))
status.assert_consumed()
tf.train.Checkpoint(second).restore(tf.train.Checkpoint(first).save("new"))
print(*np.ravel(second.predict(x, verbose=0)))
tf.compat.v1.disable_eager_execution()
with tf.compat.v1.Session().as_default(), tf.compat.v1.get_default_graph().as_default():
    third = Net()
    third.predict(x, verbose=0)
    third.set_weights(first.get_weights())
    print(*np.ravel(third.predict(x, verbose=0)))
    session, ids = tf.compat.v1.get_default_session(), tf.compat.v1.placeholder(tf.int32, [None, 3])
    y, dense = third(ids), keras.layers.Dense(2, kernel_initializer="zeros")
    step = tf.compat.v1.train.GradientDescentOptimizer(0.5).minimize(tf.reduce_sum(dense(tf.stop_gradient(y))))
    session.run(tf.compat.v1.global_variables_initializer())
    print(*np.ravel(session.run([y, step], {{ids: x}})[0]))
    print(*keras.backend.eval(dense.kernel * -2)[:, 0])
    same = keras.Sequential([keras.Input([2]), keras.layers.Normalization(mean=0.0, variance=1.0)])
    same.compile("adam", "mse")
    same.save("same.keras")
    same = keras.models.load_model("same.keras")
    [slope] = keras.backend.gradients(same.output**2 / 2, same.input)
    print(*session.run(slope, {{same.input: third.predict(x, verbose=0)}})[0])
"""
    lines = python("-m", "tensorlet.compat", "app.py", code=code).stdout.splitlines()
    np.testing.assert_allclose(np.loadtxt(lines), np.tile(model(x), (6, 1)), 1e-5)
