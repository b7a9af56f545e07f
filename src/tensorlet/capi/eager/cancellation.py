"""`TFE_CancellationManager`."""

import ctypes
import functools
import itertools
import threading

from tensorlet.capi.eager.ops import COp
from tensorlet.core.cancellation import CancellationManager


class _Callback(ctypes.Structure):
    _fields_ = (("function", ctypes.CFUNCTYPE(None, ctypes.c_void_p)), ("context", ctypes.c_void_p))


class Manager(CancellationManager):
    """In C a token comes first, and a manager counts as cancelled only once its callbacks have run."""

    def __init__(self) -> None:
        super().__init__()
        self.numbers = itertools.count()
        self.registered: dict[int, int] = {}
        """Our tokens by the client's."""
        self.first_cancel = threading.Lock()
        self.has_ended = threading.Event()


TFE_NewCancellationManager = Manager


def TFE_CancellationManagerStartCancel(manager: Manager) -> None:
    if manager.first_cancel.acquire(blocking=False):
        manager.cancel()
        manager.has_ended.set()


def TFE_CancellationManagerIsCancelling(manager: Manager) -> bool:
    return manager.is_cancelled and not manager.has_ended.is_set()


def TFE_CancellationManagerIsCancelled(manager: Manager) -> bool:
    return manager.has_ended.is_set()


def TFE_CancellationManagerGetToken(manager: Manager) -> int:
    return next(manager.numbers)


def TFE_CancellationManagerRegisterCallback(manager: Manager, token: int, address: int) -> bool:
    callback = _Callback.from_buffer_copy(_Callback.from_address(address))
    manager.registered[token] = own = manager.register(functools.partial(callback.function, callback.context))
    return bool(own)


def TFE_CancellationManagerTryDeregisterCallback(manager: Manager, token: int) -> bool:
    return manager.deregister(manager.registered.pop(token, 0))


def TFE_CancellationManagerDeregisterCallback(manager: Manager, token: int) -> bool:
    if not (is_in_time := TFE_CancellationManagerTryDeregisterCallback(manager, token)):
        manager.has_ended.wait()
    return is_in_time


def TFE_DeleteCancellationManager(manager: Manager) -> None:
    if manager.registered:
        TFE_CancellationManagerStartCancel(manager)


def TFE_OpSetCancellationManager(op: COp, manager: Manager | None) -> None:
    op.cancellation = manager
