"""`tl.sets`: operations on sets."""

from tensorlet.api.sets import *  # noqa: F403
from tensorlet.api.sets import __all__ as __all__
