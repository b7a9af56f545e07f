"""`tf.compat`'s helpers for text and sizes, `tf.get_logger`, and small things that libraries take from TensorFlow."""

import contextlib
import functools
import logging
import numbers
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.core import errors
from tensorlet.core.conventions import Offered
from tensorlet.core.dimensions import Dimension
from tensorlet.core.shapes import TensorShape
from tensorlet.core.tensor import Operand, SymbolicTensor

bytes_or_text_types = (bytes, str)
integral_types = (numbers.Integral, np.integer)
real_types = (numbers.Real, np.integer, np.floating)
complex_types = (numbers.Complex, np.number)
TensorLike = Operand | int | float | bool | str | bytes | complex | tuple | list | np.ndarray | np.generic  # type: ignore[type-arg]


def _checked(value: Any) -> Any:
    if not isinstance(value, bytes | bytearray | str):
        raise errors.BadTypeError(f"expected bytes or text, got {value!r:.80}")
    return value


def as_bytes(bytes_or_text: Any, encoding: str = "utf-8") -> bytes:
    return bytes_or_text.encode(encoding) if isinstance(_checked(bytes_or_text), str) else bytes(bytes_or_text)


def as_text(bytes_or_text: Any, encoding: str = "utf-8") -> str:
    return bytes_or_text if isinstance(_checked(bytes_or_text), str) else str(bytes_or_text, encoding)


as_str = as_text


def as_str_any(value: Any, encoding: str = "utf-8") -> str:
    return as_text(value, encoding) if isinstance(value, bytes) else str(value)


def path_to_str(path: Any) -> Any:
    return os.fsdecode(path) if isinstance(path, os.PathLike) else path


def dimension_value(dimension: Any) -> Any:
    return dimension.value if isinstance(dimension, Dimension) else dimension


def dimension_at_index(shape: TensorShape, index: int) -> Dimension:
    return Dimension(shape[index])


def forward_compatible(year: int, month: int, day: int) -> bool:
    """Whether behaviour that was new on that day may be used."""
    return True


def forward_compatibility_horizon(year: int, month: int, day: int) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext()


@functools.cache
def get_logger() -> logging.Logger:
    """The logger named "tensorflow". As in TensorFlow, it prints for itself unless the root logger does."""
    logger = logging.getLogger("tensorflow")
    if not logging.getLogger().handlers and not logger.handlers:
        logger.addHandler(handler := logging.StreamHandler())
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
    return logger


def is_symbolic_tensor(tensor: Any) -> bool:
    return isinstance(tensor, SymbolicTensor)


def enabled() -> bool:
    """Whether TensorFlow 2's behaviour is on."""
    return not Offered.dimensions


def annotation(*args: Any, **kwargs: Any) -> Callable[[Any], Any]:
    """Makes a decorator that only tells TensorFlow's own tools something, such as that a function is deprecated."""
    return lambda decorated: decorated


tf_export = keras_export = deprecated = deprecated_args = deprecated_arg_values = deprecated_endpoints = annotation
add_dispatch_support = do_not_generate_docs = do_not_doc_inheritable = for_subclass_implementers = annotation()
register = remove_undocumented = annotation
RegisterGradient = annotation
"""A registered gradient takes effect only through `gradient_override_map` or a custom op, which both refuse."""


def deprecated_alias(deprecated_name: str, name: str, func_or_class: Any, warn_once: bool = True) -> Any:
    return func_or_class


def deprecated_argument_lookup(new_name: str, new_value: Any, old_name: str, old_value: Any) -> Any:
    if old_value is not None and new_value is not None:
        raise errors.BadValueError(f"give {new_name!r} or {old_name!r}, not both")
    return new_value if old_value is None else old_value


def to_dlpack(tf_tensor: Any) -> Any:
    return tf_tensor.__dlpack__()


def enable_traceback_filtering() -> None:
    """Tracebacks always have all their frames."""


disable_traceback_filtering = enable_traceback_filtering


def is_traceback_filtering_enabled() -> bool:
    return False
