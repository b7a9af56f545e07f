"""Ragged tensors, `tl.ragged`, and the ragged meanings of other functions, against TensorFlow."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorlet as tl
from tests.support.expressions import Ragged, check, lines

rng = np.random.default_rng(0)


def floats(*shape):
    return rng.uniform(0.5, 2, shape).astype(np.float32)


ROWS = [0, 3, 3, 4, 6]
INPUTS = {
    "r": Ragged(floats(6), [ROWS]),
    "other": Ragged(floats(5), [[0, 1, 2, 2, 5]]),
    "wide": Ragged(floats(6, 2), [ROWS]),
    "deep": Ragged(floats(9), [ROWS, [0, 2, 2, 3, 6, 8, 9]]),
    "even": Ragged(floats(7), [2, [0, 2, 2, 3, 7]]),
    "ids": Ragged(np.int32([2, 0, 1, 0, 1, 1]), [ROWS]),
    "words": Ragged(np.array([b"a", b"b", b"c", b"d", b"e", b"f"], object), [ROWS]),
    "v": floats(6),
    "column": floats(4, 1),
    "m": floats(4, 3),
    "cube": np.float32([[[1, 2], [3, 0], [0, 0]], [[0, 0], [5, 6], [0, 0]]]),
    "lengths": np.int32([3, 0, 1, 2]),
    "rowids": np.int64([0, 0, 0, 2, 3, 3]),
    "two": np.int64(2),
}


@lines("""
    tf.RaggedTensor.from_row_splits(v, [0, 2, 6]), tf.RaggedTensor.from_row_lengths(v, lengths)
    tf.RaggedTensor.from_row_starts(r, [0, 0, 3]), tf.RaggedTensor.from_row_limits(m, np.int32([1, 4]))
    tf.RaggedTensor.from_value_rowids(v, rowids), tf.RaggedTensor.from_value_rowids(v, rowids, 6, validate=False)
    tf.RaggedTensor.from_uniform_row_length(r, 2), tf.RaggedTensor.from_uniform_row_length(v[:0], 0, two)
    tf.RaggedTensor.from_nested_row_splits(v, [[0, 1, 2], [0, 2, 6]]), tf.RaggedTensor.from_nested_row_lengths(v, [])
    tf.RaggedTensor.from_nested_row_lengths(v, [[2], [1, 5]])
    tf.RaggedTensor.from_nested_value_rowids(v, [[0, 1, 1, 1], rowids], [3, 4])
    tf.RaggedTensor.from_tensor(m), tf.RaggedTensor.from_tensor(m, lengths * 2 - 1, row_splits_dtype=tf.int32)
    tf.RaggedTensor.from_tensor(cube, padding=[0, 0]), tf.RaggedTensor.from_tensor(cube, padding=0, ragged_rank=2)
    tf.RaggedTensor.from_tensor(cube, ([3, 2], [2, 1, 0, 1, 2])), tf.RaggedTensor.from_tensor(cube, ragged_rank=2)
    tf.RaggedTensor.from_sparse(r.to_sparse()), deep.to_sparse(), wide.to_sparse()
    [tf.ragged.constant(x) for x in (1, [1.5], [[], []], [[[1], []], []], [['a'], ['b', 'c']], [np.ones(2), [3.0]])]
    tf.ragged.constant([[[1, 2]], []], tf.float64, 1), tf.ragged.constant([[[1, 2]], []], inner_shape=(2,))
    tf.ragged.constant([], ragged_rank=2, row_splits_dtype=tf.int32), tf.ragged.constant([[]], tf.int32, 1, (3, 2))
    tf.ragged.range(lengths), tf.ragged.range([0.5, 2], 4, [1, -1])
    tf.ragged.range(two, [3, 9], 3, row_splits_dtype=tf.int32)
    tf.ragged.row_splits_to_segment_ids(r.row_splits, out_type=tf.int32), tf.ragged.row_splits_to_segment_ids([0])
    tf.ragged.segment_ids_to_row_splits(rowids), tf.ragged.segment_ids_to_row_splits([0, 2], 5, tf.int32)
    !tf.RaggedTensor.from_row_splits(v, [1, 6])
    !tf.RaggedTensor.from_row_splits(v, [0, 4, 2, 6])
    !tf.RaggedTensor.from_row_splits(v, [0.0, 6.0])
    !tf.RaggedTensor.from_row_lengths(v, [1, 2])
    !tf.RaggedTensor.from_value_rowids(v, rowids, 2)
    !tf.RaggedTensor.from_uniform_row_length(v, 4)
    !tf.RaggedTensor.from_tensor(v)
    !tf.RaggedTensor.from_sparse(tf.SparseTensor([[0, 1]], [1], [1, 2]))
    !tf.ragged.constant([[1], [[2]]])
    !tf.ragged.constant([[[1], [2, 3]]], ragged_rank=1)
    !tf.convert_to_tensor(r)
