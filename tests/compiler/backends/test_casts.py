import numpy as np
import pytest
import tensorflow as tf

import tensorlet as tl
from tests.support.engines import compiled

NARROW = ["uint8", "int8", "uint16", "int16"]
VALUES = [-1e10, -4e4, -300, -128.5, -1.5, -0.5, 3.7, 127.5, 200, 255.5, 300, 3e4, 3e9, np.nan, np.inf, -np.inf]


@pytest.mark.parametrize("backend", ["numpy", "native", "onnxruntime", "xla"])
@pytest.mark.parametrize("source", [tl.float32, tl.float64, tl.float16, tl.bfloat16], ids=str)
def test_floats_saturate_in_narrow_integers_as_in_tensorflows_vector_loops(backend, source):
    with np.errstate(over="ignore"):
        x = np.tile(VALUES, 4).astype(source.numpy)
    results = compiled(lambda x: [tl.cast(x, target) for target in NARROW], backend, x).run(x)
    for result, target in zip(results, NARROW, strict=True):
        np.testing.assert_array_equal(result, tf.cast(x, target).numpy(), strict=True)


@pytest.mark.parametrize("backend", ["numpy", "native", "onnxruntime", "xla"])
def test_integers_wrap_around_in_narrow_ones(backend):
    x = np.tile(np.int32([-70000, -1, 300, 70000]), 16)
    results = compiled(lambda x: [tl.cast(x, target) for target in NARROW], backend, x).run(x)
    for result, target in zip(results, NARROW, strict=True):
        np.testing.assert_array_equal(result, tf.cast(x, target).numpy(), strict=True)
