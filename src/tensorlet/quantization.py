"""`tl.quantization`: floats as small integers."""

from tensorlet.api.quantization import *  # noqa: F403
from tensorlet.api.quantization import __all__ as __all__
