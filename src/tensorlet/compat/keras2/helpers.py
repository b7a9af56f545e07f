"""The functions of Keras 2's private modules, such as `conv_utils`, that published layers call."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import keras
from keras.src.utils.argument_validation import standardize_tuple

from tensorlet.compat.tf2.privates import smart_cond as smart_cond
from tensorlet.core import errors
from tensorlet.core.shapes import TensorShape


def _one_of(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value.lower() not in choices:
        raise errors.BadValueError(f"{name} must be one of {errors.choices(choices)}, not {value!r}")
    return value.lower()


normalize_tuple = standardize_tuple


def normalize_padding(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else _one_of("padding", value, ("valid", "same", "causal"))


def normalize_data_format(value: str | None) -> str:
    return _one_of("data_format", value or keras.config.image_data_format(), ("channels_first", "channels_last"))


def convert_data_format(data_format: str, ndim: int) -> str:
    axes = "DHW"[5 - ndim :]
    return f"NC{axes}" if normalize_data_format(data_format) == "channels_first" else f"N{axes}C"


def conv_output_length(input_length: int | None, filter_size: int, padding: str, stride: int, dilation: int = 1) -> Any:
    reach = (filter_size - 1) * dilation
    gain = {"same": 0, "causal": 0, "valid": -reach, "full": reach}[padding]
    return None if input_length is None else -(-(input_length + gain) // stride)


def to_list(x: Any) -> list[Any]:
    return x if isinstance(x, list) else [x]


def has_arg(fn: Callable[..., Any], name: str, accept_all: bool = False) -> bool:
    spec = inspect.getfullargspec(inspect.unwrap(fn))
    return name in (*spec.args, *spec.kwonlyargs) or (accept_all and spec.varkw is not None)


def shape_type_conversion(fn: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """For a method that takes and gives shapes as tuples."""

    def converted(kind: Any, shapes: Any) -> Any:
        return None if shapes is None else keras.tree.map_shape_structure(kind, shapes)

    @functools.wraps(fn)
    def method(layer: Any, input_shape: Any) -> Any:
        return converted(TensorShape, fn(layer, converted(tuple, input_shape)))

    return method
