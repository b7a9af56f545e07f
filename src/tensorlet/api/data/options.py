"""TensorFlow's options for datasets. They are checked and kept, and only one fusion's changes what a dataset gives."""

import copy
import enum
from typing import Any, ClassVar, Self

from tensorlet.core import errors
from tensorlet.proto import datasets


class AutoShardPolicy(enum.IntEnum):
    """How TensorFlow's distribution strategies split a dataset."""

    OFF = -1
    AUTO = 0
    FILE = 1
    DATA = 2
    HINT = 3


class _Group:
    """Named options, of which those that were never set have their defaults."""

    _NAMES: ClassVar[str]
    _DEFAULTS: ClassVar[dict[str, Any]] = {}

    def __getattr__(self, name: str) -> Any:
        if name not in self._NAMES.split():
            raise AttributeError(f"{type(self).__name__} has no option {name!r}")
        default = self._DEFAULTS.get(name)
        return vars(self).setdefault(name, default()) if isinstance(default, type) else default

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        vars(self)[name] = value

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(getattr(self, n) == getattr(other, n) for n in self._NAMES.split())

    __hash__ = None  # type: ignore[assignment]

    def merge(self, options: Self) -> Self:
        """A copy, with what is set in `options` in place of its own."""
        if type(options) is not type(self):
            raise errors.BadTypeError(f"expected {type(self).__name__}, got {options!r:.200}")
        merged = copy.deepcopy(self)
        for name, value in vars(options).items():
            setattr(merged, name, getattr(merged, name).merge(value) if isinstance(value, _Group) else value)
        return merged


class AutotuneOptions(_Group):
    """`Options.autotune`."""

    _NAMES = "enabled cpu_budget ram_budget autotune_algorithm initial_parallelism min_parallelism"


class DistributeOptions(_Group):
    """`Options.experimental_distribute`."""

    _NAMES = "auto_shard_policy num_devices"
    _DEFAULTS: ClassVar = {"auto_shard_policy": AutoShardPolicy.AUTO}


class OptimizationOptions(_Group):
    """`Options.experimental_optimization`."""

    _NAMES = (
        "apply_default_optimizations filter_fusion filter_parallelization inject_prefetch map_and_batch_fusion "
        "map_and_filter_fusion map_fusion map_parallelization noop_elimination parallel_batch "
        "seq_interleave_prefetch shuffle_and_repeat_fusion"
    )


class ThreadingOptions(_Group):
    """`Options.threading`."""

    _NAMES = "max_intra_op_parallelism private_threadpool_size"


class Options(_Group):
    """The options of a dataset. Those that tune TensorFlow's runtime have no effect: order is always kept."""

    _NAMES = (
        "autotune dataset_name deterministic experimental_deterministic experimental_distribute "
        "experimental_external_state_policy experimental_optimization experimental_slack "
        "experimental_symbolic_checkpoint experimental_threading experimental_warm_start framework_type threading"
    )
    _DEFAULTS: ClassVar = {
        "autotune": AutotuneOptions,
        "experimental_distribute": DistributeOptions,
        "experimental_optimization": OptimizationOptions,
        "experimental_threading": ThreadingOptions,
        "threading": ThreadingOptions,
    }


def serialized(options: Options) -> bytes:
    """Those that can change elements, as `OptionsDataset` takes them. Empty if none of them is set."""
    given = options.experimental_optimization
    chosen = datasets.OptimizationOptions(
        apply_default_optimizations=given.apply_default_optimizations,
        shuffle_and_repeat_fusion=given.shuffle_and_repeat_fusion,
    )
    return datasets.Options(optimization_options=chosen).SerializeToString() if chosen.ListFields() else b""
