"""What Keras 2 stored beside a SavedModel, from `definitions/keras`."""

from tensorlet.proto import _pool

globals().update(_pool.load_group("keras"))
