"""TensorFlow's eager client. It runs each scenario on the workers named in its arguments, and prints the results.

It needs a process of its own, since connecting changes TensorFlow's global context for good.
"""

import json
import os
import sys

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import ops

FIRST, SECOND, THIRD = (f"/job:worker/replica:0/task:{index}/device:CPU:0" for index in range(3))
CLIENT = "/job:localhost/replica:0/task:0/device:CPU:0"


def on(device, make, *args):
    with tf.device(device):
        return make(*args)


def ops_and_copies():
    matrix = tf.constant([[1.0, 2.0], [3.0, 4.0]])
    product = on(FIRST, tf.matmul, matrix, matrix)
    return [product, on(SECOND, tf.add, product, matrix), on(SECOND, lambda: tf.constant([2, 3]) * 2)]


def strings_and_large_tensors():
    large = on(SECOND, tf.negative, on(FIRST, tf.square, np.arange(3_000_000, dtype=np.float64)))
    return [tf.strings.length(on(FIRST, tf.strings.join, [["a", "bc"], "d"])), large.numpy().sum()]


def variables():
    first, second = on(FIRST, tf.Variable, [1.0, 2.0]), on(FIRST, tf.Variable, [5.0, 6.0])
    first.assign_add(second)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(first * first)
    return [first, second, tape.gradient(loss, first)]


def functions_across_tasks():
    far, near = on(THIRD, tf.Variable, 2.0), on(FIRST, tf.Variable, 10.0)

    @tf.function
    def zigzag(x):
        there = on(SECOND, tf.add, far, x)
        back = on(THIRD, tf.multiply, there, far)
        far.assign_add(1.0)
        near.assign_add(back)
        return on(FIRST, tf.identity, on(SECOND, tf.subtract, back, near)), there

    argument = on(SECOND, tf.square, 3.0)
    return [*(on(caller, zigzag, argument) for caller in (CLIENT, FIRST, SECOND, CLIENT)), (far, near)]


def fused_ops():
    random = np.random.default_rng(0)
    kernel, bias, dense = (
        on(FIRST, tf.Variable, random.normal(size=shape).astype(np.float32)) for shape in [(3, 3, 2, 4), 4, (4, 4)]
    )

    @tf.function
    def network(x):
        with tf.device(FIRST):
            x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "SAME"), bias))
            x = tf.reduce_mean(tf.nn.max_pool2d(x, 2, 2, "VALID"), [1, 2])
            x = tf.nn.relu(tf.nn.bias_add(x @ dense, bias))
            return tf.nn.softmax(tf.tanh(tf.sqrt(tf.exp(tf.sin(x)))))

    images = tf.constant(random.normal(size=(2, 6, 6, 2)).astype(np.float32))
    return [network(images), on(FIRST, network, images)]


def layers():
    """With oneDNN on, TensorFlow rewrites nearly all of these into ops of its own."""
    random, nn = np.random.default_rng(0), tf.nn
    shapes = [(2, 4, 4, 3), (3, 3, 3, 3), (3,), (3, 3), (2, 1, 4, 4)]
    arguments = [tf.constant(random.normal(size=shape).astype(np.float32)) for shape in shapes]

    def swish(x):
        return x * tf.sigmoid(x)

    def forward(x, kernel, bias, dense, mask):
        def padded(border):
            return nn.conv2d(tf.pad(x, [[0, 0], [border, 1], [1, 1], [0, 0]]), kernel, 1, "VALID")

        heads = tf.transpose(x, [0, 3, 1, 2])
        return [
            nn.conv2d(x, kernel, 2, "SAME"),
            nn.relu(nn.bias_add(nn.conv2d(x * 2, kernel, 1, "SAME"), bias) + x),
            swish(nn.bias_add(nn.conv2d(x * 3, kernel, 1, "VALID"), bias)),
            padded(1),
            nn.bias_add(padded(2), bias),
            nn.relu6(nn.bias_add(nn.depthwise_conv2d(x, kernel[..., :1], [1] * 4, "SAME"), bias)),
            nn.leaky_relu(nn.bias_add(nn.conv3d(x[None], kernel[None], [1] * 5, "SAME"), bias), 0.3),
            nn.max_pool2d(x, 2, 2, "VALID") + nn.avg_pool2d(x, 2, 2, "VALID"),
            nn.gelu(nn.bias_add(x[0, 0] @ dense, bias)),
            nn.softmax(tf.matmul(heads, heads, transpose_b=True) * 0.5 + mask),
            swish(tf.einsum("abcd,de->abce", x, dense)) + x * tf.tanh(nn.softplus(x)),
            nn.relu(tf.compat.v1.nn.fused_batch_norm(x, bias, bias, bias, bias * bias, is_training=False)[0]),
            tf.compat.v1.nn.fused_batch_norm(x, bias, bias)[0],
        ]

    def backward(*values):
        with tf.GradientTape() as tape:
            tape.watch(values)
            loss = tf.add_n([tf.reduce_mean(tf.sin(y)) for y in forward(*values)])
        return tape.gradient(loss, values)

    placed = tf.function(lambda work, *values: on(FIRST, work, *values), autograph=False)
    return [placed(work, *arguments) for work in (forward, backward)]


