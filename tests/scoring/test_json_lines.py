import pytest

from tests.scoring.support import as_jsonl, echo, predict, predict_with_remarks, write

CLEAN = '{"name": "007", "count": 1}\n{"name": "2024-01-02", "count": 9007199254740993}\n'
EXPECTED = {"name_out:0": ["007", "2024-01-02"], "count_out:0": [1, 2**53 + 1]}
SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "joined files": CLEAN.replace("{", "\ufeff{"),
    "utf-16": CLEAN.encode("utf-16"),
    "empty lines": "\n" + CLEAN.replace("\n", "\n \n"),
    "indented": CLEAN.replace("{", "{\n  ").replace("}", "\n}"),
    "a number in quotes": CLEAN.replace("1}", '"1"}'),
    "a whole float": CLEAN.replace("1}", "1.0}"),
    "another spelling in one record": CLEAN.replace("name", "Name", 1),
    "extra keys of any type": CLEAN.replace("1}", '1, "x": [1]}').replace("3}", '3, "x": {"y": null}}'),
    "base64": CLEAN.replace('"007"', '{"b64": "MDA3"}').replace('"2024-01-02"', '{"b64": "MjAyNC0wMS0wMg=="}'),
    "base64 in one record": CLEAN.replace('"007"', '{"b64": "MDA3"}'),
}


@pytest.fixture
def model(cli):
    return echo(name="STRING", count="INT64")


@pytest.mark.parametrize("how", SAVED)
def test_saved_lines_give_the_same_as_clean_ones(cli, model, how):
    assert predict(cli, model, write("t.jsonl", SAVED[how])) == EXPECTED


def test_text_that_looks_like_a_date_stays_as_it_is(cli, model):
    assert predict(cli, model, "-", stdin='{"name": "2024-01-02", "count": 1}\n')["name_out:0"] == ["2024-01-02"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"name": "a", "count": 1', ": it is not JSON: Expecting ',' delimiter, at character 25"),
        ('{"name": "a", "count": 1, "count": 2}', ": the key 'count' is given twice"),
        ('{"name": "\\ud800", "count": 1}', ": it is not UTF-8"),
        ('{"name": ["a", "b"], "count": 1}', ", column 'name': input 'name:0' is string[?], and cannot take a list"),
        ('{"name": "a"}', ", column 'count': it has no value"),
        ('{"name": "a", "count": null}', ", column 'count': it has no value"),
        ('{"name": "a", "count": 1.5}', ", column 'count': '1.5' is not a value of int64"),
        ('{"name": "a", "count": 99999999999999999999}', ", column 'count': '99999999999999999999' is not a value of"),
        (
            '{"name": "a", "count": [1, 2]}',
            ", column 'count': input 'count:0' is int64[?], and cannot take a list",
        ),
    ],
)
def test_a_bad_line_is_placed_and_takes_no_other_with_it(cli, model, line, message):
    got, remarks = predict_with_remarks(
        cli, model, write("t.jsonl", CLEAN.replace("\n", f"\n{line}\n", 1)), "--skip-errors"
    )
    assert got == {"line": [1, 3], **EXPECTED}
    assert remarks.startswith(f"Skipped 't.jsonl', line 2{message}")


def test_a_kept_key_may_be_absent_from_whole_blocks(cli, model, small_blocks):
    rows = [{"name": "a", "count": n, **({"id": n} if n < 3 or n > 40 else {})} for n in range(50)]
    got = predict(cli, model, write("t.jsonl", as_jsonl(rows)), "-k", "id")
    assert (got["id"], got["count_out:0"]) == ([row.get("id") for row in rows], list(range(50)))
