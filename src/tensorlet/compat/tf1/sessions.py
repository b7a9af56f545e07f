"""`tf.compat.v1.Session`."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from tensorlet import graphs
from tensorlet.compat.missing import refuse
from tensorlet.compat.namespaces import tf
from tensorlet.compat.tf1.graphs import get_default_graph
from tensorlet.compat.tf2 import config as devices
from tensorlet.compat.tf2.saved_models import ALLOW_FILES, files_are_allowed
from tensorlet.compiler import CompilingEnvironment, Options, compiling_environment
from tensorlet.core import composites, errors, nest
from tensorlet.core.composites import RaggedTensor, SparseTensor
from tensorlet.core.ir import Function
from tensorlet.core.registry import Tag
from tensorlet.graphs.variables import GraphVariable
from tensorlet.runtime.variable import unwrap


class SparseTensorValue(NamedTuple):
    indices: Any
    values: Any
    dense_shape: Any


class RaggedTensorValue:
    """The arrays of a ragged tensor."""

    def __init__(self, values: Any, row_splits: Any) -> None:
        self.values, self.row_splits = values, row_splits

    def to_list(self) -> list[Any]:
        items = self.values.to_list() if isinstance(self.values, RaggedTensorValue) else self.values.tolist()
        return [items[start:stop] for start, stop in zip(self.row_splits, self.row_splits[1:], strict=False)]


class _Entered(threading.local):
    sessions: tuple["Session", ...] = ()


_entered = _Entered()


def get_default_session() -> "Session | None":
    return _entered.sessions[-1] if _entered.sessions else None


def _fed(key: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(key, SparseTensor):
        yield from zip(composites.components(key), value, strict=True)
    elif isinstance(key, RaggedTensor):
        yield from (*_fed(key.values, value.values), (key.row_splits, value.row_splits))
    elif isinstance(key, tuple):
        for pair in zip(key, value, strict=True):
            yield from _fed(*pair)
    elif isinstance(key, GraphVariable) and key.op is key.handle.op and not key.handle.is_ref:
        readers = [op for op in key.handle.consumers() if op.outputs and op.outputs[0].dtype is key.dtype]
        if any(len(op.inputs) > 1 for op in readers):
            refuse(f"feeding the variable {key.name!r}, which an op reads by its handle")
        yield from ((op.outputs[0], value) for op in readers)
    else:
        yield key, value


def _fetched(leaf: Any, parts: Any) -> Any:
    if isinstance(leaf, SparseTensor):
        return SparseTensorValue(*parts)
    value = parts[0]
    for splits in reversed(parts[1:]):
        value = RaggedTensorValue(value, splits)
    return value


class Session(graphs.Session):
    """A session that takes and gives all that TensorFlow's does.

    The program's own nodes reach any file. A run with imported nodes that reach files gets only what the program named.
    """

    _casts_feeds = True
    sess_str = ""

    def __init__(self, target: str = "", graph: graphs.Graph | None = None, config: Any = None) -> None:
        if not isinstance(target, str | bytes):
            raise errors.BadTypeError(f"a session's target must be a string, not {target!r:.80}; pass graph= by name")
        if target:
            refuse("a session on a remote target", "tl.Context.connect reaches a cluster")
        graph = get_default_graph() if graph is None else graph
        super().__init__(graph, config=config, cpu_devices=1, soft_placement=True, allow_files=True)
        self._exits: list[contextlib.ExitStack] = []

    @property
    def graph_def(self) -> Any:
        return self.graph.as_graph_def()

    def run(  # type: ignore[override]
        self, fetches: Any, feed_dict: Mapping[Any, Any] | None = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        if self._cancellation.is_cancelled:
            raise errors.BadStateError("the session is closed")
        if feed_dict and all(type(key).__name__ == "KerasTensor" for key in feed_dict):  # Those are of no graph.
            return tf.keras.backend.function(list(feed_dict), fetches)(list(feed_dict.values()))
        feeds = dict(pair for key, value in (feed_dict or {}).items() for pair in _fed(self._element(key), value))
        leaves = list(map(self._element, nest.flatten(fetches)))
        timeout = (options and options.timeout_in_ms / 1000) or None
        try:
            values = super().run(list(map(composites.components, leaves)), feeds, timeout=timeout)
        except errors.PermissionDeniedError as error:
            raise errors.PermissionDeniedError(error.message.replace("allow_files=True", f"{ALLOW_FILES}=1")) from None
        except errors.BadKeyError as error:
            raise errors.BadValueError(error.message) from None
        return nest.pack_sequence_as(fetches, map(_fetched, leaves, values))

    def _element(self, given: Any) -> Any:
        """A variable's name stands for its value."""
        if isinstance(given, str):
            return self.graph.store.variables.get(given[:-2], given) if given.endswith(":0") else given
        if given is None or isinstance(given, int | float | np.ndarray | np.generic):
            raise errors.BadTypeError(f"{given!r:.80} is not a tensor, an operation or a name")
        return unwrap(given)

    def make_callable(
        self, fetches: Any, feed_list: Sequence[Any] | None = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        return lambda *values, **options: self.run(fetches, dict(zip(feed_list or (), values, strict=True)), **options)

    def list_devices(self) -> list[Any]:
        return [devices.LocalDevice(name, "CPU") for name in super().list_devices()]

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Self]:
        """Makes `eval` and `run` use it. Unlike `with session:`, it neither enters the graph nor closes the session."""
        scopes = self.graph.store.scopes
        _entered.sessions, scopes.sessions = (*_entered.sessions, self), (*scopes.sessions, self)
        try:
            yield self
        finally:
            _entered.sessions, scopes.sessions = _without(_entered.sessions, self), _without(scopes.sessions, self)

    def __enter__(self) -> Self:
        self._exits.append(stack := contextlib.ExitStack())
        stack.callback(self.close)
        stack.enter_context(self.graph.as_default())
        return stack.enter_context(self.as_default())

    def __exit__(self, *exception: object) -> None:
        self._exits.pop().close()

    def _environment_for(self, function: Function, *ends: tuple[str, ...]) -> CompilingEnvironment:
        store, own = self.graph.store, self._env
        if files_are_allowed() or not (function.tags & Tag.FILES and store.foreign_nodes_reach_files(*ends)):
            return own
        shared = {"resources": own.resources, "node_state": own.node_state}
        confined = compiling_environment(own.services[Options], files=store.permitted, **shared)
        confined.services.parent = own.services
        return confined


def _without(sessions: tuple[Any, ...], session: Session) -> tuple[Any, ...]:
    """Interactive sessions may be closed in any order."""
    last = max((position for position, other in enumerate(sessions) if other is session), default=len(sessions))
    return sessions[:last] + sessions[last + 1 :]


class InteractiveSession(Session):
    """A session that is the default one until it is closed."""

    def __init__(self, target: str = "", graph: graphs.Graph | None = None, config: Any = None) -> None:
        super().__init__(target, graph, config)
        self._defaults = contextlib.ExitStack()
        if graph is not None:
            self._defaults.enter_context(graph.as_default())
        self._defaults.enter_context(self.as_default())

    def close(self) -> None:
        self._defaults.close()
        super().close()
