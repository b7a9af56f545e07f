"""TensorFlow 1's initialisers, which have a dtype of their own and draw from the graph's stateful random ops."""

import dataclasses
import functools
import math
from typing import Any, Self

from tensorlet.compat.namespaces import tf
from tensorlet.core import dtypes, errors, shapes

_TRUNCATED_STDDEV = 0.87962566103423978
"""That of a standard normal distribution which is cut at two deviations."""


class Initializer:
    dtype: Any = dtypes.float32

    def __call__(self, shape: Any, dtype: Any = None, partition_info: None = None) -> Any:
        return self._make(list(shapes.as_shape(shape) or ()), dtypes.as_dtype(self.dtype if dtype is None else dtype))

    def _make(self, shape: list[Any], dtype: dtypes.DType) -> Any:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return {**vars(self), "dtype": dtypes.as_dtype(self.dtype).name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


@dataclasses.dataclass(eq=False)
class zeros_initializer(Initializer):
    dtype: Any = dtypes.float32

    def _make(self, shape: list[Any], dtype: dtypes.DType) -> Any:
        return tf.zeros(shape, dtype)


class ones_initializer(zeros_initializer):
    def _make(self, shape: list[Any], dtype: dtypes.DType) -> Any:
        return tf.ones(shape, dtype)


@dataclasses.dataclass(eq=False)
class constant_initializer(Initializer):
    value: Any = 0
    dtype: Any = dtypes.float32
    verify_shape: bool = False

    def _make(self, shape: list[Any], dtype: dtypes.DType) -> Any:
        return tf.compat.v1.constant(self.value, dtype, shape, verify_shape=self.verify_shape)


@dataclasses.dataclass(eq=False)
class random_uniform_initializer(Initializer):
    minval: Any = 0.0
    maxval: Any = None
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make(self, shape: list[Any], dtype: dtypes.DType) -> Any:
        return tf.random.uniform(shape, self.minval or 0, self.maxval, dtype, self.seed)


@dataclasses.dataclass(eq=False)
class random_normal_initializer(Initializer):
    mean: Any = 0.0
    stddev: Any = 1.0
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make(self, shape: list[Any], dtype: dtypes.DType) -> Any:
        return tf.random.normal(shape, self.mean, self.stddev, dtype, self.seed)


class truncated_normal_initializer(random_normal_initializer):
    def _make(self, shape: list[Any], dtype: dtypes.DType) -> Any:
        return tf.random.truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)


@dataclasses.dataclass(eq=False)
class uniform_unit_scaling_initializer(Initializer):
    factor: float = 1.0
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make(self, shape: list[Any], dtype: dtypes.DType) -> Any:
        limit = math.sqrt(3 / max(math.prod(shape[:-1]), 1)) * self.factor
        return tf.random.uniform(shape, -limit, limit, dtype, self.seed)


@dataclasses.dataclass(eq=False)
class variance_scaling_initializer(Initializer):
    scale: float = 1.0
    mode: str = "fan_in"
    distribution: str = "truncated_normal"
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make(self, shape: list[Any], dtype: dtypes.DType) -> Any:
        *window, inputs, outputs = shape if len(shape) > 1 else (shape or [1]) * 2
        fans = {"fan_in": inputs, "fan_out": outputs, "fan_avg": (inputs + outputs) / 2}
        if self.mode not in fans:
            raise errors.BadValueError(f"mode must be one of {errors.choices(fans)}, not {self.mode!r}")
        variance = self.scale / max(1, fans[self.mode] * math.prod(window))
        match self.distribution.lower():
            case "uniform":
                return tf.random.uniform(shape, -math.sqrt(3 * variance), math.sqrt(3 * variance), dtype, self.seed)
            case "untruncated_normal":
                return tf.random.normal(shape, 0.0, math.sqrt(variance), dtype, self.seed)
            case "normal" | "truncated_normal":
                return tf.random.truncated_normal(shape, 0.0, math.sqrt(variance) / _TRUNCATED_STDDEV, dtype, self.seed)
        raise errors.BadValueError(f"{self.distribution!r} is not a distribution that can be scaled")


class glorot_uniform_initializer(variance_scaling_initializer):
    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed, dtype)

    def get_config(self) -> dict[str, Any]:
        return {key: value for key, value in super().get_config().items() if key in ("seed", "dtype")}


class glorot_normal_initializer(glorot_uniform_initializer):
    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(seed, dtype)
        self.distribution = "truncated_normal"


he_normal = functools.partial(variance_scaling_initializer, 2.0, "fan_in", "truncated_normal")
he_uniform = functools.partial(variance_scaling_initializer, 2.0, "fan_in", "uniform")
lecun_normal = functools.partial(variance_scaling_initializer, 1.0, "fan_in", "truncated_normal")
lecun_uniform = functools.partial(variance_scaling_initializer, 1.0, "fan_in", "uniform")


@dataclasses.dataclass(eq=False)
class orthogonal_initializer(Initializer):
    gain: float = 1.0
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _make(self, shape: list[Any], dtype: dtypes.DType) -> Any:
        if len(shape) < 2:
            raise errors.BadValueError(f"an orthogonal matrix cannot have the shape {shape}")
        rows, columns = math.prod(shape[:-1]), shape[-1]
        q, r = tf.linalg.qr(tf.random.normal([max(rows, columns), min(rows, columns)], dtype=dtype, seed=self.seed))
        q *= tf.sign(tf.linalg.diag_part(r))  # This makes the distribution uniform.
        return self.gain * tf.reshape(tf.transpose(q) if rows < columns else q, shape)


@dataclasses.dataclass(eq=False)
class identity(Initializer):
    gain: float = 1.0
    dtype: Any = dtypes.float32

    def _make(self, shape: list[Any], dtype: dtypes.DType) -> Any:
        if len(shape) != 2:
            raise errors.BadValueError(f"an identity matrix cannot have the shape {shape}")
        return self.gain * tf.eye(*shape, dtype=dtype)
