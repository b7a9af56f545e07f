"""The scopes of names and devices, and the mode in which ops are applied."""

import contextlib
from collections.abc import Iterator
from typing import Any, Self

from tensorlet.core import apply, device_names, errors
from tensorlet.graphs import Graph
from tensorlet.runtime.variable import VariableTracker, name_prefix, outermost_mode


def executing_eagerly() -> bool:
    return apply.current_mode().is_eager


def executing_eagerly_outside_functions() -> bool:
    return outermost_mode().is_eager


def inside_function() -> bool:
    return isinstance(apply.current_mode(), VariableTracker)


@contextlib.contextmanager
def init_scope() -> Iterator[None]:
    """Leaves the functions that are being traced, the tapes and the control dependencies."""
    mode = outermost_mode()
    with apply.using(mode), mode.control_dependencies(None) if isinstance(mode, Graph) else contextlib.nullcontext():
        yield


class name_scope:
    """Puts the names of new variables and nodes under a prefix. A name that ends in "/" is the whole prefix."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise errors.BadValueError(f"the name of a scope must be a string, not {name!r:.80}")
        self.name = name
        self._exits: list[contextlib.ExitStack] = []

    def __enter__(self) -> str:
        stack, name = contextlib.ExitStack(), self.name
        if isinstance(graph := outermost_mode(), Graph):
            prefix = stack.enter_context(graph.name_scope(name))
        else:
            prefix = name if not name or name.endswith("/") else f"{name_prefix.get()}{name}/"
            stack.callback(name_prefix.reset, name_prefix.set(prefix))
        self._exits.append(stack)
        return prefix

    def __exit__(self, *exception: object) -> None:
        self._exits.pop().close()


def get_current_name_scope() -> str:
    graph = outermost_mode()
    return graph.get_name_scope() if isinstance(graph, Graph) else name_prefix.get().removesuffix("/")


class DeviceSpec:
    """The parts of a device's name, any of which may be open."""

    def __init__(
        self, job: Any = None, replica: Any = None, task: Any = None, device_type: Any = None, device_index: Any = None
    ) -> None:
        self.job, self.replica, self.task, self.device_index = job, replica, task, device_index
        self.device_type = device_type.upper() if device_type in ("cpu", "gpu") else device_type

    @classmethod
    def from_string(cls, spec: str) -> Self:
        return cls(*device_names.parse(spec))

    parse_from_string = from_string

    def to_string(self) -> str:
        parts = self.job, self.replica, self.task, self.device_type, self.device_index
        return str(device_names.DeviceName(*parts))

    __str__ = to_string

    def replace(self, **kwargs: Any) -> Self:
        return type(self)(**{**vars(self), **kwargs})

    def make_merged_spec(self, dev: "DeviceSpec") -> Self:
        return self.replace(**{part: value for part, value in vars(dev).items() if value is not None})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeviceSpec) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


def device(device_name: Any) -> contextlib.AbstractContextManager[None]:
    """Asks for a device. A function that would choose one for each op leaves that to the runtime."""
    if callable(device_name):
        return contextlib.nullcontext()
    name = getattr(device_name, "name", device_name)
    return apply.device(None if name is None else str(name).replace("/physical_device:", "/device:"))
