"""Sparse tensors. Importing this also gives the functions on plain tensors their sparse meanings."""

from tensorlet.api.sparse import overrides as overrides
from tensorlet.api.sparse.arithmetic import *
from tensorlet.api.sparse.features import *
from tensorlet.api.sparse.layout import *
from tensorlet.core import exports
from tensorlet.core.composites import SparseTensor as SparseTensor

__all__ = exports.gathered(globals())
