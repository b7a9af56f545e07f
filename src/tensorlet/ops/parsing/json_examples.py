"""Examples that are written as JSON."""

import numpy as np
from google.protobuf import json_format

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.core.registry import op
from tensorlet.proto import base


def _to_binary(text: bytes) -> bytes:
    try:
        return json_format.Parse(text, base.Example()).SerializeToString(deterministic=True)
    except json_format.ParseError as error:
        raise errors.InvalidArgumentError(f"the text is not an Example in JSON: {error}") from None


@op("DecodeJSONExample(json_examples: string) -> (binary_examples: string)", shape=lambda texts: texts.shape)
def decode_json_example(texts: Array) -> Array:
    return np.array([_to_binary(text) for text in texts.flat], object).reshape(texts.shape)
