import contextlib
import functools
import os
import random
import shutil
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import tensorflow as tf

import tensorlet as tl
from tensorlet import errors, fs
from tests.model.saving.examples import Dense, X, expected, served
from tests.support.shared import PROJECT

USUAL_FILES = ["saved_model.pb", "variables/variables.data-00000-of-00001", "variables/variables.index"]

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
            if event == "c_return" and function.__name__ in ("write", "fsync", "link", "replace"):
                calls[0] += 1
                if calls[0] == int(at):
                    os.kill(os.getpid(), signal.SIGKILL)

        if how == "kill":
            sys.setprofile(count)
        else:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(at), int(at)))
        try:
            tl.save({"base": model}, path) if how == "wrap" else model.save(path)
        except tl.errors.OpError:
            os._exit(8)
        print(calls[0], end=" ", flush=True)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


@pytest.fixture
def victim(tmp_path):
    tl.save(Dense(1), tmp_path / "model")
    command = [sys.executable, "-c", VICTIM, str(tmp_path / "model")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=PROJECT) as process:

        def save(how, at):
            print(how, at, file=process.stdin, flush=True)
            return list(map(int, process.stdout.readline().split()))

        yield save


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """Loaded models that give 111, 222 and 333: one digit each from the graph, the weights and an asset."""
    models = []
    for number in 1, 2, 3:
        folder = tmp_path_factory.mktemp("version")
        (folder / "digit.txt").write_text(str(number))
        module = tf.Module()
        module.w, module.digit = tf.Variable(10.0 * number), tf.saved_model.Asset(str(folder / "digit.txt"))

        def f(module, hundreds):
            return hundreds + module.w + tf.strings.to_number(tf.io.read_file(module.digit))

        module.f = tf.function(functools.partial(f, module, 100 * number), input_signature=[], autograph=False)
        tf.saved_model.save(module, str(folder / "model"))
        models.append(tl.load(folder / "model", backend="numpy"))
    return models


def answer(path):
    return float(tl.load(path, backend="numpy").f())


@contextlib.contextmanager
def after_each_change(action):
    """Runs an action after each call that adds, replaces or deletes a name on the disk."""
    busy = []

    def wrapped(function):
        def call(*args, **options):
            function(*args, **options)
            if not busy:
                busy.append(True)
                try:
                    action()
                finally:
                    busy.clear()

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in "replace", "rename", "remove", "unlink", "mkdir", "rmdir":
            patch.setattr(os, name, wrapped(getattr(os, name)))
        yield


def states_during(save, folder):
    """Copies of the folder as a kill at each step would leave it."""
    states = []
    with after_each_change(lambda: states.append(shutil.copytree(folder, f"{folder}-{len(states)}"))):
        save(folder)
    return states


def in_tensorflow(path):
    with contextlib.suppress(OSError):
        model = tf.saved_model.load(str(path))
        return float(model.f())
    return None


@pytest.mark.parametrize("has_links", [True, False])
def test_every_step_of_replacing_a_model_leaves_a_whole_one(versions, tmp_path, monkeypatch, has_links):
    def refuse(*paths):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    versions[0].save(tmp_path / "model")
    states = states_during(versions[1].save, tmp_path / "model")
    ours, theirs = list(map(answer, states)), list(map(in_tensorflow, states))
    assert (ours == sorted(ours), set(ours), set(theirs)) == (True, {111, 222}, {111, None, 222})
    assert not list((tmp_path / "model").glob(".*"))

    halfway = tmp_path / states[theirs.index(None) + 2]
    again = list(map(answer, states_during(versions[2].save, halfway)))
    assert (again == sorted(again), set(again), in_tensorflow(halfway)) == (True, {222, 333}, 333)
    assert not list(halfway.glob(".*"))


def test_tensorflow_can_load_at_every_step_of_a_save_of_new_weights(versions, tmp_path):
    versions[0].save(tmp_path / "model")
    model = tl.load(tmp_path / "model")
    model.w.assign(20.0)
    states = states_during(model.save, tmp_path / "model")
    assert set(map(answer, states)) == set(map(in_tensorflow, states)) == {111, 121}
    assert files_in(tmp_path / "model") == ["assets/digit.txt", *USUAL_FILES]


