"""TensorFlow's runtime without TensorFlow."""

from tensorlet import errors
from tensorlet import ops as ops
from tensorlet.formats.checkpoint import read_checkpoint
from tensorlet.model import load

__all__ = [
    "errors",
    "load",
    "read_checkpoint",
]
