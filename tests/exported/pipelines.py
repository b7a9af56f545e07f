"""Cases from TensorFlow's libraries, as people put them around a model."""

import numpy as np
import tensorflow as tf
import tf_keras
from tensorflow.compiler.tf2xla.python import xla

from tests.exported.harness import Case, Input, choices, floats, ints, padded, texts

PHOTOS, MATRICES, SEQUENCES = floats("B,H,W,3", 0, 1), floats("B,W"), floats("B,T,4")
COUNTS = choices("B,W", [0, 0, 1, 2, 3], "int32")
WORDS = ["the", "cat", "a", "dog"]


def weights(*shape):
    return tf.constant(np.random.default_rng(shape).uniform(-1, 1, shape), tf.float32)


def images():
    image = tf.image
    methods = ["bilinear", "nearest", "bicubic", "area", "lanczos5", "gaussian", "mitchellcubic"]
    yield "resize", Case(lambda x: [image.resize(x, (5, 13), method) for method in methods], PHOTOS)
    yield "antialias", Case(lambda x: image.resize(x, (3, 4), antialias=True), PHOTOS)
    yield (
        "resize_by_shape",
        Case(lambda x: [image.resize(x, tf.shape(x)[1:3] * 3 // 2, m) for m in methods[:2]], PHOTOS),
    )
    old = [tf.compat.v1.image.resize_bilinear, tf.compat.v1.image.resize_nearest_neighbor]
    yield (
        "old_resize",
        Case(
            lambda x: [f(x, size, corners) for f in old for size in [(15, 5), (1, 3)] for corners in (False, True)],
            PHOTOS,
        ),
    )
    yield "letterbox", Case(lambda x: [image.resize_with_pad(x, 4, 8), image.resize_with_crop_or_pad(x, 9, 8)], PHOTOS)
    yield "geometry", Case(lambda x: [image.central_crop(x, 0.6), image.rot90(x), image.flip_left_right(x)], PHOTOS)
    yield "colour", Case(lambda x: [image.rgb_to_hsv(x), image.rgb_to_yuv(x), image.rgb_to_grayscale(x)], PHOTOS)
    adjustments = [image.adjust_hue, image.adjust_saturation, image.adjust_contrast, image.adjust_gamma]
    yield "adjust", Case(lambda x: [f(x, 0.3) for f in adjustments] + [image.per_image_standardization(x)], PHOTOS)
    yield (
        "bytes",
        Case(
            lambda x: (
                [image.convert_image_dtype(x, t) for t in (tf.float32, tf.uint16)]
                + [image.resize(x, (3, 3), "nearest")]
            ),
            ints("B,H,W,3", 0, 256, "uint8"),
        ),
    )
    yield "edges", Case(lambda x: [image.sobel_edges(x), image.image_gradients(x), image.total_variation(x)], PHOTOS)
    yield "quality", Case(lambda x, y: [image.psnr(x, y, 1.0), image.ssim(x, y, 1.0, 3)], PHOTOS, PHOTOS)
    yield "patches", Case(lambda x: image.extract_patches(x, [1, 3, 2, 1], [1, 2, 2, 1], [1] * 4, "SAME"), PHOTOS)
    yield (
        "vit_patches",
        Case(lambda x: image.extract_patches(x, [1, 2, 2, 1], [1, 2, 2, 1], [1] * 4, "VALID"), floats("B,8,6,3")),
    )
    yield (
        "crops",
        Case(
            lambda x, boxes: image.crop_and_resize(x, boxes, tf.range(tf.shape(x)[0]), (3, 2)),
            PHOTOS,
            floats("B,4", -0.1, 1.1),
        ),
    )
    yield (
        "drawn_boxes",
        Case(lambda x, boxes: image.draw_bounding_boxes(x, boxes, weights(2, 3)), PHOTOS, floats("B,3,4", -0.2, 1.2)),
    )
    yield "pixel_shuffle", Case(lambda x: tf.nn.space_to_depth(tf.nn.depth_to_space(x, 2) * 2, 2), floats("B,H,W,8"))
    yield (
        "morphology",
        Case(
            lambda x: [tf.nn.erosion2d(x, weights(2, 2, 3), [1] * 4, "SAME", "NHWC", [1] * 4), tf.nn.lrn(x, 1)],
            PHOTOS,
            empty=False,
        ),
    )
    yield "unpooling", Case(lambda x: tf.nn.max_pool_with_argmax(x, 2, 2, "SAME"), PHOTOS)

    def decode(data):
        return image.resize(tf.io.decode_image(data, 3, expand_animations=False), (4, 4))

    def encode(rng, shape):
        pictures = rng.integers(0, 256, (*shape, 8, 9, 3), np.uint8)
        return np.array(
            [(tf.io.encode_png, tf.io.encode_jpeg)[n % 2](p).numpy() for n, p in enumerate(pictures)], object
        )

    yield "encoded", Case(lambda x: tf.map_fn(decode, x, fn_output_signature=tf.float32), Input("B", "string", encode))
    boxes, scores = floats("B,W,4", 0, 1), floats("B,W", 0, 1)
    yield "detections", Case(detect, boxes, scores)
    yield (
        "padded_nms",
        Case(
            lambda b, s: image.non_max_suppression_padded(b, s, 3, 0.3, 0.2, True, tile_size=4),
            boxes,
            scores,
            empty=False,
        ),
    )
    yield (
        "combined_nms",
        Case(
            lambda b, s: image.combined_non_max_suppression(b[:, :, None], s, 2, 5, 0.3),
            boxes,
            floats("B,W,3", 0, 1),
            empty=False,
        ),
    )
    yield (
        "soft_nms",
        Case(
            lambda b, s: image.non_max_suppression_with_scores(b, s, 4, 0.5, 0.1, 0.5),
            floats("B,4", 0, 1),
            floats("B", 0, 1),
        ),
    )


def detect(boxes, scores):
    """Post-processing as in the Object Detection API: filter, suppress and pad, image by image."""

    def one(arguments):
        likely = arguments[1] > 0.4
        boxes, scores = (tf.boolean_mask(tensor, likely) for tensor in arguments)
        kept = tf.image.non_max_suppression(boxes, scores, 4, 0.2)
        count = tf.size(kept)
        boxes = tf.cond(count > 0, lambda: tf.gather(boxes, kept), lambda: tf.zeros([0, 4]))
        return tf.pad(boxes, [[0, 4 - count], [0, 0]]), count

    boxes, counts = tf.map_fn(one, (boxes, scores), fn_output_signature=(tf.TensorSpec([4, 4]), tf.int32))
    return boxes, counts


def signals():
    signal = tf.signal
    sound = Input("B,W,8", "float32", lambda rng, shape: rng.uniform(-1, 1, shape))

    def on_sound(function, **options):
        return Case(lambda x: function(tf.reshape(x, [-1, tf.shape(x)[1] * 8])), sound, **options)

    def mfcc(x):
        power = tf.abs(signal.stft(x, 24, 10, 32, pad_end=True)) ** 2
        mel = tf.tensordot(power, signal.linear_to_mel_weight_matrix(5, 17, 8000), 1)
        return signal.mfccs_from_log_mel_spectrograms(tf.math.log(mel + 1e-2))

    def denoise(x):
        spectrum = signal.stft(x, 16, 4)
        return signal.inverse_stft(spectrum * tf.cast(tf.sigmoid(tf.abs(spectrum)), tf.complex64), 16, 4)

    yield "mfcc", on_sound(mfcc, tolerance=1e-3)
    yield "denoise", on_sound(denoise)
    yield "frames", on_sound(lambda x: signal.overlap_and_add(signal.frame(x, 7, 3, True), 2))
    yield "mdct", on_sound(lambda x: signal.inverse_mdct(signal.mdct(x, 8)))
    yield (
        "windows",
        Case(lambda x: [f(tf.shape(x)[1]) * x for f in (signal.hamming_window, signal.kaiser_window)], MATRICES),
    )
    yield "dct", Case(lambda x: [signal.dct(x, kind) for kind in (1, 2, 3, 4)], MATRICES)
    yield (
        "fft2d",
        Case(
            lambda x: [signal.fftshift(signal.fft2d(tf.complex(x, -x))), signal.irfft2d(signal.rfft2d(x))],
            floats("B,H,W"),
        ),
    )


def strings():
    s, lines = tf.strings, texts("B")
    yield "cleaning", Case(lambda x: s.strip(s.regex_replace(s.lower(x, "utf-8"), r"(\pL+),", r"\1 ;")), lines)
    yield "tokens", Case(lambda x: [s.split(x), s.split(x, " ", 1).to_tensor(), s.bytes_split(x)], lines)
    yield "ngrams", Case(lambda x: s.ngrams(s.split(x), [1, 3], pad_values=("<", ">")), lines)
    yield (
        "unicode",
        Case(
            lambda x: [
                s.unicode_split_with_offsets(x, "UTF-8"),
                s.unicode_encode(s.unicode_decode(x, "UTF-8")[:, ::-1], "UTF-8"),
            ],
            lines,
        ),
    )
    yield (
        "joining",
        Case(
            lambda x: [s.reduce_join(x, -1, separator="|"), s.length(x + x, unit="UTF8_CHAR"), s.substr(x, 0, 2)],
            texts("B,T"),
        ),
    )
    yield "numbers", Case(lambda x: [s.to_number(s.as_string(x, 3)), s.format("{}", x)], MATRICES)
    yield "base64", Case(lambda x: tf.io.decode_base64(tf.io.encode_base64(x)), lines)
    yield "csv", Case(lambda x: tf.io.decode_csv(x, [0.5, "?", 1]), texts("B", ['1,"a,b",2', ",,", "-3e2,x,7"]))
    table = tf.lookup.KeyValueTensorInitializer(WORDS, tf.range(4, dtype=tf.int64))
    vocabulary = tf.lookup.StaticVocabularyTable(table, 3)
    yield (
        "vocabulary",
        Case(lambda x: [vocabulary.lookup(s.split(x)), vocabulary.lookup(s.split(x).to_sparse())], lines),
    )
    seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0)

    def count(x):
        words, _, counts = tf.unique_with_counts(x)
        seen.insert(words, seen.lookup(words) + counts)
        return seen.lookup(x), seen.size()

    yield "counter", Case(count, lines)

    def distance(x, y):
        return tf.edit_distance(s.bytes_split(x).to_sparse(), s.bytes_split(y).to_sparse(), normalize=False)

    yield "edit_distance", Case(distance, lines, lines, empty=False)

    def transcribe(x):
        lengths = tf.fill([tf.shape(x)[1]], tf.shape(x)[0])
        return tf.nn.ctc_greedy_decoder(x, lengths), tf.nn.ctc_beam_search_decoder(x, lengths, 4)

    yield "ctc", Case(transcribe, floats("T,B,4"), empty=False)


def sparse_and_ragged():
    sparse = tf.sparse

    def on_sparse(function, **options):
        return Case(lambda x: function(sparse.from_dense(tf.cast(x, tf.float32))), COUNTS, **options)

    def on_ragged(function, **options):
        return Case(lambda x: function(tf.ragged.boolean_mask(x, x > 0)), COUNTS, **options)

    def embed(x):
        ids = sparse.map_values(tf.cast, x, tf.int64)
        return [tf.nn.safe_embedding_lookup_sparse(weights(4, 3), ids, w, "sqrtn", max_norm=1.0) for w in (None, x)]

    yield "sparse_layout", on_sparse(lambda x: [sparse.transpose(x), sparse.concat(1, [x, x]), sparse.split(x, 2, 1)])
    yield "sparse_math", on_sparse(lambda x: [sparse.softmax(x), sparse.reduce_sum(x, 1), sparse.add(x, x * 2.0)])
    yield "sparse_extremes", on_sparse(lambda x: sparse.maximum(x, x * -1.0))
    yield "sparse_product", on_sparse(lambda x: sparse.sparse_dense_matmul(x, sparse.to_dense(x), adjoint_b=True))
    yield "sparse_embedding", on_sparse(embed)
    yield (
        "sets",
        Case(
            lambda x, y: [tf.sets.intersection(x, y), tf.sets.size(tf.sets.difference(x, sparse.from_dense(y)))],
            COUNTS,
            COUNTS,
            empty=False,
        ),
    )
    yield "ragged_reductions", on_ragged(lambda x: [tf.reduce_mean(x, 1), tf.reduce_max(x, 1), tf.reduce_sum(x, 0)])
    yield (
        "ragged_layout",
        on_ragged(lambda x: [tf.concat([x, x], 1), x[:, -2:], tf.tile(x, [2, 2]), tf.stack([x, x], 1)]),
    )
    yield "ragged_embedding", on_ragged(lambda x: tf.gather(weights(4, 3), x).to_tensor(shape=[None, 4, 3]))
    yield "ragged_broadcast", on_ragged(lambda x: tf.where(x > 1, x + tf.reduce_sum(x, 1, True), 0))
    yield "ragged_map", on_ragged(lambda x: tf.map_fn(lambda row: tf.unique(row).y, x), empty=False)
    yield "ragged_range", on_ragged(lambda x: [tf.ragged.range(x.row_lengths()), tf.math.bincount(x, axis=-1)])
    yield "ragged_cross", on_ragged(lambda x: tf.ragged.cross_hashed([tf.cast(x, tf.int64)] * 2, 11))


def feature_columns():
    column = tf.feature_column
    number = column.numeric_column("number", default_value=0.5, normalizer_fn=lambda x: x / 2)
    buckets = column.bucketized_column(number, [-0.5, 0.0, 0.5])
    word = column.categorical_column_with_vocabulary_list("word", WORDS, num_oov_buckets=2)
    hashed = column.categorical_column_with_hash_bucket("word", 7)
    identity = column.categorical_column_with_identity("id", 4, default_value=0)
    weighted = column.weighted_categorical_column(identity, "weight")
    crossed = column.crossed_column([buckets, word], 11)

    def examples(rng, shape):
        serialized = []
        for count in rng.integers(0, 4, shape):
            example = tf.train.Example()
            feature = example.features.feature
            feature["word"].bytes_list.value.extend(rng.choice([b"the", b"dog", b"emu"], count).tolist())
            feature["id"].int64_list.value.extend(rng.integers(0, 6, count).tolist())
            feature["weight"].float_list.value.extend(rng.uniform(0.1, 2, count))
            if count:
                feature["number"].float_list.value.append(rng.uniform(-2, 2))
            serialized.append(example.SerializeToString(deterministic=True))
        return np.array(serialized, object)

    def case(columns, kind=tf_keras.layers.DenseFeatures):
        layer, spec = kind(columns), column.make_parse_example_spec(columns)
        return Case(lambda x: layer(tf.io.parse_example(x, spec)), Input("B", "string", examples))

    yield "numbers", case([number, buckets])
    yield "indicators", case([column.indicator_column(c) for c in (word, weighted, crossed)])
    yield "embeddings", case([column.embedding_column(hashed, 3), column.embedding_column(weighted, 2, "sum")])
    steps = [column.embedding_column(column.sequence_categorical_column_with_hash_bucket("word", 5), 2)]
    yield "sequences", case(steps, tf_keras.experimental.SequenceFeatures)


def control_flow():
    w = weights(4, 4)
    yield "map", Case(lambda x: tf.map_fn(lambda row: tf.nn.softmax(row @ w)[::-1], x), SEQUENCES)
    yield "nested_map", Case(lambda x: tf.map_fn(lambda rows: tf.map_fn(tf.sort, rows), x), SEQUENCES)
    yield (
        "scan",
        Case(
            lambda x: [tf.scan(lambda h, v: tf.tanh(h @ w + v), x, reverse=r) for r in (False, True)], floats("T,B,4")
        ),
    )
    yield "fold", Case(lambda x: tf.foldr(lambda h, v: h * 0.5 + v, x), floats("T,B,4"))
    yield (
        "vectorized",
        Case(
            lambda x: tf.vectorized_map(lambda row: tf.cond(row[0, 0] > 0, lambda: row @ w, lambda: -row), x),
            SEQUENCES,
            empty=False,
        ),
    )
    yield (
        "switch",
        Case(lambda x, n: tf.switch_case(n, [lambda: x, lambda: x[:, :1], lambda: x @ w]), SEQUENCES, ints("", -1, 4)),
    )
    yield "guarded", Case(lambda x: tf.cond(tf.shape(x)[1] > 4, lambda: x[:, 4], lambda: x[:, 0]), SEQUENCES)
    yield (
        "converging",
        Case(lambda x: tf.while_loop(lambda v: tf.reduce_sum(v * v) > 0.1, lambda v: [v * 0.6], [x]), MATRICES),
    )

    def generate(tokens):
        def step(tokens):
            logits = tf.reduce_mean(tf.gather(w, tokens), 1) @ w
            return [tf.concat([tokens, tf.argmax(logits, -1, tf.int32)[:, None]], 1)]

        return tf.while_loop(lambda t: tf.shape(t)[1] < 7, step, [tokens], [tf.TensorShape([None, None])])

    yield "generation", Case(generate, ints("B,T", 0, 4))

    def positives(x):
        def step(n, kept):
            return n + 1, tf.cond(x[n, 0] > 0, lambda: kept.write(kept.size(), x[n]), lambda: kept)

        kept = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[3])
        return tf.while_loop(lambda n, _: n < tf.shape(x)[0], step, [0, kept])[1].stack()

    yield "growing_list", Case(positives, floats("B,3"))

    def cached(x):
        def step(n, cache):
            update = tf.one_hot(n, tf.shape(x)[1])[:, None] * (x[:, n] + tf.reduce_sum(cache, 1))[:, None]
            return n + 1, cache + tf.tanh(update)

        return tf.while_loop(lambda n, _: n < tf.shape(x)[1], step, [0, tf.zeros_like(x)])

    yield "cache", Case(cached, SEQUENCES)

    def windowed(x):
        def step(n, cache):
            update = tf.tanh(xla.dynamic_slice(x, [0, n - 1, 0], [2, 2, 4]) @ w + cache[:, :2])
            return n + 1, xla.dynamic_update_slice(cache, update, [0, n, 0])

        return tf.while_loop(lambda n, _: n < 6, step, [0, tf.zeros((2, 5, 4))])

    yield "dynamic_slices", Case(windowed, floats("2,H,4"))

    def saliency(x):
        def score(x):
            features = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(x, weights(3, 3, 3, 2), 1, "SAME")), 2, 2, "SAME")
            return tf.reduce_mean(tf.nn.gelu(features) ** 2, [1, 2])

        return tf.gradients(score(x), x)

    yield "saliency", Case(saliency, PHOTOS, empty=False)
    yield "loop_gradient", Case(lambda x: tf.gradients(tf.scan(lambda h, v: tf.tanh(h @ w + v), x), x), floats("T,B,4"))
    compiled = tf.function(lambda x: tf.map_fn(tf.nn.softmax, tf.nn.gelu(x @ w)), jit_compile=True)
    yield "accumulated", Case(lambda x: tf.raw_ops.AccumulateNV2(inputs=[x, x * x], shape=x.shape), floats("2,3"))
    yield "jit_compile", Case(compiled, floats("2,3,4"))


