"""The evidence for the rows of docs/limits.md: TensorFlow disagrees with itself, and we give the documented answer."""

import numpy as np
import pytest
import tensorflow as tf

from tests.ops.samples import Case
from tests.support import oracle


def test_tensorflows_place_for_nan_among_the_largest_depends_on_k():
    x = np.float32([1, np.nan, 3, 2])
    assert len({oracle.theirs("TopKV2", Case(x, k))[1][0] for k in (1, 2, 4)}) > 1
    assert oracle.ours("TopKV2", Case(x, 4))[1].tolist() == [2, 3, 0, 1]


def test_tensorflows_cast_to_a_narrow_integer_wraps_only_at_a_tensors_end():
    case = Case(np.full(33, 300, np.float32), DstT="uint8")
    assert oracle.theirs("Cast", case)[0].tolist() == [255] * 32 + [300 - 256]
    assert oracle.ours("Cast", case)[0].tolist() == [255] * 33


def test_tensorflows_3d_max_pool_keeps_nan_only_in_some_places():
    attrs, found = {"ksize": [1, 2, 1, 1, 1], "strides": [1] * 5, "padding": "VALID"}, set()
    for column in ([np.nan, 1], [1, np.nan]):
        case = Case(np.float32(column).reshape(1, 2, 1, 1, 1), **attrs)
        found.add(str(oracle.theirs("MaxPool3D", case)[0].item()))
        assert oracle.ours("MaxPool3D", case)[0].item() == 1
    assert found == {"1.0", "nan"}


@pytest.mark.parametrize("kind", ["MaxPool", "AvgPool"])
def test_3d_windows_with_long_strides_lie_where_tensorflows_planar_ones_do(kind):
    x = np.arange(8, dtype=np.float32).reshape(1, 1, 8, 1)
    [planar] = oracle.theirs(kind, Case(x, ksize=[1] * 4, strides=[1, 1, 4, 1], padding="SAME"))
    case = Case(x[None], ksize=[1] * 5, strides=[1, 1, 1, 4, 1], padding="SAME")
    np.testing.assert_array_equal(oracle.ours(f"{kind}3D", case)[0][0], planar)
    assert (oracle.theirs(f"{kind}3D", case)[0][0] != planar).all()


def test_tensorflows_optimiser_changes_a_quotient():
    x = np.float32([41, 82])
    np.testing.assert_array_equal(oracle.ours("RealDiv", Case(x, 41.0))[0], tf.constant(x) / 41)
    assert (tf.function(lambda x: x / 41, autograph=False)(x).numpy() < [1, 2]).all()


def test_tensorflows_optimiser_changes_a_comparison_with_nan():
    def is_not_large(x):
        return tf.cast(~(x > 1), tf.int32)

    x = tf.constant([np.nan])
    assert (is_not_large(x).numpy(), tf.function(is_not_large, autograph=False)(x).numpy()) == (1, 0)


def record(*features):
    """Serialized messages that follow each other are one message."""
    examples = (tf.train.Example(features=tf.train.Features(feature={"a": feature})) for feature in features)
    return b"".join(example.SerializeToString() for example in examples)


@pytest.mark.parametrize("last", [[2], [], None])
def test_the_last_copy_of_a_feature_counts(last):
    def feature(values):
        return tf.train.Feature() if values is None else tf.train.Feature(int64_list=tf.train.Int64List(value=values))

    data, spec = record(feature([1]), feature(last)), {"a": tf.io.VarLenFeature(tf.int64)}
    attrs = {"num_sparse": 1, "sparse_keys": ["a"], "sparse_types": ["int64"], "dense_keys": [], "dense_shapes": []}
    got = oracle.ours("ParseSingleExample", Case(data, [], **attrs))[1].tolist()
    assert got == tf.io.parse_example([data], spec)["a"].values.numpy().tolist()
    assert (got == tf.io.parse_single_example(data, spec)["a"].values.numpy().tolist()) == (last is not None)


@pytest.mark.parametrize("encoding", ["UTF-16", "UTF-32"])
def test_each_string_has_its_own_byte_order(encoding):
    texts = [
        f"{mark}é😀x".encode(f"{encoding}-{order}") for mark, order in (("\ufeff", "le"), ("", "be"), ("\ufeff", "be"))
    ]
    alone = []
    for text in texts:
        tf.raw_ops.UnicodeDecodeWithOffsets(input=[b""], input_encoding="latin1")  # This makes it forget the order.
        alone.append(oracle.theirs("UnicodeDecodeWithOffsets", Case((text,), input_encoding=encoding)))
    together = Case(tuple(texts), input_encoding=encoding)
    _, points, offsets = oracle.ours("UnicodeDecodeWithOffsets", together)
    assert points.tolist() == list(map(ord, "é😀x")) * 3
    np.testing.assert_array_equal(offsets, np.concatenate([outputs[2] for outputs in alone]))
    tf.raw_ops.UnicodeDecodeWithOffsets(input=[b""], input_encoding="latin1")
    assert oracle.theirs("UnicodeDecodeWithOffsets", together)[1].tolist() != points.tolist()


def test_tensorflow_fills_a_gap_in_a_list_with_an_element_of_another_shape():
    def gap(ops):
        items = ops.TensorListReserve(element_shape=[2], num_elements=0, element_dtype="float32")
        items = ops.TensorListScatterIntoExistingList(input_handle=items, tensor=np.ones((1, 2), "f"), indices=[1])
        return ops.TensorListGetItem(input_handle=items, index=0, element_shape=[2], element_dtype="float32")

    assert gap(oracle.TheirOps()).shape != (2,)
    with oracle.numpy_mode():
        assert gap(oracle.OurOps()).numpy().tolist() == [0, 0]
