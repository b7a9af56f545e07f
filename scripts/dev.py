"""Sets up a virtual environment beside the project and runs a task in it. It needs nothing but Python.

python3 scripts/dev.py demo [TEXT]        the demo, with only the product installed
python3 scripts/dev.py test [PYTEST...]   the tests, with every extra and TensorFlow as their oracle
python3 scripts/dev.py lint               ruff, mypy, the layer check, and the C's format and warnings
python3 scripts/dev.py engine             the engine's tests with 64-byte vectors, and under sanitizers (needs GCC)
python3 scripts/dev.py c-library          the C library under sanitizers, and its published clients (needs G++ and npm)
python3 scripts/dev.py fuzz TARGET [...]  the native parsers under libFuzzer: examples, numbers or text (needs Clang)
python3 scripts/dev.py bench NAME [...]   benchmarks/NAME.py
python3 scripts/dev.py gpu [PYTEST...]    the tests and the benchmark of the XLA back end, on an NVIDIA GPU
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
PRODUCT = ["--editable", ".", "--reinstall-package", "tensorlet"]
DEVELOPMENT = [*PRODUCT, "--requirements", "pyproject.toml", "--all-extras", "--group", "test", "--group", "lint"]
BY_FILE = ["--numprocesses=auto", "--dist=loadfile", "--no-loadscope-reorder"]
IN_PARALLEL = ["--numprocesses=auto", "--dist=worksteal"]


def run(*command, **options):
    if status := subprocess.run(command, cwd=PROJECT, **options).returncode:
        sys.exit(status)


def environment(name, requirements):
    """Returns the environment's folder of programs, brought up to date when pyproject.toml or the C changes."""
    folder = PROJECT / name
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    patterns = ("*/csrc/**/*.*", "capi/abi/*.*", "capi/include/**/*.h")
    sources = [
        PROJECT / "pyproject.toml",
        *sorted(path for p in patterns for path in PROJECT.glob(f"src/tensorlet/{p}")),
    ]
    wanted = hashlib.sha256(b"".join(map(Path.read_bytes, sources)) + repr(requirements).encode()).hexdigest()
    stamp = folder / f"installed-{wanted[:16]}"
    if not stamp.exists():
        for outdated in folder.glob("installed-*"):
            outdated.unlink()
        print(f"Setting up {name}", file=sys.stderr)
        venv.create(folder, with_pip=True)
        python = programs / "python"
        run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv")
        run(python, "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", python, *requirements)
        stamp.touch()
    os.environ["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"
    return programs


def demo(*arguments):
    run(environment(".venv-demo", PRODUCT) / "tensorlet", "demo", *arguments)


def check_engine(*arguments):
    run(environment(".venv", DEVELOPMENT) / "python", "-m", "scripts.check_engine", *arguments)


def test(*arguments):
    programs = environment(".venv", DEVELOPMENT)
    # Many tests start a process, and each would compile the source again where Python may not cache it.
    run(programs / "python", "-m", "compileall", "-q", "src")
    run(programs / "pytest", "--quiet", *BY_FILE, *arguments)
    if not arguments:
        check_engine("narrower", *IN_PARALLEL)


def engine():
    check_engine("wide", *IN_PARALLEL)
    check_engine("sanitized", *IN_PARALLEL)


def c_library(*arguments):
    checks = ("tests/capi/check_sanitized.py", "tests/capi/check_clients.py")
    run(
        environment(".venv", DEVELOPMENT) / "pytest",
        "--quiet",
        "--numprocesses=2",
        "--dist=loadfile",
        *checks,
        *arguments,
    )


def lint():
    programs = environment(".venv", DEVELOPMENT)
    run(programs / "ruff", "check")
    run(programs / "ruff", "format", "--check")
    run(programs / "mypy")
    run(programs / "lint-imports")
    check_engine("lint")


def fuzz(*arguments):
    run(environment(".venv-fuzz", [*PRODUCT, "--group", "fuzz"]) / "python", "-m", "tests.fuzz", *arguments)


def bench(name, *arguments):
    programs = environment(".venv-bench", [*DEVELOPMENT, "--group", "bench"])
    run(programs / "python", "-m", f"benchmarks.{name}", *arguments)


def gpu(*arguments):
    run(environment(".venv-gpu", [*DEVELOPMENT, "jax[cuda13]"]) / "python", "scripts/check_gpu.py", *arguments)


if __name__ == "__main__":
    tasks = {task.__name__.replace("_", "-"): task for task in (demo, test, lint, engine, c_library, fuzz, bench, gpu)}
    if sys.version_info < (3, 11):  # noqa: UP036  (this script is what tells an older Python so)
        sys.exit("Tensorlet needs Python 3.11 or later.")
    if len(sys.argv) < 2 or sys.argv[1] not in tasks:
        sys.exit(__doc__)
    tasks[sys.argv[1]](*sys.argv[2:])
