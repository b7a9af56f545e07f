"""Gradients that are added to a graph."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import control_flow_util

import tensorlet as tl
from tensorlet import proto


@pytest.fixture
def graph():
    with tl.Graph().as_default() as graph:
        yield graph


def run(graph, fetches):
    with tl.Session(graph=graph) as session:
        return [np.asarray(value).tolist() for value in session.run(fetches)]


def test_gra_42_gradients_sum_the_ys_under_fresh_scopes(graph):
    x = tl.constant([1.0, 2.0])
    ys = [x * x * x, x * 2]
    (first,) = tl.gradients(ys, [x])
    (weighted,) = tl.gradients(ys, x, [tl.constant([10.0, 0.0]), None])
    (second,) = tl.gradients(first, x, prefix="again")
    assert [grad.name.split("/")[0] for grad in (first, weighted, second)] == ["gradients", "gradients_1", "again"]
    assert run(graph, [first, weighted, second]) == [[5, 14], [32, 2], [6, 12]]


def test_gra_43_a_used_prefix_an_unconnected_x_and_a_missing_gradient_are_refused(graph):
    x, other = tl.constant([[[0.1, 0.2, 0.3]]]), tl.constant(1.0, name="other")
    assert tl.gradients(x * x, other, prefix="taken") == [None]
    with pytest.raises(tl.errors.InvalidArgumentError, match="taken"):
        tl.gradients(x * x, x, prefix="taken")
    with pytest.raises(tl.errors.InvalidArgumentError, match="other"):
        tl.gradients(x * x, other, unconnected_gradients="error")
    with pytest.raises(tl.errors.NotFoundError, match="AdjustHue"):
        tl.gradients(tl.raw_ops.AdjustHue(images=x, delta=0.1), x)


def test_gradients_flow_through_calls_and_loops_and_stop_where_told(graph):
    x = tl.constant(2.0)
    square = tl.function(lambda x: x * x)(x)
    y = tl.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, y * x), (0, square))[1]
    assert run(graph, [*tl.gradients(y, x), *tl.gradients(y, x, stop_gradients=square)]) == [32, 16]


def test_a_call_that_draws_random_numbers_is_not_run_twice(graph):
    x = tl.constant(2.0)
    with pytest.raises(tl.errors.UnimplementedError, match="GradientTape"):
        tl.gradients(tl.function(lambda x: x * tl.random.uniform([]))(x), x)


def test_the_gradient_that_a_library_names_for_a_function_is_used(graph):
    spec = tl.TensorSpec((), tl.float32)
    forward = tl.function(lambda x: x * x).get_concrete_function(spec).function_def
    backward = tl.function(lambda x, upstream: upstream * x * 100).get_concrete_function(spec, spec).function_def
    assert isinstance(forward, proto.FunctionDef)
    graph.add_function(forward, backward)
    x = tl.constant(2.0)
    assert run(graph, tl.gradients(graph.create_op(forward.signature.name, [x]).outputs[0], x)) == [200]


@pytest.mark.parametrize("use_resource", [False, True])
def test_gradients_flow_through_tf1_loops_branches_and_tensor_arrays(use_resource, graph, monkeypatch):
    v1, batch = tf.compat.v1, np.random.default_rng(0).normal(size=(5, 2, 3)).astype(np.float32)
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False)
    with v1.Session(graph=tf.Graph()) as theirs:
        x, weights = v1.placeholder(tf.float32, [5, None, 3], "x"), v1.Variable(tf.eye(3), use_resource=use_resource)
        rows = tf.TensorArray(tf.float32, 5).unstack(x * 2)

        def turn(i, state, states):
            state = tf.tanh(state @ weights + rows.read(i))
            return i + 1, state, states.write(i, state)

        states = tf.while_loop(lambda i, *_: i < 5, turn, (0, tf.zeros_like(x[0]), tf.TensorArray(tf.float32, 5)))[2]
        between = tf.sin(states.stack(), name="between")
        loss = tf.reduce_sum(tf.cond(x[0, 0, 0] > 0, lambda: between**2, lambda: -between) * x, name="loss")
        graph.merge(theirs.graph.as_graph_def())
        theirs.run(weights.initializer)
        expected = theirs.run(tf.gradients(loss, [x, weights]), {x: batch})
    assert {"Enter", "Switch", "TensorArrayV3"} <= {op.type for op in graph}
    loss, x, variable, between = map(graph.get_tensor_by_name, ("loss:0", "x:0", weights.name, "between:0"))
    with tl.Session(graph) as ours:
        ours.run(weights.initializer.name)
        for got, wanted in zip(ours.run(tl.gradients(loss, [x, variable]), {x: batch}), expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5)
    with pytest.raises(tl.errors.UnimplementedError, match="between:0"):
        tl.gradients(loss, between)
