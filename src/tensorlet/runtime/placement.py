"""A context's devices, and which of them an op runs on."""

import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tensorlet.core import accelerators, device_names, dtypes, errors
from tensorlet.core.device_names import DeviceName
from tensorlet.core.environment import FilePolicy
from tensorlet.core.logs import get_logger
from tensorlet.core.resources import Resources
from tensorlet.core.tensor import Tensor
from tensorlet.runtime.custom import CustomAdapter, CustomTensor
from tensorlet.runtime.devices import CpuDevice, Device, DeviceTensor

if TYPE_CHECKING:
    from tensorlet.runtime.gpu import GpuDevice


class DeviceSet:
    """The devices of a context, by full or partial name."""

    def __init__(self, cpus: Sequence[CpuDevice], *, soft_placement: bool) -> None:
        self.cpus = tuple(cpus)
        self.host = cpus[0]
        """Where an op runs unless something says otherwise."""
        self.soft_placement = soft_placement
        self._lock = threading.RLock()
        self._by_name: dict[str, Device] = {cpu.name: cpu for cpu in cpus}
        self._cpus_by_any_name = {cpu.name: cpu for cpu in cpus}
        self._found: dict[str, Device] = {}
        self.gpus: list[GpuDevice] = []
        self._has_sought_gpus = False
        self._has_warned = False

    def __iter__(self) -> Iterator[Device]:
        with self._lock:
            return iter(list(self._by_name.values()))

    @property
    def task(self) -> DeviceName:
        """The job, replica and task of the local devices."""
        return device_names.parse(self.host.name).task_only

    def add(self, device: Device) -> None:
        with self._lock:
            if self._by_name.setdefault(device.name, device) is not device:
                raise errors.AlreadyExistsError(f"there is already a device {device.name}")
            self._found = {}

    def remove(self, device: Device) -> None:
        """Drops and closes a device. Its tensors still point to it, so it decides what using them gives."""
        with self._lock:
            if self._by_name.get(device.name) is not device:
                return
            del self._by_name[device.name]
            self._found = {}
        device.close()

    def replace(self, old: Sequence[Device], new: Sequence[Device]) -> None:
        """Swaps devices in one step, so that a name which both have is never missing. The new ones keep their order."""
        with self._lock:
            others = {name: device for name, device in self._by_name.items() if device not in old}
            self._by_name = others | {device.name: device for device in new if device.name not in others}
            self._found = {}
        for device in set(old) - set(new):
            device.close()

    def confine(self, files: FilePolicy, resources: dict[tuple[str, int], Resources]) -> None:
        """Before any op runs: sets the devices' file rules, and has each use, or else enter, its `resources`."""
        self.add_gpus()
        for kind, envs in (("CPU", [cpu.env for cpu in self.cpus]), ("GPU", [gpu.env for gpu in self.gpus])):
            for number, env in enumerate(envs):
                env.files, env.resources = files, resources.setdefault((kind, number), env.resources)

    def rename_task(self, task: DeviceName) -> None:
        """Moves the local physical devices to another job and task. Their tensors and variables stay usable."""
        with self._lock:
            old = self.task
            for device in self:
                name = device_names.parse(device.name)
                if name.task_only == old and not isinstance(device, CustomAdapter):
                    device.name = str(task._replace(type=name.type, number=name.number))
            for gpu in self.gpus:
                gpu.env.device = gpu.name
            for cpu in self.cpus:
                cpu.env.device = cpu.name
                self._cpus_by_any_name[cpu.name] = cpu
            self._by_name = {device.name: device for device in self}
            self._found = {}

    def is_custom(self, name: str) -> bool:
        return isinstance(self._by_name.get(name), CustomAdapter)

    def holder(self, tensor: Tensor) -> Device:
        """The device that a tensor is on."""
        if isinstance(tensor, DeviceTensor):
            return tensor.home
        return self._cpus_by_any_name.get(tensor.device, self.host)

    def find(self, name: str, *, soft: bool = False) -> Device:
        """The device that a full or partial name selects. Softly, any device of a matching task will do."""
        device = self._found.get(name)
        if device is None:
            wanted = device_names.parse(name)
            with self._lock:
                if (device := self._match(wanted)) is not None:
                    self._found[name] = device
                elif soft:
                    device = self._match(wanted.task_only)
                    if device is not None and not self._has_warned and self._lacks_gpus(wanted):
                        self._has_warned = True
                        get_logger(__name__).warning(
                            "There is no GPU, so %s is used. %s", device.name, accelerators.INSTALL_ADVICE
                        )
        if device is None:
            known = errors.choices((device.name for device in self), limit=100)
            advice = f". {accelerators.INSTALL_ADVICE}" if self._lacks_gpus(wanted) else ""
            raise errors.InvalidArgumentError(f"there is no device {name!r}; the devices are {known}{advice}")
        return device

    def add_gpus(self) -> None:
        """Adds the local GPUs, once. Finding them starts JAX, so it waits until one is asked for or all are listed."""
        with self._lock:
            if not self._has_sought_gpus and (found := accelerators.gpus()):
                from tensorlet.runtime.gpu import GpuDevice

                for number, gpu in enumerate(found):
                    self.gpus.append(GpuDevice(str(self.task._replace(type="GPU", number=number)), gpu, self.host.env))
                    self.add(self.gpus[-1])
            self._has_sought_gpus = True

    def _lacks_gpus(self, wanted: DeviceName) -> bool:
        return wanted.type == "GPU" and self._match(wanted._replace(number=None)) is None

    def _match(self, wanted: DeviceName) -> Device | None:
        if wanted.type == "GPU":
            self.add_gpus()
        named = [(device_names.parse(device.name), device) for device in self]
        matching = [(name, d) for name, d in named if wanted.matches(name) and (wanted.type or name.type == "CPU")]
        local = [device for name, device in matching if name.task_only == self.task]
        return local[0] if local else matching[0][1] if matching else None

    def place(self, requested: str, inputs: Sequence[Tensor]) -> Device:
        """The device for an op: a custom one, else that of a resource, else the requested one, else the host."""
        custom = {tensor.home: None for tensor in inputs if isinstance(tensor, CustomTensor)}
        if len(custom) > 1:
            names = " and ".join(device.name for device in custom)
            raise errors.InvalidArgumentError(f"one op cannot take inputs from the custom devices {names}")
        chosen = self.find(requested, soft=self.soft_placement) if requested else next(iter(custom), self.host)
        if not isinstance(chosen, CustomAdapter):
            for tensor in inputs:
                if tensor.dtype is dtypes.resource and not isinstance(tensor, CustomTensor):
                    holder = self.holder(tensor)
                    if holder.pins_resources:
                        return holder
        return chosen
