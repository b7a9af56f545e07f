"""Versions that come, go and fail, and the config files that choose among them."""

import os
import shutil
import sys
import threading
import time
import weakref

import pytest
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from tensorlet import errors
from tensorlet.model.stored_model import StoredModel
from tensorlet.serving import folders, loader
from tensorlet.serving.loader import load_servable
from tests.serving.conftest import traced
from tests.serving.servers import config_text, fails, predict_request, publish, serving, write
from tests.serving.test_rpc import EXAMPLES, REGRESS, spec
from tests.support.workers import eventually

SEVERAL_POLLS = 0.15
DATA = "variables/variables.data-00000-of-00001"


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("tensorlet.serving.folders._ASSET_QUIET_SECONDS", 0.25)
    monkeypatch.setattr("tensorlet.serving.versions._WRITER_POLL_SECONDS", 0.02)


def available(server, name="m"):
    return sorted(version for version, state in server.states(name).items() if state == "AVAILABLE")


def error_of(server, version):
    listed = server.get(f"/v1/models/default/versions/{version}")[1].get("model_version_status")
    return listed and listed[0]["status"]["error_code"] != "OK" and listed[0]["status"]


def test_srv_25_versions_are_the_children_with_integer_names_and_are_polled(base, lines):
    for name in ("temp-9", "9.5", "v9", "1" * 25):
        publish(lines[3], base, name)
    with serving(model_base_path=base) as server:
        assert server.states("default") == {1: "AVAILABLE"}
        publish(lines[2], base, "00000010")
        eventually(lambda: server.states("default") == {10: "AVAILABLE", 1: "END"})  # SRV-14: ended ones too.
        assert (server.slope("default"), server.slope("default/versions/1")) == (2, 404)
        shutil.rmtree(base / "00000010")
        eventually(lambda: server.states("default") == {10: "END", 1: "AVAILABLE"})
        base.rename(base.with_name("away"))  # As a store that is down.
        time.sleep(SEVERAL_POLLS)
        assert server.slope("default") == 1
        base.mkdir()
        eventually(lambda: server.slope("default") == 404)


@pytest.mark.parametrize(("seconds", "states"), [(0, {1: "AVAILABLE"}), (-1, {})])
def test_srv_25_polling_can_be_once_or_never(base, lines, seconds, states):
    with serving(model_base_path=base, file_system_poll_wait_seconds=seconds) as server:
        publish(lines[2], base, 2)
        time.sleep(SEVERAL_POLLS)
        assert server.states("default") == states


def test_srv_25_a_remote_folder_is_polled(lines, s3_bucket):
    def upload(slope):
        s3_bucket.backend.put(f"{lines[slope]}/", f"{s3_bucket.name}/m/{slope}", recursive=True)

    upload(1)
    with serving(model_base_path=f"{s3_bucket.url}/m", file_system_poll_wait_seconds=0.2) as server:
        assert server.slope("default") == 1
        upload(2)
        eventually(lambda: server.slope("default") == 2)


def test_a_server_may_start_before_its_first_version(tmp_path, lines):
    with serving(model_base_path=tmp_path / "later") as server:
        assert (server.slope("default"), server.get("/readyz")[0], server.get("/healthz")[0]) == (404, 503, 200)
        publish(lines[1], tmp_path / "later", 1)
        eventually(lambda: server.get("/readyz")[0] == 200)


def test_srv_26_the_config_file_overrides_the_flags_and_is_read_again(base, tmp_path, caplog):
    config = write(tmp_path / "config", config_text(a=(base, "model_platform: 'tensorflow'")))
    flags = {"model_name": "flag", "model_base_path": base, "model_config_file_poll_wait_seconds": 0.02}
    with serving(model_config_file=config, **flags) as server:
        assert (server.slope("a"), server.slope("flag")) == (1, 404)
        for broken in ("", config_text(b=base)[:-3], config_text(b="relative")):
            write(config, broken)
            time.sleep(SEVERAL_POLLS)
            assert server.slope("a") == 1
        assert caplog.text.count("Keeping the present models") == 2
        write(config, config_text(b=base))
        eventually(lambda: (server.slope("a"), server.slope("b")) == (404, 1))


