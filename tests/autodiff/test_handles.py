"""Gradients through lists, optionals, ragged variants and variables, whose handles no sample can perturb."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import map_ops  # noqa: F401  (registers their gradients)

import tensorlet as tl

X = np.random.default_rng(0).normal(size=(4, 2))


def listed(raw, x):
    return raw.TensorListFromTensor(tensor=x, element_shape=[2])


def stacked(t, handle):
    return t.raw_ops.TensorListStack(input_handle=handle, element_shape=[2], element_dtype=t.float64)


def concatenated(t, x):
    rows = t.raw_ops.TensorListSplit(tensor=x, element_shape=[-1, 2], lengths=np.int64([1, 3]))
    return t.raw_ops.TensorListConcatV2(
        input_handle=rows, element_shape=[-1, 2], leading_dims=np.int64([]), element_dtype=t.float64
    )[0]


def popped(t, x):
    longer = t.raw_ops.TensorListPushBack(input_handle=listed(t.raw_ops, x), tensor=x[0] * 3)
    rest, last = t.raw_ops.TensorListPopBack(input_handle=longer, element_shape=[2], element_dtype=t.float64)
    return stacked(t, rest) * last


def replaced(t, x):
    rows = listed(t.raw_ops, x)
    item = t.raw_ops.TensorListGetItem(input_handle=rows, index=1, element_shape=[2], element_dtype=t.float64)
    return stacked(t, t.raw_ops.TensorListSetItem(input_handle=rows, index=3, item=item * 3))


def gathered(t, x):
    rows = listed(t.raw_ops, x)
    return t.raw_ops.TensorListGather(input_handle=rows, indices=[2, 0], element_shape=[2], element_dtype=t.float64)


def scattered(t, x):
    return stacked(t, t.raw_ops.TensorListScatter(tensor=x, indices=[2, 0, 3, 1], element_shape=[2]))


def scattered_twice(t, x):
    rows = t.raw_ops.TensorListScatterV2(tensor=x, indices=[2, 0, 3, 1], element_shape=[2], num_elements=4)
    return stacked(t, t.raw_ops.TensorListScatterIntoExistingList(input_handle=rows, tensor=x[:2] * 3, indices=[3, 0]))


def optional(t, x):
    held = t.raw_ops.OptionalFromValue(components=[x, x * x])
    a, b = t.raw_ops.OptionalGetValue(optional=held, output_types=[t.float64] * 2, output_shapes=[[4, 2]] * 2)
    return a + b


def ragged(t, x):
    rows = t.raw_ops.RaggedTensorToVariant(
        rt_nested_splits=[np.int64([0, 1, 4])], rt_dense_values=x, batched_input=True
    )
    return t.raw_ops.RaggedTensorFromVariant(
        encoded_ragged=rows, input_ragged_rank=0, output_ragged_rank=1, Tvalues=t.float64
    )[1]


def mapped(t, x):
    ops = t.raw_ops
    held = ops.TensorMapInsert(input_handle=ops.EmptyTensorMap(), key="a", value=x[0])
    for key, value in (("b", x[1]), ("c", x[2]), ("a", x[3] * x[0])):
        held = ops.TensorMapInsert(input_handle=held, key=key, value=value)
    rest = ops.TensorMapErase(input_handle=held, key="c", value_dtype=t.float64)
    a, b = (ops.TensorMapLookup(input_handle=rest, key=key, value_dtype=t.float64) for key in "ab")
    return a * b + ops.TensorMapLookup(input_handle=held, key="a", value_dtype=t.float64)


def gradient(t, function, x):
    with t.GradientTape() as tape:
        tape.watch(x)
        y = weighted(t, function(t, x))
    return t.convert_to_tensor(tape.gradient(y, x)).numpy()


def weighted(t, y):
    return t.sin(y + np.arange(np.prod(y.shape), dtype=np.float64).reshape(y.shape))


@pytest.mark.parametrize(
    "function", [concatenated, popped, replaced, gathered, scattered, scattered_twice, optional, ragged, mapped]
)
def test_a_gradient_through_a_variant_is_tensorflows_and_the_slope(function):
    found = gradient(tl, function, tl.constant(X))
    np.testing.assert_allclose(found, gradient(tf, function, tf.constant(X)), rtol=1e-12)
    np.testing.assert_allclose(found, tl.check_gradient(lambda x: weighted(tl, function(tl, x)), [X]), atol=1e-6)


@pytest.mark.parametrize(
    "read",
    [
        lambda t, v: t.raw_ops.ReadVariableOp(resource=v.handle, dtype=t.float64),
        lambda t, v: t.raw_ops.ResourceGather(resource=v.handle, indices=[3, 0, 3], dtype=t.float64),
        lambda t, v: t.raw_ops.ResourceGatherNd(resource=v.handle, indices=[[3, 0], [1, 1], [3, 0]], dtype=t.float64),
    ],
)
def test_the_gradient_of_a_read_of_a_variable_is_tensorflows(read):
    np.testing.assert_allclose(gradient(tl, read, tl.Variable(X)), gradient(tf, read, tf.Variable(X)), rtol=1e-12)
