"""Half-precision values are computed in single precision and rounded once."""

from typing import Any

import numpy as np

from tensorlet.core import dtypes
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.tensor import Tensor

_HALVES = (dtypes.float16.numpy, dtypes.bfloat16.numpy)


def widen(x: Array) -> Array:
    return x.astype(np.float32) if x.dtype in _HALVES else x


def narrow(result: Any, like: Array) -> Array:
    return np.asarray(result).astype(like.dtype, copy=False)


def cast(x: Tensor, dtype: DType) -> Any:
    return x if x.dtype is dtype else raw.Cast(x, DstT=dtype)
