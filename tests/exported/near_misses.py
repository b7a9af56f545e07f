"""Graphs that almost fit one of the compiler's rewrites, or that meet a weak point of an engine."""

import numpy as np
import tensorflow as tf

from tests.exported.harness import Case, floats, ints
from tests.exported.pipelines import PHOTOS, SEQUENCES, weights

nn = tf.nn


def normalized(x, axis=-1, mean_axis=None, other=None):
    centered = x - tf.reduce_mean(x, axis if mean_axis is None else mean_axis, True)
    spread = centered if other is None else other - tf.reduce_mean(other, axis, True)
    return centered * tf.math.rsqrt(tf.reduce_mean(tf.square(spread), axis, True) + 1e-3)


def patterns():
    b, squares = weights(4), floats("B,4,4")

    def gelu(x, half=0.5, cubic=0.044715, inner=None):
        inner = x if inner is None else inner
        return half * x * (1 + tf.tanh(np.sqrt(2 / np.pi).item() * (inner + cubic * inner**3)))

    yield "gelu", Case(lambda x: [gelu(x), gelu(x, 0.6), gelu(x, cubic=0.05), gelu(x, inner=x[::-1])], SEQUENCES)
    yield "erf", Case(lambda x: [0.5 * x * (1 + tf.math.erf(x / n)) for n in (2**0.5, -(2**0.5), 2.0)], SEQUENCES)

    def rectifiers(x):
        slopes = b * 3, weights(2, 1, 1, 4), 2.5
        chosen = [tf.where(x > edge, x, x * slope) for slope in slopes for edge in (0.0, 0.5)]
        return [*chosen, nn.relu(x) + b * nn.relu(-x), nn.relu(x) + b * nn.relu(-2 * x), tf.maximum(x, x * 2.5)]

    yield "rectifiers", Case(rectifiers, SEQUENCES)

    def norms(x):
        others = [normalized(x, 1), normalized(x, -1, 1), normalized(x, other=x[:, ::-1]), normalized(x, [1, 2])]
        return [*others, normalized(x) * b[:, None] + b, (normalized(x) + b) * -b, normalized(x) * weights(2, 1, 1, 4)]

    yield "norms", Case(norms, squares)
    yield "norm_far_from_zero", Case(lambda x: normalized(x + 300), floats("B,T,64"), tolerance=1e-3)

    def without_kept_axis(x):
        centered = x - tf.reduce_mean(x, -1)
        return centered / tf.sqrt(tf.reduce_mean(centered**2, -1) + 0.1)

    yield "norm_without_kept_axis", Case(without_kept_axis, floats("4,4"))

    def attention(x):
        scores, keys = tf.matmul(x[:, :, :3], x, transpose_b=True), x[:1]
        shared = nn.softmax(tf.matmul(x[:, :, :3], keys, transpose_b=True)) @ keys
        others = nn.softmax(scores * -0.5) @ x, nn.softmax(scores * 0.0) @ x, nn.softmax(scores, 2) @ x
        return nn.softmax(scores / 2) @ x[..., :3], shared, *others

    yield "attention", Case(attention, floats("B,2,200,4"), empty=False)

    def siblings(x):
        w, v = weights(4, 4), weights(4, 3)
        return nn.relu(x @ w + b), x @ v - weights(4, 1), tf.matmul(x, w, transpose_a=True), (x @ -w) @ v

    yield "siblings", Case(siblings, squares)

    def reciprocal_times_row(x):
        row = 1 + tf.reduce_mean(x, -1, True)[-1]
        return row, 1 / (abs(x) + 1) * row

    yield "reciprocal", Case(reciprocal_times_row, floats("1,32"))
    yield "log_of_sigmoid", Case(lambda x: tf.math.log(tf.sigmoid(x)), floats("B,W", -40, 5))
    yield "ranked_scores", Case(lambda x: nn.top_k(tf.sigmoid(x), 3).indices, floats("B,W", -30, -15))
    tails = [nn.softmax, nn.softplus, lambda x: 1 + nn.elu(x / 8), lambda x: tf.math.erfc(-x / 8)]
    yield "log_of_tails", Case(lambda x: [tf.math.log(f(x)) for f in tails], floats("B,W", -40, 5))


