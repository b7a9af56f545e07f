"""The table of functions against TensorFlow's headers, against the Python layer, and against the library."""

import ctypes
import importlib
import inspect
import runpy

import pytest

from tensorlet.capi import installing
from tensorlet.capi.abi import table
from tests.capi.building import compilers, run, tensorflow_folder
from tests.support.shared import PROJECT, shared

FUNCTIONS = list(table.functions())


def test_ABI_3_every_listed_function_is_exported(prefix):
    lines = shared("spec", "c_symbols.txt").read_text().splitlines()
    listed = {line[2:].split()[0] for line in lines if line.startswith(("* ", "  "))}
    library = ctypes.CDLL(prefix / "lib" / "libtensorflow.so.2")
    assert {function.name for function in FUNCTIONS if hasattr(library, function.name)} == listed


def test_no_function_that_a_client_uses_and_none_of_a_stable_header_is_refused():
    lines = shared("spec", "c_symbols.txt").read_text().splitlines()
    used = {words[0] for line in lines if line.startswith(("* ", "  ")) and len(words := line[2:].split()) > 1}
    refused = [function for function in FUNCTIONS if function.home == "refused"]
    assert [f.name for f in refused if f.name in used or "experimental" not in f.header] == []


def test_each_prototype_is_that_of_tensorflow(tmp_path):
    """C++ refuses a second declaration that differs. These two have C++ types there, and are refused here."""
    skipped = ("TFE_GetTaskStates", "TFE_MonitoringStringGaugeCellValue")
    includes = [f'#include "{header}"' for header in dict.fromkeys(function.header for function in FUNCTIONS)]
    own_types = [line for line in (table.TEMPLATES / "tensorflow/c/c_api_macros.h").open() if "(*TL_" in line]
    prototypes = [f"{function.prototype};" for function in FUNCTIONS if function.name not in skipped]
    (tmp_path / "both.cc").write_text("\n".join([*includes, 'extern "C" {', *own_types, *prototypes, "}"]))
    run(*compilers()[1], "-isystem", tensorflow_folder() / "include", "-c", "both.cc", cwd=tmp_path)


@pytest.mark.parametrize("language", ["c", "c++"])
def test_ABI_5_each_header_stands_alone_under_tensorflows_path(prefix, tmp_path, language):
    headers = [path.relative_to(prefix / "include") for path in (prefix / "include").rglob("*.h")]
    assert [header for header in headers if not (tensorflow_folder() / "include" / header).exists()] == []
    sources = []
    for number, header in enumerate(headers):
        guard = "\n#ifndef TENSORFLOW_C_TF_TSTRING_H_\n#error\n#endif" * (header.name == "c_api.h")
        sources.append(tmp_path / f"{number}.{'c' if language == 'c' else 'cc'}")
        sources[-1].write_text(f'#include "{header}"{guard}\nextern int something;\n')
    compiler, standard = (compilers()[0], "c99") if language == "c" else (compilers()[1], "c++11")
    strict = ("-Wall", "-Wextra", "-pedantic", "-Werror", f"-std={standard}")
    run(*compiler, *strict, f"-I{prefix / 'include'}", "-c", *sources, cwd=tmp_path)


def test_each_entry_finds_a_function_that_takes_its_arguments():
    for function in FUNCTIONS:
        if function.module:
            callee = getattr(importlib.import_module(function.module), function.name)
            inspect.signature(callee).bind(*function.arguments)


def test_ABI_4_the_version_is_that_of_the_tensorflow_that_we_follow(prefix):
    version = ctypes.CDLL(prefix / "lib" / "libtensorflow.so.2").TF_Version
    version.restype = ctypes.c_char_p
    assert version().decode() == installing.TENSORFLOW_VERSION


def test_the_list_of_tensorflows_ops_is_current():
    script = runpy.run_path(str(PROJECT / "scripts" / "build_tensorflow_ops.py"))
    assert script["TARGET"].read_text() == script["build"]()
