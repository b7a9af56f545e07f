"""Ragged tensors. Importing this also gives the functions on plain tensors their ragged meanings."""

from tensorlet.api.ragged import arithmetic as arithmetic
from tensorlet.api.ragged import reductions as reductions
from tensorlet.api.ragged import shaping as shaping
from tensorlet.api.ragged.creation import *
from tensorlet.api.ragged.features import *
from tensorlet.api.ragged.joining import *
from tensorlet.api.ragged.mapping import *
from tensorlet.api.ragged.selection import *
from tensorlet.core import exports

__all__ = exports.gathered(globals())
