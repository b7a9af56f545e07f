"""The transport between the tasks of a cluster: gRPC streams into each other's mailboxes.

Receipts would double the cost of a round, so there are none. A member that hears nothing for a while asks the sender's
task whether its messages got through.
"""

import collections
import contextlib
import contextvars
import functools
import json
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorlet.core import errors
from tensorlet.core.cancellation import Step, current_step
from tensorlet.core.dtypes import Array
from tensorlet.distributed.cluster.parts import Part, run_parts
from tensorlet.distributed.cluster.peers import Peers, peer_method
from tensorlet.distributed.collectives.mailboxes import LocalTransport, Mailboxes, Route
from tensorlet.distributed.collectives.meetings import Arrival, Meetings
from tensorlet.distributed.collectives.transport import as_op_error, neighbours
from tensorlet.distributed.seat import Seat
from tensorlet.ops.collectives import Group

if TYPE_CHECKING:
    from tensorlet.distributed.cluster.link import Stream

_ROUTE = struct.Struct("<QqqII")
# A neighbour that cannot be told of a failure in this time is lost, which its own neighbours will notice.
_NOTICE_SECONDS = 2.0
# So many runs on one stream may still have messages under way.
_MOST_RECENT_RUNS = 256


class ClusterTransport(LocalTransport):
    def __init__(self, peers: Peers, group: Group, seat: Seat) -> None:
        super().__init__(peers.shared(Mailboxes), group, seat.run, seat.rank)
        self._peers = peers
        self._tasks = seat.tasks

    def abandon(self, error: errors.OpError) -> None:
        super().abandon(error)
        notice = json.dumps([self._run, error.error_code, error.message]).encode()
        tasks = {self._tasks[rank] for rank in neighbours(self.rank, self.size)} - {self._peers.task}
        tell = [functools.partial(_try, self._peers, task, "CollectiveFail", notice) for task in tasks]
        _outside_the_step(lambda: run_parts([Part(one) for one in tell]))

    def _is_called(self, rank: int) -> bool:
        """Not so for a member on this task, or on a client that has no port and fetches its messages."""
        return self._tasks[rank] != self._peers.task and self._tasks[rank] in self._peers.links

    def _addressed(self, target: int, messages: Sequence[Array]) -> Iterator[bytes]:
        route = _ROUTE.pack(*self._route(self.rank, target))
        return (b"".join((route, message.data)) for message in messages)

    def _send(self, target: int, messages: Sequence[Array]) -> None:
        if self._is_called(target):
            stream = self._peers.shared(_Outlets).stream(self._peers, self._tasks[target], self._run)
            stream.send_all(self._addressed(target, messages))
        else:
            super()._send(target, messages)

    def _take(self, source: int) -> Array:
        inquire = functools.partial(self._inquire, self._tasks[source]) if self._is_called(source) else None
        return self._mailboxes.take(self._route(source, self.rank), inquire)

    def _inquire(self, task: str) -> None:
        try:
            failure = _ask(self._peers, task, "CollectiveInquire", json.dumps([self._run, self._peers.task]).encode())
        except errors.AbortedError:
            raise errors.UnavailableError(f"{task} has restarted or dropped this client") from None
        if failure:
            raise errors.from_code(*json.loads(failure))


class PortlessTransport(ClusterTransport):
    """For a client that nobody can call. It waits for receipts, and fetches its messages from the senders' tasks."""

    def _send(self, target: int, messages: Sequence[Array]) -> None:
        if not self._is_called(target):
            super()._send(target, messages)
            return
        with self._peers.link(self._tasks[target]).exchange("CollectivePut") as stream:
            stream.send_all(self._addressed(target, messages))
            for _ in messages:
                stream.receive()

    def _take(self, source: int) -> Array:
        if not self._is_called(source):
            return super()._take(source)
        route = _ROUTE.pack(*self._route(source, self.rank))
        return np.frombuffer(_ask(self._peers, self._tasks[source], "CollectiveTake", route), np.uint8)


