"""A made-up string that a function is likely to take, judging by the ops that read strings in it."""

import base64
import io
import wave

import numpy as np

from tensorlet.core import dtypes
from tensorlet.core.dtypes import Array
from tensorlet.core.ir import Function
from tensorlet.model.features import Feature, all_features, encode_example

_SENTENCE = b"the quick brown fox jumps over the lazy dog"
_IMAGE_SIDE = 32
_SAMPLE_RATE = 16_000
_MAX_FEATURE_SIZE = 1 << 20


def parses_records(function: Function) -> bool:
    return any(op.startswith("Parse") for op in function.op_types)


def guess(function: Function) -> bytes:
    """A sentence, an image or a sound: in base64 if that is decoded, and in a tf.Example if those are parsed."""
    ops, content = function.op_types, _SENTENCE
    if ops & {"DecodeImage", "DecodeJpeg", "DecodePng"}:  # Each of them takes a JPEG.
        content = _image()
    elif "DecodeWav" in ops:
        content = _sound()
    if "DecodeBase64" in ops:
        content = base64.urlsafe_b64encode(content)
    return _example(function, content) if parses_records(function) else content


def _image() -> bytes:
    from PIL import Image

    Image.new("RGB", (_IMAGE_SIDE, _IMAGE_SIDE), "gray").save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def _sound() -> bytes:
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, _SAMPLE_RATE, 0, "NONE", ""))
        writer.writeframes(bytes(2 * _SAMPLE_RATE))
    return file.getvalue()


def _example(function: Function, content: bytes) -> bytes:
    """It has each dense feature. The others may always be left out."""
    dense = {key: feature for key, feature in all_features(function).items() if feature.is_dense}
    return encode_example({key: _values(feature, content) for key, feature in dense.items()})


def _values(feature: Feature, content: bytes) -> Array:
    if feature.dtype is dtypes.string:
        return np.full(min(feature.step, _MAX_FEATURE_SIZE // len(content)), dtypes.box(content))
    return np.ones(min(feature.step, _MAX_FEATURE_SIZE), feature.dtype.numpy)
