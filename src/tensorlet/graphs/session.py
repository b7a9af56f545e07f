"""`tl.Session`: runs parts of a graph through the compiler, and keeps its variables."""

import contextlib
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from tensorlet import proto
from tensorlet.compiler import CompilingEnvironment, Options, compiling_environment
from tensorlet.core import apply, device_names, errors, nest
from tensorlet.core.cancellation import UNBOUNDED, CancellationManager, Step, current_step
from tensorlet.core.concurrency import BoundedCache
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.environment import FilePolicy
from tensorlet.core.ir import Function
from tensorlet.formats.graph.messages import as_message
from tensorlet.formats.graph.pruning import Prunable
from tensorlet.graphs.graph import Graph
from tensorlet.graphs.partial import PartialRun
from tensorlet.graphs.requests import Feed, Fetches, feed_names
from tensorlet.runtime.calls import Argument, BoundCall
from tensorlet.runtime.context import Context, default_context

_MAX_REQUESTS = 256
_Call: TypeAlias = Callable[[Sequence[Argument]], list[Array]]


class _Request(NamedTuple):
    """All that a run with certain fetches and feeds needs but the values."""

    fetches: Fetches
    feeds: list[Feed]
    call: _Call
    result_dtypes: tuple[DType, ...]


class PreparedRun(NamedTuple):
    """A run whose feeds, fetches and targets are settled."""

    run: Callable[..., list[Array]]
    """Takes the values to feed, and perhaps a timeout. Others may share the results, so they must not be changed."""
    result_dtypes: tuple[DType, ...]


class PartialRunHandle:
    """The opaque handle of a partial run."""

    def __init__(self, session: "Session", run: PartialRun) -> None:
        self._session, self._run = session, run

    def __repr__(self) -> str:
        return repr(self._run)


