"""`tf.compat.v1`, held to TensorFlow's."""

import numpy as np
import pytest
import tensorflow

import tensorlet.compat as tf
from tests.compat import programs_v1

v1, theirs = tf.compat.v1, tensorflow.compat.v1


def run(module, program, folder):
    with module.Graph().as_default():
        return program(module, folder)


def assert_same(ours, expected, where="result"):
    if isinstance(expected, dict):
        assert ours.keys() == expected.keys(), where
        assert_same(list(ours.values()), list(expected.values()), where)
    elif isinstance(expected, list | tuple):
        assert (isinstance(ours, list), len(ours)) == (isinstance(expected, list), len(expected)), where
        for position, pair in enumerate(zip(ours, expected, strict=True)):
            assert_same(*pair, f"{where}[{position}]")
    elif isinstance(expected, np.ndarray | np.generic) and expected.dtype.kind == "f":
        np.testing.assert_allclose(ours, expected, 2e-4, 2e-6, err_msg=where, strict=True)
    else:
        np.testing.assert_array_equal(ours, expected, where, strict=True)


@pytest.mark.parametrize("program", programs_v1.PROGRAMS, ids=lambda program: program.__name__)
def test_a_program_gives_tensorflows_results(program, tmp_path):
    assert_same(run(v1, program, tmp_path), run(theirs, program, tmp_path))


@pytest.mark.parametrize("writer", ["tensorlet", "resources", "references"])
def test_each_runtime_reads_what_the_other_wrote(writer, tmp_path):
    def write(module, folder):
        with module.variable_scope("", use_resource=writer != "references"):
            programs_v1.write_files(module, folder)

    run(v1 if writer == "tensorlet" else theirs, write, tmp_path)
    assert_same(run(v1, programs_v1.read_files, tmp_path), run(theirs, programs_v1.read_files, tmp_path))


def test_only_the_programs_own_nodes_reach_any_file(tmp_path, monkeypatch):
    (secret := tmp_path / "secret").write_text("s")
    with v1.Session(graph=v1.Graph()) as session:
        own = v1.read_file(str(secret), "read")
        [imported] = v1.import_graph_def(graph_def := session.graph_def, return_elements=["read:0"])
        assert own.eval() == b"s"
        with pytest.raises(tf.errors.PermissionDeniedError, match="TENSORLET_ALLOW_FILES=1"):
            session.run([own, imported])
    wrapped = v1.wrap_function(lambda: v1.import_graph_def(graph_def, name=""), [])
    with pytest.raises(tf.errors.PermissionDeniedError):
        wrapped.prune([], "read:0")()
    monkeypatch.setenv("TENSORLET_ALLOW_FILES", "1")
    assert wrapped.prune([], "read:0")().numpy() == b"s"


def test_an_imported_op_that_we_lack_fails_only_the_runs_that_need_it():
    text = 'node { name: "a" op: "Mystery" } node { name: "b" op: "NoOp" }'
    with v1.Session(graph=v1.Graph()) as session:
        v1.import_graph_def(text, name="")
        session.run("b")
        with pytest.raises(tf.errors.UnimplementedError, match="Mystery"):
            session.run("a")


def test_a_wrapped_graph_has_variables_and_gradients_and_can_be_frozen():
    from tensorlet.compat.python.framework.convert_to_constants import convert_variables_to_constants_v2

    scaled = v1.wrap_function(lambda x: x * v1.get_variable("w", initializer=3.0), [tf.TensorSpec([None], name="x")])
    with tf.GradientTape() as tape:
        y = scaled(tf.constant([1.0, 4.0]))
    assert tape.gradient(y, scaled.variables[0]) == 5
    graph_def = convert_variables_to_constants_v2(scaled).graph.as_graph_def()
    scaled.variables[0].assign(0)

    @tf.function
    def imported(x):
        return tf.import_graph_def(graph_def, {"x:0": x}, ["Identity:0"])[0]

    assert imported(tf.constant([2.0])).numpy().tolist() == [6]


def test_a_program_for_tensorflow_1_runs_unchanged(python):
    code = """
        import threading
        import tensorflow as tf
        tf.app.flags.DEFINE_integer("rows", 1, "")
        tf.logging.set_verbosity(tf.logging.INFO)

        def main(argv):
            tf.reset_default_graph()
            x = tf.placeholder(tf.float32, [None, 2, 3])
            size = x.get_shape()[1] * x.shape[2]
            y = tf.reshape(x, [-1, size]) + tf.get_variable("w", [size], initializer=tf.ones_initializer)
            tf.InteractiveSession()
            tf.global_variables_initializer().run()
            print(x.shape[0].value, size.value, y.eval({x: [[[0] * 3] * 2] * tf.app.flags.FLAGS.rows}).sum())
            print(tf.get_default_graph().get_tensor_by_name("w:0").eval().sum(), tf.__version__[0], argv[1:])
            thread = threading.Thread(target=lambda: tf.logging.info("%s", tf.executing_eagerly()))
            thread.start()

        tf.app.run()
    """
    result = python("-m", "tensorlet.compat", "--v1", "app.py", "--rows=2", "--other", code=code)
    assert result.stdout == "None 6 12.0\n6.0 1 ['--other']\n"
    assert "INFO:tensorflow:False" in result.stderr
