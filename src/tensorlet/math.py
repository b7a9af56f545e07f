"""`tl.math`: arithmetic, comparisons, reductions and products."""

import typing as _typing

from tensorlet.api.math import *  # noqa: F403

if not _typing.TYPE_CHECKING:
    from tensorlet.api.math import __all__ as __all__
