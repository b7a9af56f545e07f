"""Programs as people wrote them for Keras 2. Each takes `tf` and the name of the Keras package, and gives arrays."""

import importlib

import numpy as np

X = np.random.default_rng(0).normal(size=(6, 5, 4)).astype(np.float32)
TOKENS = np.array([[1, 2, 0, 0], [3, 0, 0, 0], [2, 1, 3, 1]])
Y = np.arange(6) % 2


def _filled(model):
    random = np.random.default_rng(1)
    model.set_weights([np.abs(random.normal(size=weight.shape)) / 4 for weight in model.get_weights()])
    return model


def input_shapes_on_the_first_layer(tf, keras, folder):
    layers = keras.layers
    table = np.arange(8, dtype=np.float32).reshape(4, 2) / 8
    embedded = keras.Sequential([layers.Embedding(4, 2, input_length=4, weights=[table]), layers.Flatten()])
    dense = keras.Sequential([layers.Dense(1, input_dim=2, weights=[np.ones((2, 1)), np.ones(1)], name="a/b")])
    stateful = _filled(keras.Sequential([layers.GRU(2, stateful=True, batch_input_shape=X.shape, implementation=2)]))
    first, second = (stateful.predict(X, verbose=0) for _ in range(2))
    stateful.reset_states()
    return (
        embedded(TOKENS),
        dense(table),
        first,
        second,
        stateful.predict(X, verbose=0),
        dense.layers[0].output_shape[1:],
    )


def masks_through_stacked_recurrent_layers(tf, keras, folder):
    layers = keras.layers
    stack = [layers.Embedding(4, 3, mask_zero=True), layers.LSTM(2, return_sequences=True, time_major=False)]
    return [_filled(keras.Sequential([*stack, layers.GRU(2)]))(TOKENS)]


def a_layer_of_its_own(tf, keras, folder):
    backend = keras.backend

    class Pooling(keras.layers.Layer):
        def build(self, input_shape):
            self.w = self.add_weight("w", (input_shape.as_list()[-1], 1), initializer="uniform")
            super().build(input_shape)

        def call(self, x, mask=None):
            weights = backend.softmax(backend.squeeze(backend.dot(backend.tanh(x), self.w), -1))
            pooled = backend.sum(x * backend.expand_dims(weights), axis=1)
            return backend.in_train_phase(pooled * 0, pooled)

    source = keras.Input(X.shape[1:])
    model = _filled(keras.Model(source, Pooling()(source)))
    return model.predict(X, verbose=0, workers=1, use_multiprocessing=False), model(X, training=True)


def functions_of_symbolic_tensors(tf, keras, folder):
    source = keras.Input(X.shape[1:], dtype=tf.float32)
    hidden = tf.nn.relu(keras.layers.Dense(4)(source))
    joined = tf.concat([tf.reduce_mean(hidden, axis=1), keras.backend.max(source, axis=1)], -1)
    moved = tf.reshape(tf.transpose(hidden, [0, 2, 1]), [tf.shape(source)[0], 20])
    cropped = source[..., 1 : tf.shape(hidden)[2], None][:, : hidden.shape.as_list()[1] - keras.backend.ndim(source)]
    resized = tf.image.resize(tf.expand_dims(tf.cast(source, tf.float64), -1), (3, 3))
    model = _filled(keras.Model(source, [tf.nn.softmax(joined), cropped, tf.math.l2_normalize(moved, 1), resized]))
    inner = keras.backend.function([model.input], [hidden])
    return *model.predict(X, verbose=0), *inner([X]), hidden.get_shape().as_list()[1:]


def training(tf, keras, folder):
    model = _filled(keras.Sequential([keras.layers.Flatten(input_shape=X.shape[1:]), keras.layers.Dense(2, "softmax")]))
    model.compile(keras.optimizers.legacy.SGD(lr=0.3, decay=0.5), "sparse_categorical_crossentropy")
    checkpoint = keras.callbacks.ModelCheckpoint(path := f"{folder}/best.hdf5", save_weights_only=True)
    history = model.fit_generator(((X, Y) for _ in range(9)), 2, epochs=2, verbose=0, callbacks=[checkpoint], workers=1)
    _filled(model).load_weights(path)
    optimizer = keras.optimizers.Adam(0.5)
    keras.backend.set_value(optimizer.lr, 0.25)
    return history.history["loss"], model.predict(X, verbose=0), keras.backend.get_value(optimizer.lr)


