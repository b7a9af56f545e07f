import csv
import datetime
import decimal
import io
import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

import tensorlet as tl
from tensorlet.scoring import writers
from tests.cli import graphs
from tests.scoring.support import as_csv, as_jsonl, columns_of, echo, predict, write


def read(path):
    """The ids and the scores."""
    if path.endswith(("csv", "tsv")):
        header, *rows = csv.reader(Path(path).read_text().splitlines(), delimiter="," if "csv" in path else "\t")
        assert header == ["id", "output_0_0", "output_0_1", "output_0_2"]
        return [row[0] for row in rows], [row[1:] for row in rows]
    if path.endswith("npz"):
        with np.load(path) as arrays:
            assert (arrays["output_0"].dtype, arrays["output_0"].shape[1:]) == (np.float32, (3,))
            return arrays["id"].astype(str).tolist(), arrays["output_0"]
    if path.endswith("parquet"):
        assert parquet.read_schema(path).types == [pa.string(), pa.list_(pa.float32(), 3)]
    columns = parquet.read_table(path).to_pydict() if "parquet" in path else columns_of(Path(path).read_text())
    return columns.get("id", []), columns.get("output_0", [])


def written(format, *tables):
    with writers.writer(format, file := io.BytesIO()) as add:
        for table in tables:
            add(pa.record_batch(table))
    return file.getvalue()


OUTPUTS = ["out.csv", "out.tsv", "out.jsonl", "out.parquet", "out.npz"]


@pytest.mark.parametrize("output", OUTPUTS)
def test_each_format_holds_the_kept_columns_and_the_scores(cli, penguins, small_blocks, monkeypatch, output):
    monkeypatch.setattr(writers, "_ROW_GROUP_BYTES", 50)
    assert cli("predict", penguins.model, write("t.csv", as_csv(penguins.rows)), "-k", "id", "-o", output) == ""
    ids, scores = read(output)
    assert ids == penguins.ids
    penguins.check(scores)


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_table_without_records_gives_an_output_with_the_same_columns(cli, penguins, output):
    table = write("t.csv", ",".join(penguins.rows[0]))
    result = cli.invoke("predict", penguins.model, table, "-k", "id", "-o", output)
    assert (result.exit_code, result.stderr) == (0, "Warning: there are no records in 't.csv'\n")
    assert list(map(len, read(output))) == [0, 0]


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_failed_run_leaves_the_old_output_whole(cli, small_blocks, output):
    model, table = echo(x="INT32"), write("t.csv", "x\n" + "1\n" * 500 + "one\n")
    write(output, "old")
    assert "line 502" in cli.error("predict", model, table, "-o", output)
    result = cli.invoke("predict", model, write("t.csv", "x\none\n"), "-o", output, "--skip-errors")
    assert (result.exit_code, "no record could be scored" in result.stderr) == (1, True)
    assert (Path(output).read_text(), set(os.listdir())) == ("old", {model, table, output})


def test_text_does_not_become_a_formula():
    formulas = ["=1+1", "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1", "\uff1d1"]
    plain = ["-1.5", "+49", "a=b", "x;=1", "", "007"]
    text = written("csv", {"=name": formulas + plain, "n": [-1.0] * 14}).decode()
    cells = [row[0] for row in csv.reader(io.StringIO(text, newline=""))]
    assert cells == [*(f"'{each}" for each in ["=name", *formulas]), *plain]
    assert '"x;=1"' in text


@given(
    st.lists(st.tuples(st.none() | st.text(), st.floats(width=32, allow_nan=False, allow_infinity=False)), min_size=1)
)
def test_text_and_floats_come_back_exactly(rows):
    texts, floats = map(list, zip(*rows, strict=True))
    table = {"text": pa.array([text and f"a{text}" for text in texts], pa.string()), "x": np.float32(floats)}
    lines = columns_of(written("jsonl", table).decode())
    assert (lines["text"], np.float32(lines["x"]).tolist()) == (table["text"].to_pylist(), floats)
    _, *cells = csv.reader(io.StringIO(written("csv", table).decode(), newline=""))
    assert [(text, np.float32(x)) for text, x in cells] == list(
        zip(table["text"].fill_null("").to_pylist(), floats, strict=True)
    )


def test_json_spells_what_it_lacks_as_run_does():
    line = written("jsonl", {"x": [[np.nan, np.inf, -np.inf]], "data": [b"\xff\0"]})
    assert json.loads(line) == {"x": ["NaN", "Infinity", "-Infinity"], "data": {"b64": "/wA="}}


def test_outputs_of_differing_sizes_are_lists(cli):
    model, table = graphs.echo("INT32", [-1, -1]), write("t.jsonl", as_jsonl([[1], [2, 3]]))
    assert cli("predict", model, table) == 'y:0\n[1]\n"[2, 3]"\n'
    cli("predict", model, table, "-o", "out.parquet")
    assert parquet.read_table("out.parquet").to_pydict() == {"y:0": [[1], [2, 3]]}
    assert "write JSON lines" in cli.error("predict", model, table, "-o", "out.npz")


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_kept_column_of_parquet_may_have_any_type(cli, output):
    kept = {
        "day": pa.array([datetime.date(2024, 1, 2)]),
        "time": pa.array([1], pa.timestamp("ns", "UTC")),
        "price": pa.array([decimal.Decimal("1.10")]),
        "kind": pa.array(["a"]).dictionary_encode(),
        "place": pa.array([{"x": 1, "tags": ["b"]}]),
        "pairs": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
        "data": pa.array([b"\xff"]),
        "half": pa.array(np.float16([0.5])),
    }
    parquet.write_table(pa.table({"x": [1], **kept}), "t.parquet")
    cli("predict", echo(x="INT32"), "t.parquet", "-k", "*", "-o", output)
    if output == "out.parquet":
        assert parquet.read_table(output).select(["time", "price"]) == pa.table(kept).select(["time", "price"])
    else:
        spelled = b"2024-01-02", b"00:00:00.000000001", b"1.10", b'"tags'
        assert [text for text in spelled if text not in Path(output).read_bytes()] == []


def test_a_ragged_output_is_a_list_for_each_record(cli):
    words = tl.function(lambda x: {"y": tl.strings.split(x)}, input_signature=[tl.TensorSpec([None], tl.string, "x")])
    tl.save({"words": words}, "model", signatures=words)
    assert predict(cli, "model", write("t.txt", "a b\n\nc\n")) == {"y": [["a", "b"], [], ["c"]]}


def test_a_kept_key_may_change_its_type_between_blocks():
    tables = [{"id": [None]}, {"id": [1]}, {"id": [2.5]}, {"id": ["x"]}]
    assert parquet.read_table(io.BytesIO(written("parquet", *tables)))["id"].to_pylist() == [None, "1", "2.5", "x"]
    assert np.load(io.BytesIO(written("npz", *tables[1:3])))["id"].tolist() == [1, 2.5]
    with pytest.raises(tl.errors.InvalidArgumentError, match="'id' is missing in some records"):
        written("npz", *tables)