def serving():
    w = tf.Variable(weights(4, 3))
    batched = tf.nondifferentiable_batch_function(1, 8, 0, autograph=False)(lambda x: tf.tanh(x @ w))
    yield "batched", Case(batched, floats("B,4"), empty=False)


def linear_algebra():
    la, squares = tf.linalg, floats("B,4,4", -1, 1)

    def definite(function, **options):
        return Case(lambda x: function(la.matmul(x, x, adjoint_b=True) + tf.eye(4), x), squares, **options)

    yield (
        "solvers",
        definite(lambda a, b: [la.solve(a, b), la.cholesky_solve(la.cholesky(a), b), la.inv(a), la.lstsq(a, b)]),
    )
    yield (
        "invariants",
        definite(lambda a, _: [la.slogdet(a), la.logdet(a), la.trace(a), la.eigvalsh(a), la.matrix_rank(a)]),
    )
    yield "functions", definite(lambda a, b: [la.expm(b), la.pinv(a), tf.norm(b, 2, [1, 2])], empty=False)
    yield "least_squares", definite(lambda a, b: la.lstsq(a[:, :3], b[:, :3], fast=False))
    yield "lu", definite(lambda a, b: la.lu_solve(*la.lu(a), b), empty=False)
    yield (
        "bands",
        Case(
            lambda x: [la.band_part(x, -1, 0), la.diag_part(x), la.diag(x), la.set_diag(x, la.diag_part(x) * 0)],
            floats("B,T,T"),
        ),
    )
    equations = ["bij,bkj->bik", "...j,...j->...", "bij,bik->jk", "bij,bkl->bl"]
    yield "einsum", Case(lambda x: [tf.einsum(equation, x, x) for equation in equations], SEQUENCES)
    yield (
        "special",
        Case(
            lambda x: [
                tf.math.igamma(x, x + 1),
                tf.math.igammac(x, x),
                tf.math.betainc(x, x + 1, x / 4),
                tf.math.bessel_i1e(x),
                tf.math.lbeta(x),
            ],
            floats("B,W", 0.1, 4),
        ),
    )


