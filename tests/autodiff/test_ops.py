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

# These follow TensorFlow, whose gradient is not the slope of every output in every direction.
NOT_A_PLAIN_SLOPE = {
    "Cholesky": "the gradient is made symmetric",
    **dict.fromkeys(
        ("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3"),
        "the saved statistics count as functions of x in training, and as constants otherwise",
    ),
    "SoftmaxCrossEntropyWithLogits": "the labels are taken to sum to 1",
    "StatelessParameterizedTruncatedNormal": "the bounds are taken to move with the mean and the stddev",
    "TensorScatterUpdate": "an update that a repeated index overwrites still gets a gradient",
    **dict.fromkeys(
        (name for name in DIFFERENTIABLE if name.startswith(("FakeQuant", "QuantizeAndDequantize"))),
        "the gradient passes straight through the rounding",
    ),
    **dict.fromkeys(("ImageProjectiveTransformV2", "ImageProjectiveTransformV3"), "it is the inverse transform"),
}
# For complex numbers these too follow TensorFlow, which leaves out a conjugate or takes a phase as fixed.
NO_COMPLEX_SLOPE = {"Cumprod", "EuclideanNorm", "LogMatrixDeterminant", "MulNoNan", "Sign", "SquaredDifference", "Svd"}
NO_COMPLEX_SLOPE |= {"Xdivy", "Xlog1py", "Xlogy"}
# The only outputs of these that pass a gradient on, as in TensorFlow.
MAIN_OUTPUTS = {"BlockLSTM": (1, 6), "CTCLoss": (0,), **{f"FusedBatchNorm{v}": (0,) for v in ("", "V2", "V3")}}
NO_SAMPLE = {
    # What TensorFlow registers for these raises an error or gives nothing.
    *("ArgMax", "ArgMin", "Ceil", "Floor", "FloorDiv", "PreventGradient", "Rint", "Round", "TruncateDiv"),
    *("SparseDenseCwiseAdd", "SparseSparseMaximum", "SparseSparseMinimum"),
    "RandomGamma",  # Each call draws anew. tests/ops/test_random.py has its gradient.
    "BlockLSTMV2",  # tests/ops/test_nn.py compares it with BlockLSTM.
    # These take or give handles, and are in test_handles.py.
    *("OptionalGetValue", "RaggedTensorFromVariant", "RaggedTensorToVariant"),
    *(name for name in DIFFERENTIABLE if name.startswith(("TensorList", "TensorMap", "Resource", "ReadVariable"))),
}


def ops_except(absent, failing):
    marks = {name: pytest.mark.xfail(reason=reason, raises=AssertionError) for name, reason in failing.items()}
    return [pytest.param(name, marks=marks.get(name, ())) for name in DIFFERENTIABLE if name not in absent]


def uniform(rng, shape, is_complex):
    real = np.asarray(rng.uniform(-1, 1, shape))
    return real + 1j * rng.uniform(-1, 1, shape) if is_complex else real


def assert_compared(name, compare):
    """Draws samples until `compare(seed)` has made a comparison, as one draw may hold only integers or kinks."""
    if not any(map(compare, (None, *range(1, 30)))):
        pytest.fail(f"no sample of {name} was compared")


def usable(name, seed):
    """Each case with finite inputs of at least single precision, with random gradients for its outputs."""
    rng = np.random.default_rng(0)
    for case, inputs, attrs, arrays in accepted(name, seed):
        values = [tensor.numpy() for tensor in inputs if continuous(tensor)]
        is_sound = values and all(v.dtype.itemsize >= 4 and np.isfinite(v).all() for v in values)
        if is_sound and any(array.dtype.kind in "fc" for array in arrays):
            yield (
                case,
                inputs,
                attrs,
                [np.asarray(uniform(rng, a.shape, a.dtype.kind == "c")).astype(a.dtype) for a in arrays],
            )


def pull(name, inputs, attrs, upstream):
    with tl.GradientTape() as tape:
        tape.watch(inputs)
        outputs = emit(registry.lookup(name), inputs, attrs)
    pairs = [(y, oracle.host_tensor(seed)) for y, seed in zip(outputs, upstream, strict=True) if continuous(y)]
    targets, seeds = zip(*pairs, strict=True)
    return list(map(tl.convert_to_tensor, tape.gradient(targets, inputs, seeds, "zero")))


@pytest.mark.parametrize("name", [name for name in DIFFERENTIABLE if name not in NO_SAMPLE])
def test_the_tape_gives_tensorflows_gradient(name):
    def compare(seed):
        count = 0
        for case, inputs, attrs, upstream in usable(name, seed):
            if expected := their_gradients(name, case, upstream):
                for got, wanted in zip(pull(name, inputs, attrs, upstream), expected, strict=True):
                    if wanted is not None:
                        oracle.assert_same_array(got.numpy(), wanted, 5 * (case.tolerance or 2e-5), f"{case}")
                        count += 1
        return count

    assert_compared(name, compare)


