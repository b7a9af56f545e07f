"""TensorFlow 1 programs. Each takes `tf.compat.v1` and a folder, runs in a new graph, and returns arrays and names."""

import importlib

import numpy as np

PROGRAMS = []
program = lambda function: PROGRAMS.append(function) or function  # noqa: E731


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


def legacy(tf):
    """TensorFlow has its old layers and cells only in tf-keras."""
    is_real = tf.Variable.__module__.startswith("tensorflow")
    if not is_real:
        return tf.layers, tf.nn.rnn_cell
    importlib.import_module("tf_keras")
    root = "tf_keras.api._v1.keras.__internal__.legacy"
    return importlib.import_module(f"{root}.layers"), importlib.import_module(f"{root}.rnn_cell")


def started(tf):
    """A session whose trainable variables have values that depend only on their shapes."""
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    for variable in tf.trainable_variables():
        variable.load(numbers(*variable.shape.as_list()), session)
    return session


def listed(tf):
    return [(variable.name, variable.shape.as_list(), variable.trainable) for variable in tf.global_variables()]


def failure(action):
    try:
        action()
    except Exception as error:
        kinds = ("ValueError", "TypeError", "KeyError", "OSError", "RuntimeError", "AssertionError", "OpError")
        return next(name for name in kinds if name in [base.__name__ for base in type(error).__mro__])
    return "no error"


@program
def placeholders_without_shapes_keep_those_of_the_layers(tf, folder):
    x, keep, training = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.float32), tf.placeholder(tf.bool)
    layers = legacy(tf)[0]
    ys = [
        tf.nn.dropout(x, keep),
        layers.dropout(x, training=training),
        layers.batch_normalization(x, training=training),
    ]
    return [y.shape.as_list() for y in ys], started(tf).run(ys, {x: numbers(2, 3), keep: 1, training: False})


