"""The everyday spellings that make, measure, reshape, join and pick from tensors. Each means what TensorFlow's does."""

import builtins
from collections.abc import Sequence
from typing import Any

from tensorlet.core import dtypes, errors
from tensorlet.core.apply import apply, apply_named, convert
from tensorlet.core.dtypes import as_dtype
from tensorlet.core.tensor import Tensor
from tensorlet.runtime.constants import convert_to_tensor
from tensorlet.runtime.variable import Variable

__all__ = [
    "broadcast_to",
    "cast",
    "concat",
    "expand_dims",
    "eye",
    "fill",
    "gather",
    "gather_nd",
    "identity",
    "one_hot",
    "ones",
    "ones_like",
    "pad",
    "range",
    "rank",
    "reshape",
    "reverse",
    "shape",
    "size",
    "split",
    "squeeze",
    "stack",
    "stop_gradient",
    "tile",
    "transpose",
    "unstack",
    "where",
    "zeros",
    "zeros_like",
]


def one(name: str | None, op: str, /, *inputs: Any, **attrs: Any) -> Tensor:
    """Applies an op that has one output."""
    return apply_named(name, op, *inputs, **attrs)  # type: ignore[no-any-return]


def indices_of(value: Any) -> Tensor:
    """Sizes or axes. An empty list is a list of integers too."""
    return convert_to_tensor(value, dtype_hint=None if hasattr(value, "dtype") else dtypes.int32)


def sizes_of(value: Any) -> Tensor:
    """A shape, where a lone size stands for a vector."""
    sizes = indices_of(value)
    return reshape(sizes, [1]) if sizes.ndim == 0 else sizes


def all_axes(x: Tensor) -> Tensor:
    return range(rank(x)) if x.ndim is None else indices_of(list(builtins.range(x.ndim)))


def fill(dims: Any, value: Any, name: str | None = None) -> Tensor:
    return one(name, "Fill", sizes_of(dims), value)


def _scalar(number: int, dtype: Any) -> Tensor:
    dtype = as_dtype(dtype)
    return convert(b"" if dtype is dtypes.string and not number else bool(number), dtype)


def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    return fill(shape, _scalar(0, dtype), name)


def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    return fill(shape, _scalar(1, dtype), name)


def zeros_like(input: Any, dtype: Any = None, name: str | None = None) -> Tensor:
    return one(name, "ZerosLike", input) if dtype is None else zeros(shape(input), dtype, name)


def ones_like(input: Any, dtype: Any = None, name: str | None = None) -> Tensor:
    return one(name, "OnesLike", input) if dtype is None else ones(shape(input), dtype, name)


