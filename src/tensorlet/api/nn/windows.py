"""The arguments that convolutions and pools share: layouts, strides and paddings."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tensorlet.api import arrays
from tensorlet.api.arguments import choice, dims
from tensorlet.core import errors
from tensorlet.core.tensor import Tensor

_FORMATS = {1: ("NWC", "NCW"), 2: ("NHWC", "NCHW"), 3: ("NDHWC", "NCDHW")}


class Layout(NamedTuple):
    """How many spatial axes a tensor has, and whether the channels come before them."""

    count: int  # type: ignore[assignment]
    channels_first: bool

    @staticmethod
    def of(count: int, data_format: str | None) -> "Layout":
        if count not in _FORMATS:
            raise errors.BadValueError(f"there must be 1, 2 or 3 spatial axes, not {count}")
        # TensorFlow's functions for one spatial axis take the names for two as well.
        choice("data_format", data_format, (None, *_FORMATS[count], *(_FORMATS[2] if count == 1 else ())))
        return Layout(count, data_format is not None and data_format.startswith("NC"))

    @property
    def op_format(self) -> str:
        """The ops have none for one spatial axis, which gets a second of size 1 before it."""
        return _FORMATS[max(self.count, 2)][self.channels_first]

    @property
    def first_axis(self) -> int:
        return 2 if self.channels_first else 1

    def spatial(self, sizes: Any, argument: str) -> list[int]:
        """One size for each spatial axis, from one for all of them, one for each, or one for every axis."""
        given: list[int] = [1] if sizes is None else np.reshape(sizes, -1).tolist()
        if len(given) == self.count + 2:
            return given[self.first_axis :][: self.count]
        if len(given) not in (1, self.count):
            raise errors.BadValueError(f"{argument} must have 1, {self.count} or {self.count + 2} sizes, not {sizes}")
        return given * (self.count // len(given))

    def for_op(self, sizes: Any, argument: str) -> list[int]:
        """One size for every axis of the op's input."""
        if sizes is not None and np.size(sizes) == self.count + 2:
            return self.widened(np.reshape(sizes, -1).tolist(), 1)
        spatial = self.spatial(sizes, argument)
        return self.widened([1, 1, *spatial] if self.channels_first else [1, *spatial, 1], 1)

    def widened(self, items: list[Any], filler: Any) -> list[Any]:
        return items if self.count > 1 else [*items[: self.first_axis], filler, *items[self.first_axis :]]

    def padding(self, padding: Any) -> dict[str, Any]:
        """The op's attributes for "SAME", "VALID", or a pair of sizes for every axis."""
        if isinstance(padding, str):
            return {"padding": padding}
        pairs = [list(pair) for pair in padding]
        if len(pairs) != self.count + 2 or any(len(pair) != 2 for pair in pairs):
            raise errors.BadValueError(f"padding must be a name or {self.count + 2} pairs of sizes, not {padding}")
        return {"padding": "EXPLICIT", "explicit_paddings": [n for pair in self.widened(pairs, [0, 0]) for n in pair]}

    def run(self, op: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """Runs what needs one batch axis and at least two spatial ones."""
        batch = []
        if x.ndim is not None and x.ndim > self.count + 2:
            batch, inner = dims(x)[: -self.count - 1], dims(x)[-self.count - 1 :]
            x = arrays.reshape(x, [-1, *inner])
        y = op(x) if self.count > 1 else arrays.squeeze(op(arrays.expand_dims(x, self.first_axis)), self.first_axis)
        return arrays.reshape(y, [*batch, *dims(y)[1:]]) if batch else y
