"""TF1's queues. An op that has to wait for room or for elements ends with its step."""

import collections
import threading
from collections.abc import Iterator, Sequence

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.concurrency import wait_until
from tensorlet.core.dtypes import Array
from tensorlet.core.environment import KernelContext
from tensorlet.core.facts import Fact
from tensorlet.core.registry import Rule, Tag, no_gradient, op
from tensorlet.ops.datasets.batching import pad
from tensorlet.ops.datasets.dataset import Element, Shapes, Types, check_shapes, check_types, scalar
from tensorlet.ops.datasets.iterators import named_resource
from tensorlet.ops.datasets.shuffling import random_words
from tensorlet.ops.datasets.sources import row_count, rows

_WAITS = Tag.EFFECT | Tag.BLOCKS


class Queue:
    """A queue of elements. With random numbers it gives any of them, and holds `reserve` back until it is closed."""

    def __init__(self, types: Types, sizes: Shapes, capacity: int, words: Iterator[int] | None, reserve: int) -> None:
        self.types, self.shapes = types, sizes
        self.elements: collections.deque[Element] = collections.deque()
        self.is_closed = False
        self._capacity = capacity if capacity >= 0 else dtypes.int32.max
        self._words, self._reserve = words, reserve
        self._cancels_enqueues = False
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._enqueuers: list[object] = []
        self._dequeuers: list[object] = []
        """The calls in progress. Only the first of each may act, so that batches do not mix."""

    def enqueue(self, elements: Iterator[Element]) -> None:
        turn = object()

        def may_go_on() -> bool:
            return self._cancels_enqueues or (self._enqueuers[0] is turn and len(self.elements) < self._capacity)

        with self._lock:
            if self.is_closed:
                raise errors.CancelledError("the queue is closed")
            self._enqueuers.append(turn)
            try:
                for element in elements:
                    check_shapes(element, self.shapes or (None,) * len(self.types))
                    wait_until(self._changed, may_go_on)
                    if self._cancels_enqueues:
                        raise errors.CancelledError("the queue was closed")
                    self.elements.append(element)
                    self._changed.notify_all()
            finally:
                self._enqueuers.remove(turn)
                self._changed.notify_all()

    def dequeue(self, count: int, accepts_fewer: bool = False) -> list[Element]:
        turn, taken = object(), list[Element]()

        def may_go_on() -> bool:
            is_final = self.is_closed and not self._enqueuers
            return self._dequeuers[0] is turn and (
                is_final or len(self.elements) > self._reserve * (not self.is_closed)
            )

        with self._lock:
            self._dequeuers.append(turn)
            try:
                while len(taken) < count and wait_until(self._changed, may_go_on) and self.elements:
                    taken.append(self._take())
                    self._changed.notify_all()
                if len(taken) < count and not (taken and accepts_fewer):
                    raise errors.OutOfRangeError(f"the queue is closed, with {len(taken)} of the {count} elements")
                return taken
            except BaseException:
                self.elements.extendleft(reversed(taken))
                raise
            finally:
                self._dequeuers.remove(turn)
                self._changed.notify_all()

    def close(self, cancel_pending_enqueues: bool) -> None:
        with self._lock:
            self.is_closed = True
            self._cancels_enqueues |= cancel_pending_enqueues
            self._changed.notify_all()

    def _take(self) -> Element:
        if self._words is None:
            return self.elements.popleft()
        index = next(self._words) % len(self.elements)
        self.elements[index], self.elements[-1] = self.elements[-1], self.elements[index]
        return self.elements.pop()

    def __repr__(self) -> str:
        return f"<queue of ({', '.join(map(str, self.types))})>"


def _queue(handle: Array, types: Types | None = None) -> Queue:
    if not isinstance(held := scalar(handle, "the queue"), Queue):
        raise errors.InvalidArgumentError(f"expected a queue, got {held!r}")
    check_types("the queue's elements", held.types, types or held.types)
    return held


def _creator(*, pads: bool = False, shuffles: bool = False) -> Rule:
    def create(
        *,
        component_types: Types,
        shapes: Shapes,
        capacity: int,
        min_after_dequeue: int = 0,
        seed: int = 0,
        seed2: int = 0,
        container: str,
        shared_name: str,
        ctx: KernelContext,
    ) -> Array:
        if (shapes or pads) and len(shapes) != len(component_types):
            raise errors.InvalidArgumentError(f"there are {len(component_types)} types, but {len(shapes)} shapes")
        if any(shape is None or (None in shape and not pads) for shape in shapes):
            raise errors.InvalidArgumentError(f"the {'ranks' if pads else 'shapes'} of the components must be known")
        if shuffles and (min_after_dequeue < 0 or 0 <= capacity <= min_after_dequeue):
            raise errors.InvalidArgumentError("min_after_dequeue must be below the capacity, and not negative")
        words = random_words(seed, seed2) if shuffles else None
        handle = named_resource(
            ctx, container, shared_name, lambda: Queue(component_types, shapes, capacity, words, min_after_dequeue)
        )
        _queue(handle, component_types)
        return handle

    return create


