"""Every op that ONNX Runtime may run, whole or in parts, on the op's samples."""

import pytest

from tensorlet.compiler.backends.onnx import BACKEND
from tensorlet.core import registry
from tests.ops.samples import ENTRIES
from tests.ops.test_kernels import seeded
from tests.support.engines import check_samples

NAMES = [name for name in sorted(ENTRIES) if name in BACKEND.lowerings or registry.lookup(name).decomposition]


@pytest.mark.parametrize("name", NAMES)
@seeded
def test_gives_numpys_result_or_error_code(name, seed):
    check_samples(name, seed, "onnxruntime")


@pytest.mark.parametrize("name", [n for n in NAMES if n in BACKEND.lowerings and not registry.lookup(n).function_attrs])
def test_samples_reach_the_lowering(name):
    assert any(check_samples(name, seed, "onnxruntime") for seed in range(10))
