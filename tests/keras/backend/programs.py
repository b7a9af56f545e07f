"""Whole programs. Each takes Keras, TensorFlow or Tensorlet, and a folder, and returns the numbers to compare."""

import collections
import functools
import inspect
import zlib

import numpy as np
import scipy.sparse

_random = np.random.default_rng(2)
X = _random.standard_normal((22, 4)).astype(np.float32)
CLASSES = (X[:, 0] + X[:, 1] > 0).astype(np.int64) + (X[:, 2] > 0.5)
TARGETS = X[:, :3] * 0.5 + 0.1
WEIGHTS = _random.uniform(0.2, 2, 22).astype(np.float32)
TOKENS = _random.integers(0, 7, (22, 6)).astype(np.int32)
IMAGES = _random.standard_normal((22, 8, 8, 2)).astype(np.float32)

CASES = {}


def program(*variants):
    """Enrols a program, once for each variant, which becomes its last argument."""

    def enrol(function):
        for variant in variants:
            CASES[f"{function.__name__}: {variant}"] = functools.partial(_with_variant, function, variant)
        if not variants:
            CASES[function.__name__] = function

    return enrol


def _with_variant(function, variant, *arguments):
    return function(*arguments, variant)


def quickest(keras):
    """TensorFlow takes far longer to trace a small step than to run it a few times. Ours is compiled."""
    return {"run_eagerly": keras.backend.backend() == "tensorflow"}


def classifier(keras, optimizer="sgd", kind=None, **options):
    inputs = keras.Input((4,))
    hidden = keras.layers.Dense(5, "tanh", kernel_regularizer="l2", kernel_constraint=keras.constraints.MaxNorm(1.0))
    model = (kind or keras.Model)(inputs, keras.layers.Dense(3, "softmax")(hidden(inputs)))
    model.compile(
        optimizer, "sparse_categorical_crossentropy", **{"metrics": ["accuracy"], **quickest(keras), **options}
    )
    return model


def fitted(model, *data, **options):
    history = model.fit(*data, **{"epochs": 2, "verbose": 0, **options}).history
    return [{name: np.float32(values) for name, values in history.items()}, model.get_weights()]


@program(
    *("Adadelta(1.0)", "Adafactor(0.1)", "Adagrad(0.1)", "Adam(0.05)", "Adam(0.05, amsgrad=True)", "AdamW(0.05, 0.1)"),
    *("Adamax(0.05)", "Ftrl(0.1)", "Lamb(0.05)", "Lion(0.01)", "Muon(0.05)", "Nadam(0.05)", "ScheduleFreeAdamW(0.05)"),
    *("RMSprop(0.01)", "RMSprop(0.01, momentum=0.5, centered=True)", "SGD(0.1)", "SGD(0.1, 0.9, nesterov=True)"),
    *("Adam(0.05, clipnorm=0.01)", "Adam(0.05, global_clipnorm=0.01)", "Adam(0.05, clipvalue=0.001)"),
    *("Adam(0.05, gradient_accumulation_steps=2)", "SGD(0.1, use_ema=True, ema_overwrite_frequency=2)"),
    *("SGD(schedules.CosineDecay(0.5, 4, warmup_target=1.0, warmup_steps=2))",),
    *("LossScaleOptimizer(SGD(0.1), dynamic_growth_steps=2)", "SGD(schedules.PiecewiseConstantDecay([2], [0.5, 0.1]))"),
    "MultiOptimizer(OptimizerMap(SGD(0.1), {'.*embeddings': Adam(0.05)}))",
)
def optimizer(keras, tf, folder, source):
    """The embedding's gradient is sparse, with repeated rows."""
    layers = keras.layers
    model = keras.Sequential(
        [keras.Input((6,), dtype="int32"), layers.Embedding(9, 3), layers.Flatten(), layers.Dense(3)]
    )
    options = {} if "ScheduleFree" in source else quickest(keras)  # TensorFlow's eager steps give it other numbers.
    model.compile(eval(source, vars(keras.optimizers)), "mse", **options)
    return fitted(model, TOKENS, TARGETS, batch_size=11, shuffle=False)