""")
def test_creation(line):
    check(line, INPUTS)


@lines("""
    deep.nrows(tf.int32), deep.row_starts(), deep.row_limits(), deep.nested_value_rowids(), deep.nested_row_lengths()
    [x.row_lengths(axis) for x in (deep, wide) for axis in (0, 1, -1)], even.uniform_row_length
    deep.bounding_shape(), wide.bounding_shape(1, out_type=tf.int32), wide.bounding_shape([0, 2])
    r.with_values(wide.values), deep.with_flat_values(deep.flat_values[:, None]), even.with_row_splits_dtype(tf.int32)
    [x.merge_dims(*axes) for x in (deep, wide, even) for axes in ((0, 1), (1, 2), (0, -1))]
    r.to_tensor(), words.to_tensor('?', shape=[None, 2]), wide.to_tensor([7, 8]), even.to_tensor(shape=[3, None, 5])
    deep.to_tensor(shape=tf.stack([two, two, two]))
    eager: deep.to_list(), [list(row) for row in ids.numpy()], even.shape.as_list(), deep.ragged_rank, list(ids)
    r[0], r[-1], r[two], deep[0], deep[3, 0], deep[0, 0, 1], wide[3, :, 0], even[1, 0]
    r[1:], r[:two], r[3:1], r[-9:-1], r[::2], deep[::-1], even[1:], deep[two:]
    r[:, 1:], r[:, :two], r[:, -2:], r[:, ::-1], r[:, -1:0:-1], r[:, ::two], r[1:, 5:], deep[:, 1:, :1], wide[:, :2, 1]
    eager: even[:, 1], even[:, -2, 1:], even[:, two - 1]
    even[:, 1:], deep[..., :1], wide[..., 0]
    r[None], r[:, None], r[..., None], deep[:, :, None]
    -r, abs(r), r + 1, 2 - r, r * r, r / 2, 2**r, ids // 2, ids % 2, ids / 2
    r > 1, (r < 1) | ~(ids <= 1), r == r, r != 1
    r + column, column * r, wide - [1, 2], wide * column[..., None], deep + r[..., None], r[..., None] + v, r + [[3]]
    even + deep[:1, :1, :1].to_tensor(), r[None] * column[:2, :, None], r[:, None] + cube[:1, :, :1]
    tf.RaggedTensor.from_tensor(column) + m, tf.ragged.constant([[1.0, 2, 3]] * 4) * m
    eager: r == other, r != other, r == None
    !r[4]
    !r[:, 0]
    !r[0.5]
    !r[0, 0, 0, ...]
    !r + other
    !r + m
    !bool(r)
    !r.with_values(m)
