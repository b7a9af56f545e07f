"""Custom devices whose hooks are C functions. A hook gets the address of each object, and runs without the GIL."""

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import CFUNCTYPE, c_bool, c_char_p, c_int, c_int64, c_void_p
from typing import Any

from tensorlet.capi import host
from tensorlet.capi.eager.contexts import CContext
from tensorlet.capi.eager.ops import COp
from tensorlet.capi.ports import shape_of
from tensorlet.core import dtypes, errors, registry
from tensorlet.core.registry import Kind
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import HostTensor, Tensor
from tensorlet.formats.graph.attrs import encode_attr, refer_to
from tensorlet.runtime.custom import CustomAdapter, CustomDevice, CustomTensor
from tensorlet.runtime.executor import ready
from tensorlet.runtime.operation import EagerOp

_VERSION = 4


class _DeviceHooks(ctypes.Structure):
    _fields_ = (
        ("version", c_int),
        ("copy_in", CFUNCTYPE(c_void_p, c_void_p, c_void_p, c_void_p, c_void_p)),
        ("copy_out", CFUNCTYPE(c_void_p, c_void_p, c_void_p, c_char_p, c_void_p, c_void_p)),
        ("execute", CFUNCTYPE(None, c_void_p, c_void_p, c_void_p, c_void_p, c_void_p)),
        ("delete", CFUNCTYPE(None, c_void_p)),
        ("pack", CFUNCTYPE(c_void_p, c_void_p, c_void_p, c_int, c_void_p, c_void_p)),
        ("pins", CFUNCTYPE(c_bool, c_void_p, c_void_p)),
    )


class _HandleHooks(ctypes.Structure):
    _fields_ = (
        ("version", c_int),
        ("rank", CFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("size", CFUNCTYPE(c_int64, c_void_p, c_int, c_void_p)),
        ("delete", CFUNCTYPE(None, c_void_p)),
    )


class _Payload:
    """The client's data of one handle."""

    def __init__(self, data: int, hooks: _HandleHooks) -> None:
        self.data, self.hooks = data, hooks
        if hooks.delete:
            weakref.finalize(self, hooks.delete, data).atexit = False

    def ask(self, hook: Any, *arguments: int) -> int:
        with host.c_status() as status:
            return int(hook(self.data, *arguments, status))


class _CDevice(CustomDevice):
    def __init__(self, context: CContext, hooks: _DeviceHooks, data: int) -> None:
        self._context, self._hooks, self._data = context, hooks, data

    def _handle_from(self, hook: Any, *arguments: Any) -> Tensor:
        with host.c_status() as status:
            address = hook(id(self._context), *arguments, status, self._data)
            handle: Tensor | None = host.take_object(address) if address else None
        if handle is None:
            raise errors.InternalError(f"a hook of {self.name} gave neither a handle nor an error")
        return handle

    def copy_in(self, tensor: Tensor) -> Tensor:
        return self._handle_from(self._hooks.copy_in, id(tensor))

    def copy_out(self, tensor: Tensor) -> Tensor:
        return self._handle_from(self._hooks.copy_out, id(tensor), self._context.device_set.host.name.encode())

    def pack(self, tensors: Sequence[Tensor]) -> Tensor:
        if not self._hooks.pack:
            return super().pack(tensors)
        return self._handle_from(self._hooks.pack, (c_void_p * len(tensors))(*map(id, tensors)), len(tensors))

    def execute(self, op: EagerOp) -> Sequence[Tensor]:
        described = self._describe(op)
        if not op.device and not self._pins(described):
            return op.replace(device=self._context.device_set.host.name).run()
        count = c_int(len(registry.lookup(op.name).signature.output_dtypes(op.attrs)))
        addresses = (c_void_p * count.value)()
        with host.c_status() as status:
            self._hooks.execute(id(described), ctypes.byref(count), addresses, status, self._data)
        return [host.take_object(address) for address in addresses[: count.value] if address]

    def _pins(self, op: COp) -> bool:
        with host.c_status() as status:
            return not self._hooks.pins or self._hooks.pins(id(op), status)

    def _describe(self, op: EagerOp) -> COp:
        """The op as the client would have made it, where a function is called by its own name."""
        record, references = registry.lookup(op.name), self._context.references
        if record.kind is Kind.CALL and (callee := references.get(op.attrs["f"])) is not None:
            name, attrs = callee.name, dict(callee.attr)
        else:
            name, attrs = op.name, {}
            for key, attr in record.signature.attrs.items():
                if op.attrs[key] is not None or attr.kind != "tensor":
                    value = op.attrs[key]
                    attrs[key] = encode_attr(
                        attr, value, op.attrs.get("dtype"), lambda f: references.get(f) or refer_to(f)
                    )
        described = COp(self._context, name, op.device)
        described.inputs = list(op.inputs)
        described.attrs = {key: value.SerializeToString() for key, value in attrs.items()}
        return described

    def shape_of(self, tensor: Tensor) -> Shape:
        payload: _Payload = self.unwrap(tensor)
        rank = payload.ask(payload.hooks.rank)
        return shape_of([payload.ask(payload.hooks.size, axis) for axis in range(rank)] if rank >= 0 else None)

    def delete(self) -> None:
        if self._hooks.delete:
            self._hooks.delete(self._data)


def _checked(hooks: Any, *needed: str) -> None:
    if hooks.version != _VERSION or not all(getattr(hooks, name) for name in needed):
        raise errors.InvalidArgumentError(
            f"a custom device's struct needs the version {_VERSION}, and every hook that has no default"
        )


def TFE_RegisterCustomDevice(context: CContext, struct: bytes, name: str, data: int) -> None:
    _checked(hooks := _DeviceHooks.from_buffer_copy(struct), "copy_in", "copy_out", "execute")
    context.register_device(_CDevice(context, hooks, data), name)


def TFE_IsCustomDevice(context: CContext, name: str) -> bool:
    return context.device_set.is_custom(name)


def TFE_NewCustomDeviceTensorHandle(context: CContext, name: str, dtype: int, data: int, struct: bytes) -> Tensor:
    _checked(hooks := _HandleHooks.from_buffer_copy(struct), "rank", "size")
    payload = _Payload(data, hooks)
    if not isinstance(device := context.device_set.find(name), CustomAdapter):
        raise errors.InvalidArgumentError(f"{name!r} is not a custom device")
    return device.hooks.wrap(payload, dtypes.from_number(dtype))


def TFE_TensorHandleDevicePointer(handle: Tensor) -> int:
    if isinstance(handle, CustomTensor):
        return int(handle.home.hooks.unwrap(handle).data)
    if not isinstance(tensor := ready(handle), HostTensor) or tensor.dtype.numpy.hasobject:
        raise errors.InvalidArgumentError(f"a {handle.dtype} tensor on {handle.device} has no address in this process")
    if not tensor.array.flags.c_contiguous:
        tensor.array = tensor.array.copy()
    return int(tensor.array.ctypes.data)
