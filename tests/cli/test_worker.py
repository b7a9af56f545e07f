import json
import signal

import pytest
from click.testing import CliRunner

import tensorlet as tl
from tensorlet import errors
from tensorlet.cli import main
from tensorlet.core.cancellation import Step
from tests.support.workers import cpu, endless, fails, on, running, square_on

COMMAND = ("-m", "tensorlet", "worker")


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    monkeypatch.delenv("TENSORLET_TOKEN", raising=False)


def test_it_prints_a_loopback_address_serves_there_and_ends_on_sigterm_even_while_busy():
    with running(*COMMAND) as (process, target), tl.Context(asynchronous=True) as context:
        assert target.startswith("grpc://127.0.0.1:")
        context.connect({"worker": [target]})
        assert float(square_on(cpu(0))) == 9
        stuck = on(cpu(0), endless(), tl.constant(0.0))
        with pytest.raises(errors.DeadlineExceededError), Step(0.5):
            stuck.numpy()
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
        with pytest.raises(errors.UnavailableError):
            stuck.numpy()


def test_it_takes_its_place_from_tf_config_and_its_token_from_a_file(monkeypatch, tmp_path):
    jobs = {"chief": ["127.0.0.1:0"], "ps": ["localhost:0"]}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": jobs, "task": {"type": "ps", "index": 0}}))
    (token := tmp_path / "token").write_text("secret\n")
    options = ("--json", "--token-file", token, "--cpu-devices", "2")
    with running(*COMMAND, *options) as (process, line), tl.Context() as context:
        target = json.loads(line)["target"]
        assert target.startswith("grpc://localhost:")
        with pytest.raises(errors.UnauthenticatedError):
            context.connect({"ps": [target]})
        context.connect({"ps": [target]}, credentials=tl.Credentials(token="secret"))
        assert float(square_on("/job:ps/device:CPU:1")) == 9
        with fails(errors.PermissionDeniedError):
            on("/job:ps", tl.raw_ops.ReadFile, filename=str(token))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--address", "nowhere"], "nowhere"),
        (["--cluster", "{"], "JSON"),
        (["--cluster", "null"], "JSON"),
        (["--cluster", "{}", "--address", "127.0.0.1:0"], "not both"),
        (["--cluster", '{"worker": ["127.0.0.1:0", "127.0.0.1:0"]}'], "which job and task"),
        (["--cluster", '{"worker": ["127.0.0.1:0"]}', "--task", "3"], "task:3"),
        (["--mutual"], "certificate"),
    ],
)
def test_bad_arguments_give_one_message(arguments, cause):
    handler = signal.getsignal(signal.SIGINT)
    result = CliRunner().invoke(main, ["worker", *arguments])
    assert result.exit_code
    assert (result.stdout, cause in result.stderr) == ("", True), result.stderr
    assert signal.getsignal(signal.SIGINT) is handler
