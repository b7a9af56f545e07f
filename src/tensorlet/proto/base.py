"""The messages of model files and checkpoints, from `definitions/base`."""

from tensorlet.proto import _pool

globals().update(_pool.load_group("base"))
