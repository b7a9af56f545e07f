"""`tl.audio`: WAV files."""

from tensorlet.api.audio import *  # noqa: F403
from tensorlet.api.audio import __all__ as __all__
