"""Row splits: row `i` holds the items from `splits[i]` up to `splits[i + 1]`."""

from collections.abc import Sequence

import numpy as np

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.ops.arrays.common import check_size


def check_splits(nested: Sequence[Array], count: int) -> None:
    """Each level must divide up the rows of the next, and the last one `count` values."""
    for splits in reversed(nested):
        if splits.ndim != 1 or not splits.size or splits[0] or splits[-1] != count or (splits[1:] < splits[:-1]).any():
            raise errors.InvalidArgumentError(f"row splits must be a sorted vector that runs from 0 to {count}")
        count = len(splits) - 1


def splits_of(lengths: Array) -> Array:
    splits = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=splits[1:])
    return splits


def row_ids(splits: Array) -> Array:
    """The row of each item."""
    check_size((splits.item(-1),), 8)
    return np.arange(len(splits) - 1, dtype=np.int64).repeat(splits[1:] - splits[:-1])
