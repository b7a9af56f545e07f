"""Tensor maps: values that hold tensors by key."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tensorlet.core import errors
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.gradients import Call
from tensorlet.core.registry import gradient, no_gradient, op
from tensorlet.core.tensor import Tensor
from tensorlet.ops.lists import values

_TYPES = "key_dtype: type; value_dtype: type"


@dataclass(frozen=True, slots=True, eq=False)
class TensorMap:
    """An immutable map. As a gradient, a key that it lacks stands for zeros."""

    entries: dict[Hashable, tuple[Array, Array]] = field(default_factory=dict)
    """Each key and its value, by the key's hashable form."""

    def zeros_like(self) -> "TensorMap":
        return TensorMap()

    def __add__(self, other: "TensorMap") -> "TensorMap":
        if not isinstance(other, TensorMap):
            raise errors.InvalidArgumentError(f"cannot add a map and a {type(other).__name__}")
        entries = dict(self.entries)
        for name, (key, value) in other.entries.items():
            entries[name] = key, values.add(entries[name][1], value) if name in entries else value
        return TensorMap(entries)


def _entries(handle: Array) -> dict[Hashable, tuple[Array, Array]]:
    held = handle.item()
    if not isinstance(held, TensorMap):
        raise errors.InvalidArgumentError(f"expected a map, got a {type(held).__name__}")
    return held.entries


def _hashable(key: Array) -> Hashable:
    return key.dtype, key.shape, tuple(key.reshape(-1).tolist())


def _present(handle: Array, key: Array) -> Hashable:
    if (name := _hashable(key)) not in _entries(handle):
        raise errors.InvalidArgumentError(f"the map has no key {key.tolist()!r}")
    return name


def _scalar(*inputs: Any) -> tuple[()]:
    return ()


@op("EmptyTensorMap() -> (handle: variant)", shape=_scalar)
def empty() -> TensorMap:
    return TensorMap()


@op(
    "TensorMapInsert(input_handle: variant, key: key_dtype, value: value_dtype) -> (output_handle: variant)",
    _TYPES,
    shape=_scalar,
)
def insert(handle: Array, key: Array, value: Array) -> TensorMap:
    return TensorMap(_entries(handle) | {_hashable(key): (key, value)})


@op("TensorMapLookup(input_handle: variant, key: key_dtype) -> (value: value_dtype)", _TYPES, shape=lambda *_: None)
def look_up(handle: Array, key: Array, *, value_dtype: DType) -> Array:
    value = _entries(handle)[_present(handle, key)][1]
    if value.dtype != value_dtype.numpy:
        raise errors.InvalidArgumentError(f"the map holds {value.dtype} for this key, not {value_dtype}")
    return value


@op(
    "TensorMapErase(input_handle: variant, key: key_dtype) -> (output_handle: variant)",
    _TYPES,
    shape=_scalar,
    ignores="value_dtype",
)
def erase(handle: Array, key: Array) -> TensorMap:
    entries = dict(_entries(handle))
    del entries[_present(handle, key)]
    return TensorMap(entries)


@op("TensorMapHasKey(input_handle: variant, key: key_dtype) -> (has_key: bool)", "key_dtype: type", shape=_scalar)
def has_key(handle: Array, key: Array) -> Array:
    return np.array(_hashable(key) in _entries(handle))


@op("TensorMapSize(input_handle: variant) -> (size: int32)", shape=_scalar)
def size(handle: Array) -> Array:
    return np.array(len(_entries(handle)), np.int32)


@op("TensorMapStackKeys(input_handle: variant) -> (keys: key_dtype)", "key_dtype: type", shape=lambda handle: None)
def stack_keys(handle: Array, *, key_dtype: DType) -> Array:
    keys = [key for key, _ in _entries(handle).values()]
    if not keys or any(key.dtype != key_dtype.numpy for key in keys):
        raise errors.InvalidArgumentError(f"the map must have keys, all of them {key_dtype}")
    return values.stacked(keys, keys[0].shape, key_dtype)


no_gradient("EmptyTensorMap", "TensorMapStackKeys")


@gradient("TensorMapLookup")
def _look_up_gradient(call: Call, grad: Tensor) -> Any:
    return raw.TensorMapInsert(raw.EmptyTensorMap(), call.inputs[1], grad)


@gradient("TensorMapInsert")
def _insert_gradient(call: Call, grad: Tensor) -> list[Any]:
    _, key, value = call.inputs
    grad = raw.AddN([grad, raw.TensorMapInsert(raw.EmptyTensorMap(), key, raw.ZerosLike(value))])
    kind = call.pick("value_dtype")
    return [raw.TensorMapErase(grad, key, **kind), None, raw.TensorMapLookup(grad, key, **kind)]


@gradient("TensorMapErase")
def _erase_gradient(call: Call, grad: Tensor) -> Tensor:
    return grad
