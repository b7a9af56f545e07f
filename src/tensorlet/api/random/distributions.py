"""Shifting and scaling standard distributions, wherever their numbers come from."""

from collections.abc import Callable
from typing import Any

from tensorlet.api.arguments import indices_of
from tensorlet.api.factories import one
from tensorlet.core import dtypes, sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.tensor import Tensor

Draw = Callable[..., Tensor]
"""Applies the stateless op that is named, or its equal, to a shape and to the op's inputs after key and counter."""


def uniform(draw: Draw, shape: Any, minval: Any, maxval: Any, dtype: Any, name: str | None) -> Tensor:
    """Integers without bounds cover their whole type."""
    dtype, dims = dtypes.as_dtype(dtype), indices_of(shape)
    has_bounds = not (dtype.is_integer and minval is None and maxval is None)
    is_wide = dtype.is_integer and dtype.size >= 4 and not (dtype.is_unsigned and has_bounds)
    sizes.require(dtype.is_floating or is_wide, f"there are no uniform values of {dtype} within bounds")
    if not has_bounds:
        return draw(name, "StatelessRandomUniformFullIntV2", dims, dtype=dtype)
    if dtype.is_integer:
        sizes.require(
            minval is not None and maxval is not None, f"uniform values of {dtype} need a minval and a maxval"
        )
        return draw(name, "StatelessRandomUniformIntV2", dims, convert(minval, dtype), convert(maxval, dtype))
    if isinstance(minval, int) and minval == 0 and maxval is None:
        return draw(name, "StatelessRandomUniformV2", dims, dtype=dtype)
    low, high = convert(minval, dtype), convert(1 if maxval is None else maxval, dtype)
    return one(name, "AddV2", draw(None, "StatelessRandomUniformV2", dims, dtype=dtype) * (high - low), low)


def normal(draw: Draw, shape: Any, mean: Any, stddev: Any, dtype: Any, name: str | None) -> Tensor:
    return one(name, "AddV2", draw(None, "StatelessRandomNormalV2", indices_of(shape), dtype=dtype) * stddev, mean)


def truncated_normal(draw: Draw, shape: Any, mean: Any, stddev: Any, dtype: Any, name: str | None) -> Tensor:
    return one(name, "AddV2", draw(None, "StatelessTruncatedNormalV2", indices_of(shape), dtype=dtype) * stddev, mean)


def gamma(draw: Draw, shape: Any, alpha: Any, beta: Any, dtype: Any, name: str | None) -> Tensor:
    dtype = dtypes.as_dtype(dtype)
    alpha, beta = convert(alpha, dtype), convert(1 if beta is None else beta, dtype)
    alpha = raw.BroadcastTo(alpha, raw.BroadcastArgs(raw.Shape(alpha), raw.Shape(beta)))
    standard = draw(None, "StatelessRandomGammaV3", indices_of(shape), alpha)
    return one(name, "Maximum", float(dtypes.type_info(dtype.numpy).tiny), standard / beta)


def class_type(dtype: Any) -> dtypes.DType:
    found = dtypes.as_dtype(dtype or dtypes.int64)
    sizes.require(found in (dtypes.int32, dtypes.int64), f"class numbers must be int32 or int64, not {found}")
    return found