def test_a_new_folder_appears_whole(tmp_path):
    seen = set()
    with after_each_change(lambda: seen.add(tuple(files_in(tmp_path / "1")) if (tmp_path / "1").exists() else None)):
        tl.save(Dense(1), tmp_path / "1")
    assert seen == {None, tuple(USUAL_FILES)}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
def test_a_killed_save_leaves_a_whole_model_and_no_lock(victim, tmp_path):
    calls, _ = victim("kill", 0)
    scale, outcomes = 2, set()
    for at in [*random.Random(0).sample(range(1, calls), 8), 1]:
        assert victim("kill", at) == [-signal.SIGKILL]
        is_new = np.allclose(served(tmp_path / "model"), expected(scale * 2))
        scale *= 2 if is_new else 1
        np.testing.assert_allclose(served(tmp_path / "model"), expected(scale))
        outcomes.add(is_new)
        tl.load(tmp_path / "model").save(tmp_path / "model")
        assert files_in(tmp_path / "model") == USUAL_FILES
    assert outcomes == {False, True}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and a limit on file sizes")
def test_running_out_of_space_leaves_the_earlier_model_and_no_draft(victim, tmp_path):
    graph_size = (tmp_path / "model" / "saved_model.pb").stat().st_size
    for how, size in ("wrap", 10), ("wrap", 1500), ("resave", 10), ("resave", graph_size - 1):
        assert victim(how, size) == [8]
        np.testing.assert_allclose(served(tmp_path / "model"), expected(1))
        assert files_in(tmp_path) == [f"model/{name}" for name in USUAL_FILES]