@program
def names_of_operators(tf, folder):
    x, v = tf.placeholder(tf.float32, [2, 2]), tf.Variable(2.0)
    return [y.name for y in (x + 1, 1 + x, x - v, v * x, 2 / x, x // 2, x % 2, x**2, x @ x)]


@program
def metrics(tf, folder):
    labels, guesses = tf.placeholder(tf.float32, [4]), tf.constant([[1.0], [0], [1], [1]])
    kinds = "accuracy precision recall true_negatives false_negatives mean_absolute_error root_mean_squared_error"
    pairs = [getattr(tf.metrics, kind)(labels, guesses, [1.0, 2, 3, 4]) for kind in kinds.split()]
    (session := tf.Session()).run(tf.local_variables_initializer())
    updates = [session.run([pair[1] for pair in pairs], {labels: fed}) for fed in ([1, 0, 0, 1], [0, 1, 1, 1])]
    return updates, session.run([pair[0] for pair in pairs]), [v.name for v in tf.local_variables()]


@program
def a_seed_belongs_to_its_graph(tf, folder):
    tf.set_random_seed(5)
    with tf.Session(graph=tf.Graph()) as session:
        other = session.run(tf.random_uniform([2], seed=1))
    return other, tf.Session().run(tf.random_uniform([2], seed=1))


@program
def sessions(tf, folder):
    x, n = tf.placeholder(tf.float32, [None, 2], "x"), tf.placeholder_with_default(3, [])
    flag, text, sparse = tf.placeholder(tf.bool), tf.placeholder(tf.string), tf.sparse_placeholder(tf.float32)
    total = tf.reduce_sum(x, reduction_indices=1, keep_dims=True, name="total")
    weight = tf.Variable([1.0, 2.0], name="w")
    bump = tf.cond(flag, lambda: tf.group(tf.assign_add(weight, [1, 1])), tf.no_op)
    count = tf.while_loop(lambda i: i < n, lambda i: i + 2, [0])
    doubled = tf.py_func(lambda a: a * 2, [x], tf.float32)
    with tf.Session(config=tf.ConfigProto(gpu_options=tf.GPUOptions(allow_growth=True))) as session:
        results = [failure(weight.eval), tf.get_default_session() is session]
        weight.initializer.run()
        for chosen in (1, 0):
            session.run(bump, {flag: chosen})
        results += session.run(
            [{"a": "total:0", "b": (doubled, count)}, weight, tf.identity(text)], {x: [[1, 2]], text: "é"}
        )
        results += [count.eval({n: 6.5}), session.run(sparse, {sparse: ([[0, 1]], [2], [2, 2])})]
        results += [failure(lambda: session.run(None)), failure(lambda: total.eval({x: [1]})), failure(total.eval)]
        results += [failure(lambda: session.run("absent:0")), failure(lambda: x + n), failure(lambda: bool(flag))]
    results += [x == x, x != total, weight in [x, weight], flag.shape.ndims, flag.get_shape().is_fully_defined()]
    return [*results, failure(lambda: session.run(n)), failure(lambda: tf.matmul(x, x[:1, :1])), str(x), repr(flag)]


@program
def variable_scopes(tf, folder):
    with tf.variable_scope("a", initializer=tf.constant_initializer(2), regularizer=tf.reduce_sum) as outer:
        first = tf.get_variable("v", [2])
        for _ in range(2):
            with tf.variable_scope(None, "b"), tf.name_scope("ops"):
                tf.get_variable("v", initializer=[1, 2], trainable=False, regularizer=tf.no_regularizer)
                tf.Variable(1.0)
        results = [failure(lambda: tf.get_variable("v", [2])), failure(lambda: tf.get_variable("open", [None]))]
    with tf.variable_scope("other"), tf.variable_scope(outer, reuse=True):
        results += [tf.get_variable("v") is first, failure(lambda: tf.get_variable("w", []))]
        results += [failure(lambda: tf.get_variable("v", [3])), tf.constant(1).name]
    for _ in range(2):
        with tf.variable_scope("c", reuse=tf.AUTO_REUSE, custom_getter=lambda getter, **options: getter(**options) * 2):
            twice = tf.get_variable("v", [], tf.float64, tf.ones_initializer())
    template = tf.make_template("t", lambda: tf.get_variable("v", initializer=first.initial_value * 3))
    results += [
        template() is template(),
        tf.get_local_variable("l", []).name,
        tf.train.get_or_create_global_step().name,
    ]
    with tf.Session() as session:
        results.append(session.run(tf.report_uninitialized_variables(tf.trainable_variables("a/"))).tolist())
        session.run(tf.global_variables_initializer())
        return results, listed(tf), session.run([tf.global_variables(), twice, tf.losses.get_regularization_loss()])


@program
def initializers(tf, folder):
    tf.set_random_seed(3)
    seeded = "random_normal random_uniform truncated_normal glorot_uniform glorot_normal he_normal lecun_uniform"
    made = [getattr(tf.initializers, name)(seed=1) for name in f"{seeded} orthogonal uniform_unit_scaling".split()]
    made += [tf.variance_scaling_initializer(2, "fan_out", "untruncated_normal", 5), tf.constant_initializer([1, 2])]
    return tf.Session().run([[make((2, 3, 4)) for make in made], tf.initializers.identity(2)([2, 3])])


@program
def old_arguments(tf, folder):
    x, image, kernel = tf.constant(numbers(3, 4)), tf.constant(numbers(2, 5, 6, 2)), numbers(2, 2, 2, 3)
    ones, labels = [1, 1, 1, 1], tf.one_hot([0, 1, 3], 4)
    results = [
        *(tf.argmax(x, dimension=1), tf.expand_dims(x, dim=0), tf.squeeze(x[:1], squeeze_dims=[0])),
        *(
            tf.gather(x, [1], None, "g", 1),
            tf.where([True, False, True], x, -x),
            tf.div([7, -7], 2),
            tf.to_int32(x * 9),
        ),
        *(tf.pad(x, [[1, 0], [0, 1]], "CONSTANT", "p", 2), tf.constant([1, 2], shape=[2, 2]), tf.norm(x, 1, 1, True)),
        *(tf.batch_gather(x, [[0], [1], [2]]), tf.setdiff1d([1, 2], [2]), tf.sparse_to_dense([1], [3], 5)),
        *(tf.count_nonzero(x, 0), tf.shape(x, "s", tf.int64), tf.clip_by_average_norm(x, 0.01), tf.log(tf.abs(x))),
        *(tf.nn.softmax(x, dim=0), tf.nn.in_top_k(x, [0, 1, 2], 2), tf.nn.moments(x, [0], keep_dims=True)),
        *(tf.nn.dropout(x, keep_prob=1.0), tf.nn.xw_plus_b(x, numbers(4, 2), [1.0, 2]), tf.nn.embedding_lookup(x, [2])),
        tf.gradients(tf.nn.softmax_cross_entropy_with_logits(labels=labels, logits=x), [x])[0],
        *(tf.nn.conv2d(image, filter=kernel, strides=ones, padding="SAME"), tf.nn.convolution(image, kernel, "VALID")),
        *(tf.nn.max_pool(value=image, ksize=2, strides=2, padding="SAME"), tf.nn.pool(image, [2, 2], "AVG", "VALID")),
        *(
            tf.nn.depthwise_conv2d(image, kernel, ones, "SAME", [2, 2]),
            tf.nn.fused_batch_norm(image, [1.0, 2], [0.0, 1]),
        ),
        *(tf.image.resize_images(image, [4, 9], method) for method in range(4)),
        tf.image.resize(image[0], [8, 8], align_corners=True, preserve_aspect_ratio=True),
        *(
            tf.image.resize_image_with_pad(image, 9, 4),
            tf.image.resize_bilinear(image, [3, 3], half_pixel_centers=True),
        ),
        *(tf.string_split(["a,b;c"], ",;"), tf.strings.split(["a b"]), tf.reduce_join([["a", "b"]], 1, True, "-")),
        *(tf.string_to_number(["1"]), tf.cond(x[0, 0] > 0, lambda: [1], lambda: [2]), tf.map_fn(tf.reduce_max, x)),
        tf.assert_equal(x, x, [x], 3, "no"),
    ]
    return tf.Session().run(results)


@program
def layers(tf, folder):
    layers, _ = legacy(tf)
    training, image = tf.placeholder(tf.bool, []), tf.constant(numbers(2, 6, 6, 3))
    y = layers.conv2d(image, 4, 3, 2, "same", activation=tf.nn.relu, kernel_regularizer=tf.nn.l2_loss)
    y = layers.conv2d_transpose(layers.batch_normalization(y, training=training, momentum=0.5), 2, 3, 2)
    y = layers.max_pooling2d(layers.separable_conv2d(y, 3, 2, depth_multiplier=2), 2, 2)
    steps = layers.average_pooling1d(layers.conv1d(y[:, 0], 2, 2, padding="causal", use_bias=False), 2, 1)
    y = layers.dropout(layers.dense(layers.flatten(y), 3, name="head"), training=False)
    y = layers.batch_normalization(layers.dense(layers.dense(y, 3), 3, name="dense", reuse=True), training=training)
    shared = layers.Dense(2, tf.tanh)
    outputs = [shared(y), shared(-y), layers.dense(steps, 2), tf.losses.get_regularization_loss()]
    session = started(tf)
    trained = session.run([outputs, tf.get_collection(tf.GraphKeys.UPDATE_OPS)], {training: True})[0]
    return listed(tf), trained, session.run([outputs, tf.global_variables()], {training: False})


@program
def recurrent_cells(tf, folder):
    _, cells = legacy(tf)
    x, lengths = tf.constant(numbers(2, 4, 3)), [4, 2]
    stack = cells.MultiRNNCell(
        [cells.DropoutWrapper(cells.BasicLSTMCell(3), output_keep_prob=tf.constant(1.0)), cells.GRUCell(2)]
    )
    projected = cells.LSTMCell(4, use_peepholes=True, cell_clip=0.5, num_proj=2)
    results = [
        tf.nn.dynamic_rnn(stack, x, lengths, dtype=tf.float32),
        tf.nn.bidirectional_dynamic_rnn(projected, cells.BasicRNNCell(2), x, lengths, dtype=tf.float32),
        tf.nn.static_rnn(cells.ResidualWrapper(cells.GRUCell(3)), tf.unstack(x, axis=1), dtype=tf.float32, scope="s"),
    ]
    grads = tf.gradients(results[0][0], tf.trainable_variables("rnn"))
    return listed(tf), started(tf).run([results, grads])


@program
def optimizers(tf, folder):
    step, train = tf.train.get_or_create_global_step(), tf.train
    rate = train.exponential_decay(0.1, step, 2, 0.5, staircase=True)
    all_of_them = [
        *(train.GradientDescentOptimizer(rate), train.MomentumOptimizer(0.1, 0.9, use_nesterov=True)),
        *(train.AdamOptimizer(0.1), train.AdagradOptimizer(0.1), train.AdadeltaOptimizer(1.0)),
        *(train.RMSPropOptimizer(0.1, momentum=0.5), train.RMSPropOptimizer(0.1, centered=True)),
        train.FtrlOptimizer(0.1, l1_regularization_strength=0.01, beta=0.1),
    ]
    rows, steps = tf.placeholder(tf.int32, [None]), []
    for number, optimizer in enumerate(all_of_them):
        table = tf.get_variable(f"table{number}", [4, 2])
        weight = tf.get_variable(f"weight{number}", [2], constraint=lambda w: tf.maximum(w, -0.6))
        loss = tf.reduce_sum(tf.square(tf.nn.embedding_lookup(table, rows) * weight - 1))
        steps.append(optimizer.minimize(loss, step if number == 0 else None, [table, weight]))
    averages = train.ExponentialMovingAverage(0.9, step)
    average = averages.apply(tf.trainable_variables("weight0"))
    schedules = [train.polynomial_decay(0.1, step, 2, cycle=True), train.cosine_decay(0.1, step, 5, 0.1)]
    schedules += [train.piecewise_constant(step, [1, 3], [1.0, 2.0, 3.0]), train.inverse_time_decay(0.1, step, 2, 0.5)]
    session = started(tf)
    session.run(averages.average(tf.trainable_variables("weight0")[0]).initializer)
    for chosen in ([0, 0, 1], [2], [1, 3]):
        session.run(steps, {rows: chosen})
        session.run(average)
    values = session.run([tf.global_variables(), schedules, train.natural_exp_decay(0.1, step, 2, 0.5)])
    return listed(tf), values, sorted(averages.variables_to_restore())


@program
def losses(tf, folder):
    x, y, weights = tf.constant(numbers(3, 4)), tf.one_hot([0, 1, 3], 4), [[1.0], [0.0], [2.0]]
    losses, kinds = tf.losses, tf.losses.Reduction
    found = [losses.mean_squared_error(y, x, weights, reduction=kind) for kind in (kinds.NONE, kinds.SUM, kinds.MEAN)]
    tf.get_collection_ref("losses").clear()
    found += [losses.absolute_difference(y, x, weights), losses.huber_loss(y, x, delta=0.3), losses.hinge_loss(y, x)]
    found += [losses.log_loss(y, tf.sigmoid(x), weights, reduction=kinds.SUM_OVER_BATCH_SIZE)]
    found += [losses.sigmoid_cross_entropy(y, x, 2, 0.1), losses.softmax_cross_entropy(y, x, label_smoothing=0.2)]
    found += [losses.sparse_softmax_cross_entropy([[0], [1], [3]], x, weights), losses.cosine_distance(y, x, dim=1)]
    value, update = tf.metrics.accuracy([1, 2, 3], [1, 0, 3], [1.0, 2, 3])
    session = tf.Session()
    session.run(tf.local_variables_initializer())
    return session.run([found, losses.get_total_loss(), update]), session.run(value)


def small_model(tf):
    x = tf.placeholder(tf.int32, [None], "x")
    with tf.variable_scope("model"):
        y = tf.matmul(tf.gather(tf.get_variable("table", [3, 2]), x), tf.get_variable("kernel", [2, 2]), name="y")
    tf.add_to_collection("outputs", y)
    tf.summary.scalar("mean", tf.reduce_mean(y))
    return x, y, tf.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(y), name="train")


def write_files(tf, folder):
    """Writes a model in each of TensorFlow 1's forms."""
    x, y, train = small_model(tf)
    saver, session = tf.train.Saver(max_to_keep=2), started(tf)
    for step in range(3):
        session.run(train, {x: [0, 2]})
        saver.save(session, f"{folder}/run/model", step)
    frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["model/y"])
    tf.train.write_graph(tf.graph_util.remove_training_nodes(frozen), str(folder), "frozen.pb", as_text=False)
    tf.saved_model.simple_save(session, f"{folder}/export", {"x": x}, {"y": y})


