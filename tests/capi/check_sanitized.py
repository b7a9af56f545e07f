"""The test programs and the library under ASan and UBSan. It needs GCC, so `scripts/dev.py c-library` runs it."""

import pytest

from scripts import build_c_library
from scripts.build_engine import SANITIZERS
from tensorlet.capi import installing
from tests.capi.building import run
from tests.capi.subjects import SUBJECTS, Output, compile_programs


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sanitized")
    [library] = build_c_library.build(folder / "built.so", SANITIZERS)
    installing.install(folder, installing.find_libpython(), library)
    objects = compile_programs(folder, "-fsanitize=address", "-g1", f"-I{folder / 'include'}")
    # ASan must find the C++ library's `throw` when it starts.
    linking = "-fsanitize=address,undefined", "-Wl,--no-as-needed", f"-L{folder / 'lib'}", "-ltensorflow"
    run("c++", *objects, *linking, "-o", folder / "programs")
    return folder


# The tests for leaks count what the system's allocator holds, which ASan replaces.
@pytest.mark.parametrize("subject", [subject for subject in SUBJECTS if subject != "leaks"])
def test_the_programs_run_clean(folder, tmp_path, subject):
    # Python is never finalised, so the leak checker is left to the subject that does not start it.
    options = f"detect_leaks={int(subject == 'plain')}:allocator_may_return_null=1:malloc_context_size=0"
    output = Output(folder / "programs", subject, folder / "lib", tmp_path, ours=True, ASAN_OPTIONS=options)
    assert output.status == 0, output.stdout[-2000:] + output.stderr[-8000:]
    assert "\nend\n" in output.stdout
