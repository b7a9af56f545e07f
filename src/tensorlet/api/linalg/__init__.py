"""Linear algebra. Each function means what its namesake in `tf.linalg` does."""

import typing as _typing

from tensorlet.api.arrays import eye as eye
from tensorlet.api.clipping import global_norm as global_norm
from tensorlet.api.linalg.decompositions import *
from tensorlet.api.linalg.matrices import *
from tensorlet.api.linalg.operators import *
from tensorlet.api.linalg.solvers import *
from tensorlet.api.math import l2_normalize as l2_normalize
from tensorlet.api.products import *
from tensorlet.core import exports as _exports

if not _typing.TYPE_CHECKING:
    __all__ = _exports.gathered(globals())
