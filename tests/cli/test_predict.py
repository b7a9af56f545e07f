"""The command's options and terminal. tests/scoring has what it reads, computes and writes."""

import os
import pty
import subprocess
import sys

import pytest

from tensorlet.scoring import sources
from tests.cli import graphs
from tests.scoring.support import write


@pytest.fixture
def arguments(cli):
    return ["predict", graphs.echo(shape=[-1]), write("t.csv", "x\n1.5\n2\n")]


def test_the_output_is_csv_on_stdout_unless_told_otherwise(cli, arguments):
    assert cli(*arguments) == "y:0\n1.5\n2\n"
    assert cli(*arguments, "--to", "jsonl") == '{"y:0": 1.5}\n{"y:0": 2}\n'


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o out.xlsx", "must end in .csv, .tsv, .jsonl, .parquet or .npz"),
        ("--dask unused", "--dask needs a folder as --output"),
        ("--encoding klingon", "is no encoding"),
        ("--column x", "expected NAME=COLUMN"),
        ("--pixels 255", "expected black..white"),
        ("--image-size large", "such as 224x224"),
    ],
)
def test_a_wrong_option_is_explained(cli, arguments, options, message):
    assert message in cli.misuse(*arguments, *options.split())


@pytest.mark.parametrize(
    ("module", "options", "message"),
    [("pyarrow", [], "'tensorlet[data]'"), ("distributed", ["--dask=unused", "-oout"], "'dask[distributed]'")],
)
def test_a_missing_package_is_named(cli, arguments, monkeypatch, module, options, message):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install {message}" in cli.error(*arguments, *options)


def test_results_leave_before_the_input_has_ended(arguments, command):
    with subprocess.Popen([*command, *arguments[:2], "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        # The rows are long, so that their results fit into the pipe.
        process.stdin.write(b"x,note\n" + (b"1," + b"-" * 250 + b"\n") * (sources.BLOCK_SIZE // 100))
        process.stdin.flush()
        assert process.stdout.read(6) == b"y:0\n1\n"
        process.stdin.close()
        process.stdout.read()
    assert process.returncode == 0


def test_a_terminal_shows_the_progress(arguments, command):
    screen, terminal = pty.openpty()
    subprocess.run(
        [*command, *arguments, "-o", "out.csv"], stderr=terminal, check=True, env=os.environ | {"TERM": "xterm"}
    )
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen), os.close(terminal)
    assert "100%" in shown
    assert "Scored 2 records in" in shown
