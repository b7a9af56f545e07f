"""Protocol buffer messages, under any of the `*_pb2` modules and public paths that TensorFlow has them in."""

from tensorlet import proto
from tensorlet.proto import tools

globals().update((name, value) for group in (proto, tools) for name, value in vars(group).items() if name[0].isupper())
