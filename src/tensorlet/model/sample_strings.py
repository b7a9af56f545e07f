"""A made-up string that a function is likely to take, judging by the ops that read strings in it."""

import base64
import io
import math
import wave
from collections.abc import Iterator

from tensorlet import proto
from tensorlet.core import dtypes, registry
from tensorlet.core.ir import Function, Node
from tensorlet.core.registry import Kind
from tensorlet.core.signature import as_bytes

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
    example = proto.Example()
    for part in function.reachable():
        nodes = {node.name: node for node in part.body.nodes}
        for node in (node for node in nodes.values() if "Tdense" in node.attrs and "dense_shapes" in node.attrs):
            features = zip(_dense_keys(node, nodes), node.attrs["Tdense"], node.attrs["dense_shapes"], strict=False)
            for key, dtype, shape in features:
                count = min(math.prod(size or 1 for size in shape or ()), _MAX_FEATURE_SIZE)
                feature = example.features.feature[as_bytes(key).decode(errors="replace")]
                if dtype is dtypes.string:
                    feature.bytes_list.value[:] = [content] * min(count, _MAX_FEATURE_SIZE // len(content))
                else:
                    (feature.float_list if dtype.is_floating else feature.int64_list).value[:] = [1] * count
    return example.SerializeToString(deterministic=True)


def _dense_keys(parser: Node, nodes: dict[str, Node]) -> Iterator[bytes]:
    """They are an attribute, or else inputs. Only constant ones can be known."""
    yield from parser.attrs.get("dense_keys", ())
    names = [arg.name for arg in registry.lookup(parser.op).signature.inputs for _ in range(arg.count(parser.attrs))]
    for name, (source, _) in zip(names, parser.inputs, strict=False):
        if name == "dense_keys":
            if source not in nodes or nodes[source].kind is not Kind.CONSTANT:
                return
            yield from nodes[source].attrs["value"].flat