def training_resumed_from_a_file(tf, keras, folder):
    model = _filled(keras.Sequential([keras.layers.Flatten(input_shape=X.shape[1:]), keras.layers.Dense(1)]))
    model.compile(keras.optimizers.SGD(0.1, momentum=0.9), "mse")
    model.train_on_batch(X, Y)
    for name in ("model.keras", "model.h5", "saved", "saved"):
        model.save(f"{folder}/{name}")
    loaded = [keras.models.load_model(f"{folder}/{name}") for name in ("model.keras", "model.h5", "saved")]
    tf.saved_model.save(_filled(model), f"{folder}/saved")
    replaced = keras.models.load_model(f"{folder}/saved")(tf.constant(X))
    # A second step shows the momentum, which tf-keras itself loses from a SavedModel.
    return replaced, *(again.train_on_batch(X, Y) for again in [*loaded, *loaded[:2]])


def branches_and_loops_on_tensors(tf, keras, folder):
    class Repeated(keras.layers.Layer):
        def call(self, x, training=None):
            for step in tf.range(3):
                if training and step > 0:
                    x = x * 0.5
            return x

    def loss(y, predicted):
        error = tf.reduce_mean(tf.abs(y - predicted))
        if error > 0.35:
            return error
        return error * error

    model = _filled(keras.Sequential([keras.Input((4,)), Repeated(), keras.layers.Dense(4)]))
    model.compile("sgd", loss)
    history = model.fit(X[:, 0], X[:, 1] * 0.3, epochs=4, shuffle=False, verbose=0).history
    return history["loss"], model.predict(X[:, 0], verbose=0)


