"""Published packages that depend on TensorFlow run unchanged, in an environment that has none."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.shared import PROJECT, shared

pytestmark = pytest.mark.timeout(900)  # The first one installs the packages.

APPS = shared("apps")
EXPECTED = json.loads((APPS / "expected.json").read_text())


def requirements():
    """Those to install with their dependencies, and those without. Each driver's header names its own."""
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    with_needs, alone = {*project["dependencies"], *extras["keras"], *extras["xnnpack"]}, set()
    for driver in APPS.glob("*_app.py"):
        for flag, names in re.findall(r"^# pip install (--no-deps )?([^(;\n]+)", driver.read_text(), re.MULTILINE):
            (alone if flag else with_needs).update(shlex.split(names))
    return sorted(with_needs), sorted(alone)


@pytest.fixture(scope="module")
def python():
    """That of an environment which is kept between runs, outside the project."""
    with_needs, alone = wanted = requirements()
    key = hashlib.sha256(repr((wanted, sys.executable)).encode()).hexdigest()[:16]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tensorlet-tests", f"applications-{key}")
    program = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (done := folder / "installed").exists():
        uv = [sys.executable, "-m", "uv", "--quiet", "--no-config"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        for arguments in (with_needs, ["--no-deps", *alone]):
            subprocess.run([*uv, "pip", "install", "--python", program, *arguments], check=True)
        done.touch()
    return program


def run(python, *arguments):
    settings = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    settings["PYTHONPATH"] = str(PROJECT / "src")
    return subprocess.run([python, *arguments], capture_output=True, encoding="utf-8", env=settings, cwd=python.parent)


def approximately(expected):
    if isinstance(expected, dict):
        return {key: approximately(value) for key, value in expected.items()}
    if isinstance(expected, list):
        return list(map(approximately, expected))
    return pytest.approx(expected, abs=1e-4 + 1e-3 * abs(expected)) if isinstance(expected, float) else expected


def test_the_environment_has_no_tensorflow(python):
    assert "No module named 'tensorflow'" in run(python, "-c", "import tensorflow").stderr


@pytest.mark.parametrize("name", EXPECTED)
def test_an_application_gives_its_results_under_tensorflow(python, name):
    done = run(python, "-m", "tensorlet.compat", APPS / f"{name}_app.py")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == approximately(EXPECTED[name])


def test_keras_fits_and_predicts_on_pandas_as_on_arrays(python):
    """Some of the packages need pandas, so their environment has it."""
    done = run(python, "-m", "tensorlet.compat", Path(__file__).with_name("pandas_program.py"))
    assert done.returncode == 0, done.stderr
    on_pandas, on_arrays = json.loads(done.stdout)
    assert len(set(on_arrays)) == 2 + 12
    assert on_pandas == pytest.approx(on_arrays, 1e-5)
