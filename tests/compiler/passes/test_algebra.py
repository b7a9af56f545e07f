import numpy as np

import tensorlet as tl
from tensorlet import raw_ops as raw
from tests.support.plans import Compiled, random_floats


def test_equal_strings_are_one_constant_so_their_readers_merge():
    def twice(words):
        return [raw.NotEqual(words, tl.constant(word)) for word in ("", "", "a")]

    assert Compiled(twice, np.array([b"a", b""], object)).check().ops["NotEqual"] == 2


def test_a_choice_broadcasts_its_own_operands():
    def masked(x, mask):
        return raw.SelectV2(tl.tile(mask, [1, 3]), tl.zeros_like(x), x)

    arrays = random_floats(2, 3), np.array([[True], [False]])
    assert Compiled(masked, *arrays, shapes=[(None, 3), (None, 1)]).check().ops == {"SelectV2": 1}


def test_a_tile_that_sets_the_size_of_a_choice_stays():
    compiled = Compiled(lambda x: raw.SelectV2(tl.tile(x > 0, [1, 3]), 0.0, x), random_floats(2, 1)).check()
    assert compiled.ops["Tile"] == 1


def test_a_sparse_tensor_is_reshaped_only_if_that_changes_it():
    def reshape(indices):
        return [raw.SparseReshape(indices, np.array([4, 6]), np.array(new)) for new in ([4, -1], [-1, 4])]

    assert Compiled(reshape, np.array([[1, 5]]), shapes=[(None, 2)]).check().ops["SparseReshape"] == 1


def test_a_whole_slice_goes_but_a_reversed_one_stays():
    assert Compiled(lambda x: (x[:, 0:9], x[::-1]), random_floats(2, 3)).check().ops == {"StridedSlice": 1}


def test_a_product_needs_no_flattening():
    def dense(x):
        return tl.reshape(tl.reshape(x, [-1, 4]) @ random_floats(4, 5), [2, 3, 5])

    assert Compiled(dense, random_floats(2, 3, 4)).check().ops == {"BatchMatMulV2": 1}


def test_a_list_of_one_matrix_of_weights_is_that_matrix_uncopied():
    weights = tl.constant(random_floats(5, 4))

    def logits(x):
        return raw.BatchMatMulV2(x, raw.Pack([weights]), adj_y=True)

    nodes = Compiled(logits, random_floats(2, 3, 4), shapes=[(None, None, 4)]).check().plan.program.body.nodes
    (held,) = [node.attrs["value"] for node in nodes if node.op == "Const"]
    assert held.shape == (5, 4)
    assert np.shares_memory(held, weights.array)
    Compiled(logits, random_floats(3, 4)).check()  # Here the list's axis is the result's first.


def test_a_choice_may_have_a_very_long_chain_of_conditions():
    def choose(keep, other, x):
        for _ in range(1100):
            keep = tl.logical_and(keep, other)
        return tl.where(keep, x, 0.0)

    Compiled(choose, np.array([True, True]), np.array([True, False]), random_floats(2), backend="native").check()
