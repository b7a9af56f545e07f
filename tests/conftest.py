import collections
import os
import sys

# Set before TensorFlow, the oracle, is first imported. Its plain CPU kernels are the reference.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# Where there is no GPU, the tests of GPU devices run on these.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

import tensorlet as tl
from tensorlet.core.conventions import Offered
from tests.support.benchmark_models import benchmark_case  # noqa: F401 (a fixture)
from tests.support.gcs import fake_gcs, gcs_emulator  # noqa: F401 (fixtures)
from tests.support.stores import moto_url, s3_bucket, web_server  # noqa: F401 (fixtures)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws the literals of the modules loaded so far, which would make a test depend on those before it.
providers._get_local_constants = lambda: providers._local_constants


def pytest_collection_modifyitems(items):
    """Puts the longest files first, so that the workers end together. A raised timeout marks those of one long test."""
    counts = collections.Counter(item.path for item in items)
    long = {item.path for item in items for mark in item.iter_markers("timeout") if mark.args[0] > 300}
    items.sort(key=lambda item: (item.path not in long, -counts[item.path], item.path))


@pytest.fixture(scope="module", autouse=True)
def as_if_alone(request):
    """A file starts without what collection and other files have left in its worker."""
    Offered.tensorflow = "tensorlet.compat" in request.path.read_text("utf-8")
    tl.random.set_seed(None)
    if tf := sys.modules.get("tensorflow"):
        tf.random.set_seed(None)
        tf.compat.v1.reset_default_graph()  # A trace that fails leaves its settings in the variable scope.


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def context(request):
    """A context with two CPU devices, which runs ops at once or queues them."""
    with tl.Context(cpu_devices=2, asynchronous=request.param) as context:
        yield context
