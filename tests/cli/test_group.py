import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tensorlet as tl
from tensorlet.cli import ops
from tests.cli import graphs
from tests.support.shared import shared

COMMANDS = ["demo", "run", "predict", "inspect", "bench", "ops", "compat", "serve", "c-library", "worker"]


def test_help_lists_every_command_and_those_with_results_offer_json(cli):
    assert [line.split()[0] for line in cli("--help").partition("Commands:\n")[2].splitlines()] == COMMANDS
    assert [name for name in COMMANDS if "--json" not in cli(name, "-h")] == ["compat"]
    assert "No such command 'fly'" in cli.misuse("fly")


def test_version(cli):
    assert cli("--version") == f"tensorlet {tl.__version__}\n"


def test_ops_lists_tensorflows_op_types_one_per_line(cli):
    names = cli("ops").splitlines()
    assert names == sorted(set(names)) == cli.json("ops")
    assert {"MatMul", "While", "Enter", "_FusedMatMul"} <= set(names)
    assert [name for name in names if name.startswith("_Tl") or not hasattr(tl.raw_ops, name)] == []


def test_ops_lists_those_of_one_back_end(cli):
    assert {"Conv2D", "While"} <= set(cli.json("ops", "--backend", "native")) < set(cli.json("ops"))
    assert cli.json("ops", "--backend", "numpy") == cli.json("ops")


@pytest.mark.parametrize("arguments", [["run", "\x1b[2J"], ["inspect"], ["bench", "--calls=1", "--seconds=0"]])
def test_names_and_strings_from_a_model_stay_text(cli, arguments):
    name = "[red]\x1b[31m[/bold]"
    graph = graphs.write(graphs.placeholder(name, "STRING"), graphs.op(f"{name}y", "Identity", name, dtype="STRING"))
    text = cli(arguments[0], graph, *arguments[1:], color=True)
    assert "[red]\\x1b[31m[/bold]" in text
    assert "\x1b[31m" not in text
    assert "\x1b[2J" not in text


def test_a_bug_is_one_line_that_says_how_to_report_it(cli, monkeypatch):
    monkeypatch.setattr(ops.registry, "all_ops", lambda: {}["\x1b\n"])
    result = cli.invoke("ops")
    assert result.exit_code == 1
    assert (
        result.stderr
        == "Error: KeyError: '\\x1b\\n'. This is a bug; TENSORLET_LOG=debug prints a traceback to report.\n"
    )


def test_a_reader_that_leaves_ends_the_command_quietly(command):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*command, "ops"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (1, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_error(command):
    with open("/dev/full", "w") as full:
        result = subprocess.run([*command, "ops"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "Error: [Errno 28] No space left on device\n")


def test_a_terminal_without_unicode_still_gets_the_demo(command):
    result = subprocess.run([*command, "demo"], capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp437"})
    assert (result.returncode, result.stderr) == (0, b"")
    assert b"French  ####" in result.stdout


@pytest.mark.skipif(os.name != "posix", reason="needs signals and named pipes")
def test_ctrl_c_stops_an_endless_model_quietly(saved, tmp_path):
    os.mkfifo(pipe := tmp_path / "x.json")
    # As a background job, this process may have been told to ignore the signal, and its child with it.
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); import tensorlet.__main__"
    arguments = [sys.executable, "-c", code, "run", saved, "-s", "spin", pipe]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE) as process:
        try:
            pipe.write_text("1")  # Returns once the command has loaded the model.
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=120)[1], process.returncode) == (b"", 130)
        finally:
            process.kill()


@pytest.mark.parametrize("listing", ["ops.txt", "more_ops.txt"])
def test_ops_lists_every_op_that_is_asked_for(cli, listing):
    lines = shared(listing).read_text().splitlines()
    asked = {name for line in lines if not line.startswith("#") for name in line.split()}
    assert len(asked) > 150
    assert sorted(asked - set(cli("ops").splitlines())) == []
