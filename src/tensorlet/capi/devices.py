"""`TF_DeviceList`."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from tensorlet.core import device_names, errors

# What TensorFlow reports for a CPU. Neither library is held to it.
_MEMORY_BYTES = 256 << 20


class _Device(NamedTuple):
    name: str
    type: str
    incarnation: int


DeviceList = list[_Device]
_PROCESS = os.urandom(8)


def device_list(names: Iterable[str], owner: object) -> DeviceList:
    """The incarnations differ between the sessions or contexts that own the devices, and between processes."""
    return [_Device(name, device_names.parse(name).type or "", abs(hash((_PROCESS, owner, name)))) for name in names]


def _device(devices: DeviceList, index: int) -> _Device:
    if not 0 <= index < len(devices):
        raise errors.InvalidArgumentError(f"the list has {len(devices)} devices, so no device {index}")
    return devices[index]


def TF_DeviceListCount(devices: DeviceList) -> int:
    return len(devices)


def TF_DeviceListName(devices: DeviceList, index: int) -> str:
    return _device(devices, index).name


def TF_DeviceListType(devices: DeviceList, index: int) -> str:
    return _device(devices, index).type


def TF_DeviceListMemoryBytes(devices: DeviceList, index: int) -> int:
    return _MEMORY_BYTES if _device(devices, index).type == "CPU" else -1


def TF_DeviceListIncarnation(devices: DeviceList, index: int) -> int:
    return _device(devices, index).incarnation