@program(
    *("shuffle=False", "shuffle=True", "shuffle='batch'", "sample_weight=WEIGHTS", "class_weight={0: 2.0, 2: 0.5}"),
    *("validation_split=0.3", "validation_data=(X[:5], CLASSES[:5], WEIGHTS[:5]), validation_freq=2"),
    *("steps_per_epoch=2, epochs=4", "initial_epoch=1, epochs=3"),
)
def fit_options(keras, tf, folder, source):
    return fitted(classifier(keras), X, CLASSES, batch_size=8, **eval(f"dict({source})"))


@program("steps_per_execution=2", "run_eagerly=True", "weighted_metrics=['sparse_categorical_crossentropy']")
def compile_options(keras, tf, folder, source):
    model = classifier(keras, **eval(f"dict({source})"))
    history = fitted(model, X, CLASSES, batch_size=8, sample_weight=WEIGHTS)
    return history, model.evaluate(X, CLASSES, 8, 0, return_dict=True), model.predict(X, 8, 0)


@program("generator", "PyDataset", "workers", "Dataset", "filtered Dataset", "tensors", "float64", "sparse matrix")
def source_of_data(keras, tf, folder, kind):
    class Batches(keras.utils.PyDataset):
        def __len__(self):
            return 3

        def __getitem__(self, index):
            return X[8 * index : 8 * index + 8], CLASSES[8 * index : 8 * index + 8]

    def data():
        if kind == "generator":
            return [(Batches()[index % 3] for index in range(6))]
        if kind in ("PyDataset", "workers"):
            return [Batches(workers=1 + (kind == "workers"))]
        if kind.endswith("Dataset"):
            rows = tf.data.Dataset.from_tensor_slices((X, CLASSES))
            return [(rows if kind == "Dataset" else rows.filter(lambda x, y: x[0] > -1)).batch(8)]
        if kind == "sparse matrix":
            return [scipy.sparse.csr_matrix(X * (X > 0)), CLASSES]
        return [tf.constant(X), tf.constant(CLASSES)] if kind == "tensors" else [X.astype(float), CLASSES]

    model, options = classifier(keras), {"steps_per_epoch": 3} if kind == "generator" else {"class_weight": {1: 3.0}}
    history = fitted(model, *data(), shuffle=kind == "tensors", **options)
    return history, model.evaluate(*data(), verbose=0), model.predict(data()[0], verbose=0)


@program()
def single_batches(keras, tf, folder):
    model = classifier(keras, "adam")
    return [
        model.train_on_batch(X, CLASSES),
        model.train_on_batch(X[:9], CLASSES[:9], class_weight={0: 3.0}, return_dict=True),
        model.train_on_batch(X[:5].astype(float), CLASSES[:5], WEIGHTS[:5]),
        model.test_on_batch(X, CLASSES),
        model.predict_on_batch(X[:2]),
    ]


@program()
def callbacks(keras, tf, folder):
    events, kinds = [], keras.callbacks
    hooks = [
        f"on_{phase}_{edge}"
        for phase in ("epoch", "train_batch", "test_batch", "predict_batch")
        for edge in ("begin", "end")
    ]
    methods = {
        name: lambda _, index, logs=None, name=name: events.append(f"{name} {index} {sorted(logs or ())}")
        for name in hooks
    }
    recorder, path = type("Recorder", (kinds.Callback,), methods)(), folder / f"{keras.backend.backend()}_best.keras"
    model = classifier(keras)
    chosen = [
        recorder,
        kinds.LearningRateScheduler(lambda epoch: 0.3 if epoch < 2 else -0.3),
        kinds.EarlyStopping(restore_best_weights=True),
        kinds.ModelCheckpoint(path, save_best_only=True),
    ]
    history = fitted(model, X, CLASSES, batch_size=11, epochs=6, validation_data=(X, CLASSES), callbacks=chosen)
    outputs = model.predict(X, 11, 0, callbacks=[recorder])
    return history, outputs, keras.models.load_model(path).predict(X, verbose=0), np.array(events)


