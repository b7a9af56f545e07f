"""Checks the builds of the native engine other than the one that this CPU loads. `scripts/dev.py` runs these.

python -m scripts.check_engine lint         the C's format, and builds that allow no warning, for Arm too
python -m scripts.check_engine narrower     the engine's tests on each narrower instruction set that this CPU has
python -m scripts.check_engine wide         the same with AVX-512's vector width, which the compiler splits up
python -m scripts.check_engine sanitized    the same under ASan and UBSan, which needs GCC

Further arguments go to pytest.
"""

import os
import shutil
import subprocess
import sys

from scripts import build_c_library, build_engine
from scripts.build_engine import PACKAGE, PROJECT, SANITIZERS, SOURCE, WARNINGS, build, run, zig

BUILDS = PROJECT / "build" / "checks"
# The tests that spend their time in C.
TESTS = [
    "tests/compiler/backends/native",
    "tests/compiler/backends/test_hard_inputs.py",
    "tests/compiler/backends/test_training.py",
    "tests/compiler/test_random_layer_chains.py",
    "tests/compiler/test_random_networks.py",
    "tests/compiler/test_random_programs.py",
    "tests/fuzz",
    *("-k", "native and not samples_reach and not odd_sizes"),
]
# Fewer of the random cases than the usual build gets.
ROUNDS = {"OP_TEST_ROUNDS": "1", "RANDOM_PROGRAMS": "8"}


def lint():
    folders = (SOURCE, build_c_library.PACKAGE, *(PROJECT / name for name in ("tests", "benchmarks", "examples")))
    sources = [path for top in folders for path in sorted(top.rglob("*")) if path.suffix in (".c", ".cc", ".h", ".inc")]
    run(["clang-format", "--dry-run", "--Werror", *sources])
    build(BUILDS / "strict", flags=WARNINGS)
    build_c_library.build(BUILDS / "strict" / "libtensorflow.so", WARNINGS)
    build_c_library.build(BUILDS / "aarch64" / "libtensorflow.so", WARNINGS, zig("-target", "aarch64-linux-gnu"))
    # Zig's Clang is the second compiler. Between them, these two have the intrinsics and the portable code.
    for machine in ("x86_64", "aarch64"):
        widest = dict([*build_engine.instruction_sets(machine).items()][-1:])
        build(BUILDS / machine, widest, WARNINGS, zig("-target", f"{machine}-linux-gnu"))


def narrower(*arguments):
    for name in _sets_of_this_cpu()[:-1]:
        _test(name, arguments, TENSORLET_ISA=name)


def wide(*arguments):
    _test("64-byte vectors", arguments, **_build_in_a_copy("wide", ["-DVECTOR_BYTES=64", "-Wno-psabi"]))


def sanitized(*arguments):
    if not (gcc := build_engine.system_compiler()):
        sys.exit("The sanitizers' build needs GCC.")
    # ASan has to be loaded first, and must find the C++ library's `throw` when it starts.
    names = ("libasan.so", "libstdc++.so.6")
    libraries = [subprocess.check_output([*gcc, f"-print-file-name={name}"], text=True).strip() for name in names]
    variables = _build_in_a_copy("sanitized", SANITIZERS)
    options = "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0"  # CPython frees little at its exit.
    _test("ASan and UBSan", arguments, **variables, LD_PRELOAD=" ".join(libraries), ASAN_OPTIONS=options)


def _sets_of_this_cpu():
    from tensorlet.native import instruction_sets

    return instruction_sets()


def _build_in_a_copy(name, flags):
    """Returns the variables that make Python load it. It leaves out AVX-512, whose masked reads ASan does not see."""
    package = BUILDS / name / PACKAGE.parent.name
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(PACKAGE.parent, package, ignore=shutil.ignore_patterns("csrc", f"*{build_engine.SUFFIX}"))
    chosen = _sets_of_this_cpu()[:2][-1]
    build(package / PACKAGE.name, {chosen: build_engine.instruction_sets()[chosen]}, flags)
    return {"PYTHONPATH": str(package.parent), "TENSORLET_ISA": chosen}


def _test(title, arguments, **variables):
    print(f"The engine's tests: {title}", flush=True)
    # A sanitizer reports to the real stderr and ends the process, so pytest must not hold that back.
    command = [sys.executable, "-m", "pytest", "--quiet", "--capture=sys", *TESTS, *arguments]
    if status := subprocess.run(command, cwd=PROJECT, env=ROUNDS | os.environ | variables).returncode:
        sys.exit(status)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (lint, narrower, wide, sanitized)}
    if len(sys.argv) < 2 or sys.argv[1] not in checks:
        sys.exit(__doc__)
    checks[sys.argv[1]](*sys.argv[2:])
