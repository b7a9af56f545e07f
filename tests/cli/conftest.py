"""The commands run in this process, on small graphs in text form and on the models that TensorFlow writes here."""

import json
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from tensorlet.cli import main


class Commands:
    def invoke(self, *arguments, stdin=None, color=False):
        return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, color=color, catch_exceptions=False)

    def __call__(self, *arguments, **options):
        result = self.invoke(*arguments, **options)
        assert (result.exit_code, result.stderr) == (0, "")
        return result.stdout

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options), parse_constant=pytest.fail)

    def error(self, *arguments, **options):
        """The message, which is one line with nothing on stdout."""
        result = self.invoke(*arguments, **options)
        assert (result.exit_code, result.stdout) == (1, "")
        [line] = result.stderr.splitlines()
        assert line.startswith("Error: ")
        assert "This is a bug" not in line
        return line

    def misuse(self, *arguments):
        result = self.invoke(*arguments)
        assert (result.exit_code, result.stdout) == (2, "")
        return result.stderr


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Commands()


@pytest.fixture
def command():
    """For what only a process of its own can show."""
    return [sys.executable, "-m", "tensorlet"]


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """A SavedModel with a signature for each kind of input."""
    import tensorflow as tf

    def signature(function, **specs):
        return tf.function(function).get_concrete_function(**specs)

    def spin(x):
        return {"y": tf.while_loop(lambda v: v >= 0, lambda v: [tf.abs(tf.sin(v))], [x])[0]}

    def parse(records):
        kinds = {"age": tf.int64, "height": tf.float32, "name": tf.string}
        return tf.io.parse_example(records, {name: tf.io.FixedLenFeature([], kind) for name, kind in kinds.items()})

    def mixed(words, x):
        hidden = x + tf.strings.to_number(words)[:, None]
        for _ in range(3):
            hidden = tf.tanh(tf.matmul(hidden, model.square))
        return {"y": tf.strings.as_string(tf.reduce_sum(hidden, axis=1))}

    model, spec = tf.Module(), tf.TensorSpec
    model.weights = tf.Variable([[1.0, 2.0], [3.0, 4.0]], name="weights")
    model.square = tf.Variable(np.eye(256, dtype=np.float32), name="square")
    signatures = {
        "serving_default": signature(
            lambda x, bias: {"y": x @ model.weights + bias, "total": tf.reduce_sum(x)}, x=spec([None, 2]), bias=spec([])
        ),
        "spin": signature(spin, x=spec([])),
        "parse": signature(parse, records=spec([None], tf.string)),
        "read": signature(lambda path: {"data": tf.io.read_file(path)}, path=spec([], tf.string)),
        "mixed": signature(mixed, words=spec([None], tf.string), x=spec([None, 256])),
    }
    path = tmp_path_factory.mktemp("cli") / "model"
    tf.saved_model.save(model, str(path), signatures=signatures)
    return path


@pytest.fixture(scope="session")
def composites(tmp_path_factory):
    """A SavedModel from TF1, whose signatures keep sparse and ragged values whole."""
    import tensorflow.compat.v1 as tf

    path = tmp_path_factory.mktemp("cli") / "model"
    with tf.Graph().as_default(), tf.Session() as session:
        s, r = tf.sparse_placeholder(tf.float32), tf.ragged.placeholder(tf.int32, 1, [])
        signatures = {
            "sparse": tf.saved_model.predict_signature_def({"s": s}, {"twice": s * 2.0}),
            "ragged": tf.saved_model.predict_signature_def({"r": r}, {"next": r + 1}),
        }
        builder = tf.saved_model.Builder(str(path))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()
    return path
