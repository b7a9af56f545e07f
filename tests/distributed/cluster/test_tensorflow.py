"""Both directions, against real TensorFlow. Its servers listen on every interface, so they are short-lived."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tensorlet as tl
from tensorlet import errors
from tests.support.workers import Workers, address, cpu, fails, on, running, square_on, task

TENSORFLOW_WORKERS = """
import os, socket, sys, tensorflow as tf
probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(4)]
addresses, servers = [f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes], []
for index, probe in enumerate(probes):
    probe.close()
    servers.append(tf.distribute.Server({"worker": addresses}, task_index=index))
print(*addresses, flush=True)
sys.stdin.read()
os._exit(0)
"""
SCENARIOS = [
    "ops_and_copies",
    "strings_and_large_tensors",
    "variables",
    "functions_across_tasks",
    "fused_ops",
    "layers",
    "control_flow",
    "branches_across_tasks",
    "packed_handles",
    "control_flow_across_tasks",
    "kernel_errors",
    "updates",
]


@pytest.fixture(scope="module")
def theirs():
    with running("-c", TENSORFLOW_WORKERS) as (_, addresses):
        yield addresses.split()


def run_tensorflow_client(addresses, onednn="0"):
    command = [sys.executable, Path(__file__).with_name("tensorflow_client.py"), *addresses]
    environment = os.environ | {"TF_ENABLE_ONEDNN_OPTS": onednn}
    done = subprocess.run(command, capture_output=True, text=True, timeout=140, env=environment)
    assert done.returncode == 0, done.stderr[-3000:]
    return dict(map(json.loads, done.stdout.splitlines()))


@pytest.fixture(scope="module")
def from_theirs(theirs):
    return run_tensorflow_client(theirs)


@pytest.fixture(scope="module", params=["0", "1"], ids=["plain", "onednn"])
def from_ours(request):
    with Workers(4) as ours:
        return run_tensorflow_client(ours.cluster["worker"], request.param)


def flat(result):
    return [leaf for item in result for leaf in flat(item)] if isinstance(result, list) else [result]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_tensorflows_client_gets_from_our_workers_what_it_gets_from_its_own(from_theirs, from_ours, scenario):
    actual, expected = from_ours[scenario], from_theirs[scenario]
    assert isinstance(expected, list), expected
    assert isinstance(actual, list), actual
    atol = 2e-5 if scenario == "layers" else 0  # Its sums of dozens of float32 products cancel to near zero.
    np.testing.assert_allclose(flat(actual), flat(expected), rtol=1e-5, atol=atol)


@pytest.fixture
def mixed(theirs, unconnected):
    """Tasks 0 and 1 are TensorFlow's, and task 2 is ours."""
    with Workers(1) as ours:
        unconnected.connect({"worker": [*theirs[:2], address(ours[0])]})
        yield unconnected


def test_our_client_runs_ops_and_keeps_variables_on_tensorflows_workers(mixed):
    variable = on(cpu(0), tl.Variable, [1.0, 2.0])
    with tl.device(cpu(1)):
        value = tl.constant(0.0)
        for _ in range(100):
            value = value + 1.0
    assert variable.assign_add(value * [1.0, 2.0]).numpy().tolist() == [101, 202]
    assert on(cpu(0), tl.raw_ops.StringJoin, inputs=[["a", "b"], "c"]).numpy().tolist() == [b"ac", b"bc"]
    assert mixed.is_alive(task(0))


def test_large_tensors_move_between_both_kinds_of_worker(mixed):
    array = np.arange(3_000_000, dtype=np.int32).reshape(3, -1)
    tensor = tl.constant(array)
    for index in (0, 2, 1):
        tensor = mixed.copy(tensor, cpu(index))
    np.testing.assert_array_equal(tensor.numpy(), array)


@pytest.mark.parametrize("caller", [None, cpu(0), cpu(2)])
def test_our_functions_span_both_kinds_of_worker(mixed, caller):
    first, second, third = (on(cpu(index), tl.Variable, 1.0 + index) for index in range(3))

    @tl.function
    def run(x):
        with tl.device(cpu(0)):
            x = tl.while_loop(lambda x: x < 5.0, lambda x: [x + first], [x])[0]
        second.assign_add(x)
        return on(cpu(1), tl.cond, x > 0.0, lambda: x * second, lambda: x) + third

    assert [float(on(caller, run, tl.constant(0.0))) for _ in range(2)] == [38, 63]


def test_an_error_on_tensorflows_worker_belongs_to_the_op_that_made_it(mixed):
    variable = on(cpu(0), tl.Variable, 1.0)
    earlier = variable.read_value()
    with fails(errors.InvalidArgumentError):
        variable.assign_add([1.0, 2.0])
        variable.assign(50.0)
    assert float(earlier) == float(variable) == 1


def test_a_tensorflow_worker_can_be_replaced(theirs, mixed):
    kept, lost = square_on(cpu(0)), square_on(cpu(1))
    mixed.update({"worker": [theirs[0], theirs[2]]})
    assert float(on(cpu(1), tl.negative, kept)) == -9
    with pytest.raises(errors.InvalidArgumentError):
        lost.numpy()
