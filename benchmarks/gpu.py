"""Times an encoder and an MLP on a GPU, beside the same code in JAX: `python -m benchmarks.gpu`.

Each call takes NumPy inputs and ends when its result is a NumPy array. Both sides use full float32 products and, in
training, Adam with its state updated in place. Their rounds alternate, and the figure is the median round.
"""

import argparse
import json
import math
import statistics
import sys
import time
import types

import numpy as np

import tensorlet as tl
from tensorlet.core import accelerators

TARGET = 1.1
DEPTH, WIDTH, HEADS, LENGTH, VOCABULARY, CLASSES = 6, 384, 12, 128, 30522, 10
RATE, BETA_1, BETA_2, EPSILON = 1e-4, 0.9, 0.999, 1e-7


def dense_shapes(name, inputs, outputs):
    return {f"{name}/kernel": (inputs, outputs), f"{name}/bias": (outputs,)}


def dense(w, name, x):
    return x @ w[f"{name}/kernel"] + w[f"{name}/bias"]


def mlp(ops, w, x):
    return dense(w, "2", ops.relu(dense(w, "1", ops.relu(dense(w, "0", x)))))


def mlp_shapes():
    return dense_shapes("0", 64, 256) | dense_shapes("1", 256, 256) | dense_shapes("2", 256, CLASSES)


