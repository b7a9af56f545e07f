"""Conversion between tensors and JSON. Bytes that are not text are {"b64": ...}, as in TensorFlow Serving."""

import base64
import binascii
import itertools
import json
import math
import warnings
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors
from tensorlet.core.composites import RaggedTensor, SparseTensor
from tensorlet.core.dtypes import Array, DType
from tensorlet.model.features import Features, encode_example

# Strict JSON has no such numbers.
_NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


def parse_json(data: str | bytes) -> Any:
    """Parses JSON. Malformed text and duplicate keys raise ValueError."""
    try:
        return json.loads(data, object_pairs_hook=_unique)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} is given twice")
        found[key] = value
    return found


def from_json(value: Any, dtype: DType, features: Features | None = None) -> Any:
    """Decodes parsed JSON into nested lists of elements. The model checks their types and their shape."""
    match value:
        case list() | tuple():
            return [from_json(item, dtype, features) for item in value]
        case None:
            raise errors.InvalidArgumentError('null is no value; a number that is missing may be "NaN"')
        case {"b64": encoded} if len(value) == 1:
            return _from_base64(encoded)
        case dict() if dtype is dtypes.string:
            return _example(value, features)
        case {"real": real, "imag": imag} if dtype.is_complex:
            parts = [from_json(part, dtype.real_dtype) for part in (real, imag)]
            return complex(*parts) if all(isinstance(part, int | float) for part in parts) else value
        case str() if dtype.is_floating and value in _NOT_FINITE:
            return _NOT_FINITE[value]
        case int() if dtype.is_floating and not isinstance(value, bool) and value.bit_length() < 1024:
            return float(value)  # NumPy would take an integer beyond 64 bits for an object.
        case float() if dtype.is_integer and value.is_integer() and abs(value) < 2**53:
            return int(value)  # Many writers of JSON spell 3 as 3.0.
    return value


def _from_base64(encoded: Any) -> bytes:
    try:
        return base64.b64decode("".join(encoded.split()), altchars="-_", validate=True)
    except (binascii.Error, ValueError, AttributeError):
        raise errors.InvalidArgumentError(f"{encoded!r:.80} is not base64") from None


def _example(given: dict[str, Any], features: Features | None) -> bytes:
    """A serialised tf.Example. A feature has the type that the graph declares, or else that of its spelling."""
    arrays = {}
    for name, value in given.items():
        if features is not None and name not in features:
            warnings.warn(f"the model reads no feature {name!r}; it reads {errors.choices(features)}", stacklevel=1)
        elif value is not None:
            dtype = None if features is None else features[name].dtype
            try:
                arrays[name] = _feature(from_json(value, dtypes.string), dtype)
            except (ValueError, TypeError, OverflowError, FloatingPointError) as error:
                raise errors.InvalidArgumentError(f"the feature {name!r} cannot be {value!r:.80}: {error}") from None
    return encode_example({name: array for name, array in arrays.items() if array.size})


def _feature(given: Any, dtype: DType | None) -> Array:
    values = np.array(given, object).ravel().tolist()
    kinds = set(map(type, values))
    if not kinds <= {bool, int, float, str, bytes}:
        raise ValueError("expected numbers or strings")
    if dtype is None:
        if kinds & {str, bytes} and kinds - {str, bytes}:
            raise ValueError("expected numbers or strings, and not both")
        dtype = dtypes.string if kinds & {str, bytes} else dtypes.float32 if float in kinds else dtypes.int64
    if dtype is dtypes.string:
        texts = [v if isinstance(v, str | bytes) else json.dumps(v) for v in values]
        return np.array([text.encode() if isinstance(text, str) else text for text in texts], object)
    if dtype is dtypes.float32:
        with np.errstate(over="raise"):
            return np.array(list(map(float, values))).astype(np.float32)
    if any(isinstance(value, float) and not (value.is_integer() and abs(value) < 2**53) for value in values):
        raise ValueError("the model reads it as int64")
    return np.array(list(map(int, values)), np.int64)


def to_json(value: Any) -> Any:
    if isinstance(value, SparseTensor):
        return {part: to_json(getattr(value, part)) for part in ("indices", "values", "dense_shape")}
    if isinstance(value, RaggedTensor):
        items, splits = to_json(value.values), value.row_splits.numpy()
        return [items[start:stop] for start, stop in itertools.pairwise(splits)]
    return _elements(np.asarray(value))


def _elements(array: Array) -> Any:
    dtype = dtypes.from_numpy(array.dtype)
    if dtype.is_floating and dtype is not dtypes.float64:
        # The shortest decimals that read back as the same float32: 0.1, not 0.10000000149011612.
        array = array.astype(np.float32).astype(str).astype(np.float64)
    if dtype.is_floating and np.isfinite(array).all():
        return array.tolist()
    if dtype.is_floating or dtype.is_complex or dtype is dtypes.string:
        spelled = np.empty(array.size, object)
        spelled[:] = [_element(item) for item in array.reshape(-1)]
        return spelled.reshape(array.shape).tolist()
    return array.tolist()


def _element(item: Any) -> Any:
    if isinstance(item, bytes):
        try:
            return item.decode()
        except UnicodeDecodeError:
            return {"b64": base64.b64encode(item).decode()}
    if isinstance(item, np.complexfloating):
        return {"real": _elements(np.asarray(item.real)), "imag": _elements(np.asarray(item.imag))}
    return float(item) if math.isfinite(item) else json.dumps(float(item))
