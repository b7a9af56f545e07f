"""All-reduce between two processes of this machine, beside TensorFlow's CollectiveReduceV2, and a cost model from it.

python benchmarks/collectives.py [--rounds N] [--seconds S] [--crowd]

The contenders take turns, and each figure is the median of the rounds. TensorFlow's two servers listen on every
interface for as long as they live.
"""

import argparse
import collections
import contextlib
import functools
import itertools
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
# How many times as fast as TensorFlow each transport should be, for 4 B and for 64 MB.
TARGETS = {"gRPC": 2, "MPI": 5}
MEMBERS = 8, 64, 256, 1000
# With --crowd, the model is checked on these groups, whose members have to share this machine's cores.
CROWDS, CROWD_SIZES = (4, 8), ("4 B", "4 MB")


def measure(trace, all_reduce, place, fetch, seconds, members=2):
    """Median seconds per all-reduce, by style and size. Every process makes the same calls, whatever its clock says."""
    times = collections.defaultdict(dict)
    for name in SIZES if members == 2 else CROWD_SIZES:
        x = all_reduce(place(np.full(SIZES[name] // 4, 1 / members, np.float32)))  # Each member holds its own part.
        length = max(1, min(40, (16 << 20) // SIZES[name]))

        def chain(x, length=length):
            for _ in range(length):
                x = all_reduce(x)
            return x

        def repeat(x, length=length):
            for _ in range(length):
                total = all_reduce(x)
            return total

        styles = {"op by op": (chain, x, length), "in a function": (trace(chain), x, length)}
        if name == "4 B":  # A tiny total reaches a worker only with the next op. A product is there already.
            styles["op by op, of a product"] = repeat, x * x, 1
        for style, (run, x, power) in styles.items():
            assert (fetch(run(x)) == float(members) ** power).all()
            samples = []
            while len(samples) < 3 or fetch(all_reduce(place(np.float32(sum(samples))))) < members * seconds:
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
        return measure(
            tl.function,
            device.all_reduce,
            place,
            lambda x: np.asarray(device.unpack(x)[0]),
            seconds,
            device.num_replicas,
        )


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


def time_grpc(seconds, members=2):
    """This process is one of the members, and also tells the others what to run."""
    import tensorlet as tl

    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(spawn(grpc_worker, seconds)) for _ in range(members - 1)]
        addresses = ["127.0.0.1:0", *(worker.stdout.readline().strip() for worker in workers)]
        stack.enter_context(tl.Context()).connect({"worker": addresses}, job="worker", task=0)
        return measure_device(tl, tl.ParallelDevice([f"/job:worker/task:{n}" for n in range(members)]), seconds)


def time_mpi(seconds, members=2):
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts"))  # The one from the mpich wheel.
    local = "-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"
    with spawn(mpi_rank, seconds, launcher=[mpiexec, *local, "-n", members]) as job:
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


def report(theirs, ours, crowds):
    def cell(transport, style, name):
        ratio, target = theirs[style][name] / ours[transport][style][name], TARGETS.get(transport)
        judged = target and name in ("4 B", "64 MB")
        verdict = f", target {target} {'met' if ratio >= target else 'MISSED'}" if judged else ""
        return f"{show(ours[transport][style][name])} ({ratio:.1f}x{verdict})"

    print_table(
        ["all-reduce of float32, 2 members", "TensorFlow", *ours],
        [
            [f"{name}, {style}", show(theirs[style][name]), *(cell(transport, style, name) for transport in ours)]
            for style, times in theirs.items()
            for name in times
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
    if crowds:
        cores = len(os.sched_getaffinity(0))
        print_table(
            [f"in a function, on {cores} cores", "measured", "predicted, times members per core"],
            [
                [
                    f"{transport}, {members} members, {name}",
                    show(times["in a function"][name]),
                    show(models[transport][0] @ work(members, SIZES[name]) * max(1, members / cores)),
                ]
                for (transport, members), times in crowds.items()
                for name in CROWD_SIZES
            ],
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.15, help="how long to time each case, at least")
    parser.add_argument("--crowd", action="store_true", help="also check the model on 4 and 8 members")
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
            style: {name: statistics.median(times[contender][style][name] for times in rounds) for name in names}
            for style, names in rounds[0][contender].items()
        }
        for contender in rounds[0]
    }
    crowded = itertools.product(TARGETS, CROWDS) if options.crowd else ()
    crowds = {(name, members): timers[name](options.seconds, members) for name, members in crowded}
    report(medians.pop("TensorFlow"), medians, crowds)


if __name__ == "__main__":
    main()
