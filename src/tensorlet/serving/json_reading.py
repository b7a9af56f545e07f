"""Reads the JSON of REST requests into arrays and Examples. The loops over a tensor's elements all run in C."""

import itertools
import json
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import orjson
import pybase64

from tensorlet import proto
from tensorlet.core import dtypes, errors
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.tensor_proto import MAX_RANK
from tensorlet.proto import serving as pb
from tensorlet.serving.servable import Arrays, Endpoint

_INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint32", "uint64")
CARRIED: dict[DType, set[type]] = {
    dtypes.float32: {float, int},
    dtypes.float64: {float, int},
    dtypes.bool_: {bool},
    dtypes.string: {str, dict},
    **{dtypes.as_dtype(name): {int} for name in _INTEGERS},
}
"""The dtypes that JSON carries, with the kinds of value that each takes."""

_numbers = np.errstate(over="ignore")(np.fromiter)  # Too large a float becomes an infinity.
_B64 = operator.itemgetter("b64")


def parse(body: bytes) -> dict[str, Any]:
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        document = _parse_leniently(body)
    if type(document) is not dict:
        raise errors.InvalidArgumentError(f"the body must be a JSON object, not {_show(document)}")
    return document


def _parse_leniently(body: bytes) -> Any:
    """TensorFlow Serving also takes NaN, the infinities, and strings that are not UTF-8, which orjson does not."""
    try:
        return json.loads(body.decode("utf-8-sig", "surrogateescape"))
    except RecursionError:
        raise errors.InvalidArgumentError("the body's JSON is nested too deeply") from None
    except ValueError as error:
        raise errors.InvalidArgumentError(f"the body is not JSON: {error}") from None


def signature_name(document: dict[str, Any]) -> str:
    if type(name := document.get("signature_name", "")) is not str:
        raise errors.InvalidArgumentError(f"'signature_name' must be a string, not {_show(name)}")
    return name


def predict_inputs(document: dict[str, Any], endpoint: Endpoint) -> Arrays:
    if ("instances" in document) == ("inputs" in document):
        raise errors.InvalidArgumentError("the body must have exactly one of the keys 'instances' and 'inputs'")
    columns = _of_rows(document["instances"], endpoint) if "instances" in document else _of_columns(document, endpoint)
    return {key: _tensor(value, endpoint.inputs[key].dtype, key) for key, value in columns.items()}


def _of_rows(instances: Any, endpoint: Endpoint) -> dict[str, Any]:
    if type(instances) is not list or not instances:
        raise errors.InvalidArgumentError(f"'instances' must be a list of at least one item, not {_show(instances)}")
    if not _is_object(instances[0]):
        return {_sole_input(endpoint, "each item of 'instances'"): instances}
    keys = endpoint.inputs.keys()
    if set(map(type, instances)) != {dict} or not all(map(keys.__eq__, map(dict.keys, instances))):
        index, item = next((n, x) for n, x in enumerate(instances) if type(x) is not dict or x.keys() != keys)
        found = f"has the keys {errors.choices(item):.400}" if type(item) is dict else f"is {_show(item)}"
        raise errors.InvalidArgumentError(
            f"item {index} of 'instances' must be an object with the keys {errors.choices(keys)}, but {found}"
        )
    return {key: list(map(operator.itemgetter(key), instances)) for key in keys}


def _of_columns(document: dict[str, Any], endpoint: Endpoint) -> dict[str, Any]:
    given = document["inputs"]
    if not _is_object(given):
        return {_sole_input(endpoint, "'inputs'"): given}
    if missing := [key for key in endpoint.inputs if key not in given and key not in endpoint.optional]:
        raise errors.InvalidArgumentError(f"'inputs' lacks {errors.choices(missing)}")
    return {key: given[key] for key in endpoint.inputs if key in given}


def _sole_input(endpoint: Endpoint, subject: str) -> str:
    if len(endpoint.inputs) != 1:
        raise errors.InvalidArgumentError(
            f"{subject} must be an object with the keys {errors.choices(endpoint.inputs)}"
        )
    return next(iter(endpoint.inputs))


def _is_object(value: Any) -> bool:
    return type(value) is dict and not (len(value) == 1 and type(value.get("b64")) is str)


