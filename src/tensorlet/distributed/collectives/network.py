"""The transport between the tasks of a cluster: gRPC streams into each other's mailboxes.

Nobody can call a client that has no port, so its messages wait on the sender's task and it fetches them.
"""

import contextlib
import contextvars
import functools
import itertools
import json
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorlet.core import errors
from tensorlet.core.cancellation import Step, current_step
from tensorlet.core.dtypes import Array
from tensorlet.distributed.cluster.parts import Part, run_parts
from tensorlet.distributed.cluster.peers import Peers, peer_method
from tensorlet.distributed.collectives.mailboxes import LocalTransport, Mailboxes, Route
from tensorlet.distributed.collectives.meetings import Arrival, Meetings
from tensorlet.distributed.collectives.transport import Receiver, as_op_error, neighbours
from tensorlet.distributed.seat import Seat
from tensorlet.ops.collectives import Group

_ROUTE = struct.Struct("<QqqII")
# A neighbour that cannot be told of a failure in this time is lost, which its own neighbours will notice.
_NOTICE_SECONDS = 2.0


class ClusterTransport(LocalTransport):
    def __init__(self, peers: Peers, group: Group, seat: Seat) -> None:
        super().__init__(peers.shared(Mailboxes), group, seat.run, seat.rank)
        self._peers = peers
        self._tasks = seat.tasks

    def exchange(self, target: int, messages: Sequence[Array], source: int, receivers: Sequence[Receiver]) -> None:
        task = self._tasks[target]
        if task == self._peers.task or task not in self._peers.links:
            super().exchange(target, messages, source, receivers)
            return
        route = _ROUTE.pack(*self._route(self.rank, target))
        with self._peers.link(task).exchange("CollectivePut") as stream:
            stream.send_all(b"".join((route, message.data)) for message in messages)
            for message, receiver in itertools.zip_longest(messages, receivers):
                if message is not None:
                    stream.receive()  # The receipt comes first, or two members whose sends failed would wait for ever.
                if receiver is not None:
                    receiver(self._take(source))

    def abandon(self, error: errors.OpError) -> None:
        super().abandon(error)
        notice = json.dumps([self._run, error.error_code, error.message]).encode()
        tasks = {self._tasks[rank] for rank in neighbours(self.rank, self.size)} - {self._peers.task}
        tell = [functools.partial(_try, self._peers, task, "CollectiveFail", notice) for task in tasks]
        _outside_the_step(lambda: run_parts([Part(one) for one in tell]))

    def _take(self, source: int) -> Array:
        peers, task, route = self._peers, self._tasks[source], self._route(source, self.rank)
        if task != peers.task and not peers.has_port:
            return np.frombuffer(_ask(peers, task, "CollectiveTake", _ROUTE.pack(*route)), np.uint8)
        if task == peers.task or task not in peers.links:
            return self._mailboxes.take(route)
        with peers.link(task).watching(functools.partial(self._mailboxes.fail, self._run)):
            return self._mailboxes.take(route)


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


@peer_method("CollectivePut")
def _put(peers: Peers, message: bytes) -> bytes:
    peers.shared(Mailboxes).put(Route(*_ROUTE.unpack_from(message)), [np.frombuffer(message, np.uint8)[_ROUTE.size :]])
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
