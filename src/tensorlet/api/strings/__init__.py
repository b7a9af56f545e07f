"""Strings of bytes, in plain and ragged tensors."""

from tensorlet.api.strings.elementwise import *
from tensorlet.api.strings.joining import *
from tensorlet.api.strings.splitting import *
from tensorlet.core import exports

__all__ = exports.gathered(globals())
