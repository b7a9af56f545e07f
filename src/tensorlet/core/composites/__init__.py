"""Composite tensors, sparse and ragged, which functions take and return as several plain tensors."""

from tensorlet.core.composites import broadcasting, indexing
from tensorlet.core.composites.ragged import RaggedTensor
from tensorlet.core.composites.sparse import SparseTensor
from tensorlet.core.composites.specs import (
    Composite,
    CompositeSpec,
    RaggedTensorSpec,
    SparseTensorSpec,
    Spec,
    components,
    describe,
    fill,
    flat_specs,
    spec_of,
)

__all__ = [
    "Composite",
    "CompositeSpec",
    "RaggedTensor",
    "RaggedTensorSpec",
    "SparseTensor",
    "SparseTensorSpec",
    "Spec",
    "broadcasting",
    "components",
    "describe",
    "fill",
    "flat_specs",
    "indexing",
    "spec_of",
]
