"""Each form of input gives TensorFlow's results on a real model."""

import bz2
import gzip
import io
import json
import zlib

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import tensorlet as tl
from tensorlet.formats import tfrecord
from tests.scoring.support import as_csv, as_jsonl, case_of, features_of, predict, predict_with_remarks, write


def as_parquet(rows):
    parquet.write_table(pa.Table.from_pylist(rows), file := io.BytesIO(), row_group_size=4)
    return file.getvalue()


def as_tfrecord(records):
    return b"".join(map(tfrecord.framed, records))


FORMS = {
    "rows.csv": lambda penguins: as_csv(penguins.rows),
    "ROWS.TSV": lambda penguins: as_csv(penguins.rows, delimiter="\t"),
    "rows.csv.gz": lambda penguins: gzip.compress(as_csv(penguins.rows).encode()),
    "rows.jsonl": lambda penguins: as_jsonl(penguins.rows),
    "list.json": lambda penguins: json.dumps(penguins.rows, indent=2),
    "request.json": lambda penguins: json.dumps({"instances": penguins.rows}),
    "rows.parquet": lambda penguins: as_parquet(penguins.rows),
    "rows.tfrecord-00000-of-00001": lambda penguins: as_tfrecord(penguins.examples),
    "deflated.tfrecord": lambda penguins: zlib.compress(as_tfrecord(penguins.examples)),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_table_is_read_from_a_file_and_from_stdin(cli, penguins, name):
    content = FORMS[name](penguins)
    penguins.check(predict(cli, penguins.model, write(name, content))["output_0"])
    penguins.check(predict(cli, penguins.model, "-", stdin=content)["output_0"])


def test_a_name_tells_the_compression_and_an_option_the_format(cli, penguins):
    write("rows.txt.bz2", bz2.compress(as_jsonl(penguins.rows).encode()))
    penguins.check(predict(cli, penguins.model, "rows.txt.bz2", "--format", "jsonl")["output_0"])


def test_inputs_and_outputs_may_be_on_any_file_system(cli, penguins, fake_gcs):
    for name in ("rows.csv", "rows.parquet"):
        with tl.io.gfile.GFile(f"gs://bucket/in/{name}", "wb") as file:
            file.write(FORMS[name](penguins))
    cli("predict", penguins.model, "gs://bucket/in/*", "-o", "gs://other/scores.npz")
    with tl.io.gfile.GFile("gs://other/scores.npz", "rb") as file:
        penguins.check(np.load(io.BytesIO(file.read()))["output_0"], [*range(6)] * 2)


@pytest.mark.parametrize("form", [as_csv, as_jsonl, as_parquet])
def test_columns_become_features_of_each_type(cli, form):
    case = case_of("tfx_taxi_estimator")
    rows = list(map(features_of, case.inputs["examples"]))
    names = sorted({"pickup_census_tract", *(name for row in rows for name in row)})  # No row has that one.
    content = form([{name: row.get(name) for name in names} for row in rows])
    scores = predict(cli, case.path, "-", "-s", "predict", stdin=content)["probabilities"]
    np.testing.assert_allclose(scores, case.expected["probabilities"], rtol=1e-4)


@pytest.mark.parametrize("form", [as_csv, as_jsonl, as_parquet])
def test_columns_go_to_inputs_by_name(cli, form):
    case = case_of("sparrow_mlp_recommender")
    columns = {
        name: [v.decode() if isinstance(v, bytes) else v for v in a.ravel().tolist()] for name, a in case.inputs.items()
    }
    scores = predict(cli, case.path, "-", stdin=form(pa.table(columns).to_pylist()))["output_1"]
    np.testing.assert_allclose(scores, case.expected["output_1"], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("form", [as_csv, as_jsonl, as_parquet])
def test_a_cell_may_hold_a_list_of_any_dtype(cli, form):
    case = case_of("mlnet_dtypes")
    rows = [{name: array[row].tolist() for name, array in case.inputs.items()} for row in range(3)]
    if form is as_parquet:
        columns = {name: pa.FixedSizeListArray.from_arrays(array.ravel(), 2) for name, array in case.inputs.items()}
        parquet.write_table(pa.table(columns), "rows")
    else:
        write("rows", form(rows))
    cli("predict", case.path, "rows", "-o", "out.npz")
    case.check(np.load("out.npz"))


def test_a_matrix_may_be_nested_or_flat(cli):
    case = case_of("tfnet_keras_lstm")
    [x], expected = case.inputs.values(), case.expected["dense"]
    for content in (
        as_jsonl(x.tolist()),
        as_csv([{"input_1": each} for each in x.tolist()]),
        as_jsonl(x.reshape(6, -1).tolist()),
    ):
        np.testing.assert_allclose(predict(cli, case.path, "-", stdin=content)["dense"], expected, rtol=1e-4, atol=1e-5)


def test_stored_examples_feed_plain_inputs_and_kept_columns(cli, penguins):
    write("rows.tfrecord", as_tfrecord(penguins.examples))
    kept = predict(cli, penguins.model, "rows.tfrecord", "-k", "body_mass_g")
    np.testing.assert_allclose(kept["body_mass_g"], [row["body_mass_g"] for row in penguins.rows])
    halves = predict(cli, case_of("serving_half_plus_three").path, "rows.tfrecord", "-c", "x=body_mass_g")["y"]
    np.testing.assert_allclose(np.ravel(halves), np.array(kept["body_mass_g"]) / 2 + 3, rtol=1e-6)


def test_each_line_of_text_is_a_record(cli):
    case, lines = case_of("guesslang"), ["def f(x): return x", "", "SELECT * FROM t;"]
    expected = case.function(case.load())(content=lines)["probabilities"]
    for source in write("lines.txt", "\ufeff" + "\r\n".join(lines)), "-":
        got = predict(cli, case.path, source, "-s", "predict", "-k", "text", stdin="\n".join(lines))
        assert got["text"] == lines
        np.testing.assert_allclose(got["probabilities"], expected, rtol=1e-5)


def test_any_other_file_is_one_string(cli):
    case = case_of("guesslang")
    names = [write(f"code/{number}.src", text) for number, text in enumerate(case.inputs["content"])]
    got = predict(cli, case.path, "code", "-s", "predict")
    assert got["file"] == names
    np.testing.assert_allclose(got["probabilities"], case.expected["probabilities"], rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "cut", "message"),
    [
        ("rows.csv.gz", -9, "is damaged or cut short"),
        ("rows.parquet", -9, "cannot be read as Parquet"),
        ("rows.tfrecord-00000-of-00001", -9, "has a truncated record"),
        ("list.json", -9, "is not JSON"),
    ],
)
def test_a_file_that_is_cut_short_is_an_error_even_when_errors_are_skipped(cli, penguins, name, cut, message):
    write(name, FORMS[name](penguins)[:cut])
    assert f"{name!r} {message}" in cli.error("predict", penguins.model, name, "-o", "out.csv", "--skip-errors")


@pytest.mark.parametrize(
    ("name", "message"),
    [("book.xlsx", "save it as CSV"), ("x.npz", "`tensorlet run` takes"), ("x.bin", "is not text")],
)
def test_other_formats_are_refused_by_name(cli, penguins, name, message):
    assert message in cli.error("predict", penguins.model, write(name, b"PK\3\4\0\0"))


def test_a_stored_record_that_is_no_example_is_named(cli, penguins):
    write("rows.tfrecord", as_tfrecord([*penguins.examples[:2], b"\xff\xff", *penguins.examples[2:]]))
    got, remarks = predict_with_remarks(cli, penguins.model, "rows.tfrecord", "--skip-errors")
    assert "Skipped 'rows.tfrecord', record 3: " in remarks
    assert got["line"] == [1, 2, 4, 5, 6, 7]
    penguins.check(got["output_0"])