def converter_traps():
    """The kinds of graph that other converters' trackers report as refused or silently wrong."""
    nn, w, b = tf.nn, weights(4, 3), weights(3)
    ties, signed = choices("B,W", [-1.5, -0.5, 0.0, 0.5, 1.5, 2.5]), choices("B,W", [-7, -3, -1, 2, 3, 8], "int32")
    special = choices("B,W", [np.nan, np.inf, -np.inf, -0.0, 1.0, -2.0, 100.0, -100.0])
    yield "affine_chain", Case(lambda x: (((x + 4) * -7 @ w + b) * -b + 1) * 0.5, floats("B,4"))
    yield (
        "widening_scale",
        Case(lambda x: [(x @ w[:, :1] + 1) * b, (x @ w) * weights(2, 1, 3), 1 - x @ w], floats("B,4")),
    )
    yield "shared_product", Case(lambda x: [x @ w, nn.relu(x @ w + b) * b, nn.relu6(-(x @ w))], SEQUENCES)
    kernel = weights(3, 3, 3, 3)
    yield (
        "shift_then_pad",
        Case(
            lambda x: [
                nn.conv2d(x * b + b, kernel, 2, "SAME"),
                nn.conv2d(tf.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], constant_values=1), kernel, 1, "VALID"),
            ],
            PHOTOS,
        ),
    )
    ring = [[0, 0], [1, 1], [1, 1], [0, 0]]
    yield (
        "pad_then_pool",
        Case(
            lambda x: [
                f(tf.pad(x - 1, ring, mode), 3, 2, "VALID")
                for f in (nn.max_pool2d, nn.avg_pool2d)
                for mode in ("CONSTANT", "SYMMETRIC")
            ],
            PHOTOS,
        ),
    )
    yield (
        "negative_scale_pool",
        Case(
            lambda x: nn.max_pool2d(nn.conv2d(x, kernel, [2, 1], [[0, 0], [2, 0], [1, 3], [0, 0]]), 2, 1, "SAME") * -b,
            PHOTOS,
        ),
    )
    yield (
        "dilated_pool",
        Case(lambda x: [nn.pool(x, [2, 2], "MAX", dilations=[2, 2]), nn.atrous_conv2d(x, kernel, 2, "SAME")], PHOTOS),
    )
    yield (
        "unstack_concat",
        Case(lambda x: tf.reshape(tf.concat(tf.unstack(x[..., None], axis=1), 0), [-1, 2]), floats("B,2")),
    )
    yield (
        "channel_shuffle",
        Case(
            lambda x: tf.reshape(tf.transpose(tf.reshape(x, [-1, tf.shape(x)[1], 2, 2]), [0, 1, 3, 2]), tf.shape(x)),
            SEQUENCES,
        ),
    )
    yield (
        "transposed_softmax",
        Case(
            lambda x: tf.transpose(nn.softmax(tf.transpose(x, [0, 3, 1, 2]) + b[:, None, None], 2), [0, 2, 3, 1]),
            PHOTOS,
        ),
    )
    yield (
        "slices",
        Case(
            lambda x: [
                x[:, ::-2],
                x[..., None, -1],
                x[:, 5:2],
                x[:, -99:99:3],
                x[:, -2:-99:-1],
                x[::-1, -1],
                x[:, tf.shape(x)[1] // 2 :],
            ],
            SEQUENCES,
        ),
    )
    yield "squeeze_all", Case(lambda x: [tf.squeeze(x), tf.reduce_sum(x, []), tf.reshape(x, [-1])], floats("B,T,1"))
    yield (
        "ties",
        Case(
            lambda x: [
                tf.argmax(x, 1),
                tf.argmin(x, 1),
                tf.math.top_k(x, 3),
                tf.argsort(x, stable=True),
                tf.round(x),
                tf.cast(x, tf.int32),
                tf.cast(x, tf.bool),
            ],
            ties,
        ),
    )
    yield "unique", Case(lambda x: tf.unique_with_counts(tf.reshape(x, [-1])), ties)
    yield (
        "signed_division",
        Case(lambda x, y: [x // y, x % y, tf.truncatediv(x, y), x / y, tf.reduce_mean(x, 1), x**2], signed, signed),
    )
    yield (
        "wide_integers",
        Case(
            lambda x: [
                x + 1,
                x // 3,
                tf.reduce_sum(x, 1),
                tf.reduce_max(x, 1),
                tf.maximum(x, 5),
                tf.cumsum(x, 1),
                tf.sign(x),
                tf.argmax(x, 1),
                tf.clip_by_value(x, -1, 2**40),
            ],
            choices("B,W", [2**53 + 1, 2**53, -(2**31) - 5, 2**31 + 7, 3], "int64"),
        ),
    )
    yield (
        "small_integers",
        Case(
            lambda x: [x + x, x * 3, x - 200, tf.cast(x, tf.int8), tf.bitwise.right_shift(x, 3)],
            ints("B,W", 0, 256, "uint8"),
        ),
    )
    yield (
        "not_finite",
        Case(
            lambda x: [
                x * 0,
                x - x,
                x / x,
                tf.where(x > 0, x, 0.0),
                tf.math.divide_no_nan(1.0, x),
                x**1.5,
                tf.exp(tf.math.log(x)),
                tf.sigmoid(x),
                nn.softplus(x),
                tf.tanh(x),
                tf.sqrt(x) ** 2,
            ],
            special,
        ),
    )
    yield (
        "masked_softmax",
        Case(
            lambda x: (
                [nn.softmax(tf.where(x > 1, x, fill)) for fill in (-1e9, -np.inf)] + [tf.reduce_logsumexp(x * 99, 1)]
            ),
            MATRICES,
        ),
    )
    yield "one_hot", Case(lambda x: [tf.one_hot(x, 4, 2.0, -1.0, 1), tf.sequence_mask(x)], signed)
    yield (
        "gathers",
        Case(
            lambda x, i: [
                tf.gather(x, i, batch_dims=1),
                tf.gather(x, i, axis=2, batch_dims=1),
                tf.gather_nd(x, i[..., None], 1),
                tf.gather(x, 2, axis=-1),
            ],
            floats("B,W,4"),
            ints("B,T", 0, 4),
        ),
    )
    yield (
        "scatters",
        Case(
            lambda i, x: [
                tf.scatter_nd(i, x, [3, 4]),
                tf.tensor_scatter_nd_max(tf.zeros([3, 4]), i, x),
                tf.math.unsorted_segment_mean(x, i[:, 0], 4),
                tf.math.unsorted_segment_max(x, i[:, 0], 4),
            ],
            ints("B,1", 0, 3),
            floats("B,4"),
        ),
    )
    yield (
        "scans",
        Case(
            lambda x: [tf.cumsum(x, 1, True, True), tf.math.cumprod(x, 1, True), tf.roll(x, -3, 1), tf.repeat(x, 2, 1)],
            MATRICES,
        ),
    )
    yield (
        "reversed_prefix",
        Case(lambda x: tf.reverse_sequence(x, tf.math.count_nonzero(x[..., 0], 1), 1, 0), padded("B,T,4")),
    )
    yield (
        "empty_reductions",
        Case(
            lambda x: [f(tf.boolean_mask(x, x > 1.8)) for f in (tf.reduce_max, tf.reduce_mean, tf.reduce_prod)],
            MATRICES,
        ),
    )
    yield "old_select", Case(lambda x: tf.compat.v1.where(x[:, 0, 0] > 0, x, -x), SEQUENCES)
    yield "far_moments", Case(lambda x: nn.moments(x + 300, [1]), MATRICES, tolerance=1e-3)
    yield (
        "ranges",
        Case(
            lambda x: [tf.range(tf.shape(x)[1], 0, -2), tf.linspace(0.0, 1.0, tf.shape(x)[1]), tf.eye(tf.shape(x)[1])],
            MATRICES,
        ),
    )
    q = tf.quantization
    yield (
        "fake_quantization",
        Case(
            lambda x: [
                q.fake_quant_with_min_max_vars(x, -1.1, 0.9),
                q.fake_quant_with_min_max_vars_per_channel(x, -tf.abs(w[:, 0]), tf.abs(w[:, 1]), 4, True),
            ],
            SEQUENCES,
        ),
    )
    yield (
        "quantize_and_dequantize",
        Case(
            lambda x: [
                q.quantize_and_dequantize_v2(x, -1.0, 1.5, range_given=True),
                q.quantize_and_dequantize_v2(x, 0.0, 0.0),
            ],
            SEQUENCES,
            empty=False,
        ),
    )
    yield "measured_casts", Case(lambda x: tf.shape(tf.cast(tf.cast(x + 1, tf.int32), tf.float64)), MATRICES)
    yield (
        "half_overflow",
        Case(lambda x: tf.cast(tf.cast(x, tf.float16) * 6e4, tf.float32), MATRICES, tolerance=2e-3),
    )
    yield "passed_through", Case(lambda x, _: [x, x, w, tf.shape(x)], MATRICES, MATRICES)

    def rotary(x):
        angles = tf.range(tf.shape(x)[1], dtype=tf.float32)[:, None] * 100.0 ** -tf.range(0, 1, 0.25)
        first, second = tf.split(x, 2, -1)
        x = x * tf.cos(angles) + tf.concat([-second, first], -1) * tf.sin(angles)
        return x * tf.math.rsqrt(tf.reduce_mean(x**2, -1, True) + 1e-6)

    yield "rotary", Case(rotary, SEQUENCES)


GROUPS = [
    images,
    signals,
    strings,
    sparse_and_ragged,
    feature_columns,
    control_flow,
    serving,
    linear_algebra,
    converter_traps,
]
