"""The calls of calls.txt give TensorFlow's values, gradients, static shapes and exception types."""

import collections
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow

import tensorlet.compat
from tests.docstrings.values import describe, difference

_LINES = [line for line in Path(__file__).with_name("calls.txt").read_text().splitlines() if line and line[0] != "#"]
CALLS = [line for line in _LINES if line[0] not in "!="]

_rng = np.random.default_rng(0)
_SHAPES = {"X": (3, 4), "Y": (3, 4), "V": (3,), "W": (4,), "CUBE": (2, 3, 4), "IMAGE": (2, 5, 5, 2)}
_SHAPES |= {"VOLUME": (1, 3, 3, 3, 2), "F1": (2, 4, 2), "F2": (2, 2, 2, 3), "F3": (2, 2, 2, 2, 2)}
ARRAYS = {name: _rng.normal(size=shape).astype(np.float32) for name, shape in _SHAPES.items()}
ARRAYS |= {
    "A": ARRAYS["X"] @ ARRAYS["X"].T + np.eye(3, dtype=np.float32),
    "D": _rng.normal(size=3),
    "I": np.array([2, 0, 1], np.int32),
    "M": np.array([[0, 3, 1], [2, 2, 1]], np.int32),
    "P": _rng.uniform(0.1, 0.9, (3, 4)).astype(np.float32),
    "S": np.array([b"a", b"", b"a"], object),
    "Z": (ARRAYS["X"] + 1j * ARRAYS["Y"]).astype(np.complex64),
}


def uses(operator):
    """What a linear operator of three rows and columns gives."""
    x, row = ARRAYS["X"], ARRAYS["X"][:, 0]
    products = operator.matmul(x, True), operator.matmul(x.T, adjoint_arg=True), operator.matvec(row)
    measures = operator.determinant(), operator.log_abs_determinant(), operator.trace(), operator.shape_tensor()
    return operator.to_dense(), products, measures, operator.solve(x, True), operator.solvevec(row)


class Call:
    """A line as a function of the arrays that it names, on one runtime."""

    def __init__(self, tf, line):
        self.tf, self.text = tf, line.lstrip("!=~ ")
        words = set(re.findall(r"(?<![.\w\"])\w+(?![\w\"]|=\S)", self.text))
        self.names = sorted(words & ARRAYS.keys())
        self.inputs = [tf.constant(ARRAYS[name]) for name in self.names]
        self.namespace = {word: getattr(tf, word) for word in words if word in dir(tensorflow)} | {
            "np": np,
            "collections": collections,
            "bags": lambda values: tf.SparseTensor([[0, 0], [0, 2], [2, 1]], values, [4, 3]),
            "uses": uses,
            "samples": lambda counts: ([1, 4], counts[:, :1], counts[0, :2]),
        }

    def __call__(self, *inputs):
        return eval(self.text, self.namespace | dict(zip(self.names, inputs, strict=True)))

    def traced(self, shape_of):
        specs = [self.tf.TensorSpec(shape_of(x), x.dtype) for x in self.inputs]
        return self.tf.function(self.__call__, specs, autograph=False).get_concrete_function()

    def gradients(self, function):
        tf, sources = self.tf, [x for x in self.inputs if x.dtype.is_floating]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            leaves = tf.nest.flatten(function(*self.inputs), expand_composites=True)
            targets = [y for y in leaves if tf.is_tensor(y) and y.dtype in (tf.float32, tf.float64)]
        weights = [tf.constant(np.cos(np.arange(np.size(y))).reshape(y.shape), y.dtype) for y in targets]
        grads = tape.gradient(targets, sources, weights, unconnected_gradients="zero") if targets else []
        return [tf.convert_to_tensor(grad) for grad in grads]


def both(line):
    return Call(tensorlet.compat, line), Call(tensorflow, line)


def assert_same(got, expected):
    assert not difference(describe(got, tensorlet.compat), describe(expected, tensorflow), looseness=10)


@pytest.mark.parametrize("line", [line for line in _LINES if line[0] != "!"])
def test_a_call_gives_tensorflows_result(line):
    ours, theirs = both(line)
    assert_same(ours(*ours.inputs), theirs(*theirs.inputs))


@pytest.mark.parametrize("line", [line for line in _LINES if line[0] == "!"])
def test_a_bad_call_raises_tensorflows_exception(line):
    ours, theirs = both(line)
    with pytest.raises((ValueError, TypeError, tensorflow.errors.OpError)) as expected:
        theirs(*theirs.inputs)
    with pytest.raises(tensorlet.errors.OpError) as got:
        ours(*ours.inputs)
    assert expected.type.__name__ in [kind.__name__ for kind in got.type.__mro__]


@pytest.mark.parametrize("line", [line for line in CALLS if line[0] != "~"])
def test_a_call_has_tensorflows_gradient_eagerly_and_traced(line):
    ours, theirs = both(line)
    try:
        expected = theirs.gradients(theirs)
    except LookupError:
        pytest.skip("TensorFlow has no gradient for it")
    assert_same(ours.gradients(ours), expected)
    assert_same(ours.gradients(ours.traced(lambda x: x.shape)), expected)


_KNOWLEDGE = {"sizes": lambda x: x.shape, "ranks": lambda x: [None] * x.ndim, "nothing": lambda x: None}


@pytest.mark.parametrize("known", _KNOWLEDGE)
@pytest.mark.parametrize("line", CALLS)
def test_a_trace_gives_the_same_result_and_knows_as_much_of_its_shapes(line, known):
    ours, theirs = both(line)
    try:
        their_trace = theirs.traced(_KNOWLEDGE[known])
        results = their_trace(*theirs.inputs)
    except (ValueError, TypeError, NotImplementedError, tensorflow.errors.OpError):
        if known == "sizes":
            raise
        pytest.skip("TensorFlow cannot trace it with so little")
    our_trace = ours.traced(_KNOWLEDGE[known])
    assert_same(our_trace(*ours.inputs), results)
    symbols = (
        ours.tf.nest.flatten(our_trace.structured_outputs),
        tensorflow.nest.flatten(their_trace.structured_outputs),
    )
    for index, (got, expected, result) in enumerate(zip(*symbols, tensorflow.nest.flatten(results), strict=True)):
        if tensorflow.is_tensor(expected) and result.shape.is_subtype_of(expected.shape):  # Some of its rules err.
            sizes = tensorflow.TensorShape(None if got.shape.rank is None else list(got.shape))
            assert sizes.is_subtype_of(expected.shape), f"result {index}"
