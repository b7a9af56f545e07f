import pytest

import tensorlet as tl
from tests.runtime.conftest import define_op, gate  # noqa: F401 (fixtures)
from tests.support.parallel import KINDS, components
from tests.support.workers import Workers


@pytest.fixture(scope="module")
def workers():
    with Workers(4) as workers:
        yield workers


@pytest.fixture(params=KINDS)
def both(request, workers):
    """A device over two components. Running each test on all kinds is PAR-21 for contexts, and PAR-25."""
    with components(request.param, workers) as names:
        yield tl.ParallelDevice(names)


@pytest.fixture
def context():
    with tl.Context(cpu_devices=4) as context:
        yield context
