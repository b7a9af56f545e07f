"""What a started server keeps: a session for each client, and the tensors that wait to be received."""

import secrets
import threading
from collections.abc import Callable, Sequence
from typing import Any

from tensorlet.core import accelerators, errors
from tensorlet.core.concurrency import spawn
from tensorlet.core.environment import FilePolicy
from tensorlet.core.logs import get_logger
from tensorlet.core.resources import Resources
from tensorlet.distributed.rpc import spec, wire
from tensorlet.distributed.rpc.channel import ChannelSettings
from tensorlet.distributed.rpc.credentials import Credentials
from tensorlet.distributed.worker.rendezvous import RendezvousManager
from tensorlet.distributed.worker.session import WorkerSession
from tensorlet.proto import cluster as pb
from tensorlet.runtime.context import Context

_SWEEP_SECONDS = 0.25
_NOMINAL_MEMORY = 256 << 20  # What TensorFlow reports for any CPU.

_log = get_logger(__name__)


class Worker:
    """The eager service and worker service of one task."""

    def __init__(
        self,
        task: str,
        new_context: Callable[[], Context],
        resources: Sequence[Resources],
        credentials: Credentials,
        allow_files: bool,
    ) -> None:
        """`resources` has, for each device, the named resources that clients share unless they ask for isolation."""
        self._new_context = new_context
        self._resources = {("CPU", number): held for number, held in enumerate(resources)}
        self._credentials = credentials
        self._allow_files = allow_files
        self._devices = [
            pb.DeviceAttributes(
                name=f"{task}/device:{kind}:{number}",
                device_type=kind,
                memory_limit=_NOMINAL_MEMORY,
                incarnation=1 + secrets.randbits(63),
                physical_device_desc=wire.NATIVE,
                xla_global_id=-1,
            )
            for kind, count in (("CPU", len(resources)), ("GPU", len(accelerators.gpus())))
            for number in range(count)
        ]
        self.incarnations = {device.incarnation for device in self._devices}
        self.rendezvous_manager = RendezvousManager(self.incarnations)
        self.sessions: dict[int, WorkerSession] = {}
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def methods(self) -> dict[wire.Method[Any, Any], Callable[[Any], Any]]:
        return {
            wire.GET_STATUS: lambda request: pb.GetStatusResponse(device_attributes=self._devices),
            wire.RECV_TENSOR: self.rendezvous_manager.serve,
            wire.CREATE_CONTEXT: self._create,
            wire.UPDATE_CONTEXT: self._update,
            wire.CLOSE_CONTEXT: self._close,
            wire.KEEP_ALIVE: lambda request: pb.KeepAliveResponse(
                context_view_id=self.session(request.context_id).view
            ),
            wire.WAIT_QUEUE_DONE: self._wait,
            wire.ENQUEUE: lambda request: self.enqueue(request, pb.EnqueueResponse()),
            wire.RUN_COMPONENT: lambda request: self.session(request.context_id).run_component(request),
        }

    def start(self) -> None:
        self._sweeper = spawn("sweeper", self._sweep)

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
        self._sweeper.join()
        self._drop(lambda session: True)

    def session(self, context_id: int) -> WorkerSession:
        session = self.sessions.get(context_id)
        if session is None:
            raise errors.AbortedError(
                f"this task has no context {context_id}: it has restarted, or the client was silent for too long. "
                "Update the cluster to use it again."
            )
        session.silent_seconds = 0.0
        return session

    def enqueue(self, request: pb.EnqueueRequest, response: pb.EnqueueResponse) -> pb.EnqueueResponse:
        """Runs a request's items. After an error, the response holds the answers of the items before it."""
        with self.session(request.context_id).working() as session:
            session.handle(request.queue, response)
        return response

    def _wait(self, request: pb.WaitQueueDoneRequest) -> pb.WaitQueueDoneResponse:
        self.session(request.context_id)  # Items are done by the time that they are answered.
        return pb.WaitQueueDoneResponse()

    def _create(self, request: pb.CreateContextRequest) -> pb.CreateContextResponse:
        definition = request.server_def
        task = spec.task_name(definition.job_name, definition.task_index)
        addresses = spec.read_cluster(definition.cluster).addresses
        context = self._new_context()
        shared = {} if definition.default_session_config.isolate_session_state else self._resources
        context.device_set.confine(FilePolicy(allow_all=self._allow_files), shared)
        peer_timeout = spec.seconds("peer_timeout", request.peer_timeout_secs or wire.DEFAULT_PEER_TIMEOUT)
        session = WorkerSession(
            context, task, ChannelSettings(request.context_id, self._credentials, peer_timeout), self.rendezvous_manager
        )
        session.view, session.keep_alive = request.context_view_id, request.keep_alive_secs
        try:
            session.set_cluster(addresses, request.cluster_device_attributes)
            with self._lock:
                if self._stopping.is_set():
                    raise errors.UnavailableError("the server is stopping")
                ousted, self.sessions[request.context_id] = self.sessions.get(request.context_id), session
        except errors.OpError:
            session.close()
            raise
        if ousted is not None:
            ousted.close()
        _log.info("Serving context %d as %s", request.context_id, task)
        return pb.CreateContextResponse(device_attributes=wire.renamed(self._devices, task))

    def _update(self, request: pb.UpdateContextRequest) -> pb.UpdateContextResponse:
        session = self.session(request.context_id)
        with self._lock:
            if request.context_view_id != session.view + 1:
                raise errors.InvalidArgumentError(f"view {request.context_view_id} does not follow view {session.view}")
            if request.cluster_device_attributes:
                addresses = spec.read_cluster(request.server_def.cluster).addresses
                session.set_cluster(addresses, request.cluster_device_attributes)
            session.view += 1
        return pb.UpdateContextResponse(device_attributes=wire.renamed(self._devices, session.peers.task))

    def _close(self, request: pb.CloseContextRequest) -> pb.CloseContextResponse:
        self._drop(lambda s: s.peers.context_id == request.context_id and s.view <= request.context_view_id)
        return pb.CloseContextResponse()

    def _sweep(self) -> None:
        """Drops silent clients. It counts its own rounds, so a pause of this process is not held against them."""
        while not self._stopping.wait(_SWEEP_SECONDS):
            for session in self.sessions.copy().values():
                session.silent_seconds += _SWEEP_SECONDS
            self._drop(lambda session: 0 < session.keep_alive < session.silent_seconds)

    def _drop(self, chosen: Callable[[WorkerSession], bool]) -> None:
        with self._lock:
            dropped = [self.sessions.pop(key) for key, session in list(self.sessions.items()) if chosen(session)]
        for session in dropped:
            _log.info("Dropping context %d", session.peers.context_id)
            session.close()
