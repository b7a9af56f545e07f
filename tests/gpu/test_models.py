"""Every model case with the xla back end, and loaded under a GPU."""

import pytest

import tensorlet as tl
from tensorlet.compiler.backends.xla.plan import XlaPlan
from tensorlet.compiler.partition import Region
from tests.support import benchmark_models
from tests.support.cases import ModelCase
from tests.support.shared import shared

pytestmark = pytest.mark.filterwarnings("error::tensorlet.compiler.plan.EngineWarning")

CASES = [path.parent for kind in ("models", "edge_cases") for path in sorted(shared(kind).glob("*/case.json"))]


@pytest.fixture
def steps(monkeypatch):
    """The steps of XLA's plans: "region", or else the op that is left to NumPy."""
    found, bind = [], XlaPlan.bind

    def spy(plan, step, *arguments):
        found.append("region" if isinstance(step, Region) else step.op)
        return bind(plan, step, *arguments)

    monkeypatch.setattr(XlaPlan, "bind", spy)
    return found


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_gives_tensorflows_results_with_the_xla_back_end(folder):
    ModelCase(folder).run(backend="xla")


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_gives_tensorflows_results_when_loaded_under_a_gpu(folder, on_gpu):
    ModelCase(folder).run()


@pytest.mark.parametrize("name", benchmark_models.NAMES)
def test_a_benchmark_model_is_one_region_with_the_xla_back_end(name, benchmark_case, steps):
    benchmark_case(name).run(backend="xla")
    assert steps == ["region"]


@pytest.mark.parametrize("name", benchmark_models.NAMES)
def test_a_benchmark_model_is_one_region_under_a_gpu(name, benchmark_case, context, steps):
    case = benchmark_case(name)
    with tl.device("GPU:0"):
        function = case.function(case.load())
    outputs = function(case.inputs)
    case.check(outputs)
    assert steps == ["region"]
    assert all(output.device.endswith("GPU:0") for output in outputs.values())