@program("Bidirectional(LSTM(3, dropout=0.2))", "Bidirectional(LSTM(3))", "GRU(3, recurrent_dropout=0.2)", "Flatten()")
def several_inputs_and_outputs(keras, tf, folder, source):
    layers, inputs = keras.layers, {"tokens": keras.Input((6,), dtype="int32"), "x": keras.Input((4,))}
    words = eval(source, vars(layers))(layers.Embedding(7, 3, mask_zero=True)(inputs["tokens"]))
    joined = layers.Dropout(0.3)(layers.Concatenate()([words, layers.BatchNormalization()(inputs["x"])]))
    model = keras.Model(inputs, [layers.Dense(3, name="a")(joined), layers.Dense(1, "sigmoid", name="b")(joined)])
    model.compile(keras.optimizers.Adam(0.02), ["huber", "binary_crossentropy"], [1.0, 0.5], [["mae"], ["auc"]])
    x = {"tokens": TOKENS, "x": X}
    size = 11 if "dropout" in source else 8  # A short last batch takes a second trace, which the others show enough.
    return fitted(model, x, [TARGETS, CLASSES > 0], batch_size=size), model.predict(x, size, 0)


@program("float32", "mixed_bfloat16")
def convolutional_network(keras, tf, folder, policy):
    layers = keras.layers
    stack = [layers.RandomFlip(), layers.Conv2D(4, 3, use_bias=False), layers.BatchNormalization(), layers.ReLU(6.0)]
    stack += [layers.MaxPooling2D(), layers.SeparableConv2D(3, 2, dtype=policy), layers.GlobalAveragePooling2D()]
    model = keras.Sequential(stack)
    model.compile(
        keras.optimizers.SGD(0.1), keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.1)
    )
    results = fitted(model, IMAGES, np.eye(3)[CLASSES], batch_size=8), model.predict(IMAGES, verbose=0)
    return results if policy == "float32" else results[0][0]["loss"].astype(np.float16)


@program()
def stateful_recurrence(keras, tf, folder):
    model = keras.Sequential([keras.Input((4, 1), 11), keras.layers.GRU(3, stateful=True)])
    model.compile("sgd", "mse")
    history = fitted(model, X[..., None], TARGETS, batch_size=11, shuffle=False)
    return history, model.predict(X[..., None], 11, 0), model.predict(X[..., None], 11, 0)


@program()
def sequences_of_changing_length(keras, tf, folder):
    model = keras.Sequential([keras.Input((None,), dtype="int32"), keras.layers.Embedding(7, 3), keras.layers.LSTM(3)])
    model.compile("sgd", "mse")
    return [
        (model.train_on_batch(TOKENS[:n, :n], TARGETS[:n]), model.predict(TOKENS[:n, :n], verbose=0)) for n in (3, 6, 2)
    ]


@program()
def custom_train_step(keras, tf, folder):
    class Distilled(keras.Model):
        def train_step(self, data):
            x, y = data
            with tf.GradientTape() as tape:
                with tf.GradientTape() as inner:
                    inner.watch(x)
                    predicted = self(x, training=True)
                    first = predicted[:, 0]
                penalty = tf.reduce_mean(tf.square(inner.gradient(first, x))) + tf.reduce_sum(self.weights[0]) * 0.01
                loss = self.compute_loss(y=y, y_pred=predicted) + penalty
            self.optimizer.apply_gradients(
                zip(tape.gradient(loss, self.trainable_variables), self.trainable_variables, strict=True)
            )
            self.compiled_metrics.update_state(y, predicted)
            return {"total": loss, **{metric.name: metric.result() for metric in self.metrics if metric.name == "loss"}}

    return fitted(classifier(keras, "adam", Distilled), X, CLASSES, batch_size=8)


