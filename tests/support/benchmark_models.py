"""The six full-size models of ../shared/bench/make_models.py, which are too large to store."""

import fcntl
import os
import runpy
from pathlib import Path

import pytest

from tests.support.cases import ModelCase
from tests.support.shared import shared

NAMES = ("mlp", "lstm", "encoder", "mobilenetv2", "efficientnetb0", "resnet50")


@pytest.fixture(scope="session")
def benchmark_case(tmp_path_factory):
    """Gives the `ModelCase` of a name. Each is built once per test run, or kept in $TENSORLET_BENCH_MODELS."""
    own = tmp_path_factory.getbasetemp()
    of_run = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    root = Path(os.environ.get("TENSORLET_BENCH_MODELS") or of_run / "benchmark_models")

    def case(name):
        folder = root / name
        with open(of_run / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "case.json").exists():  # It is written last.
                runpy.run_path(str(shared("bench", "make_models.py")))["write_case"](name, folder)
        return ModelCase(folder)

    return case
