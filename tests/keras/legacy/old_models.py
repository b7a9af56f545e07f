"""Small Keras 2 models that between them hold every built-in layer, and every way of wiring them."""

from unittest import mock

import numpy as np
import tensorflow as tf
import tf_keras
from tf_keras import layers as L
from tf_keras.src.layers.rnn import cudnn_gru, cudnn_lstm

VECTOR, SEQUENCE, IMAGE, VOLUME = (6,), (7, 4), (8, 6, 4), (4, 6, 5, 2)
RANKS = {"1D": SEQUENCE, "2D": IMAGE, "3D": VOLUME}


def parallel(shape, *layers, dtype="float32", before=None):
    """A model that applies each layer, or function of layers, to one input."""
    source = tf_keras.Input(shape, dtype=dtype)
    x = before(source) if before else source
    return tf_keras.Model(source, tf.nest.flatten([layer(x) for layer in layers]))


def windows(rank):
    def of(pattern):
        return getattr(L, pattern.format(rank))

    layers = [
        of("Conv{}")(3, 2, strides=2, padding="same", activation="hard_sigmoid", kernel_regularizer="l2"),
        of("Conv{}")(4, 2, dilation_rate=2, groups=2, kernel_constraint="max_norm"),
        of("Conv{}Transpose")(3, 3, strides=2, padding="same"),
        *(of(kind + "Pooling{}")(2, padding="same") for kind in ("Max", "Average")),
        *(of("Global" + kind + "Pooling{}")(keepdims=kind == "Max") for kind in ("Max", "Average")),
        *(of(kind + "{}")(1) for kind in ("Cropping", "ZeroPadding")),
        of("UpSampling{}")(2),
        of("SpatialDropout{}")(0.5),
    ]
    if rank != "3D":
        layers += [
            of("SeparableConv{}")(3, 2, depth_multiplier=2),
            of("DepthwiseConv{}")(2, depth_multiplier=2),
            of("LocallyConnected{}")(3, 2, strides=2, activation="tanh"),
            of("LocallyConnected{}")(2, 3, data_format="channels_first"),
        ]
    return parallel(RANKS[rank], *layers)


def activations():
    names = [
        name for name in dir(tf_keras.activations) if name[0] != "_" and name not in ("get", "serialize", "deserialize")
    ]
    return parallel(
        VECTOR,
        *map(L.Activation, names),
        L.Activation(tf.nn.softmax),
        L.Dense(3, activation=L.LeakyReLU(0.1)),
        L.LeakyReLU(0.05),
        L.PReLU(),
        L.ELU(0.5),
        L.ReLU(1.0, 0.1, 0.2),
        L.ThresholdedReLU(0.3),
        L.Softmax(),
    )


@mock.patch.object(tf.keras.layers, "InputSpec", L.InputSpec)  # One layer takes it from there, which is Keras 3.
def core():
    return parallel(
        SEQUENCE,
        L.Dense(3, kernel_initializer="orthogonal", activity_regularizer="l1_l2"),
        L.Dense(4, kernel_initializer="identity", use_bias=False, name="with/slash"),
        L.EinsumDense("abc,cd->abd", (7, 3), bias_axes="d"),
        L.Identity(),
        L.Flatten(),
        L.Reshape((-1, 2)),
        L.Permute((2, 1)),
        lambda x: L.RepeatVector(2)(L.Flatten()(x)),
        *(kind(0.5) for kind in (L.Dropout, L.GaussianDropout, L.GaussianNoise, L.AlphaDropout)),
        L.ActivityRegularization(0.1),
        L.BatchNormalization(),
        L.BatchNormalization(axis=1, scale=False, trainable=False),
        L.LayerNormalization(axis=[1, 2]),
        L.LayerNormalization(),
        L.GroupNormalization(2),
        L.UnitNormalization(),
        L.SpectralNormalization(L.Dense(2)),
        L.TimeDistributed(L.Dense(2, activation="hard_sigmoid")),
    )


