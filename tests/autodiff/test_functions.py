"""Gradients through calls, branches, loops and lists, against TensorFlow on the same programs."""

import numpy as np
import pytest
import tensorflow as tf

import tensorlet as tl
from tensorlet.compiler import pipeline
from tensorlet.compiler.partition import Region

X = np.random.default_rng(0).uniform(0.2, 1, (4, 3))
W = np.random.default_rng(1).uniform(-1, 1, (3, 3))


def branches(t, x, w):
    first = t.cond(x[0, 0] > 0, lambda: t.exp(x @ w), lambda: x * x)
    return t.cond(x[0, 0] < 0, lambda: first @ w, lambda: t.tanh(first) * x)


def open_loop(t, x, w):
    return t.while_loop(lambda y, z: t.reduce_sum(y) < 40, lambda y, z: (y * 1.5 + t.sin(z @ w) ** 2, y), (x, x))[0]


def idle_loop(t, x, w):
    return t.while_loop(lambda y: t.reduce_sum(y) < 0, lambda y: (y @ w,), (x * x,))[0] * w[0]


def nested(t, x, w):
    def outer(i, y):
        step = lambda j, z: (j + 1, t.cond(j < 1, lambda: t.tanh(z @ w), lambda: z * x))  # noqa: E731
        return i + 1, t.while_loop(lambda j, z: j < i, step, (0, y))[1]

    return t.while_loop(lambda i, y: i < 3, outer, (0, x))[1]


def recurrence(length):
    def run(t, x, w):
        ops, dtype = t.raw_ops, x.dtype
        rows = ops.TensorListFromTensor(tensor=x[:, None], element_shape=[1, 3])

        def step(i, state, found):
            row = ops.TensorListGetItem(input_handle=rows, index=i, element_shape=[1, 3], element_dtype=dtype)
            state = t.tanh(state @ w + row)
            return i + 1, state, ops.TensorListSetItem(input_handle=found, index=i if length > 1 else 0, item=state)

        found = ops.TensorListReserve(element_shape=[1, 3], num_elements=length, element_dtype=dtype)
        found = t.while_loop(lambda i, *rest: i < 4, step, (0, x[:1], found))[2]
        return ops.TensorListStack(input_handle=found, element_shape=[1, 3], element_dtype=dtype) ** 2

    return run


def growing(t, x, w):
    options = {"shape_invariants": (tf.TensorShape([]), tf.TensorShape([None, 3]))} if t is tf else {}
    options = options or {"shape_invariants": (tl.TensorSpec((), tl.int32), tl.TensorSpec((None, 3), x.dtype))}
    step = lambda i, y: (i + 1, t.concat([y * y, y[:1] @ w], 0))  # noqa: E731
    return t.while_loop(lambda i, y: i < 2, step, (0, x), **options)[1]


PROGRAMS = [branches, open_loop, idle_loop, nested, recurrence(4), recurrence(1), growing]


def differentiate(t, model, x, w, order=1):
    with t.GradientTape() as tape:
        tape.watch(x)
        y = model(x) if order == 1 else [g * g for g in differentiate(t, model, x, w, order - 1)]
    return tape.gradient(y, [x, w])


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("order", [1, 2])
def test_control_flow_gives_tensorflows_gradients(program, order):
    theirs, ours = tf.Variable(W), tl.Variable(W)
    expected = differentiate(tf, lambda x: program(tf, x, theirs), tf.constant(X), theirs, order)
    model = tl.function(lambda x: program(tl, x, ours))
    for wrap in (lambda f: f, tl.function):
        got = wrap(lambda x: differentiate(tl, model, x, ours, order))(tl.constant(X))
        for found, wanted in zip(got, expected, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-12)


@pytest.fixture
def plans(monkeypatch):
    """The plans that get compiled."""
    made, make = [], pipeline.make_plan
    monkeypatch.setattr(pipeline, "make_plan", lambda *args: made.append(make(*args)) or made[-1])
    return made


@pytest.mark.parametrize("length", [4, 1])
def test_a_recurrent_step_is_one_engine_region_and_compiles_once(length, plans):
    x, w, optimizer = tl.constant(np.float32(X)), tl.Variable(np.float32(W)), tl.optimizers.Adam()
    step = tl.function(lambda x: optimizer.minimize(lambda: tl.reduce_sum(recurrence(length)(tl, x, w)), [w]))
    step.get_concrete_function(x)
    plans.clear()
    losses = [float(step(x)) for _ in range(4)]
    assert losses == sorted(set(losses), reverse=True)
    (plan,) = plans
    assert sum(isinstance(step, Region) for step in plan.steps) == 1
    assert not [
        step.op for step in plan.steps if not isinstance(step, Region) and ("List" in step.op or "While" in step.op)
    ]


@pytest.mark.parametrize("wrap", [lambda f: f, tl.function])
@pytest.mark.parametrize("place", ["call", "branch", "loop"])
def test_stateful_ops_run_once_and_the_gradient_sees_their_values(wrap, place):
    x, runs = tl.Variable(np.ones(64, np.float32)), tl.Variable(0)

    def dropout(y):
        runs.assign_add(1)
        return y * tl.random.uniform([64])

    model = {
        "call": lambda: dropout(x),
        "branch": lambda: tl.cond(x[0] > 0, lambda: dropout(x), lambda: x * 1),
        "loop": lambda: tl.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, dropout(y)), (0, x * 1))[1],
    }[place]

    def run():
        with tl.GradientTape() as tape:
            y = tl.function(model)()
        return y, tape.gradient(y, x)

    np.testing.assert_allclose(*wrap(run)(), rtol=1e-5)
    assert int(runs) == (3 if place == "loop" else 1)


def test_rows_gathered_in_a_loop_stay_sparse():
    table = tl.Variable(np.ones((1000, 2), np.float32))
    step = lambda i, y: (i + 1, y + table.sparse_read([i, 5]))  # noqa: E731
    with tl.GradientTape() as tape:
        y = tl.function(lambda: tl.while_loop(lambda i, y: i < 2, step, (0, tl.zeros([2, 2])))[1])()
    grad = tape.gradient(y, table)
    assert (sorted(grad.indices.numpy()), grad.values.numpy().tolist()) == ([0, 1, 5, 5], [[1, 1]] * 4)


def test_eager_calls_stop_compiling_as_sizes_and_weights_change(plans):
    w = tl.Variable(W)
    model = tl.function(lambda x: tl.tanh(x @ w), input_signature=[tl.TensorSpec((None, 3), tl.float64)])
    counts = []
    for rows in range(1, 16):
        x = tl.constant(np.full((rows, 3), 0.1))
        got, wanted = (differentiate(tl, f, x, w)[1] for f in (model, model.python_function))
        np.testing.assert_allclose(got, wanted)
        w.assign_sub(got * 0.01)
        counts.append(len(plans))
    assert counts[-1] == counts[-5]
