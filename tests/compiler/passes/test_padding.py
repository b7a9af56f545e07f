from unittest import mock

import numpy as np
import pytest

import tensorlet as tl
from tensorlet.compiler import passes
from tests.support.encoders import EMBEDDING, MASKINGS, POOLINGS, WIDTH, WORDS, dense, encoder, floats, layer
from tests.support.plans import Compiled, random_floats

MASK = (np.arange(7) < [[7], [2], [4]]).astype(np.int32)
IDS = MASK * np.random.default_rng(0).integers(1, WORDS, MASK.shape, np.int32)
OPEN = [(None, None)] * 2


def compiled(python, shapes=OPEN):
    return Compiled(python, IDS, MASK, shapes=shapes, backend="native")


def packed_products(compiled):
    """Queries, keys and values are one product here. So a layer has four, and the last at least one."""
    packed = {}
    for node in compiled.plan.program.body.nodes:
        if node.op == "_TlPackTokens" or (node.op != "_TlUnpackTokens" and any(x in packed for x, _ in node.inputs)):
            packed[node.name] = node.op
    return list(packed.values()).count("BatchMatMulV2")


def batches():
    """Padding on either side, holes, and sequences that are all padding."""
    rng = np.random.default_rng(1)
    yield from [(IDS, MASK), (IDS, MASK[:, ::-1]), (IDS, MASK * 0), (IDS, MASK * 0 + 1)]
    for _ in range(8):
        shape = rng.integers(1, 5), rng.integers(1, 12)
        yield rng.integers(0, WORDS, shape, np.int32), (rng.random(shape) < rng.random()).astype(np.int32)


def assert_no_bit_changes(python, *more_batches):
    packed = compiled(python)
    with mock.patch.object(passes, "skip_padding", lambda program: program):
        whole = compiled(python)
    for batch in (*batches(), *more_batches):
        np.testing.assert_array_equal(packed.plan.run(*batch), whole.plan.run(*batch))
    return packed


@pytest.mark.parametrize("pooling", POOLINGS)
@pytest.mark.parametrize("masking", MASKINGS)
def test_dense_layers_leave_out_the_padding_and_no_bit_changes(masking, pooling):
    packed = assert_no_bit_changes(encoder(MASKINGS[masking], POOLINGS[pooling])).check()
    assert packed.is_one_region
    assert packed_products(packed) >= 5


@pytest.mark.parametrize(("filler", "is_packed"), [(0.0, True), (0.5, False)])
def test_hidden_weights_may_be_set_to_zero_after_the_softmax(filler, is_packed):
    def python(ids, mask):
        x, seen = tl.gather(EMBEDDING, ids), mask[:, None, None] != 0
        return layer(x, lambda s: tl.where(seen, s, -1e9), weighing=lambda w: tl.where(seen, w, filler))[:, 0]

    assert bool(assert_no_bit_changes(python).ops["_TlPackTokens"]) == is_packed


@pytest.mark.parametrize(
    ("weights", "is_packed"),
    [
        (lambda x, m: floats(tl.broadcast_to(m[:, :, None], tl.shape(x))), True),
        (lambda x, m: tl.tile(floats(m)[:, :, None], [1, 1, WIDTH]), True),
        (lambda x, m: tl.tile(floats(m)[:, :1, None], [1, tl.shape(x)[1], WIDTH]), False),
    ],
)
def test_the_weights_of_a_sum_may_be_spread_over_the_features(weights, is_packed):
    packed = assert_no_bit_changes(encoder(pooling=lambda x, m: tl.reduce_sum(x * weights(x, m), 1)))
    assert bool(packed.ops["_TlPackTokens"]) == is_packed


@pytest.mark.parametrize("axis", [0, 1])
def test_a_sum_of_zeros_keeps_its_sign(axis):
    python = encoder(pooling=lambda x, m: 1 / tl.reduce_sum(x * floats(m)[:, :, None], axis))
    assert_no_bit_changes(python, (IDS[1:2], MASK[1:2]), (IDS[:, :1], MASK[:, -1:]))


def test_a_nan_from_another_sequence_spreads_as_before():
    def python(ids, mask):
        x = layer(tl.gather(EMBEDDING, ids), lambda s: MASKINGS["infinite"](s, mask))
        x = tl.where(mask[:, :, None] != 0, x, x[:1])
        return layer(x, lambda s: MASKINGS["infinite"](s, mask))[:, 0]

    assert compiled(python, shapes=None).check(IDS, MASK * np.int32([[0], [1], [1]])).ops["_TlPackTokens"]


def test_an_operand_of_unknown_rank_may_have_rows_too():
    def python(ids, mask, other):
        return encoder(pooling=lambda x, m: tl.nn.softmax(tl.add_n([dense(x, WIDTH, 0), other]))[:, 0])(ids, mask)

    Compiled(python, IDS, MASK, random_floats(3, 7, WIDTH), shapes=[(3, 7), (3, 7), None], backend="native").check()


