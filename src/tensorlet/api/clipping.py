"""Clipping by value and by norm. The sparse gradients of embeddings stay sparse."""

from collections.abc import Callable, Sequence
from typing import Any

from tensorlet.api import arrays, dispatch
from tensorlet.api.arguments import all_axes, indices_of
from tensorlet.api.factories import named, one
from tensorlet.core import errors, shapes
from tensorlet.core.apply import convert
from tensorlet.core.gradients import IndexedSlices
from tensorlet.core.tensor import Tensor

__all__ = ["clip_by_global_norm", "clip_by_norm", "clip_by_value", "global_norm"]


def _values(t: Any) -> Tensor:
    return convert(t.values if isinstance(t, IndexedSlices) else t)


def map_values(function: Callable[[Tensor], Tensor], t: Any) -> Any:
    """Applies a function to a tensor, or to the values of IndexedSlices. It must keep their shape."""
    result = function(values := _values(t))
    shapes.merge(values.shape, result.shape)
    return IndexedSlices(result, t.indices, t.dense_shape) if isinstance(t, IndexedSlices) else result


@dispatch.elementwise
def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Any:
    return map_values(lambda x: one(name, "Maximum", one(None, "Minimum", x, clip_value_max), clip_value_min), t)


def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Any:
    def clipped(x: Tensor) -> Tensor:
        squares = one(None, "Sum", x * x, all_axes(x) if axes is None else indices_of(axes), keep_dims=True)
        # The root of zero has no finite gradient, so it is never taken.
        norm = arrays.where(squares > 0, one(None, "Sqrt", arrays.where(squares > 0, squares, 1)), squares)
        return named(x * clip_norm / one(None, "Maximum", norm, clip_norm), name)

    return map_values(clipped, t)


def global_norm(t_list: Any, name: str | None = None) -> Tensor:
    """The norm of all the tensors' elements together. It skips None."""
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise errors.BadTypeError(f"t_list must be a sequence of tensors, not a {type(t_list).__name__}")
    halves = arrays.stack([one(None, "L2Loss", _values(t)) for t in t_list if t is not None])
    return one(name, "Sqrt", one(None, "Sum", halves, 0) * 2)


def clip_by_global_norm(
    t_list: Any, clip_norm: Any, use_norm: Any = None, name: str | None = None
) -> tuple[list[Any], Any]:
    """The tensors, scaled alike to a global norm of at most `clip_norm`, and the norm that they had."""
    given = global_norm(t_list, name) if use_norm is None else use_norm
    norm = convert(given)
    # The last term turns an infinite norm into NaN.
    scale = clip_norm * one(None, "Minimum", 1 / norm, 1 / convert(clip_norm, norm.dtype)) + (norm - norm)
    return [t if t is None else map_values(lambda x: x * arrays.cast(scale, x.dtype), t) for t in t_list], given
