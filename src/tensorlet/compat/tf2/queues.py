"""`tf.queue`: queues of tensors that threads share."""

from collections.abc import Mapping, Sequence
from typing import Any

from tensorlet.api.effects import effect
from tensorlet.compat.namespaces import tf
from tensorlet.core import errors, nest
from tensorlet.core.apply import apply_named, current_mode
from tensorlet.core.resources import ANONYMOUS
from tensorlet.core.shapes import TensorShape, as_shape


class QueueBase:
    """Elements of several components, each with a dtype and perhaps a shape and a name."""

    def __init__(self, dtypes: Any, shapes: Any, names: Sequence[str] | None, queue_ref: Any) -> None:
        self.dtypes = list(map(tf.as_dtype, nest.flatten(dtypes)))
        self.shapes = list(map(TensorShape, _shape_list(shapes) or [None] * len(self.dtypes)))
        self.names, self.queue_ref = None if names is None else nest.flatten(names), queue_ref
        if len(self.shapes) != len(self.dtypes) or len(self.names or self.dtypes) != len(self.dtypes):
            raise errors.BadValueError("a queue needs as many shapes and names as dtypes")

    def _create(self, op: str, dtypes: Any, shapes: Any, names: Any, shared_name: Any, name: str, **attrs: Any) -> None:
        QueueBase.__init__(self, dtypes, shapes, names, None)
        attrs.update(component_types=self.dtypes, shapes=list(map(as_shape, _shape_list(shapes))))
        unique = ANONYMOUS if current_mode().is_eager else ""
        self.queue_ref = apply_named(name, op, shared_name=shared_name or unique, **attrs)

    def _components(self, values: Any) -> list[Any]:
        if isinstance(values, Mapping) != (self.names is not None) or (self.names and set(self.names) != set(values)):
            raise errors.BadValueError(f"expected {f'a dict of {self.names}' if self.names else 'a list of tensors'}")
        listed = [values[name] for name in self.names] if self.names else values
        return list(map(tf.convert_to_tensor, listed if isinstance(listed, list | tuple) else [listed], self.dtypes))

    def _take(self, op: str, name: str | None, *count: Any, rows: Any = None) -> Any:
        parts = apply_named(name, op, self.queue_ref, *count, component_types=self.dtypes)
        for part, shape in zip(parts, self.shapes, strict=True):
            part.set_shape([rows] + shape if count else shape)  # noqa: RUF005 (its rank may be unknown)
        return dict(zip(self.names, parts, strict=True)) if self.names else parts if len(parts) > 1 else parts[0]

    def enqueue(self, vals: Any, name: str | None = None) -> Any:
        return effect(name, "QueueEnqueueV2", self.queue_ref, self._components(vals))

    def enqueue_many(self, vals: Any, name: str | None = None) -> Any:
        return effect(name, "QueueEnqueueManyV2", self.queue_ref, self._components(vals))

    def dequeue(self, name: str | None = None) -> Any:
        return self._take("QueueDequeueV2", name)

    def dequeue_many(self, n: Any, name: str | None = None) -> Any:
        return self._take("QueueDequeueManyV2", name, n, rows=tf.get_static_value(n))

    def dequeue_up_to(self, n: Any, name: str | None = None) -> Any:
        return self._take("QueueDequeueUpToV2", name, n)

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Any:
        return effect(name, "QueueCloseV2", self.queue_ref, cancel_pending_enqueues=cancel_pending_enqueues)

    def is_closed(self, name: str | None = None) -> Any:
        return apply_named(name, "QueueIsClosedV2", self.queue_ref)

    def size(self, name: str | None = None) -> Any:
        return apply_named(name, "QueueSizeV2", self.queue_ref)


def _shape_list(shapes: Any) -> list[Any]:
    """One shape may stand for a list of one."""
    if shapes is None:
        return []
    is_one = isinstance(shapes, TensorShape) or all(isinstance(size, int | None) for size in shapes)
    return [shapes] if is_one else list(shapes)


class FIFOQueue(QueueBase):
    _op = "FIFOQueueV2"

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: Any = None,
        name: str = "fifo_queue",
    ) -> None:
        self._create(self._op, dtypes, shapes, names, shared_name, name, capacity=capacity)


class PaddingFIFOQueue(FIFOQueue):
    _op = "PaddingFIFOQueueV2"


class RandomShuffleQueue(QueueBase):
    def __init__(
        self,
        capacity: int,
        min_after_dequeue: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        seed: int | None = None,
        shared_name: Any = None,
        name: str = "random_shuffle_queue",
    ) -> None:
        attrs = dict(zip(("seed", "seed2"), tf.compat.v1.get_seed(seed), strict=True))
        attrs.update(capacity=capacity, min_after_dequeue=min_after_dequeue)
        self._create("RandomShuffleQueueV2", dtypes, shapes, names, shared_name, name, **attrs)
