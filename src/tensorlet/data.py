"""`tl.data`: lazy input pipelines."""

from tensorlet.api.data import *  # noqa: F403
from tensorlet.api.data import __all__ as __all__
