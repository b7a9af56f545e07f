import importlib
from typing import Optional

import pytest

import tensorlet as tl
import tensorlet.compat as tf


def test_a_name_is_the_object_of_tensorlet_under_each_of_its_aliases():
    assert tf.math.log is tf.compat.v1.log is tf.compat.v2.math.log is tl.math.log
    assert importlib.import_module("tensorlet.compat.v1").log is tl.math.log
    assert importlib.import_module("tensorlet.compat.nn") is tf.nn
    assert tf.saved_model.SERVING == "serve"
    assert tf.newaxis is None


@pytest.mark.parametrize("name", ["Session", "placeholder", "contrib", "load", "gfile", "log", "__wrapped__"])
def test_a_name_that_tensorflow_lacks_is_absent(name):
    assert not hasattr(tf, name)
    assert name not in dir(tf)
    with pytest.raises(ImportError):
        importlib.import_module(f"tensorlet.compat.{name}")


def test_a_missing_name_can_be_mentioned_and_refuses_when_it_is_used():
    class Child(tf.distribute.TPUStrategy):
        mode = tf.estimator.ModeKeys.TRAIN

    @tf.experimental.dispatch_for_api(tf.add, {"x": Child})
    def decorated(x: Optional[tf.tpu.XLAOptions], y: tf.tpu.XLAOptions | None): ...  # noqa: UP045

    assert not isinstance(1, tf.tpu.XLAOptions)
    for use, name in [(Child, "TPUStrategy"), (decorated, "dispatch_for_api"), (tf.tpu.XLAOptions, "tf.tpu.XLAOp")]:
        with pytest.raises(tf.errors.UnimplementedError, match=name):
            use()
