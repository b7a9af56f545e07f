"""One binary, compiled against TensorFlow's headers and linked to its libraries, runs on those and on ours."""

import functools
import re
from pathlib import Path

import pytest

from tensorlet.capi.abi import table
from tests.capi.building import compilers, link_to_tensorflow, run, tensorflow_folder
from tests.capi.subjects import SUBJECTS, Output, cases, compile_programs
from tests.support.shared import shared


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    return link_to_tensorflow(
        compile_programs(folder, "-isystem", tensorflow_folder() / "include"), folder / "programs"
    )


@pytest.fixture(scope="module")
def theirs(program, tmp_path_factory):
    def output(subject):
        folder = tmp_path_factory.mktemp(subject)
        return Output(program, subject, tensorflow_folder(), folder, ours=False, TF_ENABLE_ONEDNN_OPTS="0")

    return functools.cache(output)


@pytest.fixture(scope="module")
def ours(program, startable, tmp_path_factory):
    """The loader logs each function when it is first called. The variables for Python must have no effect."""
    misleading = tmp_path_factory.mktemp("misleading")
    (misleading / "numpy.py").write_text("raise SystemExit('the host has chosen the modules')")
    variables = {"PYTHONHOME": str(misleading), "PYTHONPATH": str(misleading), "LANG": "C.UTF-8"}
    variables["GRPC_VERBOSITY"] = "ERROR"

    def output(subject):
        logging = {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": str(program.with_name("bindings"))}
        folder = tmp_path_factory.mktemp(subject)
        return Output(program, subject, startable / "lib", folder, ours=True, **variables, **logging)

    return functools.cache(output)


@pytest.mark.parametrize(("subject", "name"), cases("TEST"))
def test_both_libraries_print_the_same(ours, theirs, subject, name):
    assert ours(subject).of(name) == theirs(subject).of(name)


@pytest.mark.parametrize(("subject", "name"), cases("OURS"))
def test_ours_keeps_its_further_promises(ours, subject, name):
    ours(subject).of(name)


@pytest.mark.parametrize("subject", SUBJECTS)
def test_ABI_2_a_client_of_the_wheel_runs_to_its_end_with_no_stray_message(ours, subject):
    expected = {
        "plain": r"tensorlet: TF_NewAttrBuilder is not implemented .*\n",
        "eager": r"Executing op Neg in device .*CPU:0\n",
    }
    assert ours(subject).status == 0
    assert re.fullmatch(expected.get(subject, ""), ours(subject).stderr)


def test_ABI_18_objects_are_deleted_during_the_exit(ours, theirs):
    assert ours("host").stdout.splitlines()[-1] == theirs("host").stdout.splitlines()[-1] == "at the exit: 0"


def test_every_implemented_function_is_called(ours, program):
    for subject in SUBJECTS:
        ours(subject)
    log = "".join(path.read_text() for path in program.parent.glob("bindings.*"))
    called = set(re.findall(rf"binding file {re.escape(str(program))} .* symbol `(TFE?_\w+)'", log))
    assert {function.name for function in table.functions() if function.home != "refused"} - called == set()
    assert "TF_InitMain" not in called


def test_ABI_5_the_programs_compile_against_our_headers_and_see_the_same_layouts(theirs, prefix, tmp_path):
    """The subject that is run holds the layouts, the numbers and the inline functions of strings."""
    objects = compile_programs(tmp_path, "-Wall", "-Werror", f"-I{prefix / 'include'}")
    run(*compilers()[0], *objects, f"-L{prefix / 'lib'}", "-ltensorflow", "-ldl", "-o", tmp_path / "programs")
    output = Output(tmp_path / "programs", "plain", prefix / "lib", tmp_path, ours=False)
    assert (output.status, output.stdout) == (0, theirs("plain").stdout)


def test_each_rule_has_a_test_that_names_it():
    rules = re.findall(r"\*\*ABI-(\d+)\*\*", shared("spec", "c_abi.md").read_text())
    tests = "".join(path.read_text() for pattern in ("*.py", "*/*.cc") for path in Path(__file__).parent.glob(pattern))
    assert rules
    assert [rule for rule in rules if not re.search(rf"(def test_|TEST\(|OURS\()ABI_{rule}_", tests)] == []
