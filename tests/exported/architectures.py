"""Small models in the style of well-known TensorFlow 1 code: BERT, slim, detection, translation and text modules."""

import tensorflow as tf

from tests.exported.harness import Case, floats, ints, texts

v1, nn = tf.compat.v1, tf.nn


def dense(x, units, name):
    with v1.variable_scope(name, reuse=v1.AUTO_REUSE):
        return nn.bias_add(x @ v1.get_variable("kernel", [x.shape[-1], units]), v1.get_variable("bias", [units]))


def bert(ids):
    batch, length = tf.unstack(tf.shape(ids))

    def norm(x, name):
        mean, variance = nn.moments(x, [1], keepdims=True)
        return nn.batch_normalization(x, mean, variance, *(v1.get_variable(name + n, [4]) for n in "bg"), 1e-12)

    def heads(x):
        return tf.transpose(tf.reshape(x, [batch, length, 2, 2]), [0, 2, 1, 3])

    with tf.control_dependencies([v1.assert_less_equal(length, 16)]):
        positions = tf.slice(v1.get_variable("positions", [16, 4]), [0, 0], [length, -1])
    words = tf.one_hot(tf.reshape(ids, [-1]), 6) @ v1.get_variable("words", [6, 4])
    x = norm(tf.reshape(tf.reshape(words, [batch, length, 4]) + positions, [-1, 4]), "first")
    mask = tf.ones([batch, length, 1]) * tf.cast(ids > 0, tf.float32)[:, None]
    query, key, value = (heads(dense(x, 4, name)) for name in "qkv")
    scores = tf.matmul(query, key, transpose_b=True) * 0.5**0.5 + (1 - mask[:, None]) * -100.0
    x = norm(x + dense(tf.reshape(tf.transpose(nn.softmax(scores) @ value, [0, 2, 1, 3]), [-1, 4]), 4, "o"), "second")
    x = tf.reshape(nn.gelu(dense(x, 4, "wide"), approximate=True), [batch, length, 4])
    return x, tf.tanh(dense(tf.squeeze(x[:, 0:1], 1), 2, "pooler"))


def quantization_aware(x):
    """Batch normalisation folded into the weights, and rounding after each step. Inputs and scales keep sums exact."""
    quantize = tf.quantization.fake_quant_with_min_max_vars
    scale = v1.get_variable("gamma", [4]) * tf.math.rsqrt(v1.get_variable("variance", [4]) + 1e-3)
    kernel = quantize(v1.get_variable("kernel", [3, 3, 3, 4]) * scale, -127 / 128, 127 / 128, narrow_range=True)
    x = nn.conv2d((tf.cast(x, tf.float32) - 128) / 128, kernel, 2, "SAME")
    return nn.avg_pool2d(quantize(nn.relu6(x), 0.0, 255 / 64), 3, 2, "SAME")


def single_shot_detector(images):
    """Resizes image by image, lays anchors over the features, and suppresses class by class."""

    def resize(image):
        size = tf.cast(tf.shape(image)[:2], tf.float32)
        return v1.image.resize_images(image, tf.cast(tf.round(size * 12 / tf.reduce_min(size)), tf.int32))

    x = tf.map_fn(resize, tf.cast(images, tf.float32) / 127.5 - 1, infer_shape=False)
    x = nn.conv2d(tf.ensure_shape(x, [None, None, None, 3]), v1.get_variable("kernel", [3, 3, 3, 6]), 4, "SAME")
    grid = tf.meshgrid(*(tf.range(tf.shape(x)[axis], dtype=tf.float32) for axis in (1, 2)), indexing="ij")
    anchors = tf.reshape(tf.stack(grid, -1), [-1, 2])
    offsets, sizes, logits = tf.split(tf.reshape(x, [tf.shape(x)[0], -1, 6]), 3, -1)
    boxes = tf.concat([anchors + offsets - tf.exp(sizes), anchors + offsets + tf.exp(sizes)], -1)

    def select(arguments):
        boxes, found = tf.clip_by_value(arguments[0], 0, 4), []
        for scores in tf.unstack(arguments[1], axis=1):
            kept = tf.image.non_max_suppression(boxes, scores, 3, 0.4, 0.6)
            found.append(tf.gather(tf.concat([boxes, scores[:, None]], 1), kept))
        found = tf.concat(found, 0)
        found = tf.gather(found, nn.top_k(found[:, 4], tf.shape(found)[0]).indices)
        missing = 4 - tf.shape(found)[0]
        return tf.cond(missing > 0, lambda: tf.concat([found, tf.zeros([missing, 5])], 0), lambda: found[:4])

    return tf.map_fn(select, (boxes, tf.sigmoid(logits)), fn_output_signature=tf.float32)