@program("eager", "compiled")
def own_training_loop(keras, tf, folder, mode):
    class Network(keras.Model):
        def build(self, shape):
            self.scale = self.add_weight(shape[-1:], "ones")
            self.head = keras.layers.Dense(3)

        def call(self, x):
            self.add_loss(tf.reduce_sum(self.scale**2))
            return self.head(tf.nn.relu(tf.multiply(self.scale, x)) + x * self.scale)

    model, optimizer, mean = Network(), keras.optimizers.Adam(0.05), keras.metrics.Mean()

    def step(x, y):
        with tf.GradientTape() as tape:
            loss = keras.losses.MeanSquaredError()(y, model(x)) + sum(model.losses)
        optimizer.apply_gradients(
            zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights, strict=True)
        )
        mean.update_state(loss)
        return loss

    run = step if mode == "eager" else tf.function(step)
    return [run(tf.constant(X), tf.constant(TARGETS)) for _ in range(3)], mean.result(), model.get_weights()


@program()
def step_that_needs_fixed_sizes(keras, tf, folder):
    model = keras.Sequential([keras.Input((4,)), keras.layers.Lambda(lambda x: x * (x.shape[0] + 1), (4,))])
    if keras.backend.backend() == "tensorflow":  # There it would fail at the second size.
        return np.concatenate([model(X[start : start + 8]) for start in (0, 8, 16)])
    return model.predict(X, 8, 0)


@program()
def weights_that_change_between_predictions(keras, tf, folder):
    model = classifier(keras)
    first = model.predict(X, verbose=0)
    model.set_weights([weight * 2 for weight in model.get_weights()])
    second = model.predict(X, verbose=0)
    model.layers[1].trainable = False
    model.compile("sgd", "sparse_categorical_crossentropy")
    return first, second, fitted(model, X, CLASSES), model.predict(X, verbose=0)


@program(".keras", ".h5", ".weights.h5")
def training_resumed_from_a_file(keras, tf, folder, suffix):
    """Ours writes the file."""
    model, path = classifier(keras, "adam"), folder / f"resumed{suffix}"
    fitted(model, X, CLASSES)
    if keras.backend.backend() == "tensorlet":
        (model.save_weights if suffix == ".weights.h5" else model.save)(path)
    if suffix == ".weights.h5":
        model.load_weights(path)
    elif suffix == ".keras" or keras.backend.backend() == "tensorlet":  # TensorFlow's cannot go on from a .h5 file.
        model = keras.models.load_model(path)
    return fitted(model, X, CLASSES)


@program()
def losses_and_metrics(keras, tf, folder):
    labels, scores = np.eye(3, dtype=np.float32)[CLASSES], 1 / (1 + np.exp(-X[:, :3]))
    required = {"num_classes": 3, "target_class_ids": [0, 1], "precision": 0.5, "recall": 0.5}
    required |= {"sensitivity": 0.5, "specificity": 0.5}
    abstract = {"Loss", "Metric", "MeanMetricWrapper", "Mean", "Sum", "CTC", "Circle"}
    results = {}
    for module in (keras.losses, keras.metrics):
        for name, kind in vars(module).items():
            if isinstance(kind, type) and name not in abstract:
                parameters = inspect.signature(kind).parameters
                needed = {key: required[key] for key in required if key in parameters and name != "BinaryIoU"}
                y = CLASSES if name.startswith(("Sparse", "CategoricalGen")) else labels
                measure, scored = kind(**needed), scores.round() if name in ("IoU", "MeanIoU") else scores
                run = (
                    measure
                    if module is keras.losses
                    else tf.function(measure)
                    if tf.__name__ != "tensorflow"
                    else measure
                )
                results[f"{module.__name__}.{name}"] = run(tf.constant(y), tf.constant(scored))
    return results