class Session:
    """A session on a graph, by default the one being built or else a new one. `with` enters the graph, then closes.

    `config` is a ConfigProto, and gives the CPU devices, threads, soft placement and timeout where keywords do not.
    `strict` refuses what TensorFlow's Python lets pass: a run of nothing, fetching a fed tensor, casting a fed array.
    """

    _casts_feeds = False
    """Whether a fed array is cast even where that loses something, as in TensorFlow's Python."""
    meta_graph: proto.MetaGraphDef | None = None
    """What `tl.load_session` filled the graph from."""

    def __init__(
        self,
        graph: Graph | None = None,
        *,
        config: Any = None,
        cpu_devices: int | None = None,
        soft_placement: bool | None = None,
        timeout: float | None = None,
        backend: str = "auto",
        threads: int | None = None,
        allow_files: bool = False,
        strict: bool = False,
    ) -> None:
        if graph is None:
            graph = mode if isinstance(mode := apply.current_mode(), Graph) else Graph()
        if not isinstance(graph, Graph):
            raise errors.InvalidArgumentError(f"a session needs a tl.Graph, not {graph!r:.80}")
        settings = as_message(proto.ConfigProto, b"" if config is None else config)
        self.graph = graph
        self._context = Context(
            cpu_devices=cpu_devices, soft_placement=soft_placement, backend=backend, threads=threads, config=settings
        )
        self._timeout = max(settings.operation_timeout_in_ms, 0) / 1000 or None if timeout is None else timeout
        self._strict = strict
        self._env = self._new_environment(FilePolicy(allow_all=allow_files))
        self._env.services.parent = self._context.services
        self._calls = BoundedCache[Hashable, tuple[Function, _Call]](_MAX_REQUESTS)
        """By the names of the feeds, fetches and targets."""
        self._requests = BoundedCache[Hashable, _Request](_MAX_REQUESTS)
        """By the fetches and feeds as they were given."""
        self._cancellation = CancellationManager()
        self._endless = Step(cancellation=self._cancellation)
        self._taken_in = self._changes_seen = 0
        self._scopes: list[contextlib.AbstractContextManager[Any]] = []

    def run(self, fetches: Any, feed_dict: Mapping[Any, Any] | None = None, *, timeout: float | None = None) -> Any:
        """Gives the values of the fetches as NumPy arrays, nested as the fetches are. An operation gives None.

        Tensors are given as themselves or as "node:0", and operations as themselves or as "node".
        """
        self.extend()
        is_nested, feeds = type(fetches) is not str and nest.is_nested(fetches), feed_dict or {}
        leaves = nest.flatten(fetches) if is_nested else [fetches]
        key = len(leaves), *leaves, *feeds
        try:
            request = self._requests.get(key)
        except TypeError:  # Whatever has no hash is no part of the graph, and is refused below.
            request = None
        wanted, checks, call, _ = request or self._requests.put(key, self._request(leaves, feeds))
        values = wanted.values(self._call(call, list(map(Feed.accept, checks, feeds.values())), timeout))
        return nest.refill(fetches, iter(values)) if is_nested else values[0]

    def prepare(self, feeds: Sequence[str], fetches: Sequence[str], targets: Sequence[str]) -> PreparedRun:
        """For a caller that repeats a run, and has no use for copies of the results. Tensors are named as "a:0"."""
        self.extend()
        wanted, checks, call, types = self._request([*fetches, *targets], feeds)
        order = [wanted.tensors.index(name) for name in fetches]

        def run(values: Sequence[Any], timeout: float | None = None) -> list[Array]:
            self.extend()
            results = self._call(call, list(map(Feed.accept, checks, values)), timeout)
            return results if len(results) == len(order) else [results[index] for index in order]

        return PreparedRun(run, tuple(types[index] for index in order))

    def partial_run_setup(self, fetches: Any, feeds: Iterable[Any] | None = None) -> PartialRunHandle:
        """Names all that the steps of a partial run will fetch and feed, and gives the handle for `partial_run`."""
        self.extend()
        feeds = feeds if isinstance(feeds, list | tuple) else [] if feeds is None else [feeds]
        store = self.graph.store
        wanted, names = Fetches(store, nest.flatten(fetches)), feed_names(store, feeds)
        whole, _ = self._prepare(store, None, names, wanted.tensors, wanted.targets)
        return PartialRunHandle(self, PartialRun(store, whole, wanted, names))

    def partial_run(
        self,
        handle: PartialRunHandle,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        *,
        timeout: float | None = None,
    ) -> Any:
        """One step of a partial run. No operation runs in more than one step."""
        self.extend()
        if not isinstance(handle, PartialRunHandle) or handle._session is not self:
            raise errors.InvalidArgumentError(f"{handle!r:.80} is not a partial run of this session")

        def run(done: Hashable, known: Mapping[str, Array], *ends: tuple[str, ...]) -> list[Array]:
            return self._call(self._prepare(handle._run, done, tuple(known), *ends)[1], list(known.values()), timeout)

        store, feeds = self.graph.store, feed_dict or {}
        wanted, named = (
            Fetches(store, nest.flatten(fetches)),
            dict(zip(feed_names(store, feeds), feeds.values(), strict=True)),
        )
        return nest.pack_sequence_as(fetches, handle._run.step(wanted, named, run, strict=self._strict))

    def extend(self) -> None:
        """Accepts the graph's new operations, unless one that plans may already hold has changed. Each run does so."""
        if self._cancellation.is_cancelled:
            raise errors.CancelledError("the session is closed")
        store = self.graph.store
        if len(store.entries) == self._taken_in and len(store.changes) == self._changes_seen:
            return
        with store.lock:
            for op in store.changes[self._changes_seen :]:
                if (op.position or 0) < self._taken_in:
                    raise errors.FailedPreconditionError(f"{op!r} changed after this session ran; make a new session")
            for name, storage in store.borrowed.items():
                self._env.resources.get_or_create("", name, lambda storage=storage: storage)  # type: ignore[misc]
            self._taken_in, self._changes_seen = len(store.entries), len(store.changes)

    def list_devices(self) -> list[str]:
        return [cpu.name for cpu in self._context.device_set.cpus]

    def close(self) -> None:
        """Ends the runs that are under way, and lets go of the variables."""
        self._cancellation.cancel()
        own = self._env.resources
        with self.graph.store.lock:
            for function, _ in self._calls.values():
                for reached in function.reachable():
                    for env in [env for env in reached.runners if getattr(env, "resources", None) is own]:
                        del reached.runners[env]
            self._calls.clear()
            self._requests.clear()
            self._env.node_state.clear()  # An iterator there may have threads, which would keep the environment.
            self._env = compiling_environment()
        self._context.close()

    def __enter__(self) -> "Session":
        self._scopes.append(self.graph.as_default())
        self._scopes[-1].__enter__()
        self.graph.store.scopes.sessions += (self,)
        return self

    def __exit__(self, *exception: object) -> None:
        self.graph.store.scopes.sessions = self.graph.store.scopes.sessions[:-1]
        self._scopes.pop().__exit__(None, None, None)
        if not self._scopes:
            self.close()

    def __repr__(self) -> str:
        return f"<{'closed ' * self._cancellation.is_cancelled}Session on {self.graph!r}>"

    def _new_environment(self, files: FilePolicy) -> CompilingEnvironment:
        """The environment that holds the session's variables and tables."""
        return compiling_environment(self._context.device_set.host.env.services[Options], files=files)

    def _request(self, leaves: Sequence[Any], feeds: Collection[Any]) -> _Request:
        store = self.graph.store
        wanted, names = Fetches(store, leaves), feed_names(store, feeds)
        if self._strict:
            if not wanted.tensors and not wanted.targets:
                raise errors.InvalidArgumentError("a run needs at least one fetch or target")
            if both := [name for name in wanted.tensors if name in names]:
                raise errors.InvalidArgumentError(f"{both[0]!r} is both fed and fetched")
        function, call = self._prepare(store, None, names, wanted.tensors, wanted.targets)
        rules = {"strict": self._strict, "casts": self._casts_feeds}
        checks = [Feed(store, param.name, param.fact.dtype, **rules) for param in function.params]
        return _Request(wanted, checks, call, function.result_dtypes)

    def _prepare(self, nodes: Prunable, variant: Hashable, *ends: tuple[str, ...]) -> tuple[Function, _Call]:
        """The function for some feeds, fetches and targets, and its call."""
        with self.graph.store.lock:
            if (prepared := self._calls.get((variant, ends))) is None:
                function = nodes.prune(*ends)
                self._check_devices(function)
                call = BoundCall(function).direct_call(None, self._environment_for(function, *ends))
                prepared = self._calls.put((variant, ends), (function, call))
            return prepared

    def _environment_for(self, function: Function, *ends: tuple[str, ...]) -> CompilingEnvironment:
        return self._env

    def _check_devices(self, function: Function) -> None:
        """CPU devices share memory, so a node needs only for its device to exist."""
        if self._context.device_set.soft_placement:
            return
        present = list(map(device_names.parse, self.list_devices()))
        for node in (node for reached in function.reachable() for node in reached.body.nodes if node.device):
            if not any(map(device_names.parse(node.device).matches, present)):
                raise errors.InvalidArgumentError(
                    f"{node.describe()} is pinned to {node.device!r}, but the devices are "
                    f"{errors.choices(self.list_devices())}; soft_placement=True runs it on one of those"
                )

    def _call(self, call: _Call, arrays: Sequence[Argument], timeout: float | None) -> list[Array]:
        state = apply.state
        if not (state.mode or apply.default_mode()).is_eager or state.recorders or state.device:
            with apply.Scope(default_context(), (), ""):  # Compiling must add nothing to the graph.
                return self._call(call, arrays, timeout)
        timeout = self._timeout if timeout is None else timeout
        if timeout is None and current_step() is UNBOUNDED:
            return self._endless.call(call, arrays)
        with Step(timeout, self._cancellation) as step:
            step.check()
            return call(arrays)
