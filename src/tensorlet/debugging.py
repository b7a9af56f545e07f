"""`tl.debugging`: assertions."""

from tensorlet.api.debugging import *  # noqa: F403
from tensorlet.api.debugging import __all__ as __all__