def test_saves_at_the_same_time_leave_one_whole_model(versions, tmp_path):
    def save(model):
        for _ in range(5):
            model.save(tmp_path / "model")

    threads = [threading.Thread(target=save, args=[model]) for model in versions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert answer(tmp_path / "model") in (111, 222, 333)
    assert files_in(tmp_path) == [f"model/{name}" for name in ["assets/digit.txt", *USUAL_FILES]]


@pytest.mark.parametrize("how", ["in place", "another model", "export"])
def test_other_files_and_the_folder_itself_stay_as_they_are(versions, tmp_path, monkeypatch, how):
    versions[0].save(tmp_path)
    own = ["log", "best/saved_model.pb", "variables/variables.index.bak", "assets/labels", "assets.extra/x", "debug/x"]
    for name in own:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    (tmp_path / "link").symlink_to("log")
    (tmp_path / "assets/hard").hardlink_to(tmp_path / "log")
    for name in USUAL_FILES:
        (tmp_path / name).chmod(0o600)
    monkeypatch.chdir(tmp_path)

    def described():
        files = [(s.st_ino, s.st_mode, s.st_nlink, s.st_ctime_ns) for s in map(os.lstat, [*own, "link", "assets/hard"])]
        return files, [os.stat(tmp_path / name).st_ino for name in (".", "variables", "assets")]

    before, model = described(), tl.load(".")
    tl.save({"in place": model, "another model": versions[1], "export": Dense(1)}[how], ".")
    assert described() == before
    assert {os.stat(name).st_mode & 0o777 for name in USUAL_FILES} == {0o600}


def test_what_described_the_old_model_goes_with_it(tmp_path):
    tl.save(Dense(1), tmp_path)
    for name in "keras_metadata.pb", "tfhub_module.pb", "fingerprint.pb", "saved_model.pbtxt":
        (tmp_path / name).write_text("of the old model")
    (tmp_path / "variables/variables.data-00001-of-00002").write_text("of the old model")
    tl.save(Dense(2), tmp_path)
    assert files_in(tmp_path) == USUAL_FILES


def test_a_save_does_not_write_through_links_into_another_model(tmp_path):
    tl.save(Dense(1), tmp_path / "base")
    shutil.copytree(tmp_path / "base", tmp_path / "files", copy_function=lambda old, new: os.symlink(old, new))
    shutil.copytree(tmp_path / "base", tmp_path / "hard", copy_function=os.link)
    shutil.copytree(tmp_path / "base", tmp_path / "folder", ignore=lambda *_: ["variables"])
    (tmp_path / "folder/variables").symlink_to(tmp_path / "base/variables")
    for name in "files", "hard":
        tl.save(Dense(2), tmp_path / name)
        np.testing.assert_allclose(served(tmp_path / name), expected(2))
    with pytest.raises(errors.PermissionDeniedError, match="variables' is a link"):
        tl.save(Dense(2), tmp_path / "folder")
    np.testing.assert_allclose(served(tmp_path / "base"), expected(1))


def test_an_asset_that_is_a_link_out_of_the_folder_is_replaced_even_if_equal(versions, tmp_path):
    versions[0].save(tmp_path / "base")
    shutil.copytree(tmp_path / "base", tmp_path / "links", copy_function=os.symlink)
    versions[0].save(tmp_path / "links")
    shutil.rmtree(tmp_path / "base")
    assert answer(tmp_path / "links") == 111


@pytest.mark.parametrize("folder", ["variables", "assets"])
def test_a_read_only_subfolder_is_refused_before_the_old_model_is_touched(versions, tmp_path, monkeypatch, folder):
    versions[0].save(tmp_path)
    monkeypatch.setattr(os, "access", lambda path, _: os.path.basename(path) != folder)  # Modes do not stop root.
    with pytest.raises(errors.PermissionDeniedError, match=f"{folder}' is read-only"):
        versions[1].save(tmp_path)
    assert answer(tmp_path) == 111


def test_what_is_in_the_way_is_never_replaced(versions, tmp_path):
    (tmp_path / "assets").write_text("mine")
    for path in tmp_path, tmp_path / "assets":
        with pytest.raises(errors.AlreadyExistsError):
            tl.save(Dense(1), path)
    tl.save(Dense(1), tmp_path / "model")
    (tmp_path / "assets").rename(tmp_path / "model/assets")
    with pytest.raises(errors.AlreadyExistsError, match="assets"):
        versions[0].save(tmp_path / "model")
    assert (tmp_path / "model/assets").read_text() == "mine"
    np.testing.assert_allclose(served(tmp_path / "model"), expected(1))


def test_every_step_of_replacing_a_checkpoint_leaves_a_whole_one(tmp_path):
    (folder := tmp_path / "run").mkdir()
    tl.write_checkpoint(folder / "step", {"a": 1, "b": 1})
    states = states_during(lambda path: tl.write_checkpoint(path / "step", {"a": 2, "b": 2}), folder)
    assert {tuple(map(int, tl.read_checkpoint(state).values())) for state in states} == {(1, 1), (2, 2)}
    assert files_in(folder) == ["step.data-00000-of-00001", "step.index"]


def test_a_checkpoint_leaves_the_files_that_share_its_prefix(tmp_path):
    own = ["step", "step-00000-of-00001", "step.index.bak", "step.meta"]
    for name in own:
        (tmp_path / name).write_text("mine")
    for _ in range(2):
        tl.write_checkpoint(tmp_path / "step", {"a": 1})
    assert files_in(tmp_path) == sorted([*own, "step.data-00000-of-00001", "step.index"])


def test_a_model_in_a_bucket_is_loaded_changed_and_saved_again(gcs_emulator, versions):
    path = f"{gcs_emulator}/models/1"
    versions[0].save(path)
    tl.save(Dense(1), path)
    for scale in 2, 4:
        model = tl.load(path)
        model.kernel.assign(model.kernel * 2)
        np.testing.assert_allclose(model(X), expected(scale))
        model.save(path)
        np.testing.assert_allclose(served(path), expected(scale))
    assert fs.list_dir(path) == ["assets", "saved_model.pb", "variables"]


def test_every_step_of_replacing_a_model_in_a_bucket_leaves_a_whole_one(fake_gcs, versions, tmp_path, monkeypatch):
    versions[0].save("gs://bucket/model")
    fake_gcs.put("model/assets/labels", b"mine")
    generation = fake_gcs.buckets["bucket"]["model/assets/labels"].generation
    states, respond = [], fake_gcs.answer

    def record(call):
        if (state := fake_gcs.contents()) not in states:
            states.append(state)
        return respond(call)

    monkeypatch.setattr(fake_gcs, "answer", record)
    versions[1].save("gs://bucket/model")
    for number, state in enumerate(states):
        for key in (key for key in state if not key.endswith("/")):
            (tmp_path / str(number) / key).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / str(number) / key).write_bytes(state[key])
    ours = [answer(tmp_path / str(number) / "model") for number in range(len(states))]
    assert (ours == sorted(ours), set(ours), answer("gs://bucket/model")) == (True, {111, 222}, 222)
    assert fake_gcs.buckets["bucket"]["model/assets/labels"].generation == generation
    assert not any("tensorlet" in key for key in fake_gcs.contents())
