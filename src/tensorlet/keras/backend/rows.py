"""Sparse gradients, such as an embedding's, which stay sparse through the ops that leave zeros as they are.

Rows with the same index are not summed first. Optimisers square gradients, so their steps depend on that.
"""

import functools
from collections.abc import Callable
from typing import Any

from tensorlet.core.gradients import IndexedSlices
from tensorlet.keras.backend import tensors


class Rows(IndexedSlices):
    """Keras clips a gradient to a norm with the `/` operator."""

    def __truediv__(self, other: Any) -> Any:
        return on_rows(lambda values, divisor: values / divisor)(self, other)


def on_rows(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lets an elementwise function take a sparse gradient as its first operand."""

    @functools.wraps(function)
    def apply(x: Any, *others: Any, **options: Any) -> Any:
        if not isinstance(x, IndexedSlices):
            return function(x, *others, **options)
        return Rows(function(x.values, *(_beside(x, other) for other in others), **options), x.indices, x.dense_shape)

    return apply


def _beside(rows: IndexedSlices, operand: Any) -> Any:
    """The part of an operand that meets these rows."""
    sizes: Any = getattr(operand, "shape", ())
    if len(sizes) <= tensors.rank(rows.values) - tensors.rank(rows.indices) or sizes[0] == 1:
        return operand
    return tensors.op("GatherV2", tensors.convert_to_tensor(operand), rows.indices, 0)