def _no_timeout(timeout_ms: int) -> None:
    if timeout_ms != -1:
        raise errors.InvalidArgumentError("timeout_ms must be -1, as in TensorFlow; give the call a timeout instead")


def enqueue(handle: Array, components: list[Array], *, Tcomponents: Types, timeout_ms: int) -> None:
    _no_timeout(timeout_ms)
    _queue(handle, Tcomponents).enqueue(iter([components]))


def enqueue_many(handle: Array, components: list[Array], *, Tcomponents: Types, timeout_ms: int) -> None:
    _no_timeout(timeout_ms)
    row_count(components)
    _queue(handle, Tcomponents).enqueue(rows(components))


def dequeue(handle: Array, *, component_types: Types, timeout_ms: int) -> Element:
    _no_timeout(timeout_ms)
    return _queue(handle, component_types).dequeue(1)[0]


def _batch_dequeuer(accepts_fewer: bool) -> Rule:
    def dequeue_batch(handle: Array, n: Array, *, component_types: Types, timeout_ms: int) -> Sequence[Array]:
        _no_timeout(timeout_ms)
        queue = _queue(handle, component_types)
        if not queue.shapes:
            raise errors.InvalidArgumentError("only a queue that was given shapes can give batches")
        elements, batch = queue.dequeue(scalar(n, "n", 0), accepts_fewer), []
        for index, (dtype, shape) in enumerate(zip(queue.types, queue.shapes, strict=True)):
            parts, sizes = [element[index] for element in elements], shape or ()
            blank = np.array(b"" if dtype is dtypes.string else 0, dtype.numpy)
            batch.append(pad(parts, sizes, blank) if parts else np.empty([0, *(n or 0 for n in sizes)], dtype.numpy))
        return batch

    return dequeue_batch


def _dequeued_shapes(handle: Fact, *n: Fact, component_types: Types) -> list[shapes.Shape]:
    queue = None if handle.value is None else handle.value.flat[0]
    if not isinstance(queue, Queue) or len(queue.shapes) != len(component_types):
        return [None] * len(component_types)
    return [(None,) * len(n) + (shape or ()) for shape in queue.shapes]


def close(handle: Array, *, cancel_pending_enqueues: bool) -> None:
    _queue(handle).close(cancel_pending_enqueues)


_QUEUE = (
    "component_types: list(type) >= 1; shapes: list(shape) >= 0 = []; capacity: int = -1; container: string = ''; "
    "shared_name: string = ''"
)
_SHUFFLING = f"{_QUEUE}; min_after_dequeue: int = 0; seed: int = 0; seed2: int = 0"
_PUT = "Tcomponents: list(type) >= 1; timeout_ms: int = -1"
_GET = "component_types: list(type) >= 1; timeout_ms: int = -1"

for _v, _type in ("", "Ref(string)"), ("V2", "resource"):
    _handle = f"handle: {_type}"
    for _name, _attrs, _kernel in (
        ("FIFOQueue", _QUEUE, _creator()),
        ("PaddingFIFOQueue", _QUEUE, _creator(pads=True)),
        ("RandomShuffleQueue", _SHUFFLING, _creator(shuffles=True)),
    ):
        op(f"{_name}{_v}() -> ({_handle})", _attrs, shape=lambda: (), tags=Tag.HANDLE)(_kernel)
    op(f"QueueEnqueue{_v}({_handle}, components: Tcomponents)", _PUT, tags=_WAITS)(enqueue)
    op(f"QueueEnqueueMany{_v}({_handle}, components: Tcomponents)", _PUT, tags=_WAITS)(enqueue_many)
    for _name, _count, _kernel in (
        ("QueueDequeue", "", dequeue),
        ("QueueDequeueMany", ", n: int32", _batch_dequeuer(False)),
        ("QueueDequeueUpTo", ", n: int32", _batch_dequeuer(True)),
    ):
        _header = f"{_name}{_v}({_handle}{_count}) -> (components: component_types)"
        op(_header, _GET, shape=_dequeued_shapes, tags=_WAITS)(_kernel)
        no_gradient(f"{_name}{_v}")
    op(f"QueueClose{_v}({_handle})", "cancel_pending_enqueues: bool = False", tags=Tag.EFFECT)(close)
    op(f"QueueSize{_v}({_handle}) -> (size: int32)", shape=lambda handle: (), tags=Tag.READS)(
        lambda handle: np.array(len(_queue(handle).elements), np.int32)
    )
    op(f"QueueIsClosed{_v}({_handle}) -> (is_closed: bool)", shape=lambda handle: (), tags=Tag.READS)(
        lambda handle: np.array(_queue(handle).is_closed)
    )
