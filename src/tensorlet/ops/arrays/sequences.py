"""Evenly spaced numbers."""

import math
from typing import Any

import numpy as np

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.registry import no_gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.ops.arrays.common import check_size, scalar, single


def _range_length(start: Array, limit: Array, delta: Array) -> int:
    first, end, step = single(start, "start"), single(limit, "limit"), single(delta, "delta")
    if step == 0:
        raise errors.InvalidArgumentError("delta must not be 0")
    if not (first <= end if step > 0 else first >= end):
        raise errors.InvalidArgumentError(f"steps of {step} do not lead from {first} to {end}")
    if start.dtype.kind in "iu":
        return int(-((first - end) // step))
    return math.ceil(abs(float(((limit - start) / delta).item())))


def _range_shape(start: Fact, limit: Fact, delta: Fact) -> Shape:
    if start.value is None or limit.value is None or delta.value is None:
        return (None,)
    return (_range_length(start.value, limit.value, delta.value),)


@op(
    "Range(start: Tidx, limit: Tidx, delta: Tidx) -> (output: Tidx)",
    "Tidx: floats|signed|uint16|uint32|uint64 = int32",
    shape=_range_shape,
)
def range_(start: Array, limit: Array, delta: Array) -> Any:
    count = _range_length(start, limit, delta)
    check_size((count,), start.itemsize)
    if start.dtype.kind in "iu":
        return np.arange(start.item(), limit.item(), delta.item(), dtype=start.dtype)
    return start + np.arange(count).astype(start.dtype) * delta


@op(
    "LinSpace(start: T, stop: T, num: Tidx) -> (output: T)",
    "T: floats; Tidx: indices = int32",
    shape=lambda start, stop, num: (num.scalar(),),
)
def lin_space(start: Array, stop: Array, num: Array) -> Array:
    scalar(start, "start"), scalar(stop, "stop")
    count = scalar(num, "num")
    if count <= 0:
        raise errors.InvalidArgumentError(f"num must be positive, not {count}")
    check_size((count,), start.itemsize)
    if count == 1:
        return start.reshape(1)
    result: Array = start + np.arange(count).astype(start.dtype) * ((stop - start) / start.dtype.type(count - 1))
    result[0], result[-1] = start, stop
    return result


no_gradient("Range", "LinSpace")
