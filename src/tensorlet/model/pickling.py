"""Pickles a loaded model whole: its graph, assets, options and file rules, and the present state of its resources.

Engines such as Dask and Spark unpickle a model for each task. Each copy is independent, but those of one pickle run the
plans of a hidden original for as long as they are unchanged, so a process compiles once.
"""

import copy
import dataclasses
import functools
import hashlib
import io
import pickle
import threading
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from google.protobuf.message import Message

from tensorlet import proto
from tensorlet.compiler import Options
from tensorlet.core import forks
from tensorlet.core.environment import FilePolicy
from tensorlet.core.resources import Var
from tensorlet.formats.model_file import ModelFile
from tensorlet.model.originals import Original, Twin
from tensorlet.model.placement import ResourcePlacement
from tensorlet.model.snapshot import Snapshot
from tensorlet.model.stored_model import StoredModel
from tensorlet.ops.tables.dense import DenseTable
from tensorlet.ops.tables.table import StaticTable, Table

_MAX_IDLE_ORIGINALS = 4


@dataclasses.dataclass(frozen=True)
class _Resource:
    """How to make a variable or a table, and what it holds."""

    make: Callable[[], Var | Table]
    contents: Any

    @classmethod
    def of(cls, held: Var | Table) -> "_Resource":
        if isinstance(held, Var):
            return cls(functools.partial(Var, held.name, held.dtype, held.shape), held.value)
        make: Callable[[], Table]
        if isinstance(held, DenseTable):
            make = functools.partial(DenseTable, held.value_dtype, held.value_shape, *held.special_keys, *held.sizing)
        else:
            make = functools.partial(type(held), held.key_dtype, held.value_dtype, held.value_shape)
        return cls(make, None if isinstance(held, StaticTable) and not held.initialized else held.export())

    def fill(self, held: Var | Table) -> None:
        if isinstance(held, Var):
            held.assign(self.contents)  # Copies share the array, as an edit copies one that anything else holds.
        elif self.contents is not None and (self.contents[0].size or not isinstance(held, StaticTable)):
            held.load(*self.contents)


@dataclasses.dataclass(frozen=True)
class _Contents:
    """What a pickle holds."""

    file: ModelFile
    options: Options
    files: FilePolicy
    timeout: float | None
    snapshot: Snapshot
    resources: Sequence[_Resource]
    links: bytes
    """A pickle of the model's `Links`, in which each resource is its number."""

    def instantiate(self, original: Original | None = None) -> tuple[StoredModel, list[Var | Table]]:
        made: list[Var | Table] = []
        for number, resource in enumerate(self.resources):
            if original and resource.contents is not None and isinstance(original.resources[number], StaticTable):
                made.append(original.resources[number])
            else:
                made.append(resource.make())
                resource.fill(made[-1])
        stored = StoredModel(self.file, self.options, self.files, self.timeout)
        links = _LinkReader(self.links, made).load()
        stored.resume(copy.copy(self.snapshot), links)
        if not links.is_complete:  # The initialisers have run again, and may have reset some.
            for resource, held in zip(self.resources, made, strict=True):
                resource.fill(held)
        return stored, made


class _Pickler(pickle.Pickler):
    """Pickles messages, whose classes cannot be imported by name, and numbers the resources that it meets."""

    def __init__(self) -> None:
        self._buffer = io.BytesIO()
        super().__init__(self._buffer, pickle.HIGHEST_PROTOCOL)
        self.resources: dict[Var | Table, int] = {}

    def dumps(self, value: object) -> bytes:
        self.dump(value)
        return self._buffer.getvalue()

    def persistent_id(self, value: object) -> int | None:
        return self.resources.setdefault(value, len(self.resources)) if isinstance(value, Var | Table) else None

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Message):
            return _message, (value.DESCRIPTOR.name, value.SerializeToString(deterministic=True))
        if isinstance(value, ModelFile):
            whole = value.saved_model or value.meta_graph or value.graph_def
            graphs: list[object] = list(value.saved_model.meta_graphs) if value.saved_model else [value.meta_graph]
            chosen = graphs.index(value.meta_graph)
            return _model_file, (value.kind, value.path, whole, chosen, value.checkpoint, value.unpacked_assets)
        return NotImplemented


class _LinkReader(pickle.Unpickler):
    def __init__(self, links: bytes, resources: Sequence[Var | Table]) -> None:
        super().__init__(io.BytesIO(links))
        self._resources = resources

    def persistent_load(self, number: int) -> Var | Table:
        return self._resources[number]


def _message(name: str, data: bytes) -> Any:
    return getattr(proto, name).FromString(data)


def _model_file(kind: Any, path: str, whole: Any, chosen: int, checkpoint: str | None, assets: str | None) -> ModelFile:
    saved = whole if kind == "saved_model" else None
    meta = saved.meta_graphs[chosen] if saved else whole if kind == "meta_graph" else None
    return ModelFile(kind, path, meta.graph_def if meta else whole, meta, saved, checkpoint, unpacked_assets=assets)


class _Originals:
    """The originals of this process: those that have a copy, and the latest few, for the tasks still to come."""

    def __init__(self) -> None:
        self._by_digest = weakref.WeakValueDictionary[bytes, Original]()
        self._latest: deque[Original] = deque(maxlen=_MAX_IDLE_ORIGINALS)
        self._lock = threading.Lock()
        forks.reset_in_children(self)

    def reset_after_fork(self) -> None:
        self._lock = threading.Lock()

    def get(self, digest: bytes, data: bytes) -> Original:
        with self._lock:
            if (original := self._by_digest.get(digest)) is None:
                contents = pickle.loads(data)
                original = self._by_digest[digest] = Original(contents, *contents.instantiate())
            elif original in self._latest:
                self._latest.remove(original)
            self._latest.append(original)
            return original


_ORIGINALS = _Originals()


def _contents(placement: ResourcePlacement) -> _Contents:
    stored = placement.stored
    _ = placement.variables  # Those that only saved objects know are read now.
    placement.synchronize()
    linker = _Pickler()
    links = linker.dumps(stored.links(lambda resource: isinstance(resource, Var | Table)))
    snapshot = copy.copy(stored.snapshot)
    snapshot.checkpoint = None
    options, resources = stored.env.services[Options], list(map(_Resource.of, linker.resources))
    return _Contents(stored.file, options, stored.env.files, stored.timeout, snapshot, resources, links)


def reduce(placement: ResourcePlacement) -> tuple[Any, ...]:
    """How to pickle a model's state. Its signatures and the model itself all refer to this one object."""
    data = _Pickler().dumps(_contents(placement))
    return _unpickle, (hashlib.sha256(data).digest(), data)


def _unpickle(digest: bytes, data: bytes) -> ResourcePlacement:
    original = _ORIGINALS.get(digest, data)
    stored, resources = original.contents.instantiate(original)
    return ResourcePlacement(stored, Twin(original, resources))


def fingerprint(placement: ResourcePlacement) -> bytes:
    """A hash of a model's graph, assets, variables and tables. Unlike a pickle, it does not depend on the process."""
    contents = _contents(placement)
    values = [resource.contents for resource in contents.resources]
    pickler = _Pickler()
    pickler.fast = True  # Without the memo, which tells equal objects from identical ones.
    return hashlib.sha256(pickler.dumps((contents.file.graph_def, contents.snapshot.files, values))).digest()
