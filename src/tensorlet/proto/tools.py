"""The options and metadata of a run, summaries and events, from `definitions/tools`."""

from tensorlet.proto import _pool, base  # noqa: F401 (its messages must be in the pool)

globals().update(_pool.load_group("tools"))
