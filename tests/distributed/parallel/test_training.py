"""examples/data_parallel.py on every transport, against one replica that takes each batch whole."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from sklearn.datasets import load_digits

import tensorlet as tl
from tests.support.parallel import mpiexec
from tests.support.workers import Workers

EXAMPLE = str(Path(__file__).parents[3] / "examples" / "data_parallel.py")
OPTIONS = ["--steps", "12", "--save-every", "4"]

# Rank 1 is killed in its sixth step, when it packs the images.
KILLED_RANK = """
import itertools, os, runpy, signal, sys, tensorlet as tl
pack, calls = tl.ParallelDevice.pack, itertools.count()
def fatal(*arguments):
    if os.environ["PMI_RANK"] == "1" and next(calls) == 10:
        os.kill(os.getpid(), signal.SIGKILL)
    return pack(*arguments)
tl.ParallelDevice.pack = fatal
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The hidden layer's gradient is past the size up to which values ride along with the agreement."""
    rng, module = np.random.default_rng(0), tf.Module()
    shapes = [(64, 160), (160,), (160, 10), (10,)]
    module.weights = w = [tf.Variable(np.float32(rng.normal(0, 0.1, shape))) for shape in shapes]
    serve = tf.function(lambda x: tf.tanh(x @ w[0] + w[1]) @ w[2] + w[3], [tf.TensorSpec([None, 64], name="x")])
    tf.saved_model.save(module, path := str(tmp_path_factory.mktemp("digits")), signatures=serve)
    return path


def weights(path):
    return np.concatenate([variable.numpy().reshape(-1) for variable in tl.load(path).weights])


def fine_tune(model, folder, *options):
    runpy.run_path(EXAMPLE)["main"]([model, str(folder), *OPTIONS, *options])
    return weights(folder / "model")


@pytest.fixture(scope="module")
def expected(model, tmp_path_factory):
    tuned = fine_tune(model, tmp_path_factory.mktemp("alone"), "--devices", "1")
    assert np.abs(tuned - weights(model)).max() > 0.05
    return pytest.approx(tuned, abs=1e-6)


def test_one_replica_trains_as_tensorflow_does(model, expected):
    digits, theirs = load_digits(), tf.saved_model.load(model)
    velocities = [0.0] * len(theirs.weights)
    for step in range(1, 13):
        batch = np.random.default_rng(step).choice(len(digits.target), 64, replace=False)
        with tf.GradientTape() as tape:
            [logits] = theirs.signatures["serving_default"](x=np.float32(digits.data[batch] / 16)).values()
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(digits.target[batch], logits))
        gradients = tape.gradient(loss, theirs.weights)
        velocities = [0.9 * velocity - 0.05 * grad for velocity, grad in zip(velocities, gradients, strict=True)]
        for weight, velocity in zip(theirs.weights, velocities, strict=True):
            weight.assign_add(velocity)
    assert np.concatenate([weight.numpy().reshape(-1) for weight in theirs.weights]) == expected


@pytest.mark.parametrize("replicas", [2, 3, 4])
def test_local_replicas_match_one(model, expected, tmp_path, replicas):
    assert fine_tune(model, tmp_path, "--devices", str(replicas)) == expected


def test_it_keeps_the_last_two_checkpoints_whatever_the_folders_name(model, expected, tmp_path):
    assert fine_tune(model, folder := tmp_path / "run[1]") == expected
    assert {path.stem for path in folder.iterdir()} == {"model", "step-00000008", "step-00000012"}


@pytest.mark.parametrize("replicas", [2, 4])
def test_workers_match_one_replica(model, expected, tmp_path, monkeypatch, workers, replicas):
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": {"worker": workers.cluster["worker"][:replicas]}}))
    assert fine_tune(model, tmp_path) == expected


def test_it_carries_on_after_a_worker_is_killed_and_replaced(model, expected, tmp_path, monkeypatch, capsys):
    write = tl.write_checkpoint

    def write_and_kill(prefix, values):
        write(prefix, values)
        if prefix.endswith("4"):
            workers.replace(1, same_port=True)

    with Workers(2, processes=True) as workers:
        monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": workers.cluster}))
        monkeypatch.setattr(tl, "write_checkpoint", write_and_kill)
        assert fine_tune(model, tmp_path) == expected
    assert capsys.readouterr().out.count("waiting for a worker") == 1


def test_four_mpi_ranks_match_one_replica(model, expected, tmp_path):
    job = mpiexec(4, EXAMPLE, model, tmp_path, *OPTIONS)
    assert job.returncode == 0, job.stderr
    assert weights(tmp_path / "model") == expected


def test_two_mpi_ranks_resume_after_one_is_killed(model, expected, tmp_path):
    killed = mpiexec(2, "-c", KILLED_RANK, EXAMPLE, model, tmp_path, *OPTIONS)
    assert (killed.returncode != 0, [path.name for path in tmp_path.glob("*.index")]) == (True, ["step-00000004.index"])
    resumed = mpiexec(2, EXAMPLE, model, tmp_path, *OPTIONS)
    assert [line.split(":")[0] for line in resumed.stdout.splitlines()] == ["step 8", "step 12"], resumed.stderr
    assert weights(tmp_path / "model") == expected


def test_a_loaded_model_has_variables_on_each_component(both, model):
    x = np.ones((1, 64), np.float32)
    [alone] = tl.load(model).signatures["serving_default"](x=x).values()
    with both:
        loaded = tl.load(model)
        loaded.weights[3].assign_add(both.pack([np.zeros(10), np.ones(10)], tl.float32))
        [logits] = loaded.signatures["serving_default"](x=x).values()
    np.testing.assert_allclose(both.unpack(logits), [alone, alone + 1], atol=1e-6)
