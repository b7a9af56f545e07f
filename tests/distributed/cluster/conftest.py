import pytest

import tensorlet as tl
from tests.support.workers import Workers


@pytest.fixture
def workers():
    with Workers(3) as started:
        yield started


@pytest.fixture(params=["sync", "async"])
def unconnected(request):
    with tl.Context(asynchronous=request.param == "async") as context:
        yield context


@pytest.fixture
def context(workers, unconnected):
    unconnected.connect(workers.cluster)
    return unconnected
