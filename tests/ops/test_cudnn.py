"""cuDNN's networks, for which TensorFlow has no CPU kernel. Keras's own layers on a CPU are the oracle."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_keras.src.layers.rnn.legacy_cells import LSTMCell

import tensorlet as tl
from tensorlet.compiler.partition import Region
from tensorlet.core import errors
from tensorlet.core.apply import raw
from tensorlet.core.facts import Fact
from tests.support import oracle
from tests.support.engines import compiled

STEPS, BATCH, DEPTH, UNITS = 5, 3, 2, 4
LENGTHS = np.int32([5, 1, 3])
MODES = ("lstm", "gru", "rnn_tanh", "rnn_relu")


def keras_layer(mode, depth, backwards, rng):
    options = {"return_sequences": True, "return_state": True, "go_backwards": backwards, "zero_output_for_mask": True}
    if mode.startswith("rnn"):
        layer = tf_keras.layers.SimpleRNN(UNITS, mode[4:], **options)
    else:
        layer = (tf_keras.layers.LSTM if mode == "lstm" else tf_keras.layers.GRU)(UNITS, **options)
    layer.build((None, None, depth))
    layer.set_weights([rng.normal(0, 0.5, weight.shape) for weight in layer.get_weights()])
    return layer


def canonical(mode, layer):
    """The matrices and biases by gate, as Keras hands them to cuDNN. A single bias is shared between cuDNN's two."""
    kernel, recurrent, bias = layer.get_weights()
    order = {"lstm": (0, 1, 2, 3), "gru": (1, 0, 2)}.get(mode, (0,))
    biases = bias if mode == "gru" else (bias / 4, bias * 3 / 4)
    return [
        [np.split(x, len(order))[gate] for x in pair for gate in order] for pair in ((kernel.T, recurrent.T), biases)
    ]


