"""The rewrites that make a training step cheaper, against running it op by op."""

import numpy as np
import pytest

import tensorlet as tl
from tensorlet.core import ir
from tensorlet.core.apply import apply, raw
from tests.support.plans import Compiled, random_floats

pytestmark = pytest.mark.usefixtures("whole_ops")

IMAGES = random_floats(2, 9, 9, 16)
ROWS = [random_floats(16, seed=seed) for seed in range(3)]
FILTERS = {"Conv2D": random_floats(2, 1, 16, 16, scale=0.1), "DepthwiseConv2dNative": random_floats(3, 3, 16, 1)}


def with_gradients(forward):
    def python(*inputs):
        with tl.GradientTape() as tape:
            tape.watch(inputs)
            y = forward(*inputs)
        return y, *map(tl.convert_to_tensor, tape.gradient(y, inputs, tl.sin(y)))

    return python


def ops_on_images(compiled, op):
    facts = ir.facts_by_edge(compiled.plan.program)
    shapes = [facts[node.name, 0].shape for node in compiled.plan.program.body.nodes if node.op == op]
    return sum(len(shape) == 4 and shape[1] > 3 for shape in shapes)


def with_batch(batch, images, *others):
    """The arrays' shapes, with this batch size in the first."""
    return [(batch, *images.shape[1:]), *(x.shape for x in others)]


@pytest.mark.parametrize("batch", [2, None])
@pytest.mark.parametrize("op", FILTERS)
def test_a_scale_per_channel_is_applied_to_the_weights_in_both_directions(op, batch):
    def layer(x, weights, bias, scale, shift):
        padded = tl.pad(x, [[0, 0], [0, 1], [2, 1], [0, 0]])
        return (apply(op, padded, weights, strides=[1, 2, 2, 1], padding="VALID") + bias) * scale + shift

    arrays = IMAGES, FILTERS[op], *ROWS
    compiled = Compiled(with_gradients(layer), *arrays, shapes=with_batch(batch, *arrays)).check()
    assert (ops_on_images(compiled, "Mul"), ops_on_images(compiled, "AddV2")) == (0, 1)
    if op == "Conv2D":
        assert (compiled.ops["Conv2DBackpropFilter"], compiled.ops["PadV2"]) == (1, 0)
        assert ops_on_images(compiled, "Slice") == 0


def test_a_normalisation_by_the_batchs_statistics_takes_no_second_convolution():
    def layer(x, weights, scale):
        y = tl.nn.conv2d(x, weights, 1, "SAME")
        return y * (scale * tl.math.rsqrt(tl.reduce_mean(y * y, [0, 1, 2])))

    compiled = Compiled(with_gradients(layer), IMAGES, FILTERS["Conv2D"], ROWS[0]).check()
    assert (compiled.ops["Conv2D"], compiled.ops["Conv2DBackpropFilter"]) == (1, 1)


@pytest.mark.parametrize("batch", [2, None])
def test_the_gradient_of_a_normalisation_is_never_spread_out_or_measured(batch):
    def layer(x, scale, shift):
        mean, variance = tl.nn.moments(tl.sin(x), [0, 1, 2])
        return tl.nn.relu(tl.nn.batch_normalization(tl.sin(x), mean, variance, shift, scale, 1e-3))

    arrays = IMAGES, *ROWS[:2]
    compiled = Compiled(with_gradients(layer), *arrays, shapes=with_batch(batch, *arrays), backend="native").check()
    assert (compiled.ops["BroadcastTo"], compiled.ops["BroadcastGradientArgs"]) == (0, 0)
    assert compiled.ops["Shape"] == (batch is None)
    if batch is None:
        compiled.check(random_floats(1, 9, 9, 16), *ROWS[:2])


def recurrence(x, kernel, recurrent, bias):
    steps = raw.TensorListFromTensor(x, x.shape[1:])

    def turn(i, h):
        row = raw.TensorListGetItem(steps, i, x.shape[1:], element_dtype=tl.float32)
        return i + 1, tl.tanh(row @ kernel + h @ recurrent + bias)

    return tl.while_loop(lambda i, h: i < len(x), turn, (0, tl.zeros([3, 16])))[1]


@pytest.mark.parametrize("backend", ["native", "onnxruntime"])
def test_the_weights_gradients_are_summed_after_a_loop(backend):
    weights = random_floats(4, 16, scale=0.3), random_floats(16, 16, scale=0.3), ROWS[0]
    compiled = Compiled(with_gradients(recurrence), random_floats(5, 3, 4), *weights, backend=backend).check()
    backward = [node for node in compiled.plan.program.body.nodes if node.op == "_TlLoop"][-1].attrs["body"]
    inside = [node.op for node in backward.body.nodes]
    assert (inside.count("BatchMatMulV2"), inside.count("Sum"), compiled.ops["UnsortedSegmentSum"]) == (1, 0, 0)
    assert compiled.is_one_region


def test_a_sum_that_later_iterations_read_stays_in_the_loop():
    def python(x, start):
        def turn(i, total):
            row = tl.gather(x, i)
            return i + 1, total + tl.matmul(row, tl.tanh(row @ total), transpose_a=True)

        return tl.while_loop(lambda i, total: i < 5, turn, (0, start))[1]

    Compiled(python, random_floats(5, 3, 4), random_floats(4, 4)).check()


def test_a_loop_that_only_sums_products_becomes_one_product():
    def python(x, start):
        def turn(i, total):
            return i + 1, total + tl.matmul(tl.gather(x, i), tl.gather(x, 4 - i), transpose_a=True)

        return tl.while_loop(lambda i, total: i < 5, turn, (0, start))[1]

    assert Compiled(python, random_floats(5, 3, 4), random_floats(4, 4)).check().ops["_TlLoop"] == 0


@pytest.mark.parametrize("ids", [[2, 0, 1], [2, 0, 0], [-1, 0, 1]])
def test_segments_of_one_row_are_a_reordering(ids):
    compiled = Compiled(lambda x: raw.UnsortedSegmentSum(x, np.array(ids), 3), random_floats(3, 4)).check()
    assert compiled.ops["UnsortedSegmentSum"] == (sorted(ids) != [0, 1, 2])
