"""Which columns fill which inputs, and which are copied to the output."""

import numpy as np
import pytest

from tests.cli import graphs
from tests.scoring.support import as_csv, case_of, echo, predict, predict_with_remarks, write


@pytest.mark.parametrize(
    ("header", "options", "expected"),
    [
        ("x_2,x_0,x_1,id", "", [[2, 3, 1]]),
        ("id,X[1],X[2],X[3]", "", [[2, 3, 4]]),
        ("a,b,c,d", "-c x=d,A,b", [[4, 1, 2]]),
        ("a,b,c,d", "-c x=b..d", [[2, 3, 4]]),
    ],
)
def test_a_vector_is_gathered_from_columns(cli, header, options, expected):
    table = write("t.csv", f"{header}\n1,2,3,4\n")
    assert predict(cli, graphs.echo(shape=[-1, 3]), table, *options.split())["y:0"] == expected


def test_a_bad_part_of_a_vector_is_placed(cli):
    table = write("t.csv", "x0,x1,x2\n1,2,3\n4,5,six\n7,,9\n10,11,12\n")
    got, remarks = predict_with_remarks(cli, graphs.echo(shape=[-1, 3]), table, "--skip-errors")
    assert got["y:0"] == [[1, 2, 3], [10, 11, 12]]
    assert "line 3, column 'x2': 'six' is not a number" in remarks
    assert "line 4, column 'x1': input 'x:0' needs one value from it" in remarks


@pytest.mark.parametrize(("dtype", "expected"), [("FLOAT", [[1, 2.5, 3]] * 2), ("STRING", [["1", "2.5", "3"]] * 2)])
def test_the_parts_of_a_vector_may_differ_in_type(cli, dtype, expected):
    lines = '{"x0": 1, "x1": 2.5, "x2": "3"}\n' * 2
    assert predict(cli, graphs.echo(dtype, [-1, 3]), write("t.jsonl", lines))["y:0"] == expected


def test_the_only_input_takes_columns_in_their_order_and_says_so(cli):
    model, table = graphs.echo(shape=[-1, 3]), write("t.csv", "a,b,id,c\n1,2,3,4\n")
    assert "choose with --column x:0=FIRST..LAST for 3 columns" in cli.error("predict", model, table)
    got, remarks = predict_with_remarks(cli, model, table, "-k", "id")
    assert got == {"id": ["3"], "y:0": [[1, 2, 4]]}
    assert remarks == "Warning: input 'x:0' gets the columns in their order: 'a', 'b', 'c'\n"
    assert predict(cli, model, "-", stdin="1,2,3\n4,5,6\n")["y:0"] == [[1, 2, 3], [4, 5, 6]]


def test_a_first_record_is_not_taken_for_a_header_in_silence(cli):
    _, remarks = predict_with_remarks(cli, echo(text="STRING"), write("t.csv", "A fine film\nDull\n"))
    assert remarks == "Warning: input 'text:0' gets the column with the header 'A fine film'\n"


def test_a_feature_that_is_left_out_has_its_default(cli):
    model, table = case_of("serving_half_plus_two_tf2").path, write("t.csv", "x,x2\n1,\n2,10\n")
    assert predict(cli, model, table, "-s", "regress_x_to_y")["outputs"] == [[2.5], [3]]
    _, remarks = predict_with_remarks(cli, model, write("t.csv", "x,x_too\n1,2\n"), "-s", "regress_x_to_y")
    assert "'t.csv' has no column 'x2'" in remarks


def test_a_feature_may_have_one_value_for_all_records(cli, penguins):
    row = dict(penguins.rows[2])
    options = ["-i", f"body_mass_g={row.pop('body_mass_g')}"]
    penguins.check(predict(cli, penguins.model, "-", *options, stdin=as_csv([row] * 2))["output_0"], [2, 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-c weight=body_mass_g", "NAME is one of 'body_mass_g', "),
        ("-c body_mass_g=wieght", "'t.csv' has no column 'wieght'; it has 'id', "),
        ("-i weight=1", "the model takes no 'weight'; it takes 'body_mass_g', "),
        ("-k name", "'t.csv' has no column 'name'; it has 'id', "),
        ("body_mass_g=1", "a value for all records follows -i"),
    ],
)
def test_a_wrong_name_is_met_with_the_right_ones(cli, penguins, options, message):
    assert message in cli.error("predict", penguins.model, write("t.csv", as_csv(penguins.rows)), *options.split())


def test_a_wrong_value_for_all_records_is_not_blamed_on_one(cli):
    message = cli.error("predict", echo(a="INT32", b="INT32"), write("t.csv", "a\n1\n"), "-ib=[[1]]", "--skip-errors")
    assert message.startswith("Error: input 'b' must be int32[?]")


def test_kept_columns_keep_their_text_and_clash_with_no_output(cli):
    table = write("t.csv", "id,x,y:0\n007,1.50,NA\n")
    got = predict(cli, graphs.echo(shape=[-1]), table, "-k", "file,line", "-k", "*")
    assert got == {"file": ["t.csv"], "line": [2], "id": ["007"], "x": ["1.50"], "input_y:0": ["NA"], "y:0": [1.5]}


def test_each_file_may_order_its_columns_as_it_likes(cli):
    got = predict(cli, echo(a="INT32", b="INT32"), write("1.csv", "a,b\n1,2\n"), write("2.csv", "B;A\n4;3\n"))
    assert got == {"file": ["1.csv", "2.csv"], "a_out:0": [1, 3], "b_out:0": [2, 4]}


def test_a_column_may_name_files_beside_its_table(cli):
    write("data/texts/a", "first")
    table = write("data/t.csv", "path\ntexts/a\nabsent\n")
    got, remarks = predict_with_remarks(cli, echo(x="STRING"), table, "-c", "x=@path", "--skip-errors")
    np.testing.assert_equal(got, {"line": [2], "x_out:0": ["first"]})
    assert "Skipped 'data/t.csv', line 3, column 'path': Cannot find 'data/absent'" in remarks