def keras_network(mode, layers, directions):
    """Inputs for CudnnRNNV3 with the time first, and the results of the same network of Keras layers."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(BATCH, STEPS, DEPTH)).astype(np.float32)
    first = rng.normal(size=(2, layers * directions, BATCH, UNITS)).astype(np.float32)
    y, last, matrices, biases = x, [], [], []
    for _ in range(layers):
        outputs = []
        for backwards in (False, True)[:directions]:
            layer = keras_layer(mode, y.shape[-1], backwards, rng)
            states = [tf.constant(state[len(last)]) for state in first[: 1 + (mode == "lstm")]]
            output, *states = run_cell(layer, y, states)
            outputs.append(output)
            last.append(states)
            for parts, more in zip((matrices, biases), canonical(mode, layer), strict=True):
                parts += more
        y = np.concatenate(outputs, -1)
    params = np.concatenate([part.ravel() for part in matrices + biases])
    return [x.swapaxes(0, 1), *first, params, LENGTHS], [y.swapaxes(0, 1), *np.swapaxes(last, 0, 1)], (matrices, biases)


def run_cell(layer, x, states):
    """Steps the layer's cell through each row's own length."""
    y, states = np.zeros((BATCH, STEPS, UNITS), np.float32), [state.numpy() for state in states]
    for time in range(STEPS)[:: -1 if layer.go_backwards else 1]:
        output, new = layer.cell(tf.constant(x[:, time]), list(map(tf.constant, states)))
        running = (time < LENGTHS)[:, None]
        y[:, time], states = (
            np.where(running, output, 0),
            [np.where(running, *pair) for pair in zip(new, states, strict=True)],
        )
    return y, *states


def attrs_of(mode, directions):
    return {"rnn_mode": mode, "direction": "bidirectional" if directions == 2 else "unidirectional"}


@pytest.mark.parametrize(("mode", "layers", "directions"), [(mode, n, n) for mode in MODES for n in (1, 2)])
def test_every_back_end_gives_the_results_of_keras_cells(mode, layers, directions):
    inputs, expected, _ = keras_network(mode, layers, directions)
    states = Fact(tl.float32, (layers * directions, None, UNITS))
    facts = Fact(tl.float32, (None, None, DEPTH)), states, states, Fact(tl.int32, (None,))

    def network(x, h, c, lengths):
        return raw.CudnnRNNV3(x, h, c, inputs[3], lengths, **attrs_of(mode, directions))

    for backend in ("numpy", "native", "onnxruntime"):
        plan = compiled(network, backend, *facts)
        for got, wanted in zip(plan.run(*inputs[:3], LENGTHS), expected, strict=False):
            oracle.assert_same_array(got, wanted, note=backend)
        if backend == "native" and mode in ("lstm", "gru"):
            assert [type(step) for step in plan.steps] == [Region]
        with pytest.raises(errors.InvalidArgumentError):
            plan.run(*inputs[:3], LENGTHS + 1)


@pytest.mark.parametrize("mode", ["lstm", "gru"])
def test_an_export_of_keras_for_a_gpu_gives_what_the_layer_gives_on_a_cpu(mode, tmp_path, monkeypatch):
    from keras.src.backend.tensorflow import rnn

    monkeypatch.setitem(tf.sysconfig.get_build_info(), "is_cuda_build", True)
    rng = np.random.default_rng(0)
    layer, x = keras_layer(mode, DEPTH, True, rng), rng.normal(size=(BATCH, STEPS, DEPTH)).astype(np.float32)
    module = tf.Module()
    module.weights = layer.weights

    @tf.function(input_signature=[tf.TensorSpec([None, None, DEPTH], name="x")])
    def serve(x):
        states = [tf.zeros([tf.shape(x)[0], UNITS])] * (1 + (mode == "lstm"))
        return getattr(rnn, f"_cudnn_{mode}")(x, *states, *layer.weights, None, False, True, True)[1]

    tf.saved_model.save(module, tmp_path, serve)
    signature = tl.load(tmp_path, backend="native").signatures["serving_default"]
    oracle.assert_same_array(signature(x=x)["output_0"].numpy(), layer(x)[0].numpy())


@pytest.mark.parametrize(("version", "dtype"), [("", np.float64), ("V2", np.float16)])
def test_the_older_versions_run_every_row_to_the_end(version, dtype):
    inputs = [x.astype(dtype) for x in keras_network("lstm", 2, 2)[0][:4]]
    expected = raw.CudnnRNNV3(*inputs, [STEPS] * BATCH, direction="bidirectional")
    network = tl.function(lambda x: getattr(raw, f"CudnnRNN{version}")(x, *inputs[1:], direction="bidirectional"))
    for got, wanted in zip(network(inputs[0]), expected, strict=False):
        oracle.assert_same_array(got.numpy(), wanted.numpy())


def test_the_parameters_convert_to_and_from_the_matrices_of_the_gates():
    (*_, params, _), _, (matrices, biases) = keras_network("gru", 2, 2)
    sizes, attrs = (2, UNITS, DEPTH), attrs_of("gru", 2)
    assert raw.CudnnRNNParamsSize(*sizes, T="float32", S="int32", **attrs).numpy().tolist() == [len(params)]
    for pack in (raw.CudnnRNNCanonicalToParams, raw.CudnnRNNCanonicalToParamsV2):
        np.testing.assert_array_equal(pack(*sizes, matrices, biases, **attrs), params)
    got = raw.CudnnRNNParamsToCanonical(*sizes, params, num_params=len(biases), **attrs)
    for part, wanted in zip(itertools.chain(*got), matrices + biases, strict=True):
        np.testing.assert_array_equal(part, wanted)
    with pytest.raises(errors.InvalidArgumentError, match="parameters"):
        raw.CudnnRNNParamsToCanonical(*sizes, params[1:], num_params=len(biases), **attrs)


def test_a_projection_is_that_of_tensorflows_lstm_cell():
    rng, width = np.random.default_rng(0), 3
    x, h, c = (rng.normal(size=(1, BATCH, size)).astype(np.float32) for size in (DEPTH, width, UNITS))
    cell = LSTMCell(UNITS, num_proj=width, forget_bias=0)
    expected, (new_c, _) = cell(tf.constant(x[0]), (tf.constant(c[0]), tf.constant(h[0])))
    kernel, bias, projection = cell.get_weights()
    by_gate = [np.split(part, 4)[gate] for part in (kernel[:DEPTH].T, kernel[DEPTH:].T) for gate in (0, 2, 1, 3)]
    parts = [*by_gate, projection.T], [bias[:UNITS]] * 8
    params = raw.CudnnRNNCanonicalToParamsV2(1, UNITS, DEPTH, *parts, num_proj=width)
    y, _, last_c, *_ = raw.CudnnRNNV3(x, h, c, params, [1] * BATCH, num_proj=width)
    oracle.assert_same_outcome([y.numpy()[0], last_c.numpy()[0]], [expected.numpy(), new_c.numpy()])


@pytest.mark.parametrize(("mode", "width"), [*((mode, 0) for mode in MODES), ("lstm", 1)])
def test_the_gradients_match_finite_differences(mode, width):
    attrs, rng = {**attrs_of(mode, 2), "num_proj": width}, np.random.default_rng(0)
    size = raw.CudnnRNNParamsSize(2, 2, DEPTH, T="float64", S="int32", **attrs).numpy()
    inputs = [tl.constant(rng.normal(size=shape)) for shape in ((2, 3, DEPTH), (2, 4, width or 2), (2, 4, 2), size)]

    def loss(*inputs):
        results = raw.CudnnRNNV3(*inputs, [2, 3], time_major=False, **attrs)[:3]
        return tl.add_n([tl.reduce_sum(tl.sin(y)) for y in results])

    with tl.GradientTape() as tape:
        tape.watch(inputs)
        total = loss(*inputs)
    for index, grad in enumerate(tape.gradient(total, inputs)):
        step = 1e-6 * rng.normal(size=grad.shape)
        ahead, behind = (
            loss(*(x + sign * step if i == index else x for i, x in enumerate(inputs))) for sign in (1, -1)
        )
        assert np.sum(grad.numpy() * step) == pytest.approx(float(ahead - behind) / 2, rel=1e-5, abs=1e-13)


@pytest.mark.parametrize(("attrs", "words"), [({"input_mode": "skip_input"}, "skips"), ({"dropout": 0.5}, "dropout")])
def test_what_only_cudnn_defines_is_refused(attrs, words):
    states = np.zeros((2, 1, 2), np.float32)
    with pytest.raises(errors.UnimplementedError, match=words):
        raw.CudnnRNN(states, states, states, [0.0], **attrs)
