"""Where a loaded model's variables and tables live: in this process, or on the device that it was loaded under."""

import contextlib
import threading
import weakref
from collections.abc import Callable
from typing import Any

from tensorlet.compiler import Options
from tensorlet.core import device_names, dtypes, errors, forks
from tensorlet.core.apply import apply, device, state, using
from tensorlet.core.dtypes import Array
from tensorlet.core.ir import CallOptions
from tensorlet.core.resources import ANONYMOUS, Var
from tensorlet.core.tensor import HostTensor, Tensor
from tensorlet.model.objects import ObjectGraph
from tensorlet.model.originals import Twin
from tensorlet.model.stored_model import StoredModel
from tensorlet.ops.tables.dense import DenseTable
from tensorlet.ops.tables.table import StaticTable, Table
from tensorlet.runtime.context import current_context
from tensorlet.runtime.custom import CustomAdapter
from tensorlet.runtime.devices import CpuDevice
from tensorlet.runtime.variable import Variable


class ResourcePlacement:
    """The resources of a loaded model on its device. The model's objects and functions hold nothing else of it."""

    def __init__(self, stored: StoredModel, twin: Twin | None = None) -> None:
        self.twin = twin
        """For a model that was unpickled, its tie to the original."""
        self.path = stored.file.path
        self._objects: ObjectGraph | None = ObjectGraph(stored)
        chosen = stored.env.services[Options]
        options = CallOptions(None if chosen.backend == "auto" else chosen.backend, chosen.threads, stored.timeout)
        self.options = options if any(options) else None
        self._context = current_context()
        stored.env.services.parent = self._context.services
        devices = self._context.device_set
        home = devices.find(state.device, soft=devices.soft_placement) if state.device else devices.host
        self.is_local = isinstance(home, CpuDevice)
        self.is_custom = isinstance(home, CustomAdapter)
        self.device = home.name
        local = f"/device:CPU:{device_names.parse(home.name).number}"  # Joining a cluster changes the rest of the name.
        self.requested_device = "" if home is devices.host else local if self.is_local else home.name
        self._on_close: list[weakref.WeakMethod[Callable[[], None]]] = []
        self.lock = threading.RLock()
        self._variables: dict[Var, Variable] | None = None
        self._others: dict[Any, Tensor] = {}
        forks.reset_in_children(self)

    def reset_after_fork(self) -> None:
        self.lock = threading.RLock()

    @property
    def is_closed(self) -> bool:
        return self._objects is None

    @property
    def objects(self) -> ObjectGraph:
        if self._objects is None:
            raise errors.FailedPreconditionError(f"the model {self.path!r} is closed")
        return self._objects

    @property
    def stored(self) -> StoredModel:
        return self.objects.stored

    def on_close(self, method: Callable[[], None]) -> None:
        """Has `close` call a method, if its object is still alive then."""
        with self.lock:
            self._on_close = [*(held for held in self._on_close if held()), weakref.WeakMethod(method)]

    def close(self) -> None:
        """Drops the model's state. Variables that users still hold become uninitialised."""
        with self.lock:
            objects, self._objects, self.twin = self._objects, None, None
            for held in self._on_close:
                if (method := held()) is not None:
                    method()
            variables, self._variables, self._others = self._variables or {}, None, {}
        for resource in [*variables, *(handle.item() for handle in (objects.stored.handles if objects else ()))]:
            if isinstance(resource, Var):
                resource.assign(None)
        if not self.is_local and not self._context.is_closed:
            with using(self._context), contextlib.suppress(errors.OpError):  # Its device may be gone.
                for variable in variables.values():
                    apply("DestroyResourceOp", variable.handle)

    @property
    def variables(self) -> dict[Var, Variable]:
        """The variables that the file declares, by their storage in this process."""
        with self.lock:
            if self._variables is None:
                unique = {declared.storage: declared for declared in self.objects.declared_variables()}
                self._variables = {storage: self._variable(*declared) for storage, declared in unique.items()}
            return self._variables

    def capture(self, handle: Array) -> Tensor:
        """As `place`, but on a CPU it gives a new tensor, for which the model's variables need not be listed."""
        return HostTensor(handle, dtypes.resource, self.device) if self.is_local else self.place(handle)

    def place(self, handle: Array) -> Tensor:
        """The handle of a resource on the model's device, to which it is copied the first time."""
        resource = handle.item()
        with self.lock:
            if resource in self.variables:
                return self.variables[resource].handle
            if self.twin and not isinstance(resource, StaticTable):
                self.twin.invalidate()  # Whoever holds the handle can change the table unseen.
            if resource not in self._others:
                self._others[resource] = self._handle_on_device(resource)
            return self._others[resource]

    def synchronize(self) -> None:
        """Copies back what has changed on another device. On a CPU, waits for assignments that are still queued."""
        with using(self._context):
            if self.is_local:
                if not self._context.is_closed:
                    self._context.wait()
                return
            for storage, variable in self.variables.items():
                if apply("VarIsInitializedOp", variable.handle):
                    storage.assign(variable.read_value().host_array())
            for table, handle in self._others.items():
                if isinstance(table, Table) and not isinstance(table, StaticTable):
                    contents = apply("LookupTableExportV2", handle, Tkeys=table.key_dtype, Tvalues=table.value_dtype)
                    table.load(*(tensor.host_array() for tensor in contents))

    def _variable(self, storage: Var, name: str, trainable: bool) -> Variable:
        return Variable.from_handle(self._handle_on_device(storage), storage.dtype, storage.shape, name, trainable)

    def _handle_on_device(self, resource: object) -> Tensor:
        if self.is_local:
            return HostTensor(dtypes.box(resource), dtypes.resource, self.device)
        with using(self._context), device(self.device):
            if isinstance(resource, Var):
                return _copy_variable(resource)
            if isinstance(resource, Table):
                return _copy_table(resource)
        raise errors.UnimplementedError(f"a {type(resource).__name__} cannot be moved to {self.device}")


def _copy_variable(var: Var) -> Tensor:
    handle: Tensor = apply("VarHandleOp", shared_name=ANONYMOUS, debug_name=var.name, dtype=var.dtype, shape=var.shape)
    if var.value is not None:
        apply("AssignVariableOp", handle, var.value, dtype=var.dtype)
    return handle


def _copy_table(table: Table) -> Tensor:
    types = {"key_dtype": table.key_dtype, "value_dtype": table.value_dtype}
    if isinstance(table, StaticTable):
        handle: Tensor = apply("AnonymousHashTable", **types)
        if not table.initialized:
            return handle
    elif isinstance(table, DenseTable):
        handle = apply("AnonymousMutableDenseHashTable", *table.special_keys, value_shape=table.value_shape, **types)
    elif table.value_shape:
        handle = apply("AnonymousMutableHashTableOfTensors", value_shape=table.value_shape, **types)
    else:
        handle = apply("AnonymousMutableHashTable", **types)
    apply("LookupTableImportV2", handle, *table.export(), Tin=table.key_dtype, Tout=table.value_dtype)
    return handle
