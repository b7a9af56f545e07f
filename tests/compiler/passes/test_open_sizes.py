import pytest

import tensorlet as tl
from tests.support.plans import Compiled, random_floats


@pytest.mark.parametrize("backend", ["native", "onnxruntime"])
@pytest.mark.parametrize("dtype", [tl.float16, tl.bfloat16])
def test_an_open_batch_of_half_precision_can_be_measured(backend, dtype):
    rows = random_floats(3, 4).astype(dtype.numpy)
    Compiled(lambda x: tl.shape(tl.cast(x, tl.float32) * 2), rows, shapes=[(None, 4)], backend=backend).check()
