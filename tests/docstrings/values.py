"""Values of either runtime as plain data, and the comparison of two such."""

import contextlib
import enum
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError, Message

from tensorlet import proto

_TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 1e-5, "complex64": 1e-5, "float": 1e-5}
_TOLERANCES |= {"float64": 1e-10, "complex128": 1e-10}


class Value(NamedTuple):
    """What a value is, and the parts of a structure or the elements of an array. None stands for anything."""

    kind: str
    parts: list["Value"] | None = None
    dtype: str | None = None
    shape: tuple[int | None, ...] | None = None
    elements: Any = None

    def __repr__(self):
        elements = None if self.elements is None else self.elements.tolist()
        return (
            f"{self.kind}({', '.join(str(x) for x in (self.parts, self.dtype, self.shape, elements) if x is not None)})"
        )


def _canonical(item):
    """An Example has many serialisations, since the order of a map's entries is arbitrary."""
    with contextlib.suppress(DecodeError, TypeError):
        if (example := proto.Example.FromString(item)).features.feature:
            return example.SerializeToString(deterministic=True)
    return item


def _array(kind, dtype, value):
    array = np.asarray(value, object if isinstance(value, str | bytes) else None)
    if dtype in ("string", "bytes"):
        array = np.array(list(map(_canonical, array.flat)), object).reshape(array.shape)
    return Value(kind, None, dtype, array.shape, array.astype(np.float32) if dtype == "bfloat16" else array)


def _sizes(shape):
    return None if shape is None or shape.rank is None else tuple(shape.as_list())


def _tensor(kind, tensor):
    try:
        if tensor.dtype.name not in ("resource", "variant"):
            value = np.asarray(tensor.numpy(), object if tensor.dtype.name == "string" else None)
            return _array(kind, tensor.dtype.name, value.view(value.dtype[0]) if value.dtype.names else value)
    except Exception:  # It is symbolic.
        pass
    return Value(
        f"{kind} without a value",
        None,
        tensor.dtype.name,
        _sizes(tensor.shape) or ("unknown",) * (_sizes(tensor.shape) is None),
    )


_FIELDS = {
    "RaggedTensor": "values row_splits",
    "SparseTensor": "indices values dense_shape",
    "IndexedSlices": "indices values",
    "TensorSpec": "shape dtype name",
    "RaggedTensorSpec": "shape dtype ragged_rank row_splits_dtype",
    "SparseTensorSpec": "shape dtype",
}


def describe(value, tf):
    def structure(kind, parts):
        return Value(kind, [describe(part, tf) for part in parts])

    if hasattr(value, "missing_name"):
        value()  # It stands for a name that is missing, and refuses.
    for kind, fields in _FIELDS.items():
        if isinstance(value, getattr(tf, kind)):
            return structure(kind, (getattr(value, field) for field in fields.split()))
    if isinstance(value, tf.Variable | tf.Tensor):
        return _tensor("Variable" if isinstance(value, tf.Variable) else "Tensor", value)
    if isinstance(value, tf.TensorShape):
        return structure("TensorShape", [_sizes(value)])
    if isinstance(value, tf.DType | enum.Enum):
        return _array("name", "str", value.name)
    if isinstance(value, tf.data.Dataset):
        return structure("Dataset", [value.element_spec])
    if isinstance(value, Message):
        return _array("message", "bytes", value.SerializeToString(deterministic=True))
    if isinstance(value, np.ndarray) and value.dtype == object:
        return structure(f"objects{value.shape}", value.reshape(-1))
    if isinstance(value, np.ndarray | np.generic):
        return _array("array" if isinstance(value, np.ndarray) else "scalar", value.dtype.name, value)
    for kind in (bool, int, float, complex, str, bytes):
        if isinstance(value, kind):
            return _array("Python", kind.__name__, kind(value))
    if isinstance(value, Mapping):
        return structure("dict", sorted(value.items(), key=lambda item: repr(item[0])))
    if isinstance(value, set | frozenset):
        return Value("set", sorted((describe(item, tf) for item in value), key=repr))
    if isinstance(value, list | tuple):
        return structure("list" if isinstance(value, list) else f"tuple{getattr(value, '_fields', '')}", value)
    return Value("None" if value is None else "object")


def _same_elements(got, expected, looseness):
    if tolerance := _TOLERANCES.get(expected.dtype, 0) * looseness:
        scale = np.abs(expected.elements[np.isfinite(expected.elements)]).max(initial=0)
        return np.allclose(got.elements, expected.elements, tolerance, tolerance * min(scale, 1), equal_nan=True)
    return np.array_equal(got.elements, expected.elements)


def difference(got, expected, looseness=1):
    """The first pair of parts that differ, or None."""
    if (got.kind, expected.kind) == ("TensorShape", "tuple"):  # Ours is a tuple too, for programs of Keras 2 and of 3.
        got = got.parts[0]
    if got.kind != expected.kind or expected.dtype not in (None, got.dtype) or expected.shape not in (None, got.shape):
        return got, expected
    if expected.parts is not None:
        if len(got.parts) != len(expected.parts):
            return got, expected
        return next(filter(None, map(difference, got.parts, expected.parts, itertools.repeat(looseness))), None)
    return None if expected.elements is None or _same_elements(got, expected, looseness) else (got, expected)


def common(a, b):
    """What two runs with different random numbers have in common."""
    if a.parts is not None and b.parts is not None and len(a.parts) == len(b.parts):
        return a._replace(parts=list(map(common, a.parts, b.parts)))
    return Value(a.kind, None, a.dtype, a.shape if a.shape == b.shape else None) if difference(b, a) else a
