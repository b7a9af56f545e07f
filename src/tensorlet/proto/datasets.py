"""The messages of datasets, from `definitions/datasets`."""

from tensorlet.proto import _pool

globals().update(_pool.load_group("datasets"))
