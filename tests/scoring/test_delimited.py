"""A table as people save it gives the same as a clean one, or a message that names the cause."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.scoring.support import as_csv, echo, predict, predict_with_remarks, write

CLEAN = "name,mass_g\n007,0.5\nNA,1250.25\nJosé,-3\n"
EXPECTED = {"name_out:0": ["007", "NA", "José"], "mass_g_out:0": [0.5, 1250.25, -3]}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": 'name,mass_g\n007,"0,5"\nNA,"1250,25"\nJosé,-3\n',
    "thousands": CLEAN.replace("1250.25", '"1,250.25"'),
    "thousands with points": GERMAN.replace("1250", "1.250"),
    "thousands with spaces": GERMAN.replace("1250", "1\u202f250"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "exponents": CLEAN.replace("0.5", "5.00E-01"),
    "exponents among decimal commas": GERMAN.replace("0,5", "5.0E-01").replace("-3", "-3.0E+00"),
    "separator hint": "sep=;\n" + GERMAN,
    "header's spelling": CLEAN.replace("name,mass_g", " NAME ,Mass (g)"),
    "title": "Penguins, 2024\nby name\n\n" + CLEAN,
    "padded title": "Penguins;\n;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,\n"),
    "extra columns": 'note,mass_g,,name,\nx,0.5,,007,\n5" disk,1250.25,,NA,\n,-3,,José,\n',
    "trailing delimiters": "name,mass_g\n007,0.5,\nNA,1250.25,\nJosé,-3,\n",
    "all quoted": '"name","mass_g"\n"007","0.5"\n"NA","1250.25"\n"José","-3"\n',
    "spaces after commas": CLEAN.replace(",", ", "),
    "unread column in cp1252": CLEAN.replace("\n", ",?\n").encode().replace(b"?", b"\xe9"),
}


@pytest.fixture
def model(cli):
    return echo(name="STRING", mass_g="DOUBLE")


@pytest.mark.parametrize("how", SAVED)
def test_a_saved_table_gives_the_same_as_a_clean_one(cli, model, how):
    assert predict(cli, model, write("t.csv", SAVED[how])) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (
            CLEAN.encode("cp1252"),
            "line 4, column 'name': it is not UTF-8 text; name the --encoding",
            "--encoding=cp1252",
        ),
        ("name;mass_g\na;1,250\n", "line 2, column 'mass_g': '1,250' may have a decimal mark or a thou", "--decimal=,"),
        ("name;mass_g\na;1.250\n", "'1.250' may have a decimal mark or a thousands separator", "--decimal=."),
        ('name,mass_g\na,"1,250"\n', "'1,250' may have a decimal mark or a thousands separator", "--decimal=."),
        ("name,weight\na,1\n", "has no column 'mass_g:0'; it has 'name', 'weight'", "-cmass_g=weight"),
        ("name,Mass G,MASS_G\na,1,2\n", "has several columns that may be 'mass_g:0'", "-cmass_g=MASS_G"),
        ("7,1\n8,2\n", "it has no header, so its columns are called 1 to 2", "-cname=1 -cmass_g=2"),
    ],
)
def test_an_ambiguity_is_named_and_an_option_settles_it(cli, model, content, message, options):
    assert message in cli.error("predict", model, write("t.csv", content))
    assert predict(cli, model, "t.csv", *options.split())["mass_g_out:0"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,#DIV/0!", "line 4, column 'mass_g': '#DIV/0!' is not a number"),
        ("a,3 kg", "line 4, column 'mass_g': '3 kg' is not a number"),
        ("a,", "line 4, column 'mass_g': it has no value"),
        ("a,N/A", "line 4, column 'mass_g': it has no value"),
        ("a", "line 4: it has 1 cell, and the header has 2"),
        ("a,0,5", "line 4: it has 3 cells, and the header has 2"),
        ('"a,1', "line 4: a cell begins with a quote, and does not end with one"),
    ],
)
def test_a_bad_record_is_placed_and_takes_no_other_with_it(cli, model, row, message):
    write("t.csv", f'name,mass_g\n"two\nlines",0.5\n{row}\nb,2\n')
    assert f"Error: 't.csv', {message}" in cli.error("predict", model, "t.csv", "-o", "out.csv")
    got, remarks = predict_with_remarks(cli, model, "t.csv", "--skip-errors")
    assert got == {"line": [2, 5], "name_out:0": ["two\nlines", "b"], "mass_g_out:0": [0.5, 2]}
    assert remarks.startswith(f"Skipped 't.csv', {message}")
    assert remarks.endswith("and skipped 1.\n")


@pytest.mark.parametrize(("dtype", "expected"), [("FLOAT", [0.5, 2]), ("STRING", ["0,5", "2"])])
def test_the_commas_in_a_lone_column_are_part_of_its_cells(cli, dtype, expected):
    assert predict(cli, echo(x=dtype), write("t.csv", "X\r\n0,5\r\n2\r\n"))["x_out:0"] == expected


def test_a_row_of_totals_is_pointed_out(cli, model):
    got, remarks = predict_with_remarks(cli, model, write("t.csv", CLEAN + "Total,1247.75\n,\n"))
    assert (len(got["name_out:0"]), "looks like a total" in remarks) == (4, True)


def test_the_decimal_mark_holds_for_the_whole_file(cli, model, small_blocks):
    write("t.csv", "name;mass_g\n" + "a;0,5\n" * 100 + "b;1.250\n" + "c;1.5\n")
    got, remarks = predict_with_remarks(cli, model, "t.csv", "--skip-errors")
    assert got["mass_g_out:0"] == [0.5] * 100 + [1250]
    assert "line 103, column 'mass_g': '1.5' is not a number, as the file's decimal mark is ','" in remarks


@given(
    st.lists(
        st.tuples(st.text('a é,;\t"\n\\', max_size=30), st.floats(allow_nan=False, allow_infinity=False)), min_size=1
    ),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_python_writes_is_read_back_across_blocks(cli, model, small_blocks, rows, delimiter, quoting):
    text = as_csv([{"name": name, "mass_g": mass} for name, mass in rows], delimiter=delimiter, quoting=quoting)
    got = predict(cli, model, write("t.csv", text), "--decimal", ".", "-k", "line")
    assert list(zip(got["name_out:0"], map(float, got["mass_g_out:0"]), strict=True)) == rows
    assert got["line"] == [2 + row + sum(name.count("\n") for name, _ in rows[:row]) for row in range(len(rows))]