def windows():
    kernel, b = weights(3, 3, 3, 3), weights(3)
    sparse = [(weights(2, 2, 3, 2), 4), (weights(1, 3, 3, 2), 3), (weights(1, 1, 3, 2), 3)]
    yield "gaps", Case(lambda x: [nn.conv2d(x, w, stride, "SAME") for w, stride in sparse], PHOTOS)

    def shrinking(x):
        x = nn.conv2d(x, weights(3, 3, 3, 16), 1, "VALID")
        return nn.max_pool2d(x, 6, 2, "VALID"), nn.avg_pool2d(x, 6, 1, "VALID")

    yield "smaller_than_the_window", Case(shrinking, PHOTOS, empty=False)

    def cropped(x, n):
        return nn.max_pool2d(nn.conv2d(x[:, : n + 4, : n + 4], weights(3, 3, 3, 16), 1, "VALID"), 3, 2, "VALID")

    yield "cropped_by_data", Case(cropped, PHOTOS, ints("", 0, 2), empty=False)

    def mirrored(x):
        x = tf.pad(nn.conv2d(x, kernel, 1, "SAME"), [[0, 0], [1, 1], [1, 2], [0, 0]], "REFLECT")
        return nn.conv2d(x, kernel, 1, "VALID")

    yield "mirror_between_convolutions", Case(mirrored, PHOTOS, empty=False)

    def padded_pools(x):
        x = tf.pad(nn.conv2d(x, kernel, 1, "SAME") - 3, [[0, 0], [1, 0], [1, 1], [0, 0]])
        return nn.avg_pool2d(x, 3, 2, "SAME")

    yield "padding_counts_once", Case(padded_pools, PHOTOS, empty=False)

    def blocks(x, crops, back=(2, 2)):
        x = nn.conv2d(tf.space_to_batch(x, [2, 2], [[2, 2], [0, 2]]), kernel, 1, "VALID")
        return tf.batch_to_space(x, back, crops)

    def dilations(x):
        return blocks(x, [[1, 0], [0, 1]]), blocks(x, [[3, 0], [1, 0]]), blocks(x, [[0, 0], [0, 0]], (4, 1))

    yield "blocks", Case(dilations, floats("B,8,6,3"), empty=False)

    def scaled(x):
        y = nn.depthwise_conv2d(x, weights(2, 2, 3, 2), [1] * 4, "SAME")
        return (y + weights(3, 1)) * weights(6), nn.conv2d(x, kernel, 1, "SAME") * b[:, None] - b

    yield "scales_along_other_axes", Case(scaled, floats("B,H,3,3"))


def slices():
    yield "backwards_from_outside", Case(lambda x: [x[:, -5::-1], x[:, -6:-9:-2] * 2], SEQUENCES)
    yield "backwards_by_data", Case(lambda x, n: x[:, -n::-1] * 2, SEQUENCES, ints("", 4, 12))
    reductions = tf.reduce_mean, tf.reduce_max, tf.reduce_sum, tf.reduce_prod
    yield "differences", Case(lambda x: [f(x[:, 1:] - x[:, :-1], 1) for f in reductions], SEQUENCES)
    yield "prefix_by_data", Case(lambda x, n: [f(x[:, :n], 1) for f in reductions], SEQUENCES, ints("", 0, 2))

    def running_mean(x):
        return tf.map_fn(lambda n: tf.reduce_mean(x[:, :n], 1), tf.range(3), fn_output_signature=tf.float32)

    yield "prefix_in_a_loop", Case(running_mean, SEQUENCES, empty=False)


def collecting(step, states, count=3):
    """Joins the items that `step(n, *states)` gives before the next states. They may differ in length."""

    def turn(n, items, *states):
        item, *states = step(n, *states)
        return n + 1, items.write(n, item), *states

    items = tf.TensorArray(tf.float32, count, infer_shape=False)
    loose = [tf.TensorShape([]), tf.TensorShape(None), *(tf.TensorShape([None] * x.shape.rank) for x in states)]
    return tf.while_loop(lambda n, *_: n < count, turn, [0, items, *states], loose)[1].concat()


