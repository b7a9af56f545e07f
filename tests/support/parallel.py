"""Parallel devices of every kind, and jobs under MPI."""

import contextlib
import os
import shutil
import subprocess
import sys
import sysconfig

import numpy as np

import tensorlet as tl
from tests.support.workers import cpu

KINDS = ["local", "local-async-context", "remote", "remote-async-context", "local-and-remote"]


@contextlib.contextmanager
def components(kind, workers, count=2):
    """Opens a context, and gives the names of so many devices in it."""
    with tl.Context(cpu_devices=count + 1, asynchronous=kind.endswith("async-context")) as context:
        local = [f"CPU:{number}" for number in range(count)]
        if "remote" not in kind:
            yield local
            return
        context.connect(workers.cluster)
        remote = [cpu(number) for number in range(count)]
        yield local[:1] + remote[1:] if kind == "local-and-remote" else remote


def values(device, tensor):
    return [np.asarray(part).tolist() for part in device.unpack(tensor)]


def reduce(value, merge_op="Add", final_op="Id", *, size=2, group=1, instance=1, timeout=0):
    return tl.raw_ops.CollectiveReduce(
        input=value,
        group_size=size,
        group_key=group,
        instance_key=instance,
        merge_op=merge_op,
        final_op=final_op,
        subdiv_offsets=[],
        timeout_seconds=timeout,
    )


def checked_sum(condition, value, size=2):
    tl.raw_ops.Assert(condition=condition, data=[value])
    return reduce(value, size=size)


def mpiexec(ranks, *arguments):
    """Runs Python on this machine, where the ranks talk through shared memory."""
    launcher = shutil.which("mpiexec", path=sysconfig.get_path("scripts"))
    local = ["-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]
    command = list(map(str, [launcher, *local, "-n", ranks, sys.executable, *arguments]))
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "MPIEXEC_TIMEOUT": "200"}
    return subprocess.run(command, env=os.environ | settings, stdin=subprocess.DEVNULL, capture_output=True, text=True)