""")
def test_methods_and_operators(line):
    check(line, INPUTS)


@lines("""
    tf.exp(r), tf.cast(r, tf.int32), tf.clip_by_value(r, 1, 1.5), tf.zeros_like(ids), tf.nn.relu(wide), tf.identity(r)
    tf.maximum(r, column), tf.math.pow(y=r, x=2.0), tf.equal(words, 'a'), tf.add_n([r, r]), tf.bitcast(r, tf.int32)
    tf.ragged.map_flat_values(tf.matmul, wide, b=m[:2]), tf.ragged.map_flat_values(lambda x: x[0] + x[1], [r, r])
    [f(r, a) for f in (tf.reduce_sum, tf.reduce_max, tf.reduce_min, tf.reduce_mean) for a in (None, 0, 1)]
    [tf.reduce_sum(x, a, k) for x in (deep, wide) for a, k in ((0, True), (1, False), (-1, True), ([0, 2], False))]
    flat: tf.reduce_prod(r, 1), tf.math.reduce_variance(wide, 1), tf.math.reduce_std(r, 0), tf.reduce_mean(ids, 0)
    tf.reduce_all(r > 1, 1), tf.reduce_any(deep > 1, 0), tf.reduce_sum(deep, keepdims=True)
    [f(deep, [1, -1, 1, 0], 3) for f in (tf.math.unsorted_segment_sum, tf.math.unsorted_segment_max)]
    tf.math.unsorted_segment_mean(r, lengths, 4), tf.math.unsorted_segment_sqrt_n(wide, ids, 3)
    tf.nn.softmax(r), tf.nn.softmax(wide, 1), tf.one_hot(ids, 3), tf.nn.embedding_lookup(m, ids)
    tf.cumsum(r, 1), tf.cumsum(deep, 2, True, True), tf.cumsum(wide, 2), tf.cumsum(r, 0, reverse=True)
    eager: tf.nn.dropout(r, 0.5, seed=1), tf.nn.experimental.stateless_dropout(r, 0.5, [1, 2])
    flat: tf.math.bincount(ids), tf.math.bincount(ids, r, 5, axis=-1)
    tf.math.bincount(ids, maxlength=2, binary_output=True)
    tf.matmul(wide, cube[:1, :2] * column[..., None]), tf.matmul(wide, wide, transpose_b=True)
    tf.matmul(wide, wide, transpose_a=True)[3], tf.matmul(tf.ragged.constant([[1.0, 2, 3]]), m, transpose_b=True)
    tf.debugging.check_numerics(r, 'bad'), tf.math.zeta(r + 1, column), tf.type_spec_from_value(deep).ragged_rank * two
    eager: tf.debugging.assert_less(r, r + 1), tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, x * 2), (0, even))
    !tf.debugging.assert_equal(r, r + 1)
    !tf.ragged.map_flat_values(tf.add, r, other)
    !tf.reduce_sum(r, 2)
    !tf.transpose(r)
""")
def test_arithmetic(line):
    check(line, INPUTS)


@lines("""
    [tf.concat([r, other, m], a) for a in (0, 1)], [tf.concat([deep, wide], a) for a in (0, 1, -1)]
    [tf.stack([r, other], a) for a in (0, 1)], tf.stack([r, r * 2], 2), tf.stack([wide, wide], -1)
    tf.ragged.stack([v, v[:2]]), tf.ragged.stack([m, column]), tf.ragged.stack([m, m], 1)
    tf.concat([words, [['z']]], 0)
    tf.tile(r, [2, 3]), tf.tile(wide, [1, 2, 2]), tf.tile(deep, [2, 0, 1]), tf.reverse(deep, [0, -1])
    tf.split(r, 2), tf.split(wide, [1, 1], 2), tf.split(even, 2, 1)
    tf.gather(r, [3, 0, 3]), tf.gather(deep, 3), tf.gather(r, [[0, 1], [2, 2]]), tf.gather(m, ids)
    tf.gather(other, ids)
    tf.gather(r, ids * 0, batch_dims=1), tf.gather(m, ids, batch_dims=1), tf.gather(m, ids, axis=1)
    tf.gather(wide, [1, 0], axis=2), tf.gather(r[2:], [0, 0], axis=1), tf.gather(wide, ids % 2, axis=2, batch_dims=1)
    known: tf.gather_nd(deep, [[0, 2], [3, 0]]), tf.gather_nd(wide, [[[3, 1, 1]]])
    tf.gather_nd(m, ids.with_values(tf.stack([ids.values] * 2, 1)))
    tf.where(r > 1), tf.where(wide > 1), tf.where(r > 1, r, 0.0), tf.where(column > 1, r, -r)
    tf.ragged.boolean_mask(r, r > 1), tf.ragged.boolean_mask(deep, lengths > 1), tf.ragged.boolean_mask(deep, r > 1)
    tf.ragged.boolean_mask(m, m > 1), tf.ragged.boolean_mask(cube, cube > 1), tf.ragged.boolean_mask(v, v > 1)
    tf.ragged.stack_dynamic_partitions(r, lengths, 5), tf.ragged.stack_dynamic_partitions(wide, ids, 3)
    tf.ragged.stack_dynamic_partitions(v, 1, 2), tf.dynamic_partition(r, [1, 0, 1, 1], 2)
    [tf.expand_dims(r, a) for a in (0, 1, -1)], tf.squeeze(r[:, None, :, None], [1, 3]), tf.squeeze(r[:1], 0)
    tf.size(deep), tf.rank(wide), tf.shape(wide)[0], tf.shape(wide)[-1], tf.shape(even)[1], tf.shape(deep).inner_shape
    tf.ones(tf.shape(wide)), tf.zeros(tf.shape(deep)[:2], tf.int32), tf.fill(tf.shape(r), 3), tf.reshape(r, [2, 3])
    tf.reshape(v, tf.shape(r)), tf.broadcast_to(column, tf.shape(r))
    eager: tf.shape(deep).static_lengths()
    eager: tf.broadcast_dynamic_shape(tf.shape(r[:, None]), [1, 2, 1]).static_lengths()
    tf.ragged.cross([words, ids, tf.constant([['x']] * 4)]), tf.ragged.cross_hashed([words, ids.to_sparse()], 90, 3)
    tf.map_fn(lambda row: row[::-1] * 2, r), tf.map_fn(tf.reduce_sum, deep, fn_output_signature=tf.float32)
    tf.map_fn(tf.range, lengths, fn_output_signature=tf.RaggedTensorSpec([None], tf.int32))
    tf.map_fn(lambda rows: rows[:, :1] + 1, deep)
    tf.image.resize(tf.ragged.stack([cube, cube[:1, :2]]).with_flat_values(tf.reshape(cube, [-1, 1])[:8]), [2, 2])
    !tf.concat([r, deep], 0)
    !tf.concat([r, r[1:]], 1)
    !tf.split(r, 2, 1)
    !tf.squeeze(r, 1)
    !tf.shape(r)[1]
