"""Every NumPy kernel against TensorFlow on NaN, infinities, denormals and empty axes, and on long sums.

The tables name the cases in which TensorFlow is no oracle. docs/limits.md has a row for each kind.
"""

import numpy as np
import pytest

from tensorlet.core import registry
from tests.ops.samples import ENTRIES, Case
from tests.support import hard_inputs, long_sums, oracle

PURE = [name for name in sorted(ENTRIES) if not registry.lookup(name).stateful]
NAN, INFINITIES = ("nan",), ("inf", "-inf")
NOT_FINITE = NAN + INFINITIES


def named(*prefixes):
    return [name for name in PURE if name.startswith(prefixes)]


SINGULAR = ("BandedTriangularSolve", "MatrixLogarithm", "MatrixSquareRoot", "TridiagonalSolve")
# Each entry has the values, the input that holds them (None for any), and the ops.
UNSPECIFIED = [
    # TensorFlow compares with NaN, so what comes out depends on where it lies, and on the width of the CPU's vectors.
    (NAN, 0, ("CumulativeLogsumexp", "Lu", "MaxPool3D", "NthElement", "RGBToHSV", "TopKV2")),
    (NAN, 0, ("ApproxTopK", "FractionalMaxPoolGrad")),
    (NAN, 0, ("SparseReduceMax", "SparseReduceMaxSparse", *named("QuantizeAndDequantize"))),
    (NOT_FINITE, None, ("AdjustHue", "AdjustSaturation", "CTCBeamSearchDecoder")),
    # It multiplies zeros that are no part of the sum, such as those between strides, by the value.
    (NOT_FINITE, None, ("Conv3DBackpropFilterV2", "Conv3DBackpropInputV2", "LRN", "LRNGrad")),
    (NOT_FINITE, 1, ("DepthwiseConv2dNativeBackpropInput",)),
    # The order of the steps decides between an infinity and NaN.
    (INFINITIES, None, ("AudioSpectrogram", "Cholesky", "MatrixInverse", "MatrixSolveLs", "Qr", *named("RFFT"))),
    (NOT_FINITE, None, ("Eig", "MatrixLogarithm", "MatrixSquareRoot", "SelfAdjointEigV2", "Svd")),
    (INFINITIES, None, ("TridiagonalSolve",)),
    # A row is no longer sorted, or a box, a transform or a range has no meaning. TensorFlow may crash.
    (NOT_FINITE, 0, ("LowerBound", "UpperBound", *named("NonMaxSuppression"))),
    (NOT_FINITE, 1, ("CropAndResizeGradImage", *named("ImageProjectiveTransform"))),
    (NOT_FINITE, 2, ("CropAndResizeGradBoxes",)),
    (INFINITIES, 2, ("FakeQuantWithMinMaxVarsGradient", "FakeQuantWithMinMaxVarsPerChannelGradient")),
    (INFINITIES, 3, ("FakeQuantWithMinMaxVarsGradient", "FakeQuantWithMinMaxVarsPerChannelGradient")),
    # The C library's functions misread a denormal while it counts as zero. TensorFlow calls them only for the last
    # few elements of a tensor.
    (("denormal",), None, ("Cholesky", "FloorMod", "Lgamma", "Log", "Pow", "Xlogy")),
    (("denormal",), None, ("Expint", *named("BesselY"))),
    # No sample is ever accepted, and TensorFlow does not return.
    (NOT_FINITE, None, ("StatelessRandomBinomial", "StatelessRandomPoisson")),
    # It is only passed on.
    (("denormal",), None, ("ScalarSummary",)),
    # The matrix is then singular.
    (("denormal",), 0, SINGULAR),
    # All the scores then tie.
    (("denormal",), None, ("CTCBeamSearchDecoder", "CombinedNonMaxSuppression")),
]


def is_finite(array):
    return not hard_inputs.is_float(array) or np.isfinite(array).all()


def is_specified(name, case, outputs):
    """Nor are infinite complex numbers, which TensorFlow's vector and scalar code multiply in different ways."""
    if case.value != "nan" and oracle.flat(case.inputs)[case.index].dtype.kind == "c":
        is_sound = name not in SINGULAR and not isinstance(outputs, oracle.Refusal) and is_finite(outputs[0])
        return case.value == "denormal" and is_sound
    return not any(case.value in values and at in (None, case.index) and name in ops for values, at, ops in UNSPECIFIED)