def merges():
    def both(layer):
        return lambda x: layer([x, L.Dense(4)(x)])

    kinds = (L.Add, L.Subtract, L.Multiply, L.Average, L.Maximum, L.Minimum, L.Concatenate, L.AdditiveAttention)
    return parallel(
        SEQUENCE,
        *(both(kind()) for kind in kinds),
        both(L.Dot(2, normalize=True)),
        both(L.Attention(use_scale=True)),
        lambda x: L.Attention()([x, x], use_causal_mask=True),
        lambda x: L.MultiHeadAttention(2, 3)(x, L.Dense(5)(x), return_attention_scores=True),
    )


def recurrent():
    old = {"recurrent_activation": "hard_sigmoid"}
    return parallel(
        SEQUENCE,
        L.LSTM(3, return_sequences=True, return_state=True, **old),
        L.LSTM(3, go_backwards=True, implementation=1),
        L.GRU(3, reset_after=False, **old),
        L.SimpleRNN(3),
        L.Bidirectional(L.GRU(2, return_sequences=True), "sum"),
        L.Bidirectional(L.LSTM(2, **old), backward_layer=L.LSTM(3, go_backwards=True)),
        L.RNN([L.LSTMCell(3, **old), L.GRUCell(2)]),
        L.RNN(L.StackedRNNCells([L.SimpleRNNCell(2)])),
        lambda x: L.LSTM(3)(x, initial_state=L.LSTM(3, return_state=True)(x)[1:]),
        lambda x: L.Bidirectional(L.GRU(2))(x, initial_state=[L.GRU(2)(x), L.GRU(2)(x)]),
    )


def time_major():
    return parallel(
        SEQUENCE,
        L.LSTM(3, time_major=True, return_sequences=True, return_state=True),
        L.Bidirectional(L.GRU(2, time_major=True, return_sequences=True)),
    )


def convolutional_lstms():
    return parallel(
        (2, 3, 3, 3, 2),
        L.ConvLSTM3D(2, 2),
        lambda x: L.ConvLSTM2D(2, 2, padding="same", return_sequences=True)(L.Reshape((2, 9, 3, 2))(x)),
        lambda x: L.ConvLSTM1D(2, 2)(L.Reshape((2, 27, 2))(x)),
    )


def masks():
    return parallel(
        (7,),
        L.LSTM(3, return_sequences=True),
        L.Bidirectional(L.GRU(2, return_sequences=True)),
        L.GlobalAveragePooling1D(),
        lambda x: L.GRU(2)(L.LSTM(3, return_sequences=True, return_state=True)(x)[0]),
        lambda x: L.LSTM(2)(L.Bidirectional(L.GRU(2, return_sequences=True))(x)),
        lambda x: L.GRU(2)(L.Bidirectional(L.GRU(2, return_sequences=True, return_state=True))(x)[0]),
        lambda x: L.GRU(2)(L.Masking(0.0)(L.Dense(2)(x))),
        lambda x: L.GRU(2)(L.Concatenate()([x, L.Dropout(0.1)(x)])),
        lambda x: L.GRU(2)(L.Add()([x, L.Dense(4)(x)]) * 2),
        dtype="int32",
        before=L.Embedding(3, 4, mask_zero=True, input_length=7),
    )


def images():
    random = (L.RandomContrast, L.RandomBrightness, L.RandomRotation, L.RandomZoom, L.RandomHeight, L.RandomWidth)
    return parallel(
        IMAGE,
        L.UpSampling2D(interpolation="bilinear"),
        L.Resizing(5, 9),
        L.Resizing(4, 4, "nearest", crop_to_aspect_ratio=True),
        L.CenterCrop(5, 3),
        L.Rescaling(0.5, 1),
        L.Normalization(mean=[1, 2, 3, 4], variance=[4, 3, 2, 1]),
        L.Normalization(),
        *(kind(0.2) for kind in random),
        L.RandomFlip(),
        L.RandomTranslation(0.1, 0.1),
        L.RandomCrop(8, 6),
    )


