"""`tf.distribute` for one replica, where every strategy simply runs the function. `tl.ParallelDevice` has more."""

import contextlib
import contextvars
import enum
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tensorlet.compat.missing import refuse
from tensorlet.compat.namespaces import tf
from tensorlet.core import nest

__all__ = [
    "HierarchicalCopyAllReduce",
    "InputContext",
    "MirroredStrategy",
    "NcclAllReduce",
    "OneDeviceStrategy",
    "ReduceOp",
    "ReductionToOneDevice",
    "ReplicaContext",
    "Strategy",
    "get_replica_context",
    "get_strategy",
    "has_strategy",
    "in_cross_replica_context",
]


class ReduceOp(enum.Enum):
    SUM = "SUM"
    MEAN = "MEAN"


class InputContext(NamedTuple):
    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        return global_batch_size // self.num_replicas_in_sync


class ReductionToOneDevice:
    """A way to sum over replicas, of which one replica needs none."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass


HierarchicalCopyAllReduce = NcclAllReduce = ReductionToOneDevice


class Strategy:
    """The default strategy."""

    num_replicas_in_sync = 1
    cluster_resolver = None
    _device = ""

    @contextlib.contextmanager
    def _entered(self, *, in_replica: bool) -> Iterator["Strategy"]:
        token = _entered.set((self, in_replica or self is _DEFAULT))
        try:
            with tf.device(self._device):
                yield self
        finally:
            _entered.reset(token)

    def scope(self) -> contextlib.AbstractContextManager["Strategy"]:
        return self._entered(in_replica=False)

    def run(
        self,
        fn: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        options: Any = None,
    ) -> Any:
        with self._entered(in_replica=True):
            return tf.autograph.to_graph(fn)(*args, **kwargs or {})

    def reduce(self, reduce_op: ReduceOp | str, value: Any, axis: Any) -> Any:
        is_sum = ReduceOp(reduce_op.upper() if isinstance(reduce_op, str) else reduce_op) is ReduceOp.SUM
        reduction = tf.reduce_sum if is_sum else tf.reduce_mean
        return value if axis is None else nest.map_structure(lambda leaf: reduction(leaf, axis), value)

    def gather(self, value: Any, axis: int) -> Any:
        return value

    def experimental_local_results(self, value: Any) -> tuple[Any]:
        return (value,)

    def experimental_distribute_dataset(self, dataset: Any, options: Any = None) -> Any:
        return dataset

    def distribute_datasets_from_function(self, dataset_fn: Callable[[InputContext], Any], options: Any = None) -> Any:
        return dataset_fn(InputContext())


class OneDeviceStrategy(Strategy):
    def __init__(self, device: str) -> None:
        self._device = device


class MirroredStrategy(Strategy):
    def __init__(self, devices: Sequence[Any] | None = None, cross_device_ops: Any = None) -> None:
        chosen = devices or tf.config.list_logical_devices("GPU") or [""]
        if len(chosen) > 1:
            refuse("tf.distribute.MirroredStrategy on several devices", "name one, or use tl.ParallelDevice")
        self._device = chosen[0]


class ReplicaContext:
    num_replicas_in_sync = 1
    replica_id_in_sync_group = 0

    def __init__(self, strategy: Strategy) -> None:
        self.strategy = strategy

    def all_reduce(self, reduce_op: Any, value: Any, options: Any = None) -> Any:
        return value

    def all_gather(self, value: Any, axis: int, options: Any = None) -> Any:
        return value

    def merge_call(self, merge_fn: Callable[..., Any], args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        with self.strategy.scope():
            return merge_fn(self.strategy, *args, **kwargs or {})


_DEFAULT = Strategy()
_entered = contextvars.ContextVar[tuple[Strategy, bool]]("entered", default=(_DEFAULT, True))


def get_strategy() -> Strategy:
    return _entered.get()[0]


def has_strategy() -> bool:
    return get_strategy() is not _DEFAULT


def in_cross_replica_context() -> bool:
    return not _entered.get()[1]


def get_replica_context() -> ReplicaContext | None:
    return None if in_cross_replica_context() else ReplicaContext(get_strategy())