@program(
    "Conv2D(4, 3, dilation_rate=2, groups=2), DepthwiseConv2D(2, dilation_rate=2), BatchNormalization(), Dropout(0.5)",
    "Conv2D(2, 2, 2, data_format='channels_first'), Conv2DTranspose(3, 2, 2), AveragePooling2D(2), Flatten(), Dense(2)",
    "Reshape((4, 4, 4, 2)), Conv3D(2, 2, dilation_rate=2), Reshape((4, 4)), DepthwiseConv1D(2, 2)",
    "Reshape((8, 16)), Masking(), Bidirectional(LSTM(3, return_sequences=True)), GRU(2), LayerNormalization()",
)
def exported_model(keras, tf, folder, source):
    """Each side loads the SavedModel that ours exported, and calls it on two batch sizes."""
    model = keras.Sequential([keras.Input((8, 8, 2), name="images"), *eval(f"[{source}]", vars(keras.layers))])
    path = str(folder / f"exported_{zlib.crc32(source.encode())}")
    if keras.backend.backend() == "tensorlet":
        model.export(path, verbose=False)
        loaded, expected = tf.load(path), model.predict(IMAGES, verbose=0)
    else:
        loaded = tf.saved_model.load(path)
        expected = loaded.serve(IMAGES)
    served = loaded.signatures["serving_default"](images=tf.constant(IMAGES[:3]))
    return expected, loaded.serve(IMAGES[:1]), served, np.array(list(served)), list(loaded.trainable_variables)


@program()
def archive_with_several_endpoints(keras, tf, folder):
    model, path = classifier(keras), str(folder / "archive")
    if is_ours := keras.backend.backend() == "tensorlet":
        archive = keras.export.ExportArchive()
        archive.track(model)
        archive.add_endpoint("scores", model.call, [tf.TensorSpec((None, 4), "float32")])
        both = lambda given: {"sum": model(given["a"] + given["b"])}  # noqa: E731
        archive.add_endpoint("both", both, [dict.fromkeys("ab", keras.InputSpec("float32", (None, 4)))])
        archive.add_variable_collection("last", model.layers[-1].weights)
        archive.write_out(path, verbose=False)
    loaded = tf.load(path) if is_ours else tf.saved_model.load(path)
    return (
        model(X),
        loaded.scores(X),
        loaded.both({"a": X, "b": X}),
        list(loaded.last),
        np.array(sorted(loaded.signatures)),
    )


LINES = np.array(
    [
        " ".join(["Cat,", "dog", "the", "a", "bird", "é", "sat"][token] for token in row[: 2 + n % 5])
        for n, row in enumerate(TOKENS)
    ],
    object,
)


@program(
    "output_sequence_length=5",
    "output_mode='tf_idf', ngrams=2, max_tokens=12",
    "standardize=tf.strings.upper, split='character'",
)
def text_classifier(keras, tf, folder, source):
    """The vocabulary is learnt, and travels in the .keras file and in the SavedModel that ours writes."""
    layers, vectorizer = keras.layers, eval(f"keras.layers.TextVectorization({source})")
    vectorizer.adapt(tf.data.Dataset.from_tensor_slices(LINES).batch(8))
    pooled = [] if "tf_idf" in source else [layers.Embedding(30, 3), layers.GlobalAveragePooling1D()]
    model = keras.Sequential([keras.Input((), dtype="string", name="text"), vectorizer, *pooled, layers.Dense(3)])
    model.compile("adam", "mse")
    history, path = fitted(model, LINES, TARGETS, batch_size=8, validation_split=0.2), folder / f"text_{len(source)}"
    if is_ours := keras.backend.backend() == "tensorlet":
        model.export(path, verbose=False)
        model.save(f"{path}.keras")
    loaded = tf.load(path) if is_ours else tf.saved_model.load(path)
    model = model if "standardize" in source else keras.models.load_model(f"{path}.keras")
    return (
        np.array(vectorizer.get_vocabulary()),
        history,
        model.predict(LINES, verbose=0),
        loaded.serve(tf.constant(LINES)),
    )


