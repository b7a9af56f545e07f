"""`tl.dtypes`: element types, and conversions between them."""

from tensorlet.api.dtypes import *  # noqa: F403
from tensorlet.api.dtypes import __all__ as __all__