def beam_search(memory):
    """Two beams attend to the memory until all have given token 0."""
    batch, table = tf.shape(memory)[0], v1.get_variable("embedding", [5, 4])
    mix, project = v1.get_variable("mix", [8, 4]), v1.get_variable("project", [4, 5])

    def step(n, tokens, state, totals, done, parents):
        context = nn.softmax(tf.matmul(state, memory, transpose_b=True)) @ memory
        state = tf.tanh(tf.tensordot(tf.concat([context, tf.gather(table, tokens[..., -1])], -1), mix, 1) * 3)
        scores = nn.log_softmax(tf.tensordot(state, project, 1))
        scores = tf.where(done[..., None], tf.one_hot(0, 5, 0.0, tf.float32.min), scores)
        totals, best = nn.top_k(tf.reshape(totals[..., None] + scores, [batch, -1]), 2)
        rows = tf.stack([tf.range(batch * 2) // 2, tf.reshape(best // 5, [-1])], 1)
        tokens, state, done = (tf.gather_nd(x, tf.reshape(rows, [batch, 2, 2])) for x in (tokens, state, done))
        tokens = tf.concat([tokens, best[..., None] % 5], -1)
        return [n + 1, tokens, state, totals, done | tf.equal(best % 5, 0), parents.write(n, best // 5)]

    totals, parents = tf.tile([[0.0, -float("inf")]], [batch, 1]), tf.TensorArray(tf.int32, 0, dynamic_size=True)
    start = [0, tf.ones([batch, 2, 1], tf.int32), tf.zeros([batch, 2, 4]), totals, tf.zeros([batch, 2], bool), parents]
    loose = [tf.TensorShape(s) for s in ([], [None, 2, None], [None, 2, 4], [None, 2], [None, 2], None)]
    _, tokens, _, totals, _, parents = tf.while_loop(
        lambda *state: ~tf.reduce_all(state[4]), step, start, loose, maximum_iterations=2 * tf.shape(memory)[1]
    )
    return tokens, totals, parents.stack()


def text_module(lines):
    """Hashed words, looked up in a sharded table and combined for each line."""
    words = v1.string_split(tf.strings.regex_replace(lines, r"\pP", ""), " ")
    words, _ = tf.sparse.fill_empty_rows(tf.sparse.reset_shape(words), "")
    ids = words.with_values(tf.strings.to_hash_bucket_fast(words.values, 7))
    table = v1.get_variable("table", [7, 3], partitioner=v1.fixed_size_partitioner(3))
    return v1.nn.embedding_lookup_sparse(table, ids, None, "div", combiner="sqrtn")


def transformed_features(x):
    """Scaling, bucketing and term counts, as preprocessing graphs apply them with constants from their analysis."""
    deviation = tf.sqrt(tf.constant([4.0, 0.0, 1.0]))
    scaled = tf.where(tf.not_equal(deviation, 0), (x - 0.5) / deviation, x - 0.5)
    buckets = tf.reshape(tf.searchsorted([[-1.0, 0.0, 1.0]], tf.reshape(x, [1, -1]), "right", tf.int64), tf.shape(x))
    terms = tf.sparse.from_dense(buckets)
    places = tf.concat([terms.indices, terms.values[:, None]], 1)
    ones = tf.SparseTensor(places, tf.ones_like(terms.values), tf.concat([terms.dense_shape, [4]], 0))
    return scaled, buckets, v1.sparse_reduce_sum_sparse(ones, 1)


def cases():
    pictures = ints("B,H,W,3", 0, 256, "uint8")
    yield "bert", Case(bert, ints("B,T"), empty=False)
    yield "quantization_aware", Case(quantization_aware, pictures, empty=False)
    yield "single_shot_detector", Case(single_shot_detector, pictures, empty=False)
    yield "beam_search", Case(beam_search, floats("B,T,4"), empty=False)
    yield "text_module", Case(text_module, texts("B"), empty=False)
    yield "transformed_features", Case(transformed_features, floats("B,3"), empty=False)
