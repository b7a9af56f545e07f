"""The `xnnpack` back end: regions become LiteRT models in memory, which its XNNPACK delegate runs."""

from tensorlet.compiler.backends.xnnpack import arithmetic, arrays, windows  # noqa: F401  (they fill the table)
from tensorlet.compiler.backends.xnnpack.engine import BACKEND

__all__ = ["BACKEND"]
