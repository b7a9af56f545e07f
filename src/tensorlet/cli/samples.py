"""Made-up inputs, for timing a model or seeing its plan."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, limits
from tensorlet.core.dtypes import Array, DType
from tensorlet.model.composites import Spec, describe
from tensorlet.runtime.spec import TensorSpec

OPEN_SIZE = 32
_SENTENCE = b"the quick brown fox jumps over the lazy dog"


def make_up(specs: Mapping[str, Spec], batch: int, *, parses_records: bool) -> dict[str, Any]:
    """The same values each time. An open first axis has `batch` items, and any other open axis `OPEN_SIZE`."""
    random, values = np.random.default_rng(0), {}
    text = b"" if parses_records else _SENTENCE  # No bytes at all are a valid tf.Example.
    for name, spec in specs.items():
        if not isinstance(spec, TensorSpec) or spec.dtype in (dtypes.resource, dtypes.variant):
            raise errors.InvalidArgumentError(f"input {name!r} is {describe(spec)}, which cannot be made up; give it")
        declared = (None,) if spec.shape is None else spec.shape
        shape = [(OPEN_SIZE if axis else batch) if size is None else size for axis, size in enumerate(declared)]
        limits.check_tensor(shape, spec.dtype.size)
        values[name] = _fill(shape, spec.dtype, random, text)
    return values


def _fill(shape: list[int], dtype: DType, random: np.random.Generator, text: bytes) -> Array:
    if dtype is dtypes.string:
        return np.full(shape, text, object)
    if dtype.is_floating or dtype.is_complex:
        return np.asarray(random.random(shape, np.float32)).astype(dtype.numpy)
    # One is a valid id, length and mask almost everywhere, and False turns training off.
    return np.full(shape, not dtype.is_bool, dtype.numpy)
