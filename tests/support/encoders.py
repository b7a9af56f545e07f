"""A small transformer encoder, in the forms that exporters give its masks."""

import numpy as np

import tensorlet as tl
from tests.support.plans import random_floats

WIDTH, HEADS, WORDS = 8, 2, 20
EMBEDDING = random_floats(WORDS, WIDTH)


def floats(x):
    return tl.cast(x, tl.float32)


def both_ends(mask):
    """Keras hides every key from a query that is padding."""
    return tl.logical_and(mask[:, None, :, None] != 0, mask[:, None, None, :] != 0)


MASKINGS = {
    "added": lambda s, m: s + (1 - floats(m))[:, None, None] * -1e4 + 1e-9,
    "added on the left": lambda s, m: floats(m == 0)[:, None, None] * -1e9 + s,
    "subtracted": lambda s, m: s - 1e30 * (1 - floats(m))[:, None, None],
    "infinite": lambda s, m: s + tl.where(m[:, None, None] != 0, 0.0, -np.inf),
    "chosen": lambda s, m: tl.where(tl.logical_and(tl.ones_like(s, tl.bool), m[:, None, None] != 0), s, -2e38),
    "filled": lambda s, m: tl.where(m[:, None, None] == 0, -1e9, s),
    "of queries too": lambda s, m: s + (1 - floats(both_ends(m))) * -1e9,
    "infinite, of queries too": lambda s, m: tl.where(both_ends(m), s, -np.inf),
}
POOLINGS = {
    "first": lambda x, m: x[:, 0],
    "last": lambda x, m: x[:, -1:],
    "sum": lambda x, m: tl.reduce_sum(x * floats(m)[:, :, None], 1),
}


def normalized(x):
    mean, variance = tl.nn.moments(x, [-1], keepdims=True)
    return (x - mean) * tl.math.rsqrt(variance + 1e-5) * random_floats(WIDTH) + 0.5


def dense(x, units, seed):
    return x @ random_floats(x.shape[-1], units, seed=seed, scale=0.4) + random_floats(units, seed=seed)


def layer(x, masking, seed=0, is_flat=False, weighing=lambda weights: weights):
    batch = tl.shape(x)[0]
    rows = tl.reshape(x, [-1, WIDTH]) if is_flat else x
    q, k, v = (
        tl.transpose(tl.reshape(dense(rows, WIDTH, seed + part), [batch, -1, HEADS, WIDTH // HEADS]), [0, 2, 1, 3])
        for part in range(3)
    )
    weights = weighing(tl.nn.softmax(masking(tl.matmul(q, k, transpose_b=True) / 2)))
    mixed = tl.transpose(weights @ v, [0, 2, 1, 3])
    rows = normalized(rows + dense(tl.reshape(mixed, [-1, WIDTH] if is_flat else [batch, -1, WIDTH]), WIDTH, seed + 3))
    rows = normalized(rows + dense(tl.nn.gelu(dense(rows, 16, seed)), WIDTH, seed))
    return tl.reshape(rows, tl.shape(x)) if is_flat else rows


def encoder(masking=MASKINGS["added"], pooling=POOLINGS["first"], embedding=EMBEDDING, **options):
    def run(ids, mask):
        x = tl.gather(embedding, ids) + tl.gather(random_floats(16, WIDTH), tl.range(tl.shape(ids)[1]))
        for seed in (0, 10):
            x = layer(x, lambda scores: masking(scores, mask), seed, **options)
        return pooling(x, mask)

    return run
