"""Measuring tensors, and giving their elements another shape."""

from typing import Any

import numpy as np

from tensorlet.api import dispatch
from tensorlet.api.arguments import all_axes, indices_of, sizes_of
from tensorlet.api.factories import name_functions, of_input, one
from tensorlet.core import dtypes, shapes
from tensorlet.core.apply import apply_named, convert
from tensorlet.core.tensor import Tensor

__all__ = [
    "broadcast_dynamic_shape",
    "broadcast_static_shape",
    "broadcast_to",
    "ensure_shape",
    "expand_dims",
    "guarantee_const",
    "identity",
    "identity_n",
    "rank",
    "reshape",
    "shape",
    "shape_n",
    "size",
    "squeeze",
    "stop_gradient",
    "transpose",
]

guarantee_const = of_input("GuaranteeConst")
stop_gradient = dispatch.elementwise(of_input("StopGradient"))
identity = dispatch.elementwise(of_input("Identity"))
rank = dispatch.overridable(of_input("Rank"))
name_functions(globals())


def identity_n(input: Any, name: str | None = None) -> list[Tensor]:
    return list(apply_named(name, "IdentityN", list(input)))


@dispatch.overridable
def shape(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    return one(name, "Shape", input, out_type=out_type or dtypes.int32)


def shape_n(input: Any, out_type: Any = dtypes.int32, name: str | None = None) -> list[Tensor]:
    return list(apply_named(name, "ShapeN", list(input), out_type=out_type))


@dispatch.overridable
def size(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    return one(name, "Size", input, out_type=out_type or dtypes.int32)


def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    """Adds to what a trace knows of the shape, and checks it in each run."""
    return one(name, "EnsureShape", x, shape=shapes.as_shape(shape))


@dispatch.overridable
def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    return one(name, "Reshape", tensor, sizes_of(shape))


@dispatch.overridable
def expand_dims(input: Any, axis: Any, name: str | None = None) -> Tensor:
    return one(name, "ExpandDims", input, axis)


@dispatch.overridable
def squeeze(input: Any, axis: Any = None, name: str | None = None) -> Tensor:
    return one(name, "Squeeze", input, squeeze_dims=[] if axis is None else np.reshape(axis, -1).tolist())


def transpose(a: Any, perm: Any = None, conjugate: bool = False, name: str | None = "transpose") -> Tensor:
    a = convert(a)
    if perm is None:
        perm = one(None, "ReverseV2", all_axes(a), [0]) if a.ndim is None else np.arange(a.ndim, dtype=np.int32)[::-1]
    return one(name, "ConjugateTranspose" if conjugate and a.dtype.is_complex else "Transpose", a, indices_of(perm))


def swap_with_last(x: Tensor, axis: Any, name: str | None = None) -> Tensor:
    """Exchanges an axis with the last one."""
    if isinstance(axis, int) and axis == -1:
        return x
    if x.ndim is not None and isinstance(axis, int):
        order = list(range(x.ndim))
        axis = shapes.axis(axis, x.ndim)
        order[axis], order[-1] = order[-1], order[axis]
        return transpose(x, order, name=name) if axis < x.ndim - 1 else x
    axes, last = all_axes(x), rank(x) - 1
    axis = one(None, "Cast", axis, DstT=dtypes.int32) % rank(x)
    moved = one(None, "SelectV2", axes == axis, last, one(None, "SelectV2", axes == last, axis, axes))
    return transpose(x, moved, name=name)


@dispatch.overridable
def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    return one(name, "BroadcastTo", input, indices_of(shape))


@dispatch.overridable
def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Tensor:
    return one(None, "BroadcastArgs", indices_of(shape_x), indices_of(shape_y))


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> Any:
    return shapes.TensorShape(shapes.broadcast(shapes.as_shape(shape_x), shapes.as_shape(shape_y)))  # type: ignore[arg-type, unused-ignore]
