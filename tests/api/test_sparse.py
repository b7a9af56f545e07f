"""Sparse tensors and `tl.sparse`, against TensorFlow."""

import numpy as np

from tests.support.expressions import Ragged, Sparse, check, lines

rng = np.random.default_rng(0)
PLACES = [[0, 1], [0, 3], [2, 0], [2, 2]]
INPUTS = {
    "s": Sparse(np.float32([1, -2, 3, 0.5]), PLACES, [3, 4]),
    "t": Sparse(np.float32([2.1, 4]), [[0, 3], [1, 1]], [3, 4]),
    "jumbled": Sparse(np.float32([1, 2, 3]), [[1, 0, 1], [0, 2, 0], [0, 1, 1]], [2, 3, 2]),
    "ids": Sparse(np.int32([3, 1, 1, 0]), PLACES, [3, 4]),
    "words": Sparse(np.array([b"a", b"b", b"c", b"d"], object), PLACES, [3, 4]),
    "rows": Ragged(np.int32([2, 2, 5]), [[0, 2, 2, 3]]),
    "m": rng.normal(size=(3, 4)).astype(np.float32),
    "one": np.int32(1),
}


@lines("""
    tf.sparse.to_dense(s), tf.sparse.to_dense(words, '?'), tf.sparse.to_dense(jumbled, validate_indices=False)
    tf.sparse.from_dense(tf.nn.relu(m)), tf.sparse.from_dense([['', 'a']]), tf.sparse.eye(2, one + 2, tf.int32)
    tf.sparse.to_indicator(ids, 5), tf.sparse.reorder(jumbled), tf.sparse.retain(s, s.values > 0)
    tf.sparse.fill_empty_rows(s, 9.0), tf.sparse.reset_shape(t), tf.sparse.reset_shape(s, [4, 4])
    tf.sparse.reshape(s, [2, -1]), tf.sparse.reshape(s, [one, 12]), tf.sparse.transpose(jumbled, [2, 0, 1])
    tf.sparse.expand_dims(s), tf.sparse.expand_dims(s, one), tf.sparse.expand_dims(s, -3), tf.sparse.transpose(s)
    flat: tf.sparse.concat(1, [s, t]), tf.sparse.concat(-2, [s, tf.sparse.transpose(t)], expand_nonconcat_dims=True)
    flat: tf.sparse.split(s, 3, 1)
    tf.sparse.slice(s, [0, 1], [2, 9]), tf.sparse.map_values(tf.add, s, y=s), s.with_values(ids.values)
    s * m, m * s, s / m[0], ids / 2, tf.abs(s), tf.cast(s, tf.int32), tf.negative(s), tf.identity(s), tf.tanh(s)
    tf.shape(s), tf.size(s), tf.rank(jumbled), tf.shape(s, tf.int64)
    tf.sparse.add(s, t), tf.sparse.add(s, t, 0.7), tf.sparse.add(m, s), tf.sparse.softmax(s)
    flat: tf.sparse.maximum(s, t), tf.sparse.minimum(s, t), tf.sparse.reduce_max(s, 1), tf.sparse.reduce_max(s)
    tf.sparse.reduce_sum(s), tf.sparse.reduce_sum(jumbled, [0, -1], True)
    flat: tf.sparse.reduce_sum(s, 0, output_is_sparse=True), tf.sparse.reduce_max(s, 1, True, True)
    tf.sparse.sparse_dense_matmul(s, m, adjoint_b=True), tf.sparse.sparse_dense_matmul(m, s, adjoint_a=True)
    known: tf.sparse.sampled_addmm([[0, 1], [2, 2]], [1.0, 2.0], [3, 3], m, tf.transpose(m), 2.0, 0.5)
    tf.sparse.segment_sum(m, [2, 0, 2], [0, 0, 2]), tf.sparse.segment_mean(m, [2, 0], [1, 1], 3)
    tf.sparse.segment_sqrt_n(m, [2, 0], [1, 1], sparse_gradient=True)
    tf.sparse.cross([words, ids], separator='+'), tf.sparse.cross_hashed([words, tf.constant([[1], [2], [3]])], 50, 7)
    flat: [tf.sparse.bincount(x, axis=a) for x in (ids, rows, tf.constant([[1, 1], [0, 9]])) for a in (0, -1)]
    flat: tf.sparse.bincount(ids, s, -1, 6), tf.sparse.bincount(rows, maxlength=3, binary_output=True)
    flat: tf.math.bincount(ids), tf.math.bincount(ids, axis=-1), tf.math.bincount(ids, s, minlength=6, axis=-1)
    tf.math.bincount(ids, binary_output=True, axis=-1, maxlength=2), tf.math.bincount(ids, dtype=tf.float32, axis=0)
    tf.sparse.mask(tf.IndexedSlices(m, tf.constant([4, 1, 2]), tf.constant([5, 4])), [1]).values
    flat: tf.map_fn(lambda row: row * 2.0, s), tf.map_fn(tf.sparse.reduce_sum, s, fn_output_signature=tf.float32)
    !tf.SparseTensor([0, 1], [1], [2, 2])
    !tf.SparseTensor([[0]], [1, 2], [2])
    !tf.sparse.to_dense(jumbled)
    !tf.sparse.to_dense(m)
    !tf.sparse.reshape(s, [5, 2])
    !tf.sparse.reset_shape(s, [2, 4])
    !tf.sparse.add(m, m)
    !tf.sparse.map_values(tf.add, s, t)
    !tf.exp(s)
""")
def test_sparse(line):
    check(line, INPUTS)
