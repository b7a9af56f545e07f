"""However a model takes its batches, each record gets its own result."""

import numpy as np
import pytest

from tensorlet.model.signatures import Signature
from tests.cli import graphs
from tests.scoring.support import as_jsonl, case_of, echo, predict, predict_with_remarks, write


@pytest.fixture
def sizes(monkeypatch):
    """The first size of the first input, in each call."""
    seen, call = [], Signature.__call__

    def record(self, inputs):
        seen.append(len(next(iter(inputs.values()))))
        return call(self, inputs)

    monkeypatch.setattr(Signature, "__call__", record)
    return seen


def numbers(count):
    return write("t.csv", "".join(f"{value}\n" for value in ["x", *range(count)]))


def test_records_go_in_batches_and_in_order(cli, sizes):
    assert predict(cli, echo(x="INT32"), numbers(10), "--batch-size", 4)["x_out:0"] == list(range(10))
    assert predict(cli, echo(x="INT32"), numbers(10_000))["x_out:0"] == list(range(10_000))
    assert sizes == [4, 4, 2, 8192, 1808]


def test_a_fixed_batch_is_filled_up(cli, sizes):
    assert predict(cli, graphs.echo("INT32", [4]), numbers(6))["y:0"] == list(range(6))
    assert sizes == [4, 4]


def test_an_input_without_a_batch_takes_one_record_at_a_time(cli):
    assert predict(cli, graphs.echo("INT32", []), numbers(3))["y:0"] == [0, 1, 2]


def test_only_neighbours_of_one_shape_share_a_batch(cli, sizes):
    rows = [[1], [2], [3, 4], [], [5]]
    assert predict(cli, graphs.echo("INT32", [-1, -1]), write("t.jsonl", as_jsonl(rows)))["y:0"] == rows
    assert sizes == [2, 1, 1, 1]


def test_an_output_without_a_row_for_each_record_is_computed_for_each(cli):
    case = case_of("thai_word_segmenter")  # It joins the results of a batch end to end.
    pairs = zip(case.inputs["inputs"].tolist(), case.inputs["lengths"].tolist(), strict=True)
    table = write("t.jsonl", as_jsonl({"inputs": ids, "lengths": length} for ids, length in pairs))
    got = predict(cli, case.path, table, "-i", "training=false")["outputs"]
    assert list(map(len, got)) == case.inputs["lengths"].tolist()
    np.testing.assert_array_equal(np.concatenate(got), case.expected["outputs"])


def test_the_records_that_the_model_refuses_are_found(cli):
    model = graphs.write(graphs.placeholder("x", "STRING", [-1]), graphs.node("y", "StringToNumber", "x"))
    table = write("t.txt", "1\n2\nthree\n4\n5\nsix\n7\n")
    got, remarks = predict_with_remarks(cli, model, table, "--skip-errors")
    assert got == {"line": [1, 2, 4, 5, 7], "y:0": [1, 2, 4, 5, 7]}
    assert [line.partition(": node")[0] for line in remarks.splitlines()[:2]] == [
        f"Skipped 't.txt', line {line}: the model refuses it" for line in (3, 6)
    ]
