"""`tl.bitwise`: operations on the bits of integers."""

from tensorlet.api.bitwise import *  # noqa: F403
from tensorlet.api.bitwise import __all__ as __all__