@program()
def feature_space(keras, tf, folder):
    columns = {"size": X[:, 0], "age": X[:, 1], "kind": TOKENS[:, 0].astype(np.int64), "word": LINES}
    kinds = {
        "size": "float_normalized",
        "age": "float_discretized",
        "kind": "integer_categorical",
        "word": "string_hashed",
    }
    space = keras.utils.FeatureSpace(kinds, crosses=[("kind", "age")], num_discretization_bins=3, crossing_dim=4)
    rows = tf.data.Dataset.from_tensor_slices(columns).batch(8)
    space.adapt(rows)
    model = keras.Model(space.get_inputs(), keras.layers.Dense(2)(space.get_encoded_features()))
    return list(rows.map(space)), model.predict(rows, verbose=0)


@program()
def layers_in_a_dataset(keras, tf, folder):
    augment = keras.Sequential([keras.layers.RandomFlip(seed=1), keras.layers.RandomZoom(0.2, seed=2)])
    scale = keras.layers.Normalization()
    scale.adapt(tf.data.Dataset.from_tensor_slices(IMAGES).batch(8))
    images = tf.data.Dataset.from_tensors(IMAGES).map(lambda x: augment(scale(x), training=True))
    windows = keras.utils.timeseries_dataset_from_array(X, CLASSES, 4, 2, batch_size=5)
    return list(images), list(windows)


@program()
def split_dataset(keras, tf, folder):
    return [list(part) for part in keras.utils.split_dataset(tf.data.Dataset.from_tensor_slices((X, CLASSES)), 0.7)]


@program()
def tensorboard_callback(keras, tf, folder):
    """What was logged. TensorFlow would need the package `tensorboard`, so it gives what should have been."""
    model, rows = classifier(keras), {"x": X, "y": CLASSES, "validation_split": 0.2, "epochs": 2, "verbose": 0}
    if keras.backend.backend() != "tensorlet":
        history = model.fit(**rows).history
        counts = [1, 2, 2, 2 * len(model.weights)]
        return [np.float32(history["loss"]), np.float32(history["val_loss"]), np.array(counts)]
    callback = keras.callbacks.TensorBoard(folder / "logs", histogram_freq=1, update_freq="batch", write_images=True)
    model.fit(**rows, callbacks=[callback])
    train, validation = (logged(folder / "logs" / part) for part in ("train", "validation"))
    histograms = sum(len(values) for tag, values in train.items() if tag.endswith("/histogram"))
    counts = [len(train["keras"]), len(train["batch_loss"]), len(train["epoch_learning_rate"]), histograms]
    return [np.stack(train["epoch_loss"]), np.stack(validation["epoch_loss"]), np.array(counts)]


def logged(folder):
    import tensorlet.compat as tf

    found = collections.defaultdict(list)
    for path in folder.iterdir():
        for value in (value for event in tf.compat.v1.train.summary_iterator(path) for value in event.summary.value):
            found[value.tag].append(tf.make_ndarray(value.tensor))
    return found


@program()
def saved_model_as_a_layer(keras, tf, folder):
    base, path = classifier(keras), str(folder / f"{keras.backend.backend()}_base")
    base.export(path, verbose=False)
    model = keras.Sequential([keras.Input((4,)), keras.layers.TFSMLayer(path), keras.layers.Dense(3)])
    model.compile(keras.optimizers.SGD(0.5), "mse")
    return fitted(model, X, TARGETS, batch_size=8)


@program("SparseTensor", "RaggedTensor")
def composite_batches(keras, tf, folder, kind):
    class Network(keras.Model):
        def __init__(self):
            super().__init__()
            self.head = keras.layers.Dense(3)

        def call(self, x):
            return self.head(x.to_tensor(shape=(None, 4)) if kind == "RaggedTensor" else x)

    rows = tf.sparse.from_dense(X * (X > 0)) if kind == "SparseTensor" else tf.RaggedTensor.from_tensor(X, CLASSES + 1)
    model, data = Network(), tf.data.Dataset.from_tensor_slices((rows, TARGETS)).batch(8)
    model.compile("sgd", "mse")
    return fitted(model, data, shuffle=False), model.predict(data, verbose=0)
