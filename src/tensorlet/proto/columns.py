"""The messages that parse tf.Example by column, from `definitions/columns`."""

from tensorlet.proto import _pool

globals().update(_pool.load_group("columns"))
