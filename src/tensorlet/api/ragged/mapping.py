"""Applying a function of plain tensors to the flat values of ragged ones."""

from collections.abc import Callable
from typing import Any

from tensorlet.core import nest, sizes
from tensorlet.core.composites.partitions import check_same
from tensorlet.core.composites.ragged import RaggedTensor, flat_values_of, partitions_of, splits_type_of, static_rows

__all__ = ["map_flat_values"]

_MISMATCH = "the ragged tensors must have the same rows"


def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls `op` with the flat values of the ragged tensors among its arguments, which must have the same rows."""
    found = [leaf for leaf in nest.flatten((args, kwargs)) if isinstance(leaf, RaggedTensor)]
    if not found:
        return op(*args, **kwargs)
    splits_type_of(found)
    for other in found[1:]:
        sizes.require(other.ragged_rank == found[0].ragged_rank, _MISMATCH)
        counts = {static_rows(x.flat_values) for x in (found[0], other)} - {None}
        sizes.require(len(counts) <= 1, _MISMATCH)
        for a, b in zip(partitions_of(found[0]), partitions_of(other), strict=True):
            check_same(a, b, _MISMATCH)
    args, kwargs = nest.map_structure(flat_values_of, (args, kwargs))
    return found[0].with_flat_values(op(*args, **kwargs))
