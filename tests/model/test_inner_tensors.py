"""Cutting a SavedModel at tensors inside its called functions."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import tensorlet as tl
from tests.support.cases import ModelCase
from tests.support.shared import shared

X = np.random.default_rng(0).normal(size=(3, 8, 8, 2)).astype(np.float32)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A Keras model whose layers are calls inside calls, and the path of its SavedModel."""
    layers = tf_keras.layers
    trunk = tf_keras.Sequential(
        [layers.Conv2D(4, 3, name="conv"), layers.BatchNormalization(name="norm")], name="trunk"
    )
    source = tf_keras.Input(X.shape[1:], name="x")
    features = layers.GlobalAveragePooling2D(name="pool")(trunk(source))
    network = tf_keras.Model(source, layers.Dense(2, name="head")(features), name="net")
    network.save(path := tmp_path_factory.mktemp("inner") / "model")
    return network, path


def named(model, ending):
    [name] = [name for name in model.tensors() if name.endswith(ending)]
    return name


def test_lists_the_tensors_inside_calls_in_order_with_their_shapes(saved):
    model = tl.load(saved[1])
    tensors = model.tensors("serving_default")
    conv, pool = named(model, "conv/BiasAdd:0"), named(model, "pool/Mean:0")
    assert pool.startswith("StatefulPartitionedCall/")
    assert (tensors[conv].shape, tensors[pool].shape, tensors[pool].dtype) == ((None, 6, 6, 4), (None, 4), tl.float32)
    assert list(tensors).index("serving_default_x:0") < list(tensors).index(conv) < list(tensors).index(pool)
    assert tensors["StatefulPartitionedCall:0"].shape == (None, 2)
    assert tl.resource not in {spec.dtype for spec in tensors.values()}


def test_an_inner_tensor_can_be_fetched_or_fed(saved):
    network, path = saved
    model = tl.load(path)
    pool = named(model, "pool/Mean:0")
    front, back = model.prune("serving_default_x:0", pool), model.prune(pool, "StatefulPartitionedCall:0")
    features = front(X)[pool]
    assert front.structured_outputs[pool].shape == (None, 4)
    np.testing.assert_allclose(features, tf_keras.Model(network.input, network.get_layer("pool").output)(X), atol=1e-6)
    np.testing.assert_allclose(back(features)["StatefulPartitionedCall:0"], network(X), atol=1e-6)


def test_a_new_head_trains_with_the_layers_that_are_not_frozen_and_is_saved_with_them(saved, tmp_path):
    network, path = saved
    model = tl.load(path)
    pool = named(model, "pool/Mean:0")
    trunk, head = model.prune("serving_default_x:0", pool), tl.Variable(np.ones((4, 1), np.float32))
    kernel, bias, *others = model.trainable_variables
    bias.trainable = False
    assert model.trainable_variables == [kernel, *others]
    assert bias not in {*getattr(model, "layer-1").trainable_variables}

    def predict(x):
        return tl.tanh(trunk(x)[pool] @ head)

    with tl.GradientTape() as tape:
        y = predict(X)
    with tf.GradientTape() as oracle:
        expected = tf.tanh(tf_keras.Model(network.input, network.get_layer("pool").output)(X) @ head.numpy())
    got = tape.gradient(y, [kernel, bias])
    np.testing.assert_allclose(got[0], oracle.gradient(expected, network.weights[0]), atol=1e-5)
    assert got[1] is None

    serve = tl.function(predict, input_signature=[tl.TensorSpec([None, 8, 8, 2])])
    tl.save({"serve": serve, "head": head}, tmp_path / "new")
    again = tf.saved_model.load(str(tmp_path / "new"))
    np.testing.assert_allclose(again.serve(X), expected, atol=1e-6)


def test_a_read_inside_a_call_follows_the_assignment_before_it(tmp_path):
    module = tf.Module()
    module.total = tf.Variable(1.0)
    add = tf.function(lambda x: [module.total.assign_add(x, read_value=False), x][1])
    read = tf.function(lambda: tf.square(module.total, name="squared"))
    module.run = tf.function(lambda x: [add(x), read() + 1][1], input_signature=[tf.TensorSpec([])])
    tf.saved_model.save(module, str(tmp_path), module.run)
    model = tl.load(tmp_path)
    squared = named(model, "squared:0")
    assert model.prune("serving_default_x:0", squared)(2.0)[squared] == 9


def test_a_wrong_inner_name_is_refused_with_those_near_it(saved):
    model = tl.load(saved[1])
    with pytest.raises(tl.errors.NotFoundError, match="pool/Mean'"):
        model.prune("serving_default_x:0", named(model, "pool/Mean:0").replace("Mean", "Meen"))


@pytest.mark.parametrize("folder", sorted(shared("models").glob("*/case.json")), ids=lambda path: path.parent.name)
def test_every_signature_of_a_real_model_lists_its_outputs(folder):
    model = ModelCase(folder.parent).load()
    for name, signature in model.signatures.items():
        assert {f"{fetch}:0" if ":" not in fetch else fetch for fetch in signature.fetches} <= model.tensors(
            name
        ).keys()
