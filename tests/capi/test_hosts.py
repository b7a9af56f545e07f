"""Installing the library, linking to it, and its search for Python."""

import json
import os
import shlex
import shutil
import sys
import venv

import pytest
from click.testing import CliRunner

from tensorlet.capi import installing
from tensorlet.cli import main
from tests.capi.building import bare_environment, compilers, run
from tests.support.shared import PROJECT

CLIENT = """
#include <stdio.h>
#include "tensorflow/c/c_api.h"
int main(void) {
    TF_Status *status = TF_NewStatus();
    TF_Graph *graph = TF_NewGraph();
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_Session *session = TF_NewSession(graph, options, status);
    printf("%d %d %s", graph && options, TF_GetCode(status), TF_Message(status));
    TF_DeleteSession(session, status), TF_DeleteSessionOptions(options), TF_DeleteGraph(graph);
}
"""
PYTHON_CLIENT = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
def call(name, *arguments, result=ctypes.c_void_p):
    return ctypes.CFUNCTYPE(result, *[ctypes.c_void_p] * len(arguments))((name, library))(*arguments)
status = call("TF_NewStatus")
session = call("TF_NewSession", call("TF_NewGraph"), call("TF_NewSessionOptions"), status)
print(call("TF_GetCode", status, result=ctypes.c_int), call("TF_Message", status, result=ctypes.c_char_p).decode())
"""


def compile_client(folder, prefix, *linking):
    (folder / "client.c").write_text(CLIENT)
    run(*compilers()[0], f"-I{prefix / 'include'}", "client.c", *linking, "-o", "client", cwd=folder)
    return folder / "client"


@pytest.fixture(scope="module")
def client(prefix, tmp_path_factory):
    return compile_client(tmp_path_factory.mktemp("client"), prefix, f"-L{prefix / 'lib'}", "-ltensorflow")


def test_ABI_1_the_library_answers_to_each_name(startable, tmp_path):
    names = ["libtensorflow.so", "libtensorflow_framework.so", "libtensorflow_framework.so.2", "libtensorflow_cc.so.2"]
    assert {(startable / "lib" / name).resolve() for name in names} == {startable / "lib" / "libtensorflow.so.2"}
    linking = f"-L{startable / 'lib'}", "-ltensorflow", "-ltensorflow_framework", f"-Wl,-rpath,{startable / 'lib'}"
    assert run(compile_client(tmp_path, startable, *linking), env={}).stdout == "1 0 "


def test_ABI_2_a_client_of_libtensorflow_gets_its_version(startable, tmp_path):
    names = ("NewStatus", "NewGraph", "NewSessionOptions", "NewSession", "GetCode", "Message", "DeleteSession")
    stubs = [f"void TF_{name}(void) {{}}" for name in (*names, "DeleteSessionOptions", "DeleteGraph")]
    (tmp_path / "stub.c").write_text("\n".join(stubs))
    (tmp_path / "stub.map").write_text("VERS_1.0 { global: TF_*; };")
    linking = "-Wl,--version-script,stub.map", "-Wl,-soname,libtensorflow.so.2"
    run(*compilers()[0], "-shared", "-fPIC", "stub.c", *linking, "-o", "stub.so", cwd=tmp_path)
    client = compile_client(tmp_path, startable, "stub.so")
    assert b"VERS_1.0" in client.read_bytes()
    result = run(client, env=bare_environment(startable / "lib"))
    assert (result.stdout, result.stderr) == ("1 0 ", "")


def test_ABI_24_a_lone_copy_needs_no_variable_of_python(client, startable, tmp_path):
    shutil.copy(startable / "lib" / "libtensorflow.so.2", tmp_path)
    (tmp_path / "numpy.py").write_text("raise SystemExit('the working directory has chosen the modules')")
    assert run(client, env={"LD_LIBRARY_PATH": "."}, cwd=tmp_path).stdout == "1 0 "


def test_ABI_23_a_python_host_keeps_its_own_interpreter(tmp_path):
    """The library is tied to no libpython, so there is no other that it could use."""
    installing.install(tmp_path, None)
    program = PYTHON_CLIENT + "print('tensorlet.capi.sessions' in sys.modules)"
    assert run(sys.executable, "-c", program, tmp_path / "lib" / "libtensorflow.so.2").stdout == "0 \nTrue\n"


def test_ABI_18_objects_can_be_deleted_while_a_python_host_ends(prefix):
    ending = """
