"""What the comparisons with TensorFlow cannot show of the elementwise ops and the reductions."""

import numpy as np
import pytest

from tensorlet.core import errors
from tensorlet.core.apply import apply
from tests.ops.samples import Case
from tests.support import oracle


def test_the_first_top_k_op_still_runs_though_tensorflow_lost_its_kernel():
    values, places = oracle.ours("TopK", Case((1.0, 3.0, 2.0, 3.0), k=3))
    assert (values.tolist(), places.tolist()) == ([3, 3, 2], [1, 3, 2])


@pytest.mark.parametrize("name", ["TruncateDiv", "TruncateMod"])
def test_truncating_integer_division_by_zero_is_refused(name):
    with oracle.numpy_mode(), pytest.raises(errors.InvalidArgumentError, match="division by zero"):
        apply(name, [7, -7], [2, 0])


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("UnsortedSegmentSum", (np.ones((1, 99), np.float32), [0], 2**31 - 1)),
        ("SegmentSum", (np.ones(1, np.float32), np.int64([2**50]))),
        ("DenseBincount", (np.int64([1]), np.int64(2**50), np.float32([]))),
    ],
)
def test_a_huge_result_is_refused_before_it_is_allocated(name, inputs):
    with oracle.numpy_mode(), pytest.raises(errors.ResourceExhaustedError, match="TENSORLET_MAX_TENSOR_BYTES"):
        apply(name, *inputs)