""")
def test_arrays(line):
    check(line, INPUTS)


def test_an_index_beyond_its_row_is_refused():
    """TensorFlow would read from the next row."""
    with pytest.raises(tl.errors.InvalidArgumentError, match="beyond the end of its row"):
        tl.gather(tl.ragged.constant([[1], [2, 3]]), [[1], [0]], batch_dims=1)


def test_a_spec_with_uniform_rows_holds_its_arguments_to_them():
    second = tl.function(lambda rows: rows[:, 1], input_signature=[tl.RaggedTensorSpec([None, 2], tl.int32)])
    assert second([[1, 2], [3, 4]]).numpy().tolist() == [2, 4]
    with pytest.raises(tl.errors.InvalidArgumentError, match=r"shape \[\?,2\]"):
        second([[1], [2, 3, 4]])


def test_a_tape_takes_ragged_and_sparse_tensors():
    rows, sparse = tl.ragged.constant([[[1.0], []], [[2.0, 3.0]]]), tl.SparseTensor([[1]], [4.0], [3])
    with tl.GradientTape() as tape:
        tape.watch([rows, sparse])
        targets = rows[1:] ** 2, tl.square(sparse)
    of_rows, of_sparse = tape.gradient(targets, [rows, sparse])
    assert of_rows.to_list() == [[[0], []], [[4, 6]]]
    assert tl.sparse.to_dense(of_sparse).numpy().tolist() == [0, 8, 0]


bounds = st.none() | st.integers(-5, 5)
slices = st.builds(slice, bounds, bounds, st.sampled_from([None, 1, 2, -1, -3]))
nested = st.lists(st.lists(st.lists(st.integers(0, 9), max_size=4), max_size=4), max_size=4)


@given(nested, slices, slices, slices)
def test_slices_are_those_of_nested_lists(lists, first, second, third):
    ragged = tl.ragged.constant(lists, tl.int32, ragged_rank=2)
    assert ragged[first, second, third].to_list() == [[row[third] for row in rows[second]] for rows in lists[first]]


@given(nested)
def test_a_reduction_broadcasts_back_over_its_rows(lists):
    ragged = tl.ragged.constant(lists, tl.int32, ragged_rank=2)
    shifted = ragged - tl.reduce_sum(ragged, 2, keepdims=True) + tl.range(len(lists))[:, None, None]
    assert shifted.to_list() == [[[x - sum(row) + n for x in row] for row in rows] for n, rows in enumerate(lists)]
