"""`tensorlet serve MODEL` with models in other forms than a folder of versions, and the request that it suggests."""

import json
import shlex
import shutil

import numpy as np
import pytest
import tensorflow as tf

from tensorlet import errors
from tensorlet.serving.loader import load_servable
from tensorlet.serving.settings import Settings
from tests.serving.conftest import traced
from tests.serving.servers import command, publish, serving
from tests.support.cases import ModelCase
from tests.support.shared import shared
from tests.support.workers import eventually


def try_suggestion(server):
    """Does what the curl line says."""
    words = shlex.split(server.greeting["curl"])
    paths = [word.removeprefix(server.greeting["rest"]) for word in words if word.startswith("http")]
    body = server.send("GET", paths[0]).body if words[-1] == "@-" else words[-1]
    response = server.send("POST", paths[-1], body)
    assert response.status == 200, response.body
    return json.loads(response.body)["outputs"]


def test_a_saved_model_an_archive_and_a_folder_of_versions_are_served_under_their_names(lines, base, tmp_path):
    archive = shutil.make_archive(tmp_path / "it's packed", "zip", lines[2])
    for path, name, slope in [(lines[3], lines[3].name, 3), (archive, "it's%20packed", 2), (base, "base", 1)]:
        with serving(model=path) as server:
            assert server.slope(name) == slope
            try_suggestion(server)
    with serving(model=base, model_name="m") as server:
        publish(lines[2], base, 2)
        eventually(lambda: server.slope("m") == 2)


def test_a_frozen_graph_gets_a_signature_from_its_ends_or_from_fetch(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.negative(tf.add(tf.compat.v1.placeholder(tf.float32, [None, 400], "x"), 1, "middle"), "y")
    (path := tmp_path / "frozen.pb").write_bytes(graph.as_graph_def().SerializeToString())
    for fetch, expected in [("", {"y": -1}), ("y, middle:0", {"y": -1, "middle": 1})]:
        with serving(model=path, fetch=fetch) as server:
            outputs = server.predict("frozen", x=np.zeros((1, 400), np.float32))
            assert {key: value[0, 0] for key, value in outputs.items()} == expected
            signature = server.get("/v1/models/frozen/metadata")[1]["metadata"]["signature_def"]["signature_def"]
            assert set(signature["serving_default"]["outputs"]) == set(expected)
            assert "@-" in server.greeting["curl"]  # Its input is too long for a line.
            try_suggestion(server)


def test_a_model_without_signatures_is_served_by_its_call_for_inference(tmp_path):
    class Scale(tf.Module):
        @tf.function(autograph=False)
        def __call__(self, x, training=False):
            return x * (0 if training else 2), {"same": x}

    model = Scale()
    for training in (True, False):
        model.__call__.get_concrete_function(tf.TensorSpec([None]), training)
    tf.saved_model.save(model, str(tmp_path / "m"), {})
    with serving(model=tmp_path / "m") as server:
        assert server.post("m:predict", {"inputs": {"x": [3]}}) == (
            200,
            {"outputs": {"output_0": [6], "output_1": [3]}},
        )


def test_the_suggestion_finds_a_signature_and_sizes_that_work(tmp_path):
    signatures = {
        "half": traced(lambda x: x, x=([1], tf.float16)),
        "needs_256": traced(lambda x: tf.reshape(x, [256])[:2], x=([None, None], tf.int64)),
    }
    tf.saved_model.save(tf.Module(), str(tmp_path / "m"), signatures)
    with serving(model=tmp_path / "m") as server:
        assert try_suggestion(server) == [1, 1]


def test_the_suggestion_stays_small_where_many_sizes_are_open(tmp_path):
    tf.saved_model.save(tf.Module(), str(tmp_path / "m"), traced(lambda x: tf.size(x), x=([None] * 6, tf.float32)))
    with serving(model=tmp_path / "m") as server:
        assert try_suggestion(server) == 1


@pytest.mark.parametrize("kind", ["image", "base64", "sound", "example"])
def test_the_suggestion_has_a_string_of_the_kind_that_the_model_reads(tmp_path, kind):
    def parse(x):
        features = {"photo": tf.io.FixedLenFeature([], tf.string), "size": tf.io.FixedLenFeature([2], tf.int64)}
        return tf.io.decode_png(tf.io.parse_single_example(x, features)["photo"])

    read = {
        "image": tf.io.decode_jpeg,
        "base64": lambda x: tf.io.decode_jpeg(tf.io.decode_base64(x)),
        "sound": lambda x: tf.audio.decode_wav(x)[0],
        "example": parse,
    }[kind]
    tf.saved_model.save(tf.Module(), str(tmp_path / "m"), traced(lambda x: tf.size(read(x)), x=([], tf.string)))
    with serving(model=tmp_path / "m") as server:
        assert try_suggestion(server) == (16_000 if kind == "sound" else 32 * 32 * 3)


def test_a_keras_file_is_served(tmp_path):
    model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1, kernel_initializer="ones")])
    model.save(tmp_path / "sum.keras")
    with command(tmp_path / "sum.keras") as (_, server):
        assert server.post("sum:predict", {"instances": [[1, 2], [3, 4]]}) == (200, {"predictions": [[3], [7]]})


