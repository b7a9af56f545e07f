"""Graphs as TensorFlow 1 wrote them, and frozen ones: their loops and branches are Switch and Merge nodes."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.tools import optimize_for_inference_lib
from tf_keras.src.layers.rnn import legacy_cells as cells
from tf_keras.src.legacy_tf_layers import convolutional, core, normalization, pooling

from tensorlet.model.loading import load
from tests.exported import architectures, harness, layers, pipelines
from tests.exported.harness import Case, Recording, floats, ints
from tests.support.oracle import host_tensor

v1 = tf.compat.v1
SEQUENCES, IMAGES = floats("B,T,4"), floats("B,H,W,3")


def network(x, training=False):
    x = convolutional.conv2d(x, 4, 3, padding="same")
    x = tf.nn.relu(normalization.batch_normalization(x, training=training))
    x = pooling.max_pooling2d(convolutional.separable_conv2d(x, 3, 2, dilation_rate=2), 2, 2, "same")
    return core.dense(core.dropout(tf.reduce_mean(x, [1, 2]), training=training), 2)


def style_transfer(x):
    x = v1.image.resize_bilinear(x, [9, 10])
    for mode in ("REFLECT", "SYMMETRIC"):
        x = convolutional.conv2d(tf.pad(x, [[0, 0], [1, 1], [2, 1], [0, 0]], mode), 2, 3)
    return x


def session_cases():
    def lengths(x):
        return tf.math.count_nonzero(x[..., 0] > 0, 1, dtype=tf.int32)

    def stacked(x):
        cell = cells.MultiRNNCell([cells.LSTMCell(3, use_peepholes=True, num_proj=2, cell_clip=0.5), cells.GRUCell(2)])
        return v1.nn.dynamic_rnn(cell, x, lengths(x), dtype=tf.float32)

    def bidirectional(x):
        return v1.nn.bidirectional_dynamic_rnn(
            cells.BasicLSTMCell(3), cells.BasicRNNCell(2), x, lengths(x), dtype=tf.float32
        )

    def unrolled(x):
        return v1.nn.static_rnn(cells.GRUCell(2), tf.unstack(x, axis=1), dtype=tf.float32, sequence_length=lengths(x))

    yield "network", Case(network, IMAGES, empty=False)
    yield "phase", Case(lambda x: network(x, v1.placeholder_with_default(False, [])), IMAGES, empty=False)
    yield "style_transfer", Case(style_transfer, IMAGES, empty=False)
    yield "lstm", Case(lambda x: v1.nn.dynamic_rnn(cells.BasicLSTMCell(3), x, dtype=tf.float32), SEQUENCES)
    yield "stacked", Case(stacked, SEQUENCES, empty=False)
    yield "bidirectional", Case(bidirectional, SEQUENCES, empty=False)
    yield "unrolled", Case(unrolled, floats("B,3,4"), empty=False)
    yield "detections", Case(pipelines.detect, floats("B,W,4", 0, 1), floats("B,W", 0, 1))
    yield (
        "embedding",
        Case(
            lambda ids: v1.nn.embedding_lookup(
                v1.get_variable("table", [6, 2], partitioner=v1.fixed_size_partitioner(2)), ids
            ),
            ints("B,T"),
        ),
    )
    yield from ((name, case) for name, case in pipelines.control_flow() if name != "vectorized")


@pytest.fixture
def session():
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), v1.Session() as session:
            yield session
    finally:
        v1.enable_control_flow_v2()


def assert_graph_matches(graph_def, path, ends, recordings, thorough=False):
    """`ends` has, for each recording, the tensors that its feeds and results name."""
    path.write_bytes(graph_def.SerializeToString())

    def calling(function, feeds, fetches):
        def call(feed):
            results = function(dict(zip(feeds, feed.values(), strict=True)))
            return {key: results[name] for key, name in fetches.items()}

        return call

    def open_signatures(backend):
        model = load(path, backend=backend, threads=1)
        return {
            name: calling(model.prune(feeds, list(fetches.values())), feeds, fetches)
            for name, (feeds, fetches) in ends.items()
        }

    harness.assert_replays(open_signatures, recordings, thorough)


def freeze(session, cases):
    """Builds the cases in the session's graph. Gives the frozen graph, their ends and their recordings."""
    ends = {}
    for name, case in cases.items():
        with v1.variable_scope(name, initializer=v1.random_uniform_initializer(-0.6, 0.6, 1), use_resource=False):
            inputs = [v1.placeholder(spec.dtype, spec.shape) for spec in case.inputs]
            ends[name] = [x.name for x in inputs], {key: y.name for key, y in case.flat(*inputs).items()}
    session.run(harness.randomize(v1.global_variables()))

    def run(feed, feeds, fetches):
        results = session.run(fetches, dict(zip(feeds, feed.values(), strict=True)))
        return {key: host_tensor(np.asarray(array)) for key, array in results.items()}

    recordings = {name: Recording.of(name, cases[name], lambda feed, e=e: run(feed, *e)) for name, e in ends.items()}
    outputs = [tensor.partition(":")[0] for _, fetches in ends.values() for tensor in fetches.values()]
    return v1.graph_util.convert_variables_to_constants(session, session.graph_def, outputs), ends, recordings


