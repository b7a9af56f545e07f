"""`TFE_TensorHandle`, which is a `Tensor`."""

import math

from tensorlet.capi import host, tensors
from tensorlet.capi.eager.contexts import CContext
from tensorlet.capi.ports import dims_of
from tensorlet.core import device_names, dtypes, errors
from tensorlet.core.tensor import HostTensor, Tensor
from tensorlet.runtime.executor import ready

_STRING_BYTES = 24

TFE_NewTensorHandle = tensors.take


def TFE_NewTensorHandleFromTensor(context: CContext, given: tensors.Incoming) -> Tensor:
    return context.device_set.host.copy_in(tensors.take(given))


def TFE_NewTensorHandleFromScalar(dtype: int, data: bytes) -> Tensor:
    return Tensor.from_buffer(data, dtypes.from_number(dtype), ())


def TFE_TensorHandleDataType(handle: Tensor) -> int:
    return handle.dtype.as_datatype_enum


def TFE_TensorHandleTensorDebugInfo(handle: Tensor) -> list[int]:
    """The sizes, which no device of ours pads."""
    if (shape := handle.shape) is None:
        raise errors.UnimplementedError(f"the tensor on {handle.device} has no one rank")
    return dims_of(shape)


def TFE_TensorDebugInfoOnDeviceNumDims(dims: list[int]) -> int:
    return len(dims)


def TFE_TensorDebugInfoOnDeviceDim(dims: list[int], axis: int) -> int:
    if not 0 <= axis < len(dims):
        raise errors.InvalidArgumentError(f"a tensor of rank {len(dims)} has no axis {axis}")
    return dims[axis]


def TFE_TensorHandleNumDims(handle: Tensor) -> int:
    return len(TFE_TensorHandleTensorDebugInfo(handle))


def TFE_TensorHandleDim(handle: Tensor, axis: int) -> int:
    return TFE_TensorDebugInfoOnDeviceDim(TFE_TensorHandleTensorDebugInfo(handle), axis)


def TFE_TensorHandleNumElements(handle: Tensor) -> int:
    dims = TFE_TensorHandleTensorDebugInfo(handle)
    return -1 if -1 in dims else math.prod(dims)


def TFE_TensorHandleDeviceMemorySize(handle: Tensor) -> int:
    size = _STRING_BYTES if handle.dtype is dtypes.string else handle.dtype.size
    return size * max(TFE_TensorHandleNumElements(handle), 0)


def TFE_TensorHandleDeviceName(handle: Tensor) -> str:
    return host.lasting(handle.device)


def TFE_TensorHandleBackingDeviceName(handle: Tensor) -> str:
    return host.lasting(handle.backing_device)


def TFE_TensorHandleDeviceType(handle: Tensor) -> str:
    return host.lasting(device_names.parse(handle.device).type or "")


def TFE_TensorHandleDeviceID(handle: Tensor) -> int:
    return device_names.parse(handle.device).number or 0


def TFE_TensorHandleGetStatus(handle: Tensor) -> None:
    ready(handle)


def TFE_TensorHandleCopySharingTensor(handle: Tensor) -> Tensor:
    return handle


def TFE_TensorHandleResolve(handle: Tensor) -> tensors.Outgoing:
    return tensors.share(handle) if type(handle) is HostTensor else tensors.give(handle.host_array(), handle.dtype)


def TFE_TensorHandleCopyToDevice(handle: Tensor, context: CContext, device: str) -> Tensor:
    return context.copy(detached(handle) if context.executor.asynchronous else handle, device)


def detached(handle: Tensor) -> Tensor:
    """For work that is queued or that stores its input: neither may see the client refill the memory."""
    return tensors.detached(handle) if type(handle) is HostTensor else handle
