"""TensorFlow's runtime without TensorFlow."""

from tensorlet import errors

__all__ = [
    "errors",
]