def test_frozen_session_graphs_give_tensorflows_results(session, tmp_path):
    graph_def, ends, recordings = freeze(session, dict(session_cases()))
    assert {"Enter", "Switch", "TensorArrayV3"} <= {node.op for node in graph_def.node}
    assert_graph_matches(graph_def, tmp_path / "frozen.pb", ends, recordings)


def test_well_known_architectures_give_tensorflows_results(session, tmp_path):
    graph_def, ends, recordings = freeze(session, dict(architectures.cases()))
    assert_graph_matches(graph_def, tmp_path / "frozen.pb", ends, recordings, thorough=True)


def test_feeding_what_an_input_pipeline_gives_leaves_the_pipeline_out(session, tmp_path):
    iterator = v1.data.make_one_shot_iterator(tf.data.Dataset.from_tensors(([1.0], [2])).repeat())
    queued = v1.FIFOQueue(4, [tf.float32, tf.int32], [[], []]).dequeue_many(2)
    (x, _), (_, n) = iterator.get_next(), queued
    y = x * tf.cast(n, tf.float32)
    path, feed = tmp_path / "graph.pb", {x.name: [1.5], n.name: [2, 3]}
    path.write_bytes(session.graph_def.SerializeToString())
    np.testing.assert_array_equal(load(path).prune(list(feed), [y.name])(feed)[y.name], session.run(y, feed))


def test_graphs_optimized_for_inference_give_tensorflows_results(session, tmp_path):
    graph_def, ends, recordings = freeze(session, {"style": Case(style_transfer, IMAGES, empty=False)})
    ((feeds, fetches),) = ends.values()
    inputs, outputs = ([name.partition(":")[0] for name in names] for names in (feeds, fetches.values()))
    graph_def = optimize_for_inference_lib.optimize_for_inference(
        graph_def, inputs, outputs, tf.float32.as_datatype_enum
    )
    assert {"FusedPadConv2D", "FusedResizeAndPadConv2D"} <= {node.op for node in graph_def.node}
    assert_graph_matches(graph_def, tmp_path / "optimized.pb", ends, recordings)


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras_3", "tf_keras"])
def test_frozen_functions_with_lowered_loops_give_tensorflows_results(library, tmp_path):
    L = library.layers
    case = layers.chain(
        [L.Embedding(6, 3, mask_zero=True), L.Bidirectional(L.LSTM(2, return_sequences=True)), L.GRU(2)],
        ints("B,T", 0, 3),
    )
    function = case.trace()
    harness.randomize(function.variables)
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=True)
    graph_def = frozen.graph.as_graph_def()
    assert "Enter" in {node.op for node in graph_def.node}
    recording = Recording.of("model", case, lambda feed: function(*map(tf.constant, feed.values())))
    ends = {"model": ([frozen.inputs[0].name], {"y00": frozen.outputs[0].name})}
    assert_graph_matches(graph_def, tmp_path / "frozen.pb", ends, {"model": recording})
