"""A context as the client of a cluster."""

import sys
from collections.abc import Sequence

from tensorlet.capi import host
from tensorlet.core import errors
from tensorlet.core.tensor import Tensor
from tensorlet.formats.graph.messages import as_message
from tensorlet.proto.cluster import ServerDef
from tensorlet.runtime.context import Context


def _timeout(milliseconds: int) -> dict[str, float]:
    """Where TensorFlow would wait for ever, the runtime's own limit holds."""
    return {"timeout": milliseconds / 1000} if milliseconds > 0 else {}


def TFE_ContextSetServerDef(
    context: Context, keep_alive: int, server_def: bytes, timeout_ms: int = 0, retries: int = 0
) -> None:
    """A `keep_alive` of 0 is for ever."""
    options = {"retries": retries, "insecure": host.is_enabled(host.INSECURE), **_timeout(timeout_ms)}
    context.connect(server_def, keep_alive=keep_alive if keep_alive > 0 else sys.maxsize, **options)


TFE_ContextSetServerDefWithTimeout = TFE_ContextSetServerDefWithTimeoutAndRetries = TFE_ContextSetServerDef


def TFE_ContextUpdateServerDef(context: Context, server_def: bytes, timeout_ms: int = 0) -> None:
    context.update(server_def, **_timeout(timeout_ms))


TFE_ContextUpdateServerDefWithTimeout = TFE_ContextUpdateServerDef


def TFE_InitializeLocalOnlyContext(context: Context, keep_alive: int, server_def: bytes) -> None:
    """The context takes the name of its task, and leaves all others."""
    message = as_message(ServerDef, server_def)
    message.ClearField("cluster")
    TFE_ContextSetServerDef(context, keep_alive, message.SerializeToString())


TFE_ContextCheckAlive = Context.is_alive


def TFE_CreatePackedTensorHandle(context: Context, handles: Sequence[Tensor] | None) -> Tensor:
    if handles is None or any(handle is None for handle in handles):
        raise errors.InvalidArgumentError("a handle to pack is NULL")
    return context.pack(handles)
