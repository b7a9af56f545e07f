import os
import random
import signal
import subprocess
import sys

import numpy as np
import pytest

import tensorlet as tl
from tensorlet import fs
from tensorlet.model.saving import folders
from tests.model.saving.examples import Dense, X, expected, served
from tests.support.shared import PROJECT

# For each line that it reads, forks a child that saves over the model it has loaded, and is stopped on the way.
VICTIM = """
import os, resource, signal, sys
import tensorlet as tl

path = sys.argv[1]
for line in sys.stdin:
    how, at = line.split()
    if not os.fork():
        model, calls = tl.load(path, backend="numpy"), [0]
        model.kernel.assign(model.kernel * 2)

        def count(frame, event, function):
            if event == "c_return" and (function.__module__ == "posix" or function.__name__ in ("write", "open")):
                calls[0] += 1
                if calls[0] == int(at):
                    os.kill(os.getpid(), signal.SIGKILL)

        if how == "kill":
            sys.setprofile(count)
        else:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(at), int(at)))
        try:
            model.save(path)
        except tl.errors.OpError:
            os._exit(8)
        print(calls[0], end=" ", flush=True)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.fixture
def victim(tmp_path):
    tl.save(Dense(1), tmp_path / "model")
    command = [sys.executable, "-c", VICTIM, str(tmp_path / "model")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=PROJECT) as process:

        def save(how, at):
            print(how, at, file=process.stdin, flush=True)
            return list(map(int, process.stdout.readline().split()))

        yield save


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
def test_a_killed_save_leaves_a_whole_model(victim, tmp_path):
    calls, _ = victim("kill", 0)
    scale, outcomes = 2, set()
    for at in [*random.Random(0).sample(range(1, calls), 12), 1, calls - 1]:
        assert victim("kill", at) == [-signal.SIGKILL]
        is_new = np.allclose(served(tmp_path / "model"), expected(scale * 2))
        scale *= 2 if is_new else 1
        np.testing.assert_allclose(served(tmp_path / "model"), expected(scale))
        outcomes.add(is_new)
    assert outcomes == {False, True}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and a limit on file sizes")
def test_running_out_of_space_leaves_the_earlier_model_and_no_draft(victim, tmp_path):
    for size in 10, (tmp_path / "model" / "saved_model.pb").stat().st_size - 1:
        assert victim("full", size) == [8]
        np.testing.assert_allclose(served(tmp_path / "model"), expected(1))
        assert os.listdir(tmp_path) == ["model"]


@pytest.mark.parametrize("can_exchange", [True, False])
def test_saving_over_a_model_disturbs_neither_its_readers_nor_other_files(can_exchange, tmp_path, monkeypatch):
    if not can_exchange:
        monkeypatch.setattr(folders, "_exchange", lambda *paths: False)
    path = tmp_path / "model"
    tl.save(Dense(1), path)
    (path / "notes.txt").write_text("mine")
    (path / "keras_metadata.pb").write_text("of the old model")
    reader = tl.load(path)
    tl.save(Dense(2), path)
    np.testing.assert_allclose([reader(X), served(path)], [expected(1), expected(2)])
    assert (os.listdir(tmp_path), sorted(os.listdir(path))) == (["model"], ["notes.txt", "saved_model.pb", "variables"])


def test_what_is_not_a_model_is_never_replaced(tmp_path):
    (tmp_path / "assets").write_text("mine")
    for path in tmp_path, tmp_path / "assets":
        with pytest.raises(tl.errors.AlreadyExistsError):
            tl.save(Dense(1), path)
    assert (tmp_path / "assets").read_text() == "mine"


def test_a_model_in_a_bucket_is_loaded_changed_and_saved_again(gcs_emulator):
    path = f"{gcs_emulator}/models/1"
    tl.save(Dense(1), path)
    for scale in 2, 4:
        model = tl.load(path)
        model.kernel.assign(model.kernel * 2)
        np.testing.assert_allclose(model(X), expected(scale))
        model.save(path)
        np.testing.assert_allclose(served(path), expected(scale))
    assert len(list(folders.files_in(path))) == 3


def test_an_upload_ends_with_the_graph_and_a_broken_one_leaves_the_earlier_weights(fake_gcs, monkeypatch):
    path, uploads, copy = "gs://bucket/model", [], fs.copy

    def upload(source, target):
        if target.startswith(path):
            if target.endswith(".index") and any(name.endswith(".index") for name in uploads):
                raise tl.errors.UnavailableError("the connection broke")
            uploads.append(target)
        copy(source, target)

    monkeypatch.setattr(fs, "copy", upload)
    tl.save(Dense(1), path)
    assert uploads[-1] == f"{path}/saved_model.pb"
    with pytest.raises(tl.errors.UnavailableError):
        tl.save(Dense(2), path)
    np.testing.assert_allclose(served(path), expected(1))