@pytest.mark.parametrize("name", PURE)
def test_special_values_give_tensorflows_result(name):
    for case in hard_inputs.with_special_values(name):
        got = oracle.ours(name, case)
        if is_specified(name, case, got):
            oracle.assert_same_outcome(got, oracle.theirs(name, case), case)


WORK_ON_BITS = {"Bitcast", "NextAfter", "TruncateMod"}


@pytest.mark.parametrize("name", sorted(set(PURE) - WORK_ON_BITS))
def test_no_result_underflows_to_a_denormal(name):
    for case in hard_inputs.with_tiny_values(name):
        got = oracle.ours(name, case)
        if not isinstance(got, oracle.Refusal):
            wide = [x for x in got if hard_inputs.is_float(x) and x.itemsize > 2]
            assert not any(hard_inputs.is_denormal(x).any() for x in wide), case


EDGES = (0, -0.0, 1, -1, 0.5, 2, 3, -2.25, 20, np.inf, -np.inf, np.nan)
POINTWISE = [
    name
    for name in PURE
    if (op := registry.lookup(name)).tags & registry.Tag.POINTWISE
    and name != "BesselY1"  # At zero, TensorFlow's vector code gives NaN, and its scalar code an infinity.
    and not op.has_list_inputs
    and {arg.type_attr for arg in op.signature.inputs} == {"T"}
    and not isinstance(oracle.ours(name, Case(*[1.0] * len(op.signature.inputs))), oracle.Refusal)
]


@pytest.mark.parametrize("name", POINTWISE)
def test_pointwise_ops_agree_on_every_combination_of_edge_values(name):
    grid = np.meshgrid(*[np.float32(EDGES)] * len(registry.lookup(name).signature.inputs))
    case = Case(*grid, tolerance=1e-4)
    oracle.assert_same_outcome(oracle.ours(name, case), oracle.theirs(name, case), case)


# TensorFlow does not check that these ops' shapes fit each other: it reads past an input, or crashes.
UNCHECKED = {
    *named("AvgPoolGrad", "AvgPool3DGrad", "BlockLSTMGrad", "Fused", "Inplace", "LSTMBlockCell", "CropAndResizeGrad"),
    *named("Fast", "TFText>", "SplitMerge", "TokenizerFromLogits", "UnicodeScriptTokenize", "WhitespaceTokenize"),
    *("Conv", "FractionalAvgPoolGrad", "FractionalMaxPoolGrad"),
    *("CTCLoss", "Conv2D", "Einsum", "RaggedCross", "SerializeSparse", "SparseAddGrad", "SparseSliceGrad"),
    *("InvGrad", "ReciprocalGrad", "RsqrtGrad", "SigmoidGrad", "SqrtGrad", "TanhGrad"),
}
# Given an empty input, TensorFlow returns memory that it never set, fails inside, or crashes. The result is zeros.
UNSET = {
    *named("RFFT", "IRFFT", "BlockLSTMGrad"),
    *("Conv2DBackpropFilter", "Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropFilter"),
    *("Dilation2DBackpropInput", "DepthwiseConv2dNativeBackpropInput", "MatrixSolveLs"),
    *(f"SparseSegment{kind}Grad" for kind in ("Sum", "Mean", "SqrtN")),
}


@pytest.mark.parametrize("name", PURE)
def test_empty_axes_give_tensorflows_result_or_error_code(name):
    for case in hard_inputs.with_empty_axes(name):
        got = oracle.ours(name, case)
        if isinstance(got, oracle.Refusal):
            if name in UNCHECKED:
                continue
        elif name in UNSET:
            assert not any(output.any() for output in got), case
            continue
        if name.startswith("FusedBatchNorm"):
            case.canonical = lambda outputs: outputs[:1]  # It leaves some statistics of no values unset.
        oracle.assert_same_outcome(got, oracle.theirs(name, case), case)


# TensorFlow adds these in one running sum. Its numbers are then ours too, though they drift from float64's.
RUNNING_SUMS = {"Cumsum", "SegmentMean", "SegmentSum", "UnsortedSegmentSum"}


@pytest.mark.parametrize("name", sorted(long_sums.ENTRIES))
def test_long_sums_are_near_float64s(name):
    for case in long_sums.long_cases(name):
        got = oracle.ours(name, case)
        if name in RUNNING_SUMS:
            oracle.assert_same_outcome(got, oracle.theirs(name, case), case)
        else:
            assert max(long_sums.relative_errors(got, long_sums.exact_outputs(name, case))) < long_sums.TOLERANCE, case
