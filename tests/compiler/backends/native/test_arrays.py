"""Moves and reductions at sizes that reach their blocked, vector and threaded paths."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorlet.core import errors
from tensorlet.core.apply import apply, raw
from tests.compiler.backends.native.support import assert_matches_numpy, kernels_of, numbers, run_natively

many = settings(max_examples=60)


@st.composite
def tensors(draw, dtypes=(np.float32, np.float32, np.uint8, np.int16, np.int64, np.complex128)):
    sizes = draw(st.lists(st.sampled_from([1, 2, 3, 5, 8, 37, 64, 130, 5000]), min_size=1, max_size=5))
    while np.prod(sizes, dtype=float) > 400_000:
        sizes.remove(max(sizes))
    return numbers(tuple(sizes), draw(st.sampled_from(dtypes)))


def axes_of(x):
    return st.integers(0, x.ndim - 1)


@many
@given(tensors(), st.data())
def test_transposes(x, data):
    order = data.draw(st.permutations(range(x.ndim)))
    assert_matches_numpy(lambda x, order: raw.Transpose(x, order), x, np.array(order))


@many
@given(tensors(), st.data())
def test_slices_and_their_gradients(x, data):
    bounds = np.array([data.draw(st.slices(size)).indices(size) for size in x.shape]).T

    def python(x, *bounds):
        part = raw.StridedSlice(x, *bounds)
        return part, raw.StridedSliceGrad(np.array(x_shape), *bounds, part)

    x_shape = x.shape
    assert_matches_numpy(python, x, *bounds)


@many
@given(tensors(), st.data())
def test_joins_and_splits(x, data):
    axis = data.draw(axes_of(x))
    first = data.draw(st.integers(0, x.shape[axis]))

    def python(x):
        a, b = raw.SplitV(x, [first, -1], axis, num_split=2)
        return a, raw.ConcatV2([b, x, a], axis)

    assert_matches_numpy(python, x)


@many
@given(tensors(), st.data())
def test_pads_and_tiles(x, data):
    amounts = np.array([[data.draw(st.integers(0, min(size - 1, 3))) for _ in range(2)] for size in x.shape])
    times = [1] * x.ndim
    times[data.draw(axes_of(x))] = 3

    def python(x):
        mirrored = [raw.MirrorPad(x, amounts, mode=mode) for mode in ("REFLECT", "SYMMETRIC")]
        return *mirrored, raw.PadV2(x, amounts, 7), raw.Tile(x, times)

    assert_matches_numpy(python, x)


@many
@given(tensors(), st.data(), st.sampled_from([np.int32, np.int64]))
def test_gathers(x, data, dtype):
    axis = data.draw(axes_of(x))
    batch = data.draw(st.integers(0, axis))
    indices = abs(numbers((*x.shape[:batch], min(2 * x.shape[axis], 30)), dtype)) % x.shape[axis]
    assert_matches_numpy(lambda x, indices: raw.GatherV2(x, indices, axis, batch_dims=batch), x, indices)


@settings(max_examples=120)
@given(tensors((np.float32, np.float64, np.int32)), st.data(), st.sampled_from(["Sum", "Max", "Min"]), st.booleans())
def test_reductions(x, data, op, keep_dims):
    axes = data.draw(st.lists(axes_of(x), unique=True, min_size=1))
    # Sums of small whole numbers are exact in any order.
    x = numbers(x.shape, x.dtype, awkward=True) if op != "Sum" else np.round(x * 4)
    assert_matches_numpy(lambda x: apply(op, x, axes, keep_dims=keep_dims), x)


@many
@given(tensors((np.float32, np.float64)), st.data(), st.sampled_from(["Sum", "Max"]), st.booleans())
def test_reductions_of_elementwise_ops(x, data, op, keeps_terms):
    axes = data.draw(st.lists(axes_of(x), unique=True, min_size=1))

    def python(x, row):
        terms = raw.Relu(shifted := x - row) * x
        return apply(op, terms, axes), shifted, *[terms] * keeps_terms

    assert_matches_numpy(python, np.round(x), np.round(numbers(x.shape[-1:], x.dtype)))


def test_a_variance_is_two_passes():
    variance = lambda x: raw.Mean(raw.SquaredDifference(x, raw.Mean(x, 0)), 0)  # noqa: E731
    assert kernels_of(variance, numbers((900, 40))) == ["reduce", "reduce_pointwise"]
    assert_matches_numpy(variance, numbers((900, 40)), tolerance=1e-6)


@pytest.mark.parametrize("width", [1, 7, 8, 100, 513, 70_000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_softmax_and_layer_norm(width, dtype):
    x, scale = numbers((200_000 // width, width), dtype) * 5, numbers((width,), dtype)
    tolerance = 50 * np.finfo(dtype).eps
    assert_matches_numpy(lambda x: (raw.Softmax(x), raw.LogSoftmax(x)), x, tolerance=tolerance)
    assert_matches_numpy(lambda x, s: raw._TlLayerNorm(x, s, s, epsilon=0.5), x, scale, tolerance=tolerance)


def test_a_large_view_of_an_input_is_not_copied():
    x = numbers((100, 100))
    [y] = run_natively(lambda x: raw.Reshape(x, [-1]), x)
    assert y.base is not None
    assert y.base.shape == x.shape


@many
@given(st.sampled_from([(0,), (1,), (700,), (3, 5)]), st.sampled_from([np.float32, np.uint8, np.int64]), st.data())
def test_gathered_rows_go_straight_into_a_concatenation(rows, dtype, data):
    widths = st.sampled_from([0, 1, 3, 16, 200])
    tables = [numbers((9, data.draw(widths)), dtype, seed=seed) for seed in range(2)]
    ids = [numbers(rows, kind, seed=seed) % 9 for seed, kind in enumerate([np.int32, np.int64])]
    plain, order = numbers((*rows, data.draw(widths)), dtype), data.draw(st.permutations(range(3)))

    def python(a, b, a_ids, b_ids, plain):
        parts = [raw.GatherV2(a, a_ids, 0), raw.GatherV2(b, b_ids, 0), plain]
        return raw.ConcatV2([parts[n] for n in order], -1)

    assert_matches_numpy(python, *tables, *ids, plain)


def test_only_gathers_of_rows_that_nothing_else_reads_join_a_concatenation():
    def python(table, ids, others):
        shared = raw.GatherV2(table, others, 0)
        return raw.ConcatV2([raw.GatherV2(table, ids, 0), shared, raw.GatherV2(table, ids, 1)], 1), shared

    arrays = numbers((4, 4)), np.array([3, 0, 0, 2]), np.array([1, 1, 2, 0])
    assert kernels_of(python, *arrays) == ["gather", "gather", "concat_gathered"]
    assert_matches_numpy(python, *arrays)


@pytest.mark.parametrize("ids", [[0, 4], [-1, 0], [0, 1, 2]])
def test_a_concatenation_of_gathers_refuses_bad_indices_and_sizes(ids):
    with pytest.raises(errors.InvalidArgumentError):
        run_natively(
            lambda table, ids, x: raw.ConcatV2([x, raw.GatherV2(table, ids, 0)], 1),
            numbers((4, 3)),
            np.array(ids),
            numbers((2, 3)),
        )