def control_flow():
    step = on(SECOND, tf.Variable, 3)

    @tf.function
    def count(limit):
        with tf.device(SECOND):
            total = tf.while_loop(lambda total: total < limit, lambda total: [total + step], [0])[0]
            total = tf.cond(total > 10, lambda: total * 2, lambda: -total)
        return on(FIRST, tf.add, total, 1)

    return [on(caller, count, tf.constant(limit)) for caller in (CLIENT, FIRST) for limit in (5, 20)]


def control_flow_across_tasks():
    first, second = on(FIRST, tf.Variable, 3), on(SECOND, tf.Variable, 0)

    @tf.function
    def count(limit):
        total = tf.constant(0)
        while total < limit:
            total += first
            if total % 2 == 0:
                second.assign_add(total)
        return total

    return [*(on(caller, count, tf.constant(limit)) for caller in (THIRD, CLIENT) for limit in (0, 14)), second]


def branches_across_tasks():
    near = tf.Variable(1.0)

    @tf.function
    def choose(x):
        return tf.cond(x > 0.0, lambda: on(FIRST, tf.square, x) + near, lambda: on(SECOND, tf.negative, x))

    return [choose(tf.constant(x)) for x in (3.0, -2.0)]


def packed_handles():
    held = [on(device, tf.Variable, 1.0 + index) for index, device in enumerate((FIRST, SECOND, THIRD))]
    packed = ops.pack_eager_tensors([variable.handle for variable in held])

    @tf.function
    def total():
        return tf.add_n(
            [
                on(d, lambda: tf.raw_ops.ReadVariableOp(resource=packed, dtype=tf.float32))
                for d in (FIRST, SECOND, THIRD)
            ]
        )

    return [total(), on(FIRST, total)]


def kernel_errors():
    codes = []
    broken = tf.function(lambda x: on(SECOND, tf.square, on(FIRST, tf.debugging.check_numerics, 1.0 / x, "no")))
    for attempt in (lambda: on(FIRST, tf.gather, [1.0], [5]), lambda: broken(tf.constant(0.0))):
        try:
            attempt().numpy()
        except tf.errors.OpError as error:
            codes.append(error.error_code)
        context.async_clear_error()
    return [codes, on(FIRST, tf.square, 4.0)]


def updates():
    kept = on(FIRST, tf.Variable, 7.0)
    definition = context.get_server_def()
    next(job for job in definition.cluster.job if job.name == "worker").tasks[1] = sys.argv[4]
    context.update_server_def(definition)
    return [on(SECOND, tf.add, kept, 1.0), context.check_alive("/job:worker/replica:0/task:1")]


SCENARIOS = [
    ops_and_copies,
    strings_and_large_tensors,
    variables,
    functions_across_tasks,
    fused_ops,
    layers,
    control_flow,
    branches_across_tasks,
    packed_handles,
    control_flow_across_tasks,
    kernel_errors,
    updates,
]

if __name__ == "__main__":
    tf.config.experimental_connect_to_cluster(
        tf.train.ClusterSpec({"worker": sys.argv[1:4]}), make_master_device_default=False
    )
    for scenario in SCENARIOS:
        try:
            result = tf.nest.map_structure(lambda value: np.asarray(value).tolist(), scenario())
        except tf.errors.OpError as error:
            result = f"{type(error).__name__}: {error}"
            context.async_clear_error()
        print(json.dumps([scenario.__name__, result]), flush=True)
    os._exit(0)  # TensorFlow cannot stop the server that its client runs.