def variables_and_plain_arguments(tf, keras, folder):
    class Scale(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.factor = self.alias = tf.Variable(2.0)
            self.fixed = tf.constant(0.5)

        def call(self, x, training, power):
            return (x * self.factor) ** power + (0 if training else self.fixed)

    source = keras.Input((4,))
    dense = keras.layers.Dense(1, kernel_regularizer=keras.regularizers.l2(l=0.1), kernel_initializer="ones")
    model = keras.Model(source, keras.backend.mean(dense(scale := Scale()(source, False, 2)), 1) + scale[:, 0])
    model.compile(keras.optimizers.SGD(0.001), keras.losses.MeanSquaredError(reduction="auto"), ["mae"])
    model.fit(X[:, 0].tolist(), y=Y.tolist(), epochs=2, shuffle=False, verbose=0)
    named = dict(zip(model.metrics_names, model.evaluate(X[:, 0], Y, verbose=0), strict=True))
    return *model.get_weights(), named["mae"], model.predict([[1.0, 2, 3, 4]], verbose=0)


def connectionist_decoding(tf, keras, folder):
    scores, backend = tf.nn.softmax(X), keras.backend
    (decoded,), _ = backend.ctc_decode(scores, np.full(6, 5))
    return decoded, backend.ctc_batch_cost(np.ones((6, 1)), scores, np.full((6, 1), 5), np.ones((6, 1)))


def preprocessing(tf, keras, folder):
    tokenizer = keras.preprocessing.text.Tokenizer()
    tokenizer.fit_on_texts(["a b a", "c a"])
    padded = keras.preprocessing.sequence.pad_sequences(tokenizer.texts_to_sequences(["a c", "b"]), 3)
    return padded, keras.utils.to_categorical(padded), keras.losses.mse(X, X * 2)


def layers_with_variables_and_branches(tf, keras, folder):
    class Scale(keras.layers.Layer):
        def build(self, shape):
            self.factor, self.shift = tf.Variable(tf.ones(4)), self.add_variable("shift", [4], initializer="zeros")

        def call(self, pair, doubles, mask=None):
            x = pair[0] * self.factor + self.shift + pair[1] * (mask is None)
            if doubles and tf.reduce_sum(x) > -1e6:
                x *= 2
            return x

    inputs = keras.Input(X.shape[1:])
    model = _filled(keras.Model(inputs, keras.backend.mean(Scale()([inputs, inputs], True), axis=1)))
    model.add_loss(keras.backend.square(model.output))
    model.compile("sgd")
    return model.fit(X, epochs=2, verbose=0).history["loss"], model.predict(X.tolist(), verbose=0)


def loose_arguments(tf, keras, folder):
    layers = keras.layers
    stack = [layers.Conv1D(2.0, 1, input_shape=X.shape[1:], kernel_regularizer=keras.regularizers.l2(l=0.1))]
    stack += [layers.SeparableConv1D(2, 1, kernel_initializer="ones"), layers.BatchNormalization(axis=[2])]
    stack += [layers.Activation(lambda x: keras.activations.relu(x, alpha=0.1)), layers.Dense(2, "relu")]
    assert stack[-1].activation is keras.activations.relu
    assert stack[-1].get_config()["activation"] == "relu"
    model = _filled(keras.Sequential([*stack, layers.MaxPool1D(5, padding="Same")]))
    model.compile("sgd", keras.losses.MeanSquaredError(reduction="auto"), ["mae"])
    values = model.evaluate(X, X[:, :1, :2], verbose=0)
    scores = dict(zip(model.metrics_names, values, strict=True))
    optimizer = keras.optimizers.legacy.SGD(0.1)
    optimizer.minimize(lambda: tf.reduce_sum(model(X, False)), model.trainable_variables)
    return scores["loss"], scores["mae"], keras.Model(model.input, model.output)(X), len(optimizer.variables()) > 0


def checkpoints_and_saved_models(tf, keras, folder):
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(2)

        def call(self, x):
            return self.dense(x)

    first, built, unbuilt = Net(), Net(), Net()
    first(X), built(X)
    _filled(first).save_weights(f"{folder}/weights")
    for model in built, unbuilt:
        model.load_weights(tf.train.latest_checkpoint(str(folder))).expect_partial()
    named = _filled(keras.Sequential([keras.Input(X.shape[1:], name="x"), keras.layers.Dense(1, name="y")]))
    tf.saved_model.save(named, f"{folder}/saved")
    loaded = tf.saved_model.load(f"{folder}/saved")
    return built(X), unbuilt(X), loaded(X), loaded.signatures["serving_default"](x=tf.constant(X))["y"]


def private_helpers(tf, keras, folder):
    conv, generic, shapes = (
        importlib.import_module(f"tensorflow.python.keras.utils.{name}_utils") for name in ("conv", "generic", "tf")
    )
    lengths = [conv.conv_output_length(9, 3, padding, 2, 2) for padding in ("same", "valid", "full")]
    layouts = [conv.convert_data_format(conv.normalize_data_format(None), rank) for rank in (3, 4, 5)]
    halved = shapes.shape_type_conversion(lambda layer, shape: (*shape[:1], shape[1] // 2))(
        None, tf.TensorShape([2, 6])
    )
    (module := tf.Module()).__call__ = tf.function(lambda x: x * 2, [tf.TensorSpec(None)])
    tf.saved_model.save(module, str(folder))
    results = lengths, np.equal(layouts, ["NWC", "NHWC", "NDHWC"]), conv.normalize_tuple(2, 3, "size"), halved.as_list()
    return *results, generic.has_arg(run, "folder"), keras.models.load_model(str(folder))(X)


PROGRAMS = [
    *(input_shapes_on_the_first_layer, masks_through_stacked_recurrent_layers, a_layer_of_its_own),
    *(training_resumed_from_a_file, branches_and_loops_on_tensors, connectionist_decoding),
    variables_and_plain_arguments,
    *(functions_of_symbolic_tensors, training, preprocessing),
    *(layers_with_variables_and_branches, loose_arguments, checkpoints_and_saved_models, private_helpers),
]


def run(name, folder):
    modules = map(importlib.import_module, ["tensorflow", "tf_keras"])
    return [np.asarray(result) for result in globals()[name](*modules, folder)]


def execute(source):
    exec(source, {})
