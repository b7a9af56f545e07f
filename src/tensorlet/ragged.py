"""`tl.ragged`: making and transforming ragged tensors."""

from tensorlet.api.ragged import *  # noqa: F403
from tensorlet.api.ragged import __all__ as __all__