def _tensor(value: Any, dtype: DType, name: str) -> Array:
    allowed = CARRIED.get(dtype)
    if allowed is None:
        raise errors.UnimplementedError(f"the input {name!r} is {dtype}, which JSON does not carry; use gRPC")
    shape: list[int] = []
    items, kinds = [value], {type(value)}
    while list in kinds:
        if len(kinds) > 1 or (len(items) > 1 and len(set(map(len, items))) > 1):
            raise errors.InvalidArgumentError(f"the input {name!r} is ragged: its lists differ along axis {len(shape)}")
        if len(shape) == MAX_RANK:
            raise errors.InvalidArgumentError(f"the input {name!r} has more than {MAX_RANK} axes")
        shape.append(len(items[0]))
        items = items[0] if len(items) == 1 else list(itertools.chain.from_iterable(items))
        kinds = set(map(type, items))
    if not kinds <= allowed:
        wrong = next(item for item in items if type(item) not in allowed)
        raise errors.InvalidArgumentError(f"the input {name!r} is {dtype}, so it cannot hold {_show(wrong)}")
    if dtype is dtypes.string:
        return np.fromiter(_strings(items, kinds, name), object, len(items)).reshape(shape)
    try:
        return _numbers(items, dtype.numpy, len(items)).reshape(shape)
    except OverflowError:
        raise errors.InvalidArgumentError(f"the input {name!r} has a number outside the range of {dtype}") from None


def _strings(items: Sequence[Any], kinds: set[type], name: str) -> list[bytes]:
    try:
        if kinds == {str}:
            return list(map(str.encode, items))
        if kinds == {dict} and set(map(len, items)) == {1}:
            return _from_base64(map(_B64, items))
    except (ValueError, KeyError, TypeError):
        pass
    return [_string(item, name) for item in items]


def _from_base64(texts: Iterable[str]) -> list[bytes]:
    """The last argument is `validate`. As a keyword, it would take three times as long as the decoding."""
    return list(map(pybase64.b64decode, texts, itertools.repeat(None), itertools.repeat(True)))


def _string(item: Any, name: str) -> bytes:
    if _is_object(item):
        raise errors.InvalidArgumentError(f"an object in {name!r:.200} must be a string under the one key 'b64'")
    try:
        if type(item) is str:
            return item.encode(errors="surrogateescape")
        text = "".join(item["b64"].split()).rstrip("=")  # Line breaks and padding are optional.
        return pybase64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError as error:
        expected = "Unicode" if type(item) is str else "standard base64"
        raise errors.InvalidArgumentError(f"a string in {name!r:.200} is not {expected}: {error}") from None


def examples(document: dict[str, Any]) -> pb.Input:
    given = document.get("examples")
    if type(given) is not list or not given:
        raise errors.InvalidArgumentError("the body must have 'examples', a list of at least one object")
    context = _example(document["context"]) if "context" in document else b""
    return pb.Input(example_list_with_context=pb.ExampleListWithContext(examples=map(_example, given), context=context))


def _example(features: Any) -> bytes:
    if type(features) is not dict:
        raise errors.InvalidArgumentError(f"an example or a context must be an object, not {_show(features)}")
    example = proto.Example()
    for name, value in features.items():
        items = value if type(value) is list else [value]
        kinds = set(map(type, items))
        try:
            feature = example.features.feature[name]
            if kinds == {float}:
                feature.float_list.value.extend(items)
            elif kinds <= {int, bool}:
                if items:
                    feature.int64_list.value.extend(map(int, items))
            elif kinds <= {str, dict}:
                feature.bytes_list.value.extend(_strings(items, kinds, name))
            else:
                raise errors.InvalidArgumentError(
                    f"the feature {name!r:.200} must be one value or a flat list, of whole numbers, "
                    "of numbers with a point or an exponent, or of strings"
                )
        except ValueError as error:
            raise errors.InvalidArgumentError(f"the feature {name!r:.200} does not fit an Example: {error}") from None
    return example.SerializeToString()


def _show(value: Any) -> str:
    if type(value) in (list, dict):
        return "an object" if type(value) is dict else "a list" if value else "an empty list"
    return json.dumps(value[:80] if type(value) is str else value)[:100]
