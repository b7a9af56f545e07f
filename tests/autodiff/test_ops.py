"""Every op's samples through the tape: against TensorFlow, against finite differences, and to second order."""

import numpy as np
import pytest
from tensorflow.python.framework import ops as their_registry

import tensorlet as tl
from tensorlet.core import registry
from tensorlet.core.apply import emit
from tests.ops.samples import ENTRIES
from tests.ops.test_gradients import continuous, their_gradients
from tests.ops.test_kernels import accepted
from tests.support import oracle
from tests.support.shared import shared


def tensorflow_differentiates(name):
    try:
        return their_registry._gradient_registry.lookup(name) is not None
    except LookupError:
        return False


DIFFERENTIABLE = [name for name in sorted(ENTRIES) if tensorflow_differentiates(name)]

DIFFERS_FROM_TENSORFLOW = dict.fromkeys(
    ("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3"),
    "in training, TensorFlow takes the saved statistics as functions of x, and we take them as inputs",
)
# These follow TensorFlow, whose gradient is not the slope of every output in every direction.
NOT_A_PLAIN_SLOPE = {
    "Cholesky": "the gradient is made symmetric",
    "SoftmaxCrossEntropyWithLogits": "the labels are taken to sum to 1",
    "TensorScatterUpdate": "an update that a repeated index overwrites still gets a gradient",
    **dict.fromkeys(("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"), "the statistics pass no gradient"),
    **dict.fromkeys(("ImageProjectiveTransformV2", "ImageProjectiveTransformV3"), "it is the inverse transform"),
}


def ops_except(failing):
    marks = {name: pytest.mark.xfail(reason=reason) for name, reason in failing.items()}
    return [pytest.param(name, marks=marks.get(name, ())) for name in DIFFERENTIABLE]


def usable(name):
    """Each case with finite inputs of at least single precision, with random gradients for its outputs."""
    rng = np.random.default_rng(0)
    for case, inputs, attrs, arrays in accepted(name, None):
        values = [tensor.numpy() for tensor in inputs if continuous(tensor)]
        is_sound = values and all(v.dtype.itemsize >= 4 and np.isfinite(v).all() for v in values)
        if is_sound and any(array.dtype.kind in "fc" for array in arrays):
            yield case, inputs, attrs, [np.asarray(rng.uniform(-1, 1, a.shape)).astype(a.dtype) for a in arrays]


def pull(name, inputs, attrs, upstream):
    with tl.GradientTape() as tape:
        tape.watch(inputs)
        outputs = emit(registry.lookup(name), inputs, attrs)
    pairs = [(y, oracle.host_tensor(seed)) for y, seed in zip(outputs, upstream, strict=True) if continuous(y)]
    targets, seeds = zip(*pairs, strict=True)
    return list(map(tl.convert_to_tensor, tape.gradient(targets, inputs, seeds, "zero")))


@pytest.mark.parametrize("name", ops_except(DIFFERS_FROM_TENSORFLOW))
def test_the_tape_gives_tensorflows_gradient(name):
    for case, inputs, attrs, upstream in usable(name):
        if expected := their_gradients(name, case, upstream):
            for got, wanted in zip(pull(name, inputs, attrs, upstream), expected, strict=True):
                if wanted is not None:
                    oracle.assert_same_array(got.numpy(), wanted, 5 * (case.tolerance or 2e-5), f"{case}")


def dot(tensors, weights):
    return sum(np.sum(np.asarray(t, float) * w) for t, w in zip(tensors, weights, strict=True) if continuous(t))


