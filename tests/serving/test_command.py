"""The command: its flags, its output, its signals and its workers."""

import contextlib
import dataclasses
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf
from click.testing import CliRunner

from tensorlet import errors
from tensorlet.cli import main
from tensorlet.serving import ports
from tensorlet.serving.settings import Settings
from tests.serving.servers import command, config_text, predict_request, publish, write
from tests.support.shared import PROJECT
from tests.support.workers import eventually


@pytest.fixture
def parse(monkeypatch):
    """Gives the settings that some arguments stand for."""

    def parsed(*arguments):
        result = CliRunner().invoke(main, ["serve", *arguments])
        assert result.exit_code == 0, result.output
        return seen.pop()

    seen = []
    monkeypatch.delenv("TENSORLET_TOKEN", raising=False)
    monkeypatch.setattr("tensorlet.serving.workers.serve", lambda settings, ready: seen.append(settings))
    monkeypatch.setattr("tensorlet.serving.server.show_logs", lambda: None)
    return parsed


def test_srv_34_the_defaults_are_tensorflow_servings(parse):
    settings = parse("--model_base_path=/m")
    assert settings == Settings(model_base_path="/m")
    assert (settings.rest_api_timeout_in_ms, settings.file_system_poll_wait_seconds) == (30_000, 1)
    assert (settings.max_num_load_retries, settings.load_retry_interval_micros) == (5, 60_000_000)


def test_srv_34_the_default_ports_are_8500_and_none_and_a_lone_model_gets_rest_too(monkeypatch):
    def bind(host, port, is_shared):
        asked.append((host, port))
        return original(host, 0, is_shared)

    asked, original = [], ports.bind
    monkeypatch.setattr(ports, "bind", bind)
    for settings in (Settings(model_base_path="/m"), Settings(model="m")):
        ports.settle(settings)[1].close()
    assert asked == [("127.0.0.1", 8500), ("127.0.0.1", 8501), ("127.0.0.1", 8500)]


def test_srv_34_flags_are_spelled_as_for_tensorflow_serving_or_with_dashes(parse):
    settings = parse(
        *("--enable_batching", "my-model", "--enable_model_warmup=false", "--rest_api_enable_cors_support", "True"),
        *(
            "--port=9000",
            "--rest-api-port",
            "9001",
            "--batching_parameters_file=",
            "--file_system_poll_wait_seconds=-1",
        ),
        *("--grpc_channel_arguments=a-b=1", "--allow-files", "--use_alts_credentials=0"),
    )
    changed = {
        name: value for name, value in dataclasses.asdict(settings).items() if value != getattr(Settings(), name)
    }
    assert changed == {
        "model": "my-model",
        "port": 9000,
        "rest_api_port": 9001,
        "file_system_poll_wait_seconds": -1,
        "enable_batching": True,
        "enable_model_warmup": False,
        "rest_api_enable_cors_support": True,
        "grpc_channel_arguments": "a-b=1",
        "allow_files": True,
    }


def test_flags_that_only_tune_tensorflow_cost_one_log_line(parse, caplog):
    caplog.set_level("INFO", "tensorlet.serving")
    flags = ["--tensorflow_inter_op_parallelism=2", "--enable_profiler", "--per_process_gpu_memory_fraction=0.5"]
    assert parse("m", *flags) == Settings(model="m")
    [line] = caplog.messages
    assert all(flag.partition("=")[0] in line for flag in flags)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "MODEL"),
        (["m", "--model_base_path=/m"], "either"),
        (["m", "--no_such_flag=1"], "no_such_flag"),
        (["m", "--port=high"], "--port"),
        (["m", "--enable_batching=perhaps"], "--enable_batching"),
        (["m", "--use_alts_credentials"], "not supported"),
        (["m", "--port=19703", "--rest_api_port=19703"], "differ"),
        (["--model_base_path=/m", "--port=0"], "nothing to listen on"),
        (["--model_base_path=relative", "--port=auto"], "absolute"),
        (["caf\udce9", "--port=auto", "--rest_api_port=0"], "not UTF-8"),
        ([f"--model_config_file={os.devnull}", "--port=auto"], "empty"),
        (["--model_config_file=absent", "--port=auto"], "absent"),
        (["--model_base_path=/m", "--port=auto", "--rest_api_enable_tls"], "--ssl_config_file"),
        (["--model_base_path=/m", "--port=auto", "--grpc_channel_arguments=x"], "KEY=VALUE"),
    ],
)
def test_bad_arguments_give_one_message(arguments, cause, monkeypatch):
    monkeypatch.setattr("tensorlet.serving.server.show_logs", lambda: None)
    result = CliRunner().invoke(main, ["serve", *arguments])
    assert result.exit_code
    assert (result.stdout, cause in result.stderr) == ("", True), result.stderr