class _Outlets:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outlets: dict[str, tuple[Stream, collections.deque[int]]] = {}

    def stream(self, peers: Peers, task: str, run: int) -> "Stream":
        """The stream for a run's messages to a task. If the last one broke, the runs that had lately used it fail."""
        with self._lock:
            stream = peers.link(task).standing("CollectivePost")
            former, runs = self._outlets.get(task) or (None, collections.deque(maxlen=_MOST_RECENT_RUNS))
            if former is not stream:
                error = errors.UnavailableError(f"the connection from {peers.task} to {task} broke")
                while runs:
                    peers.shared(Mailboxes).fail(runs.pop(), error)
                self._outlets[task] = stream, runs
            if not runs or runs[-1] != run:
                runs.append(run)
            return stream


def attend(peers: Peers, group: Group, arrival: Arrival) -> Seat:
    """Meets the group on the first of the cluster's Tensorlet servers."""
    servers = [task for task, link in peers.links.items() if link.is_native] + [peers.task] * peers.has_port
    leader = min(servers, default=peers.task)
    if leader == peers.task:
        return peers.shared(Meetings).attend(arrival)
    step = current_step()

    def ask() -> bytes:
        """The leader keeps the time. If gRPC did, the rest of the group would hear of a cancellation instead."""
        timeout = step.remaining()
        with Step(None if timeout is None else timeout + _NOTICE_SECONDS, step.cancellation):
            return _ask(peers, leader, "CollectiveAttend", json.dumps([arrival, timeout]).encode())

    try:
        return Seat.from_bytes(_outside_the_step(ask))
    except BaseException as cause:
        error = as_op_error(cause)
        notice = json.dumps([arrival, error.error_code, error.message]).encode()
        if seat := _outside_the_step(lambda: _try(peers, leader, "CollectiveWithdraw", notice)):
            ClusterTransport(peers, group, Seat.from_bytes(seat)).abandon(error)
        raise


def _ask(peers: Peers, task: str, method: str, message: bytes) -> bytes:
    with peers.link(task).exchange(method) as stream:
        stream.send(message)
        return stream.receive()


def _try(peers: Peers, task: str, method: str, message: bytes) -> bytes:
    with contextlib.suppress(errors.OpError), Step(_NOTICE_SECONDS):
        return _ask(peers, task, method, message)
    return b""


def _outside_the_step(work: Callable[[], Any]) -> Any:
    return contextvars.Context().run(work)


@peer_method("CollectivePost")
def _post(peers: Peers, message: bytes) -> None:
    peers.shared(Mailboxes).put(Route(*_ROUTE.unpack_from(message)), [np.frombuffer(message, np.uint8)[_ROUTE.size :]])


@peer_method("CollectivePut")
def _put(peers: Peers, message: bytes) -> bytes:
    _post(peers, message)
    return b""


@peer_method("CollectiveInquire")
def _inquire(peers: Peers, message: bytes) -> bytes:
    """The run's error, if it has failed here or its messages to the asking task may be lost."""
    run, task = json.loads(message)
    try:
        peers.shared(_Outlets).stream(peers, task, run)
        peers.shared(Mailboxes).check(run)
        _ask(peers, task, "CollectivePing", b"")  # A connection can also die without breaking its streams.
    except errors.OpError as error:
        return json.dumps([error.error_code, error.message]).encode()
    return b""


@peer_method("CollectivePing")
def _ping(peers: Peers, message: bytes) -> bytes:
    return b""


@peer_method("CollectiveTake")
def _take(peers: Peers, message: bytes) -> bytes:
    return peers.shared(Mailboxes).take(Route(*_ROUTE.unpack(message))).tobytes()


@peer_method("CollectiveFail")
def _fail(peers: Peers, message: bytes) -> bytes:
    run, code, text = json.loads(message)
    peers.shared(Mailboxes).fail(run, errors.from_code(code, text))
    return b""


@peer_method("CollectiveAttend")
def _attend(peers: Peers, message: bytes) -> bytes:
    arrival, timeout = json.loads(message)
    with Step(timeout):
        return peers.shared(Meetings).attend(Arrival(*arrival)).to_bytes()


@peer_method("CollectiveWithdraw")
def _withdraw(peers: Peers, message: bytes) -> bytes:
    arrival, code, text = json.loads(message)
    seat = peers.shared(Meetings).withdraw(Arrival(*arrival), errors.from_code(code, text))
    return seat.to_bytes() if seat else b""
