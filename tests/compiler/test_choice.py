"""Which engine `backend="auto"` gives a region, by rule and after tuning."""

import numpy as np
import pytest

from tensorlet.compiler import tuning
from tensorlet.compiler.partition import Region
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import raw
from tensorlet.core.cancellation import Step
from tensorlet.core.facts import Fact
from tests.support.engines import compiled, floats

X = floats(64, 256)


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TENSORLET_CACHE_DIR", str(tmp_path))
    return tmp_path / "tuning"


def dense(x, scale=1.0):
    return raw.Relu(x @ (floats(256, 256) * np.float32(scale / 16)))


def steps(python, *arrays, **options):
    plan = compiled(python, "auto", *arrays, **options)
    if isinstance(arrays[0], np.ndarray):
        expected = compiled(python, "numpy", *arrays).run(*arrays)
        np.testing.assert_allclose(plan.run(*arrays), expected, rtol=1e-4, atol=1e-4)
    return [step.backend.name if isinstance(step, Region) else step.op for step in plan.steps]


def tune(monkeypatch, **seconds):
    monkeypatch.setattr(tuning, "_race", lambda runners, arrays: seconds)
    with tuning.tuning() as trials:
        steps(dense, X)
    return trials


def test_products_of_known_sizes_go_to_xnnpack():
    assert steps(dense, X) == ["xnnpack"]


def test_products_with_weights_that_change_stay_on_onnx_runtime():
    assert steps(lambda x, weights: raw.Relu(x @ weights), X, floats(256, 256) / 16) == ["onnxruntime"]


def test_an_embedding_before_them_goes_to_numpy():
    ids = np.arange(512, dtype=np.int32) % 7
    wide = lambda ids: dense(raw.GatherV2(floats(7, 256), ids, 0)) @ floats(256, 1024)  # noqa: E731
    assert steps(wide, ids) == ["GatherV2", "xnnpack"]


def test_open_sizes_and_work_outside_its_kernels_stay_on_onnx_runtime():
    assert steps(dense, Fact(dtypes.float32, (None, 256))) == ["onnxruntime"]
    assert steps(lambda x: raw.Sin(dense(x)), X) == ["onnxruntime"]
    assert steps(lambda x: raw.SelectV2(x > 0, dense(x), x), X) == ["onnxruntime"]


def test_under_a_timeout_long_work_stays_where_it_can_be_stopped():
    long = Fact(dtypes.float32, (200_000, 256))
    assert steps(dense, long) == ["xnnpack"]
    with Step(timeout=600):
        assert steps(dense, long) == ["onnxruntime"]
        assert steps(dense, X) == ["xnnpack"]


def test_without_the_extra_there_is_only_onnx_runtime(monkeypatch):
    monkeypatch.setattr(tuning, "has_xnnpack", lambda: False)
    assert steps(dense, X) == ["onnxruntime"]
    with pytest.raises(errors.FailedPreconditionError, match=r"tensorlet\[xnnpack\]"), tuning.tuning():
        pass


def test_tuning_times_both_engines_and_its_winner_is_used():
    with tuning.tuning() as trials:
        steps(dense, X)
    (trial,) = trials
    assert sorted(trial.seconds) == ["onnxruntime", "xnnpack"]
    assert trial.is_remembered
    assert steps(dense, X) == [trial.winner]


def test_a_winner_holds_for_other_weights_but_not_for_other_sizes_or_threads(monkeypatch):
    tune(monkeypatch, onnxruntime=1.0, xnnpack=2.0)
    assert steps(lambda x: dense(x, 2.0), X) == ["onnxruntime"]
    assert steps(dense, X[:32]) == steps(dense, X, threads=997) == ["xnnpack"]


def test_a_narrow_lead_does_not_overrule_the_rules(monkeypatch):
    assert tune(monkeypatch, onnxruntime=0.99, xnnpack=1.0)[0].winner == "xnnpack"


@pytest.mark.parametrize("content", [b"", b"\xff{", b"[]", b'{"winner": ["xla"]}', b"[" * 100_000], ids=len)
def test_a_damaged_entry_is_passed_over(monkeypatch, cache, content):
    tune(monkeypatch, onnxruntime=1.0, xnnpack=2.0)
    (entry,) = cache.iterdir()
    entry.write_bytes(content)
    assert steps(dense, X) == ["xnnpack"]


def test_tuning_says_when_it_cannot_remember(monkeypatch, cache):
    cache.write_text("a file in the folder's place")
    assert not tune(monkeypatch, onnxruntime=1.0, xnnpack=2.0)[0].is_remembered
    monkeypatch.setenv("TENSORLET_CACHE_DIR", "")
    assert not tune(monkeypatch, onnxruntime=1.0, xnnpack=2.0)[0].is_remembered
    assert steps(dense, X) == ["xnnpack"]
