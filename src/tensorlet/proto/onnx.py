"""The messages of an ONNX model, from `definitions/onnx`."""

from tensorlet.proto import _pool

globals().update(_pool.load_group("onnx"))
