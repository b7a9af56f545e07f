"""`tl.linalg`: linear algebra."""

import typing as _typing

from tensorlet.api.linalg import *  # noqa: F403

if not _typing.TYPE_CHECKING:
    from tensorlet.api.linalg import __all__ as __all__