def test_signatures_that_differ_only_in_name_share_a_plan(tmp_path):
    root, floats = tf.Module(), ([None], tf.float32)
    root.two, root.three = tf.Variable(2.0), tf.Variable(3.0)
    times = tf.function(lambda x, by: x * by, autograph=False)
    signatures = {
        "serving_default": traced(lambda x: times(x, root.two), x=floats),
        "serve": traced(lambda x: times(x, root.two), x=floats),
        "other_variable": traced(lambda x: times(x, root.three), x=floats),
        "four": traced(lambda x: x * 4, x=floats),
        "five": traced(lambda x: x * 5, x=floats),
        "other_op": traced(lambda x: x + 5, x=floats),
    }
    tf.saved_model.save(root, str(tmp_path), signatures)
    endpoints = load_servable(Settings(), "m", 1, str(tmp_path)).endpoints
    assert endpoints["serve"].run is endpoints["serving_default"].run
    assert [endpoints[name].run({"x": np.ones(1, np.float32)})["output_0"] for name in signatures] == [2, 2, 3, 4, 5, 6]


def test_a_repeated_wrong_shape_is_refused_without_the_compiler(tmp_path, monkeypatch):
    signature = traced(lambda x: tf.matmul(x, tf.ones([2, 1])), x=([None, 2], tf.float32))
    tf.saved_model.save(tf.Module(), str(tmp_path / "m"), signature)
    with serving(model=tmp_path / "m") as server:
        assert server.post("m:predict", {"instances": [[1, 2, 3]]})[0] == 400
        monkeypatch.delattr("tensorlet.compiler.pipeline.make_plan")
        assert server.post("m:predict", {"instances": [[1, 2, 3]]})[0] == 400


def test_only_the_ops_refuse_a_shape_as_in_tensorflow_serving(tmp_path):
    signature = traced(lambda x: tf.matmul(x, tf.ones([2, 1])), x=([1, 2], tf.float32))
    tf.saved_model.save(tf.Module(), str(tmp_path / "m"), signature)
    with serving(model=tmp_path / "m") as server:
        assert server.post("m:predict", {"instances": [[1, 2], [3, 4]]}) == (200, {"predictions": [[3], [7]]})
        for instances in ([[1, 2, 3]], [1, 2], [[[1, 2]]]):
            status, answer = server.post("m:predict", {"instances": instances})
            assert (status, "must be float32[1,2]" in answer["error"]) == (400, True)


def test_srv_34_tags_choose_the_graph(tmp_path):
    builder = tf.compat.v1.saved_model.Builder(str(tmp_path / "1"))
    for factor, tags in [(1.0, ["serve"]), (2.0, ["serve", "gpu"])]:
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            x = tf.compat.v1.placeholder(tf.float32, [None])
            signatures = {
                "serving_default": tf.compat.v1.saved_model.predict_signature_def({"x": x}, {"y": x * factor})
            }
            if factor == 1:
                builder.add_meta_graph_and_variables(session, tags, signatures)
            else:
                builder.add_meta_graph(tags, signatures)
    builder.save()
    for tags, slope in [("", 1), ("gpu,serve", 2)]:
        with serving(model_base_path=tmp_path, saved_model_tags=tags, tensorflow_intra_op_parallelism=1) as server:
            assert server.slope("default") == slope
    with pytest.raises(errors.NotFoundError, match="tags"), serving(model=tmp_path, saved_model_tags="tpu"):
        pass


@pytest.mark.parametrize("name", ["serving_half_plus_two", "serving_half_plus_two_tf2"])
def test_tensorflow_servings_own_models_answer_as_its_manual_says(name):
    with serving(model=ModelCase(shared("models", name)).path, model_name="m") as server:
        assert server.post("m:predict", {"instances": [1.0, 2.0, 5.0]}) == (200, {"predictions": [2.5, 3, 4.5]})
        body = {"examples": [{"x": 1.0}, {"x": 2.0}]}
        assert server.post("m:regress", body | {"signature_name": "regress_x_to_y"}) == (200, {"results": [2.5, 3]})
        classified = server.post("m:classify", body | {"signature_name": "classify_x_to_y"})
        assert classified == (200, {"results": [[["", 2.5]], [["", 3]]]})
