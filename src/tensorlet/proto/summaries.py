"""The messages of summaries, from `definitions/summaries`."""

from tensorlet.proto import _pool

globals().update(_pool.load_group("summaries"))
