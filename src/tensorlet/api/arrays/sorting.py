"""Sorting, searching, and finding what is distinct."""

from typing import Any

from tensorlet.api.arguments import choice, dim, static_int
from tensorlet.api.arrays import shaping
from tensorlet.api.arrays.casting import cast
from tensorlet.api.arrays.shaping import reshape, swap_with_last
from tensorlet.api.factories import named, one, several
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import apply, convert
from tensorlet.core.composites import SparseTensor
from tensorlet.core.tensor import Tensor
from tensorlet.runtime.constants import convert_to_tensor

__all__ = [
    "argsort",
    "edit_distance",
    "fingerprint",
    "histogram_fixed_width",
    "histogram_fixed_width_bins",
    "searchsorted",
    "sort",
    "unique",
    "unique_with_counts",
]


def _reversing(x: Tensor) -> Tensor:
    """Values in the opposite order. It is its own inverse, and unlike negation it cannot overflow."""
    return one(None, "Invert" if x.dtype.is_integer else "Neg", x)


def _sorted(values: Any, axis: Any, direction: str, gives_indices: bool, name: str | None) -> Tensor:
    choice("direction", direction, ("ASCENDING", "DESCENDING"))
    if (axis := static_int(axis)) is None:
        raise errors.BadValueError("the axis to sort along must be a constant")
    rows, ascends = swap_with_last(convert(values), axis), direction == "ASCENDING"
    ordered, indices = apply("TopKV2", _reversing(rows) if ascends else rows, dim(rows, -1))
    return named(swap_with_last(indices if gives_indices else _reversing(ordered) if ascends else ordered, axis), name)


def sort(values: Any, axis: Any = -1, direction: str = "ASCENDING", name: str | None = None) -> Tensor:
    return _sorted(values, axis, direction, False, name)


def argsort(
    values: Any, axis: Any = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Tensor:
    """Equal values always keep their order, whatever `stable` says."""
    return _sorted(values, axis, direction, True, name)


def searchsorted(
    sorted_sequence: Any, values: Any, side: str = "left", out_type: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    choice("side", side, ("left", "right"))
    sequence, values = convert(sorted_sequence), convert(values)
    rows = [reshape(x, [one(None, "Prod", shaping.shape(x)[:-1], 0), dim(x, -1)]) for x in (sequence, values)]
    found = one(None, "LowerBound" if side == "left" else "UpperBound", *rows, out_type=out_type)
    return reshape(found, shaping.shape(values), name)


def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Any:
    """The distinct values `y` in order of appearance, and the index `idx` of each element among them."""
    return several(name, "Unique", x, out_idx=out_idx)


def unique_with_counts(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Any:
    """As `unique`, with the `count` of each value."""
    return several(name, "UniqueWithCounts", x, out_idx=out_idx)


def histogram_fixed_width(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    return one(name, "HistogramFixedWidth", values, value_range, nbins, dtype=dtype)


def histogram_fixed_width_bins(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """The bin of each value. As in TensorFlow, it is an int32 whatever `dtype` says."""
    values, ends, count = convert(values), convert(value_range), convert_to_tensor(nbins, dtypes.int32)
    if (bins := static_int(count)) is not None and bins <= 0:
        raise errors.BadValueError(f"nbins must be positive, not {bins}")
    scaled = (values - ends[0]) / (ends[1] - ends[0])
    count = cast(count, scaled.dtype)
    return cast(one(None, "ClipByValue", one(None, "Floor", count * scaled), 0, count - 1), dtypes.int32, name)


def edit_distance(hypothesis: Any, truth: Any, normalize: bool = True, name: str | None = "edit_distance") -> Tensor:
    """The Levenshtein distances between the sequences of two sparse tensors."""
    if not (isinstance(hypothesis, SparseTensor) and isinstance(truth, SparseTensor)):
        raise errors.BadTypeError("hypothesis and truth must be sparse tensors")
    parts = [part for x in (hypothesis, truth) for part in (x.indices, x.values, x.dense_shape)]
    return one(name, "EditDistance", *parts, normalize=normalize)


def fingerprint(data: Any, method: Any = "farmhash64", name: str | None = None) -> Tensor:
    return one(name, "Fingerprint", data, method)
