"""What the samples cannot show: layouts that TensorFlow's plain CPU kernels lack, fused ops and larger inputs."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager.context import context
from tensorflow.python.eager.execute import execute

from tensorlet.core import errors, registry, signature
from tensorlet.core.apply import apply, bind, convert, emit, raw, using
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call
from tensorlet.core.kernels import HostMode, interpreting_environment
from tensorlet.core.replay import replay
from tensorlet.core.tracing import trace
from tensorlet.ops.nn import convolution_kernels
from tensorlet.ops.nn.windows import sliding_from
from tests.ops.samples import Case, Draw
from tests.ops.samples.windows import CONVOLUTIONS, convolution, operands, pool
from tests.ops.test_kernels import accepted
from tests.support import oracle


@pytest.fixture(autouse=True)
def _on_numpy():
    with oracle.numpy_mode():
        yield


def assert_close(got, expected):
    oracle.assert_same_array(np.asarray(got), np.asarray(expected))


def decomposed(name, *inputs, **attrs):
    op = registry.lookup(name)
    return op.call(op.decomposition, *bind(op, inputs, attrs)) if op.decomposition else NotImplemented


def each_way(name, *inputs, **attrs):
    """The kernel's result, and the decomposition's if there is one."""
    results = apply(name, *inputs, **attrs), decomposed(name, *inputs, **attrs)
    return [result.numpy() for result in results if result is not NotImplemented]


def channels_first(value):
    if isinstance(value, np.ndarray):
        return np.moveaxis(value, -1, 1)
    return (value[0], value[-1], *value[1:-1])


def channels_first_attrs(attrs):
    moved = {name: channels_first(value) for name, value in attrs.items() if name in ("strides", "dilations", "ksize")}
    if pads := attrs.get("explicit_paddings"):
        moved["explicit_paddings"] = [0, 0, *pads[:-2]]
    return {**attrs, **moved, "data_format": "NCHW" if len(attrs["strides"]) == 4 else "NCDHW"}


@pytest.mark.parametrize("names", [CONVOLUTIONS[:3], CONVOLUTIONS[3:6], CONVOLUTIONS[6:]], ids=lambda names: names[0])
@pytest.mark.parametrize("block_bytes", [1, 2000, 1 << 20])
def test_backward_convolutions_are_transposes_in_every_layout(names, block_bytes, monkeypatch):
    monkeypatch.setattr(convolution_kernels, "_BLOCK_BYTES", block_bytes)
    draw = Draw(names[0], block_bytes)
    for groups in (1, 1, 1, 1) if "Depthwise" in draw.op else (1, 1, 2, 3):
        x, weights, grad, attrs = convolution(draw, np.float64, groups, dilate=True)
        y, dx, dw = (apply(name, *operands(name, x, weights, grad), **attrs).numpy() for name in names)
        assert_close([np.vdot(dx, x), np.vdot(dw, weights)], [np.vdot(y, grad)] * 2)
        moved = channels_first(x), weights, channels_first(grad)
        for name, expected in zip(names, (channels_first(y), channels_first(dx), dw), strict=True):
            for result in each_way(name, *operands(name, *moved), **channels_first_attrs(attrs)):
                assert_close(result, expected)


def test_dilated_depthwise_convolution_is_tensorflows():
    draw = Draw("", 0)
    x, weights = draw.floats((2, 7, 8, 3)), draw.floats((3, 2, 3, 2))
    got = raw.DepthwiseConv2dNative(x, weights, strides=[1] * 4, padding="SAME", dilations=[1, 2, 3, 1])
    assert_close(got, tf.nn.depthwise_conv2d(x, weights, [1] * 4, "SAME", dilations=[2, 3]))


@pytest.mark.parametrize("name", [f"{k}Pool{d}{g}" for k in ("Avg", "Max") for d in ("", "3D") for g in ("", "Grad")])
def test_pools_give_the_same_with_the_channels_first(name):
    for seed in range(3):
        inputs, attrs = pool(Draw(name, seed), ties=True)
        for result in each_way(name, *map(channels_first, inputs), **channels_first_attrs(attrs)):
            assert_close(result, channels_first(apply(name, *inputs, **attrs).numpy()))


def traced(build, inputs, blur):
    """Runs `build` as a graph that knows only `blur(shape)` of its float inputs."""
    floats = [x for x in inputs if x.dtype.is_floating]

    def body(*params):
        rest = iter(params)
        return build([next(rest) if x.dtype.is_floating else convert(x.numpy()) for x in inputs])

    return replay(trace(body, [Fact(x.dtype, blur(x.shape)) for x in floats])[0], floats)


@pytest.mark.parametrize(
    "name", ["Einsum", "Conv2DBackpropFilter", "DepthwiseConv2dNativeBackpropFilter", "MaxPool3DGrad", "AvgPoolGrad"]
)
def test_decompositions_need_no_batch_size(name):
    op = registry.lookup(name)
    for _, inputs, attrs, outputs in (sample for seed in range(4) for sample in accepted(name, seed)):

        def build(tensors, attrs=attrs):
            result = op.call(op.decomposition, tensors, attrs)
            if result is NotImplemented and name == "Einsum":  # A diagonal.
                return emit(op, tensors, attrs)
            return signature.flatten(op.signature.outputs, result)

        assert_close(traced(build, inputs, lambda shape: shape and (None, *shape[1:]))[0], outputs[0])


@pytest.mark.parametrize(
    "name",
    ["Einsum", "BatchMatMulV2", "Conv2D", "AvgPool", "BiasAdd", "FusedBatchNormV3", "LSTMBlockCell", "GRUBlockCell"],
)
@pytest.mark.parametrize("blur", [lambda shape: None, lambda shape: (None,) * len(shape)], ids=["no rank", "no sizes"])
def test_gradients_need_no_static_shapes(name, blur):
    op = registry.lookup(name)
    for _, inputs, attrs, _ in (sample for seed in range(3) for sample in accepted(name, seed)):

        def build(tensors, attrs=attrs):
            outputs = emit(op, tensors, attrs)
            grads = op.gradient.rule(Call(op, tensors, attrs, outputs, [True] * len(tensors)), *outputs)
            return [grad for grad in oracle.flat(grads) if grad is not None]

        if inputs[0].dtype.is_floating:
            for got, expected in zip(traced(build, inputs, blur), build(inputs), strict=True):
                assert_close(got, expected)


def test_windows_tell_what_they_can_of_unknown_sizes():
    attrs = {"strides": (1, 1, 1, 2), "dilations": (1, 1, 2, 1), "padding": "SAME", "data_format": "NCHW"}
    vague, exact = sliding_from(attrs).place((None, None), (3, 3)), sliding_from(attrs).place((5, 8), (3, 3))
    assert (vague.before, vague.after, vague.outputs) == ((2, None), (2, None), (None, None))
    assert (exact.strides, exact.before, exact.after, exact.outputs) == ((1, 2), (2, 0), (2, 1), (5, 4))


@pytest.mark.parametrize(
    ("equation", "transposes"),
    [("abc,cde->abde", 0), ("abcd,cde->abe", 0), ("abde,abc->cde", 0), ("ab,cb->ca", 0), ("aecd,abcd->acbe", 2)],
)
def test_einsum_transposes_only_where_it_must(equation, transposes):
    class Log(list):
        def record(self, op, inputs, attrs, outputs):
            self.append(op.name)

    log = Log()
    inputs = [np.ones((2,) * len(term), np.float32) for term in equation.split("->")[0].split(",")]
    with using(HostMode(interpreting_environment()), (log,)):
        decomposed("Einsum", inputs, equation=equation)
    assert (log.count("Transpose"), log.count("BatchMatMulV2")) == (transposes, 1)


@pytest.mark.parametrize("label", [-1, 3])
def test_decomposed_sparse_loss_refuses_a_label_out_of_range(label):
    with pytest.raises(errors.InvalidArgumentError):
        decomposed("SparseSoftmaxCrossEntropyWithLogits", np.ones((1, 3), np.float32), [label])


def test_block_lstm_v2_has_the_gradient_of_v1_with_its_gates_reordered():
    draw, order = Draw("", 0), [0, 1, 4, 5, 2, 3, 6, 7]
    *start, w = (draw.floats(shape) for shape in [(3, 2, 1), (2, 2), (2, 2), (3, 8)])
    *peepholes, b = (draw.floats((size,)) for size in (2, 2, 2, 8))
    seeds = [convert(draw.floats((3, 2, 2))) for _ in range(7)]

    def gradients(name, w, b, **attrs):
        op = registry.lookup(name)
        inputs, attrs = bind(op, [3, *start, w, *peepholes, b], {"use_peephole": True, "cell_clip": 0, **attrs})
        call = Call(op, inputs, attrs, apply(name, *inputs, **attrs), [True] * 9)
        return [grad.numpy() for grad in op.gradient.rule(call, *seeds)[1:]]

    v1, v2 = gradients("BlockLSTM", w, b, forget_bias=0), gradients("BlockLSTMV2", w[:, order], b[order])
    for got, expected in zip(v2, v1, strict=True):
        assert_close(got, expected[..., order] if expected.shape[-1] == 8 else expected)


def their_fused(name, inputs, attrs):
    flat_attrs = [item for pair in {"T": tf.float32.as_datatype_enum, **attrs}.items() for item in pair]
    return execute(name, 1, list(map(tf.constant, inputs)), tuple(flat_attrs), context())


@pytest.mark.parametrize("activation", [[], ["Relu"], ["Relu6"], ["Elu"], ["LeakyRelu"]])
def test_fused_ops_are_tensorflows(activation):
    draw = Draw("", 0)
    a, b, x, weights = (draw.floats(shape, low=-1) for shape in [(2, 3), (4, 3), (1, 4, 4, 2), (2, 2, 2, 4)])
    vectors = [draw.floats((4,), low=0.5) for _ in range(4)]
    attrs = {"transpose_b": True, "num_args": 1, "fused_ops": ["BiasAdd", *activation], "leakyrelu_alpha": 0.3}
    got = apply("_FusedMatMul", -a, b, vectors[:1], **attrs)
    assert_close(got, their_fused("_FusedMatMul", [-a, b, vectors[0]], attrs)[0])
    for first, args in (("BiasAdd", vectors[:1]), ("FusedBatchNorm", vectors)):
        attrs = {"strides": [1] * 4, "padding": "SAME", "num_args": len(args), "fused_ops": [first, *activation]}
        lists = {"TArgs": [tf.float32.as_datatype_enum] * len(args), "num_host_args": 0}
        expected = their_fused("_FusedConv2D", [x, weights, *args], {**attrs, **lists})
        assert_close(apply("_FusedConv2D", x, weights, args, [], **attrs), expected[0])


def test_fused_ops_of_onednn_builds_equal_their_parts():
    draw = Draw("", 0)
    x, side, weights = draw.floats((2, 3, 3, 2)), draw.floats((2, 3, 3, 2)), draw.floats((2, 2, 2, 1))
    vectors, window = [draw.floats((2,), low=0.5) for _ in range(4)], {"strides": [1] * 4, "padding": "SAME"}
    got = apply("_FusedDepthwiseConv2dNative", x, weights, vectors[:1], fused_ops=["BiasAdd", "Relu6"], **window)
    assert_close(got, tf.nn.relu6(tf.nn.depthwise_conv2d(x, weights, **window) + vectors[0]))
    got = apply("_FusedBatchNormEx", x, *vectors, [side], activation_mode="Relu", is_training=False)[0]
    assert_close(got, tf.nn.relu(tf.nn.batch_normalization(x, *vectors[2:], vectors[1], vectors[0], 1e-4) + side))
    a, b = x[0, 0], side[0, 0, :2]
    for name in ("GeluExact", "GeluApproximate"):
        got = apply("_FusedMatMul", a, b, vectors[:1], fused_ops=["BiasAdd", name])
        assert_close(got, tf.nn.gelu(a @ b + vectors[0], approximate=name == "GeluApproximate"))
    with pytest.raises(errors.UnimplementedError, match="Unheard"):
        apply("_FusedMatMul", a, b, vectors[:1], fused_ops=["BiasAdd", "Unheard"])


def test_the_stop_band_of_a_long_filter_is_not_rounding_noise():
    steps = np.arange(-128, 128)
    taps, tone = np.float32(np.sinc(steps / 2) * np.blackman(256) / 2), np.float32(np.sin(2.5 * np.arange(1000)))
    found = raw.Conv2D(tone.reshape(1, 1, -1, 1), taps.reshape(1, -1, 1, 1), strides=[1] * 4, padding="VALID")
    np.testing.assert_allclose(found.numpy().ravel(), np.correlate(np.float64(tone), np.float64(taps)), 1e-6, 1e-15)


@pytest.mark.parametrize("spatial", [1, 2])
def test_the_general_convolution_takes_groups_and_channels_first(spatial):
    """TensorFlow's CPU kernel has neither, so its convolution of a fixed rank is the oracle."""
    rng = np.random.default_rng(0)
    x, weights = (
        rng.normal(size=shape).astype(np.float32) for shape in ((2, *[5] * spatial, 4), (*[2] * spatial, 2, 6))
    )
    attrs = {"strides": [1, 1, *[2] * spatial], "padding": "SAME", "data_format": "CHANNELS_FIRST", "groups": 2}
    (got,) = oracle.ours("Conv", Case(np.moveaxis(x, -1, 1), weights, **attrs))
    oracle.assert_same_array(np.moveaxis(got, 1, -1), tf.nn.convolution(x, weights, 2, "SAME").numpy())
