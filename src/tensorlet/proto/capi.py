"""The messages that only the C API takes or gives, from `definitions/capi`."""

from tensorlet.proto import _pool

globals().update(_pool.load_group("capi"))