def dot(tensors, weights):
    pairs = zip(tensors, weights, strict=True)
    return sum(np.sum(np.asarray(t, complex) * np.conj(w)).real for t, w in pairs if continuous(t))


def assert_slope(function, inputs, grads, note):
    """Compares the slope along a random direction, wherever steps of two sizes agree that there is one; says if so."""
    rng = np.random.default_rng(1)
    directions = [uniform(rng, x.shape, x.dtype.is_complex) for x in inputs]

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
    if has_slope := abs(slope - wide) < bound / 4 and abs(kink) < bound / 4:
        assert dot(grads, directions) == pytest.approx(slope, abs=bound + 1e-4 * abs(centre)), note
    return has_slope


def smooth(name, seed):
    """The smooth cases. If there are none, the others: away from their kinks they have slopes too."""
    cases = [
        (
            case,
            inputs,
            attrs,
            [u if i in MAIN_OUTPUTS.get(name, [i]) else np.zeros_like(u) for i, u in enumerate(upstream)],
        )
        for case, inputs, attrs, upstream in usable(name, seed)
        if all(u.dtype.itemsize >= 4 for u in upstream if u.dtype.kind == "f")
        and not (name in NO_COMPLEX_SLOPE and any(x.dtype.is_complex for x in inputs))
    ]
    return [found for found in cases if found[0].smooth] or cases


# MaxPool3DGrad finds the maxima by comparing two of its inputs, so no step may move those.
@pytest.mark.parametrize("name", ops_except(NO_SAMPLE | {"MaxPool3DGrad"}, NOT_A_PLAIN_SLOPE))
def test_the_gradient_matches_finite_differences(name):
    def compare_case(case, inputs, attrs, upstream):
        # Only the inputs that TensorFlow differentiates move.
        expected = their_gradients(name, case, upstream) or []
        free = [index for index, grad in enumerate(expected) if grad is not None]
        if name.startswith("MaxPool") and "GradGrad" in name:
            # The pool's input and output must go on matching each other. A tie among the inputs is a kink.
            free = [2] if len(np.unique(x := inputs[0].numpy())) == x.size else []
        if not free:
            return False

        def weighted(moved):
            given = [moved[free.index(i)] if i in free else x for i, x in enumerate(inputs)]
            return dot(emit(registry.lookup(name), given, attrs), upstream)

        grads = pull(name, inputs, attrs, upstream)
        return assert_slope(weighted, [inputs[i] for i in free], [grads[i] for i in free], f"{case}")

    assert_compared(name, lambda seed: sum(compare_case(*found) for found in smooth(name, seed)))


SECOND_ORDER = (
    "AvgPool BatchMatMulV2 BiasAdd ConcatV2 Conv2D DepthwiseConv2dNative Einsum Elu Erf Exp FusedBatchNormV3 "
    "GatherV2 Log LogSoftmax MatMul MaxPool Mean Mul Pow RealDiv Relu Rsqrt Selu Sigmoid Softmax Softplus "
    "SparseSoftmaxCrossEntropyWithLogits Sqrt SquaredDifference StridedSlice Sum Tanh"
)


@pytest.mark.parametrize("name", SECOND_ORDER.split())
def test_the_second_order_matches_finite_differences(name):
    def compare_case(case, inputs, attrs, upstream):
        if name == "MaxPool" and (
            attrs["padding"] == "EXPLICIT" or attrs["ksize"][attrs["data_format"].index("C")] > 1
        ):
            return False  # TensorFlow's backward ops take neither explicit padding nor a pool over channels.
        if any(x.dtype.is_complex for x in inputs):
            return False  # The sum of squares below would not be real.

        def squares(given):
            return tl.add_n(
                [tl.cast(tl.reduce_sum(g * g), tl.float64) for g in pull(name, given, attrs, upstream) if continuous(g)]
            )

        with tl.GradientTape() as tape:
            tape.watch(inputs)
            total = squares(inputs)
        grads = list(map(tl.convert_to_tensor, tape.gradient(total, inputs, unconnected_gradients="zero")))
        return assert_slope(lambda given: float(squares(given)), inputs, grads, f"{case}")

    assert_compared(name, lambda seed: sum(compare_case(*found) for found in smooth(name, seed)))


def test_every_listed_op_that_tensorflow_differentiates_has_a_gradient():
    words = [word for name in ("ops.txt", "more_ops.txt") for word in shared(name).read_text().split()]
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
