"""A converted function gives what its Python gives eagerly, from one trace."""

import collections
import contextlib
import functools
import warnings

import numpy as np
import pytest

import tensorlet.compat as tf
from tensorlet.functions.converted import EagerFallbackWarning

pytestmark = pytest.mark.filterwarnings("error::tensorlet.functions.converted.EagerFallbackWarning")

TRACED = []
total = 0
traced = lambda function: TRACED.append(function) or function  # noqa: E731


@traced
def branches(n):
    if n > 3:
        y, unused = n * 2, "a"
    elif n < 0:
        y = 0
    else:
        y, unused = -n, object()  # noqa: F841
    return y


@traced
def early_returns(n):
    if n < 0:
        return {"a": n, "b": 1.0}
    if n > 2:
        if n % 2 == 0:
            return {"a": n // 2, "b": 2.0}
        m = n + 100
    else:
        m = n
    return {"a": m, "b": 3.0}


@traced
def collatz(n):
    steps = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@traced
def breaks_and_continues(n):
    found = 0
    for i in tf.range(10):
        if i % 2 == 0:
            continue
        if i > n:
            break
        found += i
    else:
        found = -found
    return found


@traced
def returns_from_nested_loops(n):
    for i in range(n):
        for j in tf.range(i):
            if i * j >= 6:
                return i * 10 + j
    return -1


@traced
def python_loops_that_a_tensor_ends(n):
    count = 0
    for step in [1, 2, 3]:
        if count >= n:
            break
        count += step
    while True:
        count += 1
        if count > n:
            break
    return count


@traced
def logic(n):
    return (n > 0 and not n == 4) or n == -1, int(n > 2), float(n), max(n, 2), min(n, 1, 3)  # noqa: SIM201


@traced
def arrays_and_growing_shapes(n):
    squares, grown = tf.TensorArray(tf.int32, size=0, dynamic_size=True).write(0, 0), tf.zeros([1], tf.int32)
    for i in range(1, n):
        squares, grown = squares.write(i, i * i), tf.concat([grown, [i]], 0)
    return squares.stack(), grown, len(grown)


@traced
def first_set_in_the_loop(n):
    for row in tf.ones([abs(n) + 1, 2]):
        last = row * 2
    return last


@traced
def attributes_items_and_globals(n):
    global total
    box, counts, total = Holder(), {"n": 0}, 0
    for i in range(n):
        counts["n"] += i
        if i > 1:
            box.value = i
            total += 1
    result = box.value, counts["n"], total
    total = 0
    return result


@traced
def reused_names_change_type(n):
    x, best = tf.constant([1.0]), 0
    for i in range(n):
        x = i + 1
        best = tf.cast(x, tf.float32)
    return tf.cast(best, tf.float32)


@traced
def effects_happen_once(n):
    count = tf.TensorArray(tf.int32, 1).write(0, 0)
    while (count := count.write(0, count.read(0) + 1)).read(0) < n:
        pass
    return count.read(0)


@traced
def helpers_methods_and_lambdas(n):
    half, twice = lambda x: x // 2 if x > 0 else x, lambda x: x * 2 if x > 1 else x
    return Child()(n), functools.partial(collatz)(n), half(n), twice(n), SIGNS[0](n), SIGNS[1](n)


@traced
def exceptions_and_scopes(n):
    try:
        with contextlib.nullcontext(3) as three:
            if n > three:
                return n
            size: int = len([k for k in range(three) if k])
    except KeyError:
        size = -1
    else:
        size += 1
    finally:
        three = 0
    return size + three


@traced
def datasets(n):
    result = tf.constant(0, tf.int64)
    for index, value in enumerate(tf.data.Dataset.range(5).map(lambda x: x * 2 if x > 1 else x)):
        if index > tf.cast(n, tf.int64):
            break
        result += value
    return result


SIGNS = [lambda x: 1 if x > 0 else -1, lambda x: -1 if x > 0 else 1]


class Holder:
    value = -1


class Parent:
    def __call__(self, n):
        return n + 1 if n > 0 else n


class Child(Parent):
    __bonus = 10

    def __call__(self, n):
        if n > 1:
            return super().__call__(n) + self.__bonus
        return n


@pytest.mark.parametrize("python", TRACED, ids=lambda python: python.__name__)
def test_one_trace_gives_what_python_gives(python):
    compiled = tf.function(python, input_signature=[tf.TensorSpec([], tf.int32)])
    for n in (-1, 0, 1, 3, 4, 7, 12):
        expected, found = python(tf.constant(n)), compiled(n)
        for a, b in zip(leaves(expected), leaves(found), strict=True):
            np.testing.assert_array_equal(a, b)
    assert compiled.experimental_get_tracing_count() == 1


def leaves(result):
    return result.values() if isinstance(result, dict) else result if isinstance(result, tuple) else [result]


def test_python_values_decide_while_tracing():
    calls = collections.Counter()

    @tf.function
    def scaled(x, times):
        for _ in range(times):
            calls["body"] += 1
            x = x * 2 if times > 1 else calls["absent"] / 0
        return x

    assert scaled(tf.constant(1.0), 3) == 8
    assert calls == {"body": 3}


def test_gradients_pass_through_branches_and_loops():
    weight = tf.Variable(2.0)

    @tf.function
    def power(n):
        y = 1.0
        for _ in range(n):
            y *= weight
        if y > 4:
            return y
        return -y

    for n, expected in [(3, 12), (2, -4)]:
        with tf.GradientTape() as tape:
            y = power(tf.constant(n))
        assert tape.gradient(y, weight) == expected


def appends(n):
    items = []
    for i in range(n):
        items.append(i)
    return tf.stack(items)


def starts_from_none(n):
    best = None
    for i in range(n):
        best = i if best is None else best + i
    return best


def mixes_types(n):
    label = [n] if n > 0 else n
    return tf.reshape(label, [])


def differs_by_branch(n):
    value = None
    if n > 0:
        value = n
    return value is None


def indexes_a_list(n):
    return [5, 6, 7, 8][n]


def generates(n):
    def below():
        yield from (i for i in (1, 2, 9) if i < n)

    return sum(below())


@pytest.mark.parametrize(
    "python",
    [appends, starts_from_none, mixes_types, differs_by_branch, indexes_a_list, generates, eval("lambda n: n and 1")],
)
@pytest.mark.parametrize("signature", [None, [tf.TensorSpec([], tf.int32)]], ids=["free", "signature"])
def test_what_cannot_be_traced_runs_eagerly_with_one_warning(python, signature):
    inner = tf.function(python)
    compiled = tf.function(lambda n: inner(n), input_signature=signature)
    with pytest.warns(EagerFallbackWarning, match="runs eagerly"):
        result = compiled(np.int32(3))
    with warnings.catch_warnings(action="error"):
        assert compiled(np.int32(3)).numpy().tolist() == result.numpy().tolist()
    np.testing.assert_array_equal(result, python(tf.constant(3)))


def test_a_programs_own_errors_are_not_taken_for_a_need_of_values():
    with pytest.raises(NameError, match="absent"):
        tf.function(lambda x: absent if x else x)(tf.constant(True))  # noqa: F821
    with pytest.raises(AttributeError):
        tf.function(lambda x: x.numpy())(tf.constant(1))
    with pytest.raises(tf.errors.OperatorNotAllowedInGraphError):
        tf.function(collatz, autograph=False)(tf.constant(3))


def test_a_converted_function_is_saved_with_its_control_flow(tmp_path):
    module = tf.Module()
    module.steps = tf.function(collatz, input_signature=[tf.TensorSpec([], tf.int32)])
    tf.saved_model.save(module, tmp_path)
    assert tf.saved_model.load(tmp_path).steps(27) == 111