def encoder(ops, w, tokens):
    def normalize(name, x):
        centered = x - ops.mean(x, axis=-1, keepdims=True)
        variance = ops.mean(centered * centered, axis=-1, keepdims=True)
        return centered * ops.rsqrt(variance + 1e-3) * w[f"{name}/scale"] + w[f"{name}/shift"]

    def heads(x, order):
        return ops.transpose(ops.reshape(x, (-1, LENGTH, HEADS, WIDTH // HEADS)), order)

    x = ops.rows(w["embedding"], tokens)
    for n in range(DEPTH):
        query, value = (heads(dense(w, f"{n}/{name}", x), (0, 2, 1, 3)) for name in ("query", "value"))
        scores = query @ heads(dense(w, f"{n}/key", x), (0, 2, 3, 1)) * (1 / math.sqrt(WIDTH // HEADS))
        mixed = ops.reshape(ops.transpose(ops.softmax(scores) @ value, (0, 2, 1, 3)), (-1, LENGTH, WIDTH))
        x = normalize(f"{n}/first", x + dense(w, f"{n}/out", mixed))
        x = normalize(f"{n}/second", x + dense(w, f"{n}/down", ops.gelu(dense(w, f"{n}/up", x))))
    return dense(w, "head", ops.mean(x, axis=1))


def encoder_shapes():
    shapes = {"embedding": (VOCABULARY, WIDTH)} | dense_shapes("head", WIDTH, CLASSES)
    for n in range(DEPTH):
        for name in ("query", "key", "value", "out"):
            shapes |= dense_shapes(f"{n}/{name}", WIDTH, WIDTH)
        shapes |= dense_shapes(f"{n}/up", WIDTH, 4 * WIDTH) | dense_shapes(f"{n}/down", 4 * WIDTH, WIDTH)
        shapes |= {f"{n}/{norm}/{part}": (WIDTH,) for norm in ("first", "second") for part in ("scale", "shift")}
    return shapes


MODELS = {
    "mlp": (mlp, mlp_shapes, lambda rng, batch: rng.normal(size=(batch, 64)).astype(np.float32)),
    "encoder": (encoder, encoder_shapes, lambda rng, batch: rng.integers(0, VOCABULARY, (batch, LENGTH), np.int32)),
}


def with_tensorlet(model, weights):
    """The inference call and the training step."""
    ops = types.SimpleNamespace(relu=tl.nn.relu, gelu=tl.nn.gelu, softmax=tl.nn.softmax, rsqrt=tl.math.rsqrt)
    vars(ops).update(mean=tl.reduce_mean, reshape=tl.reshape, transpose=tl.transpose, rows=tl.gather)
    w, optimizer = {name: tl.Variable(value) for name, value in weights.items()}, tl.optimizers.Adam(RATE)
    variables = list(w.values())

    def step(x, labels):
        with tl.GradientTape() as tape:
            loss = tl.reduce_mean(tl.nn.sparse_softmax_cross_entropy_with_logits(labels, model(ops, w, x)))
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        return loss

    return tl.function(lambda x: model(ops, w, x)), tl.function(step)


def with_jax(model, weights):
    import jax
    import jax.numpy as jnp

    ops = types.SimpleNamespace(relu=jax.nn.relu, softmax=jax.nn.softmax, rsqrt=jax.lax.rsqrt, mean=jnp.mean)
    vars(ops).update(gelu=lambda x: jax.nn.gelu(x, approximate=False), rows=lambda table, ids: table[ids])
    vars(ops).update(reshape=jnp.reshape, transpose=jnp.transpose)
    zeros = {name: np.zeros_like(value) for name, value in weights.items()}
    state = jax.device_put((weights, zeros, zeros, np.float32(0)), accelerators.gpus()[0], may_alias=False)
    exact = jax.default_matmul_precision("highest")(lambda w, x: model(ops, w, x))
    forward = jax.jit(exact)

    def loss_of(w, x, labels):
        return -jnp.take_along_axis(jax.nn.log_softmax(exact(w, x)), labels[:, None], 1).mean()

    def adam(state, x, labels):
        w, m, v, count = state
        loss, grads = jax.value_and_grad(loss_of)(w, x, labels)
        m = jax.tree.map(lambda m, g: m + (g - m) * (1 - BETA_1), m, grads)
        v = jax.tree.map(lambda v, g: v + (g * g - v) * (1 - BETA_2), v, grads)
        rate = RATE * jnp.sqrt(1 - BETA_2 ** (count + 1)) / (1 - BETA_1 ** (count + 1))
        return (jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + EPSILON), w, m, v), m, v, count + 1), loss

    update = jax.jit(adam, donate_argnums=0)

    def step(x, labels):
        nonlocal state
        state, loss = update(state, x, labels)
        return loss

    return lambda x: forward(state[0], x), step


def compare(calls, inputs, seconds, rounds=15):
    """The seconds per call of each. Their first results must agree."""
    for _ in range(3):
        np.testing.assert_allclose(*(np.asarray(call(*inputs)) for call in calls), rtol=1e-3, atol=1e-4)
    times = [[] for _ in calls]
    for _ in range(rounds):
        for call, found in zip(calls, times, strict=True):
            count, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < seconds / rounds or not count:
                np.asarray(call(*inputs))
                count += 1
            found.append(elapsed / count)
    return [statistics.median(found) for found in times]


def measure(name, seconds):
    (model, shapes, draw), rng = MODELS[name], np.random.default_rng(0)
    weights = {k: (rng.normal(size=s) * 0.05 + k.endswith("scale")).astype(np.float32) for k, s in shapes().items()}
    forwards, steps = zip(with_tensorlet(model, weights), with_jax(model, weights), strict=True)
    for task, calls, inputs in (
        ("inference, batch 1", forwards, [draw(rng, 1)]),
        ("inference, batch 64", forwards, [draw(rng, 64)]),
        ("training step, batch 64", steps, [draw(rng, 64), rng.integers(0, CLASSES, 64, np.int32)]),
    ):
        ours, theirs = compare(calls, inputs, seconds)
        yield {"model": name, "task": task, "tensorlet_ms": ours * 1e3, "jax_ms": theirs * 1e3, "ratio": ours / theirs}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seconds", type=float, default=1.5, help="how long to time each figure")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if not accelerators.gpus():
        sys.exit(f"There is no GPU. {accelerators.INSTALL_ADVICE}")
    card = accelerators.gpus()[0].device_kind
    with tl.device("GPU:0"):
        rows = [row for name in options.models for row in measure(name, options.seconds)]
    if options.json:
        print(json.dumps({"card": card, "target": TARGET, "results": rows}))
        return
    print(f"{card}\n\n| Model | Task | Tensorlet (ms) | JAX (ms) | Ratio | At most {TARGET} |\n{'| --- ' * 6}|")
    for row in rows:
        verdict = "met" if row["ratio"] <= TARGET else "missed"
        print("| {model} | {task} | {tensorlet_ms:.3f} | {jax_ms:.3f} | {ratio:.2f} |".format(**row), verdict, "|")


if __name__ == "__main__":
    main()
