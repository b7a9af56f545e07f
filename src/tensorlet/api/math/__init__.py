"""Arithmetic, comparisons and reductions. Each means what its namesake in `tf.math` does."""

import typing as _typing

from tensorlet.api.clipping import clip_by_value as clip_by_value
from tensorlet.api.math import special as special
from tensorlet.api.math.elementwise import *
from tensorlet.api.math.ranking import *
from tensorlet.api.math.reductions import *
from tensorlet.api.math.segments import *
from tensorlet.api.products import einsum as einsum
from tensorlet.api.products import matmul as matmul
from tensorlet.core import exports as _exports

if not _typing.TYPE_CHECKING:
    __all__ = [*_exports.gathered(globals()), "special"]
