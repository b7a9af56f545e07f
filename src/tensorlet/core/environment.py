"""The environment of kernels: resources, files, services and a way to call functions."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.core.ir import Function, Node
from tensorlet.core.locations import parse, resolve, tidy
from tensorlet.core.resources import Resources

Service = TypeVar("Service")
Runner: TypeAlias = Callable[..., list[Array]]
"""Runs one function: flat arrays in, as positional arguments, and a list of arrays out."""


class Assets:
    """The contents that a model's asset files had when it was loaded. Its ops read these in place of the files."""

    def __init__(
        self, files: Mapping[str, bytes] = {}, directories: Iterable[str] = (), missing: Iterable[str] = ()
    ) -> None:
        self.files = {self.key(path): content for path, content in files.items()}
        self.directories = tuple(f"{self.key(path)}/" for path in directories)
        """The assets that are directories, all of whose files are here."""
        self.missing = set(map(self.key, missing))

    def lacks(self, path: str) -> bool:
        """Whether a path is an asset's, and had no file at the load. One that is there now is of another version."""
        key = self.key(path)
        return key not in self.files and (key in self.missing or key.startswith(self.directories))

    @staticmethod
    def key(path: str) -> str:
        scheme, host, _ = parse(path)
        return tidy(path) if scheme in ("", "file") else f"{scheme}://{host}{tidy(path)}"


class FilePolicy:
    """The files that ops may touch. With no arguments: none."""

    def __init__(
        self, *, allow_all: bool = False, folders: Iterable[str] = (), checkpoints: Iterable[str] = ()
    ) -> None:
        self.allow_all = allow_all
        self.folders = list(folders)
        self.checkpoints = list(checkpoints)
        self.assets = Assets()

    def check_read(self, path: str) -> None:
        if self.allow_all or path in self.checkpoints:
            return
        if not any(resolve(path).startswith(resolve(folder).rstrip("/") + "/") for folder in self.folders):
            raise errors.PermissionDeniedError(
                f"the model may not read {path!r}, which is not one of its own files; allow_files=True permits it"
            )

    def check_write(self, path: str) -> None:
        if not self.allow_all:
            raise errors.PermissionDeniedError(f"the model may not write {path!r}; allow_files=True permits it")


class Services:
    """Objects that higher layers offer to their own kernels, by class. Those that it lacks come from its parent."""

    def __init__(self, factories: Mapping[Any, Callable[[], Any]] | None = None) -> None:
        """`factories` make services when they are first asked for."""
        self.parent: Services | None = None
        self._factories = factories or {}
        self._own: dict[object, Any] = {}

    def get(self, kind: Callable[..., Service]) -> Service | None:
        found: Service | None = self._own.get(kind)
        if found is None and kind in self._factories:
            found = self._own.setdefault(kind, self._factories[kind]())
        return self.parent.get(kind) if found is None and self.parent else found

    def __getitem__(self, kind: Callable[..., Service]) -> Service:
        if (found := self.get(kind)) is None:
            raise KeyError(kind)
        return found

    def __setitem__(self, kind: Callable[..., object], service: object) -> None:
        """None withdraws the service."""
        self._own[kind] = service


@dataclass(eq=False)
class Environment:
    """Where kernels run: one per device of a context, per session and per loaded model."""

    resources: Resources = field(default_factory=Resources)
    files: FilePolicy = field(default_factory=FilePolicy)
    device: str = "/job:localhost/replica:0/task:0/device:CPU:0"
    services: Services = field(default_factory=Services)
    node_state: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def threads(self) -> int:
        """How many threads a kernel's library may use."""
        return 1

    def prepare(self, function: Function) -> Runner:
        """The runner by which a kernel calls a function. A subclass interprets or compiles it."""
        raise NotImplementedError


class KernelContext(NamedTuple):
    """What a kernel gets as `ctx`. For deadlines and cancellation see `cancellation.current_step`."""

    env: Environment
    origin: Node | None
    key: Hashable

    @property
    def name(self) -> str:
        """The node's name in the graph that it came from; empty for an eager op."""
        return self.origin.name if self.origin else ""

    def state(self, create: Callable[[], Any]) -> Any:
        """The node's own state, such as a random stream. It lasts across calls and recompilations."""
        states = self.env.node_state
        return states[self.key] if self.key in states else states.setdefault(self.key, create())
