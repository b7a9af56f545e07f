"""`tl.strings`: splitting, joining, matching, hashing and Unicode."""

from tensorlet.api.strings import *  # noqa: F403
from tensorlet.api.strings import __all__ as __all__