def read_files(tf, folder):
    latest, feed = tf.train.latest_checkpoint(f"{folder}/run"), {"x:0": [1, 2]}
    results = [
        latest.rpartition("/")[2],
        sorted(tf.gfile.ListDirectory(f"{folder}/run")),
        tf.train.list_variables(latest),
    ]
    with tf.Graph().as_default(), tf.Session() as session:
        saver = tf.train.import_meta_graph(f"{latest}.meta", import_scope="old")
        saver.restore(session, latest)
        [y], feeds = tf.get_collection("outputs"), {"old/x:0": [1, 2]}
        session.run("old/train", feeds)
        known = tf.global_variables()
        tune = tf.train.MomentumOptimizer(0.1, 0.5).minimize(tf.reduce_sum(y * y))
        session.run(tf.variables_initializer([v for v in tf.global_variables() if v not in known]))
        session.run(tune, feeds)
        again = saver.save(session, f"{folder}/again/model")
        results += [session.run(y, feeds), listed(tf), tf.train.load_variable(again, "model/kernel")]
        results += [
            failure(lambda: saver.restore(session, f"{folder}/none")),
            failure(lambda: tf.train.import_meta_graph("no")),
        ]
    with tf.Graph().as_default(), tf.Session() as session:
        small_model(tf)
        tf.train.init_from_checkpoint(latest, {"model/": "model/"})
        session.run(tf.global_variables_initializer())
        results.append(session.run("model/y:0", feed))
        tf.Variable(0, name="new")
        results.append(failure(lambda: tf.train.Saver().restore(session, latest)))
    with tf.Session(graph=tf.Graph()) as session, tf.gfile.GFile(f"{folder}/frozen.pb", "rb") as file:
        [y] = tf.import_graph_def(tf.GraphDef.FromString(file.read()), {"x:0": tf.constant([1])}, ["model/y:0"])
        results += [y.name, y.shape.as_list()[1], y.eval()]
    with tf.Session(graph=tf.Graph()) as session:
        signature = tf.saved_model.loader.load(session, ["serve"], f"{folder}/export").signature_def["serving_default"]
        results += [session.run(signature.outputs["y"].name, feed), signature.method_name]
        results.append(failure(lambda: tf.saved_model.loader.load(session, ["train"], f"{folder}/export")))
    return results
