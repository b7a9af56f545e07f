"""Lookup tables."""

from tensorlet.api.lookup import experimental as experimental
from tensorlet.api.lookup.initializers import *
from tensorlet.api.lookup.tables import *
from tensorlet.core import exports

__all__ = [*exports.gathered(globals()), "experimental"]
