"""Writes the JSON of REST responses. orjson writes numeric arrays as they lie, each float in its shortest form."""

import itertools
import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import orjson
import pybase64
from google.protobuf import json_format

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.core.errors import Code
from tensorlet.core.specs import TensorSpec
from tensorlet.proto import serving as pb
from tensorlet.serving.json_reading import CARRIED
from tensorlet.serving.servable import Arrays, Servable

_NON_FINITE = np.array([b"NaN", b"Infinity", b"-Infinity"], object)


def dump(document: Any) -> bytes:
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)


def predictions(outputs: Arrays, specs: Mapping[str, TensorSpec], as_rows: bool) -> bytes:
    for key in outputs:
        if specs[key].dtype not in CARRIED:
            raise errors.InvalidArgumentError(
                f"the output {key!r} is {specs[key].dtype}, which JSON does not carry; use gRPC"
            )
    if as_rows and (len(sizes := {array.shape[:1] for array in outputs.values()}) != 1 or () in sizes):
        shapes = ", ".join(f"{key!r} is {list(array.shape)}" for key, array in outputs.items())
        raise errors.InvalidArgumentError(
            f"the outputs have no common first size, so they make no rows ({shapes}); send 'inputs', not 'instances'"
        )
    if len(outputs) == 1:
        [(key, array)] = outputs.items()
        value = tensor(array, key.endswith("_bytes"))
    elif as_rows:
        columns = [_rows(array, key.endswith("_bytes")) for key, array in outputs.items()]
        value = list(map(dict, map(zip, itertools.repeat(list(outputs)), zip(*columns, strict=True))))
    else:
        value = {key: tensor(array, key.endswith("_bytes")) for key, array in outputs.items()}
    return dump({"predictions" if as_rows else "outputs": value})


def tensor(array: Array, as_base64: bool = False) -> Any:
    """What `dump` takes for an array."""
    if array.dtype.hasobject:
        return _strings(array, as_base64)
    text = dump(np.ascontiguousarray(array) if array.ndim else array[()])
    if b"n" in text:  # It writes null for what is not finite.
        odd = array[~np.isfinite(array)]
        words = _NON_FINITE[(odd > 0) + 2 * (odd < 0)]
        text = b"".join(itertools.chain.from_iterable(zip(text.split(b"null"), [*words, b""], strict=True)))
    return orjson.Fragment(text)


def _rows(array: Array, as_base64: bool) -> Iterable[Any]:
    if array.dtype.hasobject:
        rows: list[Any] = _strings(array, as_base64)
        return rows
    return np.ascontiguousarray(array) if np.isfinite(array).all() else map(tensor, array)


def _strings(array: Array, as_base64: bool) -> Any:
    items = array.ravel().tolist()
    texts: list[Any]
    if as_base64:
        texts = [{"b64": text} for text in map(pybase64.b64encode_as_string, items)]
    else:
        try:
            texts = list(map(bytes.decode, items))
        except UnicodeDecodeError:
            texts = list(map(_text, items))
    return np.fromiter(texts, object, len(texts)).reshape(array.shape).tolist()


def _text(data: bytes) -> orjson.Fragment:
    """A byte that is not UTF-8 is written as a lone surrogate, which keeps the JSON valid and loses nothing."""
    return orjson.Fragment(json.dumps(data.decode(errors="surrogateescape")))


def classifications(response: pb.ClassificationResponse) -> bytes:
    rows = [row.classes for row in response.result.classifications]
    labels = _strings(np.array([item.label for row in rows for item in row], object), False)
    scores = np.array([item.score for row in rows for item in row], np.float32)
    pairs = zip(labels, _rows(scores, False), strict=True)
    return dump({"results": [list(itertools.islice(pairs, len(row))) for row in rows]})


def regressions(response: pb.RegressionResponse) -> bytes:
    return dump({"results": tensor(np.array([item.value for item in response.result.regressions], np.float32))})


def version_states(states: Iterable[pb.ModelVersionStatus]) -> list[dict[str, Any]]:
    return [
        {
            "version": str(known.version),
            "state": pb.ModelVersionStatus.State.Name(known.state),
            "status": {"error_code": Code(known.status.error_code).name, "error_message": known.status.error_message},
        }
        for known in states
    ]


def metadata(servable: Servable) -> bytes:
    definitions = json_format.MessageToDict(
        servable.definitions, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    spec = {"name": servable.name, "signature_name": "", "version": str(servable.version)}
    return dump({"model_spec": spec, "metadata": {"signature_def": definitions}})
