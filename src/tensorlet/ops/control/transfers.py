"""The ops at the cut edges of a graph that TensorFlow has partitioned over tasks."""

from typing import Protocol

from tensorlet.core import errors
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.environment import KernelContext
from tensorlet.core.registry import Tag, op


class Rendezvous(Protocol):
    """A worker offers one in `Environment.services`."""

    def send(self, key: str, value: Array, dtype: DType) -> None: ...
    def receive(self, key: str, sender: str) -> tuple[Array, DType]: ...


def _rendezvous(ctx: KernelContext) -> Rendezvous:
    if Rendezvous not in ctx.env.services:
        raise errors.FailedPreconditionError("tensors are sent and received only on the workers of a cluster")
    return ctx.env.services[Rendezvous]  # type: ignore[no-any-return]


def _key(sender: str, incarnation: int, receiver: str, name: str) -> str:
    return f"{sender};{incarnation % (1 << 64):016x};{receiver};{name};0:0"


def send(
    tensor: Array,
    *,
    T: DType,
    tensor_name: str,
    send_device: str,
    send_device_incarnation: int,
    recv_device: str,
    ctx: KernelContext,
) -> None:
    _rendezvous(ctx).send(_key(send_device, send_device_incarnation, recv_device, tensor_name), tensor, T)


def receive(
    *,
    tensor_type: DType,
    tensor_name: str,
    send_device: str,
    send_device_incarnation: int,
    recv_device: str,
    ctx: KernelContext,
) -> Array:
    key = _key(send_device, send_device_incarnation, recv_device, tensor_name)
    value, dtype = _rendezvous(ctx).receive(key, send_device)
    if dtype is not tensor_type:
        raise errors.InvalidArgumentError(f"{tensor_name!r} was sent as {dtype}, not {tensor_type}")
    return value


_ROUTE = (
    "tensor_name: string; send_device: string; send_device_incarnation: int; recv_device: string; "
    "client_terminated: bool = False"
)
for _prefix in ("_", "_Host"):
    op(f"{_prefix}Send(tensor: T)", f"T: type; {_ROUTE}", tags=Tag.EFFECT | Tag.NETWORK, ignores="client_terminated")(
        send
    )
    op(
        f"{_prefix}Recv() -> (tensor: tensor_type)",
        f"tensor_type: type; {_ROUTE}",
        shape=lambda: None,
        tags=Tag.EFFECT | Tag.NETWORK,
        ignores="client_terminated",
    )(receive)