def categories():
    return parallel(
        (1,),
        L.CategoryEncoding(4),
        L.Hashing(5),
        L.IntegerLookup(vocabulary=[2, 1]),
        lambda x: L.HashedCrossing(5)((x, x)),
        lambda x: L.Discretization([0.5, 1.5])(tf.cast(x, tf.float32)),
        dtype="int64",
    )


def text():
    vectorizer = L.TextVectorization(output_sequence_length=3)
    vectorizer.adapt(["red green", "green blue"])
    return parallel((1,), vectorizer, L.StringLookup(vocabulary=["blue", "red"]), dtype="string")


def functions_of_tensors():
    return parallel(
        SEQUENCE,
        lambda x: 1 - x * 2 + x / 3,
        lambda x: x[:, 1:, ::2],
        lambda x: x[:, :, 0, None],
        lambda x: tf.concat([x, tf.nn.relu(x)], 1),
        lambda x: tf.reshape(x, [tf.shape(x)[0], -1]),
        lambda x: tf.transpose(x, [0, 2, 1]) @ x,
        lambda x: tf.split(x, 2, axis=-1),
        lambda x: tf.reduce_mean(tf.cast(x > 0, tf.float32), 1, keepdims=True),
        lambda x: tf.where(x > 0, x, 0.5) + np.arange(4, dtype=np.float32),
    )


def inner_models():
    shared = L.Dense(4)
    frozen = tf_keras.Sequential(
        [L.Dense(4, trainable=False, input_shape=SEQUENCE), L.BatchNormalization(), L.Dense(4)]
    )
    put_off = tf_keras.Sequential([L.Dense(4), L.Dense(4)])
    inner = parallel(SEQUENCE, L.Dense(4), L.BatchNormalization())
    return parallel(
        SEQUENCE,
        lambda x: shared(shared(x)),
        lambda x: frozen(frozen(x)),
        put_off,
        lambda x: inner(L.Dense(4)(inner(x)[1])),
    )


def sequential():
    model = tf_keras.Sequential([L.Embedding(3, 4, input_length=5), L.Conv1D(3, 2), L.LSTM(2), L.Dense(3, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy", ["accuracy"])
    return model


def cudnn():
    """TensorFlow can build and save these without a GPU. Its own loader gives their meaning on a CPU."""

    def stack(lstm, gru):
        layers = [L.Bidirectional(lstm(3, return_sequences=True), input_shape=SEQUENCE), gru(2)]
        return tf_keras.Sequential(layers)

    return stack(cudnn_lstm.CuDNNLSTM, cudnn_gru.CuDNNGRU), stack(L.LSTM, L.GRU)


BUILDERS = {
    **{f"windows_{rank}": lambda rank=rank: windows(rank) for rank in RANKS},
    **{
        builder.__name__: builder
        for builder in (
            *(activations, core, merges, recurrent, time_major, convolutional_lstms, masks, images, categories, text),
            *(functions_of_tensors, inner_models, sequential),
        )
    },
}


def randomized(model):
    """The model with weights that are neither zero nor one, so that each of them shows."""
    random = np.random.default_rng(0)
    for weight in model.weights:
        if isinstance(weight, tf.Variable) and weight.dtype.is_floating:
            values = random.normal(size=weight.shape) / 2
            weight.assign((np.abs(values) + 0.1 if "variance" in weight.name else values).astype(np.float32))
    for layer in model.layers:
        if isinstance(layer, L.Normalization):
            layer.finalize_state()
    return model


def sample(model):
    random, shape, dtype = np.random.default_rng(1), (3, *model.input_shape[1:]), model.input.dtype
    if dtype == tf.string:
        return np.array([["red"], ["blue green"], ["Red, gold"]])
    if dtype.is_integer or isinstance(model.layers[0], L.Embedding):
        return random.integers(3, size=shape).astype(dtype.as_numpy_dtype)
    return (random.normal(size=shape) * 2).astype(np.float32)
