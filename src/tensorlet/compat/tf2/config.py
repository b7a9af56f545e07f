"""`tf.config`: the devices and threads of the default context, and settings that only TensorFlow has a use for."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tensorlet.core import accelerators, errors
from tensorlet.runtime.context import current_context, reconfigure_default


class PhysicalDevice(NamedTuple):
    name: str
    device_type: str


class LogicalDevice(NamedTuple):
    name: str
    device_type: str


class LogicalDeviceConfiguration(NamedTuple):
    memory_limit: float | None = None
    experimental_priority: int | None = None
    experimental_device_ordinal: int | None = None


_hidden: set[PhysicalDevice] = set()
_divisions: dict[PhysicalDevice, list[LogicalDeviceConfiguration]] = {}
_growing: dict[PhysicalDevice, bool] = {}
_optimizer_options: dict[str, Any] = {}


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    counts = {"CPU": 1, "GPU": len(accelerators.gpus()) if device_type in (None, "GPU") else 0}
    return [
        PhysicalDevice(f"/physical_device:{kind}:{number}", kind)
        for kind, count in counts.items()
        for number in range(count)
        if device_type in (None, kind)
    ]


def get_visible_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    return [device for device in list_physical_devices(device_type) if device not in _hidden]


def set_visible_devices(devices: Any, device_type: str | None = None) -> None:
    """Ops run on a GPU only where they ask for it, so this changes only what is listed."""
    visible = [devices] if isinstance(devices, PhysicalDevice) else list(devices)
    present = list_physical_devices(device_type)
    _hidden.update(present)
    _hidden.difference_update(map(_checked, visible))


def _checked(device: Any) -> PhysicalDevice:
    if device not in list_physical_devices(getattr(device, "device_type", None)):
        raise errors.BadValueError(f"{device!r:.80} is not a physical device")
    return PhysicalDevice(*device)


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    cpus = [f"/device:CPU:{number}" for number in range(len(current_context().device_set.cpus))]
    gpus = [] if device_type == "CPU" else get_visible_devices("GPU")
    found = [LogicalDevice(name, "CPU") for name in cpus]
    found += [LogicalDevice(gpu.name.replace("physical_", ""), "GPU") for gpu in gpus]
    return [device for device in found if device_type in (None, device.device_type)]


def set_logical_device_configuration(device: Any, logical_devices: Sequence[LogicalDeviceConfiguration]) -> None:
    if _checked(device).device_type == "CPU":
        reconfigure_default(cpu_devices=len(logical_devices))
    elif len(logical_devices) > 1:
        raise errors.UnimplementedError("a GPU cannot be divided into several logical devices")
    _divisions[device] = list(logical_devices)


def get_logical_device_configuration(device: Any) -> list[LogicalDeviceConfiguration] | None:
    return _divisions.get(_checked(device))


def set_memory_growth(device: Any, enable: bool) -> None:
    if _checked(device).device_type != "GPU":
        raise errors.BadValueError("memory growth can be set only for a GPU")
    _growing[device] = enable


def get_memory_growth(device: Any) -> bool | None:
    return _growing.get(_checked(device))


def get_device_details(device: Any) -> dict[str, Any]:
    if _checked(device).device_type == "CPU":
        return {}
    return {"device_name": accelerators.gpus()[int(device.name.rpartition(":")[2])].device_kind}


def _setting(value: Any, apply: Callable[[Any], None] = lambda value: None) -> tuple[Any, Any]:
    """The functions that get and set one."""
    held = [value]

    def set_value(*args: Any, **keywords: Any) -> None:
        [value] = [*args, *keywords.values()]
        apply(value)
        held[0] = value

    return lambda: held[0], set_value


get_intra_op_parallelism_threads, set_intra_op_parallelism_threads = _setting(
    0, lambda count: reconfigure_default(threads=count or None)
)
get_soft_device_placement, set_soft_device_placement = _setting(
    True, lambda enabled: reconfigure_default(soft_placement=bool(enabled))
)
get_device_policy, set_device_policy = _setting(
    "silent", lambda policy: reconfigure_default(copy_policy=policy or "silent")
)
get_synchronous_execution, set_synchronous_execution = _setting(
    True, lambda enabled: reconfigure_default(asynchronous=enabled is False)
)
# These change how TensorFlow schedules, compiles or logs its work, and nothing here.
get_inter_op_parallelism_threads, set_inter_op_parallelism_threads = _setting(0)
get_jit, set_jit = _setting("")
get_log_device_placement, set_log_device_placement = _setting(False)
tensor_float_32_execution_enabled, enable_tensor_float_32_execution = _setting(True)


def get_experimental_options() -> dict[str, Any]:
    return {"disable_model_pruning": False, "disable_meta_optimizer": False, **_optimizer_options}


def set_experimental_options(options: dict[str, Any]) -> None:
    if any(value for key, value in options.items() if key.startswith("auto_mixed_precision")):
        raise errors.UnimplementedError("the option auto_mixed_precision is not supported")
    _optimizer_options.update(options)


def enable_op_determinism() -> None:
    """Ops on the CPU are always deterministic."""


disable_mlir_bridge = enable_mlir_bridge = enable_op_determinism


@contextlib.contextmanager
def async_scope() -> Iterator[None]:
    yield
    current_context().wait()


def async_clear_error() -> None:
    current_context().executor.clear_error()


class LocalDevice(NamedTuple):
    name: str
    device_type: str
    memory_limit: int = 0
    physical_device_desc: str = ""


def list_local_devices(session_config: Any = None) -> list[LocalDevice]:
    return [LocalDevice(*device) for device in list_logical_devices()]


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    return bool(get_visible_devices("GPU"))


def gpu_device_name() -> str:
    return next((device.name for device in list_logical_devices("GPU")), "")


def is_built_with_cuda() -> bool:
    return bool(list_physical_devices("GPU"))


is_built_with_gpu_support = is_built_with_cuda


def is_built_with_rocm() -> bool:
    return False


is_built_with_xla = is_built_with_rocm


def get_build_info() -> dict[str, bool]:
    return {"is_cuda_build": is_built_with_cuda(), "is_rocm_build": False, "is_tensorrt_build": False}
