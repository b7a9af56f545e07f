import inspect
import runpy
from pathlib import Path

import pytest
import tensorflow as tf

import tensorlet as tl


def test_every_function_takes_tensorflows_keywords():
    shared = [name for name in dir(tl.raw_ops) if hasattr(tf.raw_ops, name)]
    assert len(shared) > 500
    for name in shared:
        ours, theirs = (inspect.signature(getattr(module, name)).parameters for module in (tl.raw_ops, tf.raw_ops))
        assert set(ours) == set(theirs), name


def test_renamed_arguments_reach_the_op():
    x = tl.raw_ops.ExpandDims(input=[1, 2], axis=0, name="ignored")
    assert tl.raw_ops.Squeeze(input=x, axis=[0]).shape == (2,)
    assert int(tl.raw_ops.Sum(input=x, axis=[0, 1], keep_dims=None)) == 3


def test_several_outputs_have_names():
    assert tl.raw_ops.Unique(x=[5, 5, 7]).idx.numpy().tolist() == [0, 0, 1]


def test_an_unknown_op_is_a_missing_attribute():
    with pytest.raises(AttributeError, match="Frobnicate"):
        tl.raw_ops.Frobnicate()


def test_the_stub_for_editors_is_current():
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "build_raw_ops_stub.py"))
    assert script["STUB"].read_text() == script["text"](), "run scripts/build_raw_ops_stub.py"
