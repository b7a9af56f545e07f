"""Our client and worker beside TensorFlow's client and worker, on loopback, and how soon a lost worker is noticed.

python3 scripts/dev.py bench cluster [--rounds N]
"""

import argparse
import contextlib
import os
import signal
import socket
import statistics
import subprocess
import sys
import time
import timeit

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tensorflow as tf

import tensorlet as tl

DEVICE = "/job:worker/replica:0/task:0/device:CPU:0"
PEER_TIMEOUT = 2
OUR_WORKER = "import tensorlet as tl; server = tl.Server(cluster); server.start()"
THEIR_WORKER = "import tensorflow as tf; server = tf.distribute.Server(cluster)"
# For each case: the calls in a round, and how many times as fast as TensorFlow it should be.
CASES = {"one op and its fetch": (100, 1.5), "chain of 1,000 async ops": (1, 3), "64 MB up and back": (1, 1.5)}


@contextlib.contextmanager
def worker(start):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        cluster = {"worker": [f"127.0.0.1:{probe.getsockname()[1]}"]}
    program = f"cluster = {cluster}; {start}; print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield process, cluster
        finally:
            process.kill()


def cases(t, asynchronously):
    """TensorFlow's client never waits for a remote op. Ours does, except in the chain."""
    large = np.random.default_rng(0).random(16 << 20, np.float32)
    with t.device(DEVICE):
        small = t.identity(np.eye(2, dtype=np.float32))

    def one_op():
        with t.device(DEVICE):
            return (small + small).numpy()

    def chain():
        with asynchronously(), t.device(DEVICE):
            total = small
            for _ in range(1000):
                total = total + small
            return total.numpy()

    local = t.constant(large)

    def round_trip():
        fresh = t.identity(local)  # Both runtimes would remember the upload of a tensor that they have seen.
        with t.device(DEVICE):
            return t.identity(fresh).numpy()

    return dict(zip(CASES, (one_op, chain, round_trip), strict=True))


def compare(rounds):
    with worker(OUR_WORKER) as (_, our_cluster), worker(THEIR_WORKER) as (_, their_cluster), tl.Context() as context:
        context.connect(our_cluster)
        tf.config.experimental_connect_to_cluster(tf.train.ClusterSpec(their_cluster), make_master_device_default=False)
        executor = tl.Executor(asynchronous=True)
        ours, theirs = cases(tl, lambda: context.use_executor(executor)), cases(tf, contextlib.nullcontext)
        print(f"{'median, in milliseconds':28}{'Tensorlet':>10}{'TensorFlow':>12}{'speed-up':>10}  target")
        for name, (calls, target) in CASES.items():
            pair = ours[name], theirs[name]
            assert np.array_equal(*(call() for call in pair))
            times = [[timeit.timeit(call, number=calls) for call in pair] for _ in range(rounds)]
            our_time, their_time = (statistics.median(side) / calls * 1e3 for side in zip(*times, strict=True))
            gain = their_time / our_time
            print(f"{name:28}{our_time:10.2f}{their_time:12.2f}{gain:10.2f}  {target} {verdict(gain >= target)}")


def time_to_notice(number):
    with worker(OUR_WORKER) as (process, cluster), tl.Context() as context, tl.device(DEVICE):
        context.connect(cluster, peer_timeout=PEER_TIMEOUT)
        value = tl.square(2.0)
        process.send_signal(number)
        start = time.perf_counter()
        with contextlib.suppress(tl.errors.UnavailableError):
            while True:
                tl.square(value)
        return time.perf_counter() - start


def verdict(met):
    return "met" if met else "MISSED"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=9, help="how often the two runtimes take turns")
    compare(parser.parse_args().rounds)
    print(f"\nseconds until UNAVAILABLE, with peer_timeout={PEER_TIMEOUT}")
    for name, number, limit in (("killed", signal.SIGKILL, 1), ("frozen", signal.SIGSTOP, PEER_TIMEOUT + 2)):
        seconds = time_to_notice(number)
        print(f"{name + ' worker':28}{seconds:10.2f}{'':22}  {limit} {verdict(seconds <= limit)}", flush=True)
    os._exit(0)  # TensorFlow's client would wait for its worker, which is gone.


if __name__ == "__main__":
    main()
