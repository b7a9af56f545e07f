import tensorlet as tl
from scripts import build_coverage, build_reference


def test_the_api_reference_is_current():
    assert build_reference.PAGE.read_text("utf-8") == build_reference.text(), "run python -m scripts.build_reference"


def test_an_entry_has_the_signature_and_the_docstring():
    assert f"- `use_executor(executor)`<br>{tl.Context.use_executor.__doc__}\n" in build_reference.text()


def test_a_function_of_tensorflows_is_only_listed():
    assert "`reduce_sum`" in build_reference.text()
    assert "`reduce_sum(" not in build_reference.text()


def test_the_table_of_coverage_is_current():
    assert build_coverage.PAGE.read_text("utf-8") == build_coverage.text(), "run python -m scripts.build_coverage"


def test_a_row_of_coverage_counts_and_lists_what_is_missing():
    assert build_coverage.row("m", [["math", "add"], ["load_op_library"]]) == "| m | 1 | 2 | `load_op_library` |\n"
