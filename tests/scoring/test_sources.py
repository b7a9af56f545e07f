from pathlib import Path

import pytest

from tensorlet.scoring import sources
from tests.scoring.support import echo, predict, predict_with_remarks, write


@pytest.fixture
def model(cli):
    for name in ("b.csv", "a[1].csv", "sub/c.csv", "sub/deep/d.csv", ".hidden.csv", "_SUCCESS"):
        write(f"in/{name}", "x\n1\n")
    return echo(x="INT32")


@pytest.mark.parametrize(
    ("inputs", "found"),
    [
        ("in", "a[1] b sub/c sub/deep/d"),
        ("in/**/*.csv", "a[1] b sub/c sub/deep/d"),
        ("in/*.csv", "a[1] b"),
        ("in/sub/*", "sub/c sub/deep/d"),
        ("in/b.csv in/a[1].csv in/b.csv", "b a[1] b"),
    ],
)
def test_files_come_in_the_order_given_and_else_sorted(cli, model, inputs, found):
    assert predict(cli, model, *inputs.split())["file"] == [f"in/{name}.csv" for name in found.split()]


def test_a_folder_says_what_it_leaves_out_and_survives_a_cycle(cli, model):
    write("in/README.md", "notes")
    Path("in/sub/loop").symlink_to("..")
    got, remarks = predict_with_remarks(cli, model, "in")
    assert len(got["file"]) == 4
    assert remarks == "Warning: left out of 'in', as they are not tables: 'in/README.md'\n"


def test_the_output_is_never_an_input(cli, model):
    assert "would be replaced by the output" in cli.error("predict", model, "in/b.csv", "-o", "./in/b.csv")
    for _ in range(2):
        cli("predict", model, "in", "-o", "in/scores.csv")
    assert len(Path("in/scores.csv").read_text().splitlines()) == 5


def test_an_input_without_files_is_an_error(cli, model):
    Path("empty").mkdir()
    assert "'empty' holds no files" in cli.error("predict", model, "in", "empty")
    assert "'in/*.tsv' matches no file" in cli.error("predict", model, "in/*.tsv")


def test_an_endless_line_is_refused(cli, model, small_blocks, monkeypatch):
    monkeypatch.setattr(sources, "MAX_LINE_SIZE", 1000)
    assert "has a line of more than" in cli.error("predict", model, "-", stdin="x" * 2000)