def test_srv_26_a_config_file_is_read_as_people_write_it_and_by_default_once(base, tmp_path):
    text = f"""\ufeff# Models\r
    model_config_list: {{\r
      config: {{ name: "a", base_path: "{base}/", model_type: TENSORFLOW, model_version_policy: {{latest: {{}}}} }},\r
      config < name: 'b'; base_path: 'file://{base}' logging_config {{ sampling_config {{ sampling_rate: 1 }} }} >\r
    }}"""
    with serving(model_config_file=(config := write(tmp_path / "config", text))) as server:
        write(config, config_text())
        time.sleep(SEVERAL_POLLS)
        assert (server.slope("a"), server.slope("b")) == (1, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("config { name: 'a' base_path: '/a' } config { name: 'a' base_path: '/b' }", "twice"),
        ("config { name: 'a' base_path: 'models/a' }", "absolute"),
        ("config { base_path: '/a' }", "no name"),
        ("config { name: 'a' base_path: '/a' model_platform: 'pytorch' }", "platform"),
        ("config { name: 'a' base_path: '/a' model_version_policy { specific {} } }", "no versions"),
    ],
)
def test_srv_26_a_wrong_config_is_an_invalid_argument(server, tmp_path, text, cause):
    text = f"model_config_list {{ {text} }}"
    with fails("INVALID_ARGUMENT", cause):
        server.reload(text)
    with (
        pytest.raises(errors.InvalidArgumentError, match=cause),
        serving(model_config_file=write(tmp_path / "c", text)),
    ):
        pass


def test_srv_27_a_policy_chooses_the_versions(base, lines):
    for slope in (2, 3):
        publish(lines[slope], base, slope)
    policies = {"all {}": [1, 2, 3], "latest { num_versions: 2 }": [2, 3], "specific { versions: [1, 2, 9] }": [1, 2]}
    with serving(model_name="m", model_base_path=base) as server:
        assert available(server) == [3]
        for policy, versions in policies.items():
            server.reload(config_text(m=(base, f"model_version_policy {{ {policy} }}")))
            assert (available(server), server.slope("m")) == (versions, versions[-1])


def test_srv_27_and_srv_23_the_old_version_serves_until_the_new_one_does_and_finishes_its_requests(base, lines):
    may_load, is_running, may_finish, answers = threading.Event(), threading.Event(), threading.Event(), []

    def load(settings, name, version, path):
        def run(inputs):
            if inputs["x"].size > 1:
                is_running.set()
                may_finish.wait()
            return original(inputs)

        if version == 2:
            may_load.wait()
        servable = load_servable(settings, name, version, path)
        endpoint = servable.endpoints["serving_default"]
        original, endpoint.run = endpoint.run, run
        return servable

    with serving(load, model_name="m", model_base_path=base) as server:
        slow = threading.Thread(target=lambda: answers.append(server.post("m:predict", {"inputs": [1, 2]})))
        slow.start()
        is_running.wait()
        publish(lines[2], base, 2)
        eventually(lambda: server.states("m") == {1: "AVAILABLE", 2: "LOADING"})
        assert (server.slope("m"), server.slope("m/versions/2")) == (1, 404)
        may_load.set()
        eventually(lambda: server.states("m") == {1: "UNLOADING", 2: "AVAILABLE"})
        assert server.slope("m") == 2
        may_finish.set()
        slow.join()
        assert answers == [(200, {"outputs": [1, 2]})]
        eventually(lambda: server.states("m")[1] == "END")


def test_srv_28_a_label_needs_an_available_version(base, lines, tmp_path):
    def labelled(version):
        return config_text(
            m=(base, f"version_labels {{ key: 'stable' value: {version} }} model_version_policy {{ all {{}} }}")
        )

    with pytest.raises(errors.FailedPreconditionError), serving(model_config_file=write(tmp_path / "c", labelled(2))):
        pass
    with serving(model_name="m", model_base_path=base) as server:
        with fails("FAILED_PRECONDITION"):
            server.reload(labelled(2))
        server.reload(labelled(1))
        assert server.slope("m/labels/stable") == 1
    with serving(model_name="m", model_base_path=base, allow_version_labels_for_unavailable_models=True) as server:
        server.reload(labelled(2))
        assert server.slope("m/labels/stable") == 404
        publish(lines[2], base, 2)
        eventually(lambda: server.slope("m/labels/stable") == 2)
        with fails("FAILED_PRECONDITION"):  # It is in use now.
            server.reload(labelled(3))
        assert server.slope("m/labels/stable") == 2


