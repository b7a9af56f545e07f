"""The messages of TensorFlow Serving, from `definitions/serving`."""

from tensorlet.proto import _pool

globals().update(_pool.load_group("serving"))
