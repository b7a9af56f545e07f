"""`tl.nn`: activations, convolutions, pools and losses."""

import typing as _typing

from tensorlet.api.nn import *  # noqa: F403

if not _typing.TYPE_CHECKING:
    from tensorlet.api.nn import __all__ as __all__
