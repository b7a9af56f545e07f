"""`tl.sparse`: functions of sparse tensors."""

from tensorlet.api.sparse import *  # noqa: F403
from tensorlet.api.sparse import __all__ as __all__