def loops():
    rows = floats("H,4")
    yield "pyramid", Case(lambda x: collecting(lambda n, x: (x * 2, x[::2]), [x]), rows)
    yield "swapped", Case(lambda x, y: collecting(lambda n, x, y: (x + 1, y, x), [x, y]), rows, floats("W,4"))
    yield "widened", Case(lambda x: collecting(lambda n, y: (y + 1, y + x), [x[:1]]), rows)
    yield "gathered", Case(lambda x: collecting(lambda n, y: (-y, tf.gather(y, [0, 1])), [x]), rows)
    yield "growing_prefix", Case(lambda x: collecting(lambda n: (x[: n + 1],), []), rows)

    def shrinking_gradient(x):
        loose = [tf.TensorShape([]), tf.TensorShape([None, 4])]
        _, y = tf.while_loop(lambda n, _: n < 3, lambda n, y: (n + 1, tf.tanh(y)[1:]), [0, x], loose)
        return tf.gradients(y, x)

    yield "shrinking_gradient", Case(shrinking_gradient, rows)

    def partly_written(x):
        items = tf.TensorArray(tf.float32, tf.shape(x)[0], element_shape=[4])
        limit = tf.shape(x)[0] - 2
        return [
            tf.while_loop(lambda n, _: n < limit, lambda n, a: (n + 1, a.write(n, x[n])), [first, items])[1].stack()
            for first in (0, 1)
        ]

    yield "partly_written", Case(partly_written, rows)


def cells():
    w, u, b = weights(4, 12), weights(3, 12), weights(12)

    def run(cell, states):
        return Case(
            lambda x: tf.scan(lambda state, v: cell(v, *state), x, (tf.ones_like(x[0, :, :3]) / 2,) * states),
            floats("T,B,4"),
        )

    def last(cell, states):
        def function(x):
            start = (tf.ones_like(x[0, :, :3]) / 2,) * states
            return tf.while_loop(lambda n, _: n < tf.shape(x)[0], lambda n, s: (n + 1, cell(x[n], *s)), [0, start])

        return Case(function, floats("T,B,4"))

    def lstm(gate=tf.sigmoid, tied=False, peep=lambda c: 0.0, source=lambda x, h: x, stale=False):
        def cell(x, h, c):
            i, f, g, o = tf.split(source(x, h) @ w + h @ u + b, 4, 1)
            new_c = gate(f + 1 + peep(c)) * c + (1 - gate(f) if tied else gate(i)) * tf.tanh(g)
            return gate(o + peep(c)) * tf.tanh(c if stale else new_c), new_c

        return cell

    def gru(flipped=False, direct=0.0, scale=1.0):
        def cell(x, h):
            (xz, xr, xn, _), (hz, hr, hn, _) = tf.split(x @ w + b, 4, 1), tf.split(h @ u - b, 4, 1)
            z, new = tf.sigmoid(xz + hz), tf.tanh(xn + scale * (tf.sigmoid(xr + hr) * hn) + direct * h)
            return ((1 - z) * h + z * new if flipped else z * h + (1 - z) * new,)

        return cell

    yield "every_cell_state", run(lstm(), 2)
    yield "tied_gates", last(lstm(tied=True), 2)
    yield "stale_output", last(lstm(stale=True), 2)
    yield "early_peephole", last(lstm(peep=lambda c: c * b[:3]), 2)
    yield "fed_back", last(lstm(source=lambda x, h: x * h[:, :1]), 2)
    yield "steep_gates", last(lstm(gate=lambda x: tf.sigmoid(3 * x - 1)), 2)
    yield "gru_flipped", last(gru(flipped=True), 1)
    yield "gru_direct", last(gru(direct=0.5), 1)
    yield "gru_scaled", last(gru(scale=2.0), 1)


GROUPS = [patterns, windows, slices, loops, cells]