def test_a_port_that_is_taken_is_an_error(server):
    port = server.greeting["grpc"].partition(":")[2]
    for workers in (1, 2):
        with pytest.raises(errors.UnavailableError, match="cannot listen"):
            ports.settle(Settings(model="m", port=int(port), rest_api_port=0, workers=workers))


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_model_that_does_not_load_ends_the_command(tmp_path, workers):
    arguments = [tmp_path / "absent", "--port=auto", "--rest_api_port=0", "--workers", workers]
    result = subprocess.run([sys.executable, "-m", "tensorlet", "serve", *arguments], capture_output=True, text=True)
    assert (result.returncode, result.stdout, "Traceback" in result.stderr) == (1, "", False)
    assert "does not exist" in result.stderr.splitlines()[-1]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize("has_token_file", [False, True])
def test_it_prints_its_address_and_a_curl_line_that_works(tmp_path, has_token_file):
    builder = tf.compat.v1.saved_model.Builder(str(model := tmp_path / "it's $HOME"))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        names = ["it's", '"$(exit)" `exit` !', "é/\\", "a\nb\x1b"]
        inputs = {name: tf.compat.v1.placeholder(tf.float32, [None]) for name in names}
        signature = tf.compat.v1.saved_model.predict_signature_def(inputs, {"y": sum(inputs.values())})
        builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature})
    builder.save()
    arguments = ["-m", "tensorlet", "serve", model, "--port=0", "--rest_api_port=auto"]
    if has_token_file:
        arguments += ["--token_file", write(tmp_path / "it's a token", "\ufeffanother-secret\r\n")]
    environment = os.environ | {"TENSORLET_TOKEN": "secret", "no_proxy": "127.0.0.1"}
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            _, address, suggestion = (process.stdout.readline() for _ in range(3))
            assert address.startswith("REST: http://127.0.0.1:")
            assert "secret" not in suggestion
            answer = subprocess.check_output(suggestion.removeprefix("Try: "), shell=True, env=environment)
            assert list(json.loads(answer)) == ["outputs"]
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


def test_sigterm_lets_running_requests_finish(base, tmp_path):
    """The gRPC call waits for its batch to fill, which takes the REST request, which ends only after the signal."""

    def is_refused():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(server.address.partition(":")[2])))

    sizes = write(tmp_path / "sizes", "max_batch_size { value: 2 } batch_timeout_micros { value: 60000000 }")
    flags = [f"--model_base_path={base}", "--enable_batching", f"--batching_parameters_file={sizes}"]
    with (
        command(*flags, "--max_pending_requests=2") as (process, server),
        server.begin("default:predict", b'{"inputs": [1]}') as finish,
    ):
        over_grpc = server.predictions.Predict.future(predict_request("default", x=[2.0]))
        eventually(lambda: server.code_of("none") == "UNAVAILABLE")
        process.terminate()
        eventually(is_refused)
        assert (finish(), over_grpc.result().outputs["y"].float_val) == ((200, {"outputs": [1]}), [2])
        assert process.wait(60) == 0


def children(process):
    listed = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [int(pid) for pid in listed if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()]


@pytest.mark.skipif(sys.platform != "linux", reason="workers need Linux")
def test_workers_share_the_ports_the_config_and_the_metrics_and_are_replaced(base, lines, tmp_path):
    def slope():
        with contextlib.suppress(ConnectionError):
            return server.slope("new")

    other = publish(lines[2], base / "other", 1).parent
    monitoring = write(tmp_path / "monitoring", "prometheus_config { enable: true path: '/metrics' }")
    with command(f"--model_base_path={base}", "--workers=2", f"--monitoring_config_file={monitoring}") as (
        process,
        server,
    ):
        server.reload(config_text(new=other))
        # Each request has its own connection, so all but surely both workers get some.
        assert [server.slope("new") for _ in range(30)] == [2] * 30
        for _ in range(5):
            assert b'request_count{model_name="new",status="OK"} 30\n' in server.send("GET", "/metrics").body
        first, second = children(process)
        os.kill(first, signal.SIGKILL)
        eventually(lambda: len(set(children(process)) - {first}) == 2)
        os.kill(second, signal.SIGKILL)
        eventually(lambda: slope() == 2, 120)  # Only a replacement can answer.
        last = children(process)
        process.terminate()
        assert process.wait(60) == 0
    assert not any(Path(f"/proc/{pid}").exists() for pid in last)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(server.address.split(":"))


def test_the_dockerfiles_command_line_and_the_manifests_arguments_are_valid(parse):
    """The shell runs the entry point, with a `tensorlet` that only prints its arguments."""
    folder = PROJECT / "examples" / "serving"
    *shell, script, name = json.loads(re.search(r"^ENTRYPOINT (.*)", (folder / "Dockerfile").read_text(), re.M)[1])
    more = json.loads(re.search(r"args: (\[.*?])", (folder / "kubernetes.yaml").read_text(), re.S)[1])
    line = [*shell, script.replace("exec tensorlet serve", "printf '%s\\n'"), name, *more]
    environment = os.environ | {"MODEL_NAME": "my model", "MODEL_BASE_PATH": "/models"}
    settings = parse(*subprocess.check_output(line, env=environment, text=True).splitlines())
    assert (settings.model_base_path, settings.port, settings.rest_api_port) == ("/models/my model", 8500, 8501)
    assert "max_connection_age" in settings.grpc_channel_arguments
