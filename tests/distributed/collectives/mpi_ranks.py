"""What each rank of test_mpi.py does. It prints the name of each check that it has passed."""

import hashlib
import threading

import numpy as np
import pytest
from mpi4py import MPI

import tensorlet as tl
from tensorlet import errors
from tensorlet.distributed.collectives.mpi import MpiTransport
from tests.support.parallel import checked_sum, reduce, values

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
LARGE = np.ones(100_000)  # A latecomer could rightly finish a small one from what the others had sent.


def results(device):
    assert (device.num_replicas, device.replica_ids) == (SIZE, (RANK,))
    for count in 0, 5, 700_001:
        parts = np.random.default_rng(0).normal(size=(SIZE, count)).astype(np.float32)
        x = device.pack([parts[RANK]])
        for result, expected in [
            (device.all_reduce([x, x], "mean")[1], parts.mean(0)),
            (device.all_gather(x), parts.reshape(-1)),
            (device.broadcast(x, root=2), parts[2]),
        ]:
            got = device.unpack(result)[0].numpy()
            np.testing.assert_allclose(got, expected, atol=1e-6)
            assert len(set(WORLD.allgather(hashlib.sha256(got).digest()))) == 1


def different_shapes(device):
    with pytest.raises(errors.InvalidArgumentError):
        device.all_reduce(np.ones(300_000 if RANK == 1 else 1))
    with pytest.raises(errors.UnimplementedError):
        reduce(1.0, size=SIZE + 1)


def failed_assertion(device):
    function = tl.function(checked_sum)
    for culprit in range(SIZE):
        with pytest.raises(errors.InvalidArgumentError, match="assertion failed"):
            function(tl.constant(culprit != RANK), tl.constant(100.0), SIZE)


def failure_halfway(device):
    def failing(transport, source):
        if next(calls, None) is None:
            raise MemoryError
        return receive(transport, source)

    receive, calls = MpiTransport._receive, iter(range(3))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(errors.OpError, match=r"MemoryError|Reduce"):  # noqa: PT012
        if RANK == 1:
            patch.setattr(MpiTransport, "_receive", failing)
        device.all_reduce(np.ones(2_000_000))


def timeout(device):
    if RANK == 0:
        WORLD.Barrier()
    with pytest.raises(errors.DeadlineExceededError):
        device.all_reduce(LARGE, timeout=0.1)
    if RANK != 0:
        WORLD.Barrier()


def cancellation(device):
    def cancelled_while_waiting(transport, source):
        threading.Timer(0.05, manager.cancel).start()
        return receive(transport, source)

    manager, receive = tl.CancellationManager(), MpiTransport._receive
    with pytest.MonkeyPatch.context() as patch:
        if RANK == 0:
            patch.setattr(MpiTransport, "_receive", cancelled_while_waiting)
        else:
            WORLD.Barrier()
        with pytest.raises(errors.CancelledError):
            manager.get_cancelable_function(device.all_reduce)(LARGE)
    if RANK == 0:
        WORLD.Barrier()


CHECKS = [results, different_shapes, failed_assertion, failure_halfway, timeout, cancellation]

with tl.ParallelDevice(["CPU:0"], communicator=WORLD) as device:
    for check in CHECKS:
        check(device)
        assert values(device, device.all_reduce(RANK + 1.0)) == [SIZE * (SIZE + 1) / 2], check
        print(check.__name__, flush=True)
    if RANK != 0:
        with pytest.raises(errors.UnavailableError, match="left the job"):
            device.all_reduce(1.0)
        print("departure", flush=True)
