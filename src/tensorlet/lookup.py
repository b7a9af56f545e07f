"""`tl.lookup`: static and mutable hash tables."""

from tensorlet.api.lookup import *  # noqa: F403
from tensorlet.api.lookup import __all__ as __all__