def assert_slope(function, inputs, grads, note):
    """Compares the slope along a random direction, wherever steps of two sizes agree that there is one."""
    rng = np.random.default_rng(1)
    directions = [rng.uniform(-1, 1, x.shape) for x in inputs]

    def moved(step):
        pairs = zip(inputs, directions, strict=True)
        return function(
            [tl.constant((x.numpy() + step * d).astype(x.dtype.numpy)) if continuous(x) else x for x, d in pairs]
        )

    with np.errstate(all="ignore"):
        far_left, left, centre, right, far_right = (moved(step * 2e-3) for step in range(-2, 3))
        slope, wide = (right - left) / 4e-3, (far_right - far_left) / 8e-3
        kink = (right + left - 2 * centre) / 2e-3 - (far_right + far_left - 2 * centre) / 8e-3
    bound = 1e-2 * (1 + abs(slope))
    if abs(slope - wide) < bound / 4 and abs(kink) < bound / 4:
        assert dot(grads, directions) == pytest.approx(slope, abs=bound + 1e-4 * abs(centre)), note


def smooth(name):
    for case, inputs, attrs, upstream in usable(name):
        is_real = not any(x.dtype.is_complex for x in inputs) and all(u.dtype.kind != "c" for u in upstream)
        if case.smooth and is_real and all(u.dtype.itemsize >= 4 for u in upstream if u.dtype.kind == "f"):
            yield case, inputs, attrs, upstream


@pytest.mark.parametrize("name", ops_except(NOT_A_PLAIN_SLOPE))
def test_the_gradient_matches_finite_differences(name):
    for case, inputs, attrs, upstream in smooth(name):
        if expected := their_gradients(name, case, upstream):
            # Only the inputs that TensorFlow differentiates move.
            free = [index for index, grad in enumerate(expected) if grad is not None]

            def weighted(moved, inputs=inputs, attrs=attrs, upstream=upstream, free=free):
                given = [moved[free.index(i)] if i in free else x for i, x in enumerate(inputs)]
                return dot(emit(registry.lookup(name), given, attrs), upstream)

            grads = pull(name, inputs, attrs, upstream)
            assert_slope(weighted, [inputs[i] for i in free], [grads[i] for i in free], f"{case}")


SECOND_ORDER = (
    "AvgPool BatchMatMulV2 BiasAdd ConcatV2 Conv2D DepthwiseConv2dNative Einsum Elu Erf Exp GatherV2 Log LogSoftmax "
    "MatMul MaxPool Mean Mul Pow RealDiv Relu Rsqrt Selu Sigmoid Softmax Softplus SparseSoftmaxCrossEntropyWithLogits "
    "Sqrt SquaredDifference StridedSlice Sum Tanh"
)


@pytest.mark.parametrize("name", SECOND_ORDER.split())
def test_the_second_order_matches_finite_differences(name):
    for case, inputs, attrs, upstream in smooth(name):
        if name == "MaxPool" and (
            attrs["padding"] == "EXPLICIT" or attrs["ksize"][attrs["data_format"].index("C")] > 1
        ):
            continue  # TensorFlow's backward ops take neither explicit padding nor a pool over channels.

        def squares(given, attrs=attrs, upstream=upstream):
            return tl.add_n(
                [tl.cast(tl.reduce_sum(g * g), tl.float64) for g in pull(name, given, attrs, upstream) if continuous(g)]
            )

        with tl.GradientTape() as tape:
            tape.watch(inputs)
            total = squares(inputs)
        grads = list(map(tl.convert_to_tensor, tape.gradient(total, inputs, unconnected_gradients="zero")))
        assert_slope(lambda given: float(squares(given)), inputs, grads, f"{case}")


def test_every_listed_op_that_tensorflow_differentiates_has_a_gradient():
    words = shared("ops.txt").read_text().split()
    ops = [op for op in map(registry.find, words) if op and tensorflow_differentiates(op.name)]
    assert len(ops) > 100
    lacking = {
        op.name for op in ops if not (op.gradient or op.function_attrs or (op.decomposition and not op.stateful))
    }
    # Loading turns TF1's frames and tensor arrays into If, While and lists, before anything is differentiated.
    rewritten = {"Enter", "Exit", "LoopCond", "Merge", "NextIteration", "Switch"}
    rewritten |= {f"Ref{name}" for name in rewritten} | {name for name in lacking if name.startswith("TensorArray")}
    integer_valued = {"ArgMax", "ArgMin"}
    assert sorted(lacking - rewritten - integer_valued) == []
