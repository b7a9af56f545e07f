"""The messages of TensorFlow's gRPC services, from `definitions/cluster`."""

from tensorlet.proto import _pool

globals().update(_pool.load_group("cluster"))
