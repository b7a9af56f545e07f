"""Runs an op here and in TensorFlow, and compares the outcomes."""

import functools
import inspect
import keyword
from pathlib import Path

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.python.framework import op_def_registry

from tensorlet.core import errors, registry
from tests.support import outcomes
from tests.support.outcomes import (  # noqa: F401 (so that a test needs only this module)
    TOLERANCES,
    OurOps,
    Refusal,
    assert_same_array,
    assert_same_outcome,
    host_tensor,
    map_inputs,
    numpy_mode,
    ours,
)
from tests.support.text import tensorflow_text


def flat(value):
    return [leaf for leaf in outcomes.flat(value) if not isinstance(leaf, tf.Operation)]


def outcome(run):
    """The flat outputs as arrays, or the status code of the error, which may be TensorFlow's."""
    try:
        return outcomes.outcome(lambda: flat(run()))
    except tf.errors.OpError as error:
        return Refusal(errors.Code(int(error.error_code)), error.message)


@functools.cache
def _text_libraries():
    folder = Path(tensorflow_text().__file__).parent / "python" / "ops"
    return [tf.load_op_library(str(path)) for path in sorted(folder.glob("_*.so"))]


def _their_op(name):
    spelled = name.replace(">", "_")
    found = getattr(tf.raw_ops, name, None) or getattr(gen_xla_ops, name, None)
    return found or next(getattr(library, spelled) for library in _text_libraries() if hasattr(library, spelled))


def their_definition(name):
    if op_def_registry.get(name) is None:
        _text_libraries()
    return op_def_registry.get(name)


class TheirOps:
    """`tf.raw_ops`, with dtypes given by name."""

    def __getattr__(self, name):
        declared = registry.lookup(name).signature.attrs

        def call(**keywords):
            for key, value in keywords.items():
                if key in declared and declared[key].kind == "type":
                    checked = declared[key].check(value) if declared[key].allowed is None else value
                    as_theirs = lambda dtype: tf.as_dtype(str(dtype))  # noqa: E731
                    keywords[key] = list(map(as_theirs, checked)) if declared[key].is_list else as_theirs(checked)
            return _their_op(name)(**{k + "_" * keyword.iskeyword(k): v for k, v in keywords.items()})

        return call


def their_call(name, tensors, attrs):
    # Python renames some inputs, such as `reduction_indices` to `axis`.
    names = list(inspect.signature(_their_op(name)).parameters)[: len(tensors)]
    attrs = {"axis" if key == "squeeze_dims" else key: value for key, value in attrs.items()}
    return getattr(TheirOps(), name)(**dict(zip(names, tensors, strict=True)), **attrs)


def their_tensor(array):
    return tf.constant(array, tf.string if array.dtype == object else None)


def theirs(name, case):
    if hasattr(case, "run"):
        return outcome(lambda: case.run(TheirOps()))
    return outcome(lambda: their_call(name, map_inputs(their_tensor, case.inputs), case.attrs))
