"""The GPU benchmark's two sides, on small models."""

import jax
import pytest

from benchmarks import gpu

pytestmark = pytest.mark.filterwarnings("error::tensorlet.compiler.plan.EngineWarning")


@pytest.mark.parametrize("name", gpu.MODELS)
def test_inference_and_training_agree_with_the_same_code_in_jax(name, on_gpu, monkeypatch):
    for size, value in {"DEPTH": 1, "WIDTH": 8, "HEADS": 2, "LENGTH": 4, "VOCABULARY": 20}.items():
        monkeypatch.setattr(gpu, size, value)
    rows = list(gpu.measure(name, seconds=0.01))  # It compares the results before it times them.
    assert [row["task"] for row in rows] == ["inference, batch 1", "inference, batch 64", "training step, batch 64"]
    assert jax.config.jax_default_matmul_precision is None