import os
class Owner:
    def __del__(self, write=os.write, delete=library.TF_DeleteSession, code=library.TF_GetCode,
                session=ctypes.c_void_p(session), status=ctypes.c_void_p(status)):
        delete(session, status)
        write(1, b"deleted %d" % code(status))
owner = Owner()
sys.stdout.flush()
"""
    result = run(sys.executable, "-c", PYTHON_CLIENT + ending, prefix / "lib" / "libtensorflow.so.2")
    assert (result.stdout, result.stderr) == ("0 \ndeleted 0", "")


def refusal(client, folder):
    """The constructors give something, the first status says why it is of no use, and nothing crashes."""
    result = run(client, env=bare_environment(folder / "lib"))
    assert result.stdout.startswith("1 9 ")
    assert "tensorlet c-library" in result.stdout
    assert result.stderr.count("tensorlet:") == 1
    return result.stdout


def test_ABI_25_a_missing_python_is_named(client, tmp_path, monkeypatch):
    installing.install(tmp_path, tmp_path / "gone.so")
    assert "gone.so" in refusal(client, tmp_path)
    installing.install(tmp_path, None)
    assert f"{sys.executable} has no shared library" in refusal(client, tmp_path)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "removed" / "python"))
    installing.install(tmp_path, installing.find_libpython())
    assert sys.executable in refusal(client, tmp_path)
    shutil.copy(installing.BUILT, tmp_path / "lib" / "libtensorflow.so.2")
    assert "tied to no Python" in refusal(client, tmp_path)


def test_ABI_25_a_python_that_lacks_a_package_is_named(client, startable, tmp_path, monkeypatch):
    venv.create(tmp_path / "empty", symlinks=True)
    monkeypatch.setattr(sys, "executable", python := str(tmp_path / "empty" / "bin" / "python"))
    installing.install(tmp_path, installing.find_libpython())
    assert f"in {python}: No module named" in refusal(client, tmp_path)
    in_python = run(python, "-I", "-c", PYTHON_CLIENT, startable / "lib" / "libtensorflow.so.2", env={}).stdout
    assert in_python.startswith("9 ")
    assert f"in {python}: No module named 'tensorlet'" in in_python


def test_ABI_25_a_library_of_another_version_is_refused(prefix):
    upgrade = "from tensorlet.capi.abi import table; table.checksum = lambda: 1"
    found = run(sys.executable, "-c", upgrade + PYTHON_CLIENT, prefix / "lib" / "libtensorflow.so.2").stdout
    assert found.startswith("9 ")
    assert "another version of Tensorlet" in found


def test_the_command_writes_what_the_example_needs(startable, tmp_path):
    folder = tmp_path / "a folder's name"
    for _ in range(2):
        assert CliRunner().invoke(main, ["c-library", str(folder)]).exit_code == 0
    flags = [f"-I{folder / 'include'}", f"-L{folder / 'lib'}", f"-Wl,-rpath,{folder / 'lib'}", "-ltensorflow"]
    if shutil.which("pkg-config"):
        environment = os.environ | {"PKG_CONFIG_PATH": str(folder / "lib" / "pkgconfig")}
        assert shlex.split(run("pkg-config", "--cflags", "--libs", "tensorflow", env=environment).stdout) == flags
    run(*compilers()[0], "-Wall", "-Werror", PROJECT / "examples" / "run_saved_model.c", *flags, "-o", tmp_path / "run")
    model = PROJECT / "tests" / "model" / "saving" / "fixtures" / "dense"
    found = run(tmp_path / "run", model, "serving_default_x", "StatefulPartitionedCall", 1, 2, env={}).stdout
    assert found.split() == ["14.5", "19.5"]


def test_the_command_warns_of_a_python_without_a_shared_library(tmp_path, monkeypatch):
    monkeypatch.setattr(installing, "find_libpython", lambda: None)
    result = CliRunner().invoke(main, ["c-library", str(tmp_path), "--json"])
    assert result.exit_code == 0
    assert json.loads(result.stdout)["libpython"] is None
    assert "has no shared library" in result.stderr


def test_the_command_replaces_no_other_library(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libtensorflow_framework.so.2").write_text("theirs")
    result = CliRunner().invoke(main, ["c-library", str(tmp_path)])
    assert result.exit_code == 1
    assert "libtensorflow_framework.so.2" in result.stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["lib", "libtensorflow_framework.so.2"]
