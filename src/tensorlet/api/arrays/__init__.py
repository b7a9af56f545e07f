"""TensorFlow's top-level functions that make, measure, reshape, join, sort and pick from tensors."""

import typing as _typing

from tensorlet.api.arrays.blocks import *
from tensorlet.api.arrays.casting import *
from tensorlet.api.arrays.creation import *
from tensorlet.api.arrays.indexing import *
from tensorlet.api.arrays.joining import *
from tensorlet.api.arrays.shaping import *
from tensorlet.api.arrays.sorting import *
from tensorlet.core import exports as _exports

if not _typing.TYPE_CHECKING:
    __all__ = _exports.gathered(globals())

from tensorlet.api.arguments import all_axes as all_axes
from tensorlet.api.arguments import indices_of as indices_of
from tensorlet.api.arguments import sizes_of as sizes_of
from tensorlet.api.factories import one as one