@pytest.mark.parametrize(("failures", "state"), [(2, "AVAILABLE"), (3, "END")])
def test_srv_29_a_failed_load_is_retried_at_intervals_and_then_given_up(base, failures, state):
    times = []

    def load(*arguments):
        times.append(time.monotonic())
        if len(times) <= failures:
            raise errors.UnavailableError("not yet")
        return load_servable(*arguments)

    flags = {"max_num_load_retries": 2, "load_retry_interval_micros": 50_000, "file_system_poll_wait_seconds": 0}
    with serving(load, model_base_path=base, **flags) as server:
        eventually(lambda: server.states("default") == {1: state})
        time.sleep(SEVERAL_POLLS)
        assert (len(times), min(times[1] - times[0], times[2] - times[1]) >= 0.05) == (3, True)
        assert error_of(server, 1) == (state == "END" and {"error_code": "UNAVAILABLE", "error_message": "not yet"})


def test_a_server_with_nothing_left_to_try_does_not_start(base):
    (base / "1" / "saved_model.pb").write_bytes(b"")
    with pytest.raises(errors.DataLossError), serving(model_base_path=base, max_num_load_retries=0):
        pass


DAMAGE = {
    "empty": lambda folder: [shutil.rmtree(folder), folder.mkdir()],
    "no graph": lambda folder: (folder / "saved_model.pb").unlink(),
    "no variables": lambda folder: shutil.rmtree(folder / "variables"),
    "no index": lambda folder: (folder / "variables/variables.index").unlink(),
    "no data": lambda folder: (folder / DATA).unlink(),
    "no asset": lambda folder: (folder / "assets/words.txt").unlink(),
    "short graph": lambda folder: (path := folder / "saved_model.pb").write_bytes(path.read_bytes()[:-9]),
    "short data": lambda folder: (path := folder / DATA).write_bytes(path.read_bytes()[:-1]),
    "wrong weight": lambda folder: (path := folder / DATA).write_bytes(b"\1" + path.read_bytes()[1:]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_version_never_serves_and_loads_once_it_is_whole(base, lines, tmp_path, damage):
    DAMAGE[damage](shutil.copytree(lines[2], tmp_path / "damaged"))
    publish(tmp_path / "damaged", base, 2)
    with serving(model_base_path=base) as server:
        assert error_of(server, 2)
        assert (available(server, "default"), server.slope("default")) == ([1], 1)
        shutil.copytree(lines[2], base / "2", dirs_exist_ok=True)
        eventually(lambda: server.slope("default") == 2)


def test_a_version_whose_files_change_during_its_load_is_loaded_again(base, lines):
    def load(settings, name, version, path):
        servable = load_servable(settings, name, version, path)
        loads.append(version)
        (base / "1" / "assets" / "words.txt").write_text("a\nb\n") if len(loads) == 1 else None
        return servable

    loads = []
    with serving(load, model_base_path=base, file_system_poll_wait_seconds=0) as server:
        eventually(lambda: server.slope("default") == 1)
    assert loads == [1, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows which files are open")
@pytest.mark.parametrize("rest", ["", "b\n"])
def test_a_version_waits_for_as_long_as_an_asset_is_open_for_writing(base, lines, tmp_path, rest):
    draft = publish(lines[2], tmp_path, "copy")
    with (
        serving(model_base_path=base, max_num_load_retries=0) as server,
        open(draft / "assets" / "words.txt"),  # A reader holds nothing up.
    ):
        with open(draft / "assets" / "words.txt", "a") as copy:
            draft.rename(base / "2")
            eventually(lambda: error_of(server, 2))
            time.sleep(SEVERAL_POLLS)
            assert "words.txt' is still open for writing" in error_of(server, 2)["error_message"]
            assert (server.states("default"), server.slope("default")) == ({2: "LOADING", 1: "AVAILABLE"}, 1)
            copy.write(rest)
        eventually(lambda: server.slope("default") == 2)


@pytest.mark.parametrize(("last", "seconds"), [("assets/words.txt", 600), (DATA, 0)])
def test_a_copy_that_ends_in_an_asset_must_stand_still_for_longer(base, monkeypatch, last, seconds):
    monkeypatch.setattr("tensorlet.serving.folders._ASSET_QUIET_SECONDS", 700)
    os.utime(base / "1" / last, (time.time() - 100,) * 2)
    found = folders.contents(path := str(base / "1"))
    assert folders.seconds_to_settle(found, folders.local_assets(path, found)) == pytest.approx(seconds, abs=60)


def test_a_version_is_loaded_again_when_the_stalled_copy_of_an_asset_goes_on(tmp_path):
    root = tf.Module()
    root.words = tf.saved_model.Asset(str(write(tmp_path / "words.txt", "half")))
    signature = traced(lambda x: tf.io.read_file(root.words), x=([], tf.float32))
    tf.saved_model.save(root, str(tmp_path / "source"), signature)
    version = publish(tmp_path / "source", tmp_path / "base", 1)
    with serving(model_base_path=version.parent) as server:
        assert server.post("default:predict", {"inputs": 0}) == (200, {"outputs": "half"})
        with open(version / "assets" / "words.txt", "a") as file:
            file.write(" and half")
        eventually(lambda: server.post("default:predict", {"inputs": 0})[1]["outputs"] == "half and half")


def with_warmup(source, base, *logs):
    folder = shutil.copytree(source, base / "1")
    (folder / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(folder / "assets.extra" / "tf_serving_warmup_requests")) as writer:
        for log in logs:
            writer.write(log if isinstance(log, bytes) else prediction_log_pb2.PredictionLog(**log).SerializeToString())
    return base


def counted(server):
    return server.post("default:predict", {"signature_name": "count", "inputs": [0]})[1]["outputs"][0]


def test_srv_30_the_warm_up_file_is_replayed_before_the_version_serves(zoo_path, tmp_path):
    tasks = [{"model_spec": spec("regress"), "method_name": REGRESS}]
    base = with_warmup(
        zoo_path / "7",
        tmp_path,
        {"predict_log": {"request": predict_request("any name", "count", n=[5])}},
        {"classify_log": {"request": {"model_spec": spec("classify"), "input": EXAMPLES}}},
        {"regress_log": {"request": {"model_spec": spec("regress"), "input": EXAMPLES}}},
        {"multi_inference_log": {"request": {"tasks": tasks, "input": EXAMPLES}}},
    )
    # With no replay the count is 0: made-up inputs never reach a signature that changes state.
    for flags, count in [({"num_request_iterations_for_warmup": 2}, 10), ({"enable_model_warmup": False}, 0)]:
        with serving(model_base_path=base, **flags) as server:
            assert counted(server) == count


GOOD = {"predict_log": {"request": predict_request("m", x=[1.0])}}


@pytest.mark.parametrize(
    ("logs", "error"),
    [
        ([GOOD] * 1001, errors.InvalidArgumentError),
        ([GOOD, {"predict_log": {"request": predict_request("m", wrong=[1.0])}}], errors.InvalidArgumentError),
        ([{"session_run_log": {}}], errors.UnimplementedError),
        ([b"\xff"], errors.InvalidArgumentError),
    ],
    ids=["too many", "failing", "other kind", "no log"],
)
def test_srv_30_a_bad_warm_up_file_fails_the_load(lines, tmp_path, logs, error):
    base = with_warmup(lines[1], tmp_path, *logs)
    with pytest.raises(error, match="warmup_requests"), serving(model_base_path=base, max_num_load_retries=0):
        pass


def test_a_warm_up_that_never_ends_meets_the_time_limit(zoo_path, tmp_path):
    base = with_warmup(zoo_path / "7", tmp_path, {"predict_log": {"request": predict_request("m", "spin", n=[2**62])}})
    flags = {"max_num_load_retries": 0, "load_timeout_in_ms": 700}
    with pytest.raises(errors.DeadlineExceededError), serving(model_base_path=base, **flags):
        pass


def test_no_request_waits_for_the_compiler(server, monkeypatch):
    monkeypatch.delattr("tensorlet.compiler.pipeline.make_plan")
    assert server.post("zoo:predict", {"signature_name": "pick", "inputs": [1, 0]}) == (200, {"outputs": [20, 10]})
    assert server.post("zoo:predict", {"signature_name": "count", "inputs": [0]}) == (200, {"outputs": [0]})


def test_srv_35_an_unloaded_version_is_freed(base, lines, monkeypatch):
    def note(model):
        references.append(weakref.ref(stored := original(model)))
        return stored

    references, original = [], loader.stored_model
    monkeypatch.setattr(loader, "stored_model", note)
    with serving(model_base_path=base, enable_batching=True) as server:
        assert (server.slope("default"), server.post("default:predict", {"inputs": "1"})[0]) == (1, 400)
        assert isinstance(references[0](), StoredModel)
        publish(lines[2], base, 2)
        eventually(lambda: server.states("default")[1] == "END")
        assert references[0]() is None