def eye(num_rows: Any, num_columns: Any = None, *, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    columns = range(num_rows if num_columns is None else num_columns)
    return cast(apply("Equal", expand_dims(range(num_rows), 1), columns), dtype, name)


def range(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = None) -> Tensor:
    """Without `dtype`, the widest type among the arguments decides."""
    bounds: list[Any] = [0, start, delta] if limit is None else [start, limit, delta]
    if dtype is None:
        widening = (dtypes.int32, dtypes.int64, dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64)
        bounds = [convert(bound) for bound in bounds]
        dtype = max((b.dtype for b in bounds), key=lambda found: widening.index(found) if found in widening else 0)
    return one(name, "Range", *(cast(convert_to_tensor(bound, dtype_hint=dtype), dtype) for bound in bounds))


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    given = [value for value in (on_value, off_value) if value is not None]
    dtype = as_dtype(dtype or (convert(given[0]).dtype if given else dtypes.float32))
    on = _scalar(1, dtype) if on_value is None else on_value
    off = _scalar(0, dtype) if off_value is None else off_value
    return one(name, "OneHot", indices, depth, on, off, T=dtype, axis=-1 if axis is None else axis)


def cast(x: Any, dtype: Any, name: str | None = None) -> Tensor:
    tensor = convert(x)
    return tensor if tensor.dtype is as_dtype(dtype) and name is None else one(name, "Cast", tensor, DstT=dtype)


def identity(input: Any, name: str | None = None) -> Tensor:
    """The same value, on the device of the enclosing scope."""
    return one(name, "Identity", input)


def stop_gradient(input: Any, name: str | None = None) -> Tensor:
    return one(name, "StopGradient", input)


def shape(input: Any, out_type: Any = dtypes.int32, name: str | None = None) -> Tensor:
    return one(name, "Shape", input, out_type=out_type)


def size(input: Any, out_type: Any = dtypes.int32, name: str | None = None) -> Tensor:
    return one(name, "Size", input, out_type=out_type)


def rank(input: Any, name: str | None = None) -> Tensor:
    return one(name, "Rank", input)


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    return one(name, "Reshape", tensor, sizes_of(shape))


def expand_dims(input: Any, axis: Any, name: str | None = None) -> Tensor:
    return one(name, "ExpandDims", input, axis)


def squeeze(input: Any, axis: int | Sequence[int] | None = None, name: str | None = None) -> Tensor:
    return one(name, "Squeeze", input, squeeze_dims=[axis] if isinstance(axis, int) else axis or [])


def transpose(a: Any, perm: Any = None, conjugate: bool = False, name: str | None = None) -> Tensor:
    a = convert(a)
    order = reverse(all_axes(a), [0]) if perm is None else indices_of(perm)
    return one(name, "ConjugateTranspose" if conjugate and a.dtype.is_complex else "Transpose", a, order)


def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    return one(name, "ReverseV2", tensor, indices_of(axis))


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    return one(name, "BroadcastTo", input, indices_of(shape))


def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    return one(name, "Tile", input, indices_of(multiples))


def pad(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0, name: str | None = None
) -> Tensor:
    if mode.upper() != "CONSTANT":
        return one(name, "MirrorPad", tensor, paddings, mode=mode.upper())
    if isinstance(constant_values, int) and constant_values == 0:
        return one(name, "Pad", tensor, paddings)
    return one(name, "PadV2", tensor, paddings, constant_values)


def concat(values: Any, axis: Any, name: str | None = None) -> Tensor:
    values = values if isinstance(values, list | tuple) else [values]
    return identity(values[0], name) if len(values) == 1 else one(name, "ConcatV2", values, axis)


def stack(values: Sequence[Any], axis: int = 0, name: str | None = None) -> Tensor:
    return one(name, "Pack", list(values), axis=axis)


def _static_size(x: Tensor, axis: int) -> int:
    count = x.shape[axis] if x.shape and -len(x.shape) <= axis < len(x.shape) else None
    if count is None:
        raise errors.InvalidArgumentError(f"the size of axis {axis} of shape {x.shape} is not known; give `num`")
    return int(count)


def unstack(value: Any, num: int | None = None, axis: int = 0, name: str | None = None) -> list[Tensor]:
    value = convert(value)
    return list(apply_named(name, "Unpack", value, num=_static_size(value, axis) if num is None else num, axis=axis))


def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str | None = None
) -> list[Tensor]:
    if not isinstance(num_or_size_splits, list | tuple) and not getattr(num_or_size_splits, "ndim", 0):
        return list(apply_named(name, "Split", axis, value, num_split=int(num_or_size_splits)))
    sizes = convert(num_or_size_splits)
    return list(apply_named(name, "SplitV", value, sizes, axis, num_split=num or _static_size(sizes, 0)))


def gather(params: Any, indices: Any, *, axis: Any = None, batch_dims: int = 0, name: str | None = None) -> Tensor:
    axis = batch_dims if axis is None else axis
    if isinstance(params, Variable) and isinstance(axis, int) and axis == 0:
        return params.sparse_read(indices_of(indices))
    return one(name, "GatherV2", params, indices_of(indices), axis, batch_dims=batch_dims)


def gather_nd(params: Any, indices: Any, *, name: str | None = None) -> Tensor:
    return one(name, "GatherNd", params, indices)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """Picks from `x` or `y`, with broadcasting. Without them, gives the indices of the true elements."""
    if (x is None) != (y is None):
        raise errors.InvalidArgumentError("where needs both x and y, or neither")
    return one(name, "Where", convert(condition)) if x is None else one(name, "SelectV2", condition, x, y)
