"""Made-up inputs, for timing a model, warming it or seeing its plan."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, limits
from tensorlet.core.composites import Spec, describe
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.ir import Function
from tensorlet.core.specs import TensorSpec
from tensorlet.model import sample_strings


@dataclass(frozen=True)
class Sizes:
    """The sizes of made-up inputs: `shapes` if given, else `batch` for an unknown first dimension."""

    batch: int = 1
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    dim: int = 32
    """For each other unknown dimension."""
    rank: int = 0
    """For an input that does not tell its own."""


def generate(specs: Mapping[str, Spec], sizes: Sizes, function: Function) -> dict[str, Any]:
    """Seeded sample values for these inputs of a function."""
    random, values = np.random.default_rng(0), {}
    for name, spec in specs.items():
        if not isinstance(spec, TensorSpec) or spec.dtype in (dtypes.resource, dtypes.variant):
            raise errors.InvalidArgumentError(f"input {name!r} is {describe(spec)}, which cannot be made up")
        # An input of unknown rank is mostly a flag or a rate, or else a batch of records.
        guess = (
            (None,) if spec.dtype is dtypes.string and sample_strings.parses_records(function) else (None,) * sizes.rank
        )
        declared = sizes.shapes.get(name, guess if spec.shape is None else spec.shape)
        shape = [(sizes.dim if axis else sizes.batch) if size is None else size for axis, size in enumerate(declared)]
        limits.check_tensor(shape, spec.dtype.size)
        values[name] = _fill(shape, spec.dtype, random, function)
    return values


def _fill(shape: list[int], dtype: DType, random: np.random.Generator, function: Function) -> Array:
    if dtype is dtypes.string:
        return np.full(shape, dtypes.box(sample_strings.guess(function)), object)
    if dtype.is_floating or dtype.is_complex:
        return np.asarray(random.random(shape, np.float32)).astype(dtype.numpy)
    # One is a valid id, length and mask almost everywhere, and False turns training off.
    return np.full(shape, not dtype.is_bool, dtype.numpy)