def test_a_layer_that_is_sure_to_fail_does_so_when_it_runs():
    @tl.function(input_signature=[tl.TensorSpec(None)])
    def misfit(x):
        return tl.reshape(x @ random_floats(5, WIDTH), [3, 7, WIDTH])

    plan = compiled(encoder(pooling=lambda x, m: misfit(x)[:, 0]), shapes=None).plan
    with pytest.raises(tl.errors.InvalidArgumentError):
        plan.run(IDS, MASK)


def test_scores_are_not_their_own_mask():
    def python(ids, mask):
        x = tl.gather(EMBEDDING, ids)[:, None]
        scores = tl.matmul(x, x, transpose_b=True)
        return tl.nn.softmax(tl.squeeze(tl.nn.softmax(scores + scores) @ x, 1) @ random_floats(8, 8))[:, 0]

    assert not compiled(python).check().ops["_TlFindPadding"]


@pytest.mark.parametrize("shapes", [OPEN, [(None, 7)] * 2, None])
@pytest.mark.parametrize("is_flat", [False, True])
def test_known_sizes_and_flattened_rows_are_packed_too(shapes, is_flat):
    assert packed_products(compiled(encoder(is_flat=is_flat), shapes).check()) >= 5


@pytest.mark.parametrize(
    "python",
    [
        encoder(pooling=lambda x, m: x),
        encoder(pooling=lambda x, m: x[:, 1]),
        encoder(pooling=lambda x, m: x[0]),
        encoder(pooling=lambda x, m: tl.reduce_mean(x, 1)),
        encoder(pooling=lambda x, m: (x[:, 0], tl.reduce_max(x, 1))),
        encoder(pooling=lambda x, m: x * floats(m)[:, :, None]),
        encoder(pooling=lambda x, m: tl.reduce_sum(tl.math.log(x) * floats(m)[:, :, None], 1)),
        encoder(pooling=lambda x, m: layer(x, lambda scores: scores)[:, 0]),
    ],
)
def test_a_reader_of_the_padding_keeps_the_layers_whole(python):
    assert not compiled(python).check().ops["_TlPackTokens"]


@pytest.mark.parametrize("lowering", [-1, -5, -30, -200])
def test_a_mask_that_only_lowers_the_weights_hides_nothing(lowering):
    compiled(encoder(lambda s, m: s * 20 + floats(m == 0)[:, None, None] * lowering)).check(tolerance=1e-3)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30, 1e6])
def test_an_extreme_embedding_of_the_padding_gets_past_the_mask_as_before(value):
    embedding = EMBEDDING.copy()
    embedding[0, 3] = value
    [result] = compiled(encoder(embedding=embedding)).check().plan.run(IDS, MASK)
    assert not np.allclose(result, compiled(encoder()).plan.run(IDS, MASK)[0])


def test_a_nan_in_the_padding_of_float_inputs_spreads_as_before():
    x = np.where(MASK[..., None], random_floats(3, 7, WIDTH), np.nan)
    run = Compiled(lambda x, m: layer(x, lambda s: MASKINGS["added"](s, m))[:, 0], x, MASK, backend="native").check()
    assert np.isnan(run.plan.run(x, MASK)[0]).all(1).tolist() == [False, True, True]


def test_each_layer_may_have_a_mask_of_its_own():
    def python(ids, mask):
        x = tl.gather(EMBEDDING, ids)
        hidden = mask[:, None, None] == 0
        x = layer(layer(x, lambda s: tl.where(hidden, -1e9, s)), lambda s: tl.where(hidden, s, -1e9))
        return x[:, 0]

    assert compiled(python).check().ops["_TlPackTokens"]


@pytest.mark.parametrize(
    ("ids", "mask"),
    [(IDS, MASK[1:2]), (IDS, MASK[:, :1]), (IDS[:1], MASK), (IDS[:1, :1], MASK[:, :1]), (IDS[:1], MASK[1:2])],
)
def test_a_mask_of_another_shape_broadcasts_as_before(ids, mask):
    def python(ids, mask):
        x = tl.gather(EMBEDDING, ids)
        q, k, v = (tl.reshape(x @ random_floats(8, 8, seed=n), [tl.shape(x)[0], 1, -1, 8]) for n in range(3))
        mixed = tl.nn.softmax(MASKINGS["added"](tl.matmul(q, k, transpose_b=True), mask)) @ v
        return (tl.squeeze(mixed, 1) @ random_floats(8, 8) + x)[:, 0]

    assert compiled(python).check(ids, mask).ops["_TlPackTokens"]


@pytest.mark.parametrize(("ids", "mask"), [(IDS, MASK[:2]), (IDS, MASK[:, :5]), (IDS - 1, MASK)])
def test_bad_input_is_still_refused_even_in_the_padding(ids, mask):
    with pytest.raises(tl.errors.InvalidArgumentError):
        compiled(encoder()).plan.run(ids, mask)
