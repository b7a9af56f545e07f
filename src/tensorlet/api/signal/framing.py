"""Cutting a signal into overlapping frames, and adding such frames up again."""

import math
from typing import Any

from tensorlet.api.factories import one
from tensorlet.api.signal.fourier import fit
from tensorlet.core import errors, shapes, sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.tensor import Tensor

__all__ = ["frame", "overlap_and_add"]


def frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: Any = -1,
    name: str | None = None,
) -> Tensor:
    """Turns an axis into [frames, frame_length]. With `pad_end`, frames that run past the end are kept."""
    x = sizes.check_rank(convert(signal), "signal", 1)
    length, step = sizes.scalar(frame_length, "frame_length"), sizes.scalar(frame_step, "frame_step")
    if (axis := sizes.known(axis)) is None:
        raise errors.UnimplementedError("the axis of `frame` must be constant")
    axis = axis if x.ndim is None else shapes.axis(axis, x.ndim)
    samples = sizes.along(x, axis)
    count = -(-samples // step) if pad_end else sizes.larger(1 + (samples - length) // step, 0)
    if pad_end:
        x = sizes.pad(x, axis, 0, sizes.larger((count - 1) * step + length - samples, 0), convert(pad_value, x.dtype))
    outer, inner = sizes.of(x, 0, axis), [] if axis == -1 else sizes.of(x, axis + 1)
    # Frames are gathered in the longest runs that they all start and end with.
    run = math.gcd(length, step) if isinstance(length, int) and isinstance(step, int) and x.ndim else 1
    if run > 1:
        runs = sizes.along(x, axis) // run
        x = sizes.reshape(x[*[slice(None)] * axis, : runs * run], [*outer, runs, run, *inner])
    picks = raw.Range(0, count, 1)[:, None] * (step // run) + raw.Range(0, length // run, 1)
    return one(name, "Reshape", raw.GatherV2(x, picks, axis), sizes.vector([*outer, count, length, *inner]))


def overlap_and_add(signal: Any, frame_step: Any, name: str | None = None) -> Tensor:
    """Adds up [..., frames, frame_length], with each frame `frame_step` samples after the last."""
    x = sizes.check_rank(convert(signal), "signal", 2)
    sizes.require(convert(frame_step).dtype.is_integer, "frame_step must be an integer")
    outer, frames, length = sizes.of(x, 0, -2), sizes.along(x, -2), sizes.along(x, -1)
    step = sizes.scalar(frame_step, "frame_step")
    batch, pieces = sizes.settled(raw.Prod(sizes.vector(outer), 0)), -(-length // step)
    x = sizes.reshape(fit(x, -1, pieces * step), [batch, frames, pieces, step])
    # Rows that are padded and then read one shorter each start one step later than the row above.
    rows, width = sizes.pad(raw.Transpose(x, [0, 2, 1, 3]), 2, 0, pieces), (frames + pieces - 1) * step
    flat = sizes.reshape(rows, [batch, pieces * (width + step)])[:, : pieces * width]
    total = (frames - 1) * step + length
    summed = raw.Sum(sizes.reshape(flat, [batch, pieces, width]), 1)[:, :total]
    return one(name, "Reshape", summed, sizes.vector([*outer, total]))
