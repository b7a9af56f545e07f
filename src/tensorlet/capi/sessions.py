"""`TF_Session`, and the deprecated session, which differs only in taking names and in owning its graph."""

import dataclasses
import functools
import itertools
import weakref
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tensorlet import proto
from tensorlet.capi import devices, host, tensors
from tensorlet.capi.graphs import CGraph
from tensorlet.capi.lacking import is_lacking
from tensorlet.capi.ports import Port, name_of, tensor_of
from tensorlet.core import errors
from tensorlet.core.concurrency import BoundedCache
from tensorlet.formats.graph.messages import as_message
from tensorlet.formats.graph.nodes import parse_edge
from tensorlet.graphs import Operation, Session
from tensorlet.graphs.importing import merge
from tensorlet.graphs.operation import find_operation
from tensorlet.graphs.session import PartialRunHandle, PreparedRun

Ends: TypeAlias = tuple[Port, ...] | tuple[str, ...]
Targets: TypeAlias = tuple[Operation, ...] | tuple[str, ...]

_MAX_PREPARED = 256


@dataclasses.dataclass
class Options:
    target: str = ""
    config: bytes = b""

    def keywords(self) -> dict[str, Any]:
        if self.target:
            raise errors.UnimplementedError(
                f"a session runs in this process, and cannot have the target {self.target!r}; an eager context can "
                "reach other tasks"
            )
        return {"config": self.config, "strict": True, "allow_files": host.is_enabled(host.ALLOW_FILES)}


class CSession:
    def __init__(self, session: Session, graph: CGraph) -> None:
        graph.hold()
        self.session, self.graph = session, graph
        self.prepared = BoundedCache[Hashable, PreparedRun](_MAX_PREPARED)
        _open.add(self)

    def tensor_names(self, ends: Ends) -> list[str]:
        return list(map(self._tensor_name, ends))

    def _tensor_name(self, end: Port | str) -> str:
        if isinstance(end, str):
            return "{}:{}".format(*parse_edge(end))
        return tensor_of(self.graph, end).name if end[0].is_understood else name_of(self.graph, end)

    def op_names(self, targets: Targets) -> list[str]:
        return [find_operation(self.graph.store, target).name for target in targets]


_open = weakref.WeakSet[CSession]()
_partial_runs: dict[str, PartialRunHandle] = {}
"""By their names, into which the client holds pointers."""
_numbers = itertools.count()

TF_NewSessionOptions = Options


def TF_SetTarget(options: Options, target: str) -> None:
    options.target = target


def TF_SetConfig(options: Options, serialized: bytes) -> None:
    options.config = as_message(proto.ConfigProto, serialized).SerializeToString()


def TF_CreateConfig(cpu_count: int) -> bytes:
    return proto.ConfigProto(device_count={"CPU": cpu_count}).SerializeToString()


def TF_NewSession(graph: CGraph, options: Options) -> CSession:
    return CSession(Session(graph, **options.keywords()), graph)


def TF_LoadSessionFromSavedModel(
    options: Options, run_options: bytes | None, folder: str, tags: Sequence[str], graph: CGraph
) -> tuple[CSession, bytes]:
    from tensorlet.model.sessions import load_session

    _timeout(run_options or b"")
    threads = as_message(proto.ConfigProto, options.config).intra_op_parallelism_threads
    session = load_session(folder, tags, graph=graph, threads=threads if threads > 0 else None, **options.keywords())
    assert session.meta_graph is not None
    return CSession(session, graph), session.meta_graph.SerializeToString()


@functools.lru_cache(maxsize=16)
def _timeout(run_options: bytes) -> float | None:
    if not run_options:
        return None
    from tensorlet.proto.tools import RunOptions

    return max(as_message(RunOptions, run_options).timeout_in_ms, 0) / 1000 or None


def TF_SessionRun(
    session: CSession,
    run_options: bytes | None,
    inputs: Ends,
    values: Sequence[tensors.Incoming],
    outputs: Ends,
    targets: Targets,
) -> tuple[list[tensors.Outgoing], bytes]:
    """The RunMetadata is empty, as no trace is taken."""
    key = inputs, outputs, targets
    if (prepared := session.prepared.get(key)) is None:
        names = session.tensor_names(inputs), session.tensor_names(outputs), session.op_names(targets)
        prepared = session.prepared.put(key, session.session.prepare(*names))
    results = prepared.run(list(map(tensors.take_feed, values)), _timeout(run_options) if run_options else None)
    return tensors.give_results(results, prepared.result_dtypes), b""


def TF_SessionPRunSetup(session: CSession, inputs: Ends, outputs: Ends, targets: Targets) -> str:
    wanted = [*session.tensor_names(outputs), *session.op_names(targets)]
    name = f"partial run {next(_numbers)}"
    _partial_runs[name] = session.session.partial_run_setup(wanted, session.tensor_names(inputs))
    return name


def TF_SessionPRun(
    session: CSession, handle: str, inputs: Ends, values: Sequence[tensors.Incoming], outputs: Ends, targets: Targets
) -> list[tensors.Outgoing]:
    if handle not in _partial_runs:
        raise errors.InvalidArgumentError(f"{handle!r} is not the handle of a partial run")
    fed = map(tensors.take_feed, values)
    feeds, fetches = dict(zip(session.tensor_names(inputs), fed, strict=True)), session.tensor_names(outputs)
    found = session.session.partial_run(_partial_runs[handle], [*fetches, *session.op_names(targets)], feeds)
    types = [session.graph.get_tensor_by_name(name).dtype for name in fetches]
    return [tensors.give(np.asarray(value, dtype.numpy), dtype) for value, dtype in zip(found, types, strict=False)]


def TF_DeletePRunHandle(handle: str | None) -> None:
    _partial_runs.pop(handle or "", None)


def TF_ExtendSession(session: CSession) -> None:
    session.session.extend()


def TF_SessionListDevices(session: CSession) -> devices.DeviceList:
    return devices.device_list(session.session.list_devices(), session)


def TF_CloseSession(session: CSession) -> None:
    session.session.close()
    session.prepared.clear()


def TF_DeleteSession(session: CSession) -> None:
    _open.discard(session)
    TF_CloseSession(session)
    session.graph.release()


def TF_Reset(options: Options) -> None:
    """A session's resources are its own, so closing it empties every container."""
    options.keywords()
    for session in list(_open):
        TF_CloseSession(session)


def TF_NewDeprecatedSession(options: Options) -> CSession:
    session = TF_NewSession(CGraph(), options)
    session.graph.release()
    return session


def TF_ExtendGraph(session: CSession, serialized: bytes) -> None:
    """The new nodes may read those that are there."""
    message, graph = as_message(proto.GraphDef, serialized), session.graph
    sources = {text for node in message.node for text in node.input}
    present = [text for text in sources if parse_edge(text.removeprefix("^"))[0] in graph]
    input_map = {text: text if text.startswith("^") else "{}:{}".format(*parse_edge(text)) for text in present}
    merge(graph, message, input_map=input_map, may_lack=is_lacking)


TF_Run = TF_SessionRun
TF_PRunSetup = TF_SessionPRunSetup
TF_PRun = TF_SessionPRun
TF_DeprecatedSessionListDevices = TF_SessionListDevices
TF_CloseDeprecatedSession = TF_CloseSession
TF_DeleteDeprecatedSession = TF_DeleteSession
