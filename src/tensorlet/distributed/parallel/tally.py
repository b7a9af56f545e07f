"""A tiny all-reduce outside a function, which the caller works out itself.

Sending the op to a worker takes a round trip before the members have exchanged anything. Fetching the worker's part
takes one and no more: the total is small enough to travel with whichever op reads it next.
"""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlet.core import shapes
from tensorlet.core.cancellation import Step, current_step
from tensorlet.core.dtypes import Array
from tensorlet.core.signature import Attrs
from tensorlet.core.tensor import HostTensor, Tensor
from tensorlet.distributed.collectives.algorithms import merge_rows
from tensorlet.ops.collectives import finish_reduction
from tensorlet.runtime.devices import CpuDevice, Device, DeviceTensor
from tensorlet.runtime.executor import PendingTensor

# No more than a remote device sends along with an op.
MOST_BYTES = 1024


def tally(devices: Sequence[Device], parts: Sequence[Tensor], attrs: Attrs) -> list[Tensor] | None:
    """Each device's output of a `CollectiveReduce` among them all. None leaves the op, and its errors, to them."""
    if not all(map(_is_at_hand, parts, devices)):
        return None
    dtype, shape = parts[0].dtype, shapes.known(parts[0]._fact.shape)
    if shape is None or math.prod(shape) * dtype.size > MOST_BYTES or any(p._fact.shape != shape for p in parts[1:]):
        return None
    timeout = attrs["timeout_seconds"]
    with Step(min(timeout, 1e8)) if timeout > 0 else contextlib.nullcontext():
        current_step().check()
        rows = np.array(_values(parts), dtype.numpy).reshape(len(parts), math.prod(shape))
    with np.errstate(all="ignore"):
        total = finish_reduction(merge_rows(rows, attrs["merge_op"]), len(parts), attrs["final_op"]).reshape(shape)
    total.flags.writeable = False
    return [device.constant(total, dtype) for device in devices]


def _is_at_hand(part: Tensor, device: Device) -> bool:
    if type(device) is CpuDevice:
        return type(part) is HostTensor
    link = getattr(device, "link", None)
    is_there = isinstance(part, DeviceTensor) and type(part) is not PendingTensor and part._home is device
    return is_there and link is not None and link.is_native


def _values(parts: Sequence[Any]) -> list[Array]:
    if not (remote := [part for part in parts if type(part) is not HostTensor]):
        return [part._value for part in parts]
    from tensorlet.distributed.cluster.transfers import download_small

    fetched = iter(download_small(remote))
    return [part._value if type(part) is HostTensor else next(fetched) for part in parts]
