"""All-reduce between two processes of this machine, beside TensorFlow's CollectiveReduceV2, and a cost model from it.

python benchmarks/collectives.py [--rounds N] [--seconds S]

The contenders take turns, and each figure is the median of the rounds. TensorFlow's two servers listen on every
interface for as long as they live.
"""

import argparse
import contextlib
import functools
import json
import math
import os
import shutil
import socket
import statistics
import subprocess
import sys
import sysconfig
import time

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # It plays no part in a collective, and announces itself.

SIZES = {"4 B": 4, "256 KB": 256 << 10, "4 MB": 4 << 20, "64 MB": 64 << 20}
STYLES = "op by op", "in a function"
# How many times as fast as TensorFlow each transport should be, for 4 B and for 64 MB.
TARGETS = {"gRPC": 2, "MPI": 5}
MEMBERS = 8, 64, 256, 1000


def measure(trace, all_reduce, place, fetch, seconds):
    """Median seconds per all-reduce, by style and size. Every process makes the same calls, whatever its clock says."""
    times = {style: {} for style in STYLES}
    for name, size in SIZES.items():
        x = all_reduce(place(np.full(size // 4, 0.5, np.float32)))  # Each member now holds its own part.
        length = max(1, min(50, (16 << 20) // size))

        def chain(x, length=length):
            for _ in range(length):
                x = all_reduce(x)
            return x

        for style, run in zip(STYLES, [chain, trace(chain)], strict=True):
            assert (fetch(run(x)) == 2.0**length).all()
            samples = []
            while len(samples) < 3 or fetch(all_reduce(place(np.float32(sum(samples))))) < 2 * seconds:
                started = time.perf_counter()
                run(x)
                samples.append(time.perf_counter() - started)
            times[style][name] = statistics.median(samples) / length
    return times


def tensorflow_member(seconds, rank, *ports):
    import tensorflow as tf
    from tensorflow.python.eager import context

    cluster = tf.train.ClusterSpec({"worker": [f"127.0.0.1:{port}" for port in ports]}).as_cluster_def()
    leader = "/job:worker/replica:0/task:0"
    context.context().configure_collective_ops(collective_leader=leader, device_filters=[f"/job:worker/task:{rank}"])
    server = tf.train.ServerDef(cluster=cluster, job_name="worker", task_index=int(rank), protocol="grpc")
    server.default_session_config.experimental.collective_group_leader = leader
    context.context().enable_collective_ops(server)
    two, one, instances = tf.constant(2), tf.constant(1), {}

    def all_reduce(x):
        if x.shape not in instances:
            with tf.init_scope():
                instances[x.shape] = tf.constant(len(instances) + 1)
        keys = {"group_size": two, "group_key": one, "instance_key": instances[x.shape], "ordering_token": []}
        return tf.raw_ops.CollectiveReduceV2(input=x, merge_op="Add", final_op="Id", **keys)

    trace = functools.partial(tf.function, autograph=False)
    for _ in sys.stdin:
        print(json.dumps(measure(trace, all_reduce, tf.constant, np.asarray, seconds)), flush=True)


def measure_device(tl, device, seconds):
    def place(value):
        return device.pack([value] * len(device.components))

    with device:
        return measure(tl.function, device.all_reduce, place, lambda x: np.asarray(device.unpack(x)[0]), seconds)


def grpc_worker(seconds):
    import tensorlet as tl

    with tl.Server({"worker": ["127.0.0.1:0"]}) as server:
        print(server.target, flush=True)
        sys.stdin.read()


def mpi_rank(seconds):
    from mpi4py import MPI

    import tensorlet as tl

    times = measure_device(tl, tl.ParallelDevice(["CPU:0"], communicator=MPI.COMM_WORLD), seconds)
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(times), flush=True)


ROLES = {role.__name__: role for role in (tensorflow_member, grpc_worker, mpi_rank)}


def spawn(role, seconds, *arguments, launcher=()):
    command = [*launcher, sys.executable, __file__, "--seconds", seconds, "--role", role.__name__, *arguments]
    return subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


@contextlib.contextmanager
def tensorflow_timer(seconds):
    """Its members take long to start, so they stay for all rounds."""

    def time_tensorflow():
        for member in members:
            print(file=member.stdin, flush=True)
        leaders, _ = (json.loads(member.stdout.readline()) for member in members)
        return leaders

    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        ports = first.getsockname()[1], second.getsockname()[1]
    with contextlib.ExitStack() as stack:
        members = [stack.enter_context(spawn(tensorflow_member, seconds, rank, *ports)) for rank in range(2)]
        for member in members:
            stack.callback(member.kill)
        yield time_tensorflow


def time_grpc(seconds):
    """This process is one of the members, and also tells the other what to run."""
    import tensorlet as tl

    with spawn(grpc_worker, seconds) as worker, tl.Context() as context:
        context.connect({"worker": ["127.0.0.1:0", worker.stdout.readline().strip()]}, job="worker", task=0)
        return measure_device(tl, tl.ParallelDevice(["CPU:0", "/job:worker/task:1"]), seconds)


def time_mpi(seconds):
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts"))  # The one from the mpich wheel.
    local = "-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"
    with spawn(mpi_rank, seconds, launcher=[mpiexec, *local, "-n", 2]) as job:
        return json.loads(job.stdout.readline())


def time_threads(seconds):
    import tensorlet as tl

    with tl.Context(cpu_devices=2):
        return measure_device(tl, tl.ParallelDevice(["CPU:0", "CPU:1"]), seconds)


def work(members, size):
    """The rounds of an all-reduce, and the bytes that each member sends in them."""
    from tensorlet.distributed.collectives.algorithms import SMALL_BYTES

    rounds = math.ceil(math.log2(members))
    if members * size <= SMALL_BYTES:
        return rounds, (members - 1) * size
    return 3 * rounds, 2 * (members - 1) / members * size


def fit(times):
    """Seconds per round and per byte, with the least relative error, and the worst error that remains."""
    terms = np.array([work(2, size) for size in SIZES.values()]) / np.array([[times[name]] for name in SIZES])
    costs = np.linalg.lstsq(terms / terms.max(0), np.ones(len(terms)))[0] / terms.max(0)
    return costs, np.abs(terms @ costs - 1).max()


def show(seconds):
    return f"{seconds * 1e6:.0f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.{2 if seconds < 0.01 else 0}f} ms"


def print_table(header, rows):
    print("", *(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]), sep="\n")


def report(theirs, ours):
    def cell(transport, style, name):
        ratio, target = theirs[style][name] / ours[transport][style][name], TARGETS.get(transport)
        judged = target and name in ("4 B", "64 MB")
        verdict = f", target {target} {'met' if ratio >= target else 'MISSED'}" if judged else ""
        return f"{show(ours[transport][style][name])} ({ratio:.1f}x{verdict})"

    print_table(
        ["all-reduce of float32, 2 members", "TensorFlow", *ours],
        [
            [f"{name}, {style}", show(theirs[style][name]), *(cell(transport, style, name) for transport in ours)]
            for style in STYLES
            for name in SIZES
        ],
    )
    models = {transport: fit(ours[transport]["in a function"]) for transport in TARGETS}
    print_table(
        ["fitted to the times in a function", "per round", "rate", "worst error of the fit"],
        [
            [name, show(costs[0]), f"{1e-6 / costs[1]:.0f} MB/s", f"{error:.0%}"]
            for name, (costs, error) in models.items()
        ],
    )
    print_table(
        ["predicted, not measured", *(f"{members} members" for members in MEMBERS)],
        [
            [f"{transport}, {name}", *(show(costs @ work(members, size)) for members in MEMBERS)]
            for transport, (costs, _) in models.items()
            for name, size in SIZES.items()
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.15, help="how long to time each case, at least")
    parser.add_argument("--role", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.role:
        ROLES[options.role[0]](options.seconds, *options.role[1:])
        return
    timers = {"gRPC": time_grpc, "MPI": time_mpi, "threads": time_threads}
    rounds = []
    with tensorflow_timer(options.seconds) as time_tensorflow:
        for _ in range(options.rounds):
            rounds.append(
                {"TensorFlow": time_tensorflow()} | {name: run(options.seconds) for name, run in timers.items()}
            )
    medians = {
        contender: {
            style: {name: statistics.median(times[contender][style][name] for times in rounds) for name in SIZES}
            for style in STYLES
        }
        for contender in rounds[0]
    }
    report(medians.pop("TensorFlow"), medians)


if __name__ == "__main__":
    main()
