"""`TF_Tensor`s, in the forms in which `csrc/arrays.c` gives and takes them."""

import sys
from typing import Any, TypeAlias

import numpy as np

from tensorlet import proto
from tensorlet.capi.host import library
from tensorlet.core import dtypes
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.tensor import HostTensor
from tensorlet.core.tensor_proto import decode_tensor
from tensorlet.formats.graph.messages import as_message

Incoming: TypeAlias = tuple[int, tuple[int, ...], Any]
"""The dtype's number, the shape, and a read-only buffer, the strings, or the array of resources or variants."""
Outgoing: TypeAlias = tuple[int, tuple[int, ...], Any, bool]
"""The same, and whether the tensor may keep a numeric array rather than copy it."""

# The types that NumPy has as they are.
_PLAIN = {
    dtype.as_datatype_enum: dtype.numpy
    for dtype in dtypes.ALL
    if dtype is not dtypes.bfloat16 and not (dtype.is_quantized or dtype.numpy.hasobject)
}
# Below this, a copy is quicker than taking the GIL again when the tensor is deleted.
_MIN_KEPT_BYTES = 16 << 10


def take(tensor: Incoming) -> HostTensor:
    """Numbers stay in the caller's memory, which may change after the call. Such an array is never writeable."""
    number, shape, content = tensor
    dtype = dtypes.from_number(number)
    if dtype is dtypes.string:
        strings = np.empty(len(content), object)
        strings[:] = content
        return HostTensor(strings.reshape(shape), dtype)
    return HostTensor(content if dtype.numpy.hasobject else np.ndarray(shape, dtype.numpy, content), dtype)


def take_feed(tensor: Incoming) -> Array | HostTensor:
    """For a session, which takes an array as one that may change, and a tensor as one that may not."""
    number, shape, content = tensor
    return np.ndarray(shape, _PLAIN[number], content) if number in _PLAIN else detached(take(tensor))


def detached(tensor: HostTensor) -> HostTensor:
    """A tensor of its own, which `share` cannot reach. Its array is a copy if it may lie in the caller's memory."""
    array = tensor.array
    return HostTensor(array if array.flags.writeable else array.copy(), tensor.dtype, tensor.device)


def give(array: Array, dtype: DType, is_spare: bool = False) -> Outgoing:
    content: Any = array
    if dtype is dtypes.string:
        content = array.ravel().tolist()
    elif not array.flags.c_contiguous:
        content = array.copy()
    return dtype.as_datatype_enum, array.shape, content, is_spare


def share(tensor: HostTensor) -> Outgoing:
    """As `give`, but the tensor sees what the client writes. Numbers move to memory that nothing else holds, once."""
    array = tensor.array
    if array.dtype.hasobject:
        return give(array, tensor.dtype)
    if type(array.base) is not library.memory:
        tensor.array = array = np.ndarray(array.shape, array.dtype, library.memory(np.ascontiguousarray(array)))
    return tensor.dtype.as_datatype_enum, array.shape, array.base, False


def give_results(arrays: list[Array], types: tuple[DType, ...]) -> list[Outgoing]:
    """As `give`, but a large array that nothing but the list refers to is handed over."""
    given: list[Outgoing] = []
    for dtype in types:  # The loop must hold no reference to an array.
        index = len(given)
        is_spare = arrays[index].nbytes >= _MIN_KEPT_BYTES and _is_spare(arrays, index)
        given.append(give(arrays[index], dtype, is_spare))
    return given


def _is_spare(arrays: list[Array], index: int) -> bool:
    """The second reference in each count is the argument. The native engine's results are owned by capsules."""
    if sys.getrefcount(arrays[index]) > 2 or not arrays[index].flags.carray or arrays[index].dtype.hasobject:
        return False
    is_engines = type(arrays[index].base).__name__ == "PyCapsule" and sys.getrefcount(arrays[index].base) == 2
    return is_engines or arrays[index].flags.owndata


def give_message(message: proto.TensorProto) -> Outgoing:
    return give(decode_tensor(message), dtypes.from_number(message.dtype))


def TF_TensorFromProto(serialized: bytes) -> Outgoing:
    return give_message(as_message(proto.TensorProto, serialized))
