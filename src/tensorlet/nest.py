"""`tl.nest`: nested structures."""

from tensorlet.api.nest import *  # noqa: F403
from tensorlet.api.nest import __all__ as __all__
