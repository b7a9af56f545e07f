"""Tables of expressions that must mean the same with `tf` standing for TensorFlow and for Tensorlet.

Each line is one expression, whose free names are the table's inputs. It is run eagerly, with its gradients, and in a
trace that knows only the inputs' ranks. With TRACE_KNOWN_SHAPES=1 it is also traced with their shapes, which takes
half as long again. A line may start with a mark:

    !        both must raise the same type of exception
    eager:   it is not traced
    known:   it is traced only with known shapes
    flat:    its gradients are not compared
"""

import builtins
import dataclasses
import functools
import os
import re

import numpy as np
import pytest
import tensorflow

import tensorlet

_OPENNESS = [True, False] if os.environ.get("TRACE_KNOWN_SHAPES") else [True]
_MARK = re.compile(r"(!|eager:|known:|flat:) *")


@dataclasses.dataclass
class Ragged:
    """An input that is a ragged tensor, with ragged axes for each list of row splits and uniform ones for numbers."""

    flat_values: np.ndarray
    partitions: list

    def build(self, tf, values, constant):
        for partition in reversed(self.partitions):
            if isinstance(partition, int):
                values = tf.RaggedTensor.from_uniform_row_length(values, partition)
            else:
                values = tf.RaggedTensor.from_row_splits(values, constant(np.int64(partition)), validate=False)
        return values


@dataclasses.dataclass
class Sparse:
    """An input that is a sparse tensor."""

    flat_values: np.ndarray
    indices: list
    dense_shape: list

    def build(self, tf, values, constant):
        return tf.SparseTensor(constant(np.int64(self.indices)), values, constant(np.int64(self.dense_shape)))


def lines(table):
    """A decorator that runs a test for each line."""
    rows = [row.strip() for row in table.splitlines() if row.strip()]
    return pytest.mark.parametrize("line", rows, ids=[re.sub(r"^\W*(\w+: )*tf\.", "", row)[:90] for row in rows])


def _leaves(tf, value, tells_uniform=False):
    """Pairs of a description and a tensor or a Python value."""
    if isinstance(value, tf.RaggedTensor):
        kind = "uniform" if tells_uniform and value.uniform_row_length is not None else "ragged"
        return [(kind, value.row_splits), *_leaves(tf, value.values, tells_uniform)]
    if isinstance(value, tf.SparseTensor):
        return [("sparse", part) for part in (value.indices, value.values, value.dense_shape)]
    if isinstance(value, dict):
        return [
            (f"{key}/{kind}", leaf) for key in sorted(value) for kind, leaf in _leaves(tf, value[key], tells_uniform)
        ]
    if isinstance(value, list | tuple):
        names = getattr(value, "_fields", range(len(value)))
        return [
            (f"{n}/{kind}", leaf)
            for n, item in zip(names, value, strict=True)
            for kind, leaf in _leaves(tf, item, tells_uniform)
        ]
    return [("plain", tf.convert_to_tensor(value) if isinstance(value, tf.Variable | tf.IndexedSlices) else value)]


def _assert_same(ours, theirs, tolerance, tells_uniform=False):
    ours, theirs = _leaves(tensorlet, ours, tells_uniform), _leaves(tensorflow, theirs, tells_uniform)
    assert [kind for kind, _ in ours] == [kind for kind, _ in theirs]
    for (kind, mine), (_, wanted) in zip(ours, theirs, strict=True):
        if not isinstance(wanted, tensorflow.Tensor):
            assert not isinstance(mine, tensorlet.Tensor), kind
            np.testing.assert_equal(mine, wanted, err_msg=kind)
            continue
        assert (mine.dtype.name, list(mine.shape)) == (wanted.dtype.name, wanted.shape.as_list()), kind
        if wanted.dtype.is_floating or wanted.dtype.is_complex:
            values = wanted.numpy()
            scale = np.abs(values[np.isfinite(values)]).max(initial=0)
            np.testing.assert_allclose(mine.numpy(), values, rtol=tolerance, atol=tolerance * scale, err_msg=kind)
        else:
            assert np.asarray(mine).tolist() == np.asarray(wanted.numpy(), mine.dtype.numpy).tolist(), kind


def _static_shapes(tf, value):
    """The shapes that a trace knows, of composite tensors as wholes."""
    if isinstance(value, dict | list | tuple):
        items = [value[key] for key in sorted(value)] if isinstance(value, dict) else value
        return [shape for item in items for shape in _static_shapes(tf, item)]
    shape = getattr(value, "shape", None)
    return [None if shape is None or shape.rank is None else list(shape)]


