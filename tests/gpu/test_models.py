"""Every model case with the xla back end, and loaded under a GPU."""

import pytest

import tensorlet as tl
from tests.support.cases import ModelCase
from tests.support.shared import shared

pytestmark = pytest.mark.filterwarnings("error::tensorlet.compiler.plan.EngineWarning")

CASES = [path.parent for kind in ("models", "edge_cases") for path in sorted(shared(kind).glob("*/case.json"))]


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_gives_tensorflows_results_with_the_xla_back_end(folder):
    ModelCase(folder).run(backend="xla")


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_gives_tensorflows_results_when_loaded_under_a_gpu(folder, context):
    with tl.device("GPU:0"):
        ModelCase(folder).run()
