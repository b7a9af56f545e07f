"""What the comparisons with TensorFlow cannot show of the elementwise ops and the reductions."""

import numpy as np
import pytest

import tensorlet as tl
from tensorlet.core import errors, registry
from tensorlet.core.apply import apply, convert, emit
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call
from tensorlet.core.replay import replay
from tensorlet.core.tracing import trace
from tests.ops.samples import Case
from tests.ops.test_kernels import accepted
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


@pytest.mark.parametrize("knows", ["nothing", "ranks", "ranks and indices"])
@pytest.mark.parametrize(
    "name",
    ["Mul", "SelectV2", "Sum", "Mean", "Max", "Prod", "TopKV2", "SegmentMean", "UnsortedSegmentMax", "NthElement"],
)
def test_gradient_is_the_same_when_shapes_are_unknown(name, knows):
    op = registry.lookup(name)
    for case, inputs, attrs, _ in accepted(name, None):
        if not attrs["T"].is_floating:
            continue

        def first_gradient(*tensors, attrs=attrs):
            outputs = emit(op, tensors, attrs)
            call = Call(op, tensors, attrs, outputs, [x.dtype.is_floating for x in tensors])
            grads = op.gradient.rule(call, outputs[0], *[None] * (len(outputs) - 1))
            return [convert(next(g for g in grads if g is not None) if isinstance(grads, list) else grads)]

        def vague(x):
            if knows == "ranks and indices" and x.dtype.is_integer:
                return x.fact
            return Fact(x.dtype, None if knows == "nothing" else (None,) * x.ndim)

        with oracle.numpy_mode():
            function, _, _ = trace(first_gradient, [vague(x) for x in inputs])
            [got], [expected] = replay(function, inputs), first_gradient(*inputs)
        oracle.assert_same_array(got.numpy(), expected.numpy(), note=repr(case))


@pytest.mark.parametrize("padding", [0.1, 0.9])
def test_long_batches_of_strings_are_compared_by_content(padding):
    pad = b"<pad>"
    choices = np.array([pad, bytes(bytearray(pad)), b"word", b""], object)
    words = np.random.default_rng(0).choice(choices, (50, 60), p=[padding, *[(1 - padding) / 3] * 3]).T
    np.testing.assert_array_equal(tl.equal(words, pad), words.astype("S") == pad)
    np.testing.assert_array_equal(tl.not_equal(words, pad), words.astype("S") != pad)


def test_approximate_top_k_is_exact_along_any_axis_and_for_the_least():
    """TensorFlow's CPU kernel takes only the greatest along the last axis."""
    x = np.random.default_rng(0).normal(size=(2, 7, 3)).astype(np.float32)
    values, places = oracle.ours("ApproxTopK", Case(x, k=2, reduction_dimension=1, is_max_k=False))
    np.testing.assert_array_equal(values, np.sort(x, 1)[:, :2])
    np.testing.assert_array_equal(places, np.argsort(x, 1)[:, :2])
