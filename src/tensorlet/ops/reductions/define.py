"""What the reducing ops share: identities, and checks of their small inputs."""

from typing import Any

import ml_dtypes
import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.dtypes import Array


def finite_range(dtype: np.dtype[Any]) -> Any:
    """Has the type's `min` and `max`."""
    return np.iinfo(dtype) if dtype.kind in "iu" else ml_dtypes.finfo(dtype)


def scalar(value: Array, name: str) -> int:
    if value.ndim:
        raise errors.InvalidArgumentError(f"{name} must be a scalar, not of shape {shapes.show(value.shape)}")
    return int(value)


def count(value: Array, name: str) -> int:
    number = scalar(value, name)
    if number < 0:
        raise errors.InvalidArgumentError(f"{name} must not be negative, got {number}")
    return number
