"""Programs that import `tensorflow`. Each runs in a process of its own, since other tests import the real one."""

import pytest

RUN = ("-m", "tensorlet.compat")


def test_a_script_gets_tensorlet_under_every_form_of_import(python):
    code = """
        import importlib.metadata, importlib.util, sys
        assert importlib.util.find_spec("tensorflow") and importlib.util.find_spec("tf_keras")
        assert not {"tensorflow", "keras"} & set(sys.modules)
        import tensorflow as tf, tensorflow.compat.v1 as v1, tensorflow.compat.v2, tensorflow.math
        from tensorflow.nn import relu
        from tensorflow.python.ops import math_ops
        from tensorflow.estimator import ModeKeys
        import tensorlet as tl
        assert relu is tl.nn.relu is v1.nn.relu and math_ops.add is tl.add and tensorflow.compat.v2 is tf
        assert importlib.metadata.version("tensorflow") == tf.__version__ == tf.version.VERSION
        assert importlib.util.find_spec("tensorflow") and not importlib.util.find_spec("tensorflow.contrib")
        assert not {"keras", "tensorlet.graphs"} & set(sys.modules)
        from tensorflow.python.training.tracking.tracking import AutoTrackable
        from tensorflow.core.framework.graph_pb2 import GraphDef
        assert issubclass(tf.Module, AutoTrackable) and GraphDef is v1.GraphDef
        print(__name__, sys.argv)
    """
    assert python(*RUN, "app.py", "-m", "x", code=code).stdout == "__main__ ['app.py', '-m', 'x']\n"


@pytest.mark.parametrize("arguments", [["-m", "app"], ["-c", "import app"]])
def test_a_module_or_a_command_runs_and_gives_its_exit_status(python, arguments):
    code = "import sys, tensorflow as tf; sys.exit(int(tf.add(1, int(sys.argv[1]))))"
    assert python(*RUN, *arguments, "6", code=code, check=False).returncode == 7


@pytest.mark.parametrize("arguments", [[], ["-x"], ["absent.py"]])
def test_a_wrong_command_line_gets_a_message(python, arguments):
    result = python(*RUN, *arguments, check=False)
    assert result.returncode == 2
    assert "tensorlet.compat" in result.stderr
    assert "Traceback" not in result.stderr


def test_child_processes_get_tensorlet(python):
    code = """
        import multiprocessing, subprocess, sys
        import tensorflow as tf

        def kind():
            return tf.Tensor.__module__

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(kind), flush=True)
            subprocess.run([sys.executable, "-c", "import app; print(app.kind())"])
    """
    assert python(*RUN, "app.py", code=code).stdout.split() == ["tensorlet.core.tensor"] * 2


def test_tensorflow_is_shadowed_only_on_request_and_never_once_imported(python):
    code = """
        import importlib.util, sys, types
        import tensorlet.compat as tf
        tf.add(1, 1)
        assert "tensorlet" not in importlib.util.find_spec("tensorflow").origin.rpartition("site-packages")[2]
        sys.modules["tensorflow"] = types.ModuleType("tensorflow")
        try:
            tf.install()
        except RuntimeError as error:
            print(error)
        del sys.modules["tensorflow"]
        tf.install()
        import tensorflow
        assert tensorflow.add is tf.add
    """
    assert "already imported" in python("app.py", code=code).stdout


def test_enable_holds_for_an_environment_until_disable(python, tmp_path):
    code = """
        import site, subprocess, sys, sysconfig
        from tensorlet.cli import main
        sysconfig.get_path = lambda name: "."
        probe = "import importlib.util as u, site; site.addsitedir('.'); print(u.find_spec('tensorflow').origin)"
        for command in ("enable", "disable"):
            main(["compat", command], standalone_mode=False)
            print("stand_ins" in subprocess.check_output([sys.executable, "-c", probe], text=True))
    """
    assert python("app.py", code=code).stdout.splitlines()[1::2] == ["True", "False"]
    assert not list(tmp_path.glob("*.pth"))


def test_version_1_has_parts_of_contrib(python):
    code = """
        import numpy as np, tensorflow as tf
        from tensorflow.contrib import rnn, tpu
        from tensorflow.contrib.crf import viterbi_decode
        assert rnn.GRUCell is tf.nn.rnn_cell.GRUCell
        assert viterbi_decode(np.array([[2, 0], [0, 1], [0, 3]]), np.array([[0, -9], [0, 1]])) == ([1, 1, 1], 6)
        layers = tf.contrib.layers
        weights = tf.get_variable("w", [2, 4], None, layers.xavier_initializer(), layers.l2_regularizer(4.0))
        with tf.Session() as session:
            weights.initializer.run()
            value, loss = session.run([weights, tf.losses.get_regularization_loss()])
        assert 0 < abs(value).max() <= 1 and np.isclose(loss, 2 * np.sum(value**2))
    """
    python(*RUN, "--v1", "app.py", code=code)
