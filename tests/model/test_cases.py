"""Real models give TensorFlow's outputs, in processes that cannot import it."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.support import benchmark_models, cases
from tests.support.shared import SHARED, shared

TENSORFLOW = ("tensorflow", "keras", "tf_keras")
EXTRAS = ("onnxruntime", "ai_edge_litert", "jax", "grpc", "mpi4py", "fsspec", "sentencepiece")
SETUPS = {
    "default_without_extras": (TENSORFLOW + EXTRAS, "auto"),
    "onnxruntime": (TENSORFLOW, "onnxruntime"),
    "numpy": (TENSORFLOW + EXTRAS, "numpy"),
}
FOLDERS = ("*", "exports/*")
STORED = sorted(
    str(path.parent.relative_to(SHARED)) for folder in FOLDERS for path in SHARED.glob(f"{folder}/*/case.json")
)


@pytest.fixture(scope="module")
def processes():
    """One for each set of absent packages. Each starts when it is first given work."""
    spawn = multiprocessing.get_context("spawn")
    pools = {absent: ProcessPoolExecutor(1, spawn, cases.isolate, (absent,)) for absent, _ in SETUPS.values()}
    yield pools
    for pool in pools.values():
        pool.shutdown()


@pytest.fixture(params=SETUPS)
def run(request, processes):
    absent, backend = SETUPS[request.param]
    return lambda case: processes[absent].submit(case.run, backend=backend).result()


def test_all_the_stored_cases_are_found():
    for folder, count in (("models", 97), ("edge_cases", 12), ("exports", 9)):
        shared(folder)
        assert sum(name.startswith(folder) for name in STORED) >= count


def test_tensorflow_cannot_be_imported_where_the_cases_run(processes):
    for pool in processes.values():
        with pytest.raises(ModuleNotFoundError, match="tensorflow"):
            pool.submit(exec, "import tensorflow").result()


@pytest.mark.parametrize("name", STORED)
def test_a_stored_case_gives_tensorflows_outputs(name, run):
    run(cases.ModelCase(shared(name)))


@pytest.mark.parametrize("backend", ["xnnpack", "xla"])
@pytest.mark.parametrize("name", [name for name in STORED if name.startswith("exports")])
def test_each_kind_of_export_runs_on_the_other_back_ends_too(name, backend, processes):
    processes[TENSORFLOW].submit(cases.ModelCase(shared(name)).run, backend=backend).result()


@pytest.mark.parametrize("name", benchmark_models.NAMES)
def test_a_benchmark_model_gives_tensorflows_outputs(name, benchmark_case, run):
    run(benchmark_case(name))