class _Case:
    def __init__(self, source, inputs):
        self.code = compile(source, "<table>", "eval")
        self.inputs = {name: inputs[name] for name in inputs if re.search(rf"(?<![\w.'\"]){name}\b(?![='\"])", source)}
        self.arrays = []
        self.evaluate(None, lambda array: self.arrays.append(array))

    def evaluate(self, tf, tensor_for):
        names = {"tf": tf, "np": np}
        for name, value in self.inputs.items():
            if isinstance(value, Ragged | Sparse):
                names[name] = value.build(tf or _Nothing(), tensor_for(value.flat_values), tensor_for)
            else:
                names[name] = tensor_for(value) if isinstance(value, np.ndarray | np.generic) else value
        if tf is None:
            return None
        tf.random.set_seed(7)
        return eval(self.code, names)

    def on(self, tf, tensors):
        remaining = iter(tensors)
        return self.evaluate(tf, lambda _: next(remaining))

    def eagerly(self, tf, with_gradients):
        tensors = [tf.constant(array) for array in self.arrays]
        sources = [tensor for tensor in tensors if tensor.dtype.is_floating and with_gradients]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            result = self.on(tf, tensors)
            leaves = [leaf for _, leaf in _leaves(tf, result) if isinstance(leaf, tf.Tensor)] if sources else []
            targets = [leaf for leaf in leaves if leaf.dtype.is_floating or leaf.dtype.is_complex]
        if not targets:
            return result, []
        draw = np.random.default_rng(0).normal
        weights = [tf.constant(draw(size=tuple(t.shape)).astype(t.dtype.as_numpy_dtype)) for t in targets]
        return result, tape.gradient(targets, sources, weights, unconnected_gradients="zero")

    def trace(self, tf, is_open):
        shapes = []

        def body(*tensors):
            result = self.on(tf, tensors)
            shapes[:] = _static_shapes(tf, result)
            return result

        tensors = [tf.constant(array) for array in self.arrays]
        specs = [tf.TensorSpec([None] * t.ndim if is_open else t.shape, t.dtype) for t in tensors]
        options = {"autograph": False} if tf is tensorflow else {}
        function = tf.function(body, **options).get_concrete_function(*specs)
        return shapes, functools.partial(function, *tensors)


class _Nothing:
    """Stands for a library while the arrays of composite inputs are listed."""

    def __getattr__(self, name):
        return self

    def __call__(self, *args, **keywords):
        return None


def check(line, inputs, tolerance=2e-5):
    """Holds one line of a table to TensorFlow."""
    marks = set()
    while mark := _MARK.match(line):
        marks.add(mark[1])
        line = line[mark.end() :]
    case = _Case(line, inputs)
    if "!" in marks:
        with pytest.raises(Exception) as raised:  # noqa: PT011
            case.eagerly(tensorflow, with_gradients=False)
        name = next(
            c.__name__ for c in raised.type.__mro__ if hasattr(builtins, c.__name__) or "errors" in c.__module__
        )
        assert name not in ("NameError", "SyntaxError", "Exception")
        with pytest.raises(getattr(builtins, name, None) or getattr(tensorlet.errors, name)):
            case.eagerly(tensorlet, with_gradients=False)
        return
    wanted, gradients = case.eagerly(tensorflow, "flat:" not in marks)
    result, own_gradients = case.eagerly(tensorlet, "flat:" not in marks)
    _assert_same(result, wanted, tolerance, tells_uniform=True)
    _assert_same(own_gradients, gradients, 5 * tolerance)
    for is_open in [] if "eager:" in marks else [False] if "known:" in marks else _OPENNESS:
        (shapes, run), (wanted_shapes, run_theirs) = (case.trace(tf, is_open) for tf in (tensorlet, tensorflow))
        # The same seeds give other numbers in a trace.
        _assert_same(run(), run_theirs() if "random" in line else wanted, tolerance)
        for shape, least in zip(shapes, wanted_shapes, strict=True):
            assert least is None or (
                shape is not None and all(b is None or a == b for a, b in zip(shape, least, strict=True))
            ), f"with {'open' if is_open else 'known'} sizes TensorFlow knows the shape {least}, but we know {shape}"
