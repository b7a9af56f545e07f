"""The cost of one eager op and of one call of a small function, beside TensorFlow's in the same process.

python -m benchmarks.eager [--rounds N]
"""

import argparse
import os
import statistics
import timeit

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tensorflow as tf

import tensorlet as tl

CALLS_PER_ROUND = 200
# The most of TensorFlow's time that each case may take.
TARGETS = {"eager add": 1 / 5, "function call": 1 / 10}


def cases(t):
    a, b = map(t.constant, np.random.default_rng(0).normal(size=(2, 4, 4)).astype(np.float32))
    weights = t.Variable(b)
    small = t.function(lambda x, y: t.nn.relu(x @ y + y))
    return {
        "eager add": lambda: a + b,
        "function call": lambda: small(a, b),
        "add by name": lambda: t.add(a, b),
        "raw op": lambda: t.raw_ops.AddV2(x=a, y=b),
        "times a number": lambda: a * 2.0,
        "matmul": lambda: t.matmul(a, b),
        "reduce_sum": lambda: t.reduce_sum(a),
        "read a variable": lambda: a + weights,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=50, help="how often the two runtimes take turns")
    rounds = parser.parse_args().rounds
    ours, theirs = cases(tl), cases(tf)
    print(f"{'median, in microseconds':24}{'Tensorlet':>10}{'TensorFlow':>12}{'ratio':>8}  target")
    for name in ours:
        pair = ours[name], theirs[name]
        np.testing.assert_allclose(*(call().numpy() for call in pair), rtol=1e-5, atol=1e-5)
        times = [[timeit.timeit(call, number=CALLS_PER_ROUND) for call in pair] for _ in range(rounds)]
        our_time, their_time = (statistics.median(side) / CALLS_PER_ROUND * 1e6 for side in zip(*times, strict=True))
        ratio, target = our_time / their_time, TARGETS.get(name)
        verdict = "" if target is None else f"  {target:.2f} {'met' if ratio <= target else 'MISSED'}"
        print(f"{name:24}{our_time:10.2f}{their_time:12.2f}{ratio:8.3f}{verdict}")


if __name__ == "__main__":
    main()
