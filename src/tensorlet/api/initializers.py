"""The top-level initialisers: objects that make a variable's first value from its shape and dtype."""

from typing import Any, Self

import numpy as np

from tensorlet.api import arrays, random
from tensorlet.api.arguments import refuse
from tensorlet.core import dtypes, errors
from tensorlet.core.tensor import Tensor
from tensorlet.runtime.constants import constant

__all__ = [
    "constant_initializer",
    "ones_initializer",
    "random_normal_initializer",
    "random_uniform_initializer",
    "zeros_initializer",
]


class _Initializer:
    def __call__(self, shape: Any, dtype: Any = dtypes.float32, **options: Any) -> Tensor:
        refuse(type(self).__name__, **options)
        return self._make(shape, dtypes.as_dtype(dtype or dtypes.float32))

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{key: value for key, value in config.items() if key != "dtype"})


class zeros_initializer(_Initializer):
    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return arrays.zeros(shape, dtype)


class ones_initializer(_Initializer):
    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        return arrays.ones(shape, dtype)


class constant_initializer(_Initializer):
    def __init__(self, value: Any = 0, support_partition: bool = False) -> None:
        if not (np.isscalar(value) or isinstance(value, list | tuple | np.ndarray)):
            raise errors.BadTypeError(f"value must be a number, a list or an array, not a {type(value).__name__}")
        self.value = value

    def __call__(self, shape: Any, dtype: Any = None, **options: Any) -> Tensor:
        refuse(type(self).__name__, **options)
        return constant(self.value, dtype, shape)


class random_normal_initializer(_Initializer):
    def __init__(self, mean: Any = 0.0, stddev: Any = 0.05, seed: int | None = None) -> None:
        self.mean, self.stddev, self.seed = mean, stddev, seed

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        if self.seed is None:
            return random.normal(shape, self.mean, self.stddev, dtype)
        return random.stateless_normal(shape, [self.seed, 0], self.mean, self.stddev, dtype)


class random_uniform_initializer(_Initializer):
    def __init__(self, minval: Any = -0.05, maxval: Any = 0.05, seed: int | None = None) -> None:
        self.minval, self.maxval, self.seed = minval, maxval, seed

    def _make(self, shape: Any, dtype: dtypes.DType) -> Tensor:
        if self.seed is None:
            return random.uniform(shape, self.minval, self.maxval, dtype)
        return random.stateless_uniform(shape, [self.seed, 0], self.minval, self.maxval, dtype)
