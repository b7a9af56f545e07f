"""Changing a tensor's dtype."""

from typing import Any

import numpy as np

from tensorlet.api import dispatch
from tensorlet.api.factories import named, one
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import convert
from tensorlet.core.dtypes import as_dtype
from tensorlet.core.gradients import IndexedSlices
from tensorlet.core.operators import operand_pair
from tensorlet.core.tensor import Tensor

__all__ = ["bitcast", "cast", "complex", "saturate_cast"]


@dispatch.elementwise
def cast(x: Any, dtype: Any, name: str | None = None) -> Tensor:
    if isinstance(x, IndexedSlices):
        return IndexedSlices(cast(x.values, dtype, name), x.indices, x.dense_shape)  # type: ignore[return-value]
    tensor = convert(x)
    return named(tensor, name) if tensor.dtype is as_dtype(dtype) else one(name, "Cast", tensor, DstT=dtype)


@dispatch.elementwise
def saturate_cast(value: Any, dtype: Any, name: str | None = None) -> Tensor:
    """Casts after clipping to the range of `dtype`."""
    value, dtype = convert(value), as_dtype(dtype)
    if value.dtype.is_complex:
        real, imag = (one(None, part, value, Tout=value.dtype.real_dtype) for part in ("Real", "Imag"))
        if dtype.is_complex:
            return complex(saturate_cast(real, dtype.real_dtype), saturate_cast(imag, dtype.real_dtype), name)
        value = real
    source, target = value.dtype, dtype.real_dtype
    if _number(source.min) < _number(target.min):
        value = one(None, "Maximum", value, _towards_zero(target.min, source))
    if _number(source.max) > _number(target.max):
        value = one(None, "Minimum", value, _towards_zero(target.max, source))
    return cast(value, dtype, name)


def _number(limit: Any) -> int | float:
    return int(limit) if isinstance(limit, int | np.integer) else float(limit)


def _towards_zero(limit: Any, dtype: dtypes.DType) -> Any:
    """The value of `dtype` that is nearest to a limit without passing it."""
    if not dtype.is_floating:
        return np.array(int(_number(limit)), dtype.numpy)
    nearest = np.array(float(limit)).astype(dtype.numpy)
    return np.nextafter(nearest, np.zeros_like(nearest)) if abs(float(nearest)) > abs(_number(limit)) else nearest


@dispatch.overridable
def bitcast(input: Any, type: Any, name: str | None = None) -> Tensor:
    """The same bytes as another dtype. A last axis takes up any difference in size."""
    return one(name, "Bitcast", input, type=type)


@dispatch.elementwise
def complex(real: Any, imag: Any, name: str | None = None) -> Tensor:
    real, imag = operand_pair(real, imag)
    if real.dtype is not imag.dtype or real.dtype not in (dtypes.float32, dtypes.float64):
        raise errors.BadTypeError(f"real and imag must both be float32 or float64, not {real.dtype} and {imag.dtype}")
    return one(name, "Complex", real, imag, Tout=dtypes.complex64 if real.dtype.size == 4 else dtypes.complex128)
